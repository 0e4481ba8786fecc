// Numbers and times, as people read them.

// Python rounds a half to the even number, and the page must agree with the report.
const WHOLE = new Intl.NumberFormat("en", {
  maximumFractionDigits: 0,
  roundingMode: "halfEven",
  signDisplay: "negative",
});

/** @param {number} value */
export const number = (value) => WHOLE.format(value);

/** @param {number} value */
export const signed = (value) => `${value < 0 ? "−" : "+"}${number(Math.abs(value))}`;

/** @param {number} count @param {string} noun */
export const many = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

/** @param {string} text */
export const sentence = (text) => `${text[0].toUpperCase()}${text.slice(1)}.`;

/** @param {Checked} checked */
export const interval = (checked) => `${number(checked.low)} to ${number(checked.high)}`;

/** @param {number} bytes */
export const size = (bytes) =>
  bytes < 1e9 ? `${number(Math.max(bytes / 1e6, 1))} MB` : `${(bytes / 1e9).toFixed(1)} GB`;

/** @param {number} seconds */
export function timeLeft(seconds) {
  if (seconds < 50) return "less than a minute left";
  if (seconds < 5400) return `about ${many(Math.round(seconds / 60), "minute")} left`;
  return `about ${many(Math.round(seconds / 3600), "hour")} left`;
}
