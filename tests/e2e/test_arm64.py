"""dntrace built for arm64, on an emulated machine. The recordings are made by on_arm64.sh."""

import json
import platform
import re
import subprocess
from pathlib import Path

import pytest

from harness import TOP, Missing, Trace, figure, has, is_rooted, is_whole, managed, share
from test_thread_time import THREADS

pytestmark = [pytest.mark.plain, pytest.mark.full]

CALLERS = ["Lab.Program.Run", "Lab.Program.Main"]
WAITS = {thread: (method, reason) for thread, reason, method in THREADS if reason != "gc"}


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    if platform.machine() != "x86_64":
        raise Missing("the other tests run on arm64 already")
    directory = tmp_path_factory.mktemp("arm64")
    done = subprocess.run([TOP / "tests/guest/arm64", Path(__file__).with_name("on_arm64.sh")], cwd=directory, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return directory


@pytest.fixture(scope="module")
def tids(made):
    return {name: int(tid) for name, tid in re.findall(r"(\w+)=(\d+)", (made / "answers").read_text())}


def stacks(made, name):
    return [e.stack for e in Trace(made / f"{name}.nettrace").samples]


def test_a_chain_of_small_optimised_methods(made):
    chain = ["Lab.Chain.C", "Lab.Chain.B", "Lab.Chain.A", "Lab.Program.Main"]
    inside = [s for s in stacks(made, "chain") if has(s[:1], "Chain.C") or has(s[:1], "Chain.B")]
    assert len(inside) > 50
    assert figure("exact", share(inside, lambda s: managed(s) in (chain, chain[1:]) and is_whole(s))) >= 0.99


def test_recursion_beyond_the_kernels_chain(made):
    inside = [s for s in stacks(made, "recursion") if has(s[:1], "Lab.Cpu.")]  # the JIT's frames on top would outgrow the copy
    assert figure("whole", share(inside, lambda s: managed(s)[-302:] == ["Lab.Shapes.Recurse"] * 300 + CALLERS and is_whole(s))) >= 0.99


@pytest.mark.parametrize("name", ["shapes", "launched"])
def test_stacks_are_rooted_and_named(made, name):
    inside = [s for s in stacks(made, name) if has(s, "Program.Main")]
    assert len(inside) > 50
    assert figure("rooted", share(inside, is_rooted)) >= 0.98 and share(inside, lambda s: has(s, "[managed]")) <= 0.01


def test_waits_have_their_methods_and_reasons(made, tids):
    trace = Trace(made / "waits.nettrace")
    threads = {thread["tid"]: thread["blocked_ms"] for thread in json.loads((made / "threads.json").read_text())}
    for thread, (method, reason) in WAITS.items():
        waits = [e for e in trace.waits if e.tid == tids[thread]]
        assert figure(thread, share(waits, lambda e: has(e.stack, method) and is_whole(e.stack), lambda e: e.fields["Value"])) >= 0.9
        assert max(threads[tids[thread]].items(), key=lambda item: item[1])[0] == reason
    assert len(trace.named("Lab", "Numbered")) == 100


def test_threads_that_never_wake_have_their_stacks(made, tids):
    trace = Trace(made / "blocked.nettrace")
    for thread in "waiter", "reader":
        waits = [e.stack for e in trace.waits if e.tid == tids[thread]]
        assert share(waits, lambda s: has(s, WAITS[thread][0]) and is_whole(s)) == 1
