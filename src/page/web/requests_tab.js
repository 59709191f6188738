// The routes, the requests' durations over time and the slowest of them; or the one request that is chosen.
import { comparison } from "comparison";
import { data } from "data";
import { element } from "dom";
import { count, moment, time } from "format";
import { latencyPlot } from "latency_plot";
import { hasAllRequests, routeOf, routeTotals, selectedRows, showTimes, timesOf } from "requests";
import { chosenRow, isFound, isSearching, requestAt } from "selection";
import { choose, state } from "state";
import { table } from "table";
import { toggle } from "view_bar";
import { waterfall } from "waterfall";

/**
 * @param {"count" | "errors" | "sum" | "p50" | "p99" | "max"} key
 * @param {string} title
 * @returns {import("table").TableColumn<import("data").Durations>}
 */
export function durationColumn(key, title = key) {
  return { title, value: row => row[key], show: row => (key === "count" || key === "errors" ? count : time)(row[key]) };
}

export const thinnedRequests = () =>
  !hasAllRequests &&
  element(
    "p.quiet",
    `The page holds the slowest requests and one in ${data.requests.stride} of the others, so these totals are for the whole trace.`,
  );

function routesTable() {
  /** @type {import("table").TableColumn<import("data").Route>[]} */
  const columns = [
    { title: "Route", style: "text.wide", value: route => route.name, show: route => route.name },
    durationColumn("count", "Count"),
    durationColumn("errors", "Errors"),
    durationColumn("p50"),
    durationColumn("p99"),
    durationColumn("max", "Max"),
    durationColumn("sum", "In all"),
    { title: "Where the time goes", style: "text", show: route => showTimes(route.time) },
  ];
  const list = table({
    key: "routes",
    label: "Routes",
    rows: routeTotals().filter(route => isFound(route.name)),
    order: "In all",
    columns,
    choose: route => choose({ route: route.name === state.route ? "" : route.name }),
    isChosen: route => route.name === state.route,
  });
  list.style.cssText = "flex: 0 1 auto; max-height: 38%; min-height: 48px";
  return list;
}

/** @param {number[]} rows */
function slowestTable(rows) {
  const { start, duration, failed, finished } = data.requests;
  return table({
    key: "slowest",
    label: "Slowest requests",
    rows,
    order: "Takes",
    most: 40,
    columns: [
      {
        title: "Takes",
        value: row => duration[row],
        show: row => (finished[row] ? "" : "over ") + time(duration[row]),
      },
      { title: "At", value: row => start[row], show: row => moment(start[row]) },
      { title: "Request", style: "text.wide", show: row => routeOf(row) + (failed[row] ? " (failed)" : "") },
      { title: "Where the time goes", style: "text", show: row => showTimes(timesOf(row), 2) },
    ],
    choose: row => choose(requestAt(row)),
  });
}

/** @returns {import("view_bar").Panel} */
export function requestsTab() {
  if (!data.requests.id.length) return { children: [element("p.quiet", data.trace.requestNotes)] };
  if (state.request) return waterfall(chosenRow());
  const matching = data.routes.map(route => isFound(route.name));
  const rows = isSearching() ? selectedRows().filter(row => matching[data.requests.route[row] - 1]) : selectedRows();
  const finished = rows.filter(row => data.requests.finished[row]);
  const hint = state.route
    ? toggle("Compare slow with fast", "compare")
    : element(
        "span.quiet",
        "Choose a request for its waterfall, or a route to compare its slow requests with its fast ones.",
      );
  const top = [
    routesTable(),
    thinnedRequests(),
    element("div.bar", element("h2", `${count(finished.length)} requests`), hint),
  ];
  if (state.route && state.compare) return { children: [...top, comparison(finished)] };
  const plot = latencyPlot(finished);
  plot.element.style.flex = "0 0 40%";
  return { children: [...top, element("div.fill.columns", plot.element, slowestTable(rows))], shown: plot.show };
}
