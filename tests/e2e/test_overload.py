"""Overload costs detail, never truth; and nothing that a target or a file does can hang us."""

import contextlib
import ctypes
import fcntl
import os
import re
import resource
import select
import shutil
import signal
import socket
import struct
import subprocess
import threading
import time
from pathlib import Path

import pytest

from harness import APPS, DNTRACE, App, Missing, Process, Recorder, Terminal, Trace, dntrace, fails, figure, has, is_whole, managed, share, wait_until
from tiers import in_full


def switches(pid):
    """The kernel's own count, for the threads that are alive."""
    return sum(int(number) for status in Path(f"/proc/{pid}/task").glob("*/status") for number in re.findall(r"ctxt_switches:\s+(\d+)", status.read_text()))


@pytest.mark.plain
def test_a_flood_of_runtime_events_does_not_crowd_out_samples(app, path):
    with Recorder(app.pid, path, "--providers", "Lab", "--profile", "cpu-sampling") as recorder:
        cpu_ms = app.run("flood 4000000 0")["cpu_ms"]
        summary = recorder.stop().report()
    lost = summary["lost"].pop("runtime events", 0)
    # At the stop, the runtime writes one event of its own, which may find the buffer still full.
    assert summary["events"]["Lab/A"] + figure("lost", lost) in ((4_000_000, 4_000_001) if lost else (4_000_000,))
    assert not summary["lost"] and figure("samples for each ms", summary["events"]["Universal.Events/cpu"] / cpu_ms) > 0.9


@pytest.mark.parametrize("paused", [False, True], ids=["running", "stopped for two seconds"])
@pytest.mark.plain
def test_a_switch_storm_adds_up_and_does_not_crowd_out_samples(app, path, paused):
    """The ring for samples holds three seconds of these."""
    with Recorder(app.pid, path, "--perf-events", "cpu-samples,syscalls:sys_enter_getppid,thread-states", "--frequency", 50, "--stack-size", 2048,
                  "--no-stacks", "syscalls") as recorder:
        if paused:
            recorder.pause()
        app.send("storm 150000")
        time.sleep(2 * paused)
        recorder.process.send_signal(signal.SIGCONT)
        cpu_ms = app.answer()["cpu_ms"]
        trace = recorder.stop()
    summary = trace.report()
    events, lost = summary["events"], summary["lost"]
    assert events["syscalls/sys_enter_getppid"] + lost.get("perf events without stacks", 0) == 300_000
    assert "CPU samples" not in lost and figure("samples for each 20 ms", 20 * events["Universal.Events/cpu"] / cpu_ms) > 0.5
    if paused:
        assert lost["context switches"] > 0 and f"Lost: {sum(lost.values()):,}" in trace.log


def test_samples_stay_exact_while_the_output_is_blocked_and_their_ring_goes_round(app, path):
    app.warm("chain 300")
    app.warm("split 100")
    reading, writing = os.pipe()
    fcntl.fcntl(writing, fcntl.F_SETPIPE_SZ, 4096)
    with Recorder(app.pid, "-", "--profile", "cpu-sampling", "--frequency", 1000, stdout=writing) as recorder, open(reading, "rb") as pipe:
        os.close(writing)
        app.run("split 1500")  # fills the pipe
        cpu_ms = app.run("chain 500")["cpu_ms"]
        app.run("split 500")  # other stacks take the place of those
        recorder.process.send_signal(signal.SIGINT)
        path.write_bytes(pipe.read())
        recorder.wait()
    trace = Trace(path)
    inside = [e.stack for e in trace.samples if "Lab.Chain." in e.stack[0]]
    assert "CPU samples" not in trace.report()["lost"] and figure("samples for each ms", len(inside) / cpu_ms) > 0.8
    assert figure("exact", share(inside, lambda s: managed(s)[-2:] == ["Lab.Chain.A", "Lab.Program.Main"] and is_whole(s))) >= 0.99


