"""Requests whose every event is written out, so that each figure has one right value."""

import gzip
import json

import pytest

from harness import Trace, dntrace, fails
from saved import compose, events, output, replay
from web import Service

HOSTILE = "</script><b>=1+1\x1b[2J\x07\"'"


def path_of(trace, request=1):
    (found,) = trace.report("requests", "--request", request)["requests"]
    return [(row["kind"], row["duration_ms"], (row["method"] or "").removeprefix("Shop!").removesuffix(".MoveNext()"))
            for row in found["waterfall"] if row["critical"] and row["duration_ms"]]


def time_of(trace, request=1):
    (found,) = trace.report("requests", "--request", request)["slowest"]
    assert sum(found["time_ms"].values()) == pytest.approx(found["duration_ms"])
    return {kind: ms for kind, ms in found["time_ms"].items() if ms}


def counts_of(trace):
    return {route["name"]: route["count"] for route in trace.report("requests")["routes"]}


def findings_of(trace):
    return [(finding["kind"], finding["method"]) for finding in trace.report()["findings"]]


def test_a_call_across_an_await(tmp_path):
    web = Service()
    web.awaiting_call(10, 1, 30)
    trace = web.trace(tmp_path)
    assert path_of(trace) == [("cpu", 1, ""), ("http", 30, "Cart.Price"), ("cpu", 1, "")]
    assert trace.report("requests", "--request", f"{1:032x}")["slowest"][0]["id"] == 1
    assert "[GET /price];Shop!Cart.Price.MoveNext();[http: https://stock/items/{id}] 30" in output(
        "convert", trace.path, "--view", "async", "--format", "folded", "-o", "-")


def test_of_things_awaited_together_only_the_last_to_finish_counts(tmp_path):
    web = Service()
    web.start(10, 11, 1, "/both")
    web.call(11, 11, 1, 1, "/quick")
    quick = web.suspend(11, 11, "Cart.Quick")
    delay = web.suspend(12, 11, "Task.Delay")
    slow = web.suspend(12, 11, "Cart.Slow")
    web.switch(13, 11)
    web.switch(51, 12, 1)
    web.answer(51, 12, 1, 1)
    web.resume(51, 12, quick)
    web.switch(51.5, 12)
    web.resume(52, 13, delay, completes=True)
    web.resume(52, 13, slow)
    web.switch(52, 13, 1)
    web.stop(55, 13, 1)
    trace = web.trace(tmp_path)
    assert path_of(trace) == [("cpu", 2, ""), ("await", 40, "Cart.Slow"), ("cpu", 3, "")]
    (call,) = trace.report("calls")["calls"]
    assert (call["total_ms"], call["critical_ms"], call["method"]) == (40, 0, "Shop!Cart.Quick.MoveNext()")


def test_a_continuation_inside_another_request_belongs_to_its_own(tmp_path):
    web = Service()
    web.start(10, 11, 1, "/waits")
    task = web.suspend(11, 11, "Cart.Wait")
    web.switch(11, 11)
    web.start(20, 12, 2, "/wakes")
    web.resume(22, 12, task)
    web.switch(22, 12, 1)
    web.stop(27, 12, 1)
    web.switch(27, 12, 2)
    web.stop(28, 12, 2)
    web.lines += [f"{ms} 1 12 cpu PeriodNs=1000000 @Shop!{name}()"
                  for ms, name in [(21, "Wakes"), (23, "Waits"), (24, "Waits"), (27.5, "Wakes"), (28.5, "Idle")]]
    trace = web.trace(tmp_path)
    assert time_of(trace, 1) == {"cpu": 6, "await": 11}
    for options, name in [(["--route", "GET /waits"], "Waits"), (["--route", "/WAKES"], "Wakes"),
                          (["--request", 2], "Wakes")]:
        rows = trace.report("topN", *options)["rows"]
        assert [(row["name"], row["exclusive"]) for row in rows] == [(f"Shop!{name}()", 2)]
    assert [sample.get("request") for sample in events(trace, "--event", "cpu")] == [2, 1, 1, 2, None]
    assert len(events(trace, "--event", "cpu", "--route", "/waits")) == 2


