using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;

namespace Cases;

/// <summary>Workloads for the comparison of CPU samples with the kernel's CPU time.</summary>
static partial class Modes
{
    const int ThreadCpuClock = 3;

    readonly record struct Timespec(long Seconds, long Nanoseconds);

    [DllImport("libc", EntryPoint = "clock_gettime")]
    static extern int ReadClock(int clock, out Timespec time);

    static long ThreadCpuMicroseconds()
    {
        ReadClock(ThreadCpuClock, out var time);
        return time.Seconds * 1_000_000 + time.Nanoseconds / 1000;
    }

    [MethodImpl(MethodImplOptions.NoInlining | MethodImplOptions.AggressiveOptimization)]
    static long UseCpu(long microseconds)
    {
        long hash = 1;
        for (long end = ThreadCpuMicroseconds() + microseconds; ThreadCpuMicroseconds() < end;)
            for (int i = 0; i < 10_000; i++)
                hash = hash * 31 + i;
        return hash;
    }

    /// <summary>Prints a line, and waits for a line or for the end of the input.</summary>
    static void AwaitTest(string line)
    {
        Console.WriteLine(line);
        Console.ReadLine();
    }

    /// <summary>Uses this much CPU time in one thread, between two lines of input.</summary>
    public static void OneLongThread(int milliseconds)
    {
        AwaitTest("ready");
        UseCpu(milliseconds * 1000L);
        AwaitTest("done");
    }

    /// <summary>Runs threads one after another that each use 0.1 to 5 ms, between two lines of input.</summary>
    public static void BriefThreads(int count)
    {
        var random = new Random(1);
        AwaitTest("ready");
        for (int i = 0; i < count; i++)
        {
            int microseconds = random.Next(100, 5000);
            var thread = new Thread(() => UseCpu(microseconds));
            thread.Start();
            thread.Join();
        }
        AwaitTest("done");
    }

    /// <summary>Parks this many threads. The main thread then behaves as in OneLongThread.</summary>
    public static void ParkedThreads(int count, int milliseconds)
    {
        var gate = new ManualResetEvent(false);
        var threads = new Thread[count];
        for (int i = 0; i < count; i++)
            (threads[i] = new Thread(() => StayParked(gate), 256 * 1024) { IsBackground = true }).Start();
        foreach (var thread in threads)
            while (!thread.ThreadState.HasFlag(ThreadState.WaitSleepJoin))
                Thread.Yield();
        OneLongThread(milliseconds);
    }

    [MethodImpl(MethodImplOptions.NoInlining | MethodImplOptions.NoOptimization)]
    static void StayParked(WaitHandle gate) => gate.WaitOne();
}
