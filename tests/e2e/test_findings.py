"""Findings and weights on workloads whose right answer is known."""

import subprocess
import time
from contextlib import ExitStack, contextmanager

import pytest

from harness import APPS, CASES, DNTRACE, Process, Recorder, Trace, dntrace, figure, need_app
from tiers import in_full

CATALOG = ["dotnet", APPS / "Catalog/Catalog.dll"]
ABOUT_WAITS = {"lock-contention", "blocked-pool", "sync-over-async"}


def launch(verb, path, options, *mode):
    """Returns the trace, and what the app has printed."""
    result = dntrace(verb, "-o", path, *options.split(), "--", *CASES, *mode)
    assert result.returncode == 0, result.stderr
    return Trace(path), result.stdout


def weight(trace, view, method):
    rows = trace.report("topN", "--view", view, "--inclusive", "-n", 1000)["rows"]
    return sum(row["inclusive"] for row in rows if method in row["name"])


def blamed(trace):
    return {(finding["kind"], finding["method"]) for finding in trace.report()["findings"]}


def test_the_runtimes_sampler_gives_true_times_and_no_wait_is_hot(path):
    command = [DNTRACE, "collect", "-o", path, "--show-child-io", "--", *CASES, "compute-then-wait", 700]
    with Process(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as recorder, recorder.deadline():
        computed = int(recorder.process.stdout.readline())
        time.sleep(1)
        recorder.process.communicate("\n")
    assert recorder.process.returncode == 0
    trace = Trace(path)
    assert figure("Compute", weight(trace, "thread-time", "Modes.Compute(")) == pytest.approx(computed, rel=0.1)
    assert weight(trace, "blocked", "Console.ReadLine") > 700
    assert {method for kind, method in blamed(trace) if kind == "hot-method"} == {"Cases!Cases.Modes.Compute(int)"}


def test_wait_events_alone_show_sync_over_async(path):
    options = "--show-child-io --clrevents waithandle --clreventlevel verbose"
    trace, waited = launch("collect", path, options, "block-on-tasks", 1000)
    assert weight(trace, "blocked", "WaitForEach") == pytest.approx(int(waited), rel=0.1)
    assert ("sync-over-async", "Cases!Cases.Modes.WaitForEach(Task[])") in blamed(trace)


@pytest.mark.parametrize("verb", ["collect", in_full("collect-linux")])
def test_objects_near_the_sampling_distance_get_their_full_weight(verb, path):
    """A gigabyte is 10,000 samples, so 6% is six standard deviations."""
    trace, _ = launch(verb, path, "--clrevents allocationsampling", "allocate-two-sizes", 1000)
    for method in "AllocateSmall", "AllocateMedium":
        assert figure(method, weight(trace, "alloc", method)) == pytest.approx(1e9, rel=0.06)


def test_gc_verbose_gives_each_type_of_a_regular_loop_its_share(path):
    trace, _ = launch("collect-linux", path, "--profile gc-verbose", "allocate-mixture", 1000)
    sizes = {row["type"]: row["bytes"] for row in trace.report("alloc")["types"]}
    for name, megabytes in ("String", 832), ("Byte[]", 112), ("Int64[]", 56):
        assert figure(name, sizes[f"System.{name}"]) == pytest.approx(megabytes * 1e6, rel=0.25)
    assert sum(sizes.values()) == pytest.approx(1e9, rel=0.06)


@contextmanager
def loaded_catalog(directory, page):
    """The service under load, beside two processes that keep both CPUs busy. Gives its pid."""
    need_app("Catalog")
    with ExitStack() as stack:
        server = stack.enter_context(Process([*CATALOG, directory / "catalog.db"], stdout=subprocess.PIPE))
        url = server.process.stdout.readline().strip()
        clients = stack.enter_context(Process([*CATALOG, f"{url}/{page}", 32], stdout=subprocess.PIPE))
        with clients.deadline():
            assert clients.process.stdout.readline()
        for _ in range(2):
            stack.enter_context(Process(["sha256sum", "/dev/zero"]))
        yield server.pid


def findings_about_waits(pid, path, profile):
    with Recorder(pid, path, "--profile", profile, "--duration", "3s") as recorder:
        trace = recorder.wait()
    assert trace.report("topN")["stacks"] > 100
    return {(kind, method) for kind, method in blamed(trace) if kind in ABOUT_WAITS}


@pytest.mark.full
@pytest.mark.plain
def test_a_healthy_service_on_a_busy_machine_has_no_finding_about_waits(tmp_path, path):
    with loaded_catalog(tmp_path, "healthy") as pid:
        for profile in ["thread-time,dotnet-common"] * 15 + ["cpu-sampling,dotnet-common"] * 5:
            assert findings_about_waits(pid, path, profile) == set(), dntrace("report", path).stdout


@pytest.mark.full
@pytest.mark.plain
@pytest.mark.parametrize("page, kind, method", [("lock", "lock-contention", "WithLock"),
                                                ("result", "sync-over-async", "WithResult"),
                                                ("sleep", "blocked-pool", "WithSleep")])
def test_a_fault_of_the_service_is_found_on_a_busy_machine(tmp_path, path, page, kind, method):
    with loaded_catalog(tmp_path, page) as pid:
        assert (kind, f"Catalog!Catalog.Pages.{method}.MoveNext()") in findings_about_waits(pid, path, "thread-time")
