"""Each format is judged by its real reader."""

import json
import re
import subprocess
from collections import Counter
from pathlib import Path

import pytest
from selenium.webdriver.common.by import By

from browser import chromium
from harness import TOOLS, Process, Recorder, Trace, dntrace, figure, has, record, tool, wait_until

HEAVY = "Lab!Lab.Cpu.Heavy(int)"


@pytest.fixture(autouse=True)
def private_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


def convert(trace, path, *options):
    result = dntrace("convert", trace.path, "-o", path, *options)
    assert result.returncode == 0, result.stderr
    return path


def output_of(*command, **options):
    return subprocess.run(list(map(str, command)), capture_output=True, text=True, check=True, **options).stdout


def rows(trace, *options):
    return {row["name"]: row for row in trace.report("topN", "--inclusive", "-n", "99999", *options)["rows"]}


def test_perf_report_has_our_counts_and_shares(everything, tmp_path):
    data = convert(everything, tmp_path / "perf.data")
    report = output_of(tool("perf"), "report", "-i", data, "--stdio", "--no-children", "-g", "none", "-n", "--sort", "dso,sym", "-t", "|")
    section = next(part for part in report.split("# Samples:") if "cpu-clock" in part.splitlines()[0])
    theirs = Counter()
    for _, count, module, name in re.findall(r"^ *([\d.]+)% *\| *(\d+) *\|(\S+) *\|\[\.\] (.*?) *$", section, re.MULTILINE):
        theirs[f"{module}!{name}"] += int(count)
    ours = rows(everything)
    assert theirs.total() == len(everything.samples)
    for name in HEAVY, "Lab!Lab.Cpu.Light(int)", "Lab!Lab.Cpu.Work(int)":
        assert theirs[name] == ours[name]["exclusive"]
    assert "[unknown]" not in section
    (directory,) = (tmp_path / "cache/dntrace/perf").iterdir()
    assert directory.stat().st_mode & 0o777 == 0o700


def test_perf_script_shows_fields_and_stacks(app, path, tmp_path):
    trace, _ = record(app, path, "--providers Lab::5 --profile thread-time --clrevents exception --perf-events sched:sched_switch,task:*",
                      "events 2", "typed", "gc 1", "throw 10", "threads 2")
    for text in (output_of(tool("perf"), "script", "-i", convert(trace, tmp_path / "perf.data")), dntrace("script", path).stdout):
        assert "Lab:Numbered: Number=1 Text=Grüße, 世界 🙂 1" in text
        assert "Lab:Typed: Flag=true Big=-5000000000 Real=2.5 Id=00112233-4455-6677-8899-aabbccddeeff Text=ü" in text
        assert re.search(r"DotNETRuntime:GCStart: Count=\d+ Depth=2 Reason=1 ", text)
        assert re.search(r"ExceptionMessage=xxxxxxxend .*\n\s+\w+ Lab\.Events\.Throw\(int\)(\+0x\w+)? \(", text)
        assert re.search(r"task:task_rename: .*newcomm=worker 1", text)


def test_perf_sched_timehist_agrees_with_threads(app, path, tmp_path):
    trace, answers = record(app, path, "--profile thread-time", "contend 1000", "split 300")
    summary = output_of(tool("perf"), "sched", "timehist", "-s", "-i", convert(trace, tmp_path / "perf.data"))
    theirs = {int(tid): float(ms) for tid, ms in re.findall(r"\[(\d+)(?:/\d+)?\] +-?\d+ +\d+ +([\d.]+)", summary)}
    ours = {thread["tid"]: thread["running_ms"] for thread in trace.report("threads")}
    for tid in app.tid, *(answers[name][0] for name in ("t0", "t1", "t2")):
        assert abs(figure("run time", theirs[tid] / ours[tid]) - 1) < 0.05


@pytest.mark.smoke
def test_a_live_pipe_names_a_method_that_is_compiled_later(app, tmp_path):
    with open(tmp_path / "text", "w") as text, \
            Recorder(app.pid, "-", "--format", "perf", "--profile", "cpu-sampling", "--providers", "Lab", stdout=subprocess.PIPE) as recorder, \
            Process([tool("perf"), "script", "-i", "-"], stdin=recorder.process.stdout, stdout=text) as reader:
        app.run("sleeps 1")
        app.run("split 500")
        wait_until(lambda: "Lab.Cpu.Heavy(int)" in (tmp_path / "text").read_text(), "perf has printed it, live")
        app.run("recurse 3 300")
        app.run("events 2")
        log = recorder.stop().log
        assert reader.process.wait() == 0
    text = (tmp_path / "text").read_text()
    assert "Lab.Shapes.Recurse(int, int)" in text and "Lab:Numbered: Number=1" in text and "Lab:B: Round=0" in text
    assert "[unknown]" not in text
    assert text.count(" cpu-clock") == int(re.search(r"([\d,]+) +Universal.Events/cpu", log)[1].replace(",", ""))


