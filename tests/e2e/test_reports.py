"""The views of `dntrace report`, and its findings on the example service."""

import json
import re
import os
import pty
import subprocess
import time

import pytest

from harness import APPS, BUILD, DNTRACE, Process, Recorder, dntrace, has, need_app, record, share

VIEWS = ["summary", "topN", "tree", "threads", "gc", "locks", "exceptions", "alloc", "jit"]
STACK_VIEWS = ["cpu", "thread-time", "blocked", "alloc", "exceptions", "locks", "Lab/A"]
MARKUP = "</script><b>"


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    """Traces of the example: under load with two sets of profiles, then idle."""
    need_app("Shop")
    directory = tmp_path_factory.mktemp("shop")
    shop = ["dotnet", APPS / "Shop/Shop.dll"]

    def take(name, profile, seconds):
        with Recorder(server.pid, directory / name, "--profile", profile, "--duration", f"{seconds}s") as recorder:
            return recorder.wait()

    with Process(shop, stdout=subprocess.PIPE) as server:
        with Process([*shop, server.process.stdout.readline().strip(), 60]):
            time.sleep(4)
            loaded = [take("a", "thread-time", 3), take("b", "thread-time,gc-verbose", 3)]
        time.sleep(2)
        return loaded, take("idle", "thread-time,dotnet-common,gc-verbose", 2)


@pytest.mark.parametrize("which", [0, 1])
def test_the_summary_names_each_fault_of_the_example(service, which):
    trace = service[0][which]
    faults = {("hot-method", "Shop!Shop.Pricing.BestDiscount(int)"), ("lock-contention", "Shop!Shop.Inventory.Reserve()"),
              ("sync-over-async", "Shop!Shop.Shipping.Quote()"), ("allocation-pressure", "Shop!Shop.Catalog.Render()")}
    assert faults <= {(finding["kind"], finding["method"]) for finding in trace.report()["findings"]}
    text = dntrace("report", trace.path).stdout
    assert all(method in text for _, method in faults)


def test_an_idle_service_has_no_findings(service):
    assert service[1].report()["findings"] == []
    assert "Findings: none" in dntrace("report", service[1].path).stdout


def test_the_summary_counts_what_traceevent_counts(everything):
    summary = everything.report()
    for provider, name in [("Universal.Events", "cpu"), ("Lab", "A"), ("Dntrace", "SwitchOut"), ("Dntrace", "Wakeup")]:
        assert summary["events"][f"{provider}/{name}"] == len(everything.named(provider, name)) > 0
    assert summary["lost"] == {} and summary["complete"]
    assert set(summary["profiles"]["--providers"]) == {"Lab/A", "Lab/B"}


@pytest.mark.parametrize("options", [[view] for view in VIEWS] + [[kind, "--view", view] for kind in ("topN", "tree") for view in STACK_VIEWS], ids=" ".join)
def test_every_view_has_data_and_keeps_text_as_text(everything, options):
    for form in ["-n", "999"], ["-v", "-n", "999", "--json"]:
        result = dntrace("report", everything.path, *options, "--idle", "--min-percent", "0", *form)
        assert (result.returncode, result.stderr) == (0, "")
        assert len(result.stdout) > 100 and "\x1b" not in result.stdout
    assert json.loads(result.stdout) and MARKUP not in result.stdout


def test_hostile_names_are_shown_in_full(everything):
    assert f"Lab!{MARKUP}\\x1b[2J\"&(int)" in dntrace("report", everything.path, "topN", "--inclusive", "-n", "999").stdout
    assert f"{MARKUP}\\x1b[2" in dntrace("report", everything.path, "threads").stdout
    assert f"{MARKUP}\x1b[2" in {thread["name"] for thread in everything.report("threads")}


def test_exceptions_and_allocations_by_type_and_stack(everything):
    exceptions = everything.report("exceptions")
    assert {row["type"]: row["count"] for row in exceptions["types"]} == {"System.InvalidOperationException": 2, "System.FormatException": 1}
    assert any(row["message"] == MARKUP + "\x1b[2J" and has(row["stack"], "Waits.Misbehave") for row in exceptions["stacks"])
    (markers,) = [row for row in everything.report("alloc")["stacks"] if row["type"].endswith("Marker[]")]
    assert markers["bytes"] == pytest.approx(800_000, rel=0.15) and "Events.Deep" in markers["stack"][0]


def test_jit_lists_methods_with_their_tier_and_time(everything):
    methods = {method["name"]: method for method in everything.report("jit", "-n", "9999")["methods"] if method["tier"] == "quick"}
    assert methods["Lab.Events.Throw(int)"]["compile_ms"] > 0 and methods["Lab.Events.Throw(int)"]["code_bytes"] > 0


