using System.Diagnostics.Tracing;
using System.Runtime.CompilerServices;

namespace Lab;

[EventSource(Name = "Lab")]
sealed class LabSource : EventSource
{
    public static readonly LabSource Log = new();

    [Event(1)]
    public void Numbered(int Number, string Text) => WriteEvent(1, Number, Text);

    [Event(2)]
    public void A(int Round) => WriteEvent(2, Round);

    [Event(3)]
    public void B(int Round) => WriteEvent(3, Round);

    [Event(5)]
    public void RequestStart(int Number) => WriteEvent(5, Number);

    [Event(6)]
    public void RequestStop() => WriteEvent(6);

    [Event(4)]
    public void Typed(bool Flag, long Big, double Real, Guid Id, string Text) => WriteEvent(4, Flag, Big, Real, Id, Text);
}

static class Events
{
    static readonly Guid Id = new("00112233-4455-6677-8899-aabbccddeeff");
    static object? kept;

    public static string Numbered(int count)
    {
        for (int i = 0; i < count; i++)
            LabSource.Log.Numbered(i, $"Grüße, 世界 🙂 {i}");
        return "";
    }

    [System.Runtime.InteropServices.DllImport("libc")]
    public static extern int getppid();

    public static string SystemCalls(int count)
    {
        for (int i = 0; i < count; i++)
            getppid();
        return "";
    }

    public static string Typed()
    {
        EventSource.SetCurrentThreadActivityId(Id);
        LabSource.Log.Typed(true, -5_000_000_000, 2.5, Id, "ü");
        EventSource.SetCurrentThreadActivityId(Guid.Empty);
        LabSource.Log.Write("Written", new { Before = 1, Flag = true, After = 42, Text = "ü" });
        return "";
    }

    public static string Requests(int count)
    {
        for (int i = 0; i < count; i++)
        {
            LabSource.Log.RequestStart(i);
            Thread.Sleep(10);
            LabSource.Log.RequestStop();
        }
        return "";
    }

    public static string AroundSleeps(int count)
    {
        for (int i = 0; i < count; i++)
        {
            LabSource.Log.A(i);
            Thread.Sleep(5);
            LabSource.Log.B(i);
        }
        return "";
    }

    public static string Collect(int count)
    {
        int before = GC.CollectionCount(0);
        for (int i = 0; i < count; i++)
            GC.Collect();
        return $"first={before + 1} last={GC.CollectionCount(0)}";
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    public static string Throw(int length)
    {
        try
        {
            throw new InvalidOperationException(new string('x', length - 3) + "end");
        }
        catch (InvalidOperationException)
        {
            return "";
        }
    }

    /// <summary>An exception, a large allocation and an event, each below this many calls.</summary>
    [MethodImpl(MethodImplOptions.NoInlining)]
    public static string Deep(int depth)
    {
        if (depth > 1)
            return Deep(depth - 1) + "";
        kept = new Marker[100_000];
        LabSource.Log.A(0);
        return Throw(10) + "";
    }

    struct Marker
    {
        public long Value { get; set; }
    }
}
