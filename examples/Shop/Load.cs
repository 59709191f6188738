namespace Shop;

/// <summary>A few customers who each call one endpoint again and again.</summary>
static class Load
{
    static readonly string[] Customers = ["price", "reserve", "reserve", "reserve", "shipping", "shipping", "catalog"];

    public static async Task RunAsync(Uri service, TimeSpan duration)
    {
        using var client = new HttpClient(new SocketsHttpHandler { UseProxy = false }) { BaseAddress = service };
        var end = DateTime.UtcNow + duration;
        await Task.WhenAll(Customers.Select(async endpoint =>
        {
            while (DateTime.UtcNow < end)
            {
                await client.GetStringAsync(endpoint);
                await Task.Delay(endpoint == "catalog" ? 30 : 5);
            }
        }));
    }
}
