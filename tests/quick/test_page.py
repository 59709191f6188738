"""The HTML page, driven in Chromium with the pointer and the keyboard."""

import re
from urllib.parse import quote

import pytest
from selenium.webdriver import Keys

from page import Page, shown
from saved import compose
from web import Service, word

HOSTILE = '</script><b>"x"</b><img/src=x>'
TABS = ["Requests", "Flame graph", "Functions", "Source", "Queries", "GC pauses", "Locks", "Exceptions", "Recording"]


def sample(ms, *frames, pid=1, tid=11):
    return f"{ms} {pid} {tid} cpu PeriodNs=1000000 " + " ".join(f"@App!{word(frame)}" for frame in frames)


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    """Ten seconds of two routes. One request is slow, and the longest pause has short ones beside it."""
    web = Service()
    for number in range(1, 41):
        web.awaiting_call(100 * number, number, 90 if number == 17 else 5 + number % 7)
        web.start(5000 + 100 * number, 11, 100 + number, f"/orders/{number}", f"[id, {number}]")
        web.query(5001 + 100 * number, 11, 100 + number, 1, f"SELECT {HOSTILE} FROM t", number / 2)
        web.lines += [sample(5030 + 100 * number + ms, "Sum()", "Orders.Load()", "Main()") for ms in range(5)]
        web.stop(5040 + 100 * number, 11, 100 + number, 500 if number == 3 else 200)
    web.lines += [sample(9200 + ms, f"{HOSTILE}()", "Idle()", "Main()", tid=12) for ms in range(100)]
    web.whole(9500, 300, f"/{HOSTILE[2:8]}<b>", "")
    for start, end in (4500, 4505.47), (4507, 4532.5), (4534, 4535), (8070, 8072):
        web.pause(start, end)
    web.lines.append(f"9999 1 13 ThreadName Name={HOSTILE}")
    return web.trace(tmp_path_factory.mktemp("service"))


@pytest.fixture(scope="module")
def page(browser, service):
    return Page(browser, service.path.with_suffix(".html"), service.path)


@pytest.fixture(scope="module")
def lab(browser, traces, tmp_path_factory):
    return Page(browser, tmp_path_factory.mktemp("lab") / "lab.html", traces["lab"].path)


def test_the_longest_pause_is_first_in_a_list_and_is_the_one_under_the_pointer(page):
    page.open().point("#tracks canvas", page.x_of(0.451), 42).perform()
    assert page.text("#tip").startswith("GC pause of 25.5 ms")
    assert page.click("GC pauses").rows("pauses")[0][:2] == ["25.5 ms", "4.507 s"]
    page.element("#pauses tbody tr").click()
    page.point("#tracks canvas", page.x_of(0.15), 42).perform()
    assert page.text("#tip").startswith("GC pause of 5.47 ms")


def test_show_leads_to_the_evidence_of_every_finding(lab, browser, tmp_path):
    web = Service()
    for number in range(20):
        web.pause(100 * number, 100 * number + 60)
        web.lines += [
            f"{100 * number + 61} 1 11 SwitchOut Preempted=1 @App!Work()",
            f"{100 * number + 99} 1 11 SwitchIn",
        ]
        web.lines += [
            f"{100 * number + 5} 1 12 SwitchOut Preempted=1 @App!Work()",
            f"{100 * number + 99} 1 12 SwitchIn",
        ]
    starved = web.trace(tmp_path)
    kinds = [finding["kind"] for finding in starved.report()["findings"]]
    page = Page(browser, tmp_path / "page.html", starved.path).open()
    page.click("Show", f"#findings li:nth-child({kinds.index('allocation-pressure') + 1})")
    assert page.rows("pauses")[0][0] == "60.0 ms"
    page.click("Show", f"#findings li:nth-child({kinds.index('cpu-shortage') + 1})")
    assert shown(page.text("#matches").split(",")[0]) == 20 * (38 + 94)
    for number in range(lab.open().run("return document.querySelectorAll('#findings li').length")):
        lab.click("Recording").click("Show", f"#findings li:nth-child({number + 1})")
        evidence = lab.box("#panel canvas, #panel tbody")
        assert evidence["height"] > 0 and evidence["top"] < 620 and "None of" not in lab.text("#panel")


def test_a_search_gives_the_amount_and_ignores_spaces_around_it(page):
    page.open(tab="flames").element("#search").send_keys(" orders.load ")
    assert page.settle().text("#matches").startswith("200 ms, 66.7%")


def test_totals_and_the_table_follow_a_zoom(page):
    page.open(tab="flames").point("#panel canvas", 5, 2 * 18 + 9).click().perform()
    assert page.settle().text("#total") == "200 ms" and "Orders.Load" in page.text("#choices")
    assert [row[:3] for row in page.click("Functions").rows("top")][0] == ["200 ms", "100.0%", "200 ms"]
    assert len(page.rows("top")) == 3


