"""Every way for a recording to end leaves a readable file and an unharmed target."""

import os
import re
import resource
import signal
import stat
import subprocess
import time

import pytest

import scenarios
from harness import DNTRACE, VARIANTS, App, Process, Recorder, Terminal, dntrace, figure, has, is_whole, managed, need_app, share, wait_until


@pytest.mark.parametrize("setting", ["net10", "net8", "user-events"])
def test_killing_the_recorder_leaves_a_file_and_no_session(setting, tmp_path):
    trace, results = scenarios.run_on(setting, scenarios.kill, tmp_path, victim="recorder")
    assert results["sessions"] > 0 and bool(results["tracepoints"]) == (setting == "user-events")
    assert results["enabled"] == 0
    assert len(trace.named("Lab", "A")) == 1
    assert sum(has(e.stack, "lab!Lab.Cpu.Heavy(int)") for e in trace.samples) > 100
    assert not trace.named("Dntrace", "End")
    report = dntrace("report", trace.path, "topN")
    assert "Lab.Cpu." in report.stdout and "incomplete" in report.stderr


@pytest.mark.parametrize("setting", ["net10", "net8", "no-wx", "user-events"])
def test_a_killed_target_keeps_exact_named_stacks(setting, tmp_path):
    trace, results = scenarios.run_on(setting, scenarios.kill, tmp_path, victim="target")
    assert "the process ended" in results["log"] and "was killed" in results["log"]
    assert results["left"] == []
    (marker,) = trace.named("Lab", "A")
    last = [e for e in trace.samples if e.ms > marker.ms + 100 and e.tid == marker.tid and has(e.stack, "lab!")]
    assert figure("ms recorded after the marker", last[-1].ms - marker.ms) > 1800
    assert figure("exact", share(last, lambda e: is_whole(e.stack) and has(e.stack, "Cpu.Split") and has(e.stack, "Program.Main"))) >= 0.99


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGQUIT, signal.SIGHUP])
def test_signals_finish_the_file(app, path, number):
    with Recorder(app.pid, path, "--providers", "Lab") as recorder:
        app.run("events 10")
        recorder.process.send_signal(number)
        trace = recorder.stop(number)
    assert len(trace.named("Lab", "Numbered")) == 10 and trace.named("Dntrace", "End")
    assert re.search(r"10 +Lab/Numbered", trace.log) and "Lost: nothing" in trace.log
    assert app.run("enabled")["enabled"] == 0
    assert stat.S_IMODE(path.stat().st_mode) == 0o600


@pytest.mark.smoke
def test_the_targets_exit_ends_it_with_its_last_events(app, path):
    with Recorder(app.pid, path, "--providers", "Lab") as recorder:
        app.send("events 500")
        app.process.stdin.close()
        trace = recorder.wait()
    assert len(trace.named("Lab", "Numbered")) == 500
    assert "the process ended" in trace.log and "was killed" not in trace.log


def test_a_terminal_shows_status_and_enter_stops(app, path):
    with Terminal("collect-linux", "-p", app.pid, "-o", path) as terminal:
        app.run("split 200")
        terminal.read_until(r"\[00:00:00:\d\d\]  [1-9][\d,]* events, [\d.]+ kB, 0 lost", meanwhile=lambda: app.run("split 20"))
        terminal.type(b"\n")
        terminal.read_until("Wrote")
        assert terminal.wait() == 0 and "Enter was pressed" in terminal.screen


def test_a_target_that_is_stopped_meanwhile_does_not_hang_us(app, path):
    with Recorder(app.pid, path, "--providers", "Lab", "--profile", "cpu-sampling") as recorder:
        app.run("split 500")
        app.process.send_signal(signal.SIGSTOP)
        trace = recorder.stop()
    app.process.send_signal(signal.SIGCONT)
    assert "killed or stopped" in trace.log and any(has(e.stack, "Cpu.Heavy") for e in trace.samples)
    wait_until(lambda: not app.session_count(), "the sessions have ended")
    assert app.run("enabled")["enabled"] == 0


