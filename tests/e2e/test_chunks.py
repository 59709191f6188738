"""Rotation, the flight recorder, and stopping at an event."""

import signal
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import CLR, App, Recorder, Trace, dntrace, fails, figure, has, share, wait_until


def numbered(path):
    return [Trace(file) for file in sorted(path.parent.glob(f"{path.stem}.[0-9]*{path.suffix}"))]


def is_finished(trace):
    return '"complete":true' in dntrace("report", trace.path, "--json").stdout


@pytest.mark.parametrize("limit", ["300ms", "100kB"])
def test_each_event_is_in_exactly_one_of_the_files(app, path, limit):
    app.warm("split 50")
    rounds = 0
    with Recorder(app.pid, path, "--rotate", limit, "--providers", "Lab", "--profile", "cpu-sampling") as recorder:
        while len(numbered(path)) < 12:
            app.run("events 500")
            app.run("split 60")
            rounds += 1
        log = recorder.stop().log
    files = numbered(path)
    assert f"Wrote {figure('files', len(files))} files" in log and not path.exists()
    assert [e.fields["Number"] for trace in files for e in trace.named("Lab", "Numbered")] == list(range(500)) * rounds
    for trace in files:
        assert trace.lost == 0 and {"pid": app.pid, "name": "dotnet"} in trace.contents["processes"]
        assert all(has(e.stack, "lab!Lab.Events.Numbered") for e in trace.named("Lab", "Numbered"))
        assert not any(has(e.stack, "[managed]") for e in trace.samples)
        summary = trace.report()
        assert summary["complete"] and summary["processes"][0]["entry_assembly"] == "Lab" and "cpu-sampling" in summary["profiles"]
    assert share(files, lambda trace: any(has(e.stack, "Cpu.Heavy") for e in trace.samples)) > 0.5
    if limit == "100kB":
        assert all(100_000 <= trace.path.stat().st_size < 110_000 for trace in files[:-1])


def test_a_wait_that_spans_files_is_in_each(app, path):
    app.run("waits")
    app.run("hold 1 10")
    with Recorder(app.pid, path, "--rotate", "500ms", "--profile", "thread-time") as recorder:
        locker = app.run("hold 1 2400")["locker"]
        recorder.stop()
    files = numbered(path)
    waited = [sum(t["blocked_ms"].get("lock", 0) for t in trace.report("threads") if t["tid"] == locker) for trace in files]
    assert sum(waited) == pytest.approx(2400, rel=0.1)
    middle = files[2]
    assert waited[2] == pytest.approx(middle.report()["duration_ms"], rel=0.01)
    assert not middle.named(CLR, "Contention/Start")
    assert "Waits.TakeLock" in dntrace("report", middle.path, "locks").stdout
    assert any(e.tid == locker and has(e.stack, "Waits.TakeLock") for e in middle.waits)


@pytest.mark.plain
def test_keep_removes_the_oldest_and_a_restart_overwrites_nothing(app, path):
    bystanders = [path.with_name(name) for name in ("trace.nettrace", "trace.0001.nettrace.bak", "trace.12.nettrace", "other.0001.nettrace")]
    for file in bystanders:
        file.write_text("precious")
    options = ["collect-linux", "-p", app.pid, "-o", path, "--rotate", "200ms", "--duration", "1500ms"]
    assert dntrace(*options, "--keep", 3).returncode == 0
    first = {file: file.read_bytes() for file in path.parent.glob("trace.????.nettrace")}
    assert len(first) == 3 and min(first).name != "trace.0001.nettrace"
    assert dntrace(*options).returncode == 0
    assert all(file.read_bytes() == contents for file, contents in first.items())
    assert all(file.read_text() == "precious" for file in bystanders)


MISHAPS = {
    "lock": ("lock-wait=500ms", "hold 1 1500", "waited over 500 ms for a lock in Lab!Lab.Waits.TakeLock"),
    "exception": ("exception=InvalidOperationException", "throw 10", "threw System.InvalidOperationException in Lab!Lab.Events.Throw"),
    "unhandled": ("exit", "crash 0", "ended"),
    "segfault": ("exit", "crash 1", "ended"),
}


@pytest.fixture(scope="module")
def flights(tmp_path_factory):
    """A minute of calm, with a numbered event in each second, and then one mishap. They share the minute."""
    def fly(name, path):
        trigger, command, _ = MISHAPS[name]
        with App() as app:
            app.run("waits")
            with Recorder(app.pid, path, "--flight-recorder", "10s", "--trigger", trigger, "--profile", "thread-time", "--providers", "Lab") as recorder:
                for second in range(1, 61):
                    app.run(f"events {second}")
                    app.run("hold 1 20")
                    time.sleep(0.97)
                assert not numbered(path)
                app.send(command)
                if trigger == "exit":
                    return recorder.wait().log
                app.answer()
                app.run("sleeps 1")
                wait_until(lambda: numbered(path) and is_finished(numbered(path)[0]), "the trace is written")
                time.sleep(3)
                return recorder.stop().log

    paths = {name: tmp_path_factory.mktemp(name) / "trace.nettrace" for name in MISHAPS}
    with ThreadPoolExecutor(len(paths)) as pool:
        return {name: (log, numbered(paths[name])) for name, log in zip(paths, pool.map(fly, paths, paths.values()))}


