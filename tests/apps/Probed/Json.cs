using System.Text;
using System.Text.Json;
using System.Text.Json.Nodes;
using System.Text.Json.Serialization;

namespace Probed;

// Uses much of System.Text.Json, and returns a hash of all that it gave.
static class Json
{
    public enum Size { Small, Large }

    [JsonDerivedType(typeof(Book), "book")]
    public record Item(string Name, decimal Price);

    public record Book(string Name, decimal Price, Guid Id) : Item(Name, Price);

    public record Order(long Number, DateTimeOffset Placed, Size? Size, List<Item> Items, Dictionary<string, double[]> Extra, byte[] Data);

    static IEnumerable<string> Round(int n)
    {
        var options = new JsonSerializerOptions(JsonSerializerDefaults.Web)
        {
            WriteIndented = n % 2 == 0,
            Converters = { new JsonStringEnumConverter() },
        };
        var order = new Order(n, DateTimeOffset.UnixEpoch.AddHours(n), n % 3 == 0 ? null : Size.Large,
            [new Item("é <\"\n😀", n / 7m), new Book("b", 1, new Guid(n, 1, 2, new byte[8]))],
            new() { ["k"] = [n / 3.0, 1e300] }, [1, 2, (byte)n]);
        string text = JsonSerializer.Serialize(order, options);
        yield return text;

        using var stream = new MemoryStream(Encoding.UTF8.GetBytes(text));
        Order read = JsonSerializer.DeserializeAsync<Order>(stream, options).AsTask().Result!;
        yield return JsonSerializer.Serialize(read, options);

        using var document = JsonDocument.Parse(text);
        yield return string.Join(',', document.RootElement.EnumerateObject().Select(p => $"{p.Name}:{p.Value.ValueKind}"));

        JsonNode node = JsonNode.Parse(text)!;
        node["items"]!.AsArray().Add(new JsonObject { ["n"] = n });
        yield return node.DeepClone().ToJsonString() + node["items"]![1]!.GetPath();
        yield return ErrorOf(text[..(n * 7 % text.Length)], options);
    }

    static string ErrorOf(string text, JsonSerializerOptions options)
    {
        try
        {
            return JsonSerializer.Deserialize<Order>(text, options)!.ToString();
        }
        catch (JsonException e)
        {
            return e.Message;
        }
    }

    public static long Exercise(int count) =>
        Enumerable.Range(0, count).SelectMany(Round).SelectMany(text => text).Aggregate(0L, (hash, c) => (hash * 31 + c) % 1_000_000_007);
}
