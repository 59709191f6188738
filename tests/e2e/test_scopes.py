"""Several processes, cgroups, the whole machine, and the list of what there is to record."""

import itertools
import json
import os
import signal
import socket
from pathlib import Path

import pytest

import scenarios
from harness import NOBODY, App, Process, Recorder, Trace, dntrace, fails, figure, has, share, wait_until


def jam(app):
    """A client that says nothing makes the runtime deaf to all others."""
    client = socket.socket(socket.AF_UNIX)
    started = Path(f"/proc/{app.pid}/stat").read_text().split()[21]
    client.connect(f"/tmp/dotnet-diagnostic-{app.pid}-{started}-socket")
    return client


# The file helper is forked while other threads allocate, and the allocator of ASan in GCC 12 can then deadlock.
@pytest.mark.plain
def test_several_processes_each_with_its_own_names(path):
    with App() as new, App("net8") as old, Process(["sleep", "60"]) as native:
        with Recorder(new.pid, path, "-p", old.pid, "-p", native.pid, "-p", new.pid, "--profile", "thread-time", "--providers", "Lab") as recorder:
            for app in new, old:
                wait_until(lambda: app.run("enabled")["enabled"], "it is attached to")
            new.run("split 300")
            new.run("events 3")
            new.__exit__()
            old.run("recurse 1 300")
            old.run("events 5")
            old.__exit__()
            native.process.kill()
            trace = recorder.wait()
    assert "the processes ended" in trace.log and f"Process {native.pid} is not a .NET process" in trace.log
    assert [e.pid for e in trace.named("Lab", "Numbered")] == [new.pid] * 3 + [old.pid] * 5
    assert {e.pid for e in trace.samples if has(e.stack, "Cpu.Heavy")} == {new.pid}
    assert {e.pid for e in trace.samples if has(e.stack, "Cpu.Spin")} == {old.pid}
    assert [e.pid for e in trace.named("Dntrace", "ProcessExit")] == [new.pid, old.pid, native.pid]
    assert {e.pid for e in trace.named("Dntrace", "Wakeup")} >= {new.pid, old.pid}


def test_stuck_processes_hold_up_no_other_and_are_tried_again(app, path):
    with App() as deaf, App() as stopped, jam(deaf):
        stopped.process.send_signal(signal.SIGSTOP)
        wait_until(lambda: ") T" in Path(f"/proc/{stopped.pid}/stat").read_text(), "it has stopped")
        with Recorder(deaf.pid, path, "-p", stopped.pid, "-p", app.pid, "--providers", "Lab") as recorder:
            wait_until(lambda: app.run("enabled")["enabled"], "it is attached to")
            app.run("events 10")
            wait_until(lambda: "Lab/Numbered" in dntrace("report", path).stdout, "its events are in the file")
            stopped.process.send_signal(signal.SIGCONT)
            wait_until(lambda: stopped.run("enabled")["enabled"], "it is attached to after all")
            stopped.run("events 1")
            trace = recorder.stop()
    assert [e.pid for e in trace.named("Lab", "Numbered")] == [app.pid] * 10 + [stopped.pid]
    assert f"Process {deaf.pid} lacks runtime events" in trace.log and "it is stopped" in trace.log


@pytest.mark.plain
@pytest.mark.full
def test_the_whole_machine_while_apps_come_and_go(tmp_path):
    trace, results = scenarios.run(scenarios.machine, tmp_path, guest=True)
    assert [app["status"] for app in results["apps"]] == [0] * 30
    samples = {pid: [e for e in events if e.name == "cpu"] for pid, events in trace.by_process().items()}
    lasting = [app for app in results["apps"] if app["lived"] >= 1]
    figure("lived a second", len(lasting))
    for app in lasting:
        managed = [e for e in samples[app["pid"]] if has(e.stack, "lab!") or has(e.stack, "[managed]")]
        if app["spin"]:
            assert share(managed, lambda e: has(e.stack, "lab!Lab.Program.Main") and not has(e.stack, "[managed]")) > 0.9, app
    assert figure("unnamed managed frames, %", trace.report()["stacks"]["unnamed_managed_frames_percent"]) < 1
    # Under emulation, much of its time goes to the shell, the loader, and its exit, which has only a kernel stack.
    native = [e for e in itertools.dropwhile(lambda e: not has(e.stack, "sha256sum!"), samples[results["native"]]) if not e.stack[-1].startswith("vmlinux!")]
    assert len(native) > 20 and figure("native", share(native, lambda e: has(e.stack, "sha256sum!"))) > 0.95
    assert {"pid": results["native"], "name": "sha256sum"} in trace.contents["processes"]
    assert 0 not in {e.pid for e in trace.samples} and trace.lost == 0


