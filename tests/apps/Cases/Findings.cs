using System.Diagnostics;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;

namespace Cases;

/// <summary>Workloads for which it is known what a report should blame, and how much.</summary>
static partial class Modes
{
    static object? lastAllocated;

    [DllImport("libc", EntryPoint = "usleep")]
    static extern int SleepInC(int microseconds);

    /// <summary>Computes, waits for a line of input, and then waits in native code. Prints the first time.</summary>
    public static void ComputeThenWait(int milliseconds)
    {
        Console.WriteLine(Compute(milliseconds));
        Console.ReadLine();
        _ = SleepInC(2000 * milliseconds);
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static long Compute(int milliseconds)
    {
        var watch = Stopwatch.StartNew();
        for (double x = 2; watch.ElapsedMilliseconds < milliseconds && x > 0;)
        {
            for (int i = 0; i < 100_000; i++)
                x = x * 0.5 + i;
        }
        return watch.ElapsedMilliseconds;
    }

    /// <summary>Blocks a pool thread on five tasks, and prints for how long.</summary>
    public static void BlockOnTasks(int milliseconds)
    {
        using var done = new ManualResetEventSlim();
        ThreadPool.QueueUserWorkItem(_ =>
        {
            Console.WriteLine(WaitForEach([.. Enumerable.Range(1, 5).Select(n => Task.Delay(n * milliseconds / 5))]));
            done.Set();
        });
        done.Wait();
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static long WaitForEach(Task[] tasks)
    {
        var watch = Stopwatch.StartNew();
        foreach (var task in tasks)
            task.Wait();
        return watch.ElapsedMilliseconds;
    }

    /// <summary>Allocates that much in small objects, and as much in ones near the sampling distance.</summary>
    public static void AllocateTwoSizes(int megabytes)
    {
        AllocateSmall(megabytes * 1000);
        AllocateMedium(megabytes * 10);
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void AllocateSmall(int count)
    {
        for (int i = 0; i < count; i++)
            lastAllocated = new byte[1000 - 24];
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void AllocateMedium(int count)
    {
        for (int i = 0; i < count; i++)
            lastAllocated = new byte[100_000 - 24];
    }

    /// <summary>Allocates 832 bytes of String, 112 of Byte[] and 56 of Int64[] in each round.</summary>
    public static void AllocateMixture(int megabytes)
    {
        for (int i = 0; i < megabytes * 1000; i++)
        {
            lastAllocated = new string('x', 405);
            lastAllocated = new byte[88];
            lastAllocated = new long[4];
        }
    }
}
