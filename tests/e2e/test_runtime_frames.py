"""The runtime's stripped code, the servers that have debug files, and the start of a program."""

import functools
import http.server
import os
import shutil
import socket
import subprocess
import threading
import urllib.request
from contextlib import contextmanager

import pytest

import orders
from csharp import compiler_command
from harness import APPS, DNTRACE, PATIENCE, Recorder, Trace, dntrace, figure, has, need_app, record, tool
from sources import COMMANDS, marks, place, start
from tiers import in_full

AT = marks("at")


def bare_share(trace):
    """Returns the share of CPU time whose leaf is only an address in the runtime or its host."""
    report = trace.report("topN", "-n", 1000000)
    bare = [
        row
        for row in report["rows"]
        if "!0x" in row["name"] and not row["name"].startswith(("libc.", "ld-", "libstdc", "libgcc"))
    ]
    return sum(row["exclusive"] for row in bare) / report["total"]


@pytest.mark.plain
@pytest.mark.full
@pytest.mark.parametrize("major", [10, 8])
def test_the_compiler_has_few_bare_addresses(major, tmp_path, path):
    command = compiler_command(tmp_path)
    if major == 8:
        need_app("Waiter")
        shutil.copy(shutil.which("dotnet"), tmp_path)
        for folder in ("host", "shared"):
            (tmp_path / folder).symlink_to(APPS / "Waiter/dotnet/8" / folder)
        command = [
            tmp_path / "dotnet",
            "exec",
            "--roll-forward",
            "Major",
            APPS / "Waiter/compiler/csc.dll",
            *command[3:],
        ]
    assert dntrace("collect-linux", "-o", path, "--", *command).returncode == 0
    trace = Trace(path)
    assert figure("bare", bare_share(trace)) <= 0.03
    split = trace.report()["cpu_ms"]
    assert sum(split.values()) == pytest.approx(trace.report("topN")["total"], abs=1)
    assert min(split["jit"], split["libraries"], split["gc"]) > 20
    assert has([row["name"] for row in trace.report("topN", "--raw-frames")["rows"]], "!0x")


@pytest.mark.parametrize("major", [10, in_full(8)])
def test_a_starting_service(major, path):
    build, installation = orders.RUNTIMES[major]
    variables = {"DOTNET_ROOT": str(APPS / installation)} if installation else {}
    with Recorder(None, path, "--", APPS / build / "Orders", env=variables, stdout=subprocess.PIPE) as recorder:
        with recorder.deadline():
            url = recorder.process.stdout.readline().strip()
        with urllib.request.urlopen(f"{url}/delay/0") as response:
            response.read()
        recorder.process.terminate()
        trace = recorder.wait()
    assert figure("bare", bare_share(trace)) <= 0.03
    report = trace.report("startup")
    parts = {part["name"]: part for part in report["parts"]}
    assert report["until"] == "first-request" and report["total_ms"] < trace.report()["duration_ms"]
    assert min(parts[name]["ms"] for name in ("runtime_start", "assembly_loading", "jit", "user_code")) > 1
    assert has([method["name"] for method in parts["assembly_loading"]["methods"]], "Microsoft.")


@pytest.mark.parametrize("major", [10, 8])
def test_samples_in_a_pause_are_the_gcs(major, path):
    with start(COMMANDS[major]) as app:
        trace, _ = record(app, path, "", "collect 16")
    paused, in_pauses = set(), set()
    for event in trace.events:
        if event.name == "GC/SuspendEEStart" and event.fields["Reason"] in (1, "SuspendForGC"):
            paused.add(event.tid)
        elif event.name == "GC/RestartEEStop":
            paused.discard(event.tid)
        elif event.name == "cpu" and event.tid in paused:
            in_pauses.add(trace.samples.index(event))
    stacks = [json_line["stack"] for json_line in trace.script("--event", "cpu")]
    assert len(in_pauses) > 300 and len(stacks) == len(trace.samples)
    assert figure("classed as GC", sum("[runtime]![GC]" in stacks[i] for i in in_pauses) / len(in_pauses)) >= 0.98


@pytest.mark.parametrize("major", [10, 8])
def test_the_start_of_a_program_is_divided(major, path):
    assert (
        dntrace(
            "collect-linux", "--profile", "dotnet-common,requests", "-o", path, "--", *COMMANDS[major], "start"
        ).returncode
        == 0
    )
    report = Trace(path).report("startup")
    parts = {part["name"]: part for part in report["parts"]}
    assert report["until"] == "exit" and sum(part["ms"] for part in parts.values()) == pytest.approx(
        report["total_ms"], abs=0.1
    )
    for name, mark, least, most in (
        ("user_code", "spin", 150, 310),
        ("waits", "sleep", 380, 440),
        ("awaits", "delay", 440, 540),
    ):
        assert place(parts[name]["methods"][0]) == AT[mark] and least <= parts[name]["methods"][0]["ms"] <= most, parts[
            name
        ]
    assert "Events.cs:" in dntrace("report", path, "startup").stdout