def test_a_full_disk_leaves_what_was_written(app, path):
    limit = lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (300_000, 300_000))
    with Recorder(app.pid, path, "--providers", "Lab", preexec_fn=limit) as recorder:
        app.run("events 100")
        wait_until(lambda: path.stat().st_size > 4000, "the first events are written")
        app.run("events 100000")
        trace = recorder.wait(status=2)
    assert "cannot write" in trace.log and "holds the first" in trace.log
    assert len(trace.named("Lab", "Numbered")) >= 100
    assert app.run("enabled")["enabled"] == 0


def test_the_trace_can_go_through_a_pipe(app):
    app.send("split 1000")
    with Process([DNTRACE, "collect-linux", "-p", app.pid, "--duration", "500ms", "-o", "-"], stdout=subprocess.PIPE) as recorder:
        report = dntrace("report", "-", "topN", "--inclusive", "-n", "40", stdin=recorder.process.stdout)
    assert "Lab.Cpu.Heavy" in report.stdout and report.stderr == ""


@pytest.mark.plain
@pytest.mark.full
def test_a_hundred_attaches_leave_the_target_as_it_was(app, path):
    def attach():
        assert dntrace("collect-linux", "-p", app.pid, "--providers", "Lab", "--duration", "1ms", "-o", path).returncode == 0
        wait_until(lambda: not app.session_count(), "the sessions have ended")
        return len(os.listdir(f"/proc/{app.pid}/fd"))

    descriptors = [attach() for _ in range(100)]
    assert descriptors[-1] <= descriptors[1] and app.run("split 50")["cpu_ms"] > 0
    assert app.run("enabled")["enabled"] == 0


@pytest.mark.parametrize("variant", ["net10", "net8", "single-file"])
@pytest.mark.plain
@pytest.mark.full
def test_attaching_at_any_moment_of_a_short_life_does_no_harm(variant, path):
    """A runtime that ends while we attach writes to our first stream, with a lock held that our next command needs."""
    command = VARIANTS[variant][0]
    need_app(command[-1].parent.name)
    for delay in range(0, 60, 2):
        with Process([*command, "exit", 0]) as app:
            time.sleep(delay / 1000)
            assert "does not answer" not in dntrace("collect", "-p", app.pid, "--profile", "dotnet-common", "-o", path).stderr
            assert app.process.wait(60) == 0, delay


@pytest.mark.parametrize("variant", ["net10", "net8"])
@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_a_runtime_that_waits_at_its_start_is_not_crashed(variant, ending, path):
    """Stopping a session there makes it crash later, once it is resumed."""
    need_app(VARIANTS[variant][0][-1].parent.name)
    with Process([*VARIANTS[variant][0], "spin", 300], env={"DOTNET_DefaultDiagnosticPortSuspend": "1"}) as app:
        with Recorder(app.pid, path, "--resume-runtime:false", "--providers", "Lab", "--profile", "dotnet-sampled-thread-time",
                      verb="collect") as recorder:
            recorder.process.send_signal(ending)
            recorder.process.wait()
        time.sleep(1)
        assert dntrace("collect", "-p", app.pid, "-o", path).returncode == 0
        assert app.process.wait(60) == 0


@pytest.mark.parametrize("variant", ["net10", "net9", "net8"])
@pytest.mark.parametrize("natively", [0, 1])
def test_a_method_that_crashes_as_soon_as_it_is_compiled_is_named(variant, natively, path):
    """The event that would have named it dies with the process."""
    with App(variant) as app, Recorder(app.pid, path, "--perf-events", "fatal-signals") as recorder:
        app.run("sleeps 100")
        app.send(f"crash {natively}")
        trace = recorder.wait()
    assert managed(trace.named("signal", "signal_deliver")[0].stack)[-3:] == ["Lab.Mishaps.Crash", "Lab.Program.Run", "Lab.Program.Main"]
