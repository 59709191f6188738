// A small web service with four faults, one behind each endpoint. docs/walkthrough.md finds them.
//
//   dotnet Shop.dll                 serves on a free loopback port, and prints its address
//   dotnet Shop.dll URL SECONDS     calls every endpoint of the service at URL for that long
using Shop;

if (args is [var url, var seconds])
{
    await Load.RunAsync(new Uri(url), TimeSpan.FromSeconds(int.Parse(seconds)));
    return;
}

var builder = WebApplication.CreateSlimBuilder();
builder.Logging.ClearProviders();
builder.WebHost.UseUrls("http://127.0.0.1:0");
var app = builder.Build();

app.MapGet("/price", () => Pricing.BestDiscount(1234));
app.MapGet("/reserve", () => Inventory.Reserve());
app.MapGet("/shipping", () => Shipping.Quote());
app.MapGet("/catalog", () => Catalog.Render().Length);

app.Lifetime.ApplicationStarted.Register(() => Console.WriteLine(app.Urls.Single()));
app.Run();
