"""dntrace's HTML page in a browser, as a reader uses it."""

from pathlib import Path
from urllib.parse import urlencode

import pytest
from selenium.webdriver import ActionChains
from selenium.webdriver.common.by import By

from harness import dntrace, wait_until

SCALES = {"ns": 1e-6, "us": 1e-3, "µs": 1e-3, "ms": 1, "s": 1e3, "B": 1, "kB": 1e3, "MB": 1e6, "GB": 1e9, "": 1}


def shown(text):
    """Matches the values that round to this text, in the unit of the JSON."""
    number, _, unit = (text or "0").replace(",", "").replace("−", "-").partition(" ")
    decimals = len(number.partition(".")[2])
    return pytest.approx(float(number) * SCALES[unit], abs=0.5 * 10**-decimals * SCALES[unit] + 0.0006)


class Page:
    def __init__(self, browser, path, *arguments):
        """With `arguments`, the page is first made from them."""
        if arguments:
            result = dntrace("report", *arguments, "-o", path)
            assert result.returncode == 0, result.stderr
        self.browser, self.url = browser, Path(path).as_uri()

    def open(self, fragment="", **state):
        self.browser.get("about:blank")
        self.browser.get(f"{self.url}#{fragment or urlencode(state)}")
        return self.ready()

    def ready(self):
        wait_until(lambda: self.errors() == [] and self.run("return document.body.dataset.ready"), "the page is ready")
        return self

    def errors(self):
        entries = [entry for entry in self.browser.get_log("browser") if "getImageData" not in entry["message"]]
        assert entries == []
        return entries

    def run(self, script, *arguments):
        return self.browser.execute_script(script, *arguments)

    def settle(self):
        self.browser.execute_async_script("requestAnimationFrame(() => requestAnimationFrame(arguments[0]))")
        self.errors()
        return self

    def element(self, selector):
        return self.browser.find_element(By.CSS_SELECTOR, selector)

    def text(self, selector):
        return self.run("return document.querySelector(arguments[0]).textContent", selector)

    def click(self, text, within="body"):
        self.element(within).find_element(By.XPATH, f".//button[starts-with(., '{text}')]").click()
        return self.settle()

    def rows(self, table):
        script = "return [...document.querySelectorAll(arguments[0])].map(r => [...r.cells].map(c => c.textContent))"
        return self.run(script, f"#{table} tbody tr")

    def box(self, selector):
        return self.run("return document.querySelector(arguments[0]).getBoundingClientRect().toJSON()", selector)

    def point(self, selector, x, y):
        """Returns actions that move to a place measured from the element's top left corner."""
        box, actions = self.box(selector), ActionChains(self.browser, duration=0)
        actions.w3c_actions.pointer_action.move_to_location(int(box["left"] + x), int(box["top"] + y))
        return actions

    def press(self, *keys):
        ActionChains(self.browser, duration=0).send_keys(*keys).perform()
        return self.settle()

    def x_of(self, share):
        """Returns the x in the timeline of that share of the time that it shows."""
        return 170 + share * (self.box("#tracks canvas")["width"] - 170)

    def by_function(self, column):
        """Returns the "self" or the "total" weight of each function under the present choices, in ns or bytes."""
        script = """const [column, done] = arguments;
            Promise.all(["data", "weights", "state"].map(name => import(name))).then(([data, weights, { state }]) => {
              const sums = weights.weigh(data.viewNamed(state.view)).now.byFunction()[column];
              done([...sums].map((weight, fn) => [data.nameOf(fn), weight]).filter(([, weight]) => weight));
            })"""
        return dict(self.browser.execute_async_script(script, column))
