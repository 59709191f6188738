using System.Runtime.CompilerServices;

namespace Lab;

static class Deadlocks
{
    /// <summary>Starts threads that each hold one lock and wait for the next one's.</summary>
    public static string Start(int count, bool usesLockType)
    {
        var holding = new Barrier(count);
        object[] monitors = [.. Enumerable.Range(0, count).Select(_ => new object())];
        Action<int> work = i => TakeMonitors(monitors[i], monitors[(i + 1) % count], holding);
#if NET9_0_OR_GREATER
        Lock[] locks = [.. Enumerable.Range(0, count).Select(_ => new Lock())];
        if (usesLockType)
            work = i => TakeLocks(locks[i], locks[(i + 1) % count], holding);
#endif
        int[] ids = [.. Enumerable.Range(0, count).Select(i => Program.Start($"diner {i}", () => work(i)))];
        Thread.Sleep(200);
        return $"tids={string.Join(',', ids)}";
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void TakeMonitors(object own, object next, Barrier holding)
    {
        lock (own)
        {
            holding.SignalAndWait();
            lock (next) // awaited:monitor
                Console.Error.WriteLine("This is never reached.");
        }
    }

#if NET9_0_OR_GREATER
    [MethodImpl(MethodImplOptions.NoInlining)]
    static void TakeLocks(Lock own, Lock next, Barrier holding)
    {
        lock (own)
        {
            holding.SignalAndWait();
            lock (next) // awaited:lock
                Console.Error.WriteLine("This is never reached.");
        }
    }
#endif

    static volatile bool hasDawdled;

    /// <summary>Starts threads that take one lock again and again, and sleep while they hold it. The first gets it first.</summary>
    public static string Queue(int count, int holdMs)
    {
        var gate = new object();
        var ids = new int[count];
        for (int i = 0; i < count; i++)
        {
            ids[i] = Program.Start($"queuer {i}", () => TakeTurns(gate, holdMs));
            SpinWait.SpinUntil(() => hasDawdled);
        }
        Thread.Sleep(200);
        return $"tids={string.Join(',', ids)}";
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void TakeTurns(object gate, int holdMs)
    {
        for (; ; Thread.Sleep(1))
        {
            lock (gate)
                Dawdle(holdMs);
        }
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static int Dawdle(int ms)
    {
        hasDawdled = true;
        Thread.Sleep(ms);
        return ms;
    }
}
