"""--profile requests on a service with EF Core and PostgreSQL, which logs its own truth."""

import http.server
import json
import math
import ssl
import subprocess
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from urllib.parse import quote

import pytest

import scenarios
from harness import DNTRACE, PATIENCE, Process, Recorder, Trace, dntrace, figure, wait_until
from orders import Server, postgres, record_shapes
from sources import marks, place
from tiers import in_full

MAJORS = [10, in_full(8), in_full(11)]
KINDS = ["cpu", "runnable", "lock", "gc", "blocked", "sql", "http", "await", "unexplained"]
SECRET = "hunter2"
LINES = marks("at", "Orders")


@pytest.fixture(scope="module")
def backends():
    with postgres() as database, Server() as downstream:
        downstream.timer.cancel()
        downstream.load(["/delay/1"] * 200)
        yield database, downstream.url


@pytest.fixture(scope="module", params=MAJORS)
def service(request, backends):
    with Server(*backends, major=request.param) as server:
        server.warm(["/orders/1"] * 100)
        yield server


@pytest.fixture(scope="module")
def latest(backends):
    """The service for the tests that need only .NET 10."""
    with Server(*backends) as server:
        server.warm(["/orders/1", "/pause/1", "/ping"] * 10)
        yield server


@contextmanager
def recording(server, path, *options, **how):
    """Gives the trace, which can be read after the block."""
    trace = Trace(path)
    with Recorder(server.pid, path, "--profile", "requests", *options, **how) as recorder:
        yield trace
        trace.log = recorder.stop().log


def routes_of(trace, *options):
    return {route["name"]: route for route in trace.report("requests", *options)["routes"]}


def counts_of(trace):
    return {name: route["count"] for name, route in routes_of(trace).items()}


@pytest.fixture(scope="module", params=[*MAJORS, in_full("user-events")])
def shapes(request, backends, tmp_path_factory):
    directory = tmp_path_factory.mktemp("shapes")
    if request.param == "user-events":
        return scenarios.run(scenarios.requests, directory, guest=not scenarios.host_has_user_events())
    with Server(*backends, major=request.param) as server:
        results = record_shapes(server, directory / "trace.nettrace", 4)
    return Trace(directory / "trace.nettrace", results["log"]), results


def percentile(values, percent):
    return sorted(values)[math.ceil(len(values) * percent / 100) - 1]


def test_counts_and_percentiles_equal_the_services_own(shapes):
    trace, results = shapes
    routes = routes_of(trace)
    assert routes.pop("GET /truth")["count"] == 1
    assert {name: route["count"] for name, route in routes.items()} == Counter(r["route"] for r in results["truth"])
    ours = {request["trace_id"]: request for request in trace.report("requests", "-n", 9999)["slowest"]}
    errors, held_up = [], []

    def tolerance(true):
        return max(results["scale"], true / 20)

    def duration(truth):
        """The service's clock starts and stops within the request, so a thread can lose its CPU outside it."""
        true, request = truth["durationMs"], ours[truth["traceId"]]
        excess, times = request["duration_ms"] - true, request["time_ms"]
        if tolerance(true) < excess <= tolerance(true) + times["runnable"] + times["gc"]:
            held_up.append(truth)
            return true + excess
        return true

    for name, route in routes.items():
        assert list(route["time_ms"]) == KINDS
        assert sum(route["time_ms"].values()) == pytest.approx(route["total_ms"], abs=0.002)
        # The first requests of the recording compile code before the service starts its clock.
        if name not in ("GET /ping", "GET /orders/{id}", "GET /scale/{times}"):
            durations = [duration(truth) for truth in results["truth"] if truth["route"] == name]
            errors += [
                (abs(route[f"p{p}_ms"] - true) / tolerance(true), name, p)
                for p in (50, 99)
                for true in [percentile(durations, p)]
            ]
    assert figure("held up outside the service's clock", len(held_up) / len(results["truth"])) <= 0.2
    figure("the worst error, as a share of 5% or 1 ms", max(errors)[0])
    # One request may be off for another reason, such as a method that is compiled there, and so one p99.
    assert [error for error in errors if error[0] > 1 and error[2] == 50] == []
    assert sum(error > 1 for error, *_ in errors) <= 1, sorted(errors)[-3:]


