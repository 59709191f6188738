"""All of each thread's time is accounted for, under the right reason."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

import scenarios
from harness import App, Recorder, Trace, dntrace, figure, has, is_whole, record

THREADS = [("sleeper", "sleep", "Waits.Sleep()"), ("locker", "lock", "Waits.TakeLock()"), ("reader", "io", "Waits.ReadPipe(Stream)"),
           ("waiter", "wait", "Waits.WaitForTask()"), ("spinner", "gc", "Waits.SpinUntilStopped()")]


def by_tid(trace, *options):
    return {thread["tid"]: thread for thread in trace.report("threads", *options)}


def off_cpu(thread):
    return thread["runnable_ms"] + sum(thread["blocked_ms"].values())


def blocked_with(trace, tid, method, reason):
    """The milliseconds blocked with both that method and that reason; without `tid`, of all threads."""
    def add_up(node):
        return node["total"] if node.get("name") == f"[blocked: {reason}]" else sum(map(add_up, node["children"]))

    return add_up(trace.report("tree", "--view", "blocked", *(["--thread", tid] if tid else []), "--callees", method, "--min-percent", "0"))


@pytest.fixture(scope="module", params=["net10", "net9", "net8", "musl", "net10-inlined", "net8-inlined", "server-gc", "user-events"])
def waits(request, tmp_path_factory):
    """A sleep that ends during a collection is followed by a true wait for the GC. In the guest,
    where collections are slow, there are fewer of them so that this stays a small part."""
    slow = scenarios.slowness(request.param)
    return scenarios.run_on(request.param, scenarios.commands, tmp_path_factory.mktemp("waits"),
                            options=f"--profile thread-time --frequency {1000 // slow}",
                            before=["hold 1 1"], during=["waits", f"hold 10 {100 * slow}", f"pauses {20 // slow}"])


@pytest.mark.parametrize("thread, reason, method", THREADS)
def test_blocked_time_has_the_right_reason_and_method(waits, thread, reason, method):
    trace, results = waits
    blocked = sum(by_tid(trace)[results[thread]]["blocked_ms"].values())
    assert blocked > 50
    assert figure(thread, blocked_with(trace, results[thread], method, reason) / blocked) >= 0.9


def test_states_add_up_to_each_threads_lifetime(waits):
    trace, _ = waits
    born, died = ({e.tid: e.ms for e in trace.named("Dntrace", name)} for name in ("ThreadStart", "ThreadExit"))
    threads = by_tid(trace)
    assert set(threads) == set(born) | {e.tid for e in trace.named("Dntrace", "ThreadName")}
    end = trace.named("Dntrace", "End")[0].ms
    errors = [abs((thread["running_ms"] + off_cpu(thread)) / (died.get(tid, end) - born.get(tid, 0)) - 1) for tid, thread in threads.items()]
    assert figure("worst error", max(errors)) < 0.01


def test_collections_and_pauses_match_the_runtimes_own_counters(waits):
    trace, results = waits
    gc = trace.report("gc")
    assert gc["count"] == results["collections"] == sum(gc["by_generation"])
    assert abs(figure("pause ratio", gc["total_pause_ms"] * 1000 / results["paused_us"]) - 1) < 0.1
    forced = [pause for pause in gc["pauses"] if pause["reason"] == "Induced"]
    assert len(forced) in (4, 20) and {pause["generation"] for pause in forced} == {2}
    assert gc["percentiles_ms"]["max"] == max(pause["pause_ms"] for pause in gc["pauses"])
    for pause in forced:
        workers = pause["gc_threads"]
        assert 0 < pause["suspend_ms"] < pause["pause_ms"] and workers["running_ms"] > 0
        spent = workers["running_ms"] + workers["runnable_ms"] + workers["blocked_ms"]
        assert spent == pytest.approx(workers["count"] * pause["pause_ms"], rel=0.02)


def test_the_lock_report_names_the_waiter_and_the_releaser(waits):
    trace, results = waits
    worst = trace.report("locks")["stacks"][0]
    assert has(worst["stack"], "Waits.TakeLock()") and worst["released_by"][0]["tid"] == results["tid"]
    assert worst["total_ms"] == pytest.approx(by_tid(trace)[results["locker"]]["blocked_ms"]["lock"], rel=0.15)


def test_traceevent_computes_the_same_thread_time(waits):
    trace, _ = waits
    theirs, ours = trace.check("thread-time"), by_tid(trace)
    cpu, off = (sum(times.get(kind, 0) for tid, times in theirs.items() if tid and int(tid) in ours) for kind in ("CPU_TIME", "BLOCKED_TIME"))
    assert abs(figure("CPU ratio", cpu / sum(thread["running_ms"] for thread in ours.values())) - 1) < 0.05
    assert abs(figure("off-CPU ratio", off / sum(map(off_cpu, ours.values()))) - 1) < 0.05


@pytest.mark.parametrize("variant", ["net10", "net8", "musl"])
@pytest.mark.parametrize("server", ["0", "1"])
def test_waits_inside_the_allocator_are_for_the_gc(variant, server, path):
    with App(variant, env={"DOTNET_gcServer": server, "DOTNET_GCgen0size": "400000"}) as app:
        app.run("litter 300 20000")
        trace, _ = record(app, path, "--profile thread-time", "litter 1500 20000")
    shares = {reason: blocked_with(trace, None, "Waits.Litter(int)", reason) for reason in ("gc", "lock", "sleep", "wait", "other")}
    assert figure("gc", shares["gc"] / sum(shares.values())) >= 0.9, shares
    assert max(t["blocked_ms"]["gc"] for t in trace.report("threads") if t["name"] == ".NET EventPipe") < 0.1 * trace.report()["duration_ms"]
    assert "lock-contention" not in [finding["kind"] for finding in trace.report()["findings"]]


def test_no_rate_is_guessed_for_large_objects(app, path):
    trace, _ = record(app, path, "--profile thread-time", "litter 1000 2000000")
    (text,) = [finding["text"] for finding in trace.report()["findings"] if finding["kind"] == "allocation-pressure"]
    assert "Large objects cause" in text and "a second is allocated" not in text and "Waits.Litter(int)" in text


def check_against_schedstat(trace, answers):
    threads = by_tid(trace)
    for name in "t0", "t1", "t2":
        tid, running, runnable, _ = answers[name]
        assert runnable > running / 2, "the threads did contend"
        assert abs(figure("running", threads[tid]["running_ms"] * 1e6 / running) - 1) < 0.05
        assert abs(figure("runnable", threads[tid]["runnable_ms"] * 1e6 / runnable) - 1) < 0.05


@pytest.mark.skipif(not Path("/proc/self/schedstat").exists(), reason="this kernel has no schedstat")
def test_running_and_runnable_match_schedstat(app, path):
    check_against_schedstat(*record(app, path, "--profile thread-time", "contend 2000"))


def test_wake_ups_are_matched_when_the_recorder_is_in_a_container(tmp_path):
    arguments = {"variant": "net10", "transport": "stream", "options": "--profile thread-time", "during": ["contend 2000"]}
    output = subprocess.check_output(["unshare", "--pid", "--mount-proc", "--kill-child", sys.executable, "-B", scenarios.__file__,
                                      "commands", json.dumps(arguments)], cwd=tmp_path)
    trace, answers = Trace(tmp_path / "trace.nettrace"), json.loads(output)
    assert sum(e.tid == answers["t0"][0] for e in trace.named("Dntrace", "Wakeup")) > 20
    check_against_schedstat(trace, answers)


@pytest.mark.parametrize("variant", ["net10", "net8"])
def test_threads_that_never_wake_appear_with_their_stacks(variant, path):
    with App(variant) as app:
        tids = app.run("waits")
        app.run("sleeps 40")
        trace, _ = record(app, path, "--profile thread-time", "sleeps 100")
    duration = trace.report()["duration_ms"]
    for thread, reason, method in THREADS[2:4]:
        assert not [e for e in trace.named("Dntrace", "SwitchIn") if e.tid == tids[thread]]
        assert blocked_with(trace, tids[thread], method, reason) == pytest.approx(duration, rel=0.001)
        (wait,) = [e for e in trace.waits if e.tid == tids[thread]]
        assert has(wait.stack, method) and is_whole(wait.stack)
    names = {thread["name"]: thread for thread in trace.report("threads")}
    assert names[".NET Finalizer"]["blocked_ms"]["idle"] > 0.9 * duration


def test_who_woke_a_thread_is_recorded_for_the_target_only(app, path):
    trace, tids = record(app, path, "--profile thread-time", "waits", "hold 10 200")
    wakeups = trace.named("Dntrace", "Wakeup")
    assert {e.pid for e in wakeups} == {app.pid}
    assert sum(e.tid == tids["reader"] and e.fields["WakerTid"] == app.tid for e in wakeups) >= 9
    row = next(line for line in dntrace("report", path, "threads").stdout.splitlines() if " sleeper " in line)
    assert row.endswith("timer or device")


def test_wait_events_do_not_bring_in_other_verbose_events(app, path):
    trace, _ = record(app, path, "--profile thread-time", "waits", "hold 2 20", "deep 1")
    events = {name.split("/")[1] for name in trace.report()["events"]}
    assert "WaitHandleWaitStart" in events and "GCAllocationTick" not in events


def test_without_privilege_it_says_what_is_missing(path):
    if int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) != 2:
        pytest.skip("this needs kernel.perf_event_paranoid=2")
    powerless = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"]
    with App(wrapper=powerless) as app, Recorder(app.pid, path, "--profile", "thread-time", wrapper=powerless) as recorder:
        tids = {**app.run("waits"), **app.run("hold 5 100"), **app.run("split 300")}
        trace = recorder.stop()
    assert "Wake-ups are not recorded (they need root or CAP_PERFMON)" in trace.log
    assert any("Wake-ups" in note for note in trace.report()["notes"])
    assert any(has(e.stack, "Cpu.Heavy") and has(e.stack, "Program.Main") for e in trace.samples)
    assert blocked_with(trace, tids["locker"], "Waits.TakeLock()", "lock") > 400


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.full
@pytest.mark.plain
def test_cgroup_throttling_is_shown(version, tmp_path):
    trace, results = scenarios.run(scenarios.throttled, tmp_path, guest=True, version=version)
    (finding,) = [f for f in trace.report()["findings"] if f["kind"] == "cpu-throttling"]
    assert "quota of 0.30 CPUs" in finding["text"]
    assert 20 <= sum(e.fields["Periods"] for e in trace.named("Dntrace", "Throttled")) <= results["periods"]
    main = by_tid(trace)[results["tid"]]
    assert main["runnable_ms"] > main["running_ms"]
