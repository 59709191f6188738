using Microsoft.EntityFrameworkCore;

namespace Shop;

/// <summary>The slow endpoint. It has two faults that no thread shows, because it only awaits.</summary>
class Checkout(Store store, HttpClient warehouse)
{
    public async Task<object> RunAsync(int cart) =>
        new { total = await PriceAsync(cart), stock = await ReserveAsync(cart) };

    /// <summary>N+1 queries: it asks for each product of the cart by itself.</summary>
    async Task<decimal> PriceAsync(int cart)
    {
        decimal total = 0;
        foreach (var line in await store.CartLines.Where(line => line.CartId == cart).ToListAsync())
            total += (await store.Products.SingleAsync(product => product.Id == line.ProductId)).Price;
        return total;
    }

    /// <summary>A slow dependency: see <see cref="Warehouse"/>.</summary>
    async Task<string> ReserveAsync(int cart) => await warehouse.GetStringAsync($"stock/{cart}");
}

/// <summary>The downstream service. It is quick, except for one cart in fifty.</summary>
static class Warehouse
{
    public static async Task<string> AnswerAsync(int cart)
    {
        await Task.Delay(cart == 13 ? 600 : 3);
        return "reserved";
    }
}
