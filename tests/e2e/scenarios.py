"""Recordings that have to be made where there is user_events: on this kernel, or else in the guest.

Each scenario works in the current directory, and returns what JSON can carry back to the test.
"""

import contextlib
import functools
import json
import os
import platform
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import orders
from harness import LAB, NOBODY, TOP, App, Missing, Recorder, Trace, dntrace, record, wait_until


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


def slowness(transport):
    """Under emulation, ticks that come every millisecond are merged, so those recordings sample less often, for longer."""
    return 5 if transport == "user-events" else 1


def frequency(transport):
    return ["--frequency", str(1000 // slowness(transport))]


def commands(variant, transport, options, during, before=()):
    with App(variant) as app:
        answers = {"pid": app.pid, "tid": app.tid}
        for command in before:
            answers.update(app.run(command))
        trace, more = record(app, "trace.nettrace", f"--transport {transport} {options}", *during)
        return {**answers, **more, "log": trace.log,
                "tainted": int(Path("/proc/sys/kernel/tainted").read_text())}


def requests():
    with orders.postgres() as database, orders.Server() as downstream, orders.Server(database, downstream.url) as server:
        return orders.record_shapes(server, "trace.nettrace", 1, "--transport", "user-events", "--frequency", "99",
                                    scale=30)


def our_tracepoints(pid):
    return [name for name in in_tracefs("ls events/user_events").stdout.split() if f"_{pid}_" in name]


def kill(variant, transport, victim):
    """Event A marks the last moment that has to be in the file."""
    options = ["--transport", transport, "--profile", "cpu-sampling,dotnet-common", "--providers", "Lab", *frequency(transport)]
    with App(variant) as app:
        app.run("split 300")
        with Recorder(app.pid, "trace.nettrace", *options) as recorder:
            app.run(f"split {500 + 500 * slowness(transport)}")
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
        command = [program, "collect-linux", "-p", str(app.pid), "--duration", "00:00:00:04", "-o", "trace.nettrace"]
        # It fails with "No such process" if one of the app's threads ends while it attaches.
        assert any(subprocess.run(command, stdout=sys.stderr).returncode == 0 for _ in range(4))
    return {}


def mount_cgroup_v1(*controllers):
    """Only for the guest. Returns the directory of the first."""
    subprocess.run(["mount", "-t", "tmpfs", "none", "/sys/fs/cgroup"], check=True)
    for name in controllers:
        subprocess.run(["mount", "--mkdir", "-t", "cgroup", "-o", name, "none", f"/sys/fs/cgroup/{name}"], check=True)
    return Path("/sys/fs/cgroup", controllers[0])


def throttled(version):
    """Only for the guest: this makes a cgroup."""
    root = mount_cgroup_v1("cpu") if version == 1 else Path("/sys/fs/cgroup")
    if version == 2:
        (root / "cgroup.subtree_control").write_text("+cpu")
    (root / "pod/app").mkdir(parents=True)
    with App() as app:
        app.run("split 100")
        (root / "pod" / {1: "cpu.cfs_quota_us", 2: "cpu.max"}[version]).write_text("30000")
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


def descendant(pid):
    """The last in a line of only children."""
    children = Path(f"/proc/{pid}/task/{pid}/children")
    if children.exists():
        below = children.read_text().split()
    else:
        below = subprocess.run(["pgrep", "-P", str(pid)], capture_output=True, text=True).stdout.split()
    return descendant(int(below[0])) if below else pid


def contained(variant, transport, program):
    """Two pid namespaces deep, with its own /tmp and TMPDIR, a clock that is a day ahead, and another user."""
    inside = 'mount -t tmpfs -o mode=1777 none /tmp && mkdir -m 777 /tmp/own && exec "$@"'
    wrapper = ["unshare", "--pid", "--fork", "--kill-child", "unshare", "--pid", "--fork", "--kill-child", "--mount-proc",
               "--time", "--monotonic=86400", "--boottime=86400", "sh", "-c", inside, "sh",
               "setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
    with App(env={"TMPDIR": "/tmp/own"}, wrapper=wrapper, command=[program]) as app:
        pid = descendant(app.pid)
        app.run("split 200")
        listed = [entry for entry in json.loads(dntrace("ps", "--json").stdout) if entry["pid"] == pid]
        with Recorder(pid, "trace.nettrace", "--transport", transport, "--profile", "thread-time", "--providers", "Lab",
                      *frequency(transport)) as recorder:
            for command in "waits", "hold 2 100", "sleeps 50", f"split {500 * slowness(transport)}":
                app.run(command)
            return {"pid": pid, "inner": app.tid, "listed": listed, "log": recorder.stop().log}


def launched(variant, transport):
    result = dntrace("collect-linux", "-o", "trace.nettrace", "--transport", transport, "--providers", "Lab", "--profile", "cpu-sampling",
                     *frequency(transport), "--", *LAB, "parent", 1, *LAB, "exit", 7)
    return {"status": result.returncode, "log": result.stderr}


def machine():
    """Only for the guest: this records everything. Three at a time start, run for 0 to 1.5 s, and end."""
    apps = []
    with Recorder(None, "trace.nettrace", "--frequency", "200") as recorder:
        for batch in range(10):
            running = [(subprocess.Popen([*LAB, "spin", str(ms)]), ms, time.monotonic()) for ms in (0, 300, 1500)]
            apps += [{"status": app.wait(), "pid": app.pid, "spin": ms, "lived": time.monotonic() - start} for app, ms, start in running]
        native = subprocess.Popen(["sh", "-c", "exec sha256sum /dev/zero"])
        time.sleep(2)
        native.kill()
        native.wait()
        return {"apps": apps, "native": native.pid, "log": recorder.stop().log}


def in_cgroup(kind):
    """Only for the guest: this makes cgroups. The service is restarted as systemd does it."""
    service = (mount_cgroup_v1("perf_event", "cpu") if kind == "v1" else Path("/sys/fs/cgroup")) / "system.slice/lab.service"
    if kind == "v2 with controllers":  # until this is first written, the kernel cannot select by cgroup
        Path("/sys/fs/cgroup/cgroup.subtree_control").write_text("+cpu")

    def start():
        (service / "inner").mkdir(parents=True, exist_ok=True)
        time.sleep(0.3)
        return App(wrapper=["sh", "-c", f'echo $$ >{service}/inner/cgroup.procs && exec "$@"', "sh"])

    with App() as outsider, start() as first, Recorder(None, "trace.nettrace", "--cgroup", "lab.service", "--providers", "Lab",
                                                       "--profile", "thread-time", "--frequency", "200") as recorder:
        def work(app):
            wait_until(lambda: app.run("enabled")["enabled"], "it is attached to")
            app.run("events 5")
            app.run("split 1000")
            app.run("sleeps 20")

        outsider.run("split 300")
        work(first)
        first.__exit__()
        (service / "inner").rmdir()
        service.rmdir()
        with start() as second:
            work(second)
            return {"members": [first.pid, second.pid], "outsider": outsider.pid, **outsider.run("enabled"), "log": recorder.stop().log}


def agent_in_cgroup():
    """Only for the guest: this makes a cgroup, named as Docker does it."""
    container = Path("/sys/fs/cgroup/system.slice", f"docker-{'0123456789abcdef' * 4}.scope")
    container.mkdir(parents=True)
    with App(), App() as app:
        (container / "cgroup.procs").write_text(str(app.pid))
        app.send("split 600000")
        return {"log": dntrace("agent", "--cgroup", container.parent, "--output-dir", "out", "--duration", "4s").stderr}


def crowd():
    """Only for the guest: without the right to raise its limit, the recorder has to watch every CPU."""
    def limit():
        resource.setrlimit(resource.RLIMIT_NOFILE, (1024, 1024))

    results = {}
    options = ["--profile", "thread-time", "--frequency", "100", "--stack-size", "4096"]
    for name, wrapper in ("trace", []), ("confined", ["setpriv", "--bounding-set=-sys_resource"]):
        with App() as app:
            app.run("crowd 1000")
            with Recorder(app.pid, f"{name}.nettrace", *options, wrapper=wrapper, preexec_fn=limit) as recorder:
                results[name] = {**app.run("roll"), "log": recorder.stop().log}
    return results


def unprivileged(program, home, paranoid=None):
    """With `paranoid`, only for the guest: that changes a sysctl."""
    if paranoid is not None:
        Path("/proc/sys/kernel/perf_event_paranoid").write_text(str(paranoid))
    with tempfile.TemporaryDirectory() as work, App(command=[program], **NOBODY) as app:
        os.chmod(work, 0o777)
        options = {"program": f"{home}/dntrace", **NOBODY}
        with Recorder(app.pid, f"{work}/t", "--profile", "thread-time", "--providers", "Lab", **options) as recorder:
            app.run("events 10")
            app.run("split 1000")
            results = {"log": recorder.stop().log}
        shutil.copy(f"{work}/t", "trace.nettrace")
        app.run("crowd 1000")
        refused = dntrace("collect-linux", "-p", app.pid, "-o", f"{work}/t", executable=f"{home}/dntrace", **NOBODY,
                          preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (1024, 1024)))
        return {**results, "refusal": [refused.returncode, refused.stderr], **app.run("enabled")}


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](**json.loads(sys.argv[2]))))
