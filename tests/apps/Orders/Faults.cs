using System.Runtime.CompilerServices;
using Microsoft.EntityFrameworkCore;
using Npgsql;

namespace Orders;

/// <summary>One fault for each method.</summary>
static class Faults
{
    static readonly SemaphoreSlim Gate = new(1);
    static readonly object Ledger = new();
    static readonly Lazy<object[]> Cache = new(() => [.. Enumerable.Range(0, 4_000_000).Select(i => new int[2])]);
    public static NpgsqlDataSource SmallPool = null!;
    static int quotes;

    public static async Task<string> GetQuote() =>
        await Work.Downstream.GetStringAsync($"delay/{(Interlocked.Increment(ref quotes) % 50 == 0 ? 400 : 2)}"); // at:/quote

    public static async Task<decimal> SumOrders(Store store)
    {
        decimal sum = 0;
        foreach (var order in await store.Orders.Take(30).ToListAsync())
            sum += (await store.Lines.Where(line => line.OrderId == order.Id).ToListAsync()).Sum(line => line.Price); // at:/sum
        return sum;
    }

    public static async Task Throttled()
    {
        await Gate.WaitAsync(); // at:/throttled
        try
        {
            await Work.Call(10);
        }
        finally
        {
            Gate.Release();
        }
    }

    public static async Task UseSmallPool()
    {
        await using var connection = await SmallPool.OpenConnectionAsync(); // at:/small-pool
        await using var command = new NpgsqlCommand("SELECT pg_sleep(0.02)", connection);
        await command.ExecuteNonQueryAsync();
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    public static string Block() => Work.Downstream.GetStringAsync("delay/30").Result; // at:/block

    [MethodImpl(MethodImplOptions.NoInlining)]
    public static void Book()
    {
        lock (Ledger) // at:/book
            Thread.Sleep(8);
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    public static long Score()
    {
        long best = 0;
        for (int i = 1; i < 6_000_000; i++)
            best = Math.Max(best, 7919L * i % (i / 2 + 97)); // hot:Score
        return best;
    }

    /// <summary>Large arrays set off full collections, which take long because of the cache.</summary>
    [MethodImpl(MethodImplOptions.NoInlining)]
    public static int Export() => Cache.Value.Length + new byte[4_000_000].Length;
}