@pytest.mark.full
def test_lost_switches_add_up_to_the_kernels_count(app, path):
    with Recorder(app.pid, path, "--perf-events", "thread-states", "--stack-size", 0) as recorder:
        time.sleep(1)
        recorder.pause()
        before = switches(app.pid)
        app.run("waits")
        while switches(app.pid) - before < 40_000 * (os.cpu_count() + 1):  # each CPU's ring holds 32,768
            for _ in range(1000):
                app.run("enabled")
        emitted = switches(app.pid) - before
        recorder.process.send_signal(signal.SIGCONT)
        summary = recorder.stop().report()
    accounted = summary["events"]["Dntrace/SwitchOut"] + summary["events"]["Dntrace/SwitchIn"] + summary["lost"]["context switches"]
    assert figure("accounted for", accounted / (2 * emitted)) == pytest.approx(1, abs=0.01)


def test_loss_shows_live_at_exit_and_in_the_file(app, path):
    with Terminal("collect-linux", "-p", app.pid, "-o", path, "--perf-events", "syscalls:sys_enter_getppid") as terminal:
        terminal.read_until("Recording to")
        wait_until(lambda: path.stat().st_size, "the rundown is over")
        os.kill(terminal.pid, signal.SIGSTOP)
        app.run("syscalls 50000")
        time.sleep(2)
        os.kill(terminal.pid, signal.SIGCONT)
        terminal.read_until(r", [1-9][\d,]* lost")
        terminal.type(b"\n")
        terminal.read_until("Wrote")
        assert terminal.wait() == 0
    screen = terminal.screen
    trace = Trace(path)
    assert trace.lost + len(trace.named("syscalls", "sys_enter_getppid")) == 50_000
    assert f" {trace.lost:,} lost" in screen and f"Lost: {trace.lost:,}" in screen
    assert f"{trace.lost:,} perf events" in dntrace("report", path, "topN").stderr


@pytest.mark.parametrize("number", [signal.SIGKILL, in_full(signal.SIGSTOP)])
def test_a_target_that_is_killed_or_stopped_at_any_step(number, path):
    for delay in 0, 3, 6, 10, 20, 40, 100, 300:
        path.unlink(missing_ok=True)
        with App() as app, Process([DNTRACE, "collect-linux", "-p", app.pid, "-o", path, "--providers", "Lab", "--profile", "thread-time"],
                                   stdin=subprocess.DEVNULL, stderr=subprocess.PIPE, start_new_session=True) as recorder:
            time.sleep(delay / 1000)
            app.process.send_signal(number)
            time.sleep(0.3)
            recorder.process.send_signal(signal.SIGINT)
            with recorder.deadline():
                log = recorder.process.stderr.read()
                status = recorder.process.wait()
            assert (status == 0 and "Wrote" in log) or (status in (1, 2, 3) and "[ERROR]" in log and not path.exists()), log
            assert status or Trace(path).report()["complete"]
            if number == signal.SIGSTOP:
                app.process.send_signal(signal.SIGCONT)
                assert app.run("split 10")
                wait_until(lambda: not app.session_count(), "the sessions have ended")


def reply(body, kind=0xFF):
    return b"DOTNET_IPC_V1\0" + struct.pack("<HHH", 20 + len(body), kind, 0) + body


IDENTITY = reply(bytes(24) + b"".join(struct.pack("<I", len(text) + 1) + (text + "\0").encode("utf-16-le") for text in ("", "", "", "App", "10.0.0")))


