"""Heap snapshots, the live heap, and the finding heap-growth."""

import json
import os
import re
import subprocess
from collections import Counter

import pytest

from harness import NOBODY, PATIENCE, App, Recorder, Trace, dntrace, fails, figure, record, tool
from orders import Server
from own_cgroup import memory_cgroup
from sources import marks

MB = 1_000_000


def snapshot(pid, path, *options, **keywords):
    result = dntrace("heap", "-p", pid, "-o", path, *options, **keywords)
    assert result.returncode == 0, result.stderr
    return Trace(path, result.stderr)


def gcdump(*arguments):
    command = [tool("dotnet-gcdump"), *map(str, arguments)]
    return subprocess.run(command, check=True, capture_output=True, text=True, timeout=PATIENCE).stdout


def counts_in(file):
    """dotnet-gcdump has a row for each class of size of a type."""
    counts = Counter()
    for count, name in re.findall(r"^ +[\d,]+ +([\d,]+)  (\S+)", gcdump("report", file), re.M):
        counts[name] += int(count.replace(",", ""))
    return counts


@pytest.fixture(scope="module")
def leaky(tmp_path_factory):
    directory = tmp_path_factory.mktemp("leaky")
    with Server() as server:
        server.load(["/leak/static/10000", "/leak/event/20000", "/leak/timer/10000"])
        with Recorder(server.pid, directory / "other.nettrace") as other:
            first = snapshot(server.pid, directory / "first.nettrace")
            server.load(["/leak/static/20000"])
            second = snapshot(server.pid, directory / "second.nettrace")
            other.stop()
        gcdump("collect", "-p", server.pid, "-o", directory / "theirs.gcdump")
    return first, second, directory / "theirs.gcdump"


def test_three_kinds_of_leak_are_named_as_roots(leaky):
    first, second, third = leaky[1].report("heap")["roots"][:3]
    assert first["name"] == "static Receipts"
    assert first["path"][2:4] == ["Receipt[]", "Receipt"]
    assert second["name"] == "static PricesChanged" and "Subscriber" in second["path"]
    assert third["name"].startswith("[timer] Orders.Leaks+<>c__DisplayClass")
    for root, planted in (first, 30), (second, 20), (third, 10):
        assert figure(root["name"], root["retained"] / MB) == pytest.approx(planted, rel=0.1)
    assert "static Receipts > List<Receipt> > Receipt[]" in dntrace("report", leaky[1].path).stdout


def test_a_second_snapshot_beside_a_recording_has_names(leaky):
    report = leaky[1].report("heap")
    assert not report["incomplete"] and "[unknown type]" not in [row["name"] for row in report["types"]]
    assert sum(row["size"] for row in report["types"]) == report["total_bytes"]
    assert sum(root["retained"] for root in report["roots"]) == report["total_bytes"]


def test_the_counts_are_those_of_dotnet_gcdump_which_opens_ours(leaky, tmp_path):
    ours = {row["name"]: row["count"] for row in leaky[1].report("heap")["types"]}
    assert dntrace("convert", leaky[1].path, "-o", tmp_path / "ours.gcdump").returncode == 0
    theirs, converted = counts_in(leaky[2]), counts_in(tmp_path / "ours.gcdump")
    for name, count in ("Receipt", 30000), ("Subscriber", 20000):
        assert ours[name] == theirs[name] == converted[name] == count
    assert ours["System.Byte[]"] == converted["System.Byte[]"] == pytest.approx(theirs["System.Byte[]"], rel=0.002)


def test_a_diff_shows_what_grew_and_under_which_root(leaky):
    growth = json.loads(dntrace("report", "diff", leaky[0].path, leaky[1].path, "--json").stdout)
    assert growth["roots"][0]["name"] == "static Receipts"
    assert growth["roots"][0]["retained"] == pytest.approx(20 * MB, rel=0.05)
    assert {row["name"]: row["count"] for row in growth["types"]}["Receipt"] == 20000
    assert re.search(r"\+20\.\d MB +static Receipts >", dntrace("report", "diff", leaky[0].path, leaky[1].path).stdout)


def test_one_type_is_followed_to_its_roots(leaky):
    report = leaky[1].report("heap", "--type", "subscriber")
    assert report["objects"] == 20000
    assert [(root["name"], root["path"][-1]) for root in report["roots"]] == [("static PricesChanged", "Subscriber")]


def test_a_snapshot_is_a_stack_view_and_a_nettrace_file(leaky):
    folded = dntrace("convert", leaky[1].path, "--format", "folded", "-o", "-").stdout.splitlines()
    assert sum(int(line.split()[-1]) for line in folded) == leaky[1].report("heap")["total_bytes"]
    assert leaky[1].lost == 0 and any("BulkNode" in event.name for event in leaky[1].events)


@pytest.mark.parametrize("variant", ["net10", "net8", "net9", "server-gc"])
def test_a_long_linked_list_is_one_root(variant, path):
    with App(variant) as app:
        app.run("list 1000000")
        trace = snapshot(app.pid, path)
        assert app.run("enabled") and app.session_count() == 0
    assert re.search("stops process .* for up to about .* more of its memory", trace.log)
    root = trace.report()["roots"][0]
    assert (root["path"], root["retained"]) == (["static Chain", "Link"], 24 * MB)