def test_choices_survive_a_reload_and_going_back(page):
    page.open(tab="flames").click("Thread time")
    page.point("#axis", page.x_of(0.5), 12).click_and_hold().move_by_offset(300, 0).release().perform()
    page.point("#tracks canvas", 20, 60).click().perform()

    def state():
        return page.settle().text("#choices"), page.text("#total"), page.text('#views [aria-pressed="true"]')

    chosen = state()
    assert re.fullmatch(r"✕ Thread .* 11✕ [\d.]+ s to [\d.]+ s", chosen[0]) and chosen[2] == "Thread time"
    page.browser.refresh()
    assert page.ready() and state() == chosen
    page.click("✕ Thread").click("CPU")
    page.browser.back()
    page.browser.back()
    assert state() == chosen


def test_the_keyboard_reaches_the_timeline_the_lists_and_the_graph(page):
    def tab_to(selector):
        for _ in range(60):
            if page.press(Keys.TAB).run("return document.activeElement.matches(arguments[0])", selector):
                return
        raise AssertionError(f"Tab does not reach {selector}")

    page.open()
    tab_to("#tracks .viewport")
    assert page.run("return getComputedStyle(document.activeElement).outlineStyle") == "solid"
    assert "2.50" in page.press("+").text("#choices") and "5.50" not in page.text("#choices")
    assert page.press("0", Keys.DOWN, "]", "]").text("#spoken").startswith("GC pause of 25.5 ms")
    assert "4.494" in page.press(Keys.ENTER).text("#choices")
    page.press(Keys.ESCAPE)
    tab_to("#slowest tbody button")
    assert "took 92.0 ms" in page.press(Keys.ENTER).text("#request")
    page.press(Keys.ESCAPE, Keys.RIGHT)
    tab_to("#panel .viewport")
    assert page.press(Keys.DOWN, Keys.DOWN, Keys.RIGHT).text("#spoken").startswith("App!Idle()")
    assert page.press(Keys.ENTER).text("#total") == "100 ms"
    assert page.press(Keys.BACKSPACE).text("#total") == "300 ms"


def test_a_page_of_a_part_says_so(browser, service, tmp_path):
    page = Page(browser, tmp_path / "part.html", service.path, "--from", "6s", "--route", "/orders/{id}").open()
    assert "only a part" in page.text("#warnings") and "--route '/orders/{id}' --from 6s" in page.text("#warnings")
    assert page.rows("slowest")[0][1] >= "6.000 s"


def test_tabs_stay_in_place_and_text_stays_text(page):
    def places():
        return [page.box(selector) for selector in ("#tabs", "#tab-recording", "#panel")]

    before = page.open(search="<b>") and places()
    for tab in TABS:
        assert page.click(tab, "#tabs") and places() == before
        assert page.run("return document.querySelectorAll('b, img, script').length") == 4
    assert HOSTILE[:12] in page.click("Queries").rows("calls")[0][6]
    assert "<b>" in page.click("Requests").rows("routes")[0][0]
    assert page.run("return performance.getEntriesByType('resource').length") == 0


@pytest.mark.parametrize(
    "fragment",
    [
        "&".join(f"{key}={quote(HOSTILE)}" for key in ("tab", "view", "route", "search", "sort", "zoom", "theme")),
        "from=9e99&to=-1&thread=NaN&request=7777&fn=1e9&place=1e9&rows=1e12&zoom=1.1.1.0&__proto__=1&tab=source",
        "%%%&tab=constructor&from=5&to=5&sort=top:+__proto__",
    ],
)
def test_a_hostile_fragment_is_harmless(page, fragment):
    for tab in page.open(fragment) and TABS:
        assert page.click(tab, "#tabs").run("return document.querySelectorAll('b, img').length") == 0


def test_one_click_leads_from_the_slowest_request_to_its_call(page):
    page.open().element("#slowest tbody tr").click()
    assert re.match(r"97.8% of it, 90.0 ms, is http in Cart.Price.*: https://stock.*/items/17", page.text("#verdict"))
    assert [row[1] for row in page.rows("waterfall") if "http" in row[3]] == ["90.0 ms"]


def test_slow_requests_are_compared_with_fast_ones(page):
    first = page.open().click("GET /price", "#routes").click("Compare").rows("comparison")[0]
    assert first[0].startswith("+") and "http in Cart.Price" in first[4]


CHOICES = [
    ({}, []),
    ({"from": 1234.5, "to": 7033.25}, ["--from", "1234.5ms", "--to", "7033.25ms"]),
    ({"route": "GET /orders/{id}", "from": 6000}, ["--route", "GET /orders/{id}", "--from", "6s"]),
]