def test_samples_wait_for_a_route_that_is_known_only_at_the_end(tmp_path):
    web = Service()
    web.start(10, 11, 1, "/static/12345", None)
    web.start(11, 12, 2, "/other")
    web.lines += [f"{ms} 1 {tid} cpu PeriodNs=1000000 @Shop!On{tid}()" for ms in (12, 13) for tid in (11, 12)]
    web.stop(14, 12, 2)
    web.stop(15, 11, 1)
    trace = web.trace(tmp_path)
    assert trace.report("topN", "--route", "/static/{id}")["rows"][0]["name"] == "Shop!On11()"
    output("convert", trace.path, "-o", tmp_path / "cpu.pb.gz")
    assert all(label in gzip.decompress((tmp_path / "cpu.pb.gz").read_bytes())
               for label in (b"route", b"GET /static/{id}", b"GET /other"))


@pytest.mark.parametrize("pause, time", [
    ((20, 40), {"cpu": 2, "http": 100}), ((90, 110), {"cpu": 2, "http": 80, "gc": 20}),
    ((111.25, 111.75), {"cpu": 1.5, "http": 100, "gc": 0.5})], ids=["in a wait", "at its end", "on a thread"])
def test_a_pause_counts_only_where_it_holds_the_request_up(tmp_path, pause, time):
    web = Service()
    web.awaiting_call(10, 1, 100)
    web.pause(*pause)
    assert time_of(web.trace(tmp_path)) == time


def test_loss_in_mid_request_leaves_its_time_unexplained(tmp_path):
    web = Service()
    web.awaiting_call(10, 1, 30)
    web.awaiting_call(50, 2, 30)
    web.lines.append("20 1 0 Lost Source=runtime~events Count=5")
    web.diagnose(5, 12, 9, "EndRequest", status=200)
    trace = web.trace(tmp_path)
    assert (time_of(trace, 1), time_of(trace, 2)) == ({"unexplained": 32}, {"cpu": 2, "http": 30})
    unexplained = trace.report("requests")["unexplained"]
    assert {why: count for why, count in unexplained.items() if count} == {"with_loss": 1, "without_start": 1}
    assert counts_of(trace) == {"GET /price": 2}


def test_lost_switches_leave_only_the_time_on_a_thread_unexplained(tmp_path):
    web = Service()
    web.awaiting_call(10, 1, 30)
    web.lines.append("10.5 0 0 Lost Source=context~switches Count=5")
    assert time_of(web.trace(tmp_path)) == {"unexplained": 1, "http": 30, "cpu": 1}


@pytest.mark.parametrize("path, values, route", [
    ("/orders/42", "[id, 42]", "/orders/{id}"),
    ("/orders/1/lines/1/", "[order, 1],[line, 1]", "/orders/{order}/lines/{line}"),
    ("/users/users", "[name, users]", "/users/{name}"),
    ("/v2/files/a.b.txt", "[version, 2],[name, a.b],[type, txt]", "/v{version}/files/{name}.{type}"),
    ("/tags/caf%C3%A9%20x%2Fy", "[tag, café x%2Fy]", "/tags/{tag}"),
    ("/all/a/b/c", "[rest, a/b/c]", "/all/{rest}"),
    ("/list", "[size, 20],[rest, ]", "/list"),
    ("/list/3", "[page, 3]", "/list/{page}"),
    ("/Home/Index/3", "[controller, Home],[action, Index],[id, 3]", "/Home/Index/{id}"),
    ("/", "", "/"),
    ("/api/v2/3fa85f64-5717-4562-b3fc-2c963f66afa6/17", None, "/api/v2/{id}/{id}"),
])
def test_the_name_of_a_route(tmp_path, path, values, route):
    web = Service()
    web.whole(10, 1, path, values)
    assert counts_of(web.trace(tmp_path)) == {f"GET {route}": 1}


