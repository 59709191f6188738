"""What the reports blame, on records that are written out here."""

import math
import os
import termios
import zipfile
from contextlib import suppress

import pytest

from harness import DNTRACE, Process, Trace, dntrace, outside
from saved import compose, output

CORE = "@System.Private.CoreLib!System"
FUTEX = "@vmlinux!futex_wait @libc.so.6!pthread_cond_wait @libcoreclr.so!Wait"
POOL = f"{CORE}.Threading.ThreadPoolWorkQueue.Dispatch() {CORE}.Threading.Thread.StartCallback()"
MONITOR = f"{CORE}.Threading.Monitor.Enter(object)"
TASK_WAIT = f"""{CORE}.Threading.ManualResetEventSlim.Wait(int) {CORE}.Threading.Tasks.Task.InternalWaitCore(int)
    {CORE}.Runtime.CompilerServices.TaskAwaiter.HandleNonSuccess(Task)""".replace("\n", "")
CONTINUE = f"""{CORE}.Threading.Tasks.AwaitTaskContinuation.RunOrScheduleAction(Box)
    {CORE}.Threading.Tasks.Task.RunContinuations(object)
    {CORE}.Threading.Tasks.Task<T>.TrySetResult(T)""".replace("\n", "")
DATABASE = "@Microsoft.Data.Sqlite!Microsoft.Data.Sqlite.Pool.Get() @Microsoft.EntityFrameworkCore!Query.Run()"
HANDLER = "@Shop!Shop.Pages.List.MoveNext()"


@pytest.fixture
def make(tmp_path):
    """Makes a trace of 1,000 ms in which the threads 11 and 12 belong to the pool."""
    def make_trace(*records):
        return compose(tmp_path / "trace.nettrace", "\n".join(["""0 10 0 Process Name=shop
            0 10 0 Runtime Version=10.0.0 EntryAssembly=Shop Transport=stream
            0 10 11 ThreadName Name=.NET~TP~Worker
            0 10 12 ThreadName Name=.NET~TP~Worker""", *records, "1000 0 0 End Reason=done"]))
    return make_trace


def unpack_outside(name, directory):
    with zipfile.ZipFile(outside(f"traces/{name}.zip")) as files:
        return files.extract(name, directory)


def blamed(trace):
    return {finding["kind"]: finding["method"] for finding in trace.report()["findings"]}


def top(trace, view, *options):
    rows = trace.report("topN", "--view", view, *options)["rows"]
    return {row["name"].split("!")[-1]: row["exclusive"] for row in rows}


def blocked(stack, start=100, end=700, tid=11):
    return f"{start} 10 {tid} SwitchOut {stack}\n{end} 10 {tid} Wakeup\n{end} 10 {tid} SwitchIn"


def contended(stack, start=100, end=400):
    return f"{start} 10 11 ContentionStart {stack}\n{end} 10 11 ContentionStop"


def busy(stack, milliseconds):
    return f"1 10 11 cpu PeriodNs={milliseconds * 1_000_000} {stack}"


@pytest.mark.parametrize("stack, expected", [
    (f"{FUTEX} {TASK_WAIT} {HANDLER} {POOL}", {"sync-over-async": "Shop!Shop.Pages.List.MoveNext()"}),
    (f"{FUTEX} {CORE}.Threading.Thread.Sleep(int) {DATABASE} {HANDLER} {POOL}",
     {"blocked-pool": "Shop!Shop.Pages.List.MoveNext()"}),
    ("@vmlinux!futex_wait @libc.so.6!__futex_abstimed_wait_common @[cut]", {}),
    (f"{FUTEX} {CORE}.Threading.Tasks.Task<T>.TrySetResult(T) {HANDLER} {POOL}", {}),
    (f"{FUTEX} {CORE}.Runtime.CompilerServices.TaskAwaiter.OnCompleted() {CONTINUE} {HANDLER} {POOL}", {}),
    (f"{FUTEX} {TASK_WAIT} {DATABASE} {CONTINUE} {HANDLER} {POOL}", {}),
], ids=["result", "sleep in a library", "cut", "completing", "awaiting", "somebody else's continuation"])
def test_only_user_code_that_asked_for_a_wait_blocks_the_pool(make, stack, expected):
    assert blamed(make(blocked(stack))) == expected


@pytest.mark.parametrize("stack", ["", f"{MONITOR} @[cut]", f"{MONITOR} {DATABASE} {POOL}"])
def test_a_lock_without_user_code_is_listed_but_is_no_finding(make, stack):
    trace = make(contended(stack))
    assert trace.report("locks")["total_ms"] == 300 and blamed(trace) == {}