@pytest.mark.parametrize("name, provider, event, method", [
    ("lock", CLR, "Contention/Start", "Waits.TakeLock"),
    ("exception", CLR, "Exception/Start", "Events.Throw"),
    ("unhandled", "signal", "signal_deliver", "Mishaps.Crash"),
    ("segfault", "signal", "signal_deliver", "Mishaps.Crash"),
])
@pytest.mark.plain
@pytest.mark.full
def test_a_mishap_after_a_calm_minute_gives_one_trace(flights, name, provider, event, method):
    log, (trace,) = flights[name]
    guilty = [e for e in trace.named(provider, event) if has(e.stack, method)][-1]
    assert 10 <= figure("seconds before it", guilty.ms / 1000) < 14
    sizes = [e.fields["Number"] for e in trace.named("Lab", "Numbered")]
    first = sizes.index(0)
    seconds = range(61 - sizes.count(0), 61)
    assert len(seconds) >= 8 and sizes[first:] == [number for second in seconds for number in range(second)]
    assert MISHAPS[name][2] in log and any(MISHAPS[name][2] in note for note in trace.report()["notes"])
    assert trace.report()["complete"] and trace.lost == 0
    if name in ("lock", "exception"):
        assert trace.named("Lab", "B"), "it holds a little of what followed"


@pytest.mark.smoke
def test_sigusr1_writes_a_trace_each_time_and_triggers_have_to_rest(app, path):
    with Recorder(app.pid, path, "--flight-recorder", "2s", "--trigger", "exception", "--providers", "Lab") as recorder:
        for count, act in enumerate([lambda: app.run("throw 5"), lambda: recorder.process.send_signal(signal.SIGUSR1)], 1):
            app.run(f"events {count}")
            act()
            wait_until(lambda: len(numbered(path)) == count and is_finished(numbered(path)[-1]), "a trace is written")
            app.run("throw 5")
            time.sleep(1)
        log = recorder.stop().log
    first, second = numbered(path)
    assert "Traces written: 2. Triggers that came too soon after another: 2." in log
    assert first.named("Lab", "Numbered") and "SIGUSR1" in second.report()["notes"][-1]


@pytest.mark.parametrize("trigger, harmless, harmful, text", [
    ("gc-pause=20ms", "sleeps 1", "stall 5000000", "for a GC"),
    ("cpu=30%:1s", "split 200", "split 2500", "used over 30% of a CPU"),
    ("event=Lab/Numbered:Number>5,Text~Gr*7", "events 7", "events 8", "wrote Lab/Numbered in Lab!Lab.LabSource.Numbered"),
    ("exception=System.Invalid*", "gc 1", "throw 9", "threw System.InvalidOperationException"),
    ("lock-wait>300ms", "hold 1 50", "hold 1 600000", "waited over 300 ms"),
])
def test_each_trigger_fires_for_its_own_cause_alone(app, path, trigger, harmless, harmful, text):
    app.run("waits")
    with Recorder(app.pid, path, "--flight-recorder", "5s", "--trigger", trigger, "--providers", "Lab") as recorder:
        app.run(harmless)
        assert "Traces written: 0" in recorder.stop().log
    with Recorder(app.pid, path, "--flight-recorder", "5s", "--trigger", trigger, "--providers", "Lab") as recorder:
        app.send(harmful)
        if "600000" in harmful:  # a deadlock has no end to wait for
            time.sleep(1.5)
        else:
            app.answer()
        assert text in recorder.stop().log
    (trace,) = numbered(path)
    assert text in trace.report()["notes"][-1]


@pytest.mark.parametrize("verb", ["collect", "collect-linux"])
def test_a_stopping_event(app, path, verb):
    with Recorder(app.pid, path, "--providers", "Lab", "--stopping-event-provider-name", "lab", "--stopping-event-event-name", "Request/Start",
                  "--stopping-event-payload-filter", "Number:3", verb=verb) as recorder:
        app.run("events 5")
        app.run("requests 3")
        time.sleep(1.5)
        assert recorder.process.poll() is None
        app.run("requests 4")
        trace = recorder.wait()
    assert "the stopping event came" in trace.log and len(trace.named("Lab", "Request/Start")) == 7


def test_a_filter_on_a_field_that_does_not_exist_is_pointed_out(app, path):
    with Recorder(app.pid, path, "--providers", "Lab", "--flight-recorder", "1s", "--trigger", "event=Lab/A:Rund=1") as recorder:
        app.run("sleeps 2")
        assert "Lab/A has no field Rund" in recorder.stop().log


@pytest.mark.parametrize("options, status, text", [
    ("--rotate 10", 1, "100MB or 10m"),
    ("--rotate 1kB", 3, "at least"),
    ("--rotate 1m --flight-recorder 1m", 3, "cannot be combined"),
    ("--rotate 1m --format perf", 3, "always NetTrace"),
    ("--rotate 1m -o -", 3, "name of a file"),
    ("--rotate 1m -o /no/such/directory/t", 2, "cannot write"),
    ("--flight-recorder 1m -o /no/such/directory/t", 2, "cannot write"),
    ("--keep 3", 3, "--keep needs"),
    ("--trigger exit", 3, "go with --flight-recorder"),
    ("--flight-recorder 1m --trigger slow", 3, "there is no trigger"),
    ("--flight-recorder 1m --trigger cpu=80", 3, "as in cpu=80%:10s"),
    ("--flight-recorder 1m --trigger event=Lab/A", 3, "which is not recorded"),
    ("--flight-recorder 1m --providers Lab --trigger event=Lab/A:Round>many", 3, "needs a number"),
    ("--stopping-event-event-name A", 3, "needs its provider"),
    ("--providers Lab --stopping-event-provider-name Lab --stopping-event-event-name A --stopping-event-payload-filter a:b:c", 3, "field:value"),
])
def test_bad_options(app, path, options, status, text):
    fails(dntrace("collect-linux", "-p", app.pid, "-o", path, "--duration", "100ms", *options.split()), status, text)
    assert not list(path.parent.iterdir())
