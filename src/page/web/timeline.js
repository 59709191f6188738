// The timeline. The time that it shows is the chosen range, so zooming and panning narrow the rest of the page.
import { Viewport, colour, prepare, write } from "canvas";
import { data } from "data";
import { button, byId, element, explainOnHover, onKeys, swatch } from "dom";
import { moment, time } from "format";
import { rangeOf, shownRange } from "selection";
import { adjust, choose, state } from "state";
import { heightOf, shownStates } from "thread_tracks";
import { listTracks } from "tracks";
import { toggle } from "view_bar";

/** @typedef {import("track_shapes").Track} Track */

const [LABELS, AXIS, SHORTEST] = [170, 22, 5000];
const viewport = new Viewport(
  "tracks",
  "Timeline. Plus and minus zoom, Left and Right pan, Up and Down choose a track, the square brackets step through it, and Enter chooses.",
  draw,
);
/**
 * Each track with the y of its top.
 * @type {{track: Track, y: number}[]}
 */
let placed = [];
/**
 * Where the keyboard is.
 * @type {{index: number, item?: import("track_shapes").Item}}
 */
let cursor = { index: 0 };
/** @type {?{x: number, now: number, range: number[], pans: boolean, hasMoved: boolean}} */
let drag = null;

const plotWidth = () => Math.max(1, viewport.width - LABELS);
const timeAt = (/** @type {number} */ x, [from, to] = shownRange()) =>
  from + ((x - LABELS) / plotWidth()) * (to - from);
const xAt = (/** @type {number} */ at, [from, to] = shownRange()) =>
  LABELS + Math.max(0, Math.min(1, (at - from) / (to - from))) * plotWidth();

function drawAxis() {
  const [context, [from, to]] = [prepare(byId("axis"), viewport.width, AXIS), shownRange()];
  const rough = ((to - from) * 110) / plotWidth();
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = Math.max(1000, power * ([1, 2, 5].find(factor => factor * power >= rough) ?? 10));
  const whole = [data.trace.from, Math.max(data.trace.to, to)];
  context.fillStyle = colour("line");
  context.fillRect(LABELS, 0, plotWidth(), 4);
  context.fillStyle = colour("accent");
  context.fillRect(xAt(from, whole), 0, Math.max(3, xAt(to, whole) - xAt(from, whole)), 4);
  context.fillStyle = colour("quiet");
  context.fillText(`${time(to - from)} in view`, 8, 13);
  for (let at = Math.ceil(from / step) * step; at < to; at += step) {
    context.fillRect(Math.round(xAt(at)), 7, 1, AXIS);
    if (xAt(at) < viewport.width - 70) context.fillText(moment(at, step), xAt(at) + 4, 13);
  }
}

/**
 * @param {CanvasRenderingContext2D} context
 * @param {Track} track
 * @param {number} y
 */
function drawTrack(context, track, y) {
  const [from, to] = shownRange();
  context.save();
  context.fillStyle = colour(track.isChosen ? "chosen" : track.isHeading ? "page" : "card");
  context.fillRect(0, y, viewport.width, track.height);
  context.fillStyle = colour("text");
  if (track.isChosen || track.isHeading) context.font = `bold ${context.font}`;
  write(context, track.label, 8, y + track.height / 2, track.isHeading ? viewport.width : LABELS - 12);
  context.translate(LABELS, y + 1);
  track.draw?.({ context, from, to, width: plotWidth(), height: track.height - 3 });
  context.restore();
}

function draw() {
  const last = placed.at(-1);
  const context = viewport.begin(last ? last.y + last.track.height : 0);
  for (const { track, y } of placed)
    if (y + track.height > viewport.top && y < viewport.bottom) drawTrack(context, track, y);
  context.fillStyle = colour("chosen");
  if (drag?.hasMoved && !drag.pans) context.fillRect(drag.x, viewport.top, drag.now - drag.x, viewport.bottom);
  const current = placed[cursor.index];
  if (current && viewport.showsCursor) {
    const [left, right] = cursor.item ? [xAt(cursor.item.start) - 2, xAt(cursor.item.end) + 2] : [2, LABELS - 2];
    [context.strokeStyle, context.lineWidth] = [colour("accent"), 2];
    context.strokeRect(left, current.y + 1, right - left, current.track.height - 2);
  }
  drawAxis();
}

/**
 * Returns the changes that show `length` from `from` on, or as near to that as the trace allows.
 * @param {number} from
 * @param {number} length
 */
function within(from, length) {
  const span = Math.min(Math.max(length, SHORTEST), data.trace.to - data.trace.from);
  const start = Math.round(Math.max(data.trace.from, Math.min(from, data.trace.to - span)) / 1000) * 1000;
  return { ...rangeOf(start, start + span), ...(span < data.trace.to - data.trace.from ? {} : { request: 0 }) };
}

/**
 * @param {number} factor
 * @param {number} [centre]
 */
function zoomed(factor, centre) {
  const [from, to] = shownRange();
  const fixed = centre ?? (from + to) / 2;
  return within(fixed - (fixed - from) * factor, (to - from) * factor);
}

/** @param {number} share of the range */
function panned(share, [from, to] = shownRange()) {
  return within(from + (to - from) * share, to - from);
}

/**
 * @param {number} x
 * @param {number} y
 */
