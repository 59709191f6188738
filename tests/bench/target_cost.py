"""The benchmarks of what a recording costs a target that is already in trouble."""

import os
import re
import socket
import subprocess
import time
from contextlib import contextmanager
from functools import partial

from measure import REPEATS, Measured, compare, goal

from harness import DNTRACE, App, Process, Recorder, Trace, tool, wait_until
from orders import Server, postgres

OURS = "ours.nettrace"


def cpu_of(pid):
    return time.clock_gettime(~pid << 3 | 2)


def rivals():
    """Each at about 1 kHz, with stacks that are usable."""

    def ours(*options):
        return lambda pid: [DNTRACE, "collect-linux", "-p", pid, "-o", OURS, *options]

    return {
        "none": None,
        "dntrace": ours(),
        "thread-time": ours("--profile", "thread-time"),
        "agent": lambda pid: [DNTRACE, "agent", "-p", pid, "--output-dir", "profiles"],
        "dotnet-trace collect": lambda pid: [tool("dotnet-trace"), "collect", "-p", pid, "-o", "theirs.nettrace"],
        "perf dwarf": lambda pid: [
            "perf",
            "record",
            "-N",
            "-B",
            "-e",
            "cpu-clock",
            "-F",
            1000,
            "--call-graph",
            "dwarf",
            "-p",
            pid,
        ],
        "samply": lambda pid: [tool("samply"), "record", "--save-only", "-o", "samply.json.gz", "-p", pid],
    }


def saturate(title, pid, load):
    """`load` runs for a second, and returns its rate and its p99 in ms. The machine's speed drifts, so each
    recorded stretch is compared with the unrecorded ones just before and after it."""
    last = [load()[0]]

    def measure(command):
        before = last[0]
        with Process(
            command(pid) if command else ["sleep", 600],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        ) as recorder:
            load()
            if recorder.process.poll() is not None:
                return {"refuses to run": 1}
            start, cpu = time.monotonic(), cpu_of(recorder.pid)
            rate, p99 = load()
            taken = 100 * (cpu_of(recorder.pid) - cpu) / (time.monotonic() - start) / os.cpu_count()
            recorder.process.send_signal(2)
            recorder.process.wait()
        last[0] = load()[0]
        lost = 100 * (1 - 2 * rate / (before + last[0]))
        return {
            "requests a second": rate,
            "p99 ms": p99,
            "lost, %": lost,
            "recorder, % of the CPUs": taken,
            "beyond that, %": lost - taken,
        }

    m = compare(title, {name: partial(measure, command) for name, command in rivals().items()}, 4 * REPEATS)
    goal("Default profiles, beyond the recorder's CPU, %", m["dntrace"]["beyond that, %"], most=2)
    goal("thread-time, %", m["thread-time"]["lost, %"], most=10)
    goal("The agent, %", m["agent"]["lost, %"], most=1)


def wrk(url, seconds, clients=128):
    """Returns the requests a second, and the p99 and the maximum in ms."""
    text = subprocess.check_output([tool("wrk"), "-t1", f"-c{clients}", f"-d{seconds}s", "--latency", url], text=True)

    def milliseconds(pattern):
        number, unit = re.search(pattern + r"\s+([\d.]+)(us|ms|s)", text).groups()
        return float(number) * {"us": 0.001, "ms": 1, "s": 1000}[unit]

    return (
        float(re.search(r"Requests/sec: +([\d.]+)", text)[1]),
        milliseconds("99%"),
        milliseconds(r"Latency +\S+ +\S+"),
    )


def kestrel():
    """A saturated Kestrel under wrk."""
    with Server() as server:
        wrk(server.url + "/delay/0", 8)
        saturate("Kestrel under wrk", server.pid, lambda: wrk(server.url + "/delay/0", 1)[:2])


@contextmanager
def garnet_server():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        port = unused.getsockname()[1]
    with Process(
        [tool("garnet-server"), "--bind", "127.0.0.1", "--port", port, "--memory", "256m", "--index", "16m"],
        stdout=subprocess.DEVNULL,
    ) as server:
        wait_until(
            lambda: subprocess.run([tool("redis-cli"), "-p", str(port), "ping"], capture_output=True).returncode == 0,
            "Garnet answers",
        )
        yield server.pid, port


def garnet():
    """A saturated Garnet under redis-benchmark."""

    def load(requests=100_000):
        row = (
            subprocess.check_output(
                [tool("redis-benchmark"), "-p", str(port), "-t", "set", "-r", "10000", "-n", str(requests), "--csv"],
                text=True,
                stderr=subprocess.DEVNULL,
            )
            .splitlines()[-1]
            .replace('"', "")
            .split(",")
        )
        return float(row[1]), float(row[6])

    with garnet_server() as (pid, port):
        load(500_000)
        saturate("Garnet under redis-benchmark", pid, load)


