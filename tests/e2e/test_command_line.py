"""Options, profiles, and a clear message with the right exit code for all that can go wrong."""

import json
import re
import shutil
import signal
import socket
import subprocess
from pathlib import Path

import pytest

import scenarios
from harness import CLR, DNTRACE, NOBODY, TOP, App, Process, Trace, dntrace, fails, has, record, wait_until


def collect(pid, path, *options, **more):
    return dntrace("collect-linux", "-p", pid, "-o", path, "--duration", "200ms", *options, **more)


@pytest.mark.parametrize("options, status, text", [
    ("--profile cpu-samplin", 3, "there is no profile 'cpu-samplin'"),
    ("--profile ./absent.ini", 3, "cannot read ./absent.ini"),
    ("--profile dotnet-sampled-thread-time", 3, "is for 'collect'"),
    ("--perf-events sched:nothing", 3, "no tracepoint 'sched:nothing'"),
    ("--perf-events nothing:*", 3, "no tracepoint 'nothing:*'"),
    ("--perf-events sched:", 3, "half of a tracepoint"),
    ("--perf-events cache-mises", 3, "no perf event 'cache-mises'"),
    ("--clrevents gc+gcc", 3, "'gcc' is not a CLR event keyword"),
    ("--providers Lab:*", 2, "not a hexadecimal number"),
    ("--providers Lab:1:loud", 3, "not an event level"),
    ("--providers ,", 3, "enable no events"),
    ("--duration 30", 1, "has no unit"),
    ("--frequency 0", 3, "from 1 to"),
    ("--stack-size 70000", 3, "from 0 to 65528"),
    ("--transport pigeon", 3, "auto, user-events or stream"),
    ("--symbols /nonexistent", 3, "needs a directory"),
    ("--dur 3s", 1, "no option --dur"),
    ("-o /nonexistent/x.nettrace", 2, "cannot write /nonexistent/x.nettrace"),
    ("-o /", 2, "Is a directory"),
    ("-o /dev/full", 2, "No space left"),
])
def test_bad_options_are_explained_and_keep_the_old_file(app, path, options, status, text):
    path.write_text("precious")
    fails(collect(app.pid, path, *options.split()), status, text)
    assert path.read_text() == "precious"


def test_no_such_process(path):
    with Process(["true"]) as gone:
        wait_until(lambda: ") Z" in Path(f"/proc/{gone.pid}/stat").read_text(), "it has ended")
        fails(collect(gone.pid, path), 3, f"there is no process {gone.pid}")
    fails(collect(gone.pid, path), 3, f"there is no process {gone.pid}")
    fails(dntrace("collect-linux", "-n", "no-such-name", "-o", path), 3, "no .NET process is named")
    assert not path.exists()


def test_a_thread_id_is_pointed_to_its_process(app, path):
    fails(collect(app.run("threads 2")["tids"][0], path), 3, f"-p {app.pid}")


def test_a_process_without_dotnet_has_no_runtime_events(path):
    with Process(["sleep", "60"]) as target:
        fails(collect(target.pid, path, "--providers", "Lab"), 2, "is not a .NET process")
    assert not path.exists()


def test_diagnostics_turned_off_still_names_precompiled_code(path):
    with App(env={"DOTNET_EnableDiagnostics": "0"}) as app:
        trace, _ = record(app, path, "--profile thread-time", "sleeps 5")
    assert "diagnostics turned off" in trace.log
    assert any(has(e.stack, "system.private.corelib!System.Threading.Thread.Sleep(int)") for e in trace.waits)


def test_a_stopped_target(app, path):
    app.process.send_signal(signal.SIGSTOP)
    wait_until(lambda: ") T" in Path(f"/proc/{app.pid}/stat").read_text(), "it has stopped")
    fails(collect(app.pid, path), 2, f"kill -CONT {app.pid}")
    app.process.send_signal(signal.SIGCONT)
    assert app.run("enabled")["enabled"] == 0 and not app.session_count()


