"""Source lines of managed and native code, from wherever the PDB or the DWARF is."""

import gzip
import json
import os
import shutil
import statistics
import subprocess

import pytest

import scenarios
from harness import APPS, TOP, App, Recorder, Trace, dntrace, fails, figure, has, need_app, record, tool
from sources import COMMANDS, accuracy, marks, place, start
from tiers import in_full

HOT, AT = marks("hot"), marks("at")


def record_loops(app, path, pid=None, milliseconds=200):
    app.warm("loops 30")
    with Recorder(pid or app.pid, path) as recorder:
        app.run(f"loops {milliseconds}")
        app.run(f"osr {milliseconds}")
        return recorder.stop()


def hottest(rows):
    return {name: place(next(row for row in rows if f"Loops.{name}" in row["name"])) for name in HOT}


@pytest.fixture(scope="module", params=[10, 8])
def loops(request, tmp_path_factory):
    with start(COMMANDS[request.param]) as app:
        return record_loops(app, tmp_path_factory.mktemp("loops") / "trace.nettrace", milliseconds=300)


def test_samples_fall_on_the_hot_statement(loops):
    shares = accuracy(loops.report("lines")["rows"])
    print(shares)
    assert len(shares) == 10
    assert figure("on the hot line", statistics.mean(on for on, _ in shares.values())) >= 0.90
    assert figure("within one statement", statistics.mean(near for _, near in shares.values())) >= 0.95


def test_lines_add_up_and_come_heaviest_first(loops):
    report = loops.report("lines")
    weights = [row["exclusive"] for row in report["rows"]]
    assert weights == sorted(weights, reverse=True)
    assert sum(weights) == pytest.approx(loops.report("topN")["total"], abs=1)
    assert all(row["inclusive"] >= row["exclusive"] for row in report["rows"])


def test_the_terminal_has_names_as_people_wrote_them(loops):
    text = dntrace("report", loops.path, "lines").stdout
    assert "lambda in Loops.Lambda" in text and "Loops.Async\n" in text and "MoveNext" not in text
    assert has([row["name"] for row in loops.report("lines")["rows"]], "Loops.Async.MoveNext()")


def test_annotate_shows_the_source_with_its_amounts(loops, tmp_path):
    (line,) = [
        line
        for line in dntrace("report", loops.path, "annotate", "Loops.Divide").stdout.splitlines()
        if "hot:Divide" in line
    ]
    report = loops.report("lines")
    (row,) = [row for row in report["rows"] if place(row) == HOT["Divide"]]
    assert float(line.split("%")[0]) == pytest.approx(100 * row["exclusive"] / report["total"], abs=0.006)
    fails(dntrace("report", loops.path, "annotate", "NoSuchMethod"), 3, "NoSuchMethod")


def test_the_exports_carry_lines(loops, tmp_path):
    file, line = HOT["Divide"]
    assert dntrace("convert", loops.path, "-o", tmp_path / "a.speedscope.json").returncode == 0
    frames = json.loads((tmp_path / "a.speedscope.json").read_text())["shared"]["frames"]
    assert (file, line) in [place(frame) for frame in frames if "Loops.Divide" in frame["name"] and "file" in frame]
    assert dntrace("convert", loops.path, "-o", tmp_path / "a.pb.gz", "--format", "pprof").returncode == 0
    assert file.encode() in gzip.decompress((tmp_path / "a.pb.gz").read_bytes())
    listed = subprocess.check_output([tool("go"), "tool", "pprof", "-top", "-lines", tmp_path / "a.pb.gz"], text=True)
    assert any("Loops.Divide" in row and f"{file}:{line}" in row for row in listed.splitlines())
    assert f"{file}:{line}\n" in dntrace("script", loops.path).stdout
    assert f"{file}:" not in dntrace("script", loops.path, "--no-lines").stdout


def test_traceevent_sees_whole_methods(loops):
    """Each line has an address of its own in the file, and all of a method's have its name."""
    ours = next(row for row in loops.report("topN", "--inclusive", "-n", 1000)["rows"] if "Loops.LookUp" in row["name"])
    assert sum(has(e.stack, "Lines.Loops.LookUp()") for e in loops.samples) == pytest.approx(
        ours["inclusive"], rel=0.05
    )


@pytest.mark.parametrize(
    "verb,profile",
    [("collect-linux", "dotnet-common,thread-time"), pytest.param("collect", "dotnet-common", marks=pytest.mark.full)],
)
@pytest.mark.parametrize("major", [10, 8])
def test_the_lines_of_exceptions_and_locks_are_exact(major, verb, profile, path):
    with start(COMMANDS[major]) as app:
        app.warm("throw 90")
        with Recorder(app.pid, path, "--profile", profile, "--clrevents", "contention", verb=verb) as recorder:
            app.run("throw 300")
            app.run("lock 10")
            trace = recorder.stop()
    thrown = {row["type"].split(".")[-1]: (place(row), row["count"]) for row in trace.report("exceptions")["stacks"]}
    assert thrown == {name: (line, 100) for name, line in AT.items() if name.endswith("Exception")}
    assert place(trace.report("locks")["stacks"][0]) == AT["lock"]
    (finding,) = [finding for finding in trace.report()["findings"] if finding["kind"] == "lock-contention"]
    assert place(finding) == AT["lock"] and "at {}:{}".format(*AT["lock"]) in finding["text"]