@pytest.mark.parametrize("stack, runnable_ms, is_found", [
    (f"{MONITOR} {HANDLER}", 900, True),
    (f"{MONITOR} {DATABASE} {HANDLER}", 900, False),
    (f"{MONITOR} {DATABASE} {HANDLER}", 100, True),
])
def test_a_shortage_of_cpus_explains_short_waits_for_a_librarys_lock(make, stack, runnable_ms, is_found):
    trace = make(contended(stack), f"0 10 12 SwitchOut {HANDLER}\n1 10 12 Wakeup\n{runnable_ms} 10 12 SwitchIn")
    assert blamed(trace).get("lock-contention") == ("Shop!Shop.Pages.List.MoveNext()" if is_found else None)
    assert ("in library code" in str(trace.report()["findings"])) == (is_found and DATABASE in stack)


def test_a_deadlock_in_a_library_is_found_on_a_busy_machine(make):
    trace = make(f"0 10 11 ContentionStart {MONITOR} {DATABASE} {HANDLER}",
                 *(f"0 10 {tid} SwitchOut {HANDLER}\n1 10 {tid} Wakeup" for tid in range(12, 20)))
    assert "It may be deadlocked" in str(trace.report()["findings"])


def test_a_method_is_not_hot_for_the_continuations_of_its_task(make):
    assert blamed(make(busy(f"{DATABASE} {HANDLER}", 500))) == {"hot-method": "Shop!Shop.Pages.List.MoveNext()"}
    trace = make(busy(f"@System.Text.Json!System.Text.Json.Write() {CONTINUE} {HANDLER}", 500))
    assert blamed(trace) == {"hot-method": "System.Text.Json!System.Text.Json.Write()"}


@pytest.mark.parametrize("stack", ["", "@[cut]"])
def test_a_label_is_not_hot(make, stack):
    assert blamed(make(busy(stack, 900))) == {}


def test_spinning_in_the_pool_is_a_finding_and_parking_is_not(make):
    wait = f"{CORE}.Threading.LowLevelLifoSemaphore.Wait(int) {CORE}.Threading.Thread.StartCallback()"
    assert blamed(make(busy(f"{CORE}.Threading.Thread.SpinWait(int) {wait}", 400))) == {"pool-spinning": None}
    parking = f"{FUTEX} {CORE}.Threading.LowLevelLifoSemaphore.WaitForSignal(int) {wait}"
    assert blamed(make(busy(parking, 400))) == {}


@pytest.mark.parametrize("main", [
    "@Shop!Program.<Main>(string[])",
    "@Microsoft.AspNetCore!Microsoft.AspNetCore.Builder.WebApplication.Run(string) @Shop!Program.Main()"])
def test_a_parked_main_and_idle_threads_stay_out_of_the_views(make, main):
    trace = make(f"0 10 10 AlreadyWaiting {FUTEX} {TASK_WAIT} {main}",
                 blocked(f"{FUTEX} {CORE}.Threading.Thread.Sleep(int) {HANDLER}", 100, 150))
    assert top(trace, "blocked") == top(trace, "thread-time") == {"Shop.Pages.List.MoveNext()": 50}
    assert trace.report("topN", "--view", "thread-time", "--idle")["total"] == 1050
    assert "idle for 1.00 s, which is left out" in dntrace("report", trace.path, "--view", "thread-time").stderr


def test_waits_behind_the_tracing_thread_are_the_cost_of_attaching(make):
    trace = make("0 10 13 ThreadName Name=.NET~EventPipe",
                 f"0 10 11 SwitchOut @vmlinux!futex_wait @libc.so.6!pthread_mutex_lock @libcoreclr.so!Load {HANDLER}",
                 "300 10 11 Wakeup WakerPid=10 WakerTid=13\n300 10 11 SwitchIn")
    assert blamed(trace) == {} and top(trace, "blocked") == {"[blocked: tracing]": 300}
    assert "the cost of attaching" in output("report", trace.path)


def test_wait_events_alone_give_blocked_time(make):
    trace = make(f"100 10 11 WaitHandleWaitStart {TASK_WAIT} {HANDLER}\n400 10 11 WaitHandleWaitStop",
                 f"500 10 11 WaitHandleWaitStart {TASK_WAIT} {HANDLER}\n600 10 0 Lost Source=runtime~events Count=1")
    assert top(trace, "blocked") == {"Shop.Pages.List.MoveNext()": 300} and "sync-over-async" in blamed(trace)
    assert "Waits were not recorded" not in output("report", trace.path)
    assert "no sleeps or I/O" in dntrace("report", trace.path, "--view", "blocked").stderr


def test_wait_events_add_nothing_to_thread_states(make):
    trace = make(f"99 10 11 WaitHandleWaitStart {TASK_WAIT} {HANDLER}\n701 10 11 WaitHandleWaitStop",
                 blocked(f"{FUTEX} {TASK_WAIT} {HANDLER}"))
    assert top(trace, "blocked") == {"Shop.Pages.List.MoveNext()": 600}