@pytest.mark.parametrize("first, later, status, text", [
    (b"", b"", 2, "does not answer"),
    (b"HTTP/1.1 400 Bad Request\r\n\r\n", b"", 2, "not in the diagnostics protocol"),
    (IDENTITY[:30], b"", 2, "does not answer"),
    (reply(b"\xff" * 40), b"", 2, "malformed"),
    (IDENTITY, reply(b"\5\x40\0\x80", 0xFFFF), 1, "refused with 0x80004005"),
    (IDENTITY, reply(bytes(8)), 1, "no session id"),
    (IDENTITY, reply(b"\1" * 8) + b"garbage" * 1000, 0, "unreadable"),
], ids=["nothing", "http", "half", "nonsense", "refusal", "no id", "a stream of nonsense"])
def test_a_socket_that_answers_nonsense_or_nothing(first, later, status, text, path, tmp_path):
    """This process poses as the runtime."""
    started = Path("/proc/self/stat").read_text().split()[21]
    address = Path(os.environ.get("TMPDIR", "/tmp"), f"dotnet-diagnostic-{os.getpid()}-{started}-socket")
    connections = []

    def serve():
        while True:
            try:
                connections.append(server.accept()[0])
                connections[-1].recv(65536)
                connections[-1].sendall(later if connections[1:] else first)
            except OSError:
                return

    with socket.socket(socket.AF_UNIX) as server:
        server.bind(str(address))
        server.listen()
        threading.Thread(target=serve, daemon=True).start()
        try:
            result = dntrace("collect", "-p", os.getpid(), "--duration", "200ms", "-o", path)
        finally:
            address.unlink()
            server.shutdown(socket.SHUT_RDWR)
    assert result.returncode == status and text in result.stderr
    assert Trace(path).report()["complete"] if status == 0 else not path.exists()


def test_a_disk_that_is_really_full(app, tmp_path):
    app.send("wander 600000")
    script = 'mount -t tmpfs -o size=200k none disk && { "$@" -o disk/t; echo $?; cp disk/t* .; }'
    for options, name in ([], "t"), (["--rotate", "1m"], "t.0001"):
        (tmp_path / "disk").mkdir(exist_ok=True)
        result = subprocess.run(["unshare", "--mount", "sh", "-c", script, "sh", DNTRACE, "collect-linux", "-p", str(app.pid), "--frequency", "300", *options],
                                cwd=tmp_path, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=120)
        assert result.stdout == "2\n" and "No space left on device" in result.stderr
        assert any(has(e.stack, "Mishaps.Wander") for e in Trace(tmp_path / name).samples)
    wait_until(lambda: not app.session_count(), "the sessions have ended")


@contextlib.contextmanager
def hanging(file):
    """Reading the file hangs meanwhile, as the kernel waits for a permission that we never give."""
    libc = ctypes.CDLL(None, use_errno=True)
    cloexec, class_content, mark_add, access_permission = 0x1, 0x4, 0x1, 0x20000
    group = libc.fanotify_init(cloexec | class_content, os.O_RDONLY)
    if group < 0 or libc.fanotify_mark(group, mark_add, ctypes.c_uint64(access_permission), -1, bytes(file)) < 0:
        raise Missing(f"fanotify cannot hold up reads here: {os.strerror(ctypes.get_errno())}")
    try:
        yield group
    finally:
        os.close(group)


def permit_reads(group):
    """Lets the reads go on that are waiting in hanging()."""
    while select.select([group], [], [], 0.01)[0]:
        fd, = struct.unpack_from("i", os.read(group, 24), 16)
        os.write(group, struct.pack("iI", fd, 1))
        os.close(fd)


@pytest.mark.full
def test_a_local_file_that_hangs(path, tmp_path):
    program = Path(shutil.copy(shutil.which("yes"), tmp_path))
    with Process([program], stdout=subprocess.DEVNULL) as target:
        target.process.send_signal(signal.SIGSTOP)
        with hanging(program), Recorder(target.pid, path, "--profile", "cpu-sampling", "--frequency", 100) as recorder:
            wait_until(lambda: path.exists() and path.stat().st_size, "the file has begun")
            target.process.send_signal(signal.SIGCONT)
            with recorder.deadline():
                assert f"{program} does not answer" in recorder.process.stderr.readline()
            trace = recorder.stop()
        assert target.process.poll() is None
    assert any(has(e.stack, "libc") for e in trace.samples) and not trace.report()["lost"]


