"""Stacks are exact and named, in every kind of code and on every kind of runtime."""

import bisect
import re
import shutil
import subprocess
from collections import Counter

import pytest

from harness import (APPS, App, Process, Recorder, dntrace, figure, has, is_rooted, is_whole, managed, record, share)

RUNTIMES = ["net10", "net8", "no-wx", "musl"]
CALLERS = ["Lab.Program.Run", "Lab.Program.Main"]


def leaf(stack):
    """The innermost frame in user space."""
    return next((frame for frame in stack if not frame.startswith("vmlinux!")), "")


@pytest.mark.parametrize("variant", [*RUNTIMES, "single-file"])
def test_a_chain_of_small_optimised_methods(variant, path):
    with App(variant) as app:
        app.warm("chain 300")
        trace, _ = record(app, path, "--profile cpu-sampling --frequency 4000", "chain 1000")
    chain = ["Lab.Chain.C", "Lab.Chain.B", "Lab.Chain.A", "Lab.Program.Main"]
    for start in 0, 1:  # B is little but a prologue and an epilogue
        inside = [e.stack for e in trace.samples if chain[start] in leaf(e.stack)]
        assert len(inside) > 20
        assert figure(f"exact in {chain[start]}", share(inside, lambda s: managed(s) == chain[start:] and is_whole(s))) >= 0.99


@pytest.mark.parametrize("variant", [*RUNTIMES, "single-file"])
def test_blocked_threads_show_their_managed_caller(variant, path):
    with App(variant) as app:
        trace, tids = record(app, path, "--profile thread-time", "waits", "hold 20 100")
    for thread, method in [("sleeper", "Waits.Sleep()"), ("locker", "Waits.TakeLock()"),
                           ("waiter", "Waits.WaitForTask()"), ("reader", "Waits.ReadPipe(Stream)")]:
        waits = [e for e in trace.waits if e.tid == tids[thread]]
        right = share(waits, lambda e: has(e.stack, method) and is_whole(e.stack), lambda e: e.fields["Value"])
        assert figure(thread, right) >= 0.99


@pytest.mark.parametrize("variant", [*RUNTIMES, "single-file"])
def test_a_thread_whose_return_is_hijacked_for_a_gc_keeps_its_callers(variant, path):
    with App(variant) as app:
        trace, tids = record(app, path, "--profile thread-time", "hijack 60")
    # In musl, pthread_cond_wait jumps to pthread_cond_timedwait, and so is not on the stack.
    stacks = [e.stack for e in trace.waits if e.tid == tids["divider"] and has(e.stack, "pthread_cond_")]
    assert len(stacks) > 10
    assert figure("whole", share(stacks, lambda s: is_whole(s) and has(s, "Waits.DivideUntilStopped"))) >= 0.95


@pytest.mark.parametrize("variant", RUNTIMES)
def test_deep_recursion_is_whole_or_visibly_cut(variant, path):
    def stacks(options, depth):
        trace, _ = record(app, path, f"--profile cpu-sampling {options}", f"recurse {depth} 300")
        return [e.stack for e in trace.samples if has(e.stack, "Cpu.Spin") and has(e.stack, "Shapes.Recurse")]

    def whole(depth):
        return lambda s: managed(s)[-depth - 3:] == ["Lab.Cpu.Spin"] + ["Lab.Shapes.Recurse"] * depth + CALLERS and is_whole(s)

    with App(variant) as app:
        app.run("recurse 1 50")
        assert figure("300 deep", share(stacks("", 300), whole(300))) >= 0.99
        assert share(stacks("", 3000), is_rooted) == 0
        assert share(stacks("--stack-size 2048", 300), is_rooted) == 0
        # Within its 127 frames, the kernel's chain makes up for a short copy, or says where it cannot.
        spliced = stacks("--stack-size 512", 40)
        assert share(spliced, lambda s: managed(s).count("Lab.Shapes.Recurse") == 40 and has(s, "Program.Main")) >= 0.95