def test_a_hundred_thousand_paths_make_a_bounded_table(tmp_path):
    web = Service()
    for number in range(1, 100_001):
        web.whole(2 * number, number, "/page-" + "".join(chr(ord("a") + int(digit)) for digit in str(number)), None)
    web.whole(300_000, 100_001, "/orders/1", "[id, 1]")
    counts = counts_of(web.trace(tmp_path))
    assert (len(counts), counts["[other routes]"], counts["GET /orders/{id}"]) == (502, 99_500, 1)


def test_percentiles_errors_and_order(tmp_path):
    web = Service()
    for number in range(1, 201):
        web.whole(300 * number, number, "/a", takes=number, status=500 if number % 50 == 0 else 404)
    web.whole(70_000, 201, "/b", takes=5000)
    report = web.trace(tmp_path).report("requests", "-n", 3)
    assert [[route[key] for key in ("name", "count", "errors", "p50_ms", "p99_ms", "max_ms")]
            for route in report["routes"]] == [["GET /a", 200, 4, 100, pytest.approx(198, rel=0.01), 200],
                                               ["GET /b", 1, 0, 5000, 5000, 5000]]
    assert [request["id"] for request in report["slowest"]] == [201, 200, 199]


@pytest.mark.parametrize("statements, text", [
    (["SELECT * FROM t1 WHERE a = 5 AND b = 'x''y'", "SELECT  *\tFROM t1 WHERE a = 1.5e-3 AND b = N'' -- note"],
     "SELECT * FROM t1 WHERE a = ? AND b = ?"),
    (["DELETE FROM t WHERE id IN (1, 2)", "DELETE FROM t WHERE id IN (@p0,@p1,@p2)"],
     "DELETE FROM t WHERE id IN (?, ...)"),
    (["INSERT INTO t VALUES ($1, $2)", "INSERT INTO t VALUES (1, 'a'), (2, 'b'), (3, $$c$$)"],
     "INSERT INTO t VALUES (?, ...)"),
])
def test_queries_that_differ_only_in_values_are_one_row(tmp_path, statements, text):
    web = Service()
    web.start(10, 11, 1, "/a")
    for number, statement in enumerate(statements, 1):
        web.query(10 * number, 11, 1, number, statement, 3)
    web.stop(40, 11, 1)
    trace = web.trace(tmp_path)
    assert [(call["text"], call["count"], call["per_request"]) for call in trace.report("calls")["calls"]] == [
        (text, 2, 2)]
    assert time_of(trace) == {"sql": 6, "cpu": 24}


@pytest.mark.parametrize("slow, found", [([], False), ([7], False), ([7, 57], True)],
                         ids=["healthy", "one stall", "one in fifty"])
def test_a_slow_tail_needs_two_separate_occasions(tmp_path, slow, found):
    web = Service()
    for number in range(1, 101):
        web.awaiting_call(500 * number, number, 400 if number in slow else 5)
    assert findings_of(web.trace(tmp_path)) == [("slow-dependency", "Shop!Cart.Price.MoveNext()")] * found


def test_methods_of_one_name_are_told_apart_by_the_stacks_of_their_route(tmp_path):
    web = Service()
    for request, path in enumerate(["/sampled", "/never-sampled"], 1):
        web.start(100 * request, 11, request, path)
        task = web.suspend(100 * request + 2, 11, "Buy.Handle", "Sell.Handle")
        web.switch(100 * request + 2, 11)
        web.resume(100 * request + 62, 12, task)
        web.switch(100 * request + 62, 12, request)
        web.stop(100 * request + 62, 12, request)
    web.lines.append("101 1 11 cpu PeriodNs=1000000 @Shop!Sell.Handle.MoveNext()")
    assert sorted(findings_of(web.trace(tmp_path))) == [
        ("slow-await", "Shop!Sell.Handle.MoveNext()"), ("slow-await", "[one of 2 methods named Handle]")]


