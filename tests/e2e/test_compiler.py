"""The C# compiler: deep stacks, mostly in precompiled code, with nothing arranged for our sake."""

import os
import re
import subprocess

import pytest

from csharp import compiler_command
from harness import BUILD, CLR, Process, Recorder, figure, has, is_rooted, is_whole, managed, share

pytestmark = pytest.mark.plain


@pytest.fixture(scope="module")
def compiler(tmp_path_factory):
    return compiler_command(tmp_path_factory.mktemp("sources"))


def record_compiler(command, path, *options, env=None, **more):
    with Process(command, env=env) as target, Recorder(target.pid, path, *options, **more) as recorder:
        trace = recorder.wait()
        assert target.process.wait() == 0
        return trace


def test_stacks_are_rooted_and_named(compiler, path):
    trace = record_compiler(compiler, path, "--profile", "cpu-sampling")
    stacks = [e.stack for e in trace.samples]
    assert len(stacks) > 2000 and trace.lost == 0
    assert figure("rooted", share(stacks, is_rooted)) >= 0.99
    assert figure("whole", share(stacks, is_whole)) >= 0.95
    frames = [f for s in stacks for f in s if f.startswith(("system.", "microsoft.", "csc!", "[managed]"))]
    assert figure("managed frames named", share(frames, lambda f: not f.endswith("!?"))) >= 0.995
    (quality,) = trace.named("Dntrace", "StackQuality")
    assert (quality.fields["Stacks"], quality.fields["Cut"]) == (len(stacks), sum(not is_rooted(s) for s in stacks))
    assert f"{100 - 100 * share(stacks, is_rooted):.2f}% are cut" in trace.log


def test_the_default_copy_and_the_images_own_names_are_as_good_as_it_gets(compiler, path):
    """See tests/tools/audit.c."""
    trace = record_compiler(compiler, path, "--profile", "cpu-sampling", "--stack-size", "65528", program=BUILD / "dntrace-audit")
    counts = {key: int(value) for key, value in re.findall(r"^audit (\w+) (\d+)$", trace.log, re.MULTILINE)}
    assert counts["stacks"] > 2000 and counts["methods"] > 5000
    assert figure("exact against the full copy", counts["same_stacks"] / counts["stacks"]) >= 0.95
    assert figure("named by the image", counts["named_methods"] / counts["methods"]) >= 0.99
    assert counts["same_names"] == counts["named_methods"], trace.log


def test_we_agree_with_the_runtimes_own_stack_walk(compiler, path):
    """The runtime walks the stack as it starts to compile a method. Until the method is loaded, the
    thread's managed frames stay as they were, so a CPU sample in the JIT has to show the same."""
    trace = record_compiler(compiler, path, "--clrevents", "jit", "--clreventlevel", "verbose", "--profile",
                            "cpu-sampling", "--frequency", "2000", "--stack-size", "65528",
                            env={"DOTNET_TieredCompilation": "0"})
    compiling, pairs = {}, []
    for event in trace.events:
        if event.name == "Method/JittingStarted":
            compiling[event.tid] = event.stack
        elif event.name == "Method/LoadVerbose":
            compiling.pop(event.tid, None)
        elif event.name == "cpu" and has(event.stack, "libclrjit") and compiling.get(event.tid):
            pairs.append((compiling.pop(event.tid), event.stack))

    def agree(pair):
        # The runtime leaves its own IL stubs out, and stops at 100 frames.
        theirs, ours = ([name for name in managed(stack) if not name.startswith("IL_STUB")] for stack in pair)
        return theirs == (ours if is_rooted(pair[0]) else ours[:len(theirs)])

    assert figure("chains compared", len(pairs)) > 500
    assert figure("agreement", share(pairs, agree)) >= 0.99