@pytest.mark.parametrize("kind", ["v1", "v2", "v2 with controllers"])
@pytest.mark.full
@pytest.mark.plain
def test_a_cgroup_is_followed_through_a_restart(kind, tmp_path):
    trace, results = scenarios.run(scenarios.in_cgroup, tmp_path, guest=True, kind=kind)
    assert results["enabled"] == 0 and results["outsider"] not in trace.by_process()
    for pid in results["members"]:
        events = trace.by_process()[pid]
        assert sum(e.name == "Numbered" for e in events) == 5
        assert any(e.name == "cpu" and has(e.stack, "Cpu.Heavy") for e in events)
        assert sum(e.name == "cswitch" and has(e.stack, "AroundSleeps") for e in events) >= 20


@pytest.mark.plain
@pytest.mark.full
def test_a_thousand_threads_with_few_descriptors(tmp_path):
    _, results = scenarios.run(scenarios.crowd, tmp_path, guest=True)
    for name, result in results.items():
        ran = {thread["tid"] for thread in Trace(tmp_path / f"{name}.nettrace").report("threads") if thread["running_ms"] > 0}
        assert figure(f"{name}: threads that ran", len(result["tids"])) > 1000
        assert set(result["tids"]) <= ran, result["log"]


def test_what_cannot_be_recorded(public):
    fails(dntrace("collect-linux", "--cgroup", "no-such.service"), 3, "there is no cgroup")
    fails(dntrace("collect-linux", "dotnet", "App.dll"), 1, "comes after --")
    if int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) > 0:
        fails(dntrace("collect-linux", "--duration", "1ms", "-o", public / "all", executable=public / "dntrace", **NOBODY), 1, "CAP_PERFMON")


def test_ps_lists_versions_and_is_not_held_up(app):
    with App("net8") as old, App() as deaf, jam(deaf), App(env={"DOTNET_EnableDiagnostics": "0"}) as shut:
        listed = {entry["pid"]: entry for entry in json.loads(dntrace("ps", "--json").stdout)}
        table = dntrace("ps")
    assert listed[app.pid]["runtime_version"].startswith("10.") and listed[old.pid]["runtime_version"].startswith("8.")
    assert (listed[app.pid]["entry_assembly"], listed[app.pid]["problem"]) == ("Lab", None)
    assert "does not answer" in listed[deaf.pid]["problem"] and listed[deaf.pid]["runtime_version"].startswith("10.")
    assert "no diagnostics socket" in listed[shut.pid]["problem"] and os.getpid() not in listed
    (row,) = [line.split() for line in table.stdout.splitlines() if line.split()[0] == str(old.pid)]
    assert row[1:4] == ["Lab", listed[old.pid]["path"], listed[old.pid]["runtime_version"]]
    assert f"Process {deaf.pid} cannot be reached" in table.stderr


def test_probe_keeps_upstreams_csv(app, tmp_path):
    with App() as deaf, jam(deaf):
        result = dntrace("collect-linux", "--probe", "-p", deaf.pid, "-p", app.pid, "-o", "STDOUT")
    assert result.stdout == f"pid,processName,supportsCollectLinux\n{app.pid},dotnet,true\n{deaf.pid},dotnet,unknown\n"
    assert dntrace("collect-linux", "--probe", "-p", app.pid, "-o", tmp_path / "out.csv").returncode == 0
    assert (tmp_path / "out.csv").read_bytes() == f"\ufeffpid,processName,supportsCollectLinux\n{app.pid},dotnet,true\n".encode()
    fails(dntrace("collect-linux", "--probe", "-p", os.getpid()), 3, "not a .NET process")


def test_a_name_stays_text_in_the_csv(public):
    program = public / "app/=1+2,\"\x1b[m"
    os.link(public / "app/Lab", program)
    with App(command=[program]) as app:
        result = dntrace("collect-linux", "--probe", "-p", app.pid, "-o", "stdout")
    _, name, _ = result.stdout.splitlines()[1].split(",")
    assert name.startswith("'=1+2") and "\x1b" not in name and '"' not in name


def test_probe_gives_a_fix_for_each_lack(app, public):
    as_root = dntrace("collect-linux", "--probe").stdout
    assert "yes Kernel stacks" in as_root and f"{app.pid} dotnet (.NET 10." in as_root
    lines = dntrace("collect-linux", "--probe", executable=public / "dntrace", **NOBODY).stdout.splitlines()
    lacks = [i for i, line in enumerate(lines) if line.startswith("  NO ")]
    assert lacks and all("Fix: " in lines[i + 1] for i in lacks)
    assert any("NO  Tracepoints" in line for line in lines)
