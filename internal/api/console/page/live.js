// The four charts of a drop, and the samples behind them.

import { draw, timeAt } from "./chart.js";
import { $, html, setText } from "./dom.js";
import { compact, count, duration, words } from "./format.js";

// The charts widen through these spans as samples gather. Older ones are dropped.
const spansMs = [30_000, 60_000, 120_000, 240_000, 600_000];

let samples = [];
let pointedAt = null;

export function clear() {
  samples = [];
  pointedAt = null;
}

// record adds one answer of the stats route.
export function record(stats) {
  const sample = {
    at: performance.now(),
    coupon: { left: stats.coupon.remaining_quantity, total: stats.coupon.total_quantity },
    backlog: stats.backlog,
    oldest: stats.oldest_unwritten_ms,
    claims: stats.claims ?? {},
  };
  sample.rates = rates(samples.at(-1), sample);
  samples = [...samples.filter(({ at }) => sample.at - at <= spansMs.at(-1)), sample];
  render();
}

// rates returns claims a second by outcome, or null if the running totals have
// only begun or were reset.
function rates(before, after) {
  if (!before || Object.entries(before.claims).some(([code, n]) => (after.claims[code] ?? 0) < n)) return null;
  const seconds = (after.at - before.at) / 1000;
  return Object.fromEntries(Object.entries(after.claims).map(([code, n]) => [code, (n - (before.claims[code] ?? 0)) / seconds]));
}

function timeframe() {
  const end = samples.at(-1).at;
  return { end, span: spansMs.find((span) => span >= end - samples[0].at) };
}

const total = (byCode) => Object.values(byCode).reduce((a, b) => a + b, 0);

function render() {
  if (samples.length === 0) return;
  const frame = timeframe();
  const distance = ({ at }) => Math.abs(at - (pointedAt ?? frame.end));
  const shown = samples.reduce((a, b) => (distance(b) < distance(a) ? b : a));
  const when = shown.at < frame.end ? ` · ${duration(Math.round((frame.end - shown.at) / 1000) * 1000)} ago` : "";

  const chart = (card, { figure, note, values, series = [card], floor = 10, label = compact }) => {
    setText($(`#${card} strong`), figure);
    setText($(`#${card} p span`), note + when);
    const points = samples.map((sample) => ({ at: sample.at, values: values(sample) }));
    draw($(`#${card} svg`), { ...frame, points, series, floor, label, pointedAt: pointedAt && shown.at });
  };

  const seen = samples.flatMap((sample) => Object.keys(sample.rates ?? {}).filter((code) => sample.rates[code] > 0));
  const codes = [...new Set(["ISSUED", ...seen.sort()])];
  chart("stock", {
    figure: count(shown.coupon.left), note: `of ${count(shown.coupon.total)}`,
    values: (sample) => [sample.coupon.left], floor: Math.max(shown.coupon.total, 10),
  });
  chart("claims", {
    figure: shown.rates ? count(total(shown.rates)) : "–", note: `a second · ${count(total(shown.claims))} so far`,
    values: (sample) => sample.rates && codes.map((code) => sample.rates[code] ?? 0), series: codes,
  });
  chart("backlog", {
    figure: count(shown.backlog), note: "wins not yet in the store", values: (sample) => [sample.backlog],
  });
  chart("oldest", {
    figure: shown.backlog ? duration(shown.oldest) : "None", note: shown.backlog ? "since it was issued" : "every win is written",
    values: (sample) => [sample.oldest], floor: 100, label: (ms) => (ms < 1000 ? `${ms} ms` : `${compact(ms / 1000)} s`),
  });
  $("#outcomes").replaceChildren(...codes.map((code) =>
    html("li", { "data-series": code }, `${words(code)} `, html("b", {}, shown.rates ? count(shown.rates[code] ?? 0) : "–"))));
}

function point(at) {
  pointedAt = at;
  render();
}

const resizes = new ResizeObserver(render);
for (const element of document.querySelectorAll(".chart svg")) {
  resizes.observe(element);
  element.addEventListener("pointermove", (event) => point(timeAt(element, event.clientX, timeframe())));
  element.addEventListener("pointerleave", () => point(null));
}
