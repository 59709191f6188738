using System.Diagnostics;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;

namespace Lab;

/// <summary>What goes wrong in a process, or makes life hard for its recorder.</summary>
static class Mishaps
{
    [DllImport("libc")]
    static extern nint strlen(nint text);

    [MethodImpl(MethodImplOptions.NoInlining)]
    public static string Crash(int natively) =>
        natively == 0 ? throw new FormatException("fatal") : strlen(8).ToString();

    /// <summary>Almost every sample has a stack of its own.</summary>
    public static string Wander(int milliseconds)
    {
        var random = new Random(1);
        for (var time = Stopwatch.StartNew(); time.ElapsedMilliseconds < milliseconds;)
            Left(random.Next() | 1 << 30);
        return "";
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static long Left(int way) => 1 + (way == 0 ? Cpu.Work(20_000) : (way & 1) == 0 ? Left(way >> 1) : Right(way >> 1));

    [MethodImpl(MethodImplOptions.NoInlining)]
    static long Right(int way) => 2 + (way == 0 ? Cpu.Work(20_000) : (way & 1) == 0 ? Left(way >> 1) : Right(way >> 1));

    [MethodImpl(MethodImplOptions.NoInlining)]
    public static string LongCollection(int objects)
    {
        var list = new LinkedList<int>(Enumerable.Range(0, objects));
        GC.Collect();
        return $"count={list.Count}";
    }

    /// <summary>Small events, at the given number a second, or with 0 as fast as they go.</summary>
    [MethodImpl(MethodImplOptions.NoInlining)]
    public static string Flood(int count, int rate)
    {
        var time = Stopwatch.StartNew();
        for (int i = 0; i < count; i++)
        {
            LabSource.Log.A(i);
            while (rate > 0 && i % 1000 == 0 && time.Elapsed.TotalSeconds * rate < i) { }
        }
        return $"ms={time.ElapsedMilliseconds}";
    }

    /// <summary>Two threads pass a byte back and forth.</summary>
    public static string SwitchStorm(int rounds)
    {
        static unsafe void Play(int from, int to, int rounds)
        {
            byte ball = 0;
            for (int i = 0; i < rounds; i++)
            {
                read(from, &ball, 1);
                write(to, &ball, 1);
                Events.getppid(); // nothing else calls it, so it can be counted
            }
        }
        int[] there = new int[2], back = new int[2];
        pipe(there);
        pipe(back);
        unsafe
        {
            byte ball = 0;
            write(there[1], &ball, 1);
        }
        var time = Stopwatch.StartNew();
        var partner = new Thread(() => Play(there[0], back[1], rounds));
        partner.Start();
        Play(back[0], there[1], rounds);
        partner.Join();
        return $"ms={time.ElapsedMilliseconds}";
    }

    [DllImport("libc")]
    static extern int pipe([Out] int[] ends);

    [DllImport("libc")]
    static extern unsafe nint read(int descriptor, byte* buffer, nint count);

    [DllImport("libc")]
    static extern unsafe nint write(int descriptor, byte* buffer, nint count);

    /// <summary>Only throws, for so many milliseconds. Six in ten are of one type, three of another, and one of a third.</summary>
    public static string ExceptionStorm(int milliseconds)
    {
        int count = 0;
        for (var time = Stopwatch.StartNew(); time.ElapsedMilliseconds < milliseconds; count++)
        {
            try
            {
                throw (count % 10) switch { < 6 => new InvalidOperationException(), < 9 => new FormatException(), _ => (Exception)new TimeoutException() };
            }
            catch (SystemException)
            {
            }
        }
        return $"thrown={count}";
    }
}
