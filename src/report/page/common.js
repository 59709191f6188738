// The data that page.c wrote, and what the parts of the page share. All text from the trace reaches
// the document through textContent or a canvas, never as markup.

/**
 * Times are microseconds from the start. Entries are flat lists, five numbers for each.
 * Sums are pairs of node and weight for all threads and times, and tell more stacks apart.
 * Functions are triples of name, self and total weight for all threads and times. Self names are pairs
 * of a node and the name that gets its self time, where that is not its own.
 * @typedef {{view: string, title: string, unit: string, missing: ?string, functions: number[], selfNames: number[],
 *   sums: number[], entries: number[]}} View
 * @typedef {{start: number, length: number, generation: number, reason: string}} Pause
 * @typedef {{text: string, view: number, method: ?string}} Finding
 * @type {{duration: number, title: string, heading: string[], overview: string, warning: ?string,
 *   findings: Finding[], nodes: number[], names: string[], kinds: number[], views: View[],
 *   firstView: number, threads: string[], states: number[], pauses: Pause[], pauseTotals: string,
 *   throttled: number[]}}
 */
const data = JSON.parse(byId("data").textContent ?? "");
const [NODE, THREAD, START, LENGTH, WEIGHT, STRIDE] = [0, 1, 2, 3, 4, 5];
const STATES = ["running", "runnable", "unknown", "lock", "gc", "sleep", "wait", "io", "idle", "other", "tracing"];
const KINDS = ["native", "managed", "runtime", "kernel", "label", "own"];
const FONT = "12px system-ui, sans-serif";

/** What the reader has chosen. A thread of -1 is all of them, and a zoom of 0 is none. */
const choice = { view: data.firstView, thread: -1, from: 0, to: data.duration, zoom: 0, search: "" };

/** @param {string} id */
function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/**
 * @param {HTMLElement} parent
 * @param {string} tag
 * @param {string} text
 */
function add(parent, tag, text = "") {
  const child = parent.appendChild(document.createElement(tag));
  child.textContent = text;
  return child;
}

/** @param {string} name */
function colour(name) {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);
}

/**
 * Sizes a canvas for this screen, and clears it.
 * @param {HTMLElement} element
 * @param {number} width
 * @param {number} height
 */
function prepare(element, width, height) {
  const canvas = /** @type {HTMLCanvasElement} */ (element);
  const scale = Math.min(devicePixelRatio, 16000 / Math.max(height, 1));
  canvas.width = width * scale;
  canvas.height = height * scale;
  canvas.style.width = `${width}px`;
  canvas.style.height = `${height}px`;
  const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  context.scale(scale, scale);
  context.font = FONT;
  context.textBaseline = "middle";
  return context;
}

/**
 * @param {CanvasRenderingContext2D} context
 * @param {string} text
 * @param {number} width
 */
function fit(context, text, width) {
  let shown = text;
  for (let keep = text.length, actual; keep > 0 && (actual = context.measureText(shown).width) > width;) {
    keep = Math.min(keep - 1, Math.floor((keep * width) / actual));
    shown = keep > 1 ? `${text.slice(0, keep)}…` : "";
  }
  return shown;
}

/**
 * @param {string} unit "ms" means time, which is given in ns.
 * @param {number} value
 */
function amount(unit, value) {
  if (unit === "count") return Math.round(value).toLocaleString("en");
  const units = unit === "ms" ? ["ns", "µs", "ms", "s"] : ["B", "kB", "MB", "GB"];
  let step = 0;
  for (; value >= 999.5 && step < 3; step++) value /= 1000;
  return `${value.toFixed(step ? Number(value < 99.95) + Number(value < 9.995) : 0)} ${units[step]}`;
}

/** @param {number} microseconds */
function time(microseconds) {
  return amount("ms", microseconds * 1000);
}

/**
 * @param {number} part
 * @param {number} whole
 */
function percent(part, whole) {
  return `${(whole ? (100 * part) / whole : 0).toFixed(1)}%`;
}

/**
 * Shows what `describe` says of the point under the pointer.
 * @param {HTMLElement} element
 * @param {(x: number, y: number) => string} describe
 */
function explainOnHover(element, describe) {
  const tip = byId("tip");
  element.addEventListener("pointermove", event => {
    tip.textContent = describe(event.offsetX, event.offsetY);
    tip.hidden = !tip.textContent;
    tip.style.left = "0";
    tip.style.left = `${Math.max(0, Math.min(event.clientX + 14, innerWidth - tip.offsetWidth - 20))}px`;
    tip.style.top = `${Math.min(event.clientY + 18, innerHeight - tip.offsetHeight - 8)}px`;
  });
  element.addEventListener("pointerleave", () => (tip.hidden = true));
}
