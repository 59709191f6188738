"""The HTML page, driven in a real browser."""

import re
import subprocess

import pytest
from selenium.webdriver import ActionChains
from selenium.webdriver.common.by import By

from browser import chromium
from harness import BUILD, Trace, dntrace, figure

pytestmark = pytest.mark.plain

UNITS = {"ns": 1e-6, "µs": 1e-3, "ms": 1, "s": 1e3}


class Page:
    def __init__(self, browser, trace, path):
        assert dntrace("report", trace, "-o", path).returncode == 0
        self.browser = browser
        browser.get(path.as_uri())

    def element(self, selector):
        return self.browser.find_element(By.CSS_SELECTOR, selector)

    def text(self, selector):
        return self.element(selector).text

    def total_ms(self):
        number, unit = self.text("#total").split()
        return float(number) * UNITS[unit]

    def choose(self, title):
        self.browser.find_element(By.XPATH, f"//nav/button[text()='{title}']").click()

    def point(self, selector, x, y):
        """Moves to a place measured from the element's top left corner."""
        element = self.element(selector)
        left, top = self.browser.execute_script("const r = arguments[0].getBoundingClientRect(); return [r.left, r.top]", element)
        actions = ActionChains(self.browser)
        actions.w3c_actions.pointer_action.move_to_location(int(left + x), int(top + y))
        return actions

    def pixel(self, selector, x, y):
        return self.browser.execute_script("return [...arguments[0].getContext('2d').getImageData(arguments[1], arguments[2], 1, 1).data]",
                                           self.element(selector), x, y)


@pytest.fixture(scope="module")
def browser():
    with chromium() as session:
        yield session


@pytest.fixture
def page(browser, everything, tmp_path):
    yield Page(browser, everything.path, tmp_path / "page.html")
    assert [entry for entry in browser.get_log("browser") if "getImageData" not in entry["message"]] == []
    assert browser.execute_script("return performance.getEntriesByType('resource').length") == 0


def test_each_view_has_the_reports_total(page, everything):
    for title, view in [("CPU", "cpu"), ("Thread time", "thread-time"), ("Blocked", "blocked"), ("Locks", "locks")]:
        page.choose(title)
        assert page.total_ms() == pytest.approx(everything.report("topN", "--view", view)["total"], rel=0.01)
    page.choose("Exceptions")
    assert page.text("#total") == "3"
    assert [f["text"] for f in everything.report()["findings"]] == [
        item.get_attribute("textContent").removesuffix("Show") for item in page.browser.find_elements(By.CSS_SELECTOR, "#findings li")]


def test_search_highlights_and_gives_the_share(page, everything):
    before = page.element("#flames").screenshot_as_png
    page.element("#search").send_keys("cpu.heavy")
    rows = {row["name"]: row for row in everything.report("topN", "--inclusive", "-n", "999")["rows"]}
    assert float(page.text("#matches").split("%")[0]) == pytest.approx(rows["Lab!Lab.Cpu.Heavy(int)"]["inclusive_percent"], abs=0.1)
    assert page.element("#flames").screenshot_as_png != before


def test_a_click_zooms_and_the_root_zooms_out(page):
    page.point("#flames", 5, 27).perform()
    name = page.text("#tip").split("\n")[0]
    edge = page.element("#flames").size["width"] - 3
    page.point("#flames", 5, 27).click().perform()
    assert name in page.text("#filters")
    page.point("#flames", edge, 27).perform()
    assert page.text("#tip").startswith(name)
    page.point("#flames", 5, 9).click().perform()
    assert page.text("#filters") == ""


def test_a_thread_and_a_range_narrow_the_flame_graph(page, everything):
    page.choose("Thread time")
    page.point("#timeline", 20, 9).click().perform()
    tid = page.text("#filters").split()[-1]
    assert page.total_ms() == pytest.approx(everything.report("topN", "--view", "thread-time", "--thread", tid)["total"], rel=0.01)

    page.point("#timeline", 400, 9).click_and_hold().move_by_offset(400, 0).release().perform()
    start, end = (f"{float(n) * UNITS[unit]}ms" for n, unit in re.findall(r"([\d.]+) (m?s)\b", page.text("#filters")))
    expected = everything.report("topN", "--view", "thread-time", "--thread", tid, "--from", start, "--to", end)["total"]
    assert page.total_ms() == pytest.approx(expected, rel=0.03)
    assert expected < 0.5 * everything.report()["duration_ms"]


def test_names_stay_text(page):
    assert page.browser.find_elements(By.CSS_SELECTOR, "b") == []
    assert len(page.browser.find_elements(By.CSS_SELECTOR, "script")) == 2
    for row in range(12):
        page.point("#timeline", 20, 9 + 18 * row).perform()
        if page.text("#tip").startswith("</script><b>"):
            page.point("#timeline", 20, 9 + 18 * row).click().perform()
            break
    assert "</script><b>" in page.text("#filters")
    page.element("#search").send_keys("</script><b>")
    assert float(page.text("#matches").split("%")[0]) > 80
    assert page.browser.find_elements(By.CSS_SELECTOR, "b") == []


def test_light_and_dark(page):
    light = page.pixel("#flames", 200, 3)
    page.element("#theme").click()
    assert sum(page.pixel("#flames", 200, 3)) < sum(light) - 200


@pytest.mark.full
def test_a_million_samples_keep_their_total(browser, tmp_path):
    subprocess.run([BUILD / "synthesize", tmp_path / "trace", "1000000"], check=True)
    page = Page(browser, tmp_path / "trace", tmp_path / "page.html")
    assert page.total_ms() == 1_000_000
    # Too many stacks to keep for each thread and time; the view of the whole must not suffer for it.
    page.element("#search").send_keys("[rare stacks]")
    merged = lambda: figure("merged, %", float(page.text("#matches").split("%")[0]))
    of_all = merged()
    page.point("#timeline", 20, 9).click().perform()
    assert of_all < merged() - 5
    tid = page.text("#filters").split()[-1]
    assert page.total_ms() == pytest.approx(Trace(tmp_path / "trace").report("topN", "--thread", tid)["total"], rel=0.01)
    page.choose("Locks")
    assert "--profile thread-time" in page.text("#missing")
