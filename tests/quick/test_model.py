"""The model, on records that are written out here: loss, reused ids, and intervals that span files."""

import json

import pytest

from harness import Trace
from saved import compose, events, output, read_pprof, replay

LOCK = "@System.Private.CoreLib!System.Threading.Monitor.Enter(object) @Shop!Shop.Stock.Reserve()"
SLEEP = "@vmlinux!futex_wait @System.Private.CoreLib!System.Threading.Thread.Sleep(int) @Shop!Shop.Poll()"


@pytest.fixture
def make(tmp_path):
    """Makes a trace of 1,000 ms in which process 10 has a runtime."""
    def make_trace(records, transport="stream", end=1000):
        return compose(tmp_path / "trace.nettrace", f"""0 10 0 Process Name=shop
            0 10 0 Runtime Version=10.0.0 EntryAssembly=Shop Transport={transport}
            {records.strip()}
            {end} 0 0 End Reason=done""")
    return make_trace


def findings(trace):
    return " ".join(finding["text"] for finding in trace.report()["findings"])


def rotate(trace, limit):
    replay(trace.path, "collect-linux", "--rotate", limit, "-o", trace.path.with_name("part.nettrace"))
    return [Trace(file) for file in sorted(trace.path.parent.glob("part.*.nettrace"))]


def fly(trace, trigger):
    return replay(trace.path, "collect-linux", "--flight-recorder", "1m", "--trigger", trigger,
                  "-o", trace.path.with_name("flight.nettrace"))


def states(trace):
    """By thread id, the milliseconds in each state that occurs."""
    def flatten(thread):
        every = {name: thread[f"{name}_ms"] for name in ("running", "runnable", "unknown")} | thread["blocked_ms"]
        return {name: ms for name, ms in every.items() if ms}
    return {thread["tid"]: flatten(thread) for thread in trace.report("threads")}


def pause(start, end, tid=11, number=1):
    return f"""{start} 10 {tid} GCSuspendEEBegin Reason=1
        {start + 1} 10 {tid} GCSuspendEEEnd
        {start + 2} 10 {tid} GCStart Count={number} Depth=1 Reason=0
        {end} 10 {tid} GCRestartEEBegin
        {end + 3} 10 {tid} GCRestartEEEnd
    """


def test_a_wait_that_never_ends_is_a_deadlock(make):
    trace = make(f"0 10 11 ContentionStart {LOCK}")
    assert trace.report("locks")["total_ms"] == 1000 and "may be deadlocked" in findings(trace)
    assert "waited over 500 ms for a lock in Shop!Shop.Stock.Reserve()" in fly(trace, "lock-wait=500ms")


@pytest.mark.parametrize("transport, loss", [
    ("stream", "10 0 Lost Source=runtime~events"),
    ("stream", "0 0 Lost Source=runtime~events"),
    ("stream", "0 0 Lost Source=events"),
    ("user-events", "0 0 Lost Source=perf~events"),
    ("user-events", "0 0 Lost Source=perf~events~without~stacks"),
])
def test_a_lost_stop_gives_a_wait_of_unknown_length(make, transport, loss):
    trace = make(f"0 10 11 ContentionStart {LOCK}\n 40 {loss} Count=1", transport)
    locks = trace.report("locks")
    assert (locks["count"], locks["unknown_length"], locks["total_ms"]) == (1, 1, 0)
    assert "Shop!Shop.Stock.Reserve()" in locks["stacks"][0]["stack"] and findings(trace) == ""
    assert "1 wait of unknown length" in output("report", trace.path, "locks")
    log = fly(trace, "lock-wait=500ms")
    assert "Traces written: 0" in log and "Lock waits: 0; and 1 of unknown length." in log
    assert [file.report("locks")["count"] for file in rotate(trace, "300ms")] == [1, 0, 0, 0]


@pytest.mark.parametrize("loss", ["0 0 Lost Source=CPU~samples", "0 0 Lost Source=perf~events",
                                  "10 0 Lost Source=method~names", "20 0 Lost Source=runtime~events"])
def test_loss_that_cannot_hide_the_stop_leaves_the_wait_alone(make, loss):
    trace = make(f"0 10 11 ContentionStart {LOCK}\n 40 {loss} Count=1\n 700 10 11 ContentionStop")
    locks = trace.report("locks")
    assert (locks["count"], locks["unknown_length"], locks["total_ms"]) == (1, 0, 700)


