// Fills in the text, and ties the controls to the timeline and the flame graph.

const searchBox = /** @type {HTMLInputElement} */ (byId("search"));
const foldBox = /** @type {HTMLInputElement} */ (byId("fold"));

/** @param {string} text */
function search(text) {
  searchBox.value = choice.search = text;
  flames.draw();
}

/**
 * @param {string} text
 * @param {() => void} remove
 */
function showFilter(text, remove) {
  const button = add(byId("filters"), "button", `✕ ${text}`);
  button.title = "Remove this filter";
  button.onclick = () => {
    remove();
    update();
  };
}

/** Redraws everything that depends on the reader's choice. */
function update() {
  const view = data.views[choice.view];
  flames.addUp();
  [...byId("views").children].forEach((tab, index) => tab.setAttribute("aria-pressed", String(index === choice.view)));
  byId("total").textContent = view.missing ? "" : amount(view.unit, flames.total());
  byId("missing").textContent = view.missing ?? "This view has nothing for the chosen thread and time.";
  byId("missing").hidden = flames.total() > 0;
  byId("filters").replaceChildren();
  if (choice.thread >= 0) showFilter(data.threads[choice.thread], () => (choice.thread = -1));
  if (choice.from > 0 || choice.to < data.duration)
    showFilter(`${time(choice.from)} to ${time(choice.to)}`, () => ([choice.from, choice.to] = [0, data.duration]));
  if (choice.zoom) showFilter(flames.nameOf(choice.zoom), () => (choice.zoom = 0));
  timeline.draw();
  flames.draw();
  flames.fillTable();
}

/** @param {Finding} finding */
function showFinding(finding) {
  const item = add(byId("findings"), "li");
  const at = finding.method ? finding.text.indexOf(finding.method) : -1;
  item.append(at < 0 ? finding.text : finding.text.slice(0, at));
  if (finding.method && at >= 0) {
    add(item, "code", finding.method);
    item.append(finding.text.slice(at + finding.method.length));
  }
  if (data.views[finding.view].missing) return;
  add(item, "button", "Show").onclick = () => {
    Object.assign(choice, { view: finding.view, thread: -1, from: 0, to: data.duration, zoom: 0 });
    searchBox.value = choice.search = finding.method ?? "";
    update();
    byId("views").scrollIntoView({ behavior: "smooth" });
  };
}

/**
 * @param {string} id
 * @param {string[]} names
 */
function showLegend(id, names) {
  for (const name of names) {
    const item = add(byId(id), "span");
    add(item, "i").style.background = `var(--${name})`;
    item.append(name === "own" ? "your code" : name);
  }
}

function repaint() {
  timeline.paint();
  update();
}

document.title = `${data.title} · dntrace`;
byId("title").textContent = data.title;
byId("heading").textContent = data.heading.join(" ");
byId("warning").textContent = data.warning;
byId("warning").hidden = !data.warning;
byId("overview").textContent = data.overview + (timeline.hidden ? `Its timeline leaves out the ${timeline.hidden} quietest threads.` : "");
byId("no-findings").hidden = data.findings.length > 0;
byId("pause-totals").textContent = data.pauseTotals;
byId("pause-totals").hidden = !data.pauseTotals;
data.findings.forEach(showFinding);
showLegend("state-legend", timeline.states);
showLegend("kind-legend", ["own", "managed", "runtime", "native", "kernel"]);
data.views.forEach((view, index) => {
  const tab = add(byId("views"), "button", view.title);
  tab.classList.toggle("empty", view.missing !== null);
  tab.onclick = () => {
    [choice.view, choice.zoom] = [index, 0];
    update();
  };
});

searchBox.oninput = () => search(searchBox.value);
foldBox.onchange = () => {
  flames.build(foldBox.checked);
  update();
};
byId("theme").onclick = () => {
  document.documentElement.classList.toggle("dark");
  repaint();
};
addEventListener("resize", repaint);

if (data.views[choice.view].missing) choice.view = Math.max(0, data.views.findIndex(view => !view.missing));
document.documentElement.classList.toggle("dark", matchMedia("(prefers-color-scheme: dark)").matches);
flames.build(foldBox.checked);
repaint();
repaint(); // the first has settled whether the window has a scroll bar, and so how wide it is