@pytest.mark.parametrize("form", ["nettrace", "script", "perf"])
def test_a_reader_that_is_stuck_and_then_gone_does_not_stall_the_target(app, form):
    with Recorder(app.pid, "-", "--format", form, "--providers", "Lab", stdout=subprocess.PIPE) as recorder:
        app.run("events 200000")
        app.run("sleeps 200")
        app.run("events 200000")
        recorder.process.stdout.close()
        assert "Broken pipe" in recorder.wait(status=2).log
    assert app.run("enabled")["enabled"] == 0


@pytest.mark.parametrize("view, unit", [("cpu", "ms"), ("blocked", "ms"), ("alloc", "B")])
def test_pprof_has_our_totals(everything, tmp_path, view, unit):
    top = output_of(tool("go"), "tool", "pprof", "-top", f"-unit={unit}", "-nodefraction=0", convert(everything, tmp_path / "p.pb.gz", "--view", view))
    total = float(re.search(r"of ([\d.]+)\w+ total", top)[1])
    assert total == pytest.approx(everything.report("topN", "--view", view)["total"], abs=0.01)
    if view == "cpu":
        (line,) = [line for line in top.splitlines() if line.endswith(HEAVY)]
        assert float(line.split()[3].removesuffix("ms")) == rows(everything)[HEAVY]["inclusive"]


def speedscope_total(file, name):
    """Opens it in speedscope, and reads one function's total from the Sandwich view, in ms."""
    page = TOOLS / "node_modules/speedscope/dist/release/index.html"
    assert page.exists(), "speedscope is not installed"
    with chromium("--enable-unsafe-swiftshader", "--use-angle=swiftshader") as browser:
        browser.get(page.as_uri())
        browser.implicitly_wait(30)
        browser.find_element(By.CSS_SELECTOR, "input[type=file]").send_keys(str(file))
        browser.find_element(By.XPATH, "//div[contains(text(), 'Sandwich')]").click()
        cell = browser.find_element(By.XPATH, f"//tr[contains(., '{name}')]/td[1]").get_attribute("textContent")
    number, unit = re.match(r"([\d.,]+)(ms|s)?", cell).groups()
    return float(number.replace(",", "")) * (1000 if unit == "s" else 1)


@pytest.mark.parametrize("name", ["p.speedscope.json", "p.folded"])
def test_speedscope_has_our_totals(everything, tmp_path, name):
    assert speedscope_total(convert(everything, tmp_path / name), "Cpu.Heavy(int)") == rows(everything)[HEAVY]["inclusive"]


def test_speedscope_reads_the_script_as_perfs(everything, tmp_path):
    main = next(e.tid for e in everything.samples if has(e.stack, "Cpu.Heavy"))
    (tmp_path / "p.txt").write_text(dntrace("script", everything.path, "--event", "cpu", "--thread", main).stdout)
    # It weighs these by the time between them, which includes any time off the CPU.
    assert speedscope_total(tmp_path / "p.txt", "Cpu.Heavy(int)") >= 0.9 * rows(everything)[HEAVY]["inclusive"]


def test_the_whole_of_a_speedscope_or_folded_file_adds_up(everything, tmp_path):
    total = everything.report("topN", "--view", "thread-time", "--idle")["total"]
    profiles = json.loads(convert(everything, tmp_path / "p.speedscope.json", "--view", "thread-time").read_text())["profiles"]
    assert sum(sum(profile["weights"]) for profile in profiles) / 1e6 == pytest.approx(total, abs=0.001)
    lines = convert(everything, tmp_path / "p.folded", "--view", "thread-time").read_text().splitlines()
    assert sum(int(line.rsplit(" ", 1)[1]) for line in lines) / 1000 == pytest.approx(total, rel=1e-4)


