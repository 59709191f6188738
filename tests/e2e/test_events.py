"""Runtime events and tracepoints arrive whole and in order, by every route."""

import signal

import pytest

import scenarios
from harness import CLR, App, Recorder, figure, has, managed, need_app, record

GUID = "00112233-4455-6677-8899-aabbccddeeff"


@pytest.fixture(scope="module", params=["net10", "net9", "net8", "user-events"])
def recorded(request, tmp_path_factory):
    trace, results = scenarios.run_on(
        request.param, scenarios.commands, tmp_path_factory.mktemp("events"),
        options="--providers Lab::5 --clrevents gc+gchandle+exception --clreventlevel verbose --perf-events sched:sched_switch",
        during=["events 20000", "typed", "deep 30", "sleeps 200", "gc 25"])
    (runtime,) = trace.named("Dntrace", "Runtime")
    assert runtime.fields["Transport"] == ("user-events" if request.param == "user-events" else "stream")
    assert runtime.fields["Version"].startswith({"net8": "8.", "net9": "9."}.get(request.param, "10."))
    return trace, results


@pytest.mark.plain
def test_numbered_events_arrive_once_each_in_order(recorded):
    trace, results = recorded
    events = trace.named("Lab", "Numbered")
    assert trace.lost == 0, trace.log
    assert [e.fields for e in events] == [{"Number": i, "Text": f"Grüße, 世界 🙂 {i}"} for i in range(20000)]
    assert {(e.pid, e.tid) for e in events} == {(results["pid"], results["tid"])}


def test_fields_keep_their_types_and_activity(recorded):
    (typed,) = recorded[0].named("Lab", "Typed")
    assert typed.fields == {"Flag": True, "Big": -5_000_000_000, "Real": 2.5, "Id": GUID, "Text": "ü"}
    assert typed.activity == GUID
    (written,) = recorded[0].named("Lab", "Written")
    assert written.fields == {"Before": 1, "Flag": 1, "After": 42, "Text": "ü"}


def test_every_forced_collection_is_decoded(recorded):
    trace, results = recorded
    forced = [e.fields for e in trace.named(CLR, "GC/Start") if e.fields["Reason"] == "Induced"]
    assert [gc["Count"] for gc in forced] == list(range(results["first"], results["last"] + 1))
    assert len(forced) == 25 and {gc["Depth"] for gc in forced} == {2}
    assert {e.fields["Count"] for e in trace.named(CLR, "GC/Stop")} >= {gc["Count"] for gc in forced}


def test_a_switch_lies_between_each_a_and_its_b(recorded):
    trace, results = recorded
    letters = {("Lab", "A"): "A", ("Lab", "B"): "B", ("sched", "sched_switch"): "s"}
    events = [e for e in trace.events if e.tid == results["tid"] and (e.provider, e.name) in letters]
    rounds = "".join(letters[e.provider, e.name] for e in events).split("B")[:-1]
    assert len(rounds) == 200
    assert all("A" in text and text.endswith("s") for text in rounds)
    switches = [e for e in events if e.name == "sched_switch"]
    assert {e.fields["prev_pid"] for e in switches} == {results["tid"]}
    assert all(e.fields["prev_comm"] in ("dotnet", "Lab") for e in switches)


@pytest.mark.parametrize("provider, name, leaves", [
    (CLR, "Exception/Start", ["Lab.Events.Throw"]),
    (CLR, "GC/AllocationTick", []),
    ("Lab", "A", ["Lab.LabSource.A"]),
])
def test_events_carry_their_whole_stack(recorded, provider, name, leaves):
    events = [e for e in recorded[0].named(provider, name) if has(e.stack, "Events.Deep")]
    if "Allocation" in name:
        events = [e for e in events if "Marker" in e.fields["TypeName"]]
    (event,) = events
    assert managed(event.stack) == leaves + ["Lab.Events.Deep"] * 30 + ["Lab.Program.Run", "Lab.Program.Main"]
    assert event.stack[0].startswith("lab!"), "the frames that write the event are left out"


