// The table of functions, beside the callers and the callees of one.
import { kindOf, nameOf, shortNameOf, viewNamed } from "data";
import { button, element, swatch } from "dom";
import { sidesOf } from "flames_tab";
import { amount, percent, signed } from "format";
import { KIND_TITLES, colourOfKind, graph } from "graph";
import { calleesOf, callersOf } from "layout";
import { foundFunctions, isSearching } from "selection";
import { choose, state } from "state";
import { table } from "table";
import { functions, nodeCount, outermostFunctions, wholeTree } from "tree";
import { viewBar, viewRemarks, whyEmpty } from "view_bar";
import { weigh } from "weights";

/** @typedef {import("data").View} View */
/** @typedef {import("table").TableColumn<number>} FunctionColumn */

/**
 * @param {string} title
 * @param {Float64Array} weights
 * @param {string} unit
 * @param {number} whole
 * @returns {FunctionColumn[]}
 */
export function weightColumns(title, weights, unit, whole) {
  return [
    { title, value: row => weights[row], show: row => (weights[row] ? amount(unit, weights[row]) : "") },
    { title: "%", style: "quiet", show: row => (weights[row] ? percent(weights[row], whole) : "") },
  ];
}

/**
 * Returns the columns of figures, which functions have any, and the self weights.
 * @param {View} view
 */
function figuresOf(view) {
  const { now, before } = weigh(view);
  const { self, total } = now.byFunction();
  if (!before) {
    const columns = [
      ...weightColumns("Self", self, view.unit, now.total),
      ...weightColumns("Total", total, view.unit, now.total),
    ];
    return { columns, order: "Self", ranks: self, has: (/** @type {number} */ fn) => total[fn] > 0 };
  }
  const old = before.byFunction();
  const inBytes = view.view === "heap";
  const changes = (/** @type {Float64Array} */ from, /** @type {Float64Array} */ to) =>
    to.map((weight, fn) => (inBytes ? weight - from[fn] : weight / (now.total || 1) - from[fn] / (before.total || 1)));
  /** @type {(title: string, by: Float64Array) => FunctionColumn} */
  const column = (title, by) => ({
    title,
    value: fn => by[fn],
    show: fn => signed(by[fn], inBytes ? amount(view.unit, by[fn]) : percent(by[fn], 1)),
  });
  const ranks = changes(old.self, self);
  const columns = [
    column("Self change", ranks),
    weightColumns("Old", old.self, view.unit, 0)[0],
    weightColumns("New", self, view.unit, 0)[0],
    column("Total change", changes(old.total, total)),
  ];
  return { columns, order: "Self change", ranks, has: (/** @type {number} */ fn) => total[fn] + old.total[fn] > 0 };
}

/**
 * Moves each stack's weight to its innermost frame of `fn`.
 * @param {number} fn
 * @param {Float64Array} own
 */
function atInnermost(fn, own) {
  const [nearest, weights] = [new Int32Array(nodeCount), new Float64Array(nodeCount)];
  for (let node = 1; node < nodeCount; node++) {
    nearest[node] = functions[node] === fn ? node : nearest[wholeTree.parents[node]];
    weights[nearest[node]] += own[node];
  }
  return weights;
}

/**
 * @param {View} view
 * @param {number} fn
 */
function sandwich(view, fn) {
  const { own, other, options } = sidesOf(view);
  const shared = { ...options, choose: (/** @type {{fn: number}} */ box) => choose({ fn: box.fn, place: 0 }) };
  const nodes = [];
  for (let node = 1; node < nodeCount; node++) if (functions[node] === fn && outermostFunctions[node]) nodes.push(node);
  const callers = graph({
    ...shared,
    key: "callers",
    label: "Callers",
    rows: callersOf(wholeTree, fn, atInnermost(fn, own), other && atInnermost(fn, other)),
  });
  const callees = graph({
    ...shared,
    key: "callees",
    label: "Callees",
    rows: calleesOf(wholeTree, fn, nodes, own, other),
  });
  const source = button("Source", () => choose({ tab: "source", fn, place: 0 }), {
    class: "link",
    "data-key": "function's source",
  });
  return {
    element: element(
      "div.fill.rows",
      element("p", element("strong", `Callers of ${shortNameOf(fn)} `), source),
      callers.element,
      element("strong", "Its callees"),
      callees.element,
    ),
    show: () => [callers, callees].forEach(one => one.show()),
  };
}

/** @returns {import("view_bar").Panel} */
export function functionsTab() {
  const view = viewNamed(state.view);
  if (whyEmpty()) return { children: [viewBar(), element("p.quiet", whyEmpty())] };
  const { columns, order, ranks, has } = figuresOf(view);
  const [found, isFiltered] = [foundFunctions(), isSearching()];
  const rows = [...ranks.keys()].filter(fn => fn && has(fn) && (!isFiltered || found[fn]));
  const chosen =
    state.fn && has(state.fn) ? state.fn : rows.reduce((best, fn) => (ranks[fn] > ranks[best] ? fn : best), rows[0]);
  const name = (/** @type {number} */ fn) =>
    element("span", element("span.legend", swatch(colourOfKind(kindOf(fn)))), shortNameOf(fn));
  const list = table({
    key: "top",
    label: "Functions",
    rows,
    order,
    columns: [
      ...columns,
      {
        title: "Function",
        style: "text.wide",
        value: shortNameOf,
        show: name,
        explain: fn => `${nameOf(fn)} (${KIND_TITLES[kindOf(fn)] ?? "a label"})`,
      },
    ],
    choose: fn => choose({ fn, place: 0 }),
    isChosen: fn => fn === chosen,
  });
  const detail = chosen ? sandwich(view, chosen) : undefined;
  return {
    children: [viewBar(), element("div.fill.columns", list, detail?.element), viewRemarks()],
    shown: detail?.show,
  };
}