def test_the_critical_path_has_the_right_kinds_and_methods(shapes):
    trace, results = shapes
    total, right = Counter(), Counter()
    for truth in results["truth"]:
        if not truth["parts"] or "marked" in truth["route"]:
            continue
        (request,) = trace.report("requests", "--request", truth["traceId"])["requests"]
        rows = [row for row in request["waterfall"] if row["critical"]]
        assert sum(row["duration_ms"] for row in rows) == pytest.approx(request["duration_ms"], abs=0.001 * len(rows))
        for part, row in ((part, row) for part in truth["parts"] for row in rows):
            shared = max(
                0, min(part["endMs"], row["start_ms"] + row["duration_ms"]) - max(part["startMs"], row["start_ms"])
            )
            # The service cannot tell when it has no CPU, or stops for a collection.
            is_right = row["kind"] in (part["kind"], "gc") or (row["kind"], part["kind"]) == ("runnable", "cpu")
            checks = {"kind": is_right, truth["route"]: is_right}
            if part["kind"] in ("sql", "http", "await"):
                checks["method"] = f".{part['method']}" in (row["method"] or "")
            for check, holds in checks.items():
                total[check] += shared
                right[check] += shared * holds
    shares = {check: figure(check, right[check] / total[check]) for check in total}
    assert shares["kind"] >= 0.9 and shares["method"] >= 0.75
    assert len(shares) == 10 and min(shares.values()) >= 0.75


def test_cpu_samples_go_to_the_right_request(shapes):
    trace, results = shapes
    paths = {r["id"]: results["paths"].get(r["trace_id"]) for r in trace.report("requests", "-n", 9999)["slowest"]}
    burns = {f"Mark<{name}>.Burn": f"/marked/{mark}" for mark, name in enumerate(["byte", "short", "int", "long"])}
    verdicts = [
        paths.get(sample.get("request")) == path
        for sample in map(json.loads, dntrace("script", trace.path, "--json", "--event", "cpu").stdout.splitlines())
        for mark, path in burns.items()
        if any(mark in frame for frame in sample["stack"])
    ]
    assert figure("samples", len(verdicts)) > 100
    assert figure("right", sum(verdicts) / len(verdicts)) >= 0.99
    names = [row["name"] for row in trace.report("topN", "--route", "/offload", "--inclusive", "-n", 999)["rows"]]
    assert any("Work.Compute" in name for name in names) and not any("Burn" in name for name in names)


def findings_under(server, path, paths, clients):
    server.warm(paths[:40])
    with recording(server, path) as trace:
        server.load(paths, clients)
    return trace.report()["findings"]


@pytest.mark.parametrize(
    "route, count, clients, kind, method, text",
    [
        ("/quote", 400, 4, "slow-dependency", "Faults.GetQuote", "/delay/{id} from"),
        ("/sum", 60, 2, "repeated-queries", "Faults.SumOrders", 'FROM "Lines" AS l WHERE'),
        ("/throttled", 120, 8, "slow-await", "Faults.Throttled", "SemaphoreSlim"),
        ("/small-pool", 120, 12, "slow-await", "Faults.UseSmallPool", "pool is exhausted"),
        ("/block", 160, 8, "sync-over-async", "Faults.Block", "on tasks"),
        ("/book", 160, 8, "lock-contention", "Faults.Book", "contended"),
        ("/score", 100, 4, "hot-method", "Faults.Score", "is hot"),
        ("/export", 240, 4, "gc-pauses", "Faults.Export", "of the time of all requests"),
    ],
    ids=lambda value: value if str(value).startswith("/") else "",
)
def test_each_fault_is_the_first_finding(service, backends, path, route, count, clients, kind, method, text):
    # The cache that makes collections long would slow the other tests.
    env = {"DOTNET_gcConcurrent": "0"}
    with Server(*backends, major=service.major, env=env) if route == "/export" else nullcontext(service) as server:
        first, *others = findings_under(server, path, [route, "/orders/5"] * count, 2 * clients - 1)
    print(*(finding["text"] for finding in (first, *others)), sep="\n")
    assert (first["kind"], first["route"]) == (kind, f"GET {route}")
    assert method in first["method"] and text in first["text"]
    if route in LINES:
        assert place(first) == LINES[route] and "at {}:{}".format(*LINES[route]) in first["text"]


