"""The pipeline, and the sinks behind it, on the saved input of real recordings."""

import json
import re
from collections import Counter

import pytest

from harness import Trace, dntrace, fails, has
from saved import events, replay


@pytest.fixture(scope="module")
def replayed(captures, tmp_path_factory):
    directory = tmp_path_factory.mktemp("replayed")
    for name, capture in captures.items():
        replay(capture, "collect-linux", "-o", directory / name)
    return {name: Trace(directory / name) for name in captures}


@pytest.fixture(params=["stream", "user-events"])
def transport(request):
    return request.param


def managed(event):
    return [frame.split("!")[1].split("(")[0] for frame in event["stack"] if frame.startswith("Lab!")]


def test_it_gives_the_events_that_the_recording_gave(replayed, captures, transport):
    live, summary = json.loads((captures[transport] / "live.json").read_text()), replayed[transport].report()
    for key in "events", "lost", "late", "duration_ms", "complete":
        assert summary[key] == live[key], key
    assert [(p["entry_assembly"], p["transport"]) for p in summary["processes"]] == [("Lab", transport)]


def test_a_second_replay_writes_the_same_file(replayed, captures, transport, tmp_path):
    replay(captures[transport], "collect-linux", "-o", tmp_path / "again")
    assert (tmp_path / "again").read_bytes() == replayed[transport].path.read_bytes()


def test_events_are_decoded_and_in_order(replayed, transport):
    lines = events(replayed[transport])
    assert [line["time_ns"] for line in lines] == sorted(line["time_ns"] for line in lines)
    assert [line["fields"] for line in lines if line["event"] == "Numbered"] == [
        {"Number": i, "Text": f"Grüße, 世界 🙂 {i}"} for i in range(20)]
    (thrown,) = [line for line in lines if line["event"] == "ExceptionThrown"]
    assert managed(thrown) == ["Lab.Events.Throw", "Lab.Program.Run", "Lab.Program.Main"]


def test_stack_copies_are_unwound_through_compiled_code(replayed):
    chain = ["Lab.Chain.C", "Lab.Chain.B", "Lab.Chain.A", "Lab.Program.Main"]
    inside = [managed(event) for event in events(replayed["stream"], "--event", "cpu") if "Chain." in event["stack"][0]]
    assert len(inside) > 40 and all(stack == chain[-len(stack):] for stack in inside)
    assert {len(stack) for stack in inside} == {2, 3, 4}


def test_dynamic_methods_get_the_name_that_they_had_at_the_time(replayed):
    seen, running = Counter(), None
    for event in events(replayed["stream"]):
        running = event["fields"]["Round"] if event["event"] == "A" else running
        if event["event"] == "cpu" and event["stack"][0].startswith("Lab!Dynamic"):
            seen[event["stack"][0], running] += 1
    assert set(seen) == {(f"Lab!Dynamic{i}(long)", i) for i in range(3)} and min(seen.values()) >= 9


def test_pauses_and_waits_are_those_that_the_app_measured(replayed):
    """The app measured 38.021 ms for the first four of its pauses, and held its lock three times for 100 ms."""
    gc, worst = replayed["stream"].report("gc"), replayed["stream"].report("locks")["stacks"][0]
    assert gc["count"] == 7 and sum(pause["pause_ms"] for pause in gc["pauses"][:4]) == pytest.approx(38.021, rel=0.01)
    assert worst["count"] == 3 and worst["total_ms"] == pytest.approx(300, rel=0.01)
    assert has(worst["stack"], "Waits.TakeLock") and worst["released_by"][0]["name"] == "dotnet"


def test_rotated_files_add_up_to_the_whole(replayed, captures, transport, tmp_path):
    replay(captures[transport], "collect-linux", "--rotate", "130ms", "-o", tmp_path / "t.nettrace")
    whole, files = replayed[transport], [Trace(file) for file in sorted(tmp_path.glob("t.*.nettrace"))]
    assert len(files) > 3 and files[-1].report()["processes"] == whole.report()["processes"]
    assert sum((Counter(file.report()["events"]) for file in files), Counter()) == whole.report()["events"]
    assert sum(file.report("gc")["total_pause_ms"] for file in files) == pytest.approx(
        whole.report("gc")["total_pause_ms"], abs=0.01)
    for view in "cpu", "locks":
        assert sum(file.report("topN", "--view", view)["total"] for file in files) == pytest.approx(
            whole.report("topN", "--view", view)["total"], rel=0.001)


def test_the_debug_log_has_the_chosen_subsystems_alone(captures, tmp_path):
    def subsystems(*options):
        log = replay(captures["stream"], "agent", "--output-dir", tmp_path, *options)
        return set(re.findall(r"^\[ *\d+\.\d+ (\w+)\] ", log, re.MULTILINE))

    assert subsystems() == set() and subsystems("--debug=unwind, Upload") == {"unwind", "upload"}
    assert subsystems("--debug", "all") == {"symbols", "unwind", "pipeline", "upload"}
    fails(dntrace("ps", "--debug=atach"), 1, "no subsystem 'atach'")
