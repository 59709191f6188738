"""Start the test app, record it, and read the result with TraceEvent."""

import atexit
import json
import os
import pty
import re
import select
import shutil
import signal
import subprocess
import threading
import time
from collections import namedtuple
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

TOP = Path(__file__).resolve().parents[2]
BUILD = TOP / "build"
APPS = BUILD / "apps"
DNTRACE = os.environ.get("DNTRACE_UNDER_TEST", str(BUILD / "dntrace"))
TOOLS = Path(os.environ.get("DNTRACE_TOOLS", Path.home() / ".cache/dntrace/tools"))
# Traces that the repository does not hold: other projects' and large ones of earlier releases.
OUTSIDE = Path(os.environ.get("DNTRACE_OUTSIDE_TRACES", TOP.parent / "shared"))
CLR = "Microsoft-Windows-DotNETRuntime"
LAB = ["dotnet", APPS / "Lab/Lab.dll"]
CASES = ["dotnet", APPS / "Cases/Cases.dll"]
NOBODY = {"user": 65534, "group": 65534, "extra_groups": []}
# Deadlines, in seconds, which only a hang reaches: for one answer or exit, and for the whole life of a child.
PATIENCE = 90
LIFETIME = 600

# The command, and the variables, for each way to run tests/apps/Lab.
VARIANTS = {
    "net10": (["dotnet", APPS / "Lab/Lab.dll"], {}),
    "net8": ([APPS / "Lab8/Lab"], {}),
    "net9": ([APPS / "Lab9/Lab"], {}),
    "musl": ([APPS / "LabMusl/Lab"], {"LD_LIBRARY_PATH": str(APPS / "LabMusl/lib")}),
    "net10-inlined": (["dotnet", APPS / "Lab/Lab.dll"], {"DOTNET_TieredCompilation": "0", "DOTNET_ReadyToRun": "0"}),
    "net8-inlined": ([APPS / "Lab8/Lab"], {"DOTNET_TieredCompilation": "0", "DOTNET_ReadyToRun": "0"}),
    "server-gc": (["dotnet", APPS / "Lab/Lab.dll"], {"DOTNET_gcServer": "1"}),
    "no-wx": (["dotnet", APPS / "Lab/Lab.dll"], {"DOTNET_EnableWriteXorExecute": "0"}),
    "single-file": ([APPS / "LabSingle/Lab"], {}),
    "aot": ([APPS / "LabAot/Lab"], {}),
}


class Missing(Exception):
    """This machine lacks something that a test needs. The test is skipped, and CI fails unless tests/allowed-skips.txt lists it."""


class Overdue(Exception):
    """A child missed its deadline, and was killed."""


def need_app(name):
    assert (APPS / name / ".built").exists(), f"{name} has not been built; a test that needs it may lack the marker 'full'"


def outside(name):
    if not (OUTSIDE / name).exists():
        raise Missing(f"{name} is not among the outside traces")
    return OUTSIDE / name


def tool(name):
    found = shutil.which(name, path=f"{TOOLS}:{os.environ['PATH']}")
    assert found, f"{name} is not installed"
    return found


def dntrace(*arguments, **options):
    options.setdefault("stdin", subprocess.DEVNULL)
    return subprocess.run([DNTRACE, *map(str, arguments)], capture_output=True, text=True,
                          timeout=PATIENCE, **options)


def fails(result, status, text):
    assert (result.returncode, result.stdout) == (status, ""), result.stderr
    assert "[ERROR]" in result.stderr and text in result.stderr, result.stderr


def wait_until(condition, what):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline, f"gave up waiting until {what}"
        time.sleep(0.02)


