"""dntrace top, in tmux and without a terminal."""

import json
import os
import re
import shlex
import signal
import subprocess
import time

import pytest

from harness import DNTRACE, LAB, PATIENCE, Process, Trace, dntrace, figure, wait_until
from orders import Server


class Pane:
    """A shell in a tmux server of our own, which runs dntrace and then tells how it found the terminal."""

    def __init__(self, directory, *arguments, wrapper=()):
        self.socket = directory / "tmux"
        command = shlex.join(map(str, [*wrapper, DNTRACE, "top", *arguments]))
        script = f'modes=$(stty -g); echo before; sh -c {shlex.quote(f"echo $$ >pid; exec {command}")}; '
        script += 'echo "status $?"; [ "$(stty -g)" = "$modes" ] && echo restored; exec sleep 600'
        self.directory = directory
        self.tmux("-f", "/dev/null", "new-session", "-d", "-x", 80, "-y", 24, "-c", directory, "sh", "-c", script)

    def tmux(self, *arguments):
        command = ["tmux", "-u", "-S", self.socket, *map(str, arguments)]
        environment = {**os.environ, "LANG": "C.UTF-8"}
        return subprocess.run(
            command, check=True, capture_output=True, text=True, timeout=PATIENCE, env=environment
        ).stdout

    def shows(self, pattern):
        wait_until(lambda: re.search(pattern, self.tmux("capture-pane", "-p"), re.M), f"the screen shows {pattern}")
        return self.tmux("capture-pane", "-p")

    def assert_restored(self):
        assert "before\n" in self.shows("status 0\nrestored")
        assert self.tmux("display", "-p", "#{alternate_on} #{cursor_flag}").split() == ["0", "1"]

    @property
    def pid(self):
        return int((self.directory / "pid").read_text())

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.tmux("kill-server")


def test_it_shows_routes_follows_a_resize_and_saves_a_trace(tmp_path):
    with Server() as server:
        server.load(["/delay/1"])
        start = time.monotonic()
        with Pane(tmp_path, "-p", server.pid, "-o", "saved.nettrace") as pane:
            pane.shows(r"^CPU \d+%")
            figure("seconds to the first figures", time.monotonic() - start)
            server.load(["/delay/20"] * 40)
            lines = pane.shows(r"ms +GET /delay/\{ms\}").splitlines()
            assert len(lines) == 24 and "q: quit" in lines[-1]
            pane.shows(r"Heap [\d.]+ .B .*\n.*\nPool \d+ threads, \d+ queued")
            pane.tmux("resize-window", "-x", 40, "-y", 10)
            assert len(pane.shows(r"\A(.*\n){9}s: save").splitlines()) == 10
            pane.tmux("resize-window", "-x", 150, "-y", 50)
            pane.shows(r"\A(.*\n){49}s: save")
            pane.tmux("send-keys", "s")
            pane.shows("Wrote saved.0001.nettrace")
            pane.tmux("send-keys", "q")
            pane.assert_restored()
    assert Trace(tmp_path / "saved.0001.nettrace").report("requests")["routes"][0]["count"] == 40


@pytest.mark.parametrize("ending", ["Ctrl+C", "SIGTERM", "the target's death"])
def test_the_terminal_is_restored(app, tmp_path, ending):
    with Pane(tmp_path, "-p", app.pid) as pane:
        pane.shows(r"^CPU \d+%")
        if ending == "Ctrl+C":
            pane.tmux("send-keys", "C-c")
        else:
            os.kill(*((pane.pid, signal.SIGTERM) if ending == "SIGTERM" else (app.pid, signal.SIGKILL)))
        pane.assert_restored()


def test_a_process_is_chosen_from_a_list_in_which_names_stay_text(tmp_path):
    """In a pid namespace of its own, the list has only the process that the test starts there."""
    start = "sleep 600 | " + shlex.join(map(str, [*LAB, "\x1b]2;taken\a"]))
    wrapper = [
        "unshare",
        "--pid",
        "--fork",
        "--mount-proc",
        "sh",
        "-c",
        f'{start} >/dev/null & sleep 1; exec "$@"',
        "sh",
    ]
    with Pane(tmp_path, wrapper=wrapper) as pane:
        pane.shows(r"^> +\d+ +\d+% .* 10\.\S+ +Lab ")
        pane.tmux("resize-window", "-x", 250, "-y", 24)
        pane.shows(r"\\x1b\]2;taken")
        assert "taken" not in pane.tmux("display", "-p", "#{pane_title}")
        pane.tmux("send-keys", "Enter")
        pane.shows(r"Lab on \.NET 10")
        pane.tmux("send-keys", "q")
        pane.assert_restored()


def test_without_a_terminal_it_prints_tables_or_json(app):
    app.run("deadlock 2 0")
    app.send("split 8000")
    lines = dntrace("top", "-p", app.pid, "--duration", "3s", "--json").stdout.splitlines()
    figures = json.loads(lines[2])
    assert figures["duration_ms"] == pytest.approx(1000, abs=200) and 30 < figures["cpu_percent"] < 130
    assert "Lab.Cpu." in figures["methods"][0]["name"] and figures["heap_bytes"] > 0
    assert figures["findings"][0]["kind"] == "deadlock"
    assert dntrace("top", "-p", app.pid, "--duration", "2s").stdout.count("Own CPU") >= 2


def test_it_ends_when_its_reader_does(app):
    with Process([DNTRACE, "top", "-p", app.pid, "--json"], stdin=subprocess.DEVNULL, stdout=subprocess.PIPE) as top:
        with top.deadline():
            top.process.stdout.readline()
            top.process.stdout.close()
            top.process.wait()
    wait_until(lambda: app.session_count() == 0, "the sessions have ended")