def test_a_second_start_shows_that_a_stop_is_missing(make):
    locks = make(f"""0 10 11 ContentionStart {LOCK}
        500 10 11 ContentionStart {LOCK}
        530 10 11 ContentionStop""").report("locks")
    assert (locks["count"], locks["unknown_length"], locks["total_ms"]) == (2, 1, 30)


def test_a_wait_lasts_until_its_process_is_killed(make):
    assert make(f"100 10 11 ContentionStart {LOCK}\n 600 10 0 ProcessExit").report("locks")["total_ms"] == 500


def test_a_pause_ends_when_the_restart_begins(make):
    gc = make(pause(100, 130) + pause(200, 210, number=2)).report("gc")
    assert (gc["count"], gc["total_pause_ms"], gc["by_generation"]) == (2, 40, [0, 2, 0])
    assert [(p["pause_ms"], p["suspend_ms"]) for p in gc["pauses"]] == [(30, 1), (10, 1)]


def test_a_suspension_that_is_not_for_the_gc_neither_is_nor_ends_a_pause(make):
    """The tiered compiler has the threads stopped when the GC asks, so the GC has to wait for its restart."""
    trace = make("""100 10 12 GCSuspendEEBegin Reason=0
        101 10 12 GCSuspendEEEnd
        110 10 11 GCSuspendEEBegin Reason=1
        120 10 12 GCRestartEEBegin
        121 10 12 GCRestartEEEnd
        125 10 11 GCSuspendEEEnd
        126 10 11 GCStart Count=1
        190 10 11 GCRestartEEBegin
        191 10 11 GCRestartEEEnd""")
    assert trace.report("gc")["total_pause_ms"] == 80
    log = fly(trace, "gc-pause=70ms")
    assert "GC pauses: 1, 80.0 ms in all" in log and "Traces written: 1" in log


def test_a_pause_that_is_asked_for_during_another_follows_it(make):
    gc = make(pause(100, 130) + """120 10 12 GCSuspendEEBegin Reason=6
        135 10 12 GCSuspendEEEnd
        150 10 12 GCRestartEEBegin
        151 10 12 GCRestartEEEnd""").report("gc")
    assert [(p["pause_ms"], p["background"]) for p in gc["pauses"]] == [(30, False), (20, True)]


def test_a_pause_whose_end_was_lost_has_no_length(make):
    trace = make("""100 10 11 GCSuspendEEBegin Reason=1
        101 10 11 GCSuspendEEEnd
        102 10 11 GCStart Count=1
        140 10 0 Lost Source=runtime~events Count=9
        800 10 11 GCRestartEEBegin
    """ + pause(900, 905, number=3))
    gc = trace.report("gc")
    assert (gc["count"], gc["total_pause_ms"], gc["pauses_of_unknown_length"], len(gc["pauses"])) == (2, 5, 1, 1)
    assert "1 pause of unknown length" in output("report", trace.path, "gc")
    assert "Traces written: 0" in fly(trace, "gc-pause=200ms")


def test_the_next_pause_shows_that_the_end_of_a_pause_is_missing(make):
    gc = make("""100 10 11 GCSuspendEEBegin Reason=1
        101 10 11 GCSuspendEEEnd
        102 10 11 GCStart Count=1
    """ + pause(900, 906, tid=12, number=2)).report("gc")
    assert (gc["count"], gc["total_pause_ms"], gc["pauses_of_unknown_length"]) == (2, 5, 1)


def test_a_loss_during_a_pause_does_not_blame_the_gc_for_a_long_wait(make):
    trace = make("""0 10 12 SwitchIn
        100 10 11 GCSuspendEEBegin Reason=1
        110 10 12 SwitchOut @vmlinux!futex_wait @libc.so.6!pthread_cond_wait @libcoreclr.so!Wait @Shop!Shop.Work()
        120 10 0 Lost Source=runtime~events Count=9""")
    assert states(trace)[12]["running"] == 110 and "gc" not in states(trace)[12]


