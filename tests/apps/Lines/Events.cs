using System.Diagnostics;
using System.Runtime.CompilerServices;

namespace Lines;

static class Events
{
    static readonly object Gate = new();
    static int[]? missing;
    static object[] live = [];
    public static long Sink;

    public static void Throw(int count)
    {
        missing = null;
        for (int i = 0; i < count; i++)
        {
            try
            {
                Fail(i);
            }
            catch (Exception)
            {
                Sink++;
            }
        }
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Fail(int i)
    {
        if (i % 3 == 0)
            throw new InvalidOperationException("first"); // at:InvalidOperationException
        if (i % 3 == 1)
            Sink += int.Parse("second"); // at:FormatException
        Sink++;
        Sink += missing!.Length; // at:NullReferenceException
        Sink++;
    }

    public static void Contend(int rounds)
    {
        for (int i = 0; i < rounds; i++)
        {
            var waiter = new Thread(Enter);
            lock (Gate)
            {
                waiter.Start();
                Thread.Sleep(30);
            }
            waiter.Join();
        }
    }

    static void Enter()
    {
        Sink++;
        lock (Gate) // at:lock
        {
            Sink++;
        }
    }

    public static void Collect(int count)
    {
        live = [.. Enumerable.Range(0, 1_000_000).Select(n => new[] { n.ToString() })];
        for (int i = 0; i < count; i++)
            GC.Collect(2, GCCollectionMode.Forced, blocking: true, compacting: i % 2 == 0);
        Sink += live.Length;
    }

    [MethodImpl(MethodImplOptions.AggressiveInlining)]
    static void Mix(ref long x, long by)
    {
        x ^= 3;
        x = long.MaxValue - x / by / by / by / by / by / by; // at:inlinee
        x ^= 5;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Caller(long by)
    {
        long x = long.MaxValue;
        for (int i = 0; i < 2000; i++)
            Mix(ref x, by); // at:inliner
        Sink += x;
    }

    public static void CallInlined(int milliseconds)
    {
        for (var watch = Stopwatch.StartNew(); watch.ElapsedMilliseconds < milliseconds;)
            Caller(7);
    }

    static void Spin(int milliseconds)
    {
        for (long end = Environment.TickCount64 + milliseconds; Environment.TickCount64 < end;) Sink++; // at:spin
    }

    public static async Task StartSlowly()
    {
        Spin(300);
        Thread.Sleep(400); // at:sleep
        await Task.Delay(500); // at:delay
    }
}
