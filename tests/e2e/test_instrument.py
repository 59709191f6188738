"""`dntrace instrument`: exact counts, a target that is left working, and the reasons for slow calls."""

import json
import os
import signal
import subprocess
import time
from pathlib import Path

import pytest

import orders
import sources
from csharp import compiler_command
from harness import APPS, BUILD, DNTRACE, NOBODY, PATIENCE, App, Process, Recorder, Trace, dntrace, fails, wait_until
from probes import COMMANDS, Instrument, by_name
from tiers import in_full

SIX = ["Subjects.Inlined", "Subjects.Generic", "Box.Open", "Subjects.Recursive", "Subjects.Throwing", "Uri.HexEscape"]
EXAMPLE = ["--clsid", "6d6e7472-6163-4065-8078-616d706c6521", BUILD / "libexample-profiler.so"]


@pytest.fixture(params=COMMANDS)
def probed(request):
    with sources.start(COMMANDS[request.param]) as app:
        yield app


@pytest.fixture
def probed10():
    with sources.start(COMMANDS[10]) as app:
        yield app


def launch(*arguments, command):
    result = dntrace("instrument", "--json", *arguments, "--", *command)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout), result.stderr


def has_probes(app):
    """A call through probes reads the clock twice, and takes tens of times as long as an inlined one."""
    return min(app.run("inlined 100000")["ns"] for _ in range(5)) > 15 * 100000


@pytest.mark.smoke
def test_every_call_of_a_warm_method_is_counted(probed):
    probed.warm("all 12345")
    expected = probed.run("all 12345")["result"]
    for _ in range(2):
        with Instrument(probed.pid, *SIX) as run:
            assert probed.run("all 12345")["result"] == expected
            methods = run.stop()
        assert [method["calls"] for method in methods.values()] == [12345] * 6
        assert {name: method["exceptions"] for name, method in methods.items() if method["exceptions"]} == {
            "Throwing": 2469
        }
        assert probed.run("all 12345")["result"] == expected
    assert "Loaded" not in run.log and probed.thread_names().count("dntrace probes") == 1


def test_the_histogram_shows_every_hundredth_call(probed):
    with Instrument(probed.pid, "Subjects.Sleepy") as run:
        probed.run("sleepy 2000")
        sleepy = run.stop()["Sleepy"]
    assert sum(row["calls"] for row in sleepy["histogram"] if row["to_ns"] > 20e6) == 20
    assert sum(row["calls"] for row in sleepy["histogram"]) == sleepy["calls"] == 2000
    assert sleepy["p50_ns"] <= sleepy["p99_ns"] < 20e6 <= sleepy["max_ns"] and sleepy["total_ns"] >= 20 * 20e6


def test_a_whole_library_gives_the_same_results(probed):
    expected = [probed.run(command)["result"] for command in ("json 60", "shapes 300")]
    with Instrument(probed.pid, "System.Text.Json!*", "Probed.Shapes*") as run:
        for _ in range(3):
            assert [probed.run(command)["result"] for command in ("json 60", "shapes 300")] == expected
            time.sleep(0.15)
        methods = run.stop()
    assert sum(method["calls"] > 0 for method in run.results["methods"]) > 700
    assert methods["Clauses"]["calls"] == 900 and methods["Clauses"]["exceptions"] == 0
    assert all("no IL" in method["reason"] for method in run.results["refused"])


@pytest.mark.full
@pytest.mark.parametrize("pattern", ["Microsoft.CodeAnalysis.CSharp.Symbols.*", "System.Private.CoreLib!System.[B-Q]*"])
def test_the_compiler_writes_the_same_assembly(pattern, tmp_path):
    command = [*compiler_command(tmp_path), "-deterministic"]
    subprocess.run(command, check=True, timeout=PATIENCE)
    expected = (tmp_path / "out.dll").read_bytes()
    (tmp_path / "out.dll").unlink()
    results, _ = launch(pattern, command=command)
    assert (tmp_path / "out.dll").read_bytes() == expected
    assert sum(method["calls"] > 0 for method in results["methods"]) > 500


def test_lines_stay_right(probed, path):
    throw, wait = sources.marks("throw", "Probed")["Throwing"], sources.marks("wait", "Probed")["Sleepy"]
    with Instrument(probed.pid, "Subjects.*") as run:
        probed.run("sleepy 1")
        with Recorder(probed.pid, path, "--profile", "thread-time,dotnet-common") as recorder:
            assert probed.run("line 0")["result"] == throw[1]
            probed.run("sleepy 500")
            trace = recorder.stop()
        run.stop()
    assert sources.place(trace.report("lines", "--view", "exceptions")["rows"][0]) == throw
    assert wait in [sources.place(row) for row in trace.report("lines", "--view", "blocked")["rows"]]


