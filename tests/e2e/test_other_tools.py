"""Other tools' traces, and other tools recording the runtime through `expose`."""

import re
import subprocess
import zipfile
from collections import Counter

import pytest

import scenarios
from harness import App, Trace, dntrace, outside, record, tool
from tiers import in_full

SAMPLER = "Microsoft-DotNETCore-SampleProfiler"


@pytest.fixture(scope="module", params=["eventpipe-dotnetcore3.0-win-x64-objver4", "only_managed_samples", "net10", "net8", in_full("collect-linux")])
def foreign(request, tmp_path_factory):
    directory = tmp_path_factory.mktemp("foreign")
    if request.param == "collect-linux":
        return scenarios.run(scenarios.upstream, directory, guest=True, program=str(tool("dotnet-trace")))[0]
    if request.param.startswith("net"):
        with App(request.param, env={"DOTNET_EnableEventPipe": "1", "DOTNET_EventPipeOutputPath": str(directory / "own.nettrace")}) as app:
            for command in "split 1000", "gc 2", "recurse 3 100":
                app.run(command)
        return Trace(directory / "own.nettrace")
    with zipfile.ZipFile(outside(f"traces/{request.param}.nettrace.zip")) as files:  # from the tests of microsoft/perfview
        return Trace(files.extract(files.namelist()[0], directory))


def test_counts_per_provider_equal_traceevents(foreign):
    ours = Counter()
    for name, count in foreign.report()["events"].items():
        ours[name.split("/")[0]] += count
    assert ours == foreign.check("counts")


def test_the_hottest_methods_equal_traceevents(foreign):
    def bare(frame):
        """The method's own name, as both spell it."""
        return re.sub(r"<\w+>b__(\d+)", r"{lambda\1}", re.split(r"[.:!]", frame.split("(")[0])[-1])

    samples = foreign.samples or [e for e in foreign.events if e.provider == SAMPLER]
    theirs = Counter(bare(e.stack[0]) for e in samples if e.stack and not e.stack[0].endswith("?"))
    ours = Counter()
    for row in foreign.report("topN", "-n", "9999", "--view", "cpu" if foreign.samples else "ThreadSample")["rows"]:
        if not re.search(r"!(\?|0x\w+)$|^\[no stack", row["name"]):
            ours[bare(row["name"])] += row["exclusive"]
    assert theirs.total() > 100
    assert [(name, ours[name]) for name, _ in theirs.most_common(3)] == theirs.most_common(3)
    assert sorted(ours.values())[-3:] == sorted(theirs.values())[-3:]
    # The runtime's sampler may be far from regular, so a sample stands for the time since its thread's last one.
    by_time, last = Counter(), {}
    for e in samples:
        if e.stack and not e.stack[0].endswith("?"):
            by_time[bare(e.stack[0])] += 1 if foreign.samples else e.ms - last.get(e.tid, e.ms)
        last[e.tid] = e.ms
    assert by_time.most_common(1)[0][0] in [bare(row["name"]) for row in foreign.report("topN", "-n", "2")["rows"]]


def test_every_verb_reads_it_whole_or_cut_and_from_a_pipe(foreign, tmp_path):
    cut = tmp_path / "cut.nettrace"
    contents = open(foreign.path, "rb").read()
    # dotnet-trace collect-linux puts a short recording into one block, so it loses only its end marker.
    cut.write_bytes(contents[:-2 if foreign.samples else len(contents) * 9 // 10])
    for verb in ["report"], ["script"], ["convert", "-o", tmp_path / "out.pb.gz"]:
        result = dntrace(*verb, cut)
        assert result.returncode == 0 and "incomplete" in result.stderr
    assert dntrace("convert", cut, "-o", tmp_path / "repaired.nettrace").returncode == 0
    assert 0 < sum(Trace(tmp_path / "repaired.nettrace").check("counts").values()) <= sum(foreign.check("counts").values())
    with subprocess.Popen(["cat", foreign.path], stdout=subprocess.PIPE) as cat:
        assert dntrace("report", "-", "topN", stdin=cat.stdout).stdout == dntrace("report", foreign.path, "topN").stdout != ""


TRACEPOINTS = """[provider]
name = Lab
tracepoint = lab_rest
deny = 3

[tracepoint Lab_numbered]
events = 1
"""


@pytest.mark.plain
@pytest.mark.full
def test_perf_records_the_runtime_through_expose(tmp_path):
    (tmp_path / "lab.ini").write_text(TRACEPOINTS)
    trace, results = scenarios.run(scenarios.expose, tmp_path, not scenarios.host_has_user_events(), perf=str(tool("perf")))
    assert results["names"] == ["user_events:lab_rest", "user_events:Lab_numbered"]
    seen = Counter(re.findall(r"user_events:(\w+): .*event_id=(\d+)", results["script"]))
    assert seen == {("Lab_numbered", "1"): 50, ("lab_rest", "2"): 4}
    assert (results["status"], results["failing"], results["left"], results["enabled"]) == (0, 7, [], 0)

    # collect-linux takes the same file.
    assert trace.named("Dntrace", "Runtime")[0].fields["Transport"] == "user-events"
    assert Counter(e.name for e in trace.events if e.provider == "Lab") == {"Numbered": 5, "A": 2}


def test_filters_hold_on_the_stream_too(app, path, tmp_path):
    (tmp_path / "lab.ini").write_text(TRACEPOINTS)
    trace, _ = record(app, path, f"--providers Lab --transport stream --tracepoints {tmp_path}/lab.ini", "events 5", "sleeps 2")
    assert Counter(e.name for e in trace.events if e.provider == "Lab") == {"Numbered": 5, "A": 2}


def test_expose_says_why_it_cannot_work(app):
    if scenarios.host_has_user_events():
        pytest.skip("this kernel has user_events")
    result = dntrace("expose", "-p", app.pid, "--providers", "Lab")
    assert result.returncode == 4 and "no user_events" in result.stderr
