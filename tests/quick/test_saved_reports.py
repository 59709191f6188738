"""Every report and export of the saved traces."""

import json

import pytest

from harness import Trace
from saved import STACK_VIEWS, VIEWS, assert_as_expected, output, read_pprof

COMMANDS = [[view] for view in VIEWS]
COMMANDS += [[kind, "--view", view] for view in STACK_VIEWS[1:] for kind in ("topN", "tree")]


@pytest.mark.parametrize("name", ["lab", "sampled", "rotated", "runtime"])
def test_each_report_prints_what_it_printed_before(traces, name):
    text = ""
    for command in COMMANDS:
        options = ["-n", "3", "--depth", "4", "--min-percent", "5"]
        text += f"$ report {' '.join(command)}\n{output('report', traces[name].path, *command, *options)}\n"
    assert_as_expected(f"{name}.txt", text)


def test_each_report_gives_the_json_that_it_gave_before(lab):
    reports = {view: lab.report(view, "-n", "1", "--depth", "2") for view in VIEWS}
    del reports["summary"]["profiles"]
    assert_as_expected("lab.json", json.dumps(reports, indent=1) + "\n")


def test_a_diff_of_two_traces(lab, traces):
    assert_as_expected("diff.txt", output("report", "diff", lab.path, traces["sampled"].path, "-n", "3"))


def convert(trace, path, *options):
    output("convert", trace.path, "-o", path, *options)
    return path.read_bytes()


@pytest.mark.parametrize("view", STACK_VIEWS)
def test_each_profile_format_has_the_views_total(lab, view, tmp_path):
    top = lab.report("topN", "--view", view, "--idle")
    total = pytest.approx(top["total"] * (1e6 if top["unit"] == "ms" else 1), abs=500 if top["unit"] == "ms" else 0)
    convert(lab, tmp_path / "p.pb.gz", "--view", view)
    assert sum(weight for _, weight in read_pprof(tmp_path / "p.pb.gz").samples) == total
    speedscope = json.loads(convert(lab, tmp_path / "p.speedscope.json", "--view", view))
    assert sum(sum(thread["weights"]) for thread in speedscope["profiles"]) == total
    lines = convert(lab, tmp_path / "p.folded", "--view", view).splitlines()
    folded = sum(int(line.rsplit(b" ", 1)[1]) for line in lines)
    expected = top["stacks"] if view == "cpu" else top["total"] * (1000 if top["unit"] == "ms" else 1)
    assert folded == pytest.approx(expected, rel=1e-4)


def test_the_chromium_trace_has_the_reports_states_and_pauses(lab, tmp_path):
    events = json.loads(convert(lab, tmp_path / "p.chromium.json"))["traceEvents"]

    def total(category, name=None):
        return sum(e["dur"] for e in events if e["cat"] == category and name in (None, e["name"])) / 1000

    assert total("gc") == pytest.approx(lab.report("gc")["total_pause_ms"], abs=0.01)
    assert total("state", "running") == pytest.approx(sum(t["running_ms"] for t in lab.report("threads")), abs=0.01)
    assert [e["name"] for e in events if e["cat"] == "activity"].count("Lab/Request") == 4


def test_the_script_and_perf_data_hold_every_sample(lab, tmp_path):
    samples = lab.report()["events"]["Universal.Events/cpu"]
    assert output("script", lab.path).count(" cpu-clock: ") == samples
    data = convert(lab, tmp_path / "perf.data")
    assert data.startswith(b"PERFILE2") and b"sched_process_fork" in data


@pytest.mark.parametrize("name", ["lab", "runtime"])
def test_a_trace_that_is_written_again_gives_the_same_answers(traces, name, tmp_path):
    convert(traces[name], tmp_path / "again.nettrace", "--sample-profiler")
    for view in "gc", "exceptions", "jit":
        assert Trace(tmp_path / "again.nettrace").report(view) == traces[name].report(view)
