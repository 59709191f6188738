// Puts the page together, and draws it again whenever the reader makes a choice.
import { data, shortNameOf, viewNamed } from "data";
import { announce, button, byId, element, onKeys, showTip } from "dom";
import { flamesTab } from "flames_tab";
import { moment } from "format";
import { functionsTab } from "functions_tab";
import { callsTab, exceptionsTab, heapTab, locksTab, pausesTab } from "list_tabs";
import { recordingTab } from "recording_tab";
import { requestsTab } from "requests_tab";
import { hasRange, shownRange } from "selection";
import { showSidebar } from "sidebar";
import { sourceTab } from "source_tab";
import { adjust, choose, state, watch } from "state";
import { setUpTimeline, showTimeline } from "timeline";
import { hasTracks } from "tracks";

const isSnapshot = !viewNamed("heap").missing;
/** A snapshot is of one moment, and a diff of two traces. */
const hasTime = !data.earlier && !isSnapshot;
const hasStacks = data.views.some(view => !view.missing);
const TABS = [
  { key: "requests", title: "Requests", show: requestsTab, applies: hasTime, has: data.requests.id.length },
  { key: "heap", title: "Heap", show: heapTab, applies: isSnapshot, has: true },
  { key: "flames", title: "Flame graph", show: flamesTab, applies: true, has: hasStacks },
  { key: "functions", title: isSnapshot ? "Types" : "Functions", show: functionsTab, applies: true, has: hasStacks },
  { key: "source", title: "Source", show: sourceTab, applies: !isSnapshot, has: data.files.length },
  { key: "calls", title: "Queries", show: callsTab, applies: hasTime, has: data.callTexts.length },
  { key: "pauses", title: "GC pauses", show: pausesTab, applies: hasTime, has: data.pauses.start.length },
  { key: "locks", title: "Locks", show: locksTab, applies: hasTime, has: !viewNamed("locks").missing },
  {
    key: "exceptions",
    title: "Exceptions",
    show: exceptionsTab,
    applies: hasTime,
    has: !viewNamed("exceptions").missing,
  },
  { key: "recording", title: "Recording", show: recordingTab, applies: true, has: true },
].filter(tab => tab.applies);
const searchBox = /** @type {HTMLInputElement} */ (byId("search"));
const currentTab = () => TABS.find(tab => tab.key === state.tab) ?? TABS.find(tab => tab.key === "flames") ?? TABS[0];
let shownTab = "";

/** Returns the text of each choice that narrows the page, and the changes that take it back. */
function listChoices() {
  const [from, to] = shownRange();
  /** @type {[unknown, string, Partial<import("state").State>][]} */
  const all = [
    [state.pid, `Process ${state.pid}`, { pid: 0 }],
    [state.route, state.route, { route: "" }],
    [state.request, `Request ${state.request}`, { request: 0 }],
    [
      state.thread,
      `Thread ${data.threads.find(thread => thread.tid === state.thread)?.name} ${state.thread}`,
      { thread: 0 },
    ],
    [hasRange(), `${moment(from, (to - from) / 1000)} to ${moment(to, (to - from) / 1000)}`, { from: 0, to: 0 }],
    [state.zoom.length, shortNameOf(state.zoom.at(-1) ?? 0), { zoom: [] }],
  ];
  return all.filter(([isMade]) => isMade).map(([, text, changes]) => ({ text, changes }));
}

function showChoices() {
  const chips = listChoices().map(({ text, changes }) =>
    button(`✕ ${text}`, () => choose(changes), { "aria-label": `Take back the choice ${text}`, title: text }),
  );
  byId("choices").replaceChildren(
    ...(chips.length
      ? chips
      : [element("span.quiet", hasTime ? "All of the trace. Whatever you choose narrows the rest of the page." : "")]),
  );
  if (searchBox.value !== state.search) searchBox.value = state.search;
  for (const tab of TABS) {
    byId(`tab-${tab.key}`).setAttribute("aria-selected", String(tab === currentTab()));
    byId(`tab-${tab.key}`).tabIndex = tab === currentTab() ? 0 : -1;
  }
}

function showPanel() {
  const [panel, tab] = [byId("panel"), currentTab()];
  const scrollers = () =>
    [...panel.querySelectorAll("[data-scroll]")].map(
      one => /** @type {const} */ ([one.getAttribute("data-scroll"), one]),
    );
  const scrolled = new Map(shownTab === tab.key ? scrollers().map(([key, one]) => [key, one.scrollTop]) : []);
  const { children, shown } = tab.show();
  panel.replaceChildren(...children.flatMap(child => child || []));
  panel.setAttribute("aria-labelledby", `tab-${tab.key}`);
  for (const [key, one] of scrollers()) if (scrolled.get(key)) one.scrollTop = scrolled.get(key) ?? 0;
  shown?.();
  shownTab = tab.key;
}

function draw() {
  const [focused, key] = [document.activeElement, document.activeElement?.getAttribute("data-key")];
  document.documentElement.classList.toggle(
    "dark",
    state.theme ? state.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches,
  );
  showTip("");
  showChoices();
  if (!byId("timeline").hidden) showTimeline();
  showPanel();
  announce(
    `${currentTab().title}. ${listChoices()
      .map(choice => choice.text)
      .join(", ")}`,
  );
  if (focused?.isConnected) return;
  const successor = [...document.querySelectorAll("[data-key]")].find(one => one.getAttribute("data-key") === key);
  (successor instanceof HTMLElement ? successor : byId(`tab-${currentTab().key}`)).focus({ preventScroll: true });
}

/** @param {number} step */
function moveTab(step) {
  const { key } = TABS[(TABS.indexOf(currentTab()) + step + TABS.length) % TABS.length];
  choose({ tab: key, rows: 0 });
  byId(`tab-${key}`).focus();
}

showSidebar();
byId("timeline").hidden = !hasTime || !hasTracks;
setUpTimeline();
byId("tabs").append(
  ...TABS.map(({ key, title, has }) =>
    button(title, () => choose({ tab: key, rows: 0 }), {
      id: `tab-${key}`,
      role: "tab",
      class: has ? "" : "empty",
      "data-key": `tab ${key}`,
    }),
  ),
);
onKeys(byId("tabs"), { ArrowLeft: () => moveTab(-1), ArrowRight: () => moveTab(1) });
searchBox.oninput = () => adjust({ search: searchBox.value });
byId("theme").onclick = () => choose({ theme: document.documentElement.classList.contains("dark") ? "light" : "dark" });
addEventListener("keydown", event => {
  if (event.target === searchBox || event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.key === "Escape") choose(listChoices().at(-1)?.changes ?? { search: "" });
  if (event.key !== "/") return;
  event.preventDefault();
  searchBox.select();
});
watch(draw);

// The panel changes its size with the window, and with the timeline's handle.
const sizeOfPanel = () => `${byId("panel").offsetWidth} ${byId("panel").offsetHeight}`;
let size = sizeOfPanel();
new ResizeObserver(() => {
  if (size !== sizeOfPanel()) draw();
  size = sizeOfPanel();
}).observe(byId("panel"));
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", draw);
// The tests and the benchmark wait for this.
document.body.dataset.ready = String(performance.now());