@pytest.mark.parametrize("variant", RUNTIMES)
def test_dynamic_methods_that_share_addresses_keep_their_names(variant, path):
    with App(variant) as app:
        trace, _ = record(app, path, "--profile cpu-sampling --providers Lab --clrevents jit", "dynamic 400 8")
    loads = [e.fields for e in trace.events if e.name == "Method/LoadVerbose" and re.fullmatch(r"Dynamic\d+", e.fields["MethodName"])]
    assert figure("addresses", len({load["MethodStartAddress"] for load in loads})) < len(loads) / 4
    starts = [e.ms for e in trace.named("Lab", "A")]
    seen = [(int(match[1]), bisect.bisect(starts, e.ms) - 1, e.stack)
            for e in trace.samples if (match := re.search(r"!Dynamic(\d+)\(", leaf(e.stack)))]
    assert all(named == running for named, running, _ in seen)
    assert figure("named", len({named for named, _, _ in seen}) / 400) >= 0.95
    assert figure("exact", share(seen, lambda item: managed(item[2])[1:] == ["Lab.Shapes.RunDynamic", "Lab.Shapes.Dynamic"] + CALLERS)) >= 0.95
    ours = dntrace("report", path, "topN", "-n", "9999").stdout
    assert len(set(re.findall(r"Lab!Dynamic(\d+)\(long\)", ours))) >= 380


def test_a_long_lived_dynamic_method_does_not_lend_its_name_to_its_successor(app, path):
    trace, _ = record(app, path, "--profile cpu-sampling --providers Lab --clrevents jit", "dynamic 6 1400")
    loads = [e.fields for e in trace.events if e.name == "Method/LoadVerbose" and re.fullmatch(r"Dynamic\d+", e.fields["MethodName"])]
    assert figure("addresses", len({load["MethodStartAddress"] for load in loads})) < len(loads)
    starts = [e.ms for e in trace.named("Lab", "A")]
    inside = [e for e in trace.samples if re.search(r"!Dynamic\d|managed]", leaf(e.stack))]
    named = [e for e in inside if "!Dynamic" in leaf(e.stack)]
    assert all(f"!Dynamic{bisect.bisect(starts, e.ms) - 1}(" in leaf(e.stack) for e in named)
    assert figure("named", len(named) / len(inside)) > 0.8 and share(named, lambda e: is_whole(e.stack)) > 0.99
    assert not any(is_rooted(e.stack) for e in inside if "!Dynamic" not in leaf(e.stack))


@pytest.fixture(scope="module", params=[*RUNTIMES, "single-file"])
def shapes(request, tmp_path_factory):
    with App(request.param) as app:
        trace, _ = record(app, tmp_path_factory.mktemp("shapes") / "trace.nettrace", "--profile thread-time", "shapes 250")
        return trace, [e.stack for e in trace.samples if e.tid == app.tid]


def test_every_shape_of_code_is_unwound(shapes):
    assert figure("whole", share(shapes[1], is_whole)) >= 0.99


@pytest.mark.parametrize("marker, expected", [
    ("Shapes.Replaced", ["Replaced"]),  # once, although it has two frames
    ("Shapes.InCatch", ["InCatch", "Fail", "InCatch"]),
    ("Shapes.InFinally", ["InFinally", "Fail", "InFinally"]),
    ("Shapes.OnStack", ["OnStack"]),
    ("Shapes.Compare", ["Compare", "Sorted"]),
    ("Shapes.Barriers", ["Barriers"]),
    ("[vdso]", None),
])
def test_hard_frames_have_the_right_callers(shapes, marker, expected):
    def own(stack):
        return [name.split(".")[-1] for name in managed(stack) if name.startswith("Lab.Shapes.") and "lambda" not in name and "qsort" not in name]

    stacks = [s for s in shapes[1] if has(s, marker) and has(s, "Shapes.RunAll")]
    if marker in ("Shapes.InCatch", "Shapes.InFinally"):
        stacks = [s for s in stacks if has(s, "Cpu.Spin")]
    assert len(stacks) > 20
    assert share(stacks, lambda s: is_whole(s) and managed(s)[-2:] == CALLERS and (not expected or own(s) == expected + ["RunAll"])) >= 0.98


def test_signal_frames_stubs_and_readable_names(shapes):
    trace, stacks = shapes
    in_handler = [e.stack for e in trace.waits if has(e.stack, "!usleep") and (has(e.stack, "!raise") or has(e.stack, "!gsignal"))]
    assert len(in_handler) > 20 and share(in_handler, lambda s: has(s, "Shapes.InSignalHandler") and is_whole(s)) == 1
    assert not any("[managed]" in leaf(s) for s in stacks), "generated code is a method or a stub"
    frames = {frame for e in trace.samples for frame in e.stack}
    assert {"lab!Lab.Box<int>.Fill(int, string, int)", "lab!Lab.Asynchronous.TotalAsync.MoveNext()"} <= frames


