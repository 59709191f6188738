// Draws the rows of layout.js as a flame graph, which the pointer and the keyboard can both explore.
import { Viewport, colour, write } from "canvas";
import { data, kindOf, nameOf, shortNameOf } from "data";
import { explainOnHover, onKeys } from "dom";
import { amount, percent, signed } from "format";
import { foundFunctions } from "selection";

/** @typedef {import("layout").Box} Box */
/** @typedef {{change: number, strength: number, text: string}} Difference `strength` is from 0 to 1. */
/**
 * @typedef {{key: string, label: string, rows: Box[][], unit: string, whole: number, depth?: number,
 *   choose: (box: Box) => void, leave?: () => void, compare?: (box: Box) => Difference}} Options
 *   `depth` is that of the zoomed frame.
 */

const ROW = 18;
/** @type {Record<string, string>} */
export const KIND_TITLES = {
  user: "your code",
  library: "library",
  gc: "GC",
  jit: "JIT",
  runtime: "runtime",
  native: "native",
  kernel: "kernel",
};
export const colourOfKind = (/** @type {string} */ kind) => (kind === "gc" ? "frame-gc" : kind);

/**
 * A label such as [blocked: lock] or [sql: SELECT] has the colour of its state or kind of time.
 * @param {number} fn
 */
function stateOf(fn) {
  const word = kindOf(fn) === "label" ? (/^\[(?:blocked: )?(\w+)[\]:]/.exec(nameOf(fn))?.[1] ?? "") : "";
  return data.stateNames.includes(word) || data.timeKinds.includes(word) ? word : "";
}

/**
 * @param {CanvasRenderingContext2D} context
 * @param {Box} box
 * @param {number} fullWidth
 * @param {Options} options
 * @param {boolean} isFound
 */
function drawBox(context, box, fullWidth, options, isFound) {
  const [x, y, width] = [box.x * fullWidth, box.depth * ROW, box.width * fullWidth];
  const [difference, state] = [options.compare?.(box), stateOf(box.fn)];
  const fill = (/** @type {string} */ name, /** @type {number} */ alpha) => {
    [context.fillStyle, context.globalAlpha] = [colour(name), alpha];
    context.fillRect(x, y, width > 3 ? width - 1 : width, ROW - 1);
  };
  fill(
    isFound ? "match" : difference ? "label" : state || colourOfKind(kindOf(box.fn)),
    box.depth < (options.depth ?? 0) || (state && !difference) ? 0.55 : 1,
  );
  if (difference && !isFound) fill(difference.change > 0 ? "more" : "less", difference.strength);
  [context.fillStyle, context.strokeStyle, context.globalAlpha] = [colour("text"), colour("text"), 1];
  if (isFound) context.strokeRect(x + 0.5, y + 0.5, Math.max(width - 2, 0), ROW - 2);
  const name =
    nameOf(box.fn).length * 7 < width - 60
      ? nameOf(box.fn)
      : shortNameOf(box.fn).replace(/^[^![]+!(?!0x)|^\[runtime\]!/, "");
  if (width > 30)
    write(context, difference?.strength ? `${difference.text} ${name}` : name, x + 4, y + ROW / 2, width - 8);
}

/**
 * @param {Box} box
 * @param {Options} options
 */
function describe(box, { unit, whole, compare }) {
  const kind = KIND_TITLES[kindOf(box.fn)];
  const change = compare ? `\nChange: ${compare(box).text}; in the other trace ${amount(unit, box.other)}` : "";
  return `${nameOf(box.fn)}${kind ? ` (${kind})` : ""}\n${amount(unit, box.weight)}, ${percent(box.weight, whole)}${change}`;
}

/**
 * Returns a function that says how a box of a diff has changed. Shares are compared, but in a heap bytes are.
 * @param {{view: string, unit: string}} view
 * @param {number[]} wholes of the old and the new trace
 * @param {boolean} showsOld
 */
export function comparer(view, wholes, showsOld) {
  return (/** @type {Box} */ box) => {
    const weights = showsOld ? [box.weight, box.other] : [box.other, box.weight];
    const [old, now] = view.view === "heap" ? weights : weights.map((weight, side) => weight / (wholes[side] || 1));
    const strength = Math.abs(now - old) / Math.max(now, old);
    const text = signed(now - old, view.view === "heap" ? amount(view.unit, now - old) : percent(now - old, 1));
    return { change: now - old, strength: strength < 0.03 ? 0 : Math.sqrt(strength), text };
  };
}

/**
 * Returns the graph's element, and a function to call once that is in the document.
 * @param {Options} options
 */
export function graph(options) {
  const { rows, depth = 0 } = options;
  const found = foundFunctions();
  const viewport = new Viewport(
    options.key,
    `${options.label}. The arrow keys move among its frames, Enter chooses one, and Backspace goes back.`,
    draw,
  );
  let cursor = rows[depth]?.[0];

  function draw() {
    const [width, context] = [viewport.width, viewport.begin(rows.length * ROW)];
    for (const row of rows.slice(viewport.top / ROW, viewport.bottom / ROW + 1))
      for (const box of row) drawBox(context, box, width, options, Boolean(found[box.fn]));
    [context.strokeStyle, context.lineWidth] = [colour("accent"), 3];
    if (cursor && viewport.showsCursor)
      context.strokeRect(cursor.x * width + 1, cursor.depth * ROW + 1, Math.max(cursor.width * width - 3, 1), ROW - 3);
  }

  /** @param {Box | null | undefined} box */
  function moveTo(box) {
    cursor = box ?? cursor;
    viewport.point(describe(cursor, options), cursor.x * viewport.width, cursor.depth * ROW, ROW);
    draw();
  }

  const boxAt = (/** @type {number} */ x, /** @type {number} */ y) =>
    rows[Math.floor((y + viewport.top) / ROW)]?.find(
      box => x / viewport.width >= box.x && x / viewport.width < box.x + box.width,
    );
  const beside = (/** @type {number} */ step) => rows[cursor.depth][rows[cursor.depth].indexOf(cursor) + step];

  explainOnHover(viewport.canvas, (x, y) => {
    const box = boxAt(x, y);
    return box ? describe(box, options) : "";
  });
  viewport.canvas.onclick = event => {
    const box = boxAt(event.offsetX, event.offsetY);
    if (box) options.choose(box);
  };
  if (cursor)
    onKeys(viewport.element, {
      ArrowUp: () => moveTo(cursor.parent),
      ArrowDown: () => moveTo(rows[cursor.depth + 1]?.find(box => box.parent === cursor)),
      ArrowLeft: () => moveTo(beside(-1)),
      ArrowRight: () => moveTo(beside(1)),
      Enter: () => options.choose(cursor),
      Backspace: () => options.leave?.(),
    });

  function show() {
    const firstFound = rows.findIndex(row => row.some(box => found[box.fn] && box.width > 0.01));
    viewport.content.style.height = `${rows.length * ROW}px`;
    const isHidden = (firstFound + 3) * ROW > viewport.element.clientHeight;
    viewport.element.scrollTop = (Math.max(depth, isHidden ? firstFound : 0) - 4) * ROW;
    draw();
  }

  return { element: viewport.element, show };
}
