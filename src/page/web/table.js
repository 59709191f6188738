// A sortable table. It makes elements only for its first rows, so it can be given very many.
import { button, element, marked, onKeys } from "dom";
import { count } from "format";
import { choose, state } from "state";

const USUAL_ROWS = 60;

/**
 * A column with `value` can be sorted by that. `style` has the classes of its cells.
 * @template Row
 * @typedef {{title: string, show: (row: Row) => Node | string, value?: (row: Row) => number | string, style?: string,
 *   explain?: (row: Row) => string}} TableColumn
 */

/**
 * Returns the first `most` rows in the order of `value`, greatest first unless `rises`.
 * @template Row
 * @param {Row[]} rows
 * @param {(row: Row) => number | string} value
 * @param {boolean} rises
 * @param {number} most
 */
function firstRows(rows, value, rises, most) {
  const sign = rises ? 1 : -1;
  let candidates = rows;
  if (rows.length > 4 * most && typeof value(rows[0]) === "number") {
    const keys = new Float64Array(rows.length);
    rows.forEach((row, i) => (keys[i] = sign * Number(value(row))));
    const last = keys.slice().sort()[most - 1];
    candidates = [];
    for (let i = 0, ties = 0; i < rows.length; i++)
      if (keys[i] < last || (keys[i] === last && ties++ < most)) candidates.push(rows[i]);
  }
  const pairs = candidates.map(row => ({ row, key: value(row) }));
  return pairs
    .sort((a, b) => sign * (Number(a.key > b.key) - Number(a.key < b.key)))
    .slice(0, most)
    .map(pair => pair.row);
}

/**
 * The rows are one stop for the Tab key, and the arrow keys move among them.
 * @param {HTMLElement} body
 */
function makeNavigable(body) {
  const buttons = [...body.querySelectorAll("button")];
  const step = (/** @type {number} */ by) =>
    buttons[
      Math.max(0, Math.min(buttons.length - 1, buttons.findIndex(one => one === document.activeElement) + by))
    ].focus();
  (body.querySelector('[aria-current="true"] button') ?? buttons[0])?.setAttribute("tabindex", "0");
  onKeys(body, {
    ArrowDown: () => step(1),
    ArrowUp: () => step(-1),
    Home: () => step(-Infinity),
    End: () => step(Infinity),
  });
}

/**
 * `order` is the title of the column to sort by at first, after a "+" to rise. The first wide column has each row's
 * button.
 * @template Row
 * @param {{key: string, label: string, rows: Row[], columns: TableColumn<Row>[], order?: string, most?: number,
 *   choose?: (row: Row) => void, isChosen?: (row: Row) => boolean}} options
 */
export function table({ key, label, rows, columns, order = "", most = USUAL_ROWS, choose: chooseRow, isChosen }) {
  const sort = state.sort.startsWith(`${key}:`) ? state.sort.slice(key.length + 1) : order;
  const [rises, sorted] = [sort.startsWith("+"), columns.find(column => column.title === sort.replace(/^\+/, ""))];
  const limit = Math.max(state.rows, most);
  const shown = sorted?.value ? firstRows(rows, sorted.value, rises, limit) : rows.slice(0, limit);
  const main = columns.find(column => /wide|wraps/.test(column.style ?? "")) ?? columns[0];

  const headings = columns.map(column => {
    const isText = column.style?.includes("text");
    const next = `${key}:${(column === sorted ? !rises : isText) ? "+" : ""}${column.title}`;
    const arrow = column === sorted ? (rises ? " ▲" : " ▼") : "";
    const title = column.value
      ? button(column.title + arrow, () => choose({ sort: next }), { "data-key": `${key} ${column.title}` })
      : column.title;
    return marked(element(isText ? "th.text" : "th", title), {
      scope: "col",
      "aria-sort": column !== sorted ? "none" : rises ? "ascending" : "descending",
    });
  });
  const body = element(
    "tbody",
    ...shown.map((row, index) => {
      const line = element(
        chooseRow ? "tr.choosable" : "tr",
        ...columns.map(column => {
          const content = column.show(row);
          const inner =
            chooseRow && column === main
              ? marked(element("button", content), { type: "button", tabindex: -1, "data-key": `${key} ${index}` })
              : content;
          const cell = element(column.style ? `td.${column.style}` : "td", inner);
          if (column.explain || column.style?.includes("wide"))
            cell.title = column.explain?.(row) ?? cell.textContent ?? "";
          return cell;
        }),
      );
      if (chooseRow) line.onclick = () => chooseRow(row);
      return isChosen?.(row) ? marked(line, { "aria-current": true }) : line;
    }),
  );
  if (chooseRow) makeNavigable(body);
  const rest = rows.length - shown.length;
  const whole = marked(element("table", element("thead", element("tr", ...headings)), body), {
    id: key,
    "aria-label": label,
  });
  const more =
    rest > 0 &&
    element(
      "p.quiet",
      `${count(rest)} more. `,
      limit < 5000 &&
        button("Show more", () => choose({ rows: limit * 4 }), { class: "link", "data-key": `${key} more` }),
    );
  return marked(element("div.scrolls.fill", whole, more), { "data-scroll": key });
}
