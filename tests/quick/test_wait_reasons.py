"""The reasons for waits, with the shapes of stack that each runtime has."""

import pytest

from saved import compose

FUTEX = "@vmlinux!futex_wait @libc.so.6!pthread_cond_wait"
USER = "@Shop!Shop.Work()"


def native(*offsets):
    return " ".join(f"@libcoreclr.so!{offset:#x}" for offset in offsets)


def threading(*methods):
    return " ".join(f"@System.Private.CoreLib!System.Threading.{method}()" for method in methods)


# Up to .NET 10, these waits all end in the same two functions of the runtime. Before .NET 8, so does a wait for the GC.
SLEEP = native(1, 2, 3, 4, 5)
SIGNAL = native(1, 2, 6, 7, 8, 9, 10, 11, 12, 13)
LOCK = native(1, 2, 6, 7, 8, 9, 10, 14, 15, 16, 17)
LOCK_AFTER_SIGNAL = native(1, 2, 6, 7, 8, 9, 10, 14, 15, 12, 13)
OLD_GC = native(1, 2, 6, 18, 10, 19, 20)
TIMER = 0


def blocked(tid, start, end, stack, waker):
    return f"""{start} 10 {tid} SwitchOut {stack}
        {end} 10 {tid} Wakeup WakerPid={10 if waker else 0} WakerTid={waker}
        {end} 10 {tid} SwitchIn
    """


def wait(tid, start, end, frames, waker=20):
    return blocked(tid, start, end, f"{FUTEX} {frames} {USER}", waker)


def collection(start, end):
    """Thread 30 collects, and takes 2 ms to restart the others."""
    return f"""{start} 10 30 GCSuspendEEBegin Reason=1
        {start} 10 30 GCSuspendEEEnd
        {start} 10 30 GCStart Count=1
        {end} 10 30 GCRestartEEBegin
        {end + 2} 10 30 GCRestartEEEnd
    """


@pytest.fixture
def reasons(tmp_path):
    """By thread id, the milliseconds blocked for each reason that occurs."""
    def of_records(version, *records, attached=0):
        trace = compose(tmp_path / "trace.nettrace", f"""0 10 0 Process Name=shop
            {attached} 10 0 Runtime Version={version} Transport=stream
            {"".join(records)}1000 0 0 End Reason=done""")
        found = {thread["tid"]: {reason: ms for reason, ms in thread["blocked_ms"].items() if ms}
                 for thread in trace.report("threads")}
        return {tid: times for tid, times in found.items() if times}
    return of_records


@pytest.mark.parametrize("version", ["6.0.36", "7.0.20", "12.0.0", "of~unknown~version"])
def test_waits_that_share_a_function_with_the_gc_are_not_for_the_gc(reasons, version):
    assert reasons(
        version, collection(100, 110), wait(11, 101, 111, OLD_GC, waker=30), collection(200, 210),
        wait(12, 120, 320, f"{SLEEP} {threading('Thread.Sleep')}", TIMER),
        wait(13, 120, 320, f"{SIGNAL} {threading('Monitor.Wait')}"),
        "120 10 14 ContentionStart\n", wait(14, 120, 320, LOCK), "321 10 14 ContentionStop\n",
        wait(15, 195, 215, OLD_GC),
    ) == {11: {"gc": 10}, 12: {"sleep": 200}, 13: {"wait": 200}, 14: {"lock": 200}, 15: {"gc": 20}}


def test_one_wait_that_the_gc_seems_to_end_does_not_turn_long_ones_into_gc(reasons):
    frames = f"{SIGNAL} {threading('Monitor.Wait')}"
    found = reasons("6.0.36", collection(100, 110), wait(11, 101, 111, frames, waker=30), wait(12, 120, 320, frames))
    assert found[12] == {"wait": 200}


