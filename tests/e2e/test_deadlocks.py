"""The finding deadlock, and the verb stacks."""

import json
import time

import pytest

from harness import App, Recorder, dntrace, has
from sources import marks

KINDS = {"monitor": 0, "lock": 1}


def findings(trace, kind):
    return [finding for finding in trace.report()["findings"] if finding["kind"] == kind]


def watch(app, path, profile, command=None):
    with Recorder(app.pid, path, "--profile", profile) as recorder:
        answer = app.run(command) if command else None
        time.sleep(1.3)
        return recorder.stop(), answer


@pytest.mark.parametrize(
    "variant, kind, count, is_earlier",
    [
        ("net10", "monitor", 2, True),
        ("net10", "monitor", 3, False),
        ("net10", "lock", 3, True),
        ("net10", "lock", 2, False),
        ("net8", "monitor", 2, True),
        ("net8", "monitor", 3, False),
        ("net9", "monitor", 3, True),
        ("net9", "lock", 2, True),
    ],
)
def test_a_deadlock_is_one_finding_with_all_its_threads(variant, kind, count, is_earlier, path):
    command = f"deadlock {count} {KINDS[kind]}"
    with App(variant) as app:
        earlier = app.run(command) if is_earlier else None
        trace, later = watch(app, path, "thread-time", None if is_earlier else command)
    tids = (earlier or later)["tids"]
    (finding,) = findings(trace, "deadlock")
    assert finding == trace.report()["findings"][0] and not findings(trace, "lock-contention")
    assert {t["tid"]: t["waits_for_tid"] for t in finding["threads"]} == dict(zip(tids, tids[1:] + tids[:1]))
    assert {thread["line"] for thread in finding["threads"]} == {marks("awaited", "Lab")[kind][1]}


@pytest.mark.smoke
def test_the_default_profiles_show_a_deadlock_too(app, path):
    app.run("deadlock 2 0")
    assert len(findings(watch(app, path, "dotnet-common,cpu-sampling")[0], "deadlock")) == 1


@pytest.mark.parametrize("threads, hold_ms", [(2, 10000), (8, 5)])
def test_a_long_wait_and_a_convoy_are_no_deadlock(app, path, threads, hold_ms):
    tids = app.run(f"queue {threads} {hold_ms}")["tids"]
    trace, _ = watch(app, path, "thread-time")
    assert not findings(trace, "deadlock")
    (finding,) = findings(trace, "lock-contention")
    assert "deadlock" not in finding["text"]
    if hold_ms > 1000:
        assert f"behind thread {tids[0]} " in finding["text"] and "Deadlocks.Dawdle" in finding["text"]


@pytest.mark.parametrize("variant", ["net10", "net8"])
def test_stacks_groups_every_thread_with_what_it_waits_for(variant):
    with App(variant) as app:
        diners, queuers = app.run("deadlock 2 0")["tids"], app.run("queue 4 60000")["tids"]
        app.send("split 4000")
        groups = json.loads(dntrace("stacks", "-p", app.pid, "--json").stdout)["groups"]
        text = dntrace("stacks", "-p", app.pid).stdout
    by_tid = {thread["tid"]: group for group in groups for thread in group["threads"]}
    names = {tid: [frame["name"] for frame in group["stack"]] for tid, group in by_tid.items()}
    assert [(by_tid[tid]["deadlocked"], by_tid[tid]["waits_for_tid"]) for tid in diners] == [
        (True, diners[1]),
        (True, diners[0]),
    ]
    waiters = by_tid[queuers[1]]
    assert [thread["tid"] for thread in waiters["threads"]] == queuers[1:]
    assert (waiters["state"], waiters["waits_for_tid"], waiters["deadlocked"]) == ("lock", queuers[0], False)
    assert by_tid[queuers[0]]["state"] == "sleep"
    assert all(has(names[queuers[0]], part) for part in ("vmlinux!", "libc", "Deadlocks.Dawdle"))
    assert by_tid[app.tid]["state"] in ("running", "runnable") and has(names[app.tid], "Cpu.Split")
    assert "and 1 deadlock." in text and f"which is held by thread {queuers[0]} (queuer 0)" in text