def test_what_is_not_fully_timed_says_so(probed10):
    with Instrument(probed10.pid, "Subjects.Delayed", "Subjects.Hang", "Abstract", "Math.Sqrt", "Unsafe.As") as run:
        probed10.run("async 300")
        probed10.run("hang 0")
        methods = run.stop()
    assert methods["Delayed"]["first_step_only"] and methods["Delayed"]["max_ns"] < 300e6
    assert (methods["Hang"]["calls"], methods["Hang"]["unfinished"], methods["Hang"]["first_step_only"]) == (
        0,
        1,
        False,
    )
    reasons = {method["name"].split("(")[0]: method["reason"] for method in run.results["refused"]}
    assert "no IL" in reasons["Probed.IUnimplemented.Abstract"]
    assert "expand in place" in reasons["System.Runtime.CompilerServices.Unsafe.As"]
    text = dntrace("instrument", "-p", probed10.pid, "Delayed", "Abstract", "--duration", "10ms").stdout
    assert "Delayed(int)  [first step only]" in text and "Abstract(): it has no IL" in text


def test_mistakes_leave_the_process_alone(probed10, path):
    def run(*arguments):
        return dntrace("instrument", "-p", probed10.pid, *arguments)

    fails(run(), 1, "no method was given")
    fails(run("Subjects.Inlined", "Subjects.Inlind"), 3, "no method that matches 'Subjects.Inlind'")
    fails(run("x" * 20000), 3, "16384 bytes")
    fails(run("Inlined", "-o", path), 1, "--slower-than")
    fails(run("Inlined", "--", "true"), 3, "cannot be combined")
    fails(run("*"), 3, "the limit is 20,000")
    assert "dntrace probes" not in probed10.thread_names()
    fails(run("IUnimplemented.Abstract"), 2, "is refused, because it has no IL")
    fails(run("Subjects.Inlind"), 3, "--wait")
    with Instrument(probed10.pid, "Subjects.Inlined") as first:
        fails(run("Subjects.Called"), 2, f"another dntrace, process {first.pid}")
        probed10.run("inlined 7")
        assert first.stop()["Inlined"]["calls"] == 7


def test_an_assembly_that_loads_later_and_a_process_that_ends(probed10):
    with Instrument(probed10.pid, "--wait", "JsonNode.DeepClone") as run:
        probed10.run("json 9")
        probed10.process.kill()
        assert run.wait()["DeepClone"]["calls"] >= 9
    assert "the process ended" in run.log


@pytest.mark.parametrize("command", [*COMMANDS.values(), in_full(["dotnet", APPS / "ProbedReady/Probed.dll"])])
def test_a_command_is_counted_from_its_start(command):
    results, _ = launch(*SIX, command=[*command, "all 12345"])
    assert [method["calls"] for method in results["methods"]] == [12345] * 6


def test_the_processes_of_a_command_are_added_up(tmp_path):
    script = f"'{COMMANDS[8][0]}' 'called 3'; '{COMMANDS[8][0]}' 'called 4'; exit 7"
    result = dntrace("instrument", "Subjects.Called", "-o", tmp_path / "out.json", "--", "sh", "-c", script)
    results = json.loads((tmp_path / "out.json").read_text())
    assert (result.returncode, results["processes"], by_name(results)["Called"]["calls"]) == (7, 2, 7)
    fails(dntrace("instrument", "Called", "--", "true"), 2, "no runtime has loaded the probes")


def test_the_probes_go_when_dntrace_is_killed(probed):
    probed.warm("inlined 100000")
    with Instrument(probed.pid, "Subjects.Inlined"):
        assert has_probes(probed)
    wait_until(lambda: not has_probes(probed), "the method is inlined again")


@pytest.mark.parametrize("rounds", [10, in_full(100)])
def test_rounds_and_kills_leave_a_busy_process_working(probed, rounds):
    probed.run("busy 3")
    arguments = ["instrument", "-p", probed.pid, "Probed.*", "--duration", "20ms", "--json"]
    # The kills come ever later, from before the library is loaded to after the revert.
    for number in range(rounds):
        with Process([DNTRACE, *arguments], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL):
            time.sleep(0.3 * number / rounds)
    for _ in range(rounds):
        result = dntrace(*arguments)
        assert result.returncode == 0, result.stderr
    progress = probed.run("progress 0")["result"]
    wait_until(lambda: probed.run("progress 0")["result"] > progress + 10, "the threads have gone on")
    with Instrument(probed.pid, "Subjects.Called") as run:
        probed.run("called 12345")
        assert run.stop()["Called"]["calls"] == 12345


