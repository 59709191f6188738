"""The HTML page of live recordings, of a very large trace, and in Firefox. tests/quick/test_page.py has the rest."""

import http.server
import queue
import shutil
import subprocess
import threading

import pytest

from browser import chromium
from harness import BUILD, PATIENCE, TOP, Process, Trace, dntrace, record
from page import Page, shown

pytestmark = pytest.mark.plain


@pytest.fixture(scope="module")
def browser():
    with chromium() as session:
        yield session


def test_each_view_has_the_reports_total(browser, everything, tmp_path):
    page = Page(browser, tmp_path / "page.html", everything.path)
    for view in "cpu", "thread-time", "blocked", "alloc", "exceptions", "locks":
        assert everything.report("topN", "--view", view)["total"] == shown(page.open(view=view).text("#total"))
    assert page.click("Exceptions", "#tabs").text("#list-total") == "3 exceptions"


def test_source_has_the_amounts_of_annotate_and_stays_text(browser, app, path, tmp_path):
    trace, _ = record(app, path, "--profile cpu-sampling", "split 500")
    source = (TOP / "tests/apps/Lab/Cpu.cs").read_text()
    page = Page(browser, tmp_path / "page.html", path).open(tab="source")
    name = page.text("#panel .rows strong")
    rows = {int(row[2]): row for row in page.rows("source") if row[2].isdigit()}
    for line in trace.report("annotate", f"{name}(")["methods"][0]["lines"]:
        row = rows[line["line"]]
        assert (line["exclusive"], line["inclusive"]) == (shown(row[0]), shown(row[1]))
        assert row[3] == source.splitlines()[line["line"] - 1]
    assert any("<" in row[3] for row in rows.values())
    page = Page(browser, tmp_path / "bare.html", path, "--no-source").open(tab="source")
    assert "without source" in page.text("#panel") and not any(row[3] for row in page.rows("source") if row[3:])


def test_a_snapshot_and_the_growth_between_two(browser, app, tmp_path):
    for name in "old", "new":
        app.run("list 500000")
        assert dntrace("heap", "-p", app.pid, "-o", tmp_path / name).returncode == 0
    page = Page(browser, tmp_path / "page.html", tmp_path / "new").open()
    assert page.rows("roots")[0] == ["24.0 MB", "static Chain > Link"]
    page.element("#roots tbody tr").click()
    assert page.text("#matches").startswith("24.0 MB")
    page = Page(browser, tmp_path / "diff.html", "diff", tmp_path / "old", tmp_path / "new").open(tab="heap")
    assert page.rows("roots")[0] == ["+12.0 MB", "static Chain > Link"]


SMOKE_TEST = """<script>
  const errors = [];
  addEventListener("error", event => errors.push(event.message));
  const timer = setInterval(() => {
    if (!document.body.dataset.ready && !errors.length) return;
    clearInterval(timer);
    const total = document.getElementById("total")?.textContent;
    const isPainted = [...document.querySelectorAll(".viewport canvas")].every(canvas =>
      canvas.getContext("2d").getImageData(0, 0, canvas.width, 9).data.some(Boolean));
    document.querySelectorAll("#tabs button").forEach(tab => tab.click());
    location = `/result/${encodeURIComponent([total, isPainted, ...errors].join())}`;
  }, 50);
</script>"""


def test_it_works_in_firefox(everything, tmp_path):
    """Debian has no driver for Firefox, so a script that is added to the page tells a server of ours what it sees."""
    assert dntrace("report", everything.path, "-o", tmp_path / "page.html").returncode == 0
    page, results = (tmp_path / "page.html").read_text().replace("<body>", f"<body>{SMOKE_TEST}"), queue.Queue()

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            if self.path.startswith("/result/"):
                results.put(self.path.removeprefix("/result/").replace("%20", " ").split("%2C"))
            self.send_response(200)
            self.end_headers()
            self.wfile.write(page.encode() if self.path == "/" else b"")

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        # As its proxy, the same server keeps Firefox off the network.
        proxy = {f"network.proxy.{kind}": "127.0.0.1" for kind in ("http", "ssl")}
        ports = {f"{key}_port": server.server_port for key in proxy}
        settings = {**proxy, **ports, "network.proxy.type": 1, "network.dns.disabled": "true"}
        lines = [f'user_pref("{key}", {value!r});' for key, value in settings.items()]
        (tmp_path / "user.js").write_text("\n".join(lines).replace("'true'", "true").replace("'", '"'))
        url = f"http://127.0.0.1:{server.server_port}/"
        command = [shutil.which("firefox-esr"), "--headless", "--no-remote", "--profile", tmp_path, url]
        with Process(command, {"HOME": str(tmp_path)}, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL):
            total, *rest = results.get(timeout=PATIENCE)
        server.shutdown()
    assert everything.report("topN")["total"] == shown(total) and rest == ["true"]


@pytest.mark.full
def test_a_trace_that_is_too_large_keeps_its_totals_and_says_what_is_thinned(browser, tmp_path):
    trace = Trace(tmp_path / "trace")
    subprocess.run([BUILD / "synthesize", trace.path, "1500000", "4"], check=True)
    page = Page(browser, tmp_path / "page.html", trace.path).open()
    assert "less detail" in page.text("#warnings") and "one in 2" in page.click("What is left out").text("#panel")
    routes = trace.report("requests")["routes"]
    assert {row[0]: shown(row[1]) for row in page.open().rows("routes")} == {r["name"]: r["count"] for r in routes}
    top = trace.report("topN")
    assert top["rows"][0]["exclusive"] == shown(page.open(tab="functions").rows("top")[0][0])
    page.open(tab="flames", thread=105, **{"from": 10000, "to": 20000})
    assert trace.report("topN", "--thread", 105, "--from", "10s", "--to", "20s")["total"] == shown(page.text("#total"))
