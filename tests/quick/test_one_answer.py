"""The terminal, the JSON, the page, the triggers and the agent give the same figures for one input."""

import re
from collections import Counter

import pytest

from harness import Trace
from page import Page, shown
from saved import STACK_VIEWS, output, read_pprof, replay

AMOUNT = r"[\d.,]+(?: [nuµm]?s| [kMG]?B)?"


def find(pattern, text):
    return shown(re.search(pattern.replace("AMOUNT", f"({AMOUNT})"), text)[1])


class Everywhere:
    """One input, given to every consumer."""

    def __init__(self, source, directory):
        self.directory = directory
        self.trace = Trace(directory / "trace.nettrace")
        replay(source, "collect-linux", "-o", self.trace.path)
        output("report", self.trace.path, "-o", directory / "page.html")
        self.triggers = replay(source, "collect-linux", "--flight-recorder", "1m", "--trigger", "gc-pause=1m",
                               "--trigger", "lock-wait=90ms", "-o", directory / "flight.nettrace")
        replay(source, "agent", "--output-dir", directory / "agent", "--interval", "10m")

    def agent(self, kind):
        (file,) = (self.directory / "agent").glob(f"*.{kind}.*")
        return read_pprof(file)

    def open_page(self, browser, **state):
        return Page(browser, self.directory / "page.html").open(**state)

    def self_times(self, view, *options):
        rows = self.trace.report("topN", "--view", view, "-n", "9999", *options)["rows"]
        return add_up((row["name"], row["exclusive"]) for row in rows)


def add_up(pairs):
    totals = Counter()
    for name, weight in pairs:
        totals[name] += weight
    return totals


@pytest.fixture(scope="module", params=["a capture", "a trace"])
def one(request, captures, traces, tmp_path_factory):
    source = captures["stream"] if request.param == "a capture" else traces["lab"].path
    return Everywhere(source, tmp_path_factory.mktemp("one"))


def test_the_gc_pause_total(one, browser):
    total = one.trace.report("gc")["total_pause_ms"]
    page = one.open_page(browser, tab="pauses")
    assert total > 10
    assert total == find(", AMOUNT in all", page.text("#list-total"))
    assert total == find("pauses take AMOUNT", output("report", one.trace.path, "gc"))
    for text in page.text("#pause-totals"), one.triggers, one.agent("cpu").comment:
        assert total == find(r"GC pauses: \d+, AMOUNT in all", text)


def test_the_lock_wait_total(one, browser):
    locks = one.trace.report("locks")
    total = locks["total_ms"]
    page = one.open_page(browser, view="locks")
    assert total > 250 and total == one.trace.report("topN", "--view", "locks")["total"]
    assert total == find("^AMOUNT, from", output("report", one.trace.path, "locks"))
    assert total == shown(page.text("#total"))
    assert total == find("AMOUNT in all", page.click("Locks", "#tabs").text("#list-total"))
    assert total == find(f"Lock waits: {locks['count']}, AMOUNT in all", one.triggers)
    assert total == pytest.approx(sum(weight for _, weight in one.agent("locks").samples) / 1e6, abs=0.001)


def page_self_times(page, scale):
    return {name: weight / scale for name, weight in page.by_function("self").items()}


@pytest.mark.parametrize("view", STACK_VIEWS)
def test_each_functions_self_time_in_the_terminal_and_on_the_page(one, browser, view):
    top = one.trace.report("topN", "--view", view, "-n", "9999")
    if not top["rows"]:
        assert view == "alloc", "only that is not in the capture"
        return
    lines = output("report", one.trace.path, "topN", "--view", view, "-n", "9999", "-v").splitlines()[1:]
    assert [row["exclusive"] for row in top["rows"]] == [find(r" AMOUNT +[\d.]+% +[\d.]+%$", line) for line in lines]

    page = one.open_page(browser, view=view, tab="functions")
    assert page_self_times(page, 1e6 if top["unit"] == "ms" else 1) == pytest.approx(one.self_times(view), abs=0.01)
    largest = sorted(one.self_times(view).values(), reverse=True)[:12]
    assert largest == [shown(row[0]) for row in page.rows("top")[: len(largest)]]


@pytest.mark.parametrize("view", ["thread-time", "blocked", "locks"])
def test_self_time_on_the_page_with_a_thread_chosen(one, browser, view):
    tid = next(thread["tid"] for thread in one.trace.report("threads") if thread["name"] == "locker")
    page = one.open_page(browser, view=view, thread=tid)
    expected = one.self_times(view, "--thread", tid)
    assert page_self_times(page, 1e6) == pytest.approx(expected, abs=0.01)
    assert sum(expected.values()) > 250


def test_the_findings_and_the_triggers_name_the_function_that_has_the_self_time(one):
    name, total = one.self_times("locks").most_common(1)[0]
    finding = next(finding for finding in one.trace.report()["findings"] if finding["kind"] == "lock-contention")
    assert finding["method"] == name and total == find("wait for it for AMOUNT", finding["text"])
    assert f"for a lock in {name}." in one.triggers


def test_the_agents_profiles_have_each_functions_time(one):
    flat = add_up((stack[0], weight / 1e6) for stack, weight in one.agent("cpu").samples)
    expected = one.self_times("cpu")
    assert flat == pytest.approx({name.replace("\x1b", "\\x1b"): ms for name, ms in expected.items()}, abs=0.01)
    # pprof takes the leaf for the self time, and these leaves are labels. The functions' totals must still agree.
    for kind, view in ("off-cpu", "blocked"), ("locks", "locks"):
        totals = add_up((name, weight / 1e6) for stack, weight in one.agent(kind).samples for name in set(stack))
        rows = one.trace.report("topN", "--view", view, "--inclusive", "-n", "9999")["rows"]
        expected = {row["name"]: row["inclusive"] for row in rows if row["name"].isprintable()}
        assert expected and {name: totals[name] for name in expected} == pytest.approx(expected, abs=0.01)