def test_startup_needs_a_launch(everything):
    assert "-- COMMAND" in dntrace("report", everything.path, "startup").stderr


SPINNER = """
volatile unsigned long sink;
__attribute__((noinline)) static void hidden_spin(void)
{
    for (unsigned long i = 0; i < 300000000; i++) sink += i;
}
int main(void) { hidden_spin(); return 0; }
"""


@pytest.fixture(scope="module")
def stripped(tmp_path_factory):
    """A trace of a stripped program, a directory with its debug file, and its build id."""
    directory = tmp_path_factory.mktemp("stripped")
    (directory / "spin.c").write_text(SPINNER)
    (directory / "debug").mkdir()
    for command in (
        "gcc -O1 -g -Wl,--build-id -o spin spin.c",
        "objcopy --only-keep-debug spin debug/spin.debug",
        "strip spin",
    ):
        subprocess.run(command.split(), cwd=directory, check=True)
    assert dntrace("collect-linux", "-o", directory / "trace.nettrace", "--", directory / "spin").returncode == 0
    notes = subprocess.check_output(["readelf", "-n", directory / "spin"], text=True)
    return directory / "trace.nettrace", directory / "debug", notes.split("Build ID: ")[1].split()[0]


def hottest_line(trace, cache, *options, **variables):
    result = dntrace(
        "report", trace, "lines", "-n", 1, *options, env={**os.environ, "XDG_CACHE_HOME": str(cache), **variables}
    )
    assert result.returncode == 0, result.stderr
    return result.stdout.splitlines()[1], result.stderr


@contextmanager
def file_server(directory):
    """Gives the URL of a static file server on loopback, and the list of the paths that it is asked for."""
    asked = []

    class Handler(http.server.SimpleHTTPRequestHandler):
        def log_request(self, *_):
            asked.append(self.path)

        def log_message(self, *_):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(Handler, directory=directory)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", asked
        server.shutdown()


def test_debuginfod_gives_names_and_lines(stripped, tmp_path):
    trace, debug, build_id = stripped
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        port = unused.getsockname()[1]
    url = f"http://127.0.0.1:{port}"
    assert "!0x" in hottest_line(trace, tmp_path)[0]
    # This debuginfod cannot be told an address, so it and its clients get a network that has only loopback.
    script = (
        f'ip link set lo up; DEBUGINFOD_URLS= {tool("debuginfod")} -d :memory: -p {port} -F "$1" '
        ">/dev/null 2>&1 & shift; "
        f'for i in $(seq 100); do curl -m 5 -sfo /dev/null {url}/buildid/{build_id}/debuginfo && break; '
        'sleep 0.1; done; "$@"'
    )
    result = subprocess.run(
        [
            "unshare",
            "--net",
            "--pid",
            "--fork",
            "--kill-child",
            "sh",
            "-c",
            script,
            "sh",
            debug,
            DNTRACE,
            "report",
            trace,
            "lines",
        ],
        env={**os.environ, "XDG_CACHE_HOME": str(tmp_path), "DEBUGINFOD_URLS": url},
        capture_output=True,
        text=True,
        timeout=PATIENCE,
    )
    assert "spin.c:5" in result.stdout.splitlines()[1] and "hidden_spin" in result.stdout.splitlines()[1], result.stderr


def test_a_symbol_server_is_asked_once_and_only_when_named(stripped, tmp_path):
    trace, debug, build_id = stripped
    key = tmp_path / f"server/_.debug/elf-buildid-sym-{build_id}/_.debug"
    key.parent.mkdir(parents=True)
    shutil.copy(debug / "spin.debug", key)
    with file_server(tmp_path / "server") as (url, asked):
        assert "!0x" in hottest_line(trace, tmp_path)[0] and not asked
        for _ in range(2):
            line, _ = hottest_line(trace, tmp_path, "--symbol-server", url)
            assert "spin.c:5" in line and "hidden_spin" in line
    assert sum(build_id in path for path in asked) == 1
    line, messages = hottest_line(trace, tmp_path / "empty", "--symbol-server", url)
    assert "!0x" in line and messages.count("WARNING") == 1


def test_a_symbol_server_gives_pdbs(tmp_path, path):
    shutil.copytree(APPS / "Lines", tmp_path / "app", ignore=shutil.ignore_patterns("*.pdb"))
    with start(["dotnet", tmp_path / "app/Lines.dll"]) as app:
        trace, _ = record(app, path, "", "inlined 500")
    (missing,) = trace.report()["missing_pdbs"]
    key = tmp_path / f"server/lines.pdb/{missing['id'].lower()}FFFFFFFF/lines.pdb"
    key.parent.mkdir(parents=True)
    shutil.copy(APPS / "Lines/Lines.pdb", key)
    with file_server(tmp_path / "server") as (url, _):
        assert "Events.cs:" in hottest_line(path, tmp_path, "--symbol-server", url)[0]
