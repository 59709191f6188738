using System.Runtime.CompilerServices;

namespace Lab;

static class Memory
{
    sealed class Link(Link? next)
    {
        public readonly Link? Next = next;
    }

    sealed class Item(int size)
    {
        public readonly byte[] Bytes = new byte[size];
    }

    static Link? Chain;
    static readonly List<Item> Items = [];
    static readonly List<byte[]> Leaked = [];
    static readonly byte[][] Cache = new byte[20_000][];
    static byte[]? last;

    public static string GrowList(int count)
    {
        for (int i = 0; i < count; i++)
            Chain = new Link(Chain);
        return "";
    }

    /// <summary>Leaves the list dead in the oldest generation.</summary>
    public static string DropList()
    {
        GC.Collect();
        GC.Collect();
        Chain = null;
        return "";
    }

    /// <summary>Starts threads that make garbage until the process ends.</summary>
    public static string StartGarbage(int threads)
    {
        for (int i = 0; i < threads; i++)
            new Thread(() => { while (true) MakeGarbage(); }) { IsBackground = true }.Start();
        return "";
    }

    /// <summary>Each item is two objects.</summary>
    public static string KeepItems(int count)
    {
        for (int i = 0; i < count; i++)
            Items.Add(new Item(24));
        return "";
    }

    /// <summary>Allocates kilobytes. One in `leakOneIn` leaks, and one in `cacheOneIn` replaces one in a cache.</summary>
    public static string Churn(int megabytes, int leakOneIn, int cacheOneIn, int fullCollections)
    {
        int count = megabytes * 1000, leaked = 0, cached = 0;
        for (int i = 1; i <= count; i++)
        {
            if (leakOneIn > 0 && i % leakOneIn == 0)
                leaked += Leak();
            else if (cacheOneIn > 0 && i % cacheOneIn == 1)
                Replace(cached++ % Cache.Length);
            else
                MakeGarbage();
            if (fullCollections > 0 && i % (count / fullCollections) == 0)
                GC.Collect();
            // The runtime drops events that come faster than a small machine reads them.
            if (i % 5000 == 0)
                Thread.Sleep(1);
        }
        return $"leaked={leaked}";
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static int Leak()
    {
        Leaked.Add(new byte[976]); // memory:leak
        return 1000;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Replace(int slot) => Cache[slot] = new byte[976];

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void MakeGarbage() => last = new byte[976];
}
