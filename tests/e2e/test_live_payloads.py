"""What a real runtime writes is shown with its right names and values."""

import json
import subprocess

import pytest

from harness import CASES, CLR, Process, dntrace


def collect(path, mode, *options):
    result = dntrace("collect", "-o", path, *options, *(["--", *CASES, *mode.split()] if mode else []))
    assert result.returncode == 0, result.stderr
    return [json.loads(line) for line in dntrace("script", path, "--json").stdout.splitlines()]


def test_payloads_that_differ_from_their_description(path):
    events = collect(path, "payloads", "--providers", "Cases-Manifest::5,Cases-SelfDescribing::5")
    fields = {(e["provider"].removeprefix("Cases-"), e["event"]): e["fields"] for e in events}
    flag = {"before": 7, "ok": True, "after": 42, "text": "end"}
    assert fields == {
        ("Manifest", "Flag"): flag,
        ("Manifest", "Due"): {"when": "2024-02-29T12:30:45Z"},
        ("Manifest", "Blob"): {"_bytes": "03000000cafe01"},
        ("Manifest", "Shaded"): {"shade": 3, "after": 42, "text": "end"},
        ("Manifest", "Narrow"): {"small": 200, "signed": -3},
        ("Manifest", "Mixed"): {"small": -7, "large": 42},
        ("Manifest", "Surplus"): {"number": 7, "_bytes": "0df0ad0b"},
        ("Manifest", "Note"): {"number": 1},
        ("SelfDescribing", "Flag"): flag,
        ("SelfDescribing", "Flags"): {"first": True, "second": False, "number": 0, "text": "the end"},
        ("SelfDescribing", "Price"): {"price": 12.5, "after": 42},
        ("SelfDescribing", "Shaded"): {"shade": 3, "letter": "x", "when": "2024-02-29T12:30:45.1234567Z"},
        ("SelfDescribing", "Lists"): {"bytes": [0xca, 0xfe], "flags": [1, 0], "after": 42},
        ("SelfDescribing", "Written"): {"ok": 1, "price": 12.5, "when": "2024-02-29T12:30:45Z", "after": 42},
        ("SelfDescribing", "Optional"): {"_bytes": "01050000002a000000"},
    }
    assert [e.get("activity_id") for e in events if e["event"] == "Note"] == ["11111111-2222-3333-4444-555555555555"]


def test_overlapping_spans_become_named_slices(path, tmp_path):
    events = collect(path, "overlapping-spans", "--providers",
                     "Microsoft-Diagnostics-DiagnosticSource:0x3:5:FilterAndPayloadSpecs=[AS]Cases")
    times = {(e["fields"].get("ActivityName"), e["event"]): e["time_ns"] for e in events}
    assert dntrace("convert", path, "-o", tmp_path / "t.trace.json").returncode == 0
    marks = [e for e in json.loads((tmp_path / "t.trace.json").read_text())["traceEvents"] if e["cat"] == "activity"]
    assert {b["name"]: e["ts"] - b["ts"] for b, e in zip(marks[::2], marks[1::2])} == {
        name: pytest.approx((times[name, "ActivityStop"] - times[name, "ActivityStart"]) / 1000, abs=0.01)
        for name in ("Pack", "Ship")}


def unnamed(events):
    return {e["event"] for e in events if e["event"].startswith("EventID(")}


def test_the_private_events_of_a_background_collection_have_names(path):
    """It attaches, because the runtime often ignores this provider if it is enabled during start-up."""
    with Process([*CASES, "background-collections", 4000], stdout=subprocess.PIPE) as app:
        with app.deadline():
            app.process.stdout.readline()
        events = collect(path, None, "-p", app.pid, "--profile", "gc-collect",
                         "--stopping-event-provider-name", CLR + "Private", "--stopping-event-event-name", "BGCBegin")
    private = [e for e in events if e["provider"] == CLR + "Private"]
    assert "BGCBegin" in {e["event"] for e in private} and not unnamed(events)
    assert all(e["fields"] and "_bytes" not in e["fields"] for e in private)


@pytest.mark.full
@pytest.mark.parametrize("profile", ["gc-verbose", "dotnet-common", "dotnet-sampled-thread-time"])
def test_all_that_a_profile_records_has_a_name(path, profile):
    events = collect(path, "background-collections 5", "--profile", profile)
    assert events and not unnamed(events)