@pytest.fixture(scope="module", params=[10, in_full(8)])
def without_pdb(request, tmp_path_factory):
    """A trace of an app that was deployed without its PDB, and is gone. Gives the trace and the PDB."""
    directory = tmp_path_factory.mktemp("without")
    *host, program = COMMANDS[request.param]
    need_app(program.parent.name)
    shutil.copytree(program.parent, directory / "app", ignore=shutil.ignore_patterns("*.pdb"))
    with start([*host, directory / "app" / program.name]) as app:
        trace = record_loops(app, directory / "trace.nettrace")
    shutil.rmtree(directory / "app")
    return trace, program.parent / "Lines.pdb"


def test_lines_can_be_added_later(without_pdb, tmp_path):
    trace, pdb = without_pdb
    assert [missing["name"] for missing in trace.report()["missing_pdbs"]] == ["Lines.pdb"]
    assert "--symbols DIR" in dntrace("report", trace.path).stdout
    assert not any(row["line"] for row in trace.report("lines")["rows"])
    shutil.copy(pdb, tmp_path)
    assert hottest(trace.report("lines", "--symbols", tmp_path)["rows"]) == HOT
    assert dntrace("convert", trace.path, "--symbols", tmp_path, "-o", tmp_path / "with.nettrace").returncode == 0
    assert hottest(Trace(tmp_path / "with.nettrace").report("lines")["rows"]) == HOT


@pytest.mark.parametrize(
    "damage,message", [("cut", "cut short"), ("huge", "bytes"), ("windows", "Windows"), ("other", "id")]
)
def test_a_bad_pdb_is_named_and_the_report_goes_on(without_pdb, damage, message, tmp_path):
    trace, pdb = without_pdb
    contents = {
        "cut": pdb.read_bytes()[:1500],
        "huge": pdb.read_bytes(),
        "other": (APPS / "Lab/Lab.pdb").read_bytes(),
        "windows": b"Microsoft C/C++ MSF 7.00\r\n\x1aDS\0\0\0" + bytes(4096),
    }
    (tmp_path / "Lines.pdb").write_bytes(contents[damage])
    if damage == "huge":
        os.truncate(tmp_path / "Lines.pdb", 1 << 36)
    result = dntrace("report", trace.path, "lines", "--symbols", tmp_path, "--json")
    report = json.loads(result.stdout)
    assert result.returncode == 0 and report["total"] > 1000 and report["with_lines"] == 0
    assert "Lines.pdb" in result.stderr and message in result.stderr
    if damage == "other":
        assert report["missing_pdbs"][0]["id"] in result.stderr
        assert sum(len(word.strip(".,")) == 32 for word in result.stderr.split()) == 2


@pytest.mark.full
@pytest.mark.parametrize("name", ["LinesSingle", "LinesSingle8", "LinesEmbedded"])
def test_other_ways_to_publish(name, path):
    with start([APPS / name / "Lines"]) as app:
        assert hottest(record_loops(app, path).report("lines")["rows"]) == HOT


@pytest.mark.full
def test_precompiled_code_has_lines(path):
    with start([APPS / "LinesReady/Lines"], env={"DOTNET_TieredCompilation": "0"}) as app:
        trace = record_loops(app, path)
    assert not has([method["name"] for method in trace.report("jit", "-n", 1000)["methods"]], "Loops.Divide")
    assert (
        figure(
            "within one statement",
            statistics.mean(near for _, near in accuracy(trace.report("lines")["rows"]).values()),
        )
        >= 0.85
    )


@pytest.mark.parametrize("major", [10, in_full(8)])
def test_an_app_in_a_container(major, path):
    *host, program = COMMANDS[major]
    private = f'mount -t tmpfs none /mnt && cp -r "$1" /mnt/app && exec {" ".join(host)} /mnt/app/{program.name}'
    with App(
        wrapper=["unshare", "--pid", "--fork", "--kill-child", "--mount-proc", "sh", "-c", private, "sh"],
        command=[program.parent],
    ) as app:
        trace = record_loops(app, path, scenarios.descendant(app.pid))
    assert hottest(trace.report("lines")["rows"]) == HOT


def test_native_code_has_lines_from_dwarf(path):
    with App("aot") as app:
        trace, _ = record(app, path, "", "split 600")
    row = trace.report("lines")["rows"][0]
    source = (TOP / "tests/apps/Lab" / place(row)[0]).read_text().splitlines()
    assert place(row)[0] == "Cpu.cs" and row["line"] <= len(source) and row["exclusive"] > 100


@pytest.mark.parametrize("major", [10, 8])
def test_inlined_frames_of_a_process_that_has_the_variable(major, path):
    with start(COMMANDS[major], env={"DOTNET_RichDebugInfo": "1"}) as app:
        app.warm("inlined 50")
        trace, _ = record(app, path, "", "inlined 500")
    rows = trace.report("lines")["rows"]
    assert "Events.Mix" in rows[0]["name"] and place(rows[0]) == AT["inlinee"]
    assert next(row for row in rows if place(row) == AT["inliner"])["inclusive"] >= rows[0]["exclusive"]
    assert "partial view" in dntrace("report", path, "lines").stdout


def test_inlined_frames_of_a_command(path):
    result = dntrace(
        "collect-linux", "--inlined-frames", "-o", path, "--", *COMMANDS[10], stdin=None, input="inlined 1000\n"
    )
    assert result.returncode == 0, result.stderr
    assert Trace(path).report()["inlined_frames"]
    fails(dntrace("collect-linux", "--inlined-frames", "-p", os.getpid()), 3, "DOTNET_RichDebugInfo=1")
