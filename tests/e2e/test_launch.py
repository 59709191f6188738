"""`-- COMMAND`: recorded from its first instruction, with its children, and otherwise left alone."""

import os
import signal
import subprocess
import time
from pathlib import Path

import pytest

import scenarios
from harness import (DNTRACE, LAB, VARIANTS, Process, Recorder, Terminal, Trace, dntrace, fails, figure, has, is_whole,
                     need_app, share, wait_until)


def launch(path, *command, verb="collect-linux", options=("--providers", "Lab"), **more):
    return dntrace(verb, "-o", path, *options, "--", *command, **more)


def count(path, event):
    return Trace(path).report()["events"].get(event, 0)


@pytest.mark.plain
@pytest.mark.full
def test_an_event_written_first_thing_is_caught_every_time(path):
    caught = 0
    for _ in range(50):
        assert launch(path, *LAB, "exit", 0).returncode == 0
        caught += count(path, "Lab/A")
    assert figure("caught", caught) == 50
    assert [e.fields for e in Trace(path).named("Lab", "A")] == [{"Round": 0}]


@pytest.mark.parametrize("verb", ["collect-linux", "collect"])
@pytest.mark.parametrize("variant", ["net10", "net8", "single-file", "aot"])
def test_every_kind_of_app_is_caught_and_its_code_returned(variant, verb, path):
    command = VARIANTS[variant][0]
    need_app(command[-1].parent.name)
    result = launch(path, *command, "exit", 42, verb=verb)
    assert result.returncode == 42 and "[ERROR]" not in result.stderr
    (event,) = Trace(path).named("Lab", "A")
    assert has(event.stack, "Brief") or variant == "aot"


@pytest.mark.parametrize("setting", ["net10", "user-events"])
def test_a_child_is_recorded_and_does_not_hang(setting, tmp_path):
    trace, results = scenarios.run_on(setting, scenarios.launched, tmp_path)
    assert results["status"] == 7, results["log"]
    parent, child = trace.named("Lab", "A")
    assert (parent.fields["Round"], child.fields["Round"]) == (1, 7) and parent.pid != child.pid
    assert has(child.stack, "lab!Lab.Brief.Run")
    assert {e.fields["Transport"] for e in trace.named("Dntrace", "Runtime")} == {"stream" if setting == "net10" else setting}


@pytest.mark.smoke
def test_start_up_has_whole_named_stacks(path):
    assert launch(path, "sh", "-c", 'true; "$@"; true', "sh", *LAB, "spin", 500, options=()).returncode == 0
    trace = Trace(path)
    assert any(has(e.stack, "ld-linux") for e in trace.samples) and any(has(e.stack, "libhostfxr") for e in trace.samples)
    assert figure("whole", share(trace.samples, lambda e: is_whole(e.stack))) > 0.9
    assert share([e for e in trace.samples if has(e.stack, "lab!")], lambda e: has(e.stack, "Lab.Program.Main")) > 0.98
    assert {"sh", "dotnet"} <= {process["name"] for process in trace.contents["processes"]}


def test_stacks_in_the_dynamic_loader_reach_its_entry(path):
    dntrace("collect-linux", "-o", path, "--profile", "cpu-sampling", "--frequency", "5000", "--", "sh", "-c",
            "for _ in $(seq 300); do env true; done")
    stacks = [e.stack for e in Trace(path).samples if has(e.stack[-2:], "ld-linux")]
    assert len(stacks) > 50 and figure("rooted", share(stacks, lambda stack: stack[-1].endswith("!_start"))) > 0.95


def test_a_child_that_clears_its_environment_is_attached_to(path):
    assert launch(path, "env", "-i", f"PATH={os.environ['PATH']}", *LAB, "spin", 1500, options=()).returncode == 0
    assert sum(has(e.stack, "Lab.Cpu.Spin") for e in Trace(path).samples) > 200


def test_input_output_signals_and_limits_are_the_commands_own(path):
    script = "cat; echo complaint >&2; ulimit -n; nice; grep -E '^Sig(Blk|Ign)' /proc/self/status; ls /proc/self/fd"
    alone = subprocess.run(["sh", "-c", script], input="typed\n", capture_output=True, text=True)
    result = launch(path, "sh", "-c", script, input="typed\n", stdin=None)
    assert result.stdout == alone.stdout and "\ncomplaint\n" in result.stderr


def test_a_command_killed_by_a_signal_gives_the_shells_code(path):
    assert launch(path, "sh", "-c", "kill -SEGV $$").returncode == 128 + signal.SIGSEGV


def test_a_command_that_cannot_run(path):
    fails(launch(path, "/no/such/program"), 3, "cannot run /no/such/program")
    fails(launch(path), 1, "no command follows")
    fails(dntrace("collect-linux", "-p", os.getpid(), "--", "true"), 3, "cannot be combined")
    assert not path.exists()
    fails(launch("/no/such/directory/trace", "touch", path), 2, "cannot write")
    assert not path.exists()