def build_library(directory, name):
    source = f"""namespace shop {{ struct {name} {{ static __attribute__((noinline)) void spin() {{
                     for (volatile int i = 0; i < 1000000; i = i + 1) {{}} }} }}; }}
                 extern "C" __attribute__((visibility("default"))) void run() {{ shop::{name}::spin(); asm(""); }}"""
    subprocess.run(["g++", "-O2", "-shared", "-fPIC", "-fvisibility=hidden", "-Wl,--build-id", "-x", "c++", "-", "-o", f"lib{name}.so"],
                   input=source, text=True, cwd=directory, check=True)


@pytest.fixture
def built_libraries(tmp_path):
    for name in "first", "second":
        build_library(tmp_path, name)
    return tmp_path


@pytest.fixture
def libraries(built_libraries):
    with App(cwd=built_libraries) as app:
        app.run("libraries 1")
        yield app


def record_libraries_at_one_address(directory, path):
    """The runtime may take the freed address for itself, and in some processes it always does."""
    for _ in range(6):
        with App(cwd=directory) as app:
            app.run("libraries 1")
            for _ in range(4):
                trace, answers = record(app, path, "--profile cpu-sampling --providers Lab", "libraries 400")
                if answers["addresses"] == 1:
                    return trace
    pytest.fail("the second library never got the address of the first")


def test_a_library_that_takes_anothers_address(built_libraries, path):
    trace = record_libraries_at_one_address(built_libraries, path)
    swap = trace.named("Lab", "A")[1].ms
    seen = Counter((leaf(e.stack), e.ms > swap) for e in trace.samples if "spin" in leaf(e.stack))
    assert set(seen) == {("libfirst.so!shop::first::spin", False), ("libsecond.so!shop::second::spin", True)}
    assert min(seen.values()) > 100


def test_stripped_code_adds_up_and_debug_files_name_it(libraries, path, tmp_path):
    def top(*options):
        return dntrace("report", path, "topN", "-n", "2", *options).stdout

    elsewhere = tmp_path / "elsewhere"
    elsewhere.mkdir()
    start = re.search(r"0*(\w+) t .*spin", subprocess.check_output(["nm", tmp_path / "libfirst.so"], text=True))[1]
    subprocess.run("""for name in first second; do objcopy --only-keep-debug lib$name.so $name.debug
                      objcopy --strip-all --add-gnu-debuglink=$name.debug lib$name.so; done""", shell=True, cwd=tmp_path, check=True)
    build_id = re.search(r"Build ID: (\w+)", subprocess.check_output(["readelf", "-n", tmp_path / "libfirst.so"], text=True))[1]
    by_id = elsewhere / ".build-id" / build_id[:2] / f"{build_id[2:]}.debug"
    by_id.parent.mkdir(parents=True)
    shutil.move(tmp_path / "first.debug", by_id)
    shutil.copy(tmp_path / "second.debug", tmp_path / "first.debug")  # the right name, the wrong build

    record(libraries, path, "--profile cpu-sampling", "libraries 300")
    assert f"libfirst.so!0x{start} " in top() and "libsecond.so!shop::second::spin" in top()
    assert "libfirst.so!shop::first::spin" in top("--symbols", elsewhere)
    record(libraries, path, f"--profile cpu-sampling --symbols {elsewhere}", "libraries 300")
    assert "libfirst.so!shop::first::spin" in top()


def test_native_aot_is_named_and_unwound(path):
    with App("aot") as app:
        trace, _ = record(app, path, "--profile cpu-sampling --providers Lab", "chain 1000", "events 3")
    inside = [e.stack for e in trace.samples if "Chain" in leaf(e.stack) and leaf(e.stack).endswith("C")]
    names = lambda stack: [re.sub(r".*!(Lab_)?", "", frame) for frame in stack if "Lab_" in frame and "Startup" not in frame and "MainMethodWrapper" not in frame]
    assert len(inside) > 100
    assert figure("exact", share(inside, lambda s: is_whole(s) and names(s) == ["Lab_Chain__C", "Lab_Chain__B", "Lab_Chain__A", "Lab_Program__Main"])) >= 0.99
    assert len(trace.named("Lab", "Numbered")) == 3
