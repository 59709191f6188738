"""`collect`: dotnet-trace's verb, with the runtime's own sampler and nothing from the kernel."""

import json
import signal
import subprocess

import pytest

from harness import CLR, DNTRACE, LAB, App, Process, Recorder, Trace, dntrace, fails, figure, has, share, tool


def samples(trace):
    return [e for e in trace.events if e.provider == "Microsoft-DotNETCore-SampleProfiler"]


@pytest.mark.parametrize("variant", ["net10", "net8"])
def test_samples_and_events_are_named(variant, path):
    with App(variant) as app:
        app.run("split 100")
        with Recorder(app.pid, path, verb="collect") as recorder:
            answers = {**app.run("waits"), **app.run("split 700"), **app.run("gc 3"), **app.run("sleeps 30")}
            trace = recorder.stop()
    main = [e for e in samples(trace) if e.tid == app.tid]
    assert figure("named", share(main, lambda e: has(e.stack, "Lab.Program.Main") and not has(e.stack, "[managed]"))) > 0.95
    assert any(has(e.stack, "Cpu.Split") for e in main) and any(has(e.stack, "Thread.Sleep") for e in main)
    assert len(trace.named(CLR, "GC/Start")) >= 3
    assert "Lab.Waits.Sleep" in dntrace("report", path, "topN", "--inclusive", "--view", "blocked", "--thread", "sleeper").stdout
    assert answers["sleeper"] in {e.tid for e in samples(trace)}


def test_stock_dotnet_trace_reads_it_and_format_converts(app, path):
    app.send("split 1500")
    assert dntrace("collect", "-p", app.pid, "--duration", "00:00:00:01", "--format", "Speedscope", "--buffersize", 64, "-o", path).returncode == 0
    frames = json.loads(path.with_name("trace.speedscope.json").read_text())["shared"]["frames"]
    assert any("Lab.Cpu.Split" in frame["name"] for frame in frames)
    assert "Cpu.Split" in subprocess.check_output([tool("dotnet-trace"), "report", path, "topN", "--inclusive", "-n", "20"], text=True)


@pytest.mark.smoke
def test_the_targets_exit_ends_it(app, path):
    with Recorder(app.pid, path, "--providers", "Lab", "--rundown", "false", verb="collect") as recorder:
        app.send("events 20")
        app.process.stdin.close()
        assert len(recorder.wait().named("Lab", "Numbered")) == 20


def test_a_small_buffer_loses_events_and_says_so(app, path):
    with Recorder(app.pid, path, "--providers", "Lab", "--buffersize", 1, verb="collect") as recorder:
        recorder.pause()
        app.run("events 100000")
        recorder.process.send_signal(signal.SIGCONT)
        summary = recorder.stop().report()
    assert summary["lost"]["runtime events"] > 50_000
    # At the stop, the runtime writes one event of its own, which may find the buffer still full.
    assert summary["events"]["Lab/Numbered"] + summary["lost"]["runtime events"] in (100_000, 100_001)


@pytest.mark.parametrize("apart", [False, True], ids=["beside", "in another pid namespace"])
def test_a_runtime_that_dials_is_caught_from_its_start(apart, path, tmp_path):
    port = tmp_path / "port"
    wrapper = ["unshare", "--pid", "--fork", "--kill-child", "--mount-proc"] if apart else []
    with Process([*wrapper, DNTRACE, "collect", "--diagnostic-port", port, "--providers", "Lab", "--profile", "dotnet-sampled-thread-time",
                  "-o", path], stderr=subprocess.PIPE) as recorder:
        assert f"DOTNET_DiagnosticPorts={port}" in recorder.process.stderr.readline()
        with Process([*LAB, "spin", 500], env={"DOTNET_DiagnosticPorts": str(port)}) as app:
            assert app.process.wait(60) == 0
        log = recorder.process.stderr.read()
        assert recorder.process.wait(60) == 0 and "the process ended" in log
    trace = Trace(path)
    assert [e.pid for e in trace.named("Lab", "A")] == [app.pid] and not port.exists()
    assert share([e for e in samples(trace) if has(e.stack, "Cpu.Spin")], lambda e: not has(e.stack, "!?")) > 0.95


def test_a_port_on_which_the_runtime_listens(path, tmp_path):
    with App(env={"TMPDIR": str(tmp_path)}) as app:
        (port,) = tmp_path.glob("dotnet-diagnostic-*")
        with Recorder(None, path, "--dport", f"{port},connect", "--providers", "Lab", verb="collect") as recorder:
            app.run("events 4")
            assert len(recorder.stop().named("Lab", "Numbered")) == 4


def test_a_runtime_that_waits_at_its_start_is_resumed_unless_we_are_told_not_to(path):
    with Process([*LAB, "exit", 6], env={"DOTNET_DefaultDiagnosticPortSuspend": "1"}) as app:
        assert dntrace("collect", "-p", app.pid, "--resume-runtime:false", "--rundown:false", "--duration", "200ms", "-o", path).returncode == 0
        assert app.process.poll() is None
        assert dntrace("collect", "-p", app.pid, "--providers", "Lab", "-o", path).returncode == 0
        assert app.process.wait(60) == 6
    assert len(Trace(path).named("Lab", "A")) == 1


def test_waiting_for_a_runtime_can_be_interrupted(path, tmp_path):
    with Process([DNTRACE, "collect", "--diagnostic-port", tmp_path / "port", "-o", path], stderr=subprocess.PIPE) as recorder:
        recorder.process.stderr.readline()
        recorder.process.send_signal(signal.SIGINT)
        assert recorder.process.wait(30) == 1
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("options, status, text", [
    ("", 3, "no process was given"),
    ("-p PID --profile cpu-sampling", 3, "is for 'collect-linux'"),
    ("-p PID --buffering-mode Block", 1, "needs .NET 11"),
    ("-p PID --buffering-mode Sometimes", 1, "Drop or Block"),
    ("--dsrouter android", 3, "--diagnostic-port"),
    ("-p PID --buffersize 0", 3, "at least 1"),
    ("-p PID --format pprof", 1, "nettrace, speedscope or chromium"),
    ("-p PID --show-child-io", 3, "goes with a command"),
    ("--diagnostic-port /no/such/socket,connect", 3, "there is no socket"),
    ("--diagnostic-port /tmp/x,sideways", 3, "PATH,listen or PATH,connect"),
])
def test_bad_options(app, path, options, status, text):
    fails(dntrace("collect", "-o", path, *options.replace("PID", str(app.pid)).split()), status, text)