def test_an_event_is_charged_to_the_users_frame(make):
    trace = make(f"5 10 11 GCTriggered @libcoreclr.so!Allocate {CORE}.String.Concat() {HANDLER}")
    assert top(trace, "GCTriggered") == {"Shop.Pages.List.MoveNext()": 1}


@pytest.mark.parametrize("size", [24, 50_000, 102_400, 10_000_000])
def test_a_random_sample_stands_for_its_size_over_its_chance(make, size):
    trace = make(f"5 10 11 AllocationSampled TypeName=A ObjectSize={size} {HANDLER}")
    assert trace.report("alloc")["bytes"] == pytest.approx(size / (1 - math.exp(-size / 102_400)), abs=1)


def test_ticks_count_only_without_random_samples_and_come_with_a_warning(make):
    ticks = [f"{time} 10 11 GCAllocationTick TypeName=A AllocationAmount64=100000 {HANDLER}" for time in range(9, 99)]
    trace = make(*ticks)
    assert trace.report("alloc")["bytes"] == 9_000_000
    assert "sampled at a fixed distance" in dntrace("report", trace.path, "alloc").stderr
    trace = make(f"5 10 11 AllocationSampled TypeName=B ObjectSize=8 {HANDLER}", *ticks)
    assert [row["type"] for row in trace.report("alloc")["types"]] == ["B"]
    assert dntrace("report", trace.path, "alloc").stderr == ""


def test_the_summary_has_findings_then_health_then_events(make):
    text = output("report", make(f"""100 10 11 GCSuspendEEBegin Reason=1
        101 10 11 GCTriggered {HANDLER}
        102 10 11 GCStart Count=1
        300 10 11 GCRestartEEBegin""").path)
    assert text.index("Findings:") < text.index("Lost: nothing") < text.index("Recorded 4 events")
    assert "1 collection," in text and "sets off" not in text


ASYNC = f"""@Shop!Shop.Very.Long.Name.Space.Store<Shop.Item>.Load.MoveNext()
    {CORE}.Runtime.CompilerServices.AsyncMethodBuilderCore.Start(ref~T)
    @Shop!Shop.Very.Long.Name.Space.Store<Shop.Item>.Load(int)
    {HANDLER} {CORE}.Threading.ExecutionContext.RunInternal(object)""".replace("\n", "")


def test_a_tree_has_short_names_and_no_plumbing_unless_it_is_verbose_or_json(make):
    trace = make(busy(f"@Shop!Shop.Item..ctor(int) {ASYNC}", 70), busy(f"@libc.so.6!read {ASYNC}", 30))
    rows = [line[30:] for line in output("report", trace.path, "tree").splitlines()[1:5]]
    assert rows == ["Pages.List.MoveNext", "Store.Load.MoveNext", "+ Item..ctor", "+ libc.so.6!read"]
    for text in output("report", trace.path, "tree", "--verbose"), str(trace.report("tree")):
        assert "AsyncMethodBuilderCore.Start(ref T)" in text and "Store<Shop.Item>.Load(int)" in text


def test_a_deep_tree_fits_the_terminal(make):
    chain = [f"@Shop!Shop.Ünïcode{'X' * 60}.M{level}()" for level in range(60)]
    trace = make(*(busy(" ".join(["@Shop!Shop.A.Leaf()", *chain[level:]]), 10) for level in range(60)))
    assert max(map(len, output("report", trace.path, "tree").splitlines())) == 120
    screen, terminal = os.openpty()
    termios.tcsetwinsize(terminal, (24, 80))
    with Process([DNTRACE, "report", trace.path, "tree"], stdout=terminal) as report, report.deadline():
        os.close(terminal)
        text = b""
        with suppress(OSError):
            while chunk := os.read(screen, 4096):
                text += chunk
        os.close(screen)
    lines = text.decode().splitlines()
    assert len(lines) > 100 and max(map(len, lines)) == 80


def test_a_sample_of_the_runtimes_stands_for_a_whole_round(tmp_path):
    """The thread's 7,423 samples span 10.4 s, though the header says that they are 1 ms apart."""
    trace = Trace(unpack_outside("only_managed_samples.nettrace", tmp_path))
    rows = trace.report("topN", "--view", "thread-time", "--inclusive")["rows"]
    assert [row["inclusive"] for row in rows if "InnerLoop" in row["name"]] == [pytest.approx(10_400, rel=0.01)]


def test_a_trace_without_names_has_no_hot_method_and_says_why(tmp_path):
    summary = Trace(unpack_outside("32-bit-start.nettrace", tmp_path)).report()
    assert summary["findings"] == [] and "the rundown" in " ".join(summary["notes"])