def test_the_debug_log_shows_each_step_of_an_attach(app, path):
    result = collect(app.pid, path, "--debug=attach,ipc,perf", "--providers", "Lab", "--profile", "cpu-sampling")
    lines = re.findall(r"^\[ *\d+\.\d+ (\w+)\] (.*)", result.stderr, re.MULTILINE)
    assert (result.returncode, result.stdout) == (0, "") and {subsystem for subsystem, _ in lines} == {"attach", "ipc", "perf"}
    steps = iter(text for _, text in lines)
    for step in "-socket is a socket", "sending ProcessInfo2", "runs 'Lab' on .NET 10", "asks for Lab:", "session has ended":
        assert any(step in text for text in steps), step
    assert "attach]" not in collect(app.pid, path).stderr


def test_the_debug_log_says_where_a_missing_socket_was_looked_for(path, tmp_path):
    with App(env={"TMPDIR": str(tmp_path)}) as app:
        (lost,) = tmp_path.glob("dotnet-diagnostic-*")
        lost.unlink()
        result = dntrace("--debug=attach", "collect", "-p", app.pid, "-o", path)
    assert result.returncode == 2 and f"attach] process {app.pid}: {lost} is missing" in result.stderr


def test_no_permission(app, public):
    result = collect(app.pid, public / "t.nettrace", executable=public / "dntrace", **NOBODY)
    fails(result, 1, "Permission denied")
    assert "as root" in result.stderr


def test_user_events_without_kernel_support(app, path):
    if scenarios.host_has_user_events():
        pytest.skip("this kernel has user_events")
    fails(collect(app.pid, path, "--transport", "user-events"), 4, "this kernel has no user_events")


def test_tracefs_is_mounted_privately(app, path):
    script = 'umount -q /sys/kernel/tracing /sys/kernel/debug; "$@" && ! grep tracefs /proc/self/mounts'
    subprocess.run(["unshare", "--mount", "sh", "-c", script, "sh", DNTRACE, "collect-linux", "-p", str(app.pid),
                    "--perf-events", "sched:sched_switch", "--duration", "100ms", "-o", path], check=True)


def test_a_socket_of_another_process_is_not_trusted(path):
    with Process(["sleep", "60"], env={"TMPDIR": str(path.parent)}) as target, socket.socket(socket.AF_UNIX) as server:
        started = Path(f"/proc/{target.pid}/stat").read_text().split()[21]
        server.bind(str(path.parent / f"dotnet-diagnostic-{target.pid}-{started}-socket"))
        server.listen()
        assert "recording kernel events only" in collect(target.pid, path).stderr
        assert server.accept()[0].recv(100) == b""


def test_by_name_with_the_default_output(tmp_path):
    command = ["bash", "-c", 'exec -a UniqueLab "$@"', "-"]
    with App(wrapper=command) as app:
        assert dntrace("collect-linux", "--name:UniqueLab", "--duration=00:00:00.1", cwd=tmp_path).returncode == 0
        with App(wrapper=command) as twin:
            fails(dntrace("collect-linux", "-n", "UniqueLab"), 3, str(twin.pid))
    (written,) = tmp_path.glob("*.nettrace")
    assert re.fullmatch(r"dotnet_\d{8}_\d{6}\.nettrace", written.name)
    assert {"pid": app.pid, "name": "dotnet"} in Trace(written).contents["processes"]


def test_a_command_line_too_long_for_the_runtime_to_report(path):
    with App(wrapper=["bash", "-c", 'exec "$@" "$(printf %040000d 1)"', "-"]) as app:
        trace, _ = record(app, path, "--profile cpu-sampling", "split 200")
    assert ".NET 10." in trace.log and trace.lost == 0
    assert any(has(e.stack, "Cpu.Heavy") for e in trace.samples)


def test_profiles_combine_by_union_and_are_recorded(app, path):
    trace, _ = record(app, path, "--profile GC-Collect,cpu-sampling --clrevents exception", "gc 1", "throw 10")
    assert trace.named(CLR, "GC/Start") and trace.named(CLR, "Exception/Start")
    enabled = {(e.fields["EnabledBy"], e.fields["Provider"], e.fields["Keywords"]) for e in trace.named("Dntrace", "Enabled")}
    assert enabled == {("gc-collect", CLR, 1), ("gc-collect", CLR + "Private", 1), ("cpu-sampling", "Universal.Events", 0),
                       ("--clrevents", CLR, 0x8000)}