@pytest.mark.parametrize("clients", [2, in_full(16)])
def test_a_healthy_service_has_no_finding(service, path, clients):
    assert findings_under(service, path, [f"/orders/{n % 100 + 1}" for n in range(1500)], clients) == []


@contextmanager
def tls_server(directory):
    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Length", "0")
            self.end_headers()

    subprocess.run(
        [
            "openssl",
            "req",
            "-x509",
            "-newkey",
            "ec",
            "-pkeyopt",
            "ec_paramgen_curve:P-256",
            "-nodes",
            "-subj",
            "/CN=localhost",
            "-keyout",
            directory / "key.pem",
            "-out",
            directory / "key.crt",
        ],
        check=True,
        capture_output=True,
        timeout=PATIENCE,
    )
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(directory / "key.crt", directory / "key.pem")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"https://localhost:{server.server_port}"
        server.shutdown()


def test_mvc_grpc_tls_and_other_drivers(service, path):
    with tls_server(path.parent) as secure, recording(service, path) as trace:
        for request in [
            "/api/customers/a%20b/notes/3",
            "/home/show/3",
            "/Home/Show/4",
            "/files/files/a/b.txt",
            "/grpc/0",
            "/grpc/3",
            "/throw/1",
            "/nope/1",
            "/nope/2",
            "/sqlite",
            "/sqlclient",
            f"/fetch?url={secure}/a/17",
        ]:
            service.get(request)
    assert {name: (route["count"], route["errors"]) for name, route in routes_of(trace).items()} == {
        "GET /api/customers/{name}/notes/{number}": (1, 0),
        "GET /home/show/{id}": (2, 0),
        "GET /files/{owner}/{path}": (1, 0),
        "GET /grpc/{length}": (2, 1),
        "POST /orders.Echo/Say": (2, 1),
        "GET /throw/{number}": (1, 1),
        "GET [no route]": (2, 0),
        "GET /sqlite": (1, 0),
        "GET /sqlclient": (1, 0),
        "GET /fetch": (1, 0),
    }
    calls = {(call["kind"], call["text"]): call for call in trace.report("calls")["calls"]}
    assert calls["sql", "SELECT ?, ..."]["route"] == "GET /sqlite"
    assert calls["sql", "SELECT TOP ? [Name] FROM [Users] WHERE [Key] = ?"]["errors"] == 1
    assert {("http", f"{secure}/a/{{id}}"), ("dns", "localhost"), ("connect", ""), ("tls", "localhost")} <= set(calls)
    thrown = trace.report("exceptions", "--route", "GET /throw/{number}")
    assert {row["type"] for row in thrown["types"]} == {"System.InvalidOperationException"}


@pytest.mark.parametrize("options", [[], ["--keep-literals"]], ids=["stripped", "kept"])
def test_secrets_are_not_in_the_file_unless_asked_for(service, backends, path, options):
    statements = [
        f"SELECT '{SECRET}-1', $x$ {SECRET}-2 $x$, E'\\'{SECRET}-3' /* {SECRET}-4 */",
        f"SELECT '{SECRET}-5'::int",
    ]
    with recording(service, path, *options) as trace:
        service.get(f"/orders/1?token={SECRET}-0")
        service.get(f"/fetch?url={backends[1]}/delay/1?key={SECRET}-6")
        assert [service.get(f"/run?sql={quote(statement)}")[0] for statement in statements] == [200, 500]
    content = path.read_bytes()
    assert SECRET.encode() not in content
    found = {number for number in range(7) if f"{SECRET}-{number}".encode("utf-16le") in content}
    # Hosting never tells a query string, and from .NET 9 neither does HttpClient.
    assert found == ({1, 2, 3, 4, 5} | ({6} if service.major == 8 else set()) if options else set())
    assert {(call["text"], call["errors"]) for call in trace.report("calls", "--route", "/run")["calls"]} == {
        ("SELECT ?, ...", 0),
        ("SELECT ?::int", 1),
    }


