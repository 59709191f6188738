"""Recordings that have to be made where there is user_events: on this kernel, or else in the guest.

Each scenario works in the current directory, and returns what JSON can carry back to the test.
"""

import contextlib
import functools
import json
import os
import platform
import subprocess
import sys
import time
from pathlib import Path

from harness import TOP, App, Missing, Recorder, Trace, dntrace, record, wait_until


def in_tracefs(script):
    return subprocess.run(["unshare", "--mount", "sh", "-c",
                           f"mount -t tracefs none /sys/kernel/tracing; cd /sys/kernel/tracing && {script}"],
                          capture_output=True, text=True)


@functools.cache
def host_has_user_events():
    return in_tracefs("test -e user_events_data").returncode == 0


def run(scenario, directory, guest, **arguments):
    """Returns the scenario's trace and its results."""
    if guest:
        if platform.machine() != "x86_64":
            raise Missing("the guest needs an x86-64 host")
        done = subprocess.run([TOP / "tests/guest/run", sys.executable, "-B", __file__, scenario.__name__,
                               json.dumps(arguments)], cwd=directory, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        results = json.loads(done.stdout)
    else:
        with contextlib.chdir(directory):
            results = scenario(**arguments)
    return Trace(Path(directory) / "trace.nettrace", results.get("log", "")), results


def run_on(setting, scenario, directory, **arguments):
    """`setting` is "user-events", or a variant of the app, which is then recorded over the stream."""
    if setting == "user-events":
        return run(scenario, directory, not host_has_user_events(), variant="net10", transport=setting,
                   **arguments)
    return run(scenario, directory, False, variant=setting, transport="stream", **arguments)


def commands(variant, transport, options, during, before=()):
    with App(variant) as app:
        answers = {"pid": app.pid, "tid": app.tid}
        for command in before:
            answers.update(app.run(command))
        trace, more = record(app, "trace.nettrace", f"--transport {transport} {options}", *during)
        return {**answers, **more, "log": trace.log,
                "tainted": int(Path("/proc/sys/kernel/tainted").read_text())}


def our_tracepoints(pid):
    return [name for name in in_tracefs("ls events/user_events").stdout.split() if f"_{pid}_" in name]


def kill(variant, transport, victim):
    """Event A marks the last moment that has to be in the file."""
    options = ["--transport", transport, "--profile", "cpu-sampling,dotnet-common", "--providers", "Lab"]
    with App(variant) as app:
        app.run("split 300")
        with Recorder(app.pid, "trace.nettrace", *options) as recorder:
            app.run("split 1000")
            app.run("sleeps 1")
            during = {"sessions": app.session_count(), "tracepoints": our_tracepoints(recorder.pid)}
            if victim == "target":
                app.send("split 60000")
            time.sleep(2)
            if victim == "target":
                app.process.kill()
                return {**during, "log": recorder.wait().log, "left": our_tracepoints(recorder.pid)}
            recorder.process.kill()
            recorder.process.wait()
            # The app is idle, so it has no event to send by which it would notice.
            wait_until(lambda: not app.session_count(), "the sessions have ended")
            wait_until(lambda: not our_tracepoints(recorder.pid), "the tracepoints are gone")
            return {**during, **app.run("enabled")}


def expose(perf):
    """The command has perf record the app, then tells the app what to do, and waits for its answers."""
    with App() as app:
        app.run("enabled")
        options = ["-p", str(app.pid), "--providers", "Lab", "--tracepoints", "lab.ini"]
        drive = f"echo 'events 50' >/proc/{os.getpid()}/fd/{app.process.stdin.fileno()}; " \
                f"echo 'sleeps 4' >/proc/{os.getpid()}/fd/{app.process.stdin.fileno()}; " \
                f"head -n 2 /proc/{os.getpid()}/fd/{app.process.stdout.fileno()} >/dev/null"
        exposed = dntrace("expose", *options, "--", perf, "record", "-q", "-N", "-o", "exposed.data", "-p", app.pid,
                          "-e", "user_events:lab_rest,user_events:Lab_numbered", "--", "sh", "-c", drive)
        results = {"names": exposed.stdout.split(), "status": exposed.returncode, "log": exposed.stderr, **app.run("enabled"),
                   "script": subprocess.run([perf, "script", "-i", "exposed.data"], capture_output=True, text=True).stdout,
                   "failing": dntrace("expose", *options, "--", "sh", "-c", "exit 7").returncode}
        record(app, "trace.nettrace", " ".join(options[2:]), "events 5", "sleeps 2")
        time.sleep(1)  # the kernel deletes them in the background
        return {**results, "left": [name for name in in_tracefs("ls events/user_events").stdout.split() if "lab_" in name.lower()]}


def upstream(program):
    """Only for the guest: dotnet-trace collect-linux watches every CPU."""
    with App() as app:
        app.send("split 600000")
        subprocess.run([program, "collect-linux", "-p", str(app.pid), "--duration", "00:00:00:04", "-o", "trace.nettrace"],
                       stdout=sys.stderr, check=True)
    return {}


def throttled():
    """Only for the guest: this makes a cgroup."""
    root = Path("/sys/fs/cgroup")
    (root / "cgroup.subtree_control").write_text("+cpu")
    (root / "pod/app").mkdir(parents=True)
    with App() as app:
        app.run("split 100")
        (root / "pod/cpu.max").write_text("30000 100000")
        (root / "pod/app/cgroup.procs").write_text(str(app.pid))
        record(app, "trace.nettrace", "--profile thread-time --frequency 100", "split 3000")
        statistics = dict(line.split() for line in (root / "pod/cpu.stat").read_text().splitlines())
        return {"tid": app.tid, "periods": int(statistics["nr_throttled"])}


def refusals():
    """Only for the guest: this changes a sysctl."""
    def attempt(app, *options):
        result = dntrace("collect-linux", "-p", app.pid, "-o", "trace.nettrace", "--duration", "100ms", *options)
        return [result.returncode, result.stderr]

    results = {}
    with App("net8") as app:
        results["old runtime, forced"] = attempt(app, "--transport", "user-events")
        results["old runtime"] = attempt(app)
    Path("/proc/sys/kernel/panic_on_warn").write_text("1")
    with App() as app:
        results["panic, forced"] = attempt(app, "--transport", "user-events")
        results["panic"] = attempt(app)
    return results


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](**json.loads(sys.argv[2]))))