def test_devtools_has_our_thread_states_and_pauses(everything, tmp_path):
    threads = json.loads(output_of(tool("node"), Path(__file__).with_name("trace_engine.mjs"), TOOLS / "node_modules",
                                   convert(everything, tmp_path / "p.chromium.json")))
    for ours in everything.report("threads"):
        expected = {"running": ours["running_ms"], "runnable": ours["runnable_ms"], **{f"blocked: {k}": v for k, v in ours["blocked_ms"].items()}}
        assert {name: threads[str(ours["tid"])]["totals"].get(name, 0) for name in expected} == pytest.approx(expected, abs=0.002)
    (pauses,) = [thread["totals"] for thread in threads.values() if thread["name"] == "GC pauses"]
    assert sum(pauses.values()) == pytest.approx(everything.report("gc")["total_pause_ms"], abs=0.002)
    assert sum(thread["totals"].get(HEAVY, 0) for thread in threads.values()) == pytest.approx(rows(everything)[HEAVY]["inclusive"])


def test_activities_become_slices(app, path, tmp_path):
    trace, _ = record(app, path, "--providers Lab", "requests 3")
    events = [e for e in json.loads(convert(trace, tmp_path / "p.chromium.json").read_text())["traceEvents"] if e["cat"] == "activity"]
    assert [(e["ph"], e["name"]) for e in events] == [("b", "Lab/Request"), ("e", "Lab/Request")] * 3
    assert events[2]["args"] == {"fields": "Number=1"} and events[3]["ts"] - events[2]["ts"] >= 9000


def test_script_json_has_a_line_for_each_event(everything):
    lines = [json.loads(line) for line in dntrace("script", everything.path, "--json").stdout.splitlines()]
    assert {tuple(key for key in line if key != "lines" and not key.endswith("activity_id")) for line in lines} == {
        ("time_ns", "pid", "tid", "cpu", "provider", "event", "fields", "stack")}
    assert Counter(f"{line['provider']}/{line['event']}" for line in lines) == everything.report()["events"]
    assert [line["fields"] for line in lines if line["event"] == "B"] == [{"Round": 0}, {"Round": 1}]
    assert "\x1b" not in dntrace("script", everything.path).stdout


def test_a_cut_file_is_repaired(everything, tmp_path):
    cut = Trace(tmp_path / "cut.nettrace")
    cut.path.write_bytes(everything.path.read_bytes()[:-200])
    result = dntrace("convert", cut.path, "--format", "NetTrace")
    assert result.returncode == 0 and "cut short" in result.stderr
    assert 0 < len(Trace(tmp_path / "cut.converted.nettrace").samples) == cut.report("topN")["stacks"]


def test_stock_dotnet_trace_reports_with_sample_profiler_events(app, path, tmp_path):
    app.warm("split 100")
    trace, _ = record(app, path, "--profile cpu-sampling", "split 1000")
    converted = convert(trace, tmp_path / "stock.nettrace", "--sample-profiler")
    top = output_of(tool("dotnet-trace"), "report", converted, "topN")
    assert re.search(r"^\d\. Cpu\.Heavy\(int\)", top, re.MULTILINE) and "EventName" not in top
    assert Trace(converted).report("topN") == trace.report("topN")


@pytest.mark.parametrize("options, status, text", [
    ("-o out.pb.gz --view alloc", 3, "nothing to write. The trace has no allocation samples"),
    ("-o out.speedscope.json", 3, "Record them with collect-linux --profile cpu-sampling"),
    ("-o out.data", 3, "has no events"), ("-o out.script", 3, "has no events"), ("-o out.chromium.json", 3, "nothing to write"),
    ("-o out.json", 1, "does not tell the format"), ("--format svg", 1, "no format 'svg'"), ("", 1, "no format was given"),
    ("-o out.data --view cpu", 1, "--view goes with"), ("-o trace.nettrace", 3, "would overwrite"),
])
def test_a_conversion_that_cannot_be_made_says_so_and_writes_nothing(app, path, options, status, text):
    record(app, path, "--providers Nothing")
    result = dntrace("convert", path, *options.split(), cwd=path.parent)
    assert result.returncode == status and text in result.stderr
    assert [file.name for file in path.parent.iterdir()] == [path.name]


@pytest.mark.parametrize("verb", ["script", "convert -o out.folded", "convert -o out.nettrace"])
def test_what_is_no_trace_is_refused_and_the_old_output_stays(path, verb):
    path.write_text("PERFILE2" * 20)
    for name in "out.folded", "out.nettrace":
        (path.parent / name).write_text("precious")
    result = dntrace(*verb.split(), path, cwd=path.parent)
    assert result.returncode == 3 and "not a NetTrace file" in result.stderr
    assert {file.read_text() for file in path.parent.glob("out.*")} == {"precious"}