@pytest.mark.parametrize("logger", [{}, {"NO_LOGGER": "1"}], ids=["with an Activity", "without"])
def test_the_app_sends_the_same_headers(backends, path, logger):
    def headers():
        lines = server.get(f"/fetch?url={backends[1]}/headers/")[1].splitlines()
        return [(line.split(":")[0], line[-2:]) for line in lines]

    with Server(*backends, env=logger) as server:
        before = headers()
        with recording(server, path) as trace:
            assert headers() == before
    assert (("traceparent", "00") in before) == (not logger)
    assert counts_of(trace) == {"GET /fetch": 1}


def test_spans_as_requests(latest, path):
    with recording(latest, path, "--spans", "Orders.Jobs") as trace:
        latest.get("/jobs/5")
    ship = routes_of(trace)["Orders.Jobs Ship"]
    assert (ship["count"], ship["errors"]) == (5, 1) and len(routes_of(trace)) == 2
    assert min(ship["time_ms"]["http"], ship["time_ms"]["await"]) > 40
    assert "traceparent" in trace.log


@pytest.mark.parametrize("major", MAJORS)
def test_a_request_right_after_the_attach_is_counted(backends, major, path):
    """The first attach to a process is the slowest, because it compiles the code that enables the EventSources."""
    with Server(*backends, major=major) as server, server.connect() as connection:
        server.warm(["/ping"] * 10)
        connection.connect()
        with recording(server, path) as trace:
            server.send(connection, "/ping", last=True)
    assert counts_of(trace) == {"GET /ping": 1}


def test_requests_in_flight_at_either_end_are_counted_apart(latest, path):
    with ThreadPoolExecutor() as pool:
        early = [pool.submit(latest.get, "/pause/2000") for _ in range(3)]
        time.sleep(0.2)
        with recording(latest, path) as trace:
            assert not any(request.done() for request in early)
            assert [request.result()[0] for request in early] == [200] * 3
            latest.get("/ping")
            pool.submit(latest.get, "/pause/1000")
            time.sleep(0.2)
    report = trace.report("requests")
    assert [(route["name"], route["count"]) for route in report["routes"]] == [("GET /ping", 1)]
    assert (report["unexplained"]["without_start"], report["unexplained"]["without_end"]) == (3, 1)


def test_another_tool_that_takes_over_the_filter_is_noticed(latest, path):
    theirs = (
        "Microsoft-Diagnostics-DiagnosticSource:2:4:FilterAndPayloadSpecs="
        '"Microsoft.AspNetCore/Microsoft.AspNetCore.Hosting.EndRequest:-query=httpContext.Request.QueryString"'
    )
    with recording(latest, path) as trace:
        latest.get("/orders/1")
        with Recorder(latest.pid, path.with_name("theirs.nettrace"), "--providers", theirs, verb="collect") as other:
            latest.load([f"/orders/2?key={SECRET}"] * 4)
            other.stop()
    assert "Another tool has replaced the DiagnosticSource filter" in trace.log
    assert counts_of(trace) == {"GET /orders/{id}": 5}
    assert trace.report("requests")["unexplained"]["with_guessed_route"] == 4
    assert SECRET.encode("utf-16le") not in path.read_bytes()


def test_our_own_filter_joins_that_of_another_profile(latest, path):
    with recording(latest, path, "--profile", "database") as trace:
        time.sleep(1.1)  # EF Core asks only once a second whether anything listens.
        latest.load(["/orders/1"] * 3)
    assert counts_of(trace) == {"GET /orders/{id}": 3}
    assert trace.report("requests")["unexplained"]["with_guessed_route"] == 0
    assert any("Activity2Stop" in name for name in trace.report()["events"])


