// What the reader has chosen. It lives in the URL's fragment, so a reload, the back button and a link keep it.
import { data, functionCount, placeCount } from "data";

const presentView = [data.views[data.firstView], ...data.views].find(view => !view.missing) ?? data.views[0];
const hasRequests = data.requests.id.length > 0 && !data.earlier && !data.firstView;

/** Empty strings and zeros stand for no choice. `from` and `to` are in ns, and are whole microseconds. */
const DEFAULTS = {
  tab: data.heap.roots.length && !data.earlier ? "heap" : hasRequests ? "requests" : "flames",
  view: presentView.view,
  from: 0,
  to: 0,
  pid: 0,
  thread: 0,
  route: "",
  request: 0,
  /**
   * The functions from the root of the flame graph to the frame that it is zoomed into.
   * @type {number[]}
   */
  zoom: [],
  fn: 0,
  place: 0,
  search: "",
  sort: "",
  rows: 0,
  inverted: false,
  native: false,
  old: false,
  compare: false,
  counters: false,
  theme: "",
};

/** @typedef {typeof DEFAULTS} State */

export const state = { ...DEFAULTS };
/** The changes that take back every choice that narrows the page. */
export const NOTHING_CHOSEN = { from: 0, to: 0, pid: 0, thread: 0, route: "", request: 0, zoom: [], search: "" };

let listener = () => {};
let isDue = false;

/** A fragment may come from anyone, so a value that names nothing in the trace is dropped. */
function dropUnknownValues() {
  const isFunction = (/** @type {number} */ fn) => Number.isInteger(fn) && fn > 0 && fn < functionCount;
  if (!data.views.some(view => view.view === state.view)) state.view = DEFAULTS.view;
  if (!data.routes.some(route => route.name === state.route)) state.route = "";
  if (!data.threads.some(thread => thread.tid === state.thread)) state.thread = 0;
  if (!data.processes.some(process => process.pid === state.pid)) state.pid = 0;
  if (state.request && !data.requests.id.includes(state.request)) state.request = 0;
  if (!state.zoom.every(isFunction)) state.zoom = [];
  if (!isFunction(state.fn)) state.fn = 0;
  if (state.place >= placeCount) state.place = 0;
  state.rows = Math.min(state.rows, 5000);
  if (state.to >= data.trace.to) state.to = 0;
  if (state.from <= data.trace.from) state.from = 0;
  if (Math.max(state.from, data.trace.from) >= (state.to || data.trace.to)) [state.from, state.to] = [0, 0];
  if (data.earlier) Object.assign(state, { from: 0, to: 0, pid: 0, thread: 0, route: "", request: 0 });
}

function readFragment() {
  const given = new URLSearchParams(location.hash.slice(1));
  for (const [key, usual] of Object.entries(DEFAULTS)) {
    const text = given.get(key);
    const number = Math.max(0, Number.isFinite(Number(text)) ? Number(text) : 0);
    let value = usual;
    if (text === null) value = usual;
    else if (key === "from" || key === "to") value = Math.round(number * 1000) * 1000;
    else if (key === "zoom") value = text.split(".", 5000).map(Number);
    else if (typeof usual === "string") value = text.slice(0, 1000);
    else value = typeof usual === "number" ? Math.floor(number) : text === "true";
    Object.assign(state, { [key]: value });
  }
  dropUnknownValues();
}

function fragment() {
  const changed = Object.entries(state).filter(
    ([key, value]) => String(value) !== String(DEFAULTS[/** @type {keyof State} */ (key)]),
  );
  const text = (/** @type {string} */ key, /** @type {unknown} */ value) =>
    Array.isArray(value) ? value.join(".") : String(key === "from" || key === "to" ? Number(value) / 1e6 : value);
  return `#${new URLSearchParams(changed.map(([key, value]) => [key, text(key, value)]))}`;
}

/**
 * Makes a choice that the back button can undo.
 * @param {Partial<State>} changes
 */
export function choose(changes) {
  const before = fragment();
  Object.assign(state, changes);
  dropUnknownValues();
  if (fragment() !== before) history.pushState(null, "", fragment());
  listener();
}

/**
 * Makes one of many small changes, as the wheel and typing do. The page is drawn once for each frame.
 * @param {Partial<State>} changes
 */
export function adjust(changes) {
  Object.assign(state, changes);
  dropUnknownValues();
  if (isDue) return;
  isDue = true;
  requestAnimationFrame(() => {
    isDue = false;
    listener();
    history.replaceState(null, "", fragment());
  });
}

/**
 * Reads the fragment, and calls `draw` now and after every change.
 * @param {() => void} draw
 */
export function watch(draw) {
  listener = draw;
  addEventListener("popstate", () => {
    readFragment();
    draw();
  });
  readFragment();
  draw();
}
