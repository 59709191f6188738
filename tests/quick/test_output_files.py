"""What -o does with files that exist, with FIFOs and descriptors, and with what other users have put in its way."""

import fcntl
import os
import signal
import subprocess
import time
from pathlib import Path

import pytest

from harness import DNTRACE, PATIENCE, Missing, Process, Trace, dntrace, fails
from saved import compose, output, replay

REPLAY = Path(DNTRACE).with_name("dntrace-replay")
OTHER_USER = 65534
WRITERS = ["report T -o", "convert T --format folded -o", "collect-linux -o"]
NUMBERING = ["collect-linux --rotate 1s -o", "collect-linux --flight-recorder 1s --trigger exception -o"]


@pytest.fixture
def trace(tmp_path):
    return compose(tmp_path / "source.nettrace", """
        0 1 0 Process Name=app
        1 1 1 cpu PeriodNs=1000000 @app!Main
        2 1 1 ExceptionThrown ExceptionType=System.Exception
        3 0 0 End Reason=done""")


@pytest.fixture
def shared(tmp_path):
    """A directory like /tmp."""
    if os.geteuid() != 0:
        raise Missing("only root can give a file to another user")
    (tmp_path / "shared").mkdir()
    (tmp_path / "shared").chmod(0o1777)
    return tmp_path / "shared"


def command_line(trace, command, path):
    return [REPLAY, *(trace.path if word == "T" else word for word in command.split()), path]


def write(trace, command, path, **options):
    options.setdefault("stdout", subprocess.PIPE)
    return subprocess.run(command_line(trace, command, path), env={**os.environ, "DNTRACE_REPLAY": str(trace.path)},
                          stdin=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, timeout=PATIENCE, **options)


def start(trace, command, path):
    return Process(command_line(trace, command, path), env={"DNTRACE_REPLAY": str(trace.path)},
                   stdin=subprocess.DEVNULL, stderr=subprocess.PIPE)


def give_away(path):
    os.chown(path, OTHER_USER, OTHER_USER, follow_symlinks=False)
    return path


def plant_link(path, target):
    path.symlink_to(target)
    return give_away(path)


def precious(path):
    path.write_text("precious")
    return path


@pytest.mark.parametrize("options, extension", [([], "nettrace"), (["--format", "perf"], "perf.data")])
def test_a_default_name_that_is_taken_gets_a_number(trace, tmp_path, monkeypatch, options, extension):
    monkeypatch.chdir(tmp_path)
    now = int(time.time())
    taken = [precious(tmp_path / time.strftime(f"trace_%Y%m%d_%H%M%S.{extension}", time.localtime(second)))
             for second in range(now - 1, now + PATIENCE)]
    log = replay(trace.path, "collect-linux", *options)
    (written,) = tmp_path.glob(f"trace_*_2.{extension}")
    assert f"Wrote {written.name} " in log and all(file.read_bytes() == b"precious" for file in taken)


def test_a_file_that_another_recording_writes_is_refused(trace, tmp_path):
    with precious(tmp_path / "t").open("r+") as held:
        fcntl.lockf(held, fcntl.LOCK_EX)
        fails(write(trace, "collect-linux -o", tmp_path / "t"), 2, "another process is writing it")
        assert held.read() == "precious"


@pytest.mark.parametrize("command", ["report T -o", "collect-linux -o"])
def test_a_fifo_is_written_once_it_has_a_reader(trace, tmp_path, command):
    os.mkfifo(tmp_path / "f")
    with start(trace, command, tmp_path / "f") as writer, writer.deadline():
        assert "Waiting for a reader" in writer.process.stderr.readline()
        (tmp_path / "copy").write_bytes((tmp_path / "f").read_bytes())
        assert writer.process.wait() == 0
    if command.startswith("report"):
        assert (tmp_path / "copy").read_text() == output("report", trace.path)
    else:
        assert Trace(tmp_path / "copy").report()["events"] == trace.report()["events"]


def test_a_signal_ends_the_wait_for_a_reader(trace, tmp_path):
    os.mkfifo(tmp_path / "f")
    with start(trace, "collect-linux -o", tmp_path / "f") as writer, writer.deadline():
        assert "Waiting for a reader" in writer.process.stderr.readline()
        writer.process.send_signal(signal.SIGTERM)
        assert "before a reader opened" in writer.process.stderr.read() and writer.process.wait() == 2


