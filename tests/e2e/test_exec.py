"""A .NET process that calls exec: the new runtime is recorded if it can be, and the gap always counts as loss."""

import subprocess

import pytest

from harness import CASES, DNTRACE, Process, Recorder, Trace, need_app, wait_until

GAP = {"gaps in runtime events at an exec": 1}
EXCEPTIONS = ["--clrevents", "exception", "--clreventlevel", "informational"]


def in_full(*values):
    return pytest.param(*values, marks=pytest.mark.full)


def throwers(trace):
    return {row["stack"][0]: row["count"] for row in trace.report("exceptions")["stacks"]}


def read_until(process, text):
    log = ""
    with process.deadline():
        while text not in log:
            line = process.process.stderr.readline()
            assert line, log
            log += line
    return log


def check(trace, removes_socket):
    after = {"Cases!Cases.Modes.ThrowAfterExec(int)": 20} if removes_socket else {}
    assert throwers(trace) == {"Cases!Cases.Modes.ThrowBeforeExec(int)": 10, **after}
    assert trace.report()["lost"] == GAP and "Lost: nothing" not in trace.log


@pytest.mark.parametrize("verb, removes_socket", [
    ("collect-linux", 0), in_full("collect-linux", 1), in_full("collect", 0), in_full("collect", 1)])
def test_a_command_that_calls_exec(verb, removes_socket, path, tmp_path):
    need_app("Cases")
    with Process([DNTRACE, verb, "-o", path, *EXCEPTIONS, "--", *CASES, "exec", 10, removes_socket],
                 {"TMPDIR": str(tmp_path.parent)}, stdin=subprocess.PIPE, stderr=subprocess.PIPE) as recorder:
        print(file=recorder.process.stdin, flush=True)
        log = read_until(recorder, "has called exec" if removes_socket else "a dead one such as an exec leaves")
        with recorder.deadline():
            log += recorder.process.communicate("\n")[1]
        assert recorder.process.returncode == 0, log
    check(Trace(path, log), removes_socket)


@pytest.mark.parametrize("verb, removes_socket", [
    in_full("collect-linux", 0), ("collect-linux", 1), in_full("collect", 0), in_full("collect", 1)])
def test_a_running_process_that_calls_exec(verb, removes_socket, path, tmp_path):
    need_app("Cases")
    with Process([*CASES, "exec", 10, removes_socket], {"TMPDIR": str(tmp_path.parent)},
                 stdin=subprocess.PIPE, stdout=subprocess.PIPE) as app:
        assert app.process.stdout.readline() == "ready\n"
        with Recorder(app.pid, path, *EXCEPTIONS, verb=verb) as recorder:
            wait_until(lambda: path.exists() and path.stat().st_size, "the rundown is over")
            print(file=app.process.stdin, flush=True)
            read_until(recorder, "Transport" if removes_socket else "a dead one such as an exec leaves")
            # A runtime that exits before its rundown leaves the modules of its methods unnamed.
            wait_until(lambda: len(Trace(path).named("Dntrace", "Runtime")) == 1 + removes_socket,
                       "the attach is in the file")
            app.process.stdin.close()
            check(recorder.wait(), removes_socket)
