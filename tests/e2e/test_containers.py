"""Targets in other namespaces, targets whose files lie, and recorders with few rights."""

import ctypes
import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest

import scenarios
from harness import APPS, DNTRACE, NOBODY, App, Process, Recorder, Trace, dntrace, figure, has, is_whole, record, share, tool, wait_until


@pytest.mark.parametrize("setting", ["net10", "user-events"])
def test_an_app_in_nested_namespaces_by_its_host_pid(setting, tmp_path, public):
    trace, results = scenarios.run_on(setting, scenarios.contained, tmp_path, program=str(public / "app/Lab"))
    pid = results["pid"]
    (listed,) = results["listed"]
    assert listed["runtime_version"].startswith("10.") and listed["namespace_pid"] == results["inner"] == 1
    assert {e.pid for e in trace.events} <= {0, pid}
    assert share([e for e in trace.samples if has(e.stack, "Cpu.Heavy")], lambda e: e.tid == pid and is_whole(e.stack)) > 0.98
    order = "".join(e.name[0] for e in trace.events if e.tid == pid and e.name in ("A", "B", "SwitchOut"))
    rounds = order[order.index("A"):].split("A")[1:]
    assert len(rounds) == 50 and all("S" in between.split("B")[0] and between.count("B") == 1 for between in rounds)
    owners = {e["fields"]["LockOwnerThreadID"] for e in trace.script("--thread", "locker") if e["event"] == "ContentionStart"}
    # A lock that is being handed to another waiter has no owner.
    assert owners - {0} == {pid}


def test_a_user_namespace(path, public):
    with App(wrapper=["unshare", "--user", "--map-root-user", "--pid", "--fork", "--kill-child", "--mount-proc"],
             command=[public / "app/Lab"], **NOBODY) as app:
        pid = scenarios.descendant(app.pid)
        with Recorder(pid, path, "--providers", "Lab") as recorder:
            app.run("deep 2")
            (event,) = recorder.stop().named("Lab", "A")
    assert event.tid == pid and has(event.stack, "Lab.Events.Deep")


@pytest.mark.parametrize("verb", ["collect-linux", "collect"])
def test_a_sidecar_that_shares_only_the_pid_namespace(verb, public):
    private = 'mount -t tmpfs none /tmp && mkdir /tmp/app && cp "$1" /tmp/app && exec /tmp/app/Lab'
    with App(wrapper=["unshare", "--pid", "--fork", "--kill-child", "--mount-proc", "sh", "-c", private, "sh"],
             command=[public / "app/Lab"]) as app:
        sidecar = ["nsenter", "--pid", "--target", scenarios.descendant(app.pid), "unshare", "--mount-proc"]
        listed = subprocess.check_output([*map(str, sidecar), DNTRACE, "ps"], text=True)
        assert listed.split()[:3] == ["1", "Lab", "/tmp/app/Lab"]
        app.send("split 3000")
        subprocess.run([*map(str, sidecar), DNTRACE, verb, "-n", "Lab", "--duration", "1s", "-o", public / "sidecar"], check=True)
    assert {e.tid for e in Trace(public / "sidecar").events if has(e.stack, "Lab.Cpu.Heavy")} == {1}


@pytest.fixture
def own_copy(tmp_path):
    """A .NET 8 app with its runtime, in files that a test may spoil."""
    with App("net8"):
        return Path(shutil.copytree(APPS / "Lab8", tmp_path / "app"))


def test_files_that_were_deleted_or_replaced(own_copy, path):
    with App(command=[own_copy / "Lab"]) as app:
        app.run("split 100")
        app.run("sleeps 1")
        (own_copy / "libcoreclr.so").unlink()
        (own_copy / "System.Private.CoreLib.dll").unlink()
        shutil.copy(own_copy / "System.Linq.dll", own_copy / "System.Private.CoreLib.dll")
        trace, _ = record(app, path, "--profile thread-time", "sleeps 20")
    waits = [e for e in trace.waits if has(e.stack, "AroundSleeps")]
    assert share(waits, lambda e: is_whole(e.stack) and has(e.stack, "Thread.Sleep") and has(e.stack, "libcoreclr")) > 0.9


class Watch:
    """Tells whether anyone has opened or read a file."""

    def __init__(self, file):
        libc = ctypes.CDLL(None)
        self.fd = libc.inotify_init1(os.O_NONBLOCK)
        assert libc.inotify_add_watch(self.fd, bytes(file), 0x21) > 0

    def fired(self):
        try:
            return bool(os.read(self.fd, 4096))
        except BlockingIOError:
            return False


