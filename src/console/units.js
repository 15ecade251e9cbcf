// units.js - numbers, sizes and durations, as people read and type them.

/** @typedef {[string, number][]} Units The largest first. */

/** @type {Units} */
const BINARY = [
  ["PiB", 2 ** 50],
  ["TiB", 2 ** 40],
  ["GiB", 2 ** 30],
  ["MiB", 2 ** 20],
  ["KiB", 2 ** 10],
  ["B", 1],
];
/** @type {Units} */
const DECIMAL = [
  ["TB", 1e12],
  ["GB", 1e9],
  ["MB", 1e6],
  ["KB", 1e3],
  ["B", 1],
];
/** @type {Units} */
const TIMES = [
  ["d", 86400],
  ["h", 3600],
  ["m", 60],
  ["s", 1],
];

/** How many of each are in an hour. @type {Units} */
const RATE_PERIODS = [
  ["s", 3600],
  ["m", 60],
  ["h", 1],
];

const whole = new Intl.NumberFormat("en");
const rough = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });

/** @type {Intl.DateTimeFormatOptions} */
const CLOCK = { hour: "2-digit", minute: "2-digit", second: "2-digit", timeZoneName: "short" };
const dateAndTime = new Intl.DateTimeFormat("en-GB", {
  ...CLOCK,
  day: "numeric",
  month: "short",
  year: "numeric",
});
const preciseTime = new Intl.DateTimeFormat("en-GB", { ...CLOCK, fractionalSecondDigits: 3 });

/** @param {number} number */
export const count = (number) => whole.format(Math.round(number));

/**
 * @param {number} number
 * @param {string} noun
 */
export const counted = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;

/** @param {number} perSecond */
export const rate = (perSecond) =>
  `${perSecond < 10 ? Number(perSecond.toFixed(1)) : count(perSecond)}/s`;

/**
 * @param {number} number
 * @param {Units} units
 */
function scaled(number, units) {
  const [name, factor] = units.find(([, least]) => number >= least) ?? ["B", 1];
  return `${rough.format(number / factor)} ${name}`;
}

/** @param {number} bytes */
export const size = (bytes) => scaled(bytes, BINARY);

/** The node's number for a size limit that is off. */
export const SIZE_OFF = 2 ** 60;

/** In thousands, as budgets are usually given. @param {number} bytes */
export const bandwidth = (bytes) => `${scaled(bytes, DECIMAL)}/s`;

/** @param {number} seconds */
export function age(seconds) {
  if (seconds < 120) return `${Math.max(0, Math.round(seconds))} s`;
  if (seconds < 7200) return `${Math.round(seconds / 60)} min`;
  return seconds < 172800
    ? `${Math.round(seconds / 3600)} h`
    : `${Math.round(seconds / 86400)} days`;
}

/** @param {string} time RFC 3339. */
export const since = (time) => age((Date.now() - Date.parse(time)) / 1000);

/** In the reader's own time zone, which it names. @param {string} time RFC 3339. */
export const moment = (time) => dateAndTime.format(new Date(time));

/** @param {string} time RFC 3339. */
export const timeOfDay = (time) => preciseTime.format(new Date(time));

/**
 * @param {number} number
 * @param {Units} units
 */
function exactly(number, units) {
  const [name, factor] = units.find(([, one]) => number % one === 0) ?? ["", 1];
  return number ? `${number / factor}${name}` : "0";
}

/** So that parseSize gives it back. @param {number} bytes */
export const exactSize = (bytes) =>
  exactly(
    bytes,
    [...BINARY, ...DECIMAL].sort((a, b) => b[1] - a[1]),
  );

/** @param {number} seconds */
export const exactDuration = (seconds) => exactly(seconds, TIMES);

/** So that parseRate gives it back. @param {number} perHour */
export function exactRate(perHour) {
  const [name, periods] = RATE_PERIODS.find(([, inAnHour]) => perHour % inAnHour === 0) ?? ["h", 1];
  return `${perHour / periods}/${name}`;
}

/** @param {number} number */
function bounded(number) {
  if (number > 2 ** 62) throw new Error("that is too large");
  return Math.round(number);
}

/** @param {string} text */
export function parseNumber(text) {
  if (!/^\d+$/.test(text)) throw new Error("write a whole number");
  return bounded(Number(text));
}

/** @param {string} text */
export function parseSize(text) {
  const [, digits, written] = /^(\d+(?:\.\d+)?)\s*([a-z]*)$/i.exec(text) ?? [];
  const unit = [...BINARY, ...DECIMAL].find(
    ([name]) => name.toLowerCase() === (written || "B").toLowerCase(),
  );
  if (!digits || !unit) throw new Error("write a size, such as 500MB or 10GiB");
  if (/^[A-Z]i?b$/.test(written ?? ""))
    throw new Error(`${written} may mean bits; for bytes, write ${unit[0]}`);
  const bytes = Number(digits) * unit[1];
  if (bytes > 0 && bytes < 1) throw new Error("that is less than a byte; give a unit, as in 0.5MB");
  return bounded(bytes);
}

/** @param {string} text */
export function parseDuration(text) {
  if (!/^(0|(\d+\s*[dhms]\s*)+)$/.test(text))
    throw new Error("write a duration, such as 90s, 1h30m or 7d");
  const factors = new Map(TIMES);
  return bounded(
    [...text.matchAll(/(\d+)\s*(\w)/g)].reduce(
      (sum, [, digits, unit]) => sum + Number(digits) * (factors.get(unit ?? "") ?? 0),
      0,
    ),
  );
}

/** Events an hour, or 0 for no limit. @param {string} text */
export function parseRate(text) {
  if (["", "0", "off"].includes(text)) return 0;
  const [, digits, period] =
    /^(\d+(?:\.\d+)?)\s*\/\s*(s|m|h)(?:ec|econd|in|inute|our)?$/.exec(text) ?? [];
  const perHour = Number(digits) * (new Map(RATE_PERIODS).get(period ?? "") ?? 0);
  if (!(perHour >= 1)) throw new Error("write a rate of at least 1/h, such as 10/s or 30/m");
  return bounded(perHour);
}
