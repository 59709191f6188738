"""CPU samples and switches: names, weights and threads."""

import subprocess
from collections import Counter

import pytest

from harness import App, Process, Recorder, Trace, dntrace, figure, has, record, share


@pytest.mark.parametrize("variant", ["net10", "net8"])
def test_a_warm_app_splits_seventy_thirty(variant, path):
    with App(variant) as app:
        app.warm("split 300")
        trace, answers = record(app, path, "--profile cpu-sampling", "split 3000")
    heavy = figure("heavy", share(trace.samples, lambda e: has(e.stack, "lab!Lab.Cpu.Heavy(int)")))
    light = figure("light", share(trace.samples, lambda e: has(e.stack, "lab!Lab.Cpu.Light(int)")))
    assert abs(heavy - 0.7) < 0.05 and abs(light - 0.3) < 0.05
    assert abs(figure("samples per ms of CPU time", len(trace.samples) / answers["cpu_ms"]) - 1) < 0.1
    assert "CPU samples  cpu-c" in trace.log

    top = dntrace("report", path, "topN", "-n", "2").stdout.splitlines()
    assert "Lab!Lab.Cpu.Heavy(int)" in top[1] and "Lab!Lab.Cpu.Light(int)" in top[2]
    assert float(top[1].split()[-2].rstrip("%")) == pytest.approx(100 * heavy, abs=0.5)


@pytest.mark.parametrize("frequency", [200, 4000])
def test_perfview_gets_milliseconds_at_any_frequency(app, path, frequency):
    app.run("split 100")
    trace, answers = record(app, path, f"--profile cpu-sampling --frequency {frequency}", "split 1000")
    assert len(trace.samples) == pytest.approx(answers["cpu_ms"] * frequency / 1000, rel=0.1)
    assert sum(e.fields["Value"] for e in trace.samples) == pytest.approx(answers["cpu_ms"], rel=0.1)


def test_threads_from_before_and_after_the_attach_all_appear(app, path):
    before = app.run("threads 8")["tids"]
    trace, answers = record(app, path, "--profile thread-time", "threads 8", "sleeps 200")
    for events in trace.samples, trace.waits:
        assert set(before + answers["tids"]) <= {e.tid for e in events if has(e.stack, "Cpu.StartThreads")}
    names = {e.tid: e.fields["Name"] for e in trace.named("Dntrace", "ThreadName")}
    assert [names[tid] for tid in before + answers["tids"]] == [f"worker {i}" for i in range(8)] * 2


def test_threads_born_during_the_attach_are_neither_missed_nor_doubled(app, path):
    app.run("churn")
    app.run("sleeps 60")
    # Many events make the attach slow enough for threads to be born in it.
    trace, _ = record(app, path, "--profile thread-time --perf-events timer:timer_*,signal:* --no-stacks *", "sleeps 100")
    starts = trace.named("Dntrace", "ThreadStart")
    assert starts[-1].ms > trace.events[-1].ms - 200, "the line of threads was followed to the end"
    assert max(Counter(e.tid for e in starts).values()) == 1
    states = {}
    for event in trace.events:
        if event.name in ("SwitchIn", "SwitchOut"):
            assert states.get(event.tid) != event.name
            states[event.tid] = event.name
    assert trace.lost == 0


def test_cswitch_carries_the_time_off_the_cpu(app, path):
    app.run("sleeps 1")
    trace, _ = record(app, path, "--profile thread-time", "sleeps 50")
    sleeps = [e for e in trace.waits if has(e.stack, "Thread.Sleep") and has(e.stack, "AroundSleeps")]
    assert sum(e.fields["Value"] >= 4_000_000 for e in sleeps) == 50
    begun, waiting = 0, set()
    for event in trace.events:
        # An AlreadyWaiting may only bring the stack of a wait that has begun.
        if event.name == "SwitchOut" or event.name == "AlreadyWaiting" and event.tid not in waiting:
            begun += 1
            waiting.add(event.tid)
        elif event.name == "cswitch":
            waiting.discard(event.tid)
    # A cswitch of no length ends no wait: it tells PerfView which thread a CPU has.
    assert begun == sum(e.fields["Value"] > 0 for e in trace.waits)


def test_native_and_kernel_frames_are_named(path):
    with Process(["dd", "if=/dev/urandom", "of=/dev/null"]) as target:
        result = dntrace("collect-linux", "-p", target.pid, "--duration", "500ms", "-o", path)
    assert result.returncode == 0 and "is not a .NET process; recording kernel events only" in result.stderr
    samples = Trace(path).samples
    assert share(samples, lambda e: has(e.stack, "vmlinux!vfs_read") and has(e.stack, "libc.so.6!read")) > 0.3


def test_an_app_in_a_container_has_the_hosts_thread_ids_and_clock(path):
    wrapper = ["unshare", "--pid", "--mount-proc", "--time", "--monotonic", "5000", "--boottime", "7000", "--kill-child"]
    with App(wrapper=wrapper, env={"TMPDIR": str(path.parent)}) as app:
        pid = int(subprocess.check_output(["ps", "-o", "pid=", "--ppid", str(app.pid)]))
        with Recorder(pid, path, "--providers", "Lab", "--profile", "thread-time") as recorder:
            app.run("sleeps 20")
            trace = recorder.stop()
    assert app.tid == 1
    pairs = list(zip(trace.named("Lab", "A"), trace.named("Lab", "B")))
    assert len(pairs) == 20 and {a.tid for a, _ in pairs} == {pid}
    assert all(any(a.ms < e.ms < b.ms and e.tid == pid and has(e.stack, "AroundSleeps") for e in trace.waits)
               for a, b in pairs)
