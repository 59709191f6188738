namespace Shop;

/// <summary>A few customers who each call one endpoint again and again.</summary>
static class Load
{
    public static readonly string[] Browsing = ["price", "reserve", "reserve", "reserve", "shipping", "shipping", "catalog"];
    public static readonly string[] Buying = ["checkout/{0}", "checkout/{0}", "products/{0}"];

    public static async Task RunAsync(Uri service, TimeSpan duration, string[] customers)
    {
        using var client = new HttpClient(new SocketsHttpHandler { UseProxy = false }) { BaseAddress = service };
        var end = DateTime.UtcNow + duration;
        await Task.WhenAll(customers.Select(async (endpoint, customer) =>
        {
            for (int turn = 25 * customer; DateTime.UtcNow < end; turn++)
            {
                await client.GetStringAsync(string.Format(endpoint, turn % 50 + 1));
                await Task.Delay(endpoint == "catalog" ? 30 : 5);
            }
        }));
    }
}