def test_a_trace_blames_the_memory_limit_only_if_it_was_reached(make, tmp_path):
    """A native lock fires the trigger when its wait ends, so the trace cannot reach back to the wait's start."""
    activity = "\n".join(f"{time} 10 12 ThreadName Name=busy" for time in range(0, 12000, 100))
    trace = make(f"""100 10 11 SwitchOut @vmlinux!futex_wait @libc.so.6!pthread_mutex_lock @Shop!Shop.Start()
        9000 10 11 SwitchIn
        {activity}""", end=12000)
    replay(trace.path, "collect-linux", "--flight-recorder", "1s", "--trigger", "lock-wait=500ms",
           "-o", tmp_path / "f.nettrace")
    written, = tmp_path.glob("f.*.nettrace")
    assert "into this trace" in output("report", written) and "134 MB" not in output("report", written)


def test_a_pause_that_outlasts_a_file_is_in_both(make):
    trace = make(pause(100, 2500), end=3000)
    reports = [file.report("gc") for file in rotate(trace, "200ms")]
    assert sum(bool(gc["pauses"]) for gc in reports) > 1 and sum(gc["count"] for gc in reports) == 1
    assert sum(gc["total_pause_ms"] for gc in reports) == trace.report("gc")["total_pause_ms"] == 2400
    assert {(p["number"], p["generation"], p["background"]) for gc in reports for p in gc["pauses"]} == {(1, 1, False)}


@pytest.fixture
def reused(make):
    return make("""0 10 10 ThreadName Name=first
        0 10 10 SwitchIn
        100 10 10 cpu PeriodNs=1000000 @Shop!Shop.First()
        200 10 11 GCSuspendEEBegin Reason=1
        300 10 0 ProcessExit
        310 10 10 cpu PeriodNs=1000000 @Shop!Shop.First()
        600 10 0 Process Name=other
        600 10 0 Runtime Version=8.0.0 EntryAssembly=Other Transport=stream
        600 10 10 ThreadName Name=second
        650 10 10 SwitchIn
        700 10 10 cpu PeriodNs=1000000 @Other!Other.Second()
        800 10 11 GCRestartEEBegin""")


def test_two_processes_with_one_pid_are_two_rows(reused):
    assert [(p["pid"], p["entry_assembly"], p["start_ms"], p["end_ms"]) for p in reused.report()["processes"]] == [
        (10, "Shop", 0, 300), (10, "Other", 600, None)]
    text = output("report", reused.path)
    assert "Process 10 (shop): Shop on" in text and "Process 10 (other), which took that id after 600 ms: Other" in text
    rows = {(t["name"], t["process_start_ms"], t["running_ms"], t["runnable_ms"])
            for t in reused.report("threads", "--thread", 10)}
    assert rows == {("first", 0, 300, 0), ("second", 600, 350, 50)}
    assert reused.report("gc")["total_pause_ms"] == 0


def test_two_processes_with_one_pid_stay_apart_in_the_agent_and_in_exports(reused, tmp_path):
    replay(reused.path, "agent", "--output-dir", tmp_path / "out")
    assert {file.name.split(".")[0]: read_pprof(file).samples for file in (tmp_path / "out").glob("*.cpu.*")} == {
        "Shop": [(["Shop!Shop.First()"], 2_000_000)], "Other": [(["Other!Other.Second()"], 1_000_000)]}
    output("convert", reused.path, "-o", tmp_path / "t.chromium.json")
    named = [e for e in json.loads((tmp_path / "t.chromium.json").read_text())["traceEvents"]
             if e["name"] == "process_name"]
    assert [e["args"]["name"] for e in named] == ["shop", "other"] and len({e["pid"] for e in named}) == 2


def test_an_exec_is_no_new_process(make):
    assert [p["name"] for p in make("500 10 0 Process Name=next").report()["processes"]] == ["next"]


SWITCHES = f"""0 10 11 SwitchIn
    0 10 12 AlreadyWaiting {SLEEP}
    0 10 13 AlreadyWaiting {SLEEP}
    50 10 13 Wakeup
    60 10 13 SwitchIn
    70 10 13 SwitchOut {SLEEP}
    500 10 11 SwitchOut {SLEEP}
"""


def test_thread_states_without_loss(make):
    assert states(make(SWITCHES)) == {11: {"running": 500, "sleep": 500}, 12: {"sleep": 1000},
                                      13: {"running": 10, "runnable": 10, "sleep": 980}}


