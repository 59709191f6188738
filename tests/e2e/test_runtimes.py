"""Blocked time has the right reason, and code has names, on every runtime that dntrace knows."""

import json

import pytest

from harness import APPS, App, Recorder, dntrace, figure, need_app, wait_until

pytestmark = pytest.mark.full

MAJORS = [6, 7, 8, 9, 10, 11]
MODES = {"tiered": {}, "inlined": {"DOTNET_TieredCompilation": "0", "DOTNET_ReadyToRun": "0"},
         "server-gc": {"DOTNET_gcServer": "1"}}
# The threads of tests/apps/Waiter, by the reason for which they block. "tid" is the main thread, in Console.ReadLine.
THREADS = {
    "sleep": "sleep sleep-short sleep-span",
    "lock": "monitor monitor-timed reader-writer lock-type",
    "wait": "handle handle-timeout handle-any semaphore event-slim queue monitor-wait monitor-timeout "
            "task task-result join process",
    "io": "socket socket-mixed file tid",
    "gc": "allocate-1 allocate-2",
}
REASONS = {name: reason for reason, names in THREADS.items() for name in names.split()}


class Waiter(App):
    def __init__(self, major, *arguments, env=None):
        need_app("Waiter")
        self.greeting = None
        usual = {"DOTNET_ROOT": str(APPS / f"Waiter/dotnet/{major}"), "DOTNET_GCgen0size": "8000000"}
        super().__init__(command=[APPS / "Waiter/Waiter", *arguments], env={**usual, **(env or {})})

    def answer(self):
        answer = super().answer()
        self.greeting = self.greeting or answer
        return answer


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("major", MAJORS)
def test_blocked_time_has_the_right_reason(major, mode, path):
    with Waiter(major, env=MODES[mode]) as app:
        assert app.run("1")["major"] == major
        with Recorder(app.pid, path, "--profile", "thread-time", "--frequency", "99") as recorder:
            app.run("5")
            app.run("5")
            trace = recorder.stop()
    gc = trace.report("gc")
    # Until the runtime's events begin, some waits are `other`. A loaded machine takes long to attach.
    threads = trace.report("threads", "--from", f"{gc['pauses'][0]['time_ms']:.0f}ms")
    by_tid = {thread["tid"]: thread["blocked_ms"] for thread in threads}
    rows = [(name, REASONS[name], by_tid[tid]) for name, tid in app.greeting.items()]
    rows += [(thread["name"], "idle", thread["blocked_ms"]) for thread in threads
             if thread["name"].startswith((".NET TP", ".NET ThreadPool", ".NET Timer"))]
    assert len(rows) > len(app.greeting) >= len(REASONS) - 1

    # Any thread may truly have to stop for the collections, so as much of `gc` as they took is left out of the share.
    stops = sum(min(blocked["gc"], gc["total_pause_ms"]) for _, reason, blocked in rows if reason != "gc")
    right = sum(blocked[reason] for _, reason, blocked in rows)
    total = sum(sum(blocked.values()) for *_, blocked in rows)
    figure("right, with every stop counted as wrong", right / total)
    assert figure("right", right / (total - stops)) >= 0.95, rows
    for name, reason, blocked in rows:
        # Any thread may also wait for a page of memory, and starting a process waits on a pipe.
        wrong = sum(ms for state, ms in blocked.items() if state not in (reason, "gc", "io", "other"))
        assert wrong <= 50 + 0.1 * blocked[reason], (name, blocked)
        assert blocked["gc"] <= gc["total_pause_ms"] + 100 * gc["count"], (name, blocked)
        vague = blocked["other"] + (0 if reason == "io" else blocked["io"])
        assert reason == "gc" or vague <= 50 + 0.25 * blocked[reason], (name, blocked)
    assert sum(blocked["gc"] for _, reason, blocked in rows if reason == "gc") > 0


def test_the_stubs_that_resume_async_methods_have_names(path):
    def resumed():
        """The frames that the runtime's dispatcher has called."""
        lines = dntrace("script", path, "--json").stdout.splitlines()
        stacks = [json.loads(line)["stack"] for line in lines]
        return [callee for stack in stacks for callee, caller in zip(stack, stack[1:])
                if "DispatchContinuations" in caller]

    # Without tiering, the precompiled stubs stay in use.
    with Waiter(11, "relay", env={"DOTNET_TieredCompilation": "0"}) as app, Recorder(app.pid, path) as recorder:
        wait_until(lambda: len(resumed()) >= 20, "async methods have been sampled")
        recorder.stop()
    frames = resumed()
    assert not [frame for frame in frames if frame.startswith("System.") and "!0x" in frame]
    assert "System.Private.CoreLib!IL_STUB_AsyncResume(object, ref byte)" in frames


def test_dotnet_11_can_block_in_place_of_dropping(path):
    with Waiter(11) as app:
        with Recorder(app.pid, path, "--buffering-mode", "Block", "--buffersize", "1", verb="collect") as recorder:
            app.run("1")
            trace = recorder.stop()
    assert trace.lost == 0 and trace.report("topN", "--view", "thread-time")["total"] > 0
