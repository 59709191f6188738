// A small web service with planted faults. docs/walkthrough.md finds them, and ./run starts it all.
//
//   dotnet Shop.dll shop DATABASE WAREHOUSE   serves every endpoint
//   dotnet Shop.dll                           serves only those that need no database
//   dotnet Shop.dll warehouse                 is the downstream service
//   dotnet Shop.dll URL SECONDS [buy]         calls the endpoints without a database, or those with it
//
// A server takes a free loopback port, and prints its address.
using Microsoft.EntityFrameworkCore;
using Shop;

if (args is [var url, var seconds, ..] && url.StartsWith("http"))
{
    await Load.RunAsync(new Uri(url), TimeSpan.FromSeconds(int.Parse(seconds)), args is [.., "buy"] ? Load.Buying : Load.Browsing);
    return;
}

var builder = WebApplication.CreateSlimBuilder();
builder.Logging.SetMinimumLevel(LogLevel.Critical);
builder.WebHost.UseUrls("http://127.0.0.1:0");
if (args is ["shop", var database, var warehouse])
{
    builder.Services.AddDbContextPool<Store>(options => options.UseNpgsql(database));
    builder.Services.AddSingleton(new HttpClient(new SocketsHttpHandler { UseProxy = false }) { BaseAddress = new(warehouse) });
    builder.Services.AddScoped<Checkout>();
}
var app = builder.Build();

if (args is ["warehouse"])
{
    app.MapGet("/stock/{cart}", Warehouse.AnswerAsync);
}
else
{
    app.MapGet("/price", () => Pricing.BestDiscount(1234));
    app.MapGet("/reserve", () => Inventory.Reserve());
    app.MapGet("/shipping", () => Shipping.Quote());
    app.MapGet("/catalog", () => Catalog.Render().Length);
}
if (args is ["shop", ..])
{
    using (var scope = app.Services.CreateScope())
        scope.ServiceProvider.GetRequiredService<Store>().Fill();
    app.MapGet("/checkout/{cart}", (Checkout checkout, int cart) => checkout.RunAsync(cart));
    app.MapGet("/products/{id}", async (Store store, int id) => await store.Products.FindAsync(id));
}

app.Lifetime.ApplicationStarted.Register(() => Console.WriteLine(app.Urls.Single()));
app.Run();