def test_lost_switches_leave_unknown_what_no_wake_up_would_show(make):
    trace = make(SWITCHES + "300 0 0 Lost Source=context~switches Count=5")
    assert states(trace) == {11: {"unknown": 500, "sleep": 500}, 12: {"sleep": 1000},
                             13: {"running": 10, "runnable": 10, "sleep": 980}}
    assert "A state is unknown where" in output("report", trace.path, "threads")


def test_with_wake_ups_lost_too_a_blocked_thread_may_have_run(make):
    trace = make(SWITCHES + """300 0 0 Lost Source=context~switches Count=5
        300 0 0 Lost Source=wake-ups~(of~any~process) Count=5""")
    assert states(trace)[12] == {"unknown": 1000} and states(trace)[11] == {"unknown": 500, "sleep": 500}


def test_a_thread_of_which_nothing_is_known_is_not_running(make):
    trace = make(SWITCHES + """0 10 14 ThreadName Name=silent
        400 10 15 cpu PeriodNs=1000000 @Shop!Shop.Spin()""")
    assert (states(trace)[14], states(trace)[15]) == ({"unknown": 1000}, {"running": 1000})


def test_a_native_lock_that_the_tracing_thread_holds_is_not_the_apps(make):
    native = "@vmlinux!futex_wait @libc.so.6!pthread_mutex_lock @libcoreclr.so!Load @Shop!Shop.Start()"
    trace = make(f"""0 10 12 ThreadName Name=.NET~EventPipe
        0 10 11 SwitchOut {native}
        300 10 11 Wakeup WakerPid=10 WakerTid=12
        300 10 11 SwitchIn
        400 10 11 SwitchOut {native}
        420 10 11 Wakeup WakerPid=10 WakerTid=13
        420 10 11 SwitchIn""")
    assert states(trace)[11] == {"tracing": 300, "lock": 20, "running": 680}
    assert trace.report("locks")["total_ms"] == 20 and "Traces written: 0" in fly(trace, "lock-wait=100ms")


def test_a_shared_cgroup_is_throttled_once_for_all_its_processes(make):
    quota = "Cgroup=/pod QuotaNs=50000000 PeriodNs=100000000"
    trace = make(SWITCHES + f"""0 20 0 Process Name=second
        0 30 0 Process Name=outsider
        0 10 0 Cgroup {quota}
        0 20 0 Cgroup {quota}
        200 20 0 Throttled Periods=2 ThrottledNs=60000000 {quota}
        700 20 0 Throttled Periods=1 ThrottledNs=30000000 {quota}""")
    text = "the cgroup /pod runs out of its quota of 0.50 CPUs in 3 periods of 100 ms, and is held back for 90.0 ms"
    assert text in findings(trace) and text in trace.report("--pid", 10)["findings"][0]["text"]
    assert trace.report("--pid", 30)["findings"] == []
    assert "held back for 30.0 ms" in rotate(trace, "500ms")[1].report("--pid", 10)["findings"][0]["text"]


def test_the_decoder_agrees_with_the_list_of_fields(make):
    trace = make("""100 10 11 GCAllocationTick AllocationAmount64=123456 TypeName=System.Byte[] @Shop!Shop.Load()
        200 10 11 ExceptionThrown ExceptionType=Shop.Refusal ExceptionMessage=no~stock @Shop!Shop.Sell()
        300 10 11 MethodJittingStarted
        307 10 11 MethodLoadVerbose MethodSize=55 MethodFlags=0x208 MethodNamespace=Shop MethodName=Pay
        400 10 11 ContentionStart LockOwnerThreadID=12
        450 10 11 ContentionStop""")
    assert trace.report("alloc")["types"] == [{"samples": 1, "bytes": 123456, "type": "System.Byte[]"}]
    assert trace.report("exceptions")["stacks"][0]["message"] == "no stock" and len(events(trace)) == 6
    (method,) = trace.report("jit")["methods"]
    assert [method[key] for key in ("name", "tier", "code_bytes", "compile_ms")] == ["Shop.Pay()", "tier 1", 55, 7]
    assert trace.report("locks")["stacks"][0]["released_by"][0]["tid"] == 12