function pointedAt(x, y) {
  const track = placed.find(one => y + viewport.top < one.y + one.track.height)?.track;
  const item = x < LABELS ? undefined : track?.itemIn?.(timeAt(x - 2), timeAt(x + 2));
  return item ?? (track && (x < LABELS || track.isHeading) ? { text: track.label, changes: track.changes } : undefined);
}

/** @param {HTMLElement} surface */
function followPointer(surface) {
  surface.addEventListener("pointerdown", event => {
    drag = {
      x: event.offsetX,
      now: event.offsetX,
      range: shownRange(),
      pans: event.shiftKey || event.button === 1,
      hasMoved: false,
    };
    surface.setPointerCapture(event.pointerId);
  });
  surface.addEventListener("pointermove", event => {
    if (!drag || (!drag.hasMoved && Math.abs(event.offsetX - drag.x) < 4)) return;
    [drag.now, drag.hasMoved] = [event.offsetX, true];
    if (drag.pans) adjust(panned((drag.x - drag.now) / plotWidth(), drag.range));
    else draw();
  });
  surface.addEventListener("pointercancel", () => (drag = null));
  surface.addEventListener("pointerup", event => {
    const ended = drag;
    drag = null;
    if (!ended || ended.pans || event.button) return;
    const [from, to] = [ended.x, ended.now].sort((a, b) => a - b).map(x => timeAt(Math.max(LABELS, x)));
    if (ended.hasMoved) choose(to > from ? within(from, to - from) : {});
    else if (surface === viewport.canvas) choose(pointedAt(event.offsetX, event.offsetY)?.changes ?? {});
  });
  surface.addEventListener(
    "wheel",
    event => {
      const pans = event.shiftKey || Math.abs(event.deltaX) > Math.abs(event.deltaY);
      if (!pans && !event.ctrlKey && !event.metaKey && surface === viewport.canvas) return;
      event.preventDefault();
      adjust(
        pans
          ? panned((event.deltaX || event.deltaY) / 1000)
          : zoomed(1.003 ** event.deltaY, timeAt(Math.max(LABELS, event.offsetX))),
      );
    },
    { passive: false },
  );
}

/**
 * @param {number} index
 * @param {import("track_shapes").Item} [item]
 */
function moveCursor(index, item) {
  cursor = { index: Math.max(0, Math.min(placed.length - 1, index)), item };
  const { track, y } = placed[cursor.index];
  viewport.point(item?.text ?? track.label, item ? xAt(item.start) : LABELS, y, track.height);
  draw();
}

/** @param {number} step */
function stepThroughTrack(step) {
  const [[from, to], track] = [shownRange(), placed[cursor.index]?.track];
  const first = step > 0 ? track?.itemIn?.(from, from) : undefined;
  const item = cursor.item
    ? track?.itemAfter?.(cursor.item.start, step)
    : (first ?? track?.itemAfter?.(step > 0 ? from - 1 : to, step));
  if (!item) return;
  if (item.start > to || item.end < from) choose(within(item.start - (to - from) / 2, to - from));
  moveCursor(cursor.index, item);
}

const ACTIONS = [
  { text: "+", label: "Zoom in", keys: ["+", "="], changes: () => zoomed(0.5) },
  { text: "−", label: "Zoom out", keys: ["-"], changes: () => zoomed(2) },
  { text: "←", label: "Earlier", keys: ["ArrowLeft"], changes: () => panned(-0.3) },
  { text: "→", label: "Later", keys: ["ArrowRight"], changes: () => panned(0.3) },
  { text: "All", label: "Show the whole trace", keys: ["0"], changes: () => ({ from: 0, to: 0, request: 0 }) },
];

export function setUpTimeline() {
  byId("tracks").append(viewport.element);
  byId("state-legend").append(
    ...shownStates.map(name => {
      const mark = swatch(name);
      mark.style.height = `${Math.ceil(12 * heightOf(name))}px`;
      return element("span", mark, name);
    }),
  );
  [byId("axis"), viewport.canvas].forEach(followPointer);
  explainOnHover(viewport.canvas, (x, y) => (drag?.hasMoved ? "" : (pointedAt(x, y)?.text ?? "")));
  onKeys(viewport.element, {
    ...Object.fromEntries(ACTIONS.flatMap(action => action.keys.map(key => [key, () => choose(action.changes())]))),
    ArrowUp: () => moveCursor(cursor.index - 1),
    ArrowDown: () => moveCursor(cursor.index + 1),
    "[": () => stepThroughTrack(-1),
    "]": () => stepThroughTrack(1),
    Enter: () => choose((cursor.item ?? placed[cursor.index]?.track)?.changes ?? {}),
  });
}

let shownFor = "";

export function showTimeline() {
  const { from, to, pid, thread, route, request, counters } = state;
  const key = JSON.stringify([
    from,
    to,
    pid,
    thread,
    route,
    request,
    counters,
    document.documentElement.className,
    viewport.width,
    viewport.element.clientHeight,
  ]);
  if (key === shownFor) return;
  shownFor = key;
  let y = 0;
  placed = listTracks().map(track => ({ track, y: (y += track.height) - track.height }));
  byId("timeline-buttons").replaceChildren(
    ...ACTIONS.map(({ text, label, changes }) =>
      button(text, () => choose(changes()), { "aria-label": label, title: label }),
    ),
    ...(data.counters.length ? [toggle("Counters", "counters")] : []),
    element("span.quiet", "Drag to zoom."),
  );
  draw();
}