def test_the_chromium_export_nests_the_path_in_its_request(tmp_path):
    web = Service()
    web.awaiting_call(10, 1, 30)
    exported = json.loads(output("convert", web.trace(tmp_path).path, "--format", "chromium", "-o", "-"))
    call = "http: https://stock/items/1"
    assert [(e["ph"], e["name"], e["ts"] / 1000) for e in exported["traceEvents"] if e.get("id") == "request-1"] == [
        ("b", "GET /price", 10), ("b", "cpu", 10), ("e", "cpu", 11), ("b", call, 11), ("e", call, 41),
        ("b", "cpu", 41), ("e", "cpu", 42), ("e", "GET /price", 42)]


def test_text_from_requests_stays_text(tmp_path):
    web = Service()
    for request in 1, 2:
        web.start(1000 * request, 11, request, f"/{HOSTILE}")
        web.query(1000 * request, 11, request, 1, f'SELECT "{HOSTILE[:-2]}"', 100)
        web.call(1000 * request + 100, 11, request, 2, f"/{HOSTILE}")
        web.answer(1000 * request + 200, 11, request, 2)
        web.stop(1000 * request + 200, 11, request)
    web.add(5, 11, "System.Diagnostics.Metrics/GaugeValuePublished", meterName=HOSTILE, instrumentName=HOSTILE,
            unit=HOSTILE, tags=HOSTILE, lastValue="3")
    trace = web.trace(tmp_path)
    for view in ["summary"], ["requests"], ["--request", 1], ["calls"], ["counters"], ["tree", "--view", "async"]:
        text, as_json = output("report", trace.path, *view), output("report", trace.path, *view, "--json")
        assert "=1+1" in text and not set(text) & set("\x1b\x07")
        assert "=1+1" in json.dumps(json.loads(as_json)) and not set(as_json) & set("<\x1b\x07")
    for form in "chromium", "speedscope", "folded":
        view = [] if form == "chromium" else ["--view", "async"]
        assert "\x1b" not in output("convert", trace.path, "--format", form, *view, "-o", "-")
    output("report", trace.path, "-o", tmp_path / "page.html")
    assert "<b>=1+1" not in (tmp_path / "page.html").read_text()


def test_a_request_that_spans_two_rotated_files_is_counted_in_the_second(tmp_path):
    web = Service()
    web.awaiting_call(100, 1, 1500)
    web.whole(1100, 2, "/other")
    replay(web.trace(tmp_path).path, "collect-linux", "--rotate", "1s", "-o", tmp_path / "part.nettrace")
    first, second = (Trace(file) for file in sorted(tmp_path.glob("part.*.nettrace")))
    assert (counts_of(first), counts_of(second)) == ({}, {"GET /price": 1, "GET /other": 1})
    assert time_of(second) == {"unexplained": 1502}


def test_the_summary_of_a_web_service_without_requests_names_the_profile(tmp_path):
    trace = compose(tmp_path / "t.nettrace", """
        1 1 11 cpu PeriodNs=1000000 @Microsoft.AspNetCore.Server.Kestrel.Core!Kestrel.Process()
        2 0 0 End Reason=done""")
    assert "await is invisible in this trace. --profile requests" in output("report", trace.path)
    assert "Record them with --profile requests" in dntrace("report", trace.path, "requests").stderr
    fails(dntrace("report", trace.path, "topN", "--route", "/a"), 3, "the trace has no requests")


@pytest.mark.parametrize("options, status, text", [
    ("topN --route /nope", 3, "no route '/nope'"), ("--request 9", 3, "no such request"),
    ("--request abc", 3, "neither the number"), ("gc --route /price", 1, "do not go with gc"),
    ("requests --thread 11", 1, "no one thread"), ("tree --view async --thread 11", 1, "no one thread")])
def test_bad_filters(tmp_path, options, status, text):
    web = Service()
    web.awaiting_call(10, 1, 30)
    fails(dntrace("report", web.trace(tmp_path).path, *options.split()), status, text)


@pytest.mark.parametrize("options, text", [
    ("--spans Jobs", "go with --profile requests"), ("--profile requests --spans a/b", "not the name"),
    ("--profile requests --max-request-events many", "whole number of events")])
def test_bad_options(options, text):
    fails(dntrace("collect-linux", *options.split()), 3, text)
