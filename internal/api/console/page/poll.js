// poll asks at once and then every period, and returns what stops it. Each answer
// goes to show, and each error to fail; neither is called after the stop.
export function poll(periodMs, ask, show, fail) {
  let stopped = false;
  let waiting = false;
  async function tick() {
    if (waiting) return;
    waiting = true;
    try {
      const answer = await ask();
      if (!stopped) show(answer);
    } catch (error) {
      if (!stopped) fail(error);
    } finally {
      waiting = false;
    }
  }
  // A steady beat stays in step with the instances' counting, which keeps rates smooth.
  const timer = setInterval(tick, periodMs);
  tick();
  return () => {
    stopped = true;
    clearInterval(timer);
  };
}