def test_a_signal_to_us_goes_to_the_command(path):
    with Recorder(None, path, "--", "sh", "-c", "trap 'exit 9' TERM; echo ready; while :; do sleep 0.05; done",
                  stdout=subprocess.PIPE) as recorder:
        recorder.process.stdout.readline()
        recorder.process.terminate()
        assert "the command ended" in recorder.wait(9).log


def test_the_terminal_is_the_commands(path):
    script = "trap 'echo caught' INT; read line; echo \"got $line\"; sleep 5; sleep 0.5; exit 5"
    with Terminal("collect-linux", "-o", path, "--", "sh", "-c", script) as terminal:
        for awaited, typed in ("Recording to", b"hello\n"), ("got hello", b"\x03"), ("Wrote", b""):
            terminal.read_until(awaited)
            time.sleep(0.3)
            terminal.type(typed)
        assert terminal.wait() == 5
    assert terminal.screen.count("caught") == 1 and "[00:00" not in terminal.screen


def test_the_duration_ends_the_command(path):
    result = launch(path, *LAB, "spin", 600_000, options=("--duration", "1s"))
    assert result.returncode == 0 and "the duration passed" in result.stderr
    assert not Path(f"/proc/{Trace(path).report()['processes'][0]['pid']}").exists()


@pytest.mark.parametrize("ending", ["the command ends", "we are killed"])
def test_runtimes_that_start_after_the_recording_are_not_left_waiting(ending, path, tmp_path):
    """As build servers do, a process outlives the command, and starts a runtime later."""
    go, done = tmp_path / "go", tmp_path / "done"
    later = f'(until [ -e {go} ]; do sleep 0.05; done; "$@"; echo $? >{done}) >/dev/null 2>&1'
    script = f"{later} &" if ending == "the command ends" else later
    with Recorder(None, path, "--", "sh", "-c", f"echo started; {script}", "sh", *LAB, "exit", 3, stdout=subprocess.PIPE) as recorder:
        recorder.process.stdout.readline()
        guards = subprocess.run(["pgrep", "-P", str(recorder.pid), "dntrace-guard"], capture_output=True, text=True).stdout.split()
        if ending == "we are killed":
            recorder.process.kill()
        recorder.process.wait()
    time.sleep(1)
    go.touch()
    wait_until(lambda: done.exists() and done.read_text() == "3\n", "the late runtime has run")
    for guard in guards:
        wait_until(lambda: not Path(f"/proc/{guard}/cwd").exists(), "the guard has left")


def test_with_the_trace_on_standard_output_the_commands_goes_to_standard_error():
    with Process([DNTRACE, "collect-linux", "-o", "-", "--providers", "Lab", "--", "sh", "-c", 'echo noise; "$@"', "sh", *LAB, "exit", 0],
                 stdout=subprocess.PIPE, stderr=subprocess.PIPE) as recorder:
        assert "Lab/A" in dntrace("report", "-", stdin=recorder.process.stdout).stdout
        assert "noise" in recorder.process.stderr.read()


def project(directory, template, code):
    made = subprocess.run(["dotnet", "new", template, "-o", directory, "-n", "Sample"], capture_output=True, text=True)
    assert made.returncode == 0, made.stdout + made.stderr
    for source in directory.glob("*.cs"):
        source.write_text(code)


SPIN = "for (var t = System.Diagnostics.Stopwatch.StartNew(); t.ElapsedMilliseconds < 500;) { }"


@pytest.mark.parametrize("verb, template, code, status", [
    ("run", "console", f"class Sample {{ static int Main() {{ Busy(); return 4; }} static void Busy() {{ {SPIN} }} }}", 4),
    ("test", "xunit", f"public class Sample {{ [Xunit.Fact] public void Busy() {{ {SPIN} }} }}", 0),
], ids=["run", "test"])
@pytest.mark.plain
@pytest.mark.full
def test_the_sdks_own_commands(verb, template, code, status, path, tmp_path):
    project(tmp_path / "sample", template, code)
    result = launch(path, "dotnet", verb, "--disable-build-servers", options=("--profile", "cpu-sampling"), cwd=tmp_path / "sample")
    assert result.returncode == status, result.stdout + result.stderr
    summary = Trace(path).report()
    assert sum(bool(process["runtime_version"]) for process in summary["processes"]) >= 3
    assert figure("unnamed managed frames, %", summary["stacks"]["unnamed_managed_frames_percent"]) < 1
    assert "Sample!Sample.Busy()" in dntrace("report", path, "tree", "Sample.Busy").stdout


def test_a_small_program_that_crashes_has_names_for_its_last_methods(path):
    """The runtime has reported hardly any method, and dies before it reports these."""
    subprocess.run(["sh", "-c", '(sleep 3; echo crash 0) | "$@"', "sh", DNTRACE, "collect-linux", "--flight-recorder", "10s",
                    "-o", path, "--", *LAB], capture_output=True)
    (file,) = path.parent.glob("*.0001.*")
    assert has(Trace(file).named("signal", "signal_deliver")[0].stack, "Mishaps.Crash")
