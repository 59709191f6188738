namespace Orders;

/// <summary>Three leaks, each of `count` objects that take 1,000 bytes with what they hold.</summary>
static class Leaks
{
    sealed class Receipt
    {
        public readonly byte[] Text = new byte[952];
    }

    sealed class Subscriber
    {
        readonly byte[] state = new byte[888];

        public void OnChange(object? sender, EventArgs arguments) => state[0]++;
    }

    static readonly List<Receipt> Receipts = [];

    static event EventHandler? PricesChanged;

    public static void Map(WebApplication app)
    {
        app.MapGet("/leak/static/{count}", (int count) => Receipts.AddRange(Enumerable.Range(0, count).Select(_ => new Receipt())));
        app.MapGet("/leak/event/{count}", (int count) =>
        {
            for (int i = 0; i < count; i++)
                PricesChanged += new Subscriber().OnChange;
        });
        app.MapGet("/leak/timer/{count}", StartTimer);
        app.MapGet("/leak/notify", () => PricesChanged?.Invoke(null, EventArgs.Empty));
    }

    static void StartTimer(int count)
    {
        byte[][] pages = [.. Enumerable.Range(0, count).Select(_ => new byte[968])];
        Timer? timer = null;
        timer = new Timer(_ => GC.KeepAlive((pages, timer)), null, TimeSpan.FromHours(1), TimeSpan.FromHours(1));
    }
}