@pytest.mark.parametrize("count", [5, in_full(50)])
def test_probes_are_added_while_the_jit_inlines(count):
    """Without src/profiler/inlining_gate.c, about one in ten of these processes deadlocks."""
    for _ in range(count):
        with sources.start(COMMANDS[8], env={"DOTNET_TieredCompilation": "0"}) as app:
            app.run("compile 0")
            with Instrument(app.pid, "Subjects.Inlined") as run:
                assert app.run("inlined 2")["result"] == 5
                run.stop()
            assert run.results["callers_not_recompiled"] == 0


def test_a_stopped_process_reverts_when_it_runs_again(probed10):
    probed10.warm("inlined 100000")
    with Instrument(probed10.pid, "Subjects.Inlined") as run:
        os.kill(probed10.pid, signal.SIGSTOP)
        run.stop()
    os.kill(probed10.pid, signal.SIGCONT)
    assert "will revert its methods" in run.log
    wait_until(lambda: not has_probes(probed10), "the method is inlined again")


def test_the_profiler_that_holds_the_slot_is_named(probed10):
    assert (
        dntrace("attach-profiler", "-p", probed10.pid, "--data", "seconds=600;log=/dev/null", *EXAMPLE).returncode == 0
    )
    fails(dntrace("instrument", "-p", probed10.pid, "Subjects.Inlined"), 2, "libexample-profiler.so")
    other = {**os.environ, "CORECLR_ENABLE_PROFILING": "1", "CORECLR_PROFILER_PATH": "/opt/other.so"}
    fails(dntrace("instrument", "Inlined", "--", "true", env=other), 2, "/opt/other.so")


@pytest.mark.parametrize("variant", ["single-file", in_full("musl"), in_full("net9")])
def test_other_kinds_of_process(variant):
    with App(variant) as app, Instrument(app.pid, "Lab.Program.Run") as run:
        for _ in range(3):
            app.run("gc 1")
        assert run.stop()["Run"]["calls"] == 3


def test_a_process_of_another_user_keeps_no_file(tmp_path):
    with sources.start(COMMANDS[8], **NOBODY) as app, Instrument(app.pid, "Subjects.Called") as run:
        app.run("called 5")
        assert run.stop()["Called"]["calls"] == 5
        (mapped,) = {line.split(None, 5)[5] for line in open(f"/proc/{app.pid}/maps") if "libdntrace" in line}
    assert mapped.endswith("(deleted)\n") and not Path(mapped.split()[0]).exists()


@pytest.mark.smoke
def test_slow_calls_are_explained(probed, path):
    with Instrument(probed.pid, "Subjects.Sleepy", "--slower-than", "15ms", "-o", path) as run:
        probed.run("sleepy 500")
        assert run.stop()["Sleepy"]["slow_calls"] == 5
    report = Trace(path).report("slow-calls")
    assert report["count"] == 5 and "Slow calls: 5." in dntrace("report", path).stdout
    for call in report["slowest"]:
        assert (call["method"], call["tid"], call["request"]) == ("Probed.Subjects.Sleepy", probed.tid, None)
        assert sum(call["time_ms"].values()) == pytest.approx(call["duration_ms"], abs=0.02)
        assert call["time_ms"]["sleep"] > 19 and sources.place(call) == sources.marks("wait", "Probed")["Sleepy"]


def test_a_flood_of_slow_calls_is_limited_and_counted(path):
    results, log = launch("Subjects.Called", "--slower-than", "0", "-o", path, command=[*COMMANDS[10], "called 50000"])
    recorded = Trace(path).report("slow-calls")["count"]
    assert 1000 <= recorded == 50000 - results["slow_calls_not_recorded"] < 10000 and "Raise --slower-than" in log


def test_a_slow_call_has_its_request(path):
    with orders.Server() as server:
        server.load(["/score"] * 3)
        with Instrument(server.pid, "Faults.Score", "--slower-than", "1ms", "-o", path) as run:
            trace_id = server.get("/score")[2]
            server.get("/delay/20")
            run.stop()
    (call,) = Trace(path).report("slow-calls")["slowest"]
    assert (call["route"], call["trace_id"]) == ("GET /score", trace_id) and "Faults.Score" in call["function"]