def test_trees_of_callers_and_callees(everything):
    (heavy,) = everything.report("tree", "--callers", "Cpu.Heavy")["children"]
    assert [caller["name"] for caller in heavy["children"]] == ["Lab!Lab.Cpu.Split(int)"]
    assert heavy["total"] == sum(has(e.stack, "Cpu.Heavy") for e in everything.samples)
    (split,) = everything.report("tree", "Cpu.Split", "--depth", "2")["children"]
    assert [callee["name"] for callee in split["children"]][:2] == ["Lab!Lab.Cpu.Heavy(int)", "Lab!Lab.Cpu.Light(int)"]
    assert split["children"][0]["children"] == []


def test_filters_narrow_every_total(everything):
    def cpu(*options):
        return everything.report("topN", *options)["total"]

    samples = everything.samples
    tid, pid = samples[-1].tid, samples[-1].pid
    assert cpu() == cpu("--pid", pid) == len(samples)
    assert cpu("--thread", tid) == sum(e.tid == tid for e in samples)
    assert cpu("--from", "200ms", "--to", "0.7s") == sum(200 <= e.ms < 700 for e in samples) > 0
    (finalizer,) = everything.report("threads", "--thread", ".NET Finalizer", "--from", "200ms", "--to", "700ms")
    assert finalizer["running_ms"] + finalizer["runnable_ms"] + sum(finalizer["blocked_ms"].values()) == pytest.approx(500, abs=0.01)


@pytest.mark.parametrize("options, status, text", [
    ("flames", 1, "no view 'flames'"), ("--thread nobody", 3, "no thread 'nobody'"), ("--pid 1", 3, "no process 1"),
    ("--from 1h", 3, "before --from"), ("--from 2s --to 1s", 3, "later than"), ("--from 2", 1, "has no unit"),
    ("tree Nothing.Like.It", 3, "no frame"), ("gc --view cpu", 1, "--view goes with"), ("diff", 1, "two traces"),
    ("-o /nonexistent/page.html", 2, "cannot write"), ("-o {}", 3, "would overwrite the trace"),
])
def test_mistakes_are_explained(everything, options, status, text):
    result = dntrace("report", everything.path, *options.format(everything.path).split())
    assert (result.returncode, result.stdout) == (status, "") and text in result.stderr


@pytest.mark.parametrize("options, profile", [
    ("topN", "cpu-sampling"), ("tree --view blocked", "thread-time"), ("threads", "thread-time"), ("gc", "gc-collect"),
    ("locks", "thread-time"), ("exceptions", "dotnet-common"), ("alloc", "gc-verbose"), ("jit", "dotnet-common"),
])
def test_a_view_without_data_names_the_profile(app, path, options, profile):
    record(app, path, "--providers Lab", "events 1")
    result = dntrace("report", path, *options.split())
    assert (result.returncode, result.stdout) == (0, "") and re.search(f"Record them with (collect-linux )?--profile {profile}", result.stderr)
    json.loads(dntrace("report", path, *options.split(), "--json").stdout)


def test_diff_shows_which_methods_gained_and_lost(app, tmp_path):
    app.warm("split 100")
    old, _ = record(app, tmp_path / "old", "--profile cpu-sampling", "split 1000")
    new, _ = record(app, tmp_path / "new", "--profile cpu-sampling", "split 500", "recurse 1 500")
    diff = json.loads(dntrace("report", "diff", old.path, new.path, "--inclusive", "--json").stdout)
    changes = {row["name"]: row["new_percent"] - row["old_percent"] for row in diff["gained"] + diff["lost"]}
    for method, sign in ("Lab.Cpu.Spin(int)", 1), ("Lab.Cpu.Heavy(int)", -1):
        before, after = (100 * share(trace.samples, lambda e: has(e.stack, method)) for trace in (old, new))
        assert changes[f"Lab!{method}"] == pytest.approx(after - before, abs=0.5)
        assert sign * (after - before) > 10
    gained, lost = dntrace("report", "diff", old.path, new.path).stdout.split("\nLost")
    assert "Cpu.Heavy" in lost and "Cpu.Heavy" not in gained


def test_long_work_shows_progress_on_a_terminal(tmp_path):
    subprocess.run([BUILD / "synthesize", tmp_path / "trace", "20000"], check=True)
    contents = (tmp_path / "trace").read_bytes()
    screen, terminal = pty.openpty()
    with Process([DNTRACE, "report", "-", "topN"], stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, stderr=terminal) as report:
        report.process.stdin.buffer.write(contents[:1_000_000])
        report.process.stdin.flush()
        time.sleep(0.5)
        report.process.stdin.buffer.write(contents[1_000_000:])
        report.process.stdin.close()
        assert report.process.wait() == 0
    os.close(terminal)
    shown = os.read(screen, 4096).decode()
    assert "Reading the trace: " in shown and shown.endswith("\r\x1b[K")
