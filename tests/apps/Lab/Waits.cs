using System.Diagnostics;
using System.IO.Pipes;
using System.Reflection.Emit;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;

namespace Lab;

/// <summary>Threads that each wait for one reason.</summary>
static class Waits
{
    static readonly object Gate = new();
    static readonly AnonymousPipeServerStream Pipe = new(PipeDirection.Out);
    static TaskCompletionSource next = new();
    static volatile bool stop;

    /// <summary>The threads go round once for each round of <see cref="HoldLock"/>.</summary>
    public static string Start()
    {
        var reader = new FileStream(new Microsoft.Win32.SafeHandles.SafeFileHandle(Pipe.ClientSafePipeHandle.DangerousGetHandle(), false), FileAccess.Read, 0);
        return $"sleeper={Program.Start("sleeper", Sleep)} waiter={Program.Start("waiter", WaitForTask)} " +
               $"reader={Program.Start("reader", () => ReadPipe(reader))}";
    }

    public static string HoldLock(int rounds, int milliseconds)
    {
        stop = false;
        Monitor.Enter(Gate);
        int locker = Program.Start("locker", TakeLock);
        for (int i = 0; i < rounds; i++)
        {
            Thread.Sleep(milliseconds);
            stop = i == rounds - 1;
            Monitor.Exit(Gate);
            Pipe.WriteByte(1);
            Interlocked.Exchange(ref next, new()).SetResult();
            Thread.Sleep(2);
            if (!stop)
                Monitor.Enter(Gate);
        }
        return $"locker={locker}";
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Sleep()
    {
        for (;;)
            Thread.Sleep(200);
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void WaitForTask()
    {
        for (;;)
            next.Task.Wait();
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void ReadPipe(Stream pipe)
    {
        while (pipe.ReadByte() >= 0)
        {
        }
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void TakeLock()
    {
        while (!stop)
        {
            lock (Gate)
                Cpu.Sink++;
        }
    }

    sealed record Node(Node? Next, byte[] Data);

    /// <summary>Slow collections, while one thread spins and is stopped by each.</summary>
    public static string StopTheWorld(int collections)
    {
        Node? heap = null;
        int countBefore = GC.CollectionCount(0);
        var pausedBefore = GC.GetTotalPauseDuration();
        for (int i = 0; i < 300_000; i++)
            heap = new Node(heap, new byte[8]);
        stop = false;
        int spinner = Program.Start("spinner", SpinUntilStopped);
        for (long before = Cpu.Sink; Volatile.Read(ref Cpu.Sink) == before;)
            Thread.Sleep(5);
        for (int i = 0; i < collections; i++)
        {
            GC.Collect();
            Thread.Sleep(20);
        }
        stop = true;
        GC.KeepAlive(heap);
        return $"spinner={spinner} collections={GC.CollectionCount(0) - countBefore} " +
               $"paused_us={(GC.GetTotalPauseDuration() - pausedBefore).TotalMicroseconds:F0}";
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void SpinUntilStopped()
    {
        while (!stop)
            Cpu.Sink = Cpu.Work(1000) + Stopwatch.GetTimestamp();
    }

    /// <summary>Collections, while one thread is mostly in a method that the runtime can stop only at its return.</summary>
    public static string Hijack(int collections)
    {
        // With a heap to mark, each collection lasts long enough for the thread to block.
        Node? heap = null;
        for (int i = 0; i < 200_000; i++)
            heap = new Node(heap, []);
        stop = false;
        int divider = Program.Start("divider", DivideUntilStopped);
        for (int i = 0; i < collections; i++)
        {
            for (long before = Volatile.Read(ref Cpu.Sink); Volatile.Read(ref Cpu.Sink) == before;)
                Thread.Sleep(5);
            GC.Collect();
        }
        stop = true;
        GC.KeepAlive(heap);
        return $"divider={divider}";
    }

    [MethodImpl(MethodImplOptions.NoInlining | MethodImplOptions.AggressiveOptimization)]
    static void DivideUntilStopped()
    {
        while (!stop)
            Cpu.Sink += Divide(long.MaxValue, 100 + Cpu.Sink % 2);
    }

    [MethodImpl(MethodImplOptions.NoInlining | MethodImplOptions.AggressiveOptimization)]
    static long Divide(long x, long by) => x / by / by / by / by / by / by / by / by;

    [DllImport("libc")]
    static extern int sched_setaffinity(int thread, nuint size, in ulong mask);

    [DllImport("libc")]
    static extern int sched_getcpu();

    /// <summary>Three threads share a CPU, one of them sleeping now and then. Each reports its schedstat.</summary>
    public static string ContendForCpu(int milliseconds)
    {
        ulong mask = 1UL << (sched_getcpu() % 64);
        var reports = new string[3];
        var threads = Enumerable.Range(0, 3).Select(i => new Thread(() =>
        {
            sched_setaffinity(0, sizeof(ulong), mask);
            for (var time = Stopwatch.StartNew(); time.ElapsedMilliseconds < milliseconds;)
            {
                Cpu.Spin(5);
                if (i == 0)
                    Thread.Sleep(5);
            }
            File.ReadAllText("/proc/thread-self/schedstat");
            Thread.Sleep(1); // the kernel brings the figures up to date at a switch
            reports[i] = $"t{i}={Program.ThreadId()}," + File.ReadAllText("/proc/thread-self/schedstat").Trim().Replace(' ', ',');
        })).ToList();
        threads.ForEach(thread => thread.Start());
        threads.ForEach(thread => thread.Join());
        return string.Join(' ', reports);
    }

    static object? litter;

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Litter(int size) => litter = new byte[size];

    /// <summary>More threads than CPUs do nothing but allocate, so the GC is all that they can wait for.</summary>
    public static string CrowdTheHeap(int milliseconds, int size)
    {
        var threads = Enumerable.Range(0, 4 * Environment.ProcessorCount).Select(_ => new Thread(() =>
        {
            for (var time = Stopwatch.StartNew(); time.ElapsedMilliseconds < milliseconds;)
                Litter(size);
        })).ToList();
        threads.ForEach(thread => thread.Start());
        threads.ForEach(thread => thread.Join());
        return $"length={((byte[])litter!).Length}";
    }

    /// <summary>A thread, a method and an exception with markup and terminal escapes in their names.</summary>
    public static string Hostile(int milliseconds)
    {
        const string markup = "</script><b>\u001b[2J";
        var method = new DynamicMethod(markup + "\"&", null, [typeof(int)], typeof(Waits));
        var il = method.GetILGenerator();
        il.Emit(OpCodes.Ldarg_0);
        il.Emit(OpCodes.Call, typeof(Waits).GetMethod(nameof(Misbehave))!);
        il.Emit(OpCodes.Nop);
        il.Emit(OpCodes.Ldc_I4_1);
        il.Emit(OpCodes.Call, typeof(Cpu).GetMethod(nameof(Cpu.Spin))!);
        il.Emit(OpCodes.Ret);
        var thread = new Thread(() => method.CreateDelegate<Action<int>>()(milliseconds)) { Name = markup };
        thread.Start();
        thread.Join();
        return "";
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    public static void Misbehave(int milliseconds)
    {
        Cpu.Spin(milliseconds);
        try
        {
            throw new FormatException("</script><b>\u001b[2J");
        }
        catch (FormatException)
        {
        }
    }
}
