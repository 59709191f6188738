"""CPU samples against the kernel's CPU time: one long thread, brief threads and parked ones.

Each workload runs in a cgroup of its own, so that an event on its cgroup samples only the test's processes.
"""

import subprocess
import sys
import time
from pathlib import Path

import pytest

from backends import Backend
from harness import CASES, NOBODY, Missing, Process, Recorder, Trace, dntrace, figure, has, need_app, wait_until
from own_cgroup import new_cgroup
from self_checks import assert_self_checks
from test_agent import Agent, total
from tiers import in_full

LONG = ("one-long-thread", 5000)
BRIEF = ("brief-threads", 2000)
PARKED = ("parked-threads", 3000, 2000)
BUSY_NEIGHBOUR = [sys.executable, "-c", "while True: pass"]


@pytest.fixture
def in_cgroup():
    """A prefix for a command, which runs it in a new cgroup."""
    with new_cgroup() as members:
        yield ["sh", "-c", 'echo $$ >"$0" && exec "$@"', members]


class Workload(Process):
    """A mode of CpuTime.cs. The constructor returns once it is ready."""

    def __init__(self, prefix, mode):
        need_app("Cases")
        super().__init__([*prefix, *CASES, *mode], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.expect("ready")

    def expect(self, line):
        with self.deadline():
            assert self.process.stdout.readline() == f"{line}\n"

    def cpu_ms(self):
        return time.clock_gettime(~self.pid << 3 | 2) * 1000  # the id that clock_getcpuclockid() gives

    def work(self):
        """Returns the CPU time that the work took."""
        before = self.cpu_ms()
        print(file=self.process.stdin, flush=True)
        self.expect("done")
        return self.cpu_ms() - before


def record(workload, path, *options):
    """Returns the trace, and the least and the most CPU time that it can have seen."""
    before = workload.cpu_ms()
    with Recorder(workload.pid, path, "--profile", "cpu-sampling", *options) as recorder:
        least = workload.work()
        return recorder.stop(), least, workload.cpu_ms() - before


@pytest.mark.parametrize("mode, frequency", [
    (("brief-threads", 1000), 200), *(pytest.param(mode, frequency, marks=pytest.mark.full)
                                      for mode in (LONG, BRIEF, PARKED) for frequency in (99, 1000))], ids=str)
def test_the_samples_in_a_file_add_up_to_the_kernels_time(mode, frequency, in_cgroup, path):
    with Workload(in_cgroup, mode) as workload:
        trace, least, most = record(workload, path, "--frequency", frequency)
    cpu, top = assert_self_checks(path)["cpu"], trace.report("topN")
    assert 0.95 * least <= cpu["kernel_ms"] <= most + 1
    shown = top["total"] + top["unexplained"]
    assert figure("with the unexplained", shown / cpu["kernel_ms"]) == pytest.approx(1, abs=0.05)
    assert figure("with stacks", top["total"] / cpu["kernel_ms"]) >= 0.9


@pytest.mark.full
@pytest.mark.parametrize("frequency", [99, 1000])
@pytest.mark.parametrize("mode", [LONG, BRIEF, PARKED], ids=str)
def test_the_agents_profiles_add_up_to_the_kernels_time(mode, frequency, in_cgroup):
    with Backend("pyroscope").start() as server, Workload(in_cgroup, mode) as workload:
        before = workload.cpu_ms()
        with Agent("--pyroscope", server.url, "-p", workload.pid, "--frequency", frequency) as agent:
            least = workload.work()
            agent.stop()
        most = workload.cpu_ms() - before
    profiles = server.named("process_cpu")
    everything, unexplained = total(profiles, "") / 1e6, total(profiles, "[unexplained]") / 1e6
    assert figure("with the unexplained", everything / least) >= 0.95
    assert figure("of the most", everything / most) <= 1.05
    assert figure("with stacks", (everything - unexplained) / least) >= 0.9


def test_a_recording_without_perf_has_a_commands_time_up_to_its_exit(path):
    result = dntrace("collect", "-o", path, "--", *CASES, "one-long-thread", 300)
    assert result.returncode == 0, result.stderr
    assert assert_self_checks(path)["cpu"]["kernel_ms"] >= 300


def test_a_commands_children_are_sampled_and_its_neighbours_are_not(in_cgroup, path):
    # The second run starts after the change to the cgroup's event.
    script = '"$@" brief-threads 200 && "$@" brief-threads 400'
    with Process([*in_cgroup, *BUSY_NEIGHBOUR]) as neighbour:
        result = dntrace("collect-linux", "-o", path, "--profile", "cpu-sampling", "--frequency", 200, "--",
                         *in_cgroup, "sh", "-c", script, "sh", *CASES)
    assert result.returncode == 0, result.stderr
    assert_self_checks(path)
    trace = Trace(path)
    processes = trace.report()["processes"]
    assert neighbour.pid not in [process["pid"] for process in processes] and b"python" not in path.read_bytes()
    second = [process["pid"] for process in processes if "brief-threads 400" in process["command_line"]][-1]
    rows = trace.report("topN", "--pid", second, "--inclusive", "-n", 999)["rows"]
    # The threads use 1 s. Their own events would sample none of it, because each uses less than a period.
    assert sum(row["inclusive"] for row in rows if "UseCpu" in row["name"]) > 600


@pytest.mark.full
def test_a_process_that_leaves_its_cgroup_is_still_sampled(in_cgroup, path):
    with new_cgroup() as elsewhere, Workload(in_cgroup, ("brief-threads", 100000)) as workload, \
            Recorder(workload.pid, path, "--profile", "cpu-sampling", "--no-bpf", "--debug=perf") as recorder:
        def read_until(text):
            with recorder.deadline():
                assert any(text in line for line in recorder.process.stderr)

        print(file=workload.process.stdin, flush=True)
        read_until("sampling the cgroup")
        elsewhere.write_text(str(workload.pid))
        read_until("sampling each thread from here on")
        moved_by, before = time.time(), workload.cpu_ms()
        wait_until(lambda: workload.cpu_ms() > before + 500, "the threads have run on")
        trace = recorder.stop()
    start = moved_by - trace.report()["start_unix_ms"] / 1000
    assert trace.report("topN", "--from", f"{start:.3f}s")["total"] > 100
    # From the move on, brief threads are rightly unexplained, which the checks of every other trace do not allow.
    assert "a sampling period" in trace.report()["checks"]["cpu"]["cause"]
    path.unlink()


@pytest.mark.full
def test_without_the_privilege_brief_threads_are_unexplained(public, in_cgroup):
    if int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) != 2:
        raise Missing("this needs kernel.perf_event_paranoid=2")
    path, app = public / "brief.nettrace", public / "Cases"
    subprocess.run(["cp", "-rL", CASES[1].parent, app], check=True)
    drop = ["setpriv", f"--reuid={NOBODY['user']}", f"--regid={NOBODY['group']}", "--clear-groups"]
    with Recorder(None, path, "--profile", "cpu-sampling", "--frequency", 99, "--", "dotnet", app / "Cases.dll",
                  "brief-threads", 400, program=public / "dntrace", wrapper=[*in_cgroup, *drop]) as recorder:
        recorder.wait()
    cpu = assert_self_checks(path)["cpu"]
    assert cpu["unexplained_ms"] > 0.5 * cpu["kernel_ms"] > 450 and "less than a sampling period" in cpu["cause"]


@pytest.mark.parametrize("duration", ["300ms", in_full("2s")])
def test_each_parked_thread_has_its_stack(duration, in_cgroup, path):
    with Workload(in_cgroup, PARKED) as workload, \
            Recorder(workload.pid, path, "--profile", "thread-time", "--duration", duration) as recorder:
        trace = recorder.wait()
    checks = assert_self_checks(path)
    assert checks["running"]["running_ms"] < 0.001 * checks["states"]["lifetime_ms"]
    rows = trace.report("topN", "--view", "blocked", "--inclusive", "-n", 99)["rows"]
    parked = sum(row["inclusive"] for row in rows if "StayParked" in row["name"])
    assert figure("threads with their stack", parked / trace.report()["duration_ms"]) > 2990
    assert not has([row["name"] for row in rows if row["inclusive_percent"] > 0.2], "[cut]")