def test_past_the_limit_await_sites_go_first_and_then_there_are_windows(latest, path):
    with recording(latest, path, "--max-request-events", 4000) as trace:
        sent, end = 0, time.monotonic() + 7
        while time.monotonic() < end:
            sent += len(latest.load(["/orders/1"] * 5))
            time.sleep(max(0, sent / 250 - (7 - end + time.monotonic())))
    assert trace.log.index("await sites were left out") < trace.log.index("only in windows")
    changes = dntrace("script", path, "--json", "--event", "RequestCoverage").stdout.splitlines()
    coverage = [json.loads(line)["fields"]["Coverage"] for line in changes]
    assert coverage[:4] == [2, 1, 0, 1]
    report = trace.report("requests")
    (route,) = report["routes"]
    assert 0.3 * sent < route["count"] < sent and report["unexplained"]["between_windows_ms"] > 400
    assert route["time_ms"]["unexplained"] < 0.02 * route["total_ms"]
    assert "recorded in windows" in dntrace("report", path, "requests").stdout


def test_collect_has_requests_calls_and_counters(latest, path):
    with recording(latest, path, verb="collect") as trace:
        latest.load(["/sequence"] * 20)
        # The counter is read once a second, and may then find a connection between two requests.
        latest.load(["/small-pool"] * 300, 6)
    times = routes_of(trace)["GET /sequence"]["time_ms"]
    assert times["sql"] > 20 * 25 and times["http"] > 20 * 19 and times["await"] > 20 * 10
    assert times["cpu"] == 0 and times["unexplained"] > 20 * 3
    most = {
        (counter["source"], counter["name"]): counter["max"]
        for counter in trace.report("counters")["counters"]
        if "state=idle" not in counter["tags"] and counter["max"]
    }
    assert most["Npgsql", "db.client.connection.count"] == 2
    assert most["Microsoft-AspNetCore-Server-Kestrel", "current-connections"] >= 1
    assert most["System.Runtime", "threadpool-thread-count"] >= 1


def test_rotated_files_count_each_request_once(latest, path):
    with recording(latest, path, "--rotate", "300ms"):
        latest.load(["/pause/130", "/orders/1"] * 12, 3)
    files = [Trace(file) for file in sorted(path.parent.glob("trace.*.nettrace"))]
    assert sum(map(Counter, map(counts_of, files)), Counter()) == {"GET /pause/{ms}": 12, "GET /orders/{id}": 12}
    assert sum(file.report("requests")["unexplained"]["from_earlier_file"] for file in files) > 0
    assert min(routes_of(file).get("GET /pause/{ms}", {"p50_ms": 130})["p50_ms"] for file in files) > 125


def test_a_slow_request_triggers_the_flight_recorder(latest, path):
    dump = path.with_name("trace.0001.nettrace")
    with Recorder(latest.pid, path, "--flight-recorder", "3s", "--trigger", "request=500ms") as recorder:
        latest.load(["/pause/200"] * 3 + ["/pause/700"])
        wait_until(dump.exists, "the trigger has fired")
        log = recorder.stop().log
    assert "took over 500 ms for a request to GET /pause/{ms}" in log and "Traces written: 1." in log
    slowest = Trace(dump).report("requests")["slowest"][0]
    assert slowest["duration_ms"] > 690 and slowest["time_ms"]["await"] > 690


def test_the_agent_labels_samples_with_their_routes(latest, tmp_path):
    command = [
        DNTRACE,
        "agent",
        "-p",
        latest.pid,
        "--profile",
        "requests",
        "--output-dir",
        tmp_path,
        "--interval",
        "1s",
    ]
    with Process(command, stderr=subprocess.PIPE) as agent, agent.deadline():
        while "Following process" not in agent.process.stderr.readline():
            pass
        latest.load(["/score", "/sequence"] * 20)
        agent.process.terminate()
        assert agent.process.wait() == 0

    def tags(kind, focus):
        files = [file for file in tmp_path.rglob("*.pb.gz") if kind in file.name]
        return subprocess.run(
            ["go", "tool", "pprof", "-tags", f"-focus={focus}", *files],
            capture_output=True,
            text=True,
            check=True,
            timeout=PATIENCE,
        ).stdout

    hot, queries = tags(".cpu", "Faults.Score"), tags("requests", "pg_sleep")
    assert "GET /score" in hot and "/sequence" not in hot
    assert "GET /sequence" in queries and "/score" not in queries
