using System.Diagnostics;
using System.Runtime.CompilerServices;
using System.Threading.Channels;
using Microsoft.EntityFrameworkCore;

namespace Orders;

/// <summary>Requests of many shapes. Each step tells <see cref="Truth"/> what kind of time it takes.</summary>
static class Work
{
    public static HttpClient Downstream = null!;

    /// <summary>Makes every step this many times as long, for an emulated machine.</summary>
    public static int Scale = 1;

    [MethodImpl(MethodImplOptions.AggressiveInlining)]
    public static void Spin(int ms)
    {
        for (long start = Stopwatch.GetTimestamp(); Stopwatch.GetElapsedTime(start).TotalMilliseconds < ms * Scale;)
            Thread.SpinWait(100);
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    public static void Compute(int ms)
    {
        using (Truth.Of("cpu"))
            Spin(ms);
    }

    public static async Task Call(int ms)
    {
        using (Truth.Of("http"))
            await Downstream.GetStringAsync($"delay/{ms * Scale}");
    }

    public static async Task Query(Store store, int ms)
    {
        using (Truth.Of("sql"))
            await store.Database.ExecuteSqlAsync($"SELECT pg_sleep({ms * Scale / 1000.0})");
    }

    public static async Task Pause(int ms)
    {
        using (Truth.Of("await"))
            await Task.Delay(ms * Scale);
    }

    /// <summary>Two queries and a call, as a healthy endpoint has.</summary>
    public static async Task<object> LoadOrder(Store store, int id)
    {
        var order = await store.Orders.AsNoTracking().SingleAsync(order => order.Id == id);
        var lines = await store.Lines.AsNoTracking().Where(line => line.OrderId == id).ToListAsync();
        return new { order, lines, stock = await Downstream.GetStringAsync("delay/0") };
    }

    public static async Task Sequence(Store store)
    {
        await Query(store, 15);
        Compute(3);
        await Call(20);
        await Pause(12);
        await Query(store, 10);
    }

    /// <summary>The call takes longest, so the query and the delay are not on the critical path.</summary>
    public static async Task Together(Store store)
    {
        Task call = Call(60);
        await Task.WhenAll(call, store.Database.ExecuteSqlRawAsync("SELECT pg_sleep(0.02)"), Task.Delay(30));
    }

    public static async Task Offload()
    {
        await Task.Run(() => Compute(8));
        await Pause(10);
    }

    public static async Task Consume()
    {
        var channel = Channel.CreateUnbounded<int>();
        var producer = Task.Run(async () =>
        {
            for (int i = 0; i < 3; i++)
            {
                await Call(12);
                channel.Writer.TryWrite(i);
            }
            channel.Writer.Complete();
        });
        await foreach (int _ in channel.Reader.ReadAllAsync())
        {
        }
        await producer;
    }

    static readonly Channel<TaskCompletionSource> Jobs = Channel.CreateUnbounded<TaskCompletionSource>();

    /// <summary>A worker that belongs to no request. It runs each waiter's continuation inline.</summary>
    public static async Task ServeJobs()
    {
        await foreach (var job in Jobs.Reader.ReadAllAsync())
        {
            await Task.Delay(10 * Scale);
            job.SetResult();
        }
    }

    public static async Task Enqueue()
    {
        var job = new TaskCompletionSource();
        Jobs.Writer.TryWrite(job);
        using (Truth.Of("await"))
            await job.Task;
        Compute(2);
    }

    public static async Task HundredInTurn(Store store)
    {
        for (int i = 0; i < 50; i++)
        {
            await Call(1);
            await Query(store, 2);
        }
    }

    public static async Task HundredAtOnce()
    {
        using (Truth.Of("http", nameof(Fetch)))
            await Task.WhenAll(Enumerable.Range(0, 100).Select(i => Fetch(50 + i)));
    }

    static async Task Fetch(int ms) => await Downstream.GetStringAsync($"delay/{ms * Scale}");

    public static void Synchronous(Store store)
    {
        using (Truth.Of("sql"))
            store.Database.ExecuteSql($"SELECT pg_sleep({0.015 * Scale})");
        using (Truth.Of("blocked"))
            Thread.Sleep(10 * Scale);
    }

    /// <summary>Computes between awaits, in a method whose type argument tells which request it is.</summary>
    public static async Task Marked(int mark)
    {
        Action burn = (mark % 4) switch { 0 => Burn<byte>, 1 => Burn<short>, 2 => Burn<int>, _ => Burn<long> };
        burn();
        await Task.Yield();
        burn();
        await Task.WhenAll(Task.Run(burn), Call(1), Task.Run(burn));
        await Enqueue();
        burn();
    }

    static void Burn<T>() where T : struct => Mark<T>.Burn();

    static class Mark<T> where T : struct
    {
        [MethodImpl(MethodImplOptions.NoInlining)]
        public static void Burn() => Spin(3);
    }
}