def test_provider_arguments_reach_the_event_source(app, path):
    trace, _ = record(app, path, "--providers System.Runtime:0:1:EventCounterIntervalSec=0.1", "sleeps 100")
    assert trace.named("System.Runtime", "EventCounters")


def test_a_users_profile_works_by_name_and_by_path(app, path, tmp_path, monkeypatch):
    mine = tmp_path / "dntrace/profiles/mine.ini"
    mine.parent.mkdir(parents=True)
    mine.write_text("description = My events\nproviders = Lab\ninclude = gc-collect\n")
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    assert re.search(r"\tmine +- My events", dntrace("list-profiles").stdout)
    for name in "mine", mine:
        trace, _ = record(app, path, f"--profile {name}", "events 3", "gc 1")
        assert len(trace.named("Lab", "Numbered")) == 3 and trace.named(CLR, "GC/Start")
    mine.write_text("providers = Lab\n\nfrequenzy = 3\n")
    fails(collect(app.pid, path, "--profile", "mine"), 3, f"{mine}:3: unknown key 'frequenzy'")


def test_every_built_in_profile_starts(app, path):
    profiles = json.loads(dntrace("list-profiles", "--json").stdout)
    assert {p["name"] for p in profiles if not p["path"]} == {file.stem for file in (TOP / "profiles").glob("*.ini")}
    for profile in profiles:
        if not profile["path"] and profile["only_for"] not in ("collect", "top"):
            assert collect(app.pid, path, "--profile", profile["name"]).returncode == 0


def test_report_refuses_what_is_no_trace(path):
    fails(dntrace("report", path, "topN"), 3, "cannot open")
    path.write_text("")
    fails(dntrace("report", path, "topN"), 3, "it is empty")
    path.write_text("PERFILE2 and so on")
    fails(dntrace("report", path, "topN"), 3, "not a NetTrace file")


def test_a_cut_file_gives_its_whole_blocks_and_a_warning(app, path):
    record(app, path, "--profile cpu-sampling", "split 1500")
    path.write_bytes(path.read_bytes()[:-100])
    result = dntrace("report", path, "topN", "--inclusive", "-n", "40")
    assert result.returncode == 0 and "Lab.Cpu.Heavy" in result.stdout and "incomplete" in result.stderr


def test_every_verb_and_option_is_in_the_manual():
    verbs = re.findall(r"^  (\S+)", dntrace("--help").stdout, re.MULTILINE)
    assert "collect-linux" in verbs
    for verb in verbs:
        page = ((TOP / f"man/dntrace-{verb}.1").read_text() + (TOP / "man/dntrace.1").read_text()).replace("\\-", "-")
        for option in re.findall(r"^ {2}.{4}(--[a-z-]+)", dntrace(verb, "--help").stdout, re.MULTILINE):
            assert option in page, (verb, option)


@pytest.mark.plain
def test_quickstart_in_a_fresh_copy_prints_the_hot_method(tmp_path):
    listing = subprocess.run(["git", "-C", TOP, "ls-files", "--cached", "--others", "--exclude-standard"],
                             capture_output=True, text=True)
    if listing.returncode:
        pytest.skip("this is no git checkout")
    for name in listing.stdout.splitlines():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(TOP / name, tmp_path / name)
    output = subprocess.check_output([tmp_path / "examples/quickstart"], text=True, stdin=subprocess.DEVNULL)
    assert "1. Primes!Primes.Program.IsPrime(int)" in output


def test_a_question_mark_asks_for_help():
    assert dntrace("-?").stdout == dntrace("--help").stdout != ""
    assert dntrace("collect", "-?").stdout == dntrace("collect", "--help").stdout != ""


def test_a_recording_stops_at_max_memory(app, path):
    result = dntrace("collect-linux", "-p", app.pid, "--max-memory", "1", "-o", path)
    assert result.returncode == 0 and "reached --max-memory" in result.stderr
    assert json.loads(dntrace("report", path, "--json").stdout)["complete"]
