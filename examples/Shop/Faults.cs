using System.Runtime.CompilerServices;

namespace Shop;

// NoInlining keeps each fault under its own name, as it would be in a method of a realistic size.

static class Pricing
{
    /// <summary>A hot loop: it tries every pair of coupons.</summary>
    [MethodImpl(MethodImplOptions.NoInlining)]
    public static long BestDiscount(int price)
    {
        long best = 0;
        for (int first = 1; first < 2000; first++)
        {
            for (int second = 1; second < 2000; second++)
                best = Math.Max(best, (long)price * first % (second + 97));
        }
        return best;
    }
}

static class Inventory
{
    static readonly object Gate = new();
    static int reserved;

    /// <summary>A contended lock: it is held during a slow call.</summary>
    [MethodImpl(MethodImplOptions.NoInlining)]
    public static int Reserve()
    {
        lock (Gate)
        {
            Thread.Sleep(10);
            return ++reserved;
        }
    }
}

static class Shipping
{
    /// <summary>Sync-over-async: it blocks a pool thread on a task.</summary>
    [MethodImpl(MethodImplOptions.NoInlining)]
    public static decimal Quote() => AskCarrierAsync().Result;

    static async Task<decimal> AskCarrierAsync()
    {
        await Task.Delay(40);
        return 4.99m;
    }
}

static class Catalog
{
    /// <summary>Allocation pressure: it copies the whole page to add each line.</summary>
    [MethodImpl(MethodImplOptions.NoInlining)]
    public static string Render()
    {
        string page = "";
        for (int item = 0; item < 1000; item++)
            page += $"<li>Item number {item}</li>";
        return page;
    }
}