class Process:
    """A child that is killed, by its id, at the end of a `with` block."""

    def __init__(self, command, env=None, **options):
        self.process = subprocess.Popen(list(map(str, command)), env={**os.environ, **(env or {})},
                                        text=True, **options)
        self.pid = self.process.pid
        self.overdue = None
        self.timer = self.kill_after(LIFETIME)

    def kill_after(self, seconds):
        def expire():
            if self.process.poll() is None:
                self.overdue = Overdue(f"{self.process.args} was still running after {seconds} s")
                self.process.kill()

        timer = threading.Timer(seconds, expire)
        timer.daemon = True
        timer.start()
        return timer

    @contextmanager
    def deadline(self):
        """Kills the child if the block takes too long, which also ends any read from its pipes."""
        timer = self.kill_after(PATIENCE)
        try:
            yield
        finally:
            timer.cancel()
        if self.overdue:
            raise self.overdue

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.timer.cancel()
        self.process.kill()
        self.process.wait()
        if self.overdue:
            raise self.overdue


class Terminal:
    """dntrace on a terminal of its own. It is killed, by its id, at the end of a `with` block."""

    def __init__(self, *arguments):
        self.screen = ""
        self.status = None
        self.pid, self.fd = pty.fork()
        if self.pid == 0:
            signal.signal(signal.SIGINT, signal.SIG_DFL)  # in a background job, we inherit it as ignored
            os.execv(DNTRACE, [DNTRACE, *map(str, arguments)])

    def read_until(self, pattern, meanwhile=lambda: None):
        deadline = time.monotonic() + PATIENCE
        while not re.search(pattern, self.screen):
            meanwhile()
            if time.monotonic() > deadline or not select.select([self.fd], [], [], PATIENCE)[0]:
                raise Overdue(f"the terminal never showed {pattern!r}:\n{self.screen[-2000:]}")
            self.screen += os.read(self.fd, 4096).decode()

    def type(self, keys):
        os.write(self.fd, keys)

    def wait(self):
        """Returns the exit code."""
        wait_until(lambda: os.waitid(os.P_PID, self.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT), "dntrace has ended")
        self.status = os.waitstatus_to_exitcode(os.waitpid(self.pid, 0)[1])
        return self.status

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if self.status is None:
            os.kill(self.pid, signal.SIGKILL)
            os.waitpid(self.pid, 0)
        os.close(self.fd)


class App(Process):
    def __init__(self, variant="net10", env=None, wrapper=(), command=None, **options):
        usual, variables = VARIANTS[variant]
        need_app(usual[-1].parent.name)
        super().__init__([*wrapper, *(command or usual)], {**variables, **(env or {})},
                         stdin=subprocess.PIPE, stdout=subprocess.PIPE, **options)
        self.tid = self.answer()["tid"]

    def send(self, command):
        print(command, file=self.process.stdin, flush=True)

    def answer(self):
        with self.deadline():
            line = self.process.stdout.readline()
        assert line, "the app has died"
        pairs = (pair.split("=") for pair in line.split())
        return {key: json.loads(f"[{value}]" if "," in value else value) for key, value in pairs}

    def run(self, command):
        self.send(command)
        return self.answer()

    def warm(self, command):
        """Runs it until the JIT has had the calls, and the pauses, to reach its last tier."""
        for _ in range(3):
            self.run(command)
            time.sleep(0.15)

    def thread_names(self):
        names = []
        for comm in Path(f"/proc/{self.pid}/task").glob("*/comm"):
            try:
                names.append(comm.read_text().strip())
            except (FileNotFoundError, ProcessLookupError):
                pass
        return names

    def session_count(self):
        """Each EventPipe session has a thread, with the name of the server thread that made it."""
        return self.thread_names().count(".NET EventPipe") - 1

    def __exit__(self, *_):
        # Let it end by itself if it can, so that it removes its socket.
        try:
            self.process.stdin.close()
            self.process.wait(2)
        except (subprocess.TimeoutExpired, BrokenPipeError):
            pass
        super().__exit__()