@pytest.mark.parametrize("reason, methods", [
    ("sleep", "WaitSubsystem.ThreadWaitInfo.Wait WaitSubsystem.ThreadWaitInfo.Sleep Thread.Sleep"),
    ("sleep", "WaitSubsystem.ThreadWaitInfo.Wait WaitSubsystem.ThreadWaitInfo.Sleep"),
    ("wait", "WaitSubsystem.Wait Thread.JoinInternal Thread.Join"),
    ("wait", "WaitSubsystem.WaitableObject.Wait_Locked"),
    ("wait", "Condition.Wait"),
    ("wait", "WaitSubsystem.ThreadWaitInfo.Wait WaitHandle.WaitOneNoCheck Condition.Wait Monitor.Wait"),
    ("lock", "WaitSubsystem.ThreadWaitInfo.Wait WaitHandle.WaitOneNoCheck Lock.TryEnterSlow Monitor.Enter"),
    ("lock", "WaitSubsystem.WaitableObject.Wait_Locked WaitHandle.WaitOne ReaderWriterLockSlim.WaitOnEvent"),
    ("idle", "LowLevelThreadBlocker.TimedWait LowLevelLifoSemaphore.Block PortableThreadPool.WorkerThread.Start"),
    ("idle", "WaitSubsystem.ThreadWaitInfo.Wait WaitSubsystem.Wait WaitHandle.WaitOneNoCheck TimerQueue.TimerThread"),
])
def test_the_managed_waits_of_net_11(reasons, reason, methods):
    assert reasons("11.0.0", wait(11, 100, 300, threading(*methods.split()))) == {11: {reason: 200}}


def test_a_socket_that_waits_on_an_event_is_io_on_net_11(reasons):
    receive = "@System.Net.Sockets!System.Net.Sockets.Socket.Receive()"
    frames = f"{threading('Condition.Wait', 'ManualResetEventSlim.Wait')} {receive}"
    assert reasons("11.0.0", wait(11, 100, 300, frames)) == {11: {"io": 200}}


@pytest.mark.parametrize("version, expected", [
    ("7.0.20", ["sleep", "other", "wait"]), ("8.0.31", ["sleep", "wait", "wait"]), ("12.0.0", ["other"] * 3)])
def test_inlined_waits_are_told_apart_only_on_a_known_runtime(reasons, version, expected):
    found = reasons(version, wait(11, 100, 200, SLEEP, TIMER), wait(12, 100, 200, SIGNAL, TIMER),
                    wait(13, 100, 300, SIGNAL))
    assert [reason for tid in (11, 12, 13) for reason in found[tid]] == expected


@pytest.mark.parametrize("version, reason", [("10.0.0", "gc"), ("12.0.0", "other")])
def test_a_sleep_of_the_runtime_is_for_the_gc_only_on_a_known_runtime(reasons, version, reason):
    stack = f"@vmlinux!do_nanosleep @libc.so.6!nanosleep {native(21, 22)} {USER}"
    assert reasons(version, blocked(11, 100, 300, stack, TIMER)) == {11: {reason: 200}}


def test_taking_the_lock_again_does_not_turn_monitor_wait_into_a_lock(reasons):
    found = reasons("8.0.31", "100 10 11 ContentionStart\n", wait(11, 100, 110, LOCK_AFTER_SIGNAL),
                    "111 10 11 ContentionStop\n", wait(11, 200, 400, SIGNAL))
    assert found == {11: {"lock": 10, "wait": 200}}


def test_a_semaphore_that_sleeps_does_not_turn_inlined_sleeps_into_waits(reasons):
    spinning = threading("Thread.Sleep", "SpinWait.SpinOnce", "SemaphoreSlim.Wait")
    found = reasons("8.0.31", wait(11, 100, 101, f"{SLEEP} {spinning}", TIMER), wait(12, 200, 400, SLEEP, TIMER))
    assert found == {11: {"wait": 1}, 12: {"sleep": 200}}


def test_a_lock_from_before_the_runtimes_events_is_not_taken_for_a_wait(reasons):
    found = reasons("8.0.31", wait(11, 100, 200, LOCK), wait(12, 150, 600, LOCK), wait(13, 400, 500, SIGNAL),
                    attached=300)
    assert found == {11: {"other": 100}, 12: {"other": 450}, 13: {"wait": 100}}


def test_a_kernel_lock_on_memory_is_not_io(reasons):
    stack = f"@vmlinux!__vma_start_exclude_readers @libc.so.6!madvise {USER}"
    assert reasons("8.0.31", blocked(11, 100, 300, stack, 20)) == {11: {"other": 200}}


def test_a_pool_thread_without_a_stack_is_not_idle_on_net_6(reasons):
    found = reasons("6.0.36", "1 10 11 ThreadName Name=.NET~ThreadPool\n", blocked(11, 100, 300, "", 20))
    assert found == {11: {"other": 200}}
