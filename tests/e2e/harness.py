"""Start the test app, record it, and read the result with TraceEvent."""

import json
import os
import shutil
import signal
import subprocess
import time
from collections import namedtuple
from functools import cached_property
from pathlib import Path

TOP = Path(__file__).resolve().parents[2]
BUILD = TOP / "build"
APPS = BUILD / "apps"
DNTRACE = os.environ.get("DNTRACE_UNDER_TEST", str(BUILD / "dntrace"))
TOOLS = Path(os.environ.get("DNTRACE_TOOLS", Path.home() / ".cache/dntrace/tools"))
CLR = "Microsoft-Windows-DotNETRuntime"
LAB = ["dotnet", APPS / "Lab/Lab.dll"]
NOBODY = {"user": 65534, "group": 65534, "extra_groups": []}
PATIENCE = 300  # seconds; only ever reached by a hang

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
    """Something that a test needs could not be had; the test counts as skipped."""


def need_app(name):
    if not (APPS / name / ".built").exists():
        raise Missing(f"{name} could not be built; its NuGet packages may be unavailable")


def tool(name):
    found = shutil.which(name, path=f"{TOOLS}:{os.environ['PATH']}")
    if not found:
        raise Missing(f"{name} could not be installed")
    return found


def dntrace(*arguments, **options):
    options.setdefault("stdin", subprocess.DEVNULL)
    return subprocess.run([DNTRACE, *map(str, arguments)], capture_output=True, text=True,
                          timeout=PATIENCE, **options)


def fails(result, status, text):
    assert (result.returncode, result.stdout) == (status, ""), result.stderr
    assert "[ERROR]" in result.stderr and text in result.stderr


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

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()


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
            line = self.process.stderr.readline()
            assert line, f"the recording did not start:\n{self.log}"
            self.log += line

    def wait(self, status=0):
        self.log += self.process.stderr.read()
        assert self.process.wait(PATIENCE) == status, self.log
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


class Trace:
    """Stacks are leaf first, with module names in lower case, as TraceEvent gives them."""

    def __init__(self, path, log=""):
        self.path = path
        self.log = log

    def check(self, mode):
        need_app("Checker")
        result = subprocess.run(["dotnet", APPS / "Checker/Checker.dll", mode, self.path],
                                capture_output=True, timeout=PATIENCE)
        assert result.returncode == 0, result.stderr.decode()
        return json.loads(result.stdout)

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
