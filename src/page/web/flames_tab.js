// The flame graph of the chosen view: from the roots, or inverted. For a diff it is coloured by change.
import { data, viewNamed } from "data";
import { button, element, legend } from "dom";
import { KIND_TITLES, colourOfKind, comparer, graph } from "graph";
import { calleesOf, callersOf, pathTo } from "layout";
import { choose, state } from "state";
import { toggle, viewBar, viewRemarks, whyEmpty } from "view_bar";
import { shownTree, weigh } from "weights";

/**
 * Returns the weights that give the widths, those of the other trace, and what graph() needs to know of both.
 * @param {import("data").View} view
 */
export function sidesOf(view, zoom = state.zoom) {
  const { now, before } = weigh(view, zoom);
  const [shown, other] = before && state.old ? [before, now] : [now, before];
  const compare = before ? comparer(view, [before.whole, now.whole], state.old) : undefined;
  return { own: shown.own, other: other && other.own, options: { unit: view.unit, whole: shown.whole, compare } };
}

function colourLegend() {
  /** @type {[string, string][]} */
  const changes = [
    ["more", "+ grew"],
    ["less", "− shrank"],
  ];
  if (data.earlier) return legend(changes);
  return state.view === "heap"
    ? []
    : legend(Object.entries(KIND_TITLES).map(([kind, title]) => [colourOfKind(kind), title]));
}

/** @returns {import("view_bar").Panel} */
export function flamesTab() {
  const view = viewNamed(state.view);
  if (whyEmpty()) return { children: [viewBar(), element("p.quiet", whyEmpty())] };
  const { own, other, options } = sidesOf(view);
  const fn = state.zoom.at(-1);
  const flames = graph({
    ...options,
    key: "flames",
    label: `Flame graph of ${view.title}`,
    rows: state.inverted ? callersOf(shownTree(), 0, own, other) : calleesOf(shownTree(), 0, [0], own, other),
    depth: state.zoom.length,
    choose: box => choose({ zoom: pathTo(box), fn: box.fn, place: 0 }),
    leave: () => choose({ zoom: state.zoom.slice(0, -1) }),
  });
  const tools = element(
    "div.bar",
    toggle("Inverted", "inverted", { zoom: [] }),
    view.view !== "heap" && toggle("Native callers", "native", { zoom: [] }),
    data.earlier && toggle("Widths of the old trace", "old"),
    fn ? button("Callers and callees", () => choose({ tab: "functions", fn, zoom: [] }), { class: "link" }) : null,
    fn
      ? button("Source", () => choose({ tab: "source", fn, place: 0 }), { class: "link", "data-key": "frame's source" })
      : null,
    element("span.legend", ...colourLegend()),
  );
  return { children: [viewBar(), tools, element("div.fill.rows", flames.element), viewRemarks()], shown: flames.show };
}
