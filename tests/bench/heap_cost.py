"""The benchmarks of heap snapshots, and of dntrace top."""

import os
import subprocess
import time
from functools import partial
from pathlib import Path

from measure import Measured, compare, goal

from harness import DNTRACE, App, Process, Recorder, tool
from orders import Server
from target_cost import cpu_of


def answer(app, take, read):
    """Takes a snapshot and reads it. A recording beside it measures the pause."""
    with Recorder(app.pid, "pauses.nettrace", "--profile", "gc-collect", "--rundown:false", verb="collect") as recorder:
        costs = [Measured(*take).wait()]
        pause = recorder.stop().report("gc")["percentiles_ms"]["max"]
    costs.append(Measured(*read).wait())
    return {
        "pause ms": pause,
        "CPU s": sum(cost["CPU s"] for cost in costs),
        "peak MB": max(cost["peak MB"] for cost in costs),
    }


def heap():
    """A snapshot and its report, at one and at ten million objects, against dotnet-gcdump."""
    ours = {}
    for millions in 1, 10:
        with App() as app:
            # dotnet-gcdump stops at ten million objects.
            app.run(f"items {millions * 495_000}")
            gcdump = tool("dotnet-gcdump")
            rivals = {
                "dntrace": (
                    [DNTRACE, "heap", "-p", app.pid, "-o", "heap.nettrace"],
                    [DNTRACE, "report", "heap.nettrace"],
                ),
                "dotnet-gcdump": (
                    [gcdump, "collect", "-p", app.pid, "-t", 600, "-o", "heap.gcdump"],
                    [gcdump, "report", "heap.gcdump"],
                ),
            }
            m = compare(f"{millions} million objects", {k: partial(answer, app, *v) for k, v in rivals.items()}, 3)
        ours[millions] = m["dntrace"]
        for key, most in ("pause ms", 1.05), ("CPU s", 0.5), ("peak MB", 0.5):
            goal(f"{key}, against dotnet-gcdump", m["dntrace"][key] / m["dotnet-gcdump"][key], most=most)
    goal("CPU for ten times the objects", ours[10]["CPU s"] / ours[1]["CPU s"], most=12)
    with App() as app:
        app.run("list 10000000")
        Measured(DNTRACE, "heap", "-p", app.pid, "-o", "heap.nettrace").wait()
    compare("A list ten million deep", {"report": lambda: Measured(DNTRACE, "report", "heap.nettrace").wait()}, 1)


def top():
    """Ten minutes of dntrace top on a terminal, on a service that has 50 requests a second."""
    seconds, resident = int(os.environ.get("TOP_SECONDS", 600)), []
    with Server() as server:
        command = ["script", "-qc", f"exec {DNTRACE} top -p {server.pid}", "/dev/null"]
        with Process(command, {"TERM": "xterm"}, stdin=subprocess.PIPE, stdout=open("screen", "w")) as terminal:
            time.sleep(2)
            pid = int(Path(f"/proc/{terminal.pid}/task/{terminal.pid}/children").read_text())
            start, cpu = time.monotonic(), cpu_of(pid)
            while time.monotonic() < start + seconds:
                server.load(["/delay/19"] * 100)
                resident.append(int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * 4096 / 1e6)
            goal("Percent of a core", 100 * (cpu_of(pid) - cpu) / (time.monotonic() - start), most=1)
            print("q", file=terminal.process.stdin, flush=True)
            terminal.process.wait()
    print("MB, each fifth of the time:", *(f"{resident[(len(resident) - 1) * i // 5]:.1f}" for i in range(6)))
    goal("Memory at the end, against that after a fifth", resident[-1] / resident[len(resident) // 5], most=1.1)


ALL = [heap, top]
