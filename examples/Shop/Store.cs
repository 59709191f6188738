using Microsoft.EntityFrameworkCore;

namespace Shop;

record Product(int Id, string Name, decimal Price);

record CartLine(int Id, int CartId, int ProductId);

class Store(DbContextOptions<Store> options) : DbContext(options)
{
    public DbSet<Product> Products => Set<Product>();
    public DbSet<CartLine> CartLines => Set<CartLine>();

    /// <summary>Creates 50 carts of 40 products each, unless the database exists.</summary>
    public void Fill()
    {
        if (!Database.EnsureCreated())
            return;
        Products.AddRange(Enumerable.Range(1, 500).Select(id => new Product(id, $"Product {id}", id / 10m)));
        CartLines.AddRange(Enumerable.Range(1, 2000).Select(id => new CartLine(id, id % 50 + 1, id * 7 % 500 + 1)));
        SaveChanges();
    }
}
