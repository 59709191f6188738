"""Profiles and spans over OTLP, from `convert` and from the agent."""

import os
import time
from email.utils import formatdate

import pytest

import orders
from agent import DIRECT, Agent
from collector import PROFILES, TRACES, Collector, attributes, decode, one, samples, spans
from harness import Recorder, dntrace, fails, has, wait_until

SLOW = ["--slower-than", "250ms"]


@pytest.fixture(scope="module")
def server():
    with orders.postgres() as database, orders.Server() as downstream:
        with orders.Server(database, downstream.url, env={"OTEL_SERVICE_NAME": "orders"}) as started:
            for path in "/pause/1", "/score", "/throw/1", "/ping":
                started.get(path)
            yield started


def work(server):
    """Returns the trace ids of a slow request and of one that fails."""
    server.load(["/ping"] * 3 + ["/score"] * 10)
    trace_ids = {server.get(path)[2] for path in ("/throw/1", "/pause/400")}
    server.get("/pause/20")  # A request ends a little after its response is sent.
    return trace_ids


@pytest.fixture(scope="module")
def recorded(server, tmp_path_factory):
    with Recorder(server.pid, tmp_path_factory.mktemp("otlp") / "t.nettrace", "--profile", "requests") as recorder:
        trace_ids = work(server)
        return recorder.stop(), trace_ids


def convert(trace, *options, **variables):
    settings = {f"OTEL_EXPORTER_OTLP_{name}": value for name, value in variables.items()}
    return dntrace("convert", trace.path, *options, env={**os.environ, **DIRECT, **settings})


def requests_among(all_spans):
    return {span["trace_id"][0].hex(): span for span in all_spans if "dntrace.route" in attributes(span)}


@pytest.mark.smoke
@pytest.mark.parametrize("view", ["cpu", "exceptions"])
def test_a_profile_has_the_totals_of_the_report(recorded, view, tmp_path):
    trace, _ = recorded
    assert convert(trace, "--format", "otlp-profiles", "--view", view, "-o", tmp_path / "body").returncode == 0
    request = decode(PROFILES, (tmp_path / "body").read_bytes())
    assert attributes(request["resource_profiles"][0]["resource"][0])["service.name"] == "orders"
    report = trace.report("topN", "--view", view, "-n", "100000")
    every, unit = list(samples(request)), 1e6 if view == "cpu" else 1
    assert sum(value for _, _, value in every) == round(report["total"] * unit) > 0
    for row in report["rows"][:10]:
        assert sum(value for _, stack, value in every if row["name"] in stack) == round(row["inclusive"] * unit)


@pytest.mark.smoke
def test_slow_and_failed_requests_join_the_traces_of_the_app(recorded):
    trace, trace_ids = recorded
    with Collector() as collector:
        assert convert(trace, "--otlp", collector.url, *SLOW).returncode == 0
    assert [export.path for export in collector.requests] == [PROFILES, TRACES]
    all_spans = spans(collector.decoded(TRACES)[0])
    sent = requests_among(all_spans)
    listed = {request["trace_id"]: request for request in trace.report("requests", "-n", "100")["slowest"]}
    assert sent.keys() == trace_ids | {key for key, request in listed.items() if request["duration_ms"] >= 250}
    for key, span in sent.items():
        start, end = one(span, "start_time_unix_nano"), one(span, "end_time_unix_nano")
        assert (end - start) / 1e6 == pytest.approx(listed[key]["duration_ms"], abs=0.001)
        assert sum(ns for name, ns in attributes(span).items() if name.startswith("dntrace.time.")) == end - start
        assert 0 < time.time() - start / 1e9 < 600 and len(one(span, "parent_span_id")) == 8
        assert bool(span["status"]) == ("throw" in listed[key]["route"])
    assert len({one(span, "span_id") for span in all_spans}) == len(all_spans)
    steps = [span for span in all_spans if span["parent_span_id"] in [parent["span_id"] for parent in sent.values()]]
    assert len(steps) == len(all_spans) - len(sent) and any(b"Work.Pause" in one(span, "name") for span in steps)


def test_the_agent_sends_both_signals(server):
    with Collector() as collector:
        settings = {"OTEL_EXPORTER_OTLP_ENDPOINT": collector.url}
        with Agent("-p", server.pid, "--profile", "continuous,requests", *SLOW, env=settings) as agent:
            trace_ids = work(server)
            wait_until(lambda: any(export.path == TRACES for export in collector.requests), "spans arrive")
            assert agent.stop() == [len(collector.requests), 0]
    assert (
        trace_ids <= requests_among([span for request in collector.decoded(TRACES) for span in spans(request)]).keys()
    )
    every = [sample for request in collector.decoded(PROFILES) for sample in samples(request)]
    assert any(kind == "cpu" and has(stack, "Faults.Score") for kind, stack, _ in every)


def test_the_standard_variables(recorded):
    with Collector() as collector:
        result = convert(
            recorded[0],
            "--format",
            "otlp",
            ENDPOINT=f"{collector.url}/base/",
            TRACES_ENDPOINT=f"{collector.url}/own",
            HEADERS="a=b%20c, d=e",
            TRACES_HEADERS="f=g",
            COMPRESSION="gzip",
        )
    profiles, traces = collector.requests
    assert (result.returncode, profiles.path, traces.path) == (0, f"/base{PROFILES}", "/own")
    assert [profiles.headers[name] for name in "adf"] == ["b c", "e", None] and traces.headers["f"] == "g"
    assert profiles.headers["Content-Encoding"] == "gzip" and traces.headers["Content-Type"] == "application/x-protobuf"
    fails(convert(recorded[0], "--otlp", collector.url, PROTOCOL="grpc"), 3, "only as http/protobuf")
    fails(convert(recorded[0], "--format", "otlp"), 3, "OTEL_EXPORTER_OTLP_ENDPOINT")


@pytest.mark.parametrize("status, as_date", [(429, False), (503, True)])
def test_a_retry_waits_as_long_as_the_server_asks(recorded, status, as_date):
    with Collector(
        (status, {"Retry-After": formatdate(time.time() + 4, usegmt=True) if as_date else 2}, b"")
    ) as collector:
        assert convert(recorded[0], "--otlp", collector.url).returncode == 0
    first, second = [export for export in collector.requests if export.path == PROFILES]
    assert second.body == first.body and second.time - first.time >= 2


@pytest.mark.parametrize(
    "status, reply, text",
    [
        (200, b"\x0a\x07\x08\x01\x12\x03old", "rejected 1 profile: old"),
        (400, b"\x12\x03bad", "400 to profiles: bad"),
        (500, b"", "500"),
    ],
)
def test_what_the_protocol_forbids_to_retry_is_sent_once(recorded, status, reply, text):
    with Collector((status, {}, reply)) as collector:
        result = convert(recorded[0], "--otlp", collector.url)
    assert result.returncode == 2 and text in result.stderr
    assert [export.path for export in collector.requests] == [PROFILES, TRACES]