@pytest.mark.parametrize("state, options", CHOICES)
def test_requests_and_calls_have_the_terminals_figures(page, service, state, options):
    rows = {row[0]: row for row in page.open(**state).rows("routes")}
    for route in service.report("requests", *options)["routes"]:
        keys = "count", "errors", "p50_ms", "p99_ms", "max_ms", "total_ms"
        assert [route[key] for key in keys] == [shown(cell) for cell in rows[route["name"]][1:7]]
    keys = "total_ms", "count", "per_request", "errors", "p50_ms", "p99_ms"
    expected = [[call[key] for key in keys] for call in service.report("calls", *options)["calls"]]
    assert expected == [[shown(cell) for cell in row[:6]] for row in page.click("Queries").rows("calls")]
    for view in "cpu", "async":
        top = service.report("topN", "--view", view, *options)
        assert top["total"] == shown(page.open(**state, view=view, tab="flames").text("#total"))


@pytest.mark.parametrize("view", ["cpu", "thread-time", "blocked", "locks"])
def test_a_range_has_the_terminals_figures_for_every_function(lab, traces, view):
    lab.open(view=view, **{"from": 612.345, "to": 1234.567})
    options = "--view", view, "--from", "612.345ms", "--to", "1234.567ms", "--inclusive", "-n", "9999"
    rows = traces["lab"].report("topN", *options)["rows"]
    for column, key in ("self", "exclusive"), ("total", "inclusive"):
        ours = sorted(weight / 1e6 for weight in lab.by_function(column).values())
        assert ours and ours == pytest.approx(sorted(row[key] for row in rows if row[key]), abs=0.001)


def test_callers_and_an_inverted_graph(page):
    page.open(tab="functions").point("#panel .viewport canvas", 5, 18 + 9).perform()
    assert page.text("#tip") == "App!Orders.Load() (your code)\n200 ms, 66.7%"
    page.open(tab="flames", inverted="true").point("#panel canvas", 5, 18 + 9).perform()
    assert page.text("#tip").startswith("App!Sum()")


def test_a_diff_shows_what_grew(browser, tmp_path):
    def trace(name, first, second):
        lines = [sample(ms, "First()" if ms < first else "Second()", "Main()") for ms in range(first + second)]
        return compose(tmp_path / name, "\n".join([*lines, "999 0 0 End Reason=done"])).path

    page = Page(browser, tmp_path / "diff.html", "diff", trace("old", 80, 20), trace("new", 50, 150)).open()
    page.point("#panel canvas", 5, 2 * 18 + 9).perform()
    assert "Second()" in page.text("#tip") and "Change: +55.0%; in the other trace 20.0 ms" in page.text("#tip")
    assert page.click("Functions").rows("top")[0] == ["+55.0%", "20.0 ms", "150 ms", "+55.0%", "Second"]


def test_light_and_dark(page):
    def brightness():
        return sum(
            page.run(
                "return document.querySelector('#panel canvas').getContext('2d')" ".getImageData(600, 3, 1, 1).data"
            )
        )

    light = page.open(tab="flames") and brightness()
    assert page.click("Light / dark") and brightness() < light - 200


ODD_TRACES = {
    "empty": ["0 0 0 End Reason=done"],
    "deep": [sample(ms, *(f"Level{n}()" for n in range(300))) for ms in range(9)] + ["9 0 0 End Reason=done"],
    "processes": [f"0 {pid} 0 Process Name=app{pid}" for pid in (1, 2, 3)]
    + [sample(ms, f"In{1 + ms % 3}()", pid=1 + ms % 3, tid=1 + ms % 3) for ms in range(90)]
    + ["90 0 0 End Reason=done"],
    "loss": [sample(1, "Main()"), "2 0 0 Lost Source=CPU~samples Count=500", "9 0 0 End Reason=done"],
}


@pytest.mark.parametrize("name", ODD_TRACES)
def test_odd_traces_are_usable(browser, tmp_path, name):
    page = Page(browser, tmp_path / "page.html", compose(tmp_path / "trace", "\n".join(ODD_TRACES[name])).path).open()
    for tab in TABS:
        assert len(page.click(tab, "#tabs").text("#panel")) > 20
    page.click("Flame graph")
    if name == "deep":
        page.element("#panel .viewport").send_keys(Keys.DOWN * 300)
        assert page.settle().text("#spoken").startswith("App!Level0()") and page.box("#tip")["bottom"] <= 720
    if name == "processes":
        page.point("#tracks canvas", 20, 10).click().perform()
        assert page.settle().text("#choices").startswith("✕ Process") and page.text("#total") == "30.0 ms"
    assert ("500" in page.text("#warnings")) == (name == "loss")