def test_a_large_exception_arrives_whole_and_leaves_the_kernel_untainted(tmp_path):
    trace, results = scenarios.run(scenarios.commands, tmp_path, guest=True, variant="net10", transport="auto",
                                   options="--frequency 200", during=["throw 20000", "gc 1"])
    assert trace.named("Dntrace", "Runtime")[0].fields["Transport"] == "user-events"
    assert [e.fields["ExceptionMessage"] for e in trace.named(CLR, "Exception/Start")] == ["x" * 19997 + "end"]
    assert len(trace.named(CLR, "GC/Start")) == 1
    assert results["tainted"] == 0


@pytest.mark.full
def test_user_events_is_refused_or_avoided_where_it_cannot_work(tmp_path):
    need_app("Lab8")
    _, results = scenarios.run(scenarios.refusals, tmp_path, guest=True)
    for case, status, text in [("old runtime, forced", 2, "needs .NET 10"), ("old runtime", 0, "stream (user_events needs .NET 10"),
                               ("panic, forced", 4, "panic_on_warn"), ("panic", 0, "stream (kernel.panic_on_warn")]:
        assert results[case][0] == status and text in results[case][1], case


@pytest.mark.parametrize("variant", ["net10", "net8"])
def test_no_stacks_applies_to_the_named_providers_only(variant, path):
    with App(variant) as app:
        trace, _ = record(app, path, "--providers Lab --clrevents exception --perf-events sched:sched_switch "
                          "--no-stacks lab,sched", "sleeps 3", "throw 10")
    assert [e.stack for e in trace.named("Lab", "A")] == [[]] * 3
    assert {len(e.stack) for e in trace.named("sched", "sched_switch")} == {0}
    assert has(trace.named(CLR, "Exception/Start")[0].stack, "Events.Throw")


@pytest.mark.smoke
def test_wildcards_and_counters(app, path):
    trace, answers = record(app, path, "--perf-events sched:sched_process_*,task:*,page-faults,sched:sched_stat_runtime",
                            "threads 2", "deep 1")
    forks = trace.named("sched", "sched_process_fork")
    assert set(answers["tids"]) <= {e.fields["child_pid"] for e in forks}
    assert {"worker 0", "worker 1"} <= {e.fields["newcomm"] for e in trace.named("task", "task_rename")}
    assert any(has(e.stack, "Lab.Program.Run") for e in trace.named("perf", "page-faults"))
    runtimes = [e.fields for e in trace.named("sched", "sched_stat_runtime")]
    assert sum(a == b for a, b in zip(runtimes, runtimes[1:])) < len(runtimes) / 2, "one event for each firing, not for each nanosecond"
    assert trace.lost == 0


@pytest.mark.plain
def test_a_flood_is_counted_and_does_not_crowd_out_samples(app, path):
    """With the recorder stopped, the ring overflows. What is kept and what is lost must add up."""
    options = "--profile cpu-sampling --frequency 100 --stack-size 4096 --perf-events syscalls:sys_enter_getppid"
    with Recorder(app.pid, path, *options.split()) as recorder:
        recorder.pause()
        app.run("syscalls 200000")
        cpu_ms = app.run("split 300")["cpu_ms"]
        recorder.process.send_signal(signal.SIGCONT)
        trace = recorder.stop()
    kept = len(trace.named("syscalls", "sys_enter_getppid"))
    lost = {e.fields["Source"]: e.fields["Count"] for e in trace.named("Dntrace", "Lost")}
    assert lost == {"perf events": 200000 - kept} and 0 < kept < 200000
    assert trace.lost == 200000 - kept
    assert f"Lost: {200000 - kept:,}" in trace.log
    assert figure("samples kept", sum(has(e.stack, "Cpu.Split") for e in trace.samples) * 10 / cpu_ms) > 0.8
