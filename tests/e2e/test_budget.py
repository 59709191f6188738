"""What dntrace turns down to spare its target, and that the totals stay right."""

import os
import time

import pytest

from harness import LAB, App, Recorder, Trace, dntrace, fails, figure, has, record, share
from tiers import in_full


def assert_storm_is_counted(report, thrown):
    assert figure("counted", report["count"] / thrown) == pytest.approx(1, abs=0.01)
    assert [row["count"] / thrown for row in report["types"]] == pytest.approx([0.6, 0.3, 0.1], rel=0.1)
    assert report["estimated"] > thrown / 2 and all(has(row["stack"], "ExceptionStorm") for row in report["stacks"])


@pytest.mark.parametrize(
    "variant,verb",
    [("net10", "collect-linux"), ("net8", "collect-linux"), pytest.param("net10", "collect", marks=pytest.mark.full)],
)
def test_a_storm_of_exceptions_is_counted_and_sampled(variant, verb, path):
    with App(variant) as app, Recorder(app.pid, path, verb=verb) as recorder:
        thrown = app.run("throws 3000")["thrown"]
        time.sleep(0.3)
        trace = recorder.stop()
    assert_storm_is_counted(trace.report("exceptions"), thrown)
    assert "are estimates" in trace.log and "are estimates" in dntrace("report", path, "exceptions").stderr
    assert {e.fields["Step"] for e in trace.named("Dntrace", "Thinning")} == {1, 2}
    assert not [e for e in trace.events if e.provider == "System.Runtime"] and trace.lost == 0


@pytest.mark.plain
def test_a_command_that_exits_in_its_storm(path):
    result = dntrace("collect-linux", "-o", path, "--", *LAB, stdin=None, input="throws 4000\n")
    assert_storm_is_counted(Trace(path).report("exceptions"), int(result.stdout.split("thrown=")[1]))


@pytest.mark.full
def test_exceptions_are_whole_again_after_a_storm(app, path):
    with Recorder(app.pid, path) as recorder:
        app.run("throws 1000")
        time.sleep(9)
        app.run("throw 12345")
        trace = recorder.stop()
    assert trace.named("Dntrace", "Thinning")[-1].fields["Step"] == 0
    assert sum(len(e.fields.get("ExceptionMessage", "")) == 12345 for e in trace.events) == 1


@pytest.mark.parametrize("options,warning", [("--max-overhead none", False), ("--profile dotnet-common", True)])
def test_what_was_asked_for_is_kept(app, path, options, warning):
    trace, answer = record(app, path, options, "throws 1200")
    report = trace.report("exceptions")
    assert (report["count"], report["estimated"]) == (answer["thrown"], 0)
    assert ("--max-overhead turns them down" in trace.log) == warning


def test_with_the_option_a_flood_loses_its_stacks_and_no_event(app, path):
    trace, _ = record(app, path, "--providers Lab --max-overhead 1%", "flood 200000 100000")
    events = trace.script("--event", "Lab/A")
    assert len(events) == pytest.approx(200000, abs=2)
    assert events[0]["stack"] and not events[-1]["stack"] and "they have no stacks" in trace.log


@pytest.mark.parametrize("value", ["0", "five", "101%", "-1", ""])
def test_a_bad_overhead_is_refused(value):
    fails(dntrace("collect-linux", "-p", os.getpid(), f"--max-overhead={value}"), 3, "percentage")


@pytest.mark.plain
@pytest.mark.parametrize("options", ["", in_full("--no-bpf")])
def test_long_waits_keep_their_stacks_in_a_storm(app, path, options):
    """The main thread uses up its copies in the storm, and then waits for its next command."""
    with Recorder(app.pid, path, "--profile", "thread-time", *options.split()) as recorder:
        for pause in 0.005, 0.05, 0.6:
            app.run("storm 3000")
            time.sleep(pause)
        trace = recorder.stop()
    waits = [e for e in trace.waits if e.tid == app.tid and e.fields["Value"] > 1e6]
    assert len(waits) >= 3 and trace.lost == 0
    assert (
        figure("with a stack", share(waits, lambda e: has(e.stack, "Lab.Program.Main"), lambda e: e.fields["Value"]))
        >= 0.99
    )


def test_a_rundown_leaves_the_priorities_as_they_were(app, path):
    def priorities():
        return {tid: (os.getpriority(os.PRIO_PROCESS, tid), os.sched_getscheduler(tid)) for tid in tids}

    tids = [int(tid) for tid in os.listdir(f"/proc/{app.pid}/task")]
    before = priorities()
    record(app, path, "", "split 100")
    assert priorities() == before
