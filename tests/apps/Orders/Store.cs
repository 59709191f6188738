using Microsoft.EntityFrameworkCore;

namespace Orders;

class Order
{
    public int Id { get; set; }
    public string Customer { get; set; } = "";
}

class Line
{
    public int Id { get; set; }
    public int OrderId { get; set; }
    public decimal Price { get; set; }
}

class Store(DbContextOptions options) : DbContext(options)
{
    public DbSet<Order> Orders => Set<Order>();
    public DbSet<Line> Lines => Set<Line>();

    protected override void OnModelCreating(ModelBuilder model) => model.Entity<Line>().HasIndex(line => line.OrderId);

    public void Fill()
    {
        if (!Database.EnsureCreated())
            return;
        for (int id = 1; id <= 100; id++)
        {
            Orders.Add(new() { Id = id, Customer = $"Customer {id}" });
            Lines.AddRange(Enumerable.Range(1, 3).Select(price => new Line { OrderId = id, Price = price }));
        }
        SaveChanges();
    }
}
