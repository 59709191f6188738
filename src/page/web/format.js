// Numbers as text, rounded as in the terminal.

const grouped = new Intl.NumberFormat("en");

/**
 * @param {string} unit "ms" means time, which is given in ns.
 * @param {number} value
 * @returns {string}
 */
export function amount(unit, value) {
  if (value < 0) return `−${amount(unit, -value)}`;
  if (unit === "count") return grouped.format(Math.round(value));
  const units = unit === "ms" ? ["ns", "µs", "ms", "s"] : ["B", "kB", "MB", "GB"];
  let step = 0;
  for (; value >= 999.5 && step < 3; step++) value /= 1000;
  return `${value.toFixed(step ? Number(value < 99.95) + Number(value < 9.995) : 0)} ${units[step]}`;
}

export const time = (/** @type {number} */ ns) => amount("ms", ns);
export const count = (/** @type {number} */ value) => amount("count", value);
export const signed = (/** @type {number} */ value, /** @type {string} */ text) =>
  value > 0 ? `+${text}` : text.replace("-", "−");

/**
 * @param {number} value
 * @param {string} noun
 */
export function counted(value, noun) {
  return `${count(value)} ${noun}${value === 1 ? "" : "s"}`;
}

/**
 * @param {number} part
 * @param {number} whole
 */
export function percent(part, whole) {
  return `${(whole ? (100 * part) / whole : 0).toFixed(1)}%`;
}

/**
 * A moment of the trace in seconds, with the decimals that tell moments `step` apart.
 * @param {number} ns
 */
export function moment(ns, step = 1e6) {
  return `${(ns / 1e9).toFixed(Math.min(6, Math.max(0, Math.ceil(8.99 - Math.log10(step)))))} s`;
}
