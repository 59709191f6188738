// The heaviest lines, beside the source of one function with the amounts of its lines.
import { data, describePlace, functionAt, lineOf, nameOf, shortNameOf, viewNamed } from "data";
import { element, marked } from "dom";
import { amount } from "format";
import { weightColumns } from "functions_tab";
import { isFound } from "selection";
import { choose, state } from "state";
import { table } from "table";
import { viewBar, viewRemarks, whyEmpty } from "view_bar";
import { weigh } from "weights";

const CONTEXT = 5;
const fileAt = (/** @type {number} */ place) => data.places.file[place - 1];

/**
 * @param {number} chosen
 * @param {{self: Float64Array, total: Float64Array}} weights
 * @param {string} unit
 */
function listing(chosen, { self, total }, unit) {
  const file = data.files[fileAt(chosen) - 1];
  const places = [...total.keys()].filter(
    place =>
      place === chosen ||
      (total[place] && functionAt(place) === functionAt(chosen) && fileAt(place) === fileAt(chosen)),
  );
  const byLine = new Map(places.map(place => [data.places.line[place - 1], place]));
  const texts = new Map();
  for (let i = 0; i < file.lines.length; i += 2) texts.set(file.lines[i], file.lines[i + 1]);
  const near = [...byLine.keys()].flatMap(line =>
    Array.from({ length: 2 * CONTEXT + 1 }, (_, i) => line + i - CONTEXT),
  );
  const numbers = [...new Set(near)].filter(line => texts.has(line) || byLine.has(line)).sort((a, b) => a - b);
  const rows = numbers.flatMap((line, index) => {
    const place = byLine.get(line) ?? 0;
    const figures = [self, total].map(weights =>
      element("td", place && weights[place] ? amount(unit, weights[place]) : ""),
    );
    const row = marked(
      element("tr", ...figures, element("td.quiet", String(line)), element("td.text", texts.get(line))),
      { "aria-current": place === chosen },
    );
    return index && line > numbers[index - 1] + 1
      ? [element("tr", element("td"), element("td"), element("td.quiet", "…")), row]
      : [row];
  });
  const heading = element("thead", element("tr", ...["Self", "Total", "Line", ""].map(title => element("th", title))));
  const source = marked(element("table.source.code", heading, element("tbody", ...rows)), {
    id: "source",
    "aria-label": "Source",
  });
  return [
    element("p", element("strong", shortNameOf(functionAt(chosen))), element("span.quiet", ` in ${file.path}`)),
    file.remark && element("p.quiet", file.remark),
    marked(element("div.scrolls.fill", source), { tabindex: 0, "data-key": "source" }),
  ];
}

/** @returns {import("view_bar").Panel} */
export function sourceTab() {
  const view = viewNamed(state.view);
  if (whyEmpty() && !state.place) return { children: [viewBar(), element("p.quiet", whyEmpty())] };
  const { now } = weigh(view);
  const weights = now.byPlace();
  const { self, total } = weights;
  const rows = [...total.keys()].filter(place => total[place] && isFound(nameOf(functionAt(place)), lineOf(place)));
  const candidates = rows.filter(place => fileAt(place) && (!state.fn || functionAt(place) === state.fn));
  const chosen =
    state.place ||
    candidates.reduce(
      (best, place) => ((self[place] - self[best] || total[place] - total[best]) > 0 ? place : best),
      candidates[0] ?? 0,
    );
  const list = table({
    key: "lines",
    label: "Lines",
    rows,
    order: "Self",
    columns: [
      ...weightColumns("Self", self, view.unit, now.total),
      weightColumns("Total", total, view.unit, now.total)[0],
      {
        title: "Line",
        style: "text.wide",
        value: describePlace,
        show: place => `${lineOf(place)} ${shortNameOf(functionAt(place))}`,
      },
    ],
    choose: place => choose({ place, fn: functionAt(place) }),
    isChosen: place => place === chosen,
  });
  list.style.flex = "0 0 42%";
  const lacking = state.fn
    ? `${shortNameOf(state.fn)} has no lines here. Code without lines counts for the line that called it.`
    : "No code in this view has lines. The tab Recording says which PDBs are missing.";
  const detail = element(
    "div.fill.rows",
    ...(chosen && fileAt(chosen) ? listing(chosen, weights, view.unit) : [element("p.quiet", lacking)]),
  );
  return {
    children: [
      viewBar(data.earlier && element("span.quiet", "These are the lines of the new trace.")),
      element("div.fill.columns", list, detail),
      viewRemarks(),
    ],
    shown: () => {
      const [scroller, row] = [detail.querySelector(".scrolls"), detail.querySelector('[aria-current="true"]')];
      if (scroller && row instanceof HTMLElement) scroller.scrollTop = row.offsetTop - scroller.clientHeight / 2;
    },
  };
}