@pytest.mark.parametrize("variant", ["net10", "net8", "server-gc"])
def test_a_snapshot_of_a_process_that_keeps_collecting_has_no_dead_objects(variant, path):
    """The runtime also dumps the heap in young collections that get ahead of the forced one."""
    with App(variant, {"DOTNET_GCgen0size": "100000"}) as app:
        app.run("items 20000")
        app.run("garbage 4")
        repeated = 0
        for _ in range(5):
            app.run("list 10000")
            app.run("droplist")
            trace = snapshot(app.pid, path)
            report = trace.report("heap")
            counts = {row["name"]: row["count"] for row in report["types"]}
            assert counts["Item"] == 20000 and "Link" not in counts and not report["incomplete"]
            assert f"has {report['objects']:,} objects" in trace.log
            repeated += "walked the heap" in trace.log
    figure("snapshots with several walks", repeated)


def test_a_snapshot_needs_no_root(public):
    with App("single-file", command=[public / "app/Lab"], **NOBODY) as app:
        app.run("items 1000")
        trace = snapshot(app.pid, public / "heap.nettrace", executable=public / "dntrace", **NOBODY)
    assert trace.report("--type", "Item")["objects"] == 1000


def test_a_snapshot_that_may_not_fit_is_refused(path):
    with memory_cgroup() as (members, limit), App(preexec_fn=lambda: members.write_text(str(os.getpid()))) as app:
        app.run("list 4000000")
        limit.write_text(str(190 * MB))
        fails(dntrace("heap", "-p", app.pid, "-o", path), 2, "its limit of 190 MB leaves")
        assert not path.exists()
        limit.write_text(str(1000 * MB))
        assert snapshot(app.pid, path).report()["objects"] > 4_000_000


GC_MODES = {
    "workstation": {"DOTNET_gcConcurrent": "0"},
    "concurrent": {"DOTNET_gcConcurrent": "1"},
    "server": {"DOTNET_gcServer": "1"},
}


@pytest.mark.parametrize("mode", GC_MODES)
def test_the_live_heap_has_the_leak_and_not_the_garbage(mode, path):
    """The runtime draws about 490 samples from the leak, but has drawn 583. So the exact checks are that all of those
    stay alive, and that the 20,000 samples of the whole run have the right weight."""
    with App(env={**GC_MODES[mode], "DOTNET_GCgen0size": "1000000"}) as app:
        trace, answer = record(app, path, "--profile live-heap", "allocate 2000 40 0 0")
    assert answer["leaked"] == 50 * MB
    rows = trace.report("lines", "--view", "live-heap", "-n", "100")["rows"]
    assert rows[0]["line"] == marks("memory", "Lab")["leak"][1]
    assert figure("leak, MB", rows[0]["exclusive"] / MB) == pytest.approx(50, rel=0.33)
    allocated = {row["line"]: row["exclusive"] for row in trace.report("lines", "--view", "alloc", "-n", "100")["rows"]}
    # Only the list's earlier arrays die.
    assert 0 <= allocated[rows[0]["line"]] - rows[0]["exclusive"] < 1.5 * MB
    assert figure("allocated, MB", sum(allocated.values()) / MB) == pytest.approx(2000, rel=0.05)
    assert figure("garbage, MB", sum(row["exclusive"] for row in rows if "MakeGarbage" in row["name"]) / MB) < 1


def test_an_empty_live_heap_does_not_ask_for_the_profile_that_recorded_it(app, path):
    record(app, path, "--profile live-heap", "allocate 100 0 0 0")
    result = dntrace("report", path, "topN", "--view", "live-heap", "--to", "1us")
    assert "although they were being recorded" in result.stderr


@pytest.mark.parametrize(
    "work, grows", [("allocate 1000 10 0 8", True), ("allocate 1000 0 5 8", False), ("allocate 1000 0 0 8", False)]
)
def test_only_memory_that_keeps_surviving_is_growth(app, path, work, grows):
    trace, _ = record(app, path, "--profile gc-verbose", work)
    kinds = [finding["kind"] for finding in trace.report()["findings"]]
    assert ("heap-growth" in kinds) == grows
    if grows:
        assert kinds[0] == "heap-growth" and f"dntrace heap -p {app.pid}" in trace.report()["findings"][0]["text"]
        assert trace.report("gc")["heap"][-1]["gen2_bytes"] == pytest.approx(100 * MB, rel=0.2)


def test_the_agent_sends_the_memory_in_use(app, tmp_path):
    options = ["--profile", "live-heap", "--interval", "1s", "--duration", "4s"]
    app.send("sleeps 300")
    app.send("allocate 600 10 0 1")
    assert dntrace("agent", "-p", app.pid, "--output-dir", tmp_path, *options).returncode == 0
    newest = max(tmp_path.glob("*.inuse.*"), key=lambda file: int(file.name.split(".")[-3]))
    top = subprocess.run(["go", "tool", "pprof", "-top", "-cum", newest], capture_output=True, text=True).stdout
    assert "Type: inuse_space" in top and "Memory.Leak" in top
