"""A file system that hangs costs only what is on it. Each test runs in mount and pid namespaces of its own."""

import contextlib
import functools
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from harness import PATIENCE, App, Missing, Process, Recorder, Trace, dntrace, fails, figure, wait_until

HERE = Path(__file__).parent
SAMPLING = ["--profile", "cpu-sampling", "--frequency", 100]


def in_namespaces(test):
    @functools.wraps(test)
    def run(tmp_path):
        if not os.path.exists("/dev/fuse"):
            raise Missing("this kernel has no FUSE")
        code = f"import pathlib, {__name__}; {__name__}.{test.__name__}.__wrapped__(pathlib.Path('{tmp_path}'))"
        subprocess.run(["unshare", "--mount", "--pid", "--kill-child", "--mount-proc",
                        sys.executable, "-B", "-c", code],
                       cwd=HERE, stdin=subprocess.DEVNULL, timeout=2 * PATIENCE, check=True)
    return run


@contextlib.contextmanager
def file_system(place, *files):
    """Yields the mount point of a file system that has these files, and a file whose existence makes it hang."""
    folder, mount, switch = place / "folder", place / "mount", place / "switch"
    folder.mkdir()
    mount.mkdir()
    for file in files:
        shutil.copy(file, folder)
    with Process([sys.executable, HERE / "hanging_fuse.py", folder, mount, switch], stdout=subprocess.PIPE) as server:
        assert server.process.stdout.readline() == "mounted\n"
        yield mount, switch


@contextlib.contextmanager
def timed(name):
    start = time.monotonic()
    yield
    figure(name, time.monotonic() - start)


@contextlib.contextmanager
def app_with_hung_tmpdir(place):
    """Yields the app, and a hung file system that has been mounted over its TMPDIR."""
    (place / "tmp").mkdir()
    with App(env={"TMPDIR": str(place / "tmp")}) as app, file_system(place) as (mount, switch):
        subprocess.run(["mount", "--bind", mount, place / "tmp"], check=True)
        switch.touch()
        yield app, place / "tmp"


@in_namespaces
def test_ps_lists_everybody_despite_a_hung_tmpdir(tmp_path):
    with App() as healthy, app_with_hung_tmpdir(tmp_path) as (hung, directory), timed("seconds for ps"):
        result = dntrace("ps", "--json", env={**os.environ, "TMPDIR": f"{directory}/ours"})
    problems = {entry["pid"]: entry["problem"] for entry in json.loads(result.stdout)}
    assert problems.keys() == {healthy.pid, hung.pid} and not problems[healthy.pid]
    assert f"{directory} does not answer" in problems[hung.pid]


@pytest.mark.full
@in_namespaces
def test_a_target_with_a_hung_tmpdir_is_refused(tmp_path):
    with app_with_hung_tmpdir(tmp_path) as (hung, directory), timed("seconds for the refusal"):
        fails(dntrace("collect", "-p", hung.pid, "-o", tmp_path / "t"), 2, f"{directory} does not answer")


@pytest.mark.full
@in_namespaces
def test_discovery_goes_on_past_a_hung_tmpdir(tmp_path):
    with app_with_hung_tmpdir(tmp_path) as (hung, directory), timed("seconds for the recording"), \
         Recorder(None, tmp_path / "t", "--profile", "dotnet-common") as recorder, App() as late:
        while f" {late.pid} (dotnet)" not in recorder.log:
            with recorder.deadline():
                recorder.log += recorder.process.stderr.readline()
        trace = recorder.stop()
    assert f"Process {hung.pid} lacks runtime events" in trace.log and f"{directory} does not answer" in trace.log
    assert trace.report()["complete"]


def functions(trace, pid):
    return dntrace("report", trace.path, "topN", "--pid", pid, "--inclusive", "-n", 1000).stdout


def has_grown(path):
    wait_until(lambda: path.exists() and path.stat().st_size, "the file has begun")
    for _ in range(3):
        size = path.stat().st_size
        wait_until(lambda: path.stat().st_size > size, "the file has grown")


def record_beside_a_program_on_fuse(place, hangs_at_once):
    with file_system(place, shutil.which("yes")) as (mount, switch), App() as healthy, \
         Process([mount / "yes"], stdout=subprocess.DEVNULL) as target, contextlib.ExitStack() as cleanup:
        cleanup.callback(switch.unlink, missing_ok=True)
        wait_until(lambda: "wchar: 0\n" not in Path(f"/proc/{target.pid}/io").read_text(), "the program runs")
        healthy.send("split 600000")
        if hangs_at_once:
            switch.touch()
        with timed("seconds for the recording"), \
             Recorder(target.pid, place / "t", "-p", healthy.pid, *SAMPLING) as recorder:
            has_grown(recorder.path)
            switch.touch()
            trace = recorder.stop()
        healthy.process.kill()
    assert trace.report()["complete"] and not trace.report()["lost"]
    assert "Cpu.Heavy" in functions(trace, healthy.pid)
    return trace, functions(trace, target.pid), mount / "yes"


@in_namespaces
def test_a_hung_program_file_holds_up_no_other_target(tmp_path):
    trace, _, program = record_beside_a_program_on_fuse(tmp_path, True)
    assert f"[WARNING] {program} does not answer" in trace.log and f"Note: {program} does not answer" in trace.log


@pytest.mark.full
@in_namespaces
def test_a_file_system_that_hangs_later_costs_nothing(tmp_path):
    trace, names, _ = record_beside_a_program_on_fuse(tmp_path, False)
    assert "does not answer" not in trace.log and "__libc_start_main" in names


@pytest.mark.full
@in_namespaces
def test_a_hung_directory_of_debug_files_is_skipped(tmp_path):
    with file_system(tmp_path) as (mount, switch), Process(["yes"], stdout=subprocess.DEVNULL) as target:
        target.process.send_signal(signal.SIGSTOP)
        with Recorder(target.pid, tmp_path / "t", *SAMPLING, "--symbols", mount) as recorder:
            switch.touch()
            target.process.send_signal(signal.SIGCONT)
            with recorder.deadline():
                warning = recorder.process.stderr.readline()
            recorder.stop()
    assert warning.startswith(f"[WARNING] {mount}/") and "does not answer" in warning
    assert "__libc_start_main" in functions(Trace(tmp_path / "t"), target.pid)