@pytest.mark.parametrize("name", ["-", "/dev/stdout", "/dev/fd/1", "/proc/self/fd/1", "/dev/fd/{fd}",
                                  "/proc/{pid}/fd/{fd}"])
def test_a_log_that_is_open_for_appending_keeps_its_text_and_mode(trace, tmp_path, name):
    log = precious(tmp_path / "log")
    log.chmod(0o644)
    with log.open("a") as opened:
        path = name.format(fd=opened.fileno(), pid=os.getpid())
        assert write(trace, "report T -o", path, stdout=opened, pass_fds=[opened.fileno()]).returncode == 0
    assert log.read_text() == "precious" + output("report", trace.path) and log.stat().st_mode & 0o777 == 0o644


def test_a_descriptor_that_is_not_for_writing_is_refused(trace, tmp_path):
    with precious(tmp_path / "input").open() as opened:
        fails(dntrace("report", trace.path, "-o", "/dev/stdin", stdin=opened), 2, "Bad file descriptor")
    assert (tmp_path / "input").read_text() == "precious"


def test_our_own_links_are_followed(trace, tmp_path):
    (tmp_path / "real").mkdir()
    (tmp_path / "folder").symlink_to("real/")
    (tmp_path / "real/link").symlink_to("../folder//new")
    output("report", trace.path, "-o", f"/proc/self/root{tmp_path}/folder/link")
    assert (tmp_path / "real/new").read_text() == output("report", trace.path)
    (tmp_path / "loop").symlink_to("loop")
    fails(dntrace("report", trace.path, "-o", tmp_path / "loop"), 2, "symbolic link")


@pytest.mark.parametrize("command", WRITERS)
def test_root_refuses_another_users_link_and_file(trace, tmp_path, shared, command):
    victim = precious(tmp_path / "victim")
    (tmp_path / "ours").symlink_to(plant_link(shared / "link", victim))
    for path in shared / "link", tmp_path / "ours", plant_link(shared / "dangling", tmp_path / "new"):
        fails(write(trace, command, path), 2, f"symbolic link that another user (uid {OTHER_USER}) owns")
    os.link(victim, shared / "hard")
    fails(write(trace, command, shared / "hard"), 2, "hard link")
    os.mkfifo(shared / "fifo")
    for path in give_away(precious(shared / "theirs")), give_away(shared / "fifo"):
        fails(write(trace, command, path), 2, f"another user (uid {OTHER_USER}) owns it")
    assert victim.read_text() == (shared / "theirs").read_text() == "precious" and not (tmp_path / "new").exists()


@pytest.mark.parametrize("command", [*WRITERS, *NUMBERING, "agent --output-dir"])
def test_root_refuses_another_users_link_to_a_directory(trace, tmp_path, shared, command):
    (tmp_path / "private").mkdir()
    fails(write(trace, command, plant_link(shared / "link", tmp_path / "private") / "t"), 2, "'link' is a symbolic")
    assert not list((tmp_path / "private").iterdir())


@pytest.mark.parametrize("command", NUMBERING)
def test_numbered_files_pass_over_what_another_user_put_there(trace, tmp_path, shared, command):
    plant_link(shared / "t.0001.nettrace", precious(tmp_path / "victim"))
    give_away(precious(shared / "t.0002.nettrace"))
    assert write(trace, command, shared / "t.nettrace").returncode == 0
    assert (tmp_path / "victim").read_text() == (shared / "t.0002.nettrace").read_text() == "precious"
    assert Trace(shared / "t.0003.nettrace").report()["events"] == trace.report()["events"]


def test_in_a_users_own_directory_root_follows_only_links_to_directories(trace, tmp_path, shared):
    home = tmp_path / "home"
    home.mkdir(0o755)
    give_away(home)
    output("report", trace.path, "-o", plant_link(home / "traces", shared) / "report")
    assert (shared / "report").exists()
    fails(dntrace("report", trace.path, "-o", plant_link(home / "t", shared / "report")), 2, "symbolic link")