def exceptions():
    """A program that only throws, under the default profiles."""

    def measure(variant, *options):
        with App(variant) as app:
            app.warm("throws 200")
            before = app.run("throws 1000")["thrown"]
            with Recorder(app.pid, OURS, *options) as recorder:
                first, later = app.run("throws 1000")["thrown"], app.run("throws 2000")["thrown"]
                report = recorder.stop().report("exceptions")
            alone = (before + app.run("throws 1000")["thrown"]) / 2
        shares = [row["count"] / report["count"] / share for row, share in zip(report["types"], (0.6, 0.3, 0.1))]
        return {
            "times slower": alone / (later / 2),
            "error of the total, %": 100 * abs(report["count"] / (first + later) - 1),
            "worst error of a share, %": 100 * max(abs(share - 1) for share in shares),
        }

    m = compare(
        "An exception storm, after its first second",
        {
            ".NET 10": partial(measure, "net10"),
            ".NET 8": partial(measure, "net8"),
            ".NET 10, --max-overhead none": partial(measure, "net10", "--max-overhead", "none"),
        },
        min(REPEATS, 3),
    )
    for key, most in ("times slower", 1.25), ("error of the total, %", 1), ("worst error of a share, %", 10):
        goal(key, max(m[name][key] for name in (".NET 10", ".NET 8")), most=most)


def attaches():
    """Twenty attaches to a saturated service with EF Core. One client's requests each compile a new method."""

    def measure(attach):
        with Process([tool("wrk"), "-t1", "-c1", "-d2s", server.url + "/compile"], stdout=subprocess.PIPE) as compiling:
            recording = attach and Measured(DNTRACE, "collect-linux", "-p", server.pid, "-o", OURS, "--duration", "1s")
            slowest = wrk(server.url + "/orders/7", 2, 8)[2]
            number, unit = re.search(r"Latency +\S+ +\S+ +([\d.]+)(ms|s)", compiling.process.stdout.read()).groups()
        if recording:
            recording.wait()
        return {"slowest ms": slowest, "slowest that compiles, ms": float(number) * (1 if unit == "ms" else 1000)}

    with postgres() as database, Server() as downstream, Server(database, downstream.url) as server:
        wrk(server.url + "/compile", 1, 1)
        wrk(server.url + "/orders/7", 5, 8)
        m = compare(
            "Two seconds of requests", {"none": partial(measure, False), "dntrace": partial(measure, True)}, 20, max
        )
    for key in m["none"]:
        goal(f"Added to the worst '{key}'", m["dntrace"][key] - m["none"][key], most=30)


def storm():
    """200,000 context switches."""

    def measure(command):
        before = app.run("storm 100000")["ms"]
        running = Measured(*command(app.pid))
        time.sleep(0.7)
        during = app.run("storm 100000")["ms"]
        time.sleep(0.3)
        figures = {**running.stop(), "slowdown, %": 100 * (2 * during / (before + app.run("storm 100000")["ms"]) - 1)}
        return figures if "perf" in command(0)[0:1] else {**figures, "lost": sum(Trace(OURS).report()["lost"].values())}

    def ours(*options):
        return lambda pid: [DNTRACE, "collect-linux", "-p", pid, "-o", OURS, *options]

    with App() as app:
        m = compare(
            "A storm of context switches",
            {
                name: partial(measure, command)
                for name, command in {
                    "default profiles": ours(),
                    "thread-time": ours("--profile", "thread-time"),
                    "thread-time --no-bpf": ours("--profile", "thread-time", "--no-bpf"),
                    "perf -g": lambda pid: [
                        "perf",
                        "record",
                        "-N",
                        "-B",
                        "-e",
                        "context-switches/period=1/",
                        "--switch-events",
                        "-g",
                        "-p",
                        pid,
                    ],
                }.items()
            },
            3 * REPEATS,
        )
    goal("Slowdown under thread-time, %", m["thread-time"]["slowdown, %"], most=15)
    goal("Lost", m["thread-time"]["lost"], most=0)


def events():
    """The recorder's memory in a flood of 500,000 events with stacks."""

    def measure(*command):
        with App() as app:
            running = Measured(*command, "-p", app.pid, "--providers", "Lab", "-o", OURS)
            time.sleep(1)
            return {"work ms": app.run("flood 500000 0")["ms"], **running.stop()}

    m = compare(
        "An event flood",
        {
            "dntrace": partial(measure, DNTRACE, "collect-linux", "--profile", "dotnet-common,cpu-sampling"),
            "dotnet-trace collect": partial(measure, tool("dotnet-trace"), "collect"),
        },
        3,
    )
    goal("Memory, against dotnet-trace", m["dntrace"]["peak MB"] / m["dotnet-trace collect"]["peak MB"], most=1)


ALL = [kestrel, garnet, exceptions, attaches, storm, events]
