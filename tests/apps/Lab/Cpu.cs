using System.Diagnostics;
using System.Runtime.CompilerServices;

namespace Lab;

static class Cpu
{
    public static long Sink;

    public static string Split(int milliseconds)
    {
        for (var time = Stopwatch.StartNew(); time.ElapsedMilliseconds < milliseconds;)
        {
            Heavy(7 * 31_013);
            Light(3 * 31_013);
        }
        return "";
    }

    /// <summary>Returns how long a fixed amount of work takes, in milliseconds.</summary>
    public static double Fixed(int rounds)
    {
        var time = Stopwatch.StartNew();
        for (int i = 0; i < rounds; i++)
            Heavy(100_000);
        return time.Elapsed.TotalMilliseconds;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Heavy(int rounds) => Sink = Work(rounds);

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Light(int rounds) => Sink = Work(rounds);

    /// <summary>Each round waits for the one before, so the time is the same wherever it is inlined.</summary>
    [MethodImpl(MethodImplOptions.AggressiveInlining)]
    public static long Work(int rounds)
    {
        long value = Sink;
        for (int i = 0; i < rounds; i++)
            value = (value * value + i) * 6364136223846793005;
        return value;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    public static void Spin(int milliseconds)
    {
        for (var time = Stopwatch.StartNew(); time.ElapsedMilliseconds < milliseconds;)
            Sink = Work(50_000);
    }

    public static string StartThreads(int count) =>
        "tids=" + string.Join(',', Enumerable.Range(0, count).Select(i => Program.Start($"worker {i}", () =>
        {
            for (;; Thread.Sleep(20))
                Spin(3);
        })));

    /// <summary>Threads that each start the next, so that some are born in the middle of an attach.</summary>
    public static string ChurnThreads()
    {
        static void Link()
        {
            Thread.Sleep(1);
            new Thread(Link) { IsBackground = true }.Start();
            for (int i = 0; i < 10; i++)
                Thread.Sleep(20);
        }
        new Thread(Link) { IsBackground = true }.Start();
        return "";
    }
}

/// <summary>Small enough that the JIT gives them no frame pointer, although two make calls.</summary>
static class Chain
{
    [MethodImpl(MethodImplOptions.NoInlining)]
    public static void A(int rounds)
    {
        for (int i = 0; i < rounds; i++)
            Cpu.Sink = B(i);
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static long B(long value) => C(value) + 1;

    [MethodImpl(MethodImplOptions.NoInlining)]
    static long C(long value) => (value * value + 7) / (value | 1);
}
