// What the timeline, the graphs and the plot share.
import { announce, element, marked, showTip } from "dom";

/** @type {Map<string, string>} */
const colours = new Map();

/** @param {string} name A variable of page.css. */
export function colour(name) {
  const key = `${document.documentElement.className} ${name}`;
  if (!colours.has(key)) colours.set(key, getComputedStyle(document.documentElement).getPropertyValue(`--${name}`));
  return colours.get(key) || "#888";
}

/**
 * Sizes a canvas for this screen, and clears it.
 * @param {HTMLElement} target
 * @param {number} width
 * @param {number} height
 */
export function prepare(target, width, height) {
  const canvas = /** @type {HTMLCanvasElement} */ (target);
  [canvas.width, canvas.height] = [width * devicePixelRatio, height * devicePixelRatio];
  [canvas.style.width, canvas.style.height] = [`${width}px`, `${height}px`];
  const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  context.scale(devicePixelRatio, devicePixelRatio);
  context.font = "12px system-ui, sans-serif";
  context.textBaseline = "middle";
  return context;
}

/**
 * Writes as much of `text` as fits in `width`.
 * @param {CanvasRenderingContext2D} context
 * @param {string} text
 * @param {number} x
 * @param {number} y
 * @param {number} width
 */
export function write(context, text, x, y, width) {
  let shown = text.slice(0, width / 3);
  for (let keep = shown.length, actual; keep > 0 && (actual = context.measureText(shown).width) > width; ) {
    keep = Math.min(keep - 1, Math.floor((keep * width) / actual));
    shown = keep > 2 ? `${text.slice(0, keep)}…` : "";
  }
  context.fillText(shown, x, y);
}

/** A picture of any height that scrolls. Its canvas holds only the part that is in view. */
export class Viewport {
  /**
   * @param {string} key
   * @param {string} label
   * @param {() => void} draw
   */
  constructor(key, label, draw) {
    this.canvas = element("canvas");
    this.content = element("div", this.canvas);
    this.element = marked(element("div.viewport", this.content), {
      tabindex: 0,
      role: "application",
      "aria-label": label,
      "data-key": key,
    });
    this.element.addEventListener("scroll", draw);
    for (const event of ["focus", "blur"]) this.element.addEventListener(event, () => requestAnimationFrame(draw));
    this.element.addEventListener("blur", () => showTip(""));
  }

  get width() {
    return this.element.clientWidth;
  }

  get top() {
    return this.element.scrollTop;
  }

  get bottom() {
    return this.top + this.element.clientHeight;
  }

  get showsCursor() {
    return this.element.matches(":focus-visible");
  }

  /**
   * Returns a context whose coordinates are those of the whole picture.
   * @param {number} height
   */
  begin(height) {
    this.content.style.height = `${height}px`;
    const context = prepare(this.canvas, this.width, Math.min(height, this.element.clientHeight));
    context.translate(0, -this.top);
    return context;
  }

  /**
   * Scrolls to what the keyboard has reached, and describes it.
   * @param {string} text
   * @param {number} x
   * @param {number} y
   * @param {number} height
   */
  point(text, x, y, height) {
    this.element.scrollTop = Math.max(Math.min(this.top, y), y + height - this.element.clientHeight);
    const corner = this.element.getBoundingClientRect();
    showTip(text, corner.left + x, corner.top + y + height - this.top - 10);
    announce(text);
  }
}
