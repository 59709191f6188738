using System.Diagnostics;
using System.Diagnostics.Tracing;

namespace Cases;

static partial class Modes
{
    /// <summary>Writes events whose bytes differ from the runtime's description of them.</summary>
    public static void Payloads()
    {
        var leapDay = new DateTime(2024, 2, 29, 12, 30, 45, DateTimeKind.Utc);
        using var manifest = new ManifestSource();
        using var described = new SelfDescribingSource();

        manifest.Flag(7, true, 42, "end");
        manifest.Due(leapDay);
        manifest.Blob([0xca, 0xfe, 0x01]);
        manifest.Shaded(Shade.Dark, 42, "end");
        manifest.Narrow(200, -3);
        manifest.Mixed(-7, 42);
        manifest.Surplus(7);
        described.Flag(7, true, 42, "end");
        described.Flags(true, false, 0, "the end");
        described.Price(12.5m, 42);
        described.Shaded(Shade.Dark, 'x', leapDay.AddTicks(1234567));
        described.Lists([0xca, 0xfe], [true, false], 42);
        described.Write("Written", new { ok = true, price = 12.5m, when = leapDay, after = 42 });
        described.Write("Optional", new { some = (int?)5, after = 42 });
        EventSource.SetCurrentThreadActivityId(new Guid("11111111-2222-3333-4444-555555555555"));
        manifest.Note(1);
    }

    /// <summary>Makes two spans that overlap without nesting, on one thread: Pack starts and stops first.</summary>
    public static void OverlappingSpans()
    {
        using var source = new ActivitySource("Cases");
        var pack = source.StartActivity("Pack");
        Activity.Current = null;
        var ship = source.StartActivity("Ship");
        pack?.Stop();
        ship?.Stop();
    }

    /// <summary>Prints a line, and then runs this many background collections.</summary>
    public static void BackgroundCollections(int count)
    {
        var kept = Enumerable.Range(0, 200_000).Select(_ => new byte[40]).ToList();
        Console.WriteLine("started");
        for (int i = 0; i < count; i++)
        {
            GC.Collect(2, GCCollectionMode.Forced, blocking: false);
            Thread.Sleep(20);
        }
        GC.KeepAlive(kept);
    }
}

enum Shade : byte { Dark = 3 }

[EventSource(Name = "Cases-Manifest")]
sealed class ManifestSource : EventSource
{
    [Event(1)] public void Flag(int before, bool ok, int after, string text) => WriteEvent(1, before, ok, after, text);
    [Event(2)] public void Due(DateTime when) => WriteEvent(2, when);
    [Event(3)] public void Blob(byte[] data) => WriteEvent(3, data);
    [Event(4)] public void Shaded(Shade shade, int after, string text) => WriteEvent(4, new object[] { shade, after, text });
    // The compiler picks the overloads for two ints, and for two longs.
    [Event(5)] public void Narrow(byte small, short signed) => WriteEvent(5, small, signed);
    [Event(6)] public void Mixed(int small, long large) => WriteEvent(6, small, large);
    [Event(7)] public void Surplus(int number) => WriteEvent(7, number, 0x0badf00d);
    [Event(8)] public void Note(int number) => WriteEvent(8, number);
}

sealed class SelfDescribingSource() : EventSource("Cases-SelfDescribing")
{
    [Event(1)] public void Flag(int before, bool ok, int after, string text) => WriteEvent(1, before, ok, after, text);
    [Event(2)] public void Flags(bool first, bool second, long number, string text) => WriteEvent(2, first, second, number, text);
    [Event(3)] public void Price(decimal price, int after) => WriteEvent(3, price, after);
    [Event(4)] public void Shaded(Shade shade, char letter, DateTime when) => WriteEvent(4, shade, letter, when);
    [Event(5)] public void Lists(byte[] bytes, bool[] flags, int after) => WriteEvent(5, new object[] { bytes, flags, after });
}