class Recorder(Process):
    """A running `dntrace collect-linux`. The constructor returns once it says that it records."""

    def __init__(self, pid, path, *arguments, program=DNTRACE, verb="collect-linux", wrapper=(), **options):
        super().__init__([*wrapper, program, verb, *(["-p", pid] if pid else []), "-o", path, *arguments],
                         stdin=subprocess.DEVNULL, stderr=subprocess.PIPE, **options)
        self.path = Path(path)
        self.log = ""
        while "Recording to" not in self.log:
            with self.deadline():
                line = self.process.stderr.readline()
            assert line, f"the recording did not start:\n{self.log}"
            self.log += line

    def pause(self):
        """Stops it with SIGSTOP, once the runtime has listed its methods, during which it holds up its other threads."""
        wait_until(lambda: self.path.exists() and self.path.stat().st_size, "the rundown is over")
        self.process.send_signal(signal.SIGSTOP)

    def wait(self, status=0):
        with self.deadline():
            self.log += self.process.stderr.read()
            self.process.wait()
        assert self.process.returncode == status, self.log
        return Trace(self.path, self.log)

    def stop(self, number=signal.SIGINT):
        self.process.send_signal(number)
        return self.wait()


def record(app, path, arguments, *commands):
    """Records while the app runs the commands. Returns the trace, and the app's answers."""
    with Recorder(app.pid, path, *arguments.split()) as recorder:
        answers = {}
        for command in commands:
            answers.update(app.run(command))
        return recorder.stop(), answers


Event = namedtuple("Event", "provider name pid tid ms activity fields stack")


class Checker(Process):
    """One process reads all traces with TraceEvent, because starting it takes longer than most readings."""

    running = None

    @classmethod
    def read(cls, mode, path):
        need_app("Checker")
        if not cls.running or cls.running.process.poll() is not None:
            cls.running = cls(["dotnet", APPS / "Checker/Checker.dll", "serve"], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
            cls.running.timer.cancel()
            atexit.register(cls.running.stop)
        with cls.running.deadline():
            print(mode, Path(path).resolve(), file=cls.running.process.stdin, flush=True)
            answer = json.loads(cls.running.process.stdout.readline() or '{"failure": "the checker has died"}')
        assert "failure" not in answer, answer["failure"]
        return answer["result"]

    def stop(self):
        self.process.stdin.close()
        self.process.wait(PATIENCE)


class Trace:
    """Stacks are leaf first, with module names in lower case, as TraceEvent gives them."""

    # The paths of the traces that the present test has seen. conftest.py makes their self-checks.
    unchecked = set()

    def __init__(self, path, log=""):
        Trace.unchecked.add(Path(path).absolute())
        self.path = path
        self.log = log

    def check(self, mode):
        return Checker.read(mode, self.path)

    @cached_property
    def contents(self):
        return self.check("events")

    @cached_property
    def events(self):
        stacks = self.contents["stacks"]
        return [Event(**{**event, "stack": stacks[str(event["stack"])]})
                for event in self.contents["events"]]

    def named(self, provider, name):
        return [e for e in self.events if e.provider == provider and e.name == name]

    @property
    def samples(self):
        return self.named("Universal.Events", "cpu")

    @property
    def waits(self):
        return self.named("Universal.Events", "cswitch")

    def by_process(self):
        groups = {}
        for event in self.events:
            groups.setdefault(event.pid, []).append(event)
        return groups

    @property
    def lost(self):
        return self.contents["lost"]

    def report(self, *arguments):
        result = dntrace("report", self.path, *arguments, "--json")
        assert result.returncode == 0, result.stderr
        return json.loads(result.stdout)

    def script(self, *arguments):
        result = dntrace("script", self.path, *arguments, "--json")
        assert result.returncode == 0, result.stderr
        return [json.loads(line) for line in result.stdout.splitlines()]


def has(stack, text):
    return any(text in frame for frame in stack)


def managed(stack):
    """The methods of managed frames, without modules and parameters."""
    return [frame.split("!")[1].split("(")[0] for frame in stack if frame.endswith(")")]


def is_rooted(stack):
    return bool(stack) and stack[-1] != "dntrace![cut]"


def is_whole(stack):
    return is_rooted(stack) and "dntrace![gap]" not in stack


def share(items, condition, weight=lambda item: 1):
    total = sum(map(weight, items))
    assert total, "there is nothing to take a share of"
    return sum(weight(item) for item in items if condition(item)) / total


def figure(name, value):
    """Shows a measurement under `pytest -rP`, and returns it."""
    print(f"{name}: {value:.4g}")
    return value
