using System.Diagnostics;
using System.Runtime.CompilerServices;

namespace Lines;

/// <summary>Loops of different kinds, each with one costly statement among cheap ones.</summary>
static class Loops
{
    const int Rounds = 2000;
    static readonly int[] Chain = MakeChain(1 << 23);
    static readonly Dictionary<string, int> Table = Enumerable.Range(0, 1000).ToDictionary(n => $"key number {n}");
    static readonly string[] Keys = [.. Table.Keys];
    static long divisor = 7;
    static int position;
    static object? kept;
    public static long Sink;

    public static readonly Action[] All =
        [Divide, Inlined, Call, MissCache, LookUp, Allocate, () => Async().Wait(), () => Generic(Keys), Lambda()];

    static int[] MakeChain(int length)
    {
        var chain = new int[length];
        for (int i = 0; i < length; i++)
            chain[i] = (int)((i * 1103515245L + 12345) & (length - 1));
        return chain;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Divide()
    {
        long x = long.MaxValue, count = 0, by = divisor;
        for (int i = 0; i < Rounds; i++)
        {
            count += i;
            x = long.MaxValue - x / by / by / by / by / by / by; // hot:Divide
            count ^= 5;
        }
        Sink += x + count;
    }

    [MethodImpl(MethodImplOptions.AggressiveInlining)]
    static double Root(double x) => Math.Sqrt(Math.Sqrt(Math.Sqrt(Math.Sqrt(x + 2))));

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Inlined()
    {
        double x = 3;
        long count = 0;
        for (int i = 0; i < Rounds; i++)
        {
            count += i;
            x = Root(x); // hot:Inlined
            count ^= 5;
        }
        Sink += (long)x + count;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Call()
    {
        long count = 0;
        for (int i = 0; i < Rounds; i++)
        {
            count += i;
            count += (long)Math.Pow(count & 1023, 1.37); // hot:Call
            count ^= 5;
        }
        Sink += count;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void MissCache()
    {
        int at = position, count = 0;
        int[] chain = Chain;
        for (int i = 0; i < Rounds; i++)
        {
            count += i;
            at = chain[at]; // hot:MissCache
            count ^= 5;
        }
        position = at;
        Sink += count;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void LookUp()
    {
        long count = 0;
        for (int i = 0; i < Rounds; i++)
        {
            count += i;
            count += Table[Keys[i & 511]]; // hot:LookUp
            count ^= 5;
        }
        Sink += count;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Allocate()
    {
        long count = 0;
        for (int i = 0; i < Rounds; i++)
        {
            count += i;
            kept = new byte[2000]; // hot:Allocate
            count ^= 5;
        }
        Sink += count;
    }

    static async Task Async()
    {
        long count = 0;
        await Task.CompletedTask;
        for (int i = 0; i < Rounds; i++)
        {
            count += i;
            count += Keys[i & 511].ToUpperInvariant().Length; // hot:Async
            count ^= 5;
        }
        Sink += count;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Generic<T>(T[] items)
    {
        long count = 0;
        for (int i = 0; i < 200; i++)
        {
            count += i;
            count += Array.IndexOf(items, items[i]); // hot:Generic
            count ^= 5;
        }
        Sink += count;
    }

    static Action Lambda() => () =>
    {
        long count = 0;
        for (int i = 0; i < Rounds; i++)
        {
            count += i;
            count += (count * 0.37).ToString().Length; // hot:Lambda
            count ^= 5;
        }
        Sink += count;
    };

    /// <summary>It is called once, so the runtime replaces it while it is on the stack.</summary>
    public static void Replaced(int milliseconds)
    {
        long x = long.MaxValue, by = divisor, end = Stopwatch.GetTimestamp() + milliseconds * Stopwatch.Frequency / 1000;
        for (int i = 0; (i & 4095) != 0 || Stopwatch.GetTimestamp() < end; i++)
        {
            x ^= 5;
            x = long.MaxValue - x / by / by / by / by / by / by; // hot:Replaced
            x ^= 3;
        }
        Sink += x;
    }
}