@pytest.mark.parametrize("privileged", [True, False])
@pytest.mark.parametrize("trick", ["fifo", "absolute link", "relative link", "magic link"])
def test_a_mapped_file_that_has_become_a_fifo_or_a_way_out(trick, privileged, path, tmp_path):
    """The bait is the very file that is mapped, so only staying inside the root keeps us from it."""
    root, bait = tmp_path / "root", tmp_path / "bait"
    root.mkdir()
    shutil.copy(tool("busybox"), root / "busybox")
    with Process(["chroot", root, "/busybox", "sh", "-c", "echo ready; while :; do :; done"], stdout=subprocess.PIPE) as target:
        target.process.stdout.readline()
        # Mappings are listed by their path as we see it, which a target can provide for inside its root.
        inside = root / root.relative_to("/")
        inside.mkdir(parents=True)
        shutil.copy(root / "busybox", bait)
        os.link(root / "busybox", tmp_path / "mapped")
        ways = {"absolute link": bait, "relative link": Path("../" * 30) / bait.relative_to("/"), "magic link": f"/proc/self/root{bait}"}
        for place in root / "busybox", root / "busybox (deleted)", inside / "busybox", inside / "busybox (deleted)":
            place.unlink(missing_ok=True)
            os.mkfifo(place) if trick == "fifo" else place.symlink_to(ways[trick])
        watch = Watch(bait)
        wrapper = [] if privileged else ["setpriv", "--bounding-set=-sys_admin,-checkpoint_restore"]
        with Recorder(target.pid, path, "--profile", "cpu-sampling", "--duration", "300ms", wrapper=wrapper) as recorder:
            assert recorder.wait().samples
        assert not watch.fired()
        bait.read_bytes()
        assert watch.fired()


@pytest.mark.parametrize("trick", ["fifo", "link", "linked directory"])
def test_a_socket_that_has_become_a_fifo_or_a_way_out(trick, path, tmp_path):
    root, outside = tmp_path / "root", tmp_path / "outside"
    root.mkdir()
    outside.mkdir()
    shutil.copy(tool("busybox"), root / "busybox")
    with Process(["chroot", root, "/busybox", "sh", "-c", "echo ready; read line"], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as target, \
            socket.socket(socket.AF_UNIX) as bait:
        target.process.stdout.readline()
        name = f"dotnet-diagnostic-{target.pid}-{Path(f'/proc/{target.pid}/stat').read_text().split()[21]}-socket"
        bait.bind(f"/proc/self/fd/{os.open(outside, os.O_PATH)}/{name}")
        bait.listen()
        bait.setblocking(False)
        if trick == "linked directory":
            (root / "tmp").symlink_to(outside)
        else:
            (root / "tmp").mkdir()
            os.mkfifo(root / "tmp" / name) if trick == "fifo" else (root / "tmp" / name).symlink_to(outside / name)
        assert "kernel events only" in dntrace("collect-linux", "-p", target.pid, "--duration", "100ms", "-o", path).stderr
        assert dntrace("ps").returncode == 0
        with pytest.raises(BlockingIOError):
            bait.accept()


def test_without_root(tmp_path, public):
    paranoid = int(Path("/proc/sys/kernel/perf_event_paranoid").read_text())
    trace, results = scenarios.run(scenarios.unprivileged, tmp_path, guest=paranoid != 2, program=str(public / "app/Lab"),
                                   home=str(public), paranoid=None if paranoid == 2 else 2)
    assert "run dntrace as root or with CAP_PERFMON" in results["log"]
    assert len(trace.named("Lab", "Numbered")) == 10
    assert figure("named and whole", share([e for e in trace.samples if has(e.stack, "Lab.Cpu.")],
                                           lambda e: is_whole(e.stack) and has(e.stack, "Lab.Program.Main"))) > 0.98
    status, message = results["refusal"]
    assert status == 1 and "limit on open files is 1024" in message and results["enabled"] == 0


def test_cap_perfmon_brings_the_kernel(public):
    wrapper = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups", "--inh-caps=+perfmon", "--ambient-caps=+perfmon"]
    with App(command=[public / "app/Lab"], **NOBODY) as app, \
            Recorder(app.pid, public / "perfmon", "--profile", "thread-time", program=public / "dntrace", wrapper=wrapper) as recorder:
        app.run("sleeps 20")
        trace = recorder.stop()
    assert sum(has(e.stack, "vmlinux!") and has(e.stack, "AroundSleeps") for e in trace.waits) >= 15
    assert "Time in the kernel is not sampled" not in trace.log


def test_where_seccomp_forbids_perf_events_collect_is_the_way(app, path):
    def confined(verb):
        return subprocess.run([sys.executable, Path(__file__).with_name("without_perf.py"), DNTRACE, verb, "-p", str(app.pid),
                               "--duration", "1s", "-o", path], capture_output=True, text=True)

    app.send("split 2500")
    refused = confined("collect-linux")
    assert refused.returncode == 1 and "use 'dntrace collect'" in refused.stderr
    assert confined("collect").returncode == 0
    assert "Lab.Cpu.Split" in dntrace("report", path, "topN", "--inclusive", "-n", "10").stdout
    wait_until(lambda: not app.session_count(), "the sessions have ended")