@pytest.mark.full
def test_a_local_file_that_hangs_once_it_is_open(path, tmp_path):
    """An assembly's tables are read piece by piece, as its methods turn up."""
    copy = Path(shutil.copytree(APPS / "LabSingle", tmp_path / "app")) / "Lab"
    with App("single-file", command=[copy]) as app, hanging(copy) as group, \
         Recorder(app.pid, path, "--profile", "cpu-sampling") as recorder:
        # The program is opened for its first samples, so its reads may hang only after those.
        app.send("split 100")
        opened = time.monotonic() + 2
        wait_until(lambda: permit_reads(group) or time.monotonic() > opened, "the program has been read")
        app.send("throws 500")
        with recorder.deadline():
            assert f"Blocked for 5 s reading {copy}. " in recorder.process.stderr.readline()
        recorder.process.send_signal(signal.SIGINT)
        trace = recorder.wait(2)
    assert "so the trace ends where that began" in trace.log and trace.named("Dntrace", "Process")


def test_with_no_terminal_and_nobody_reading_its_messages(app, path):
    reading, writing = os.pipe()
    os.close(reading)
    for messages in {"stderr": writing}, {"preexec_fn": lambda: [os.close(fd) for fd in (0, 1, 2)]}:
        assert subprocess.run([DNTRACE, "collect-linux", "-p", str(app.pid), "--duration", "100ms", "-o", path], start_new_session=True, **messages).returncode == 0
        assert Trace(path).report()["complete"]


def block(kind, body):
    return struct.pack("<I", kind << 24 | len(body)) + body


HEADER = b"Nettrace" + struct.pack("<3I", 0, 6, 0) + block(1, struct.pack("<8HqqII", 2026, 1, 0, 1, 0, 0, 0, 0, 0, 10**9, 8, 0))


@pytest.mark.parametrize("blocks, text", [
    (lambda: [block(5, struct.pack("<III", 1, 2**32 - 1, 2**32 - 1))], "corrupt"),
    (lambda: [block(3, b"\0\0\xff\xff")], "corrupt"),
    (lambda: [block(2, struct.pack("<HHQQ", 20, 1, 0, 0) + b"\x81\x05\0\xff\xff\xff\xff\x0f")], "corrupt"),
    (lambda: (block(5, struct.pack("<II", n * 250 + 1, 250) + (struct.pack("<I", 32_000) + bytes(32_000)) * 250) for n in range(40)), "MiB of stacks"),
    (lambda: (block(5, struct.pack("<II", n * 10**6 + 1, 10**6) + bytes(4 * 10**6)) for n in range(10)), "MiB of stacks"),
], ids=["huge counts", "cut metadata", "huge payload", "endless stacks", "endless empty stacks"])
@pytest.mark.plain
def test_corrupt_and_oversized_traces_are_refused_under_a_memory_cap(blocks, text, path):
    with path.open("wb") as file:
        file.writelines([HEADER, *blocks()])
    cap = lambda: resource.setrlimit(resource.RLIMIT_AS, (400 << 20, 400 << 20))
    for verb in ["report"], ["script"], ["convert", "--format", "pprof", "-o", "/dev/null"]:
        fails(dntrace(*verb, path, preexec_fn=cap), 1, text)
    path.unlink()


def test_a_print_format_that_divides_by_zero_falls_back_to_the_fields(app, path):
    with Recorder(app.pid, path, "--perf-events", "sched:sched_switch") as recorder:
        app.run("sleeps 3")
        recorder.stop()
    assert "==> next_comm=" in dntrace("script", path).stdout
    path.write_bytes(path.read_bytes().replace(b", REC->prev_prio,", b",REC->prev_pid/0,"))
    result = dntrace("script", path)
    assert result.returncode == 0 and "next_pid=" in result.stdout and "==>" not in result.stdout
