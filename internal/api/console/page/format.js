// Numbers, times and codes as an operator reads them.

const locale = "en-US";
const whole = new Intl.NumberFormat(locale, { maximumFractionDigits: 0 });
const short = new Intl.NumberFormat(locale, { notation: "compact", maximumSignificantDigits: 3 });
const local = new Intl.DateTimeFormat(locale, {
  year: "numeric", month: "short", day: "numeric",
  hour: "2-digit", minute: "2-digit", second: "2-digit", hourCycle: "h23", timeZoneName: "shortOffset",
});

export const count = (n) => whole.format(n);
export const compact = (n) => short.format(n);
export const zone = local.resolvedOptions().timeZone;

// localTime returns "" for null.
export const localTime = (instant) => (instant ? local.format(new Date(instant)) : "");

export function duration(ms) {
  const seconds = Math.floor(ms / 1000);
  const minutes = Math.floor(seconds / 60);
  const hours = Math.floor(minutes / 60);
  const pair = (large, largeUnit, small, smallUnit) => `${large} ${largeUnit}${small ? ` ${small} ${smallUnit}` : ""}`;
  if (seconds < 1) return `${count(ms)} ms`;
  if (minutes < 2) return `${compact(ms / 1000)} s`;
  if (hours < 1) return pair(minutes, "min", seconds % 60, "s");
  if (hours < 24) return pair(hours, "h", minutes % 60, "min");
  return pair(Math.floor(hours / 24), "d", hours % 24, "h");
}

// words turns SOLD_OUT and sold_out into "Sold out".
export const words = (code) => code[0].toUpperCase() + code.slice(1).toLowerCase().replaceAll("_", " ");
