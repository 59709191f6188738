"""A runtime, a reader of stderr or a file system that does not answer holds up nothing else."""

import contextlib
import fcntl
import os
import re
import signal
import socket
import struct
import subprocess
import termios
import threading
import time
from pathlib import Path

import pytest

from harness import DNTRACE, Process, Terminal, Trace, dntrace, figure, wait_until
from test_overload import IDENTITY, reply

STOP_TRACING = 0x0102
PROCESS_INFO = 0x0404


@contextlib.contextmanager
def posing_as_a_runtime(after_stop):
    """This process answers as a runtime. Once asked to stop, it calls `after_stop` with each stream."""
    started = Path("/proc/self/stat").read_text().split()[21]
    address = Path(os.environ.get("TMPDIR", "/tmp"), f"dotnet-diagnostic-{os.getpid()}-{started}-socket")
    streams = []

    def finish(stream):
        with contextlib.suppress(OSError), stream:
            after_stop(stream)

    def serve():
        with contextlib.suppress(OSError):
            while True:
                connection = server.accept()[0]
                request = connection.recv(65536)
                command, = struct.unpack_from("<H", request, 16)
                if command == PROCESS_INFO:
                    connection.sendall(IDENTITY)
                elif command == STOP_TRACING:
                    stream = streams[struct.unpack_from("<Q", request, 20)[0] - 1]
                    threading.Thread(target=finish, args=[stream], daemon=True).start()
                else:
                    streams.append(connection)
                    connection.sendall(reply(struct.pack("<Q", len(streams))) + b"Nettrace")

    with socket.socket(socket.AF_UNIX) as server:
        server.bind(str(address))
        server.listen()
        threading.Thread(target=serve, daemon=True).start()
        try:
            yield
        finally:
            address.unlink()
            server.shutdown(socket.SHUT_RDWR)


def record_this_process(path):
    start = time.monotonic()
    result = dntrace("collect", "-p", os.getpid(), "--duration", "200ms", "--buffersize", 1, "-o", path)
    figure("seconds", time.monotonic() - start)
    assert result.returncode == 0, result.stderr
    return Trace(path, result.stderr)


@pytest.mark.parametrize("size, pause", [pytest.param(1, 0.2, marks=pytest.mark.full), (1 << 16, 0)],
                         ids=["a trickle", "a flood"])
def test_a_runtime_that_never_finishes_is_cut_off_and_named(size, pause, path):
    def send_for_ever(stream):
        while True:
            stream.sendall(bytes(size))
            time.sleep(pause)

    with posing_as_a_runtime(send_for_ever):
        trace = record_this_process(path)
    assert f"[WARNING] The runtime of process {os.getpid()} was still sending" in trace.log
    assert "100 ms" not in trace.log
    assert trace.report()["complete"] and trace.report()["lost"] == {"ends of a runtime's streams": 1}


@pytest.mark.full
def test_a_runtime_that_has_much_to_send_is_heard_out(path):
    finished = []

    def send_for_a_while(stream):
        for _ in range(90):
            stream.sendall(bytes(1 << 18))
            time.sleep(0.1)
        finished.append(stream)

    with posing_as_a_runtime(send_for_a_while):
        trace = record_this_process(path)
    assert finished and "still sending" not in trace.log and not trace.report()["lost"]


def is_finished(path):
    return path.exists() and '"complete":true' in dntrace("report", path, "--json").stdout.replace(" ", "")


def test_a_stopped_terminal_does_not_hold_up_the_recording(path):
    with Process(["yes"], stdout=subprocess.DEVNULL) as target, \
         Terminal("collect-linux", "-p", target.pid, "--profile", "cpu-sampling", "-o", path) as terminal:
        terminal.read_until("Recording to")
        terminal.type(termios.tcgetattr(terminal.fd)[6][termios.VSTOP])
        for _ in range(4):
            size = path.stat().st_size
            wait_until(lambda: path.stat().st_size > size, "the file has grown")
        os.kill(terminal.pid, signal.SIGTERM)
        wait_until(lambda: is_finished(path), "the trace is complete")
        terminal.type(termios.tcgetattr(terminal.fd)[6][termios.VSTART])
        terminal.read_until("Wrote")
        assert terminal.wait() == 0
    assert "Lost: nothing" in terminal.screen


def test_messages_wait_in_order_behind_a_full_pipe(path):
    reading, writing = os.pipe()
    os.write(writing, b"\n" * fcntl.fcntl(writing, fcntl.F_SETPIPE_SZ, 4096))
    with Process(["yes"], stdout=subprocess.DEVNULL) as target, open(reading, "rb", 0) as messages, \
         Process([DNTRACE, "collect-linux", "-p", target.pid, "--profile", "cpu-sampling", "--debug", "all",
                  "--duration", "700ms", "-o", path], stdin=subprocess.DEVNULL, stderr=writing) as recorder:
        log = b""
        with recorder.deadline():
            while b"CPU samples" not in log:
                log += messages.read(4096)
        filler = os.open(f"/proc/self/fd/{writing}", os.O_WRONLY | os.O_NONBLOCK)
        with contextlib.suppress(BlockingIOError):
            while True:
                os.write(filler, b"\n")
        os.close(filler)
        os.close(writing)
        wait_until(lambda: is_finished(path), "the trace is complete")
        with recorder.deadline():
            text = (log + messages.readall()).decode()
            assert recorder.process.wait() == 0
    times = [float(seconds) for seconds in re.findall(r"\[ *([\d.]+) pipeline\]", text)]
    assert len(times) > 1 and times == sorted(times)
    assert text.index("Recording to") < text.rindex(" pipeline]") < text.index("Stopped after") < text.index("Wrote")
