using System.Diagnostics;
using Grpc.Core;
using Grpc.Net.Client;
using Microsoft.AspNetCore.Mvc;
using Microsoft.Data.SqlClient;
using Microsoft.EntityFrameworkCore;

namespace Orders;

[ApiController]
public class CustomersController : ControllerBase
{
    [HttpGet("api/customers/{name}/notes/{number}")]
    public string Note(string name, int number) => name;
}

/// <summary>It is reached through the conventional route.</summary>
public class HomeController : Controller
{
    public string Show(int id) => "shown";
}

/// <summary>A gRPC service whose messages are plain bytes. An empty one fails.</summary>
[BindServiceMethod(typeof(Echo), nameof(Bind))]
public class Echo
{
    static readonly Marshaller<byte[]> Bytes = new(bytes => bytes, bytes => bytes);
    static readonly Method<byte[], byte[]> SayMethod = new(MethodType.Unary, "orders.Echo", nameof(Say), Bytes, Bytes);
    public static GrpcChannel Channel = null!;

    public static void Bind(ServiceBinderBase binder, Echo? service) =>
        binder.AddMethod(SayMethod, (UnaryServerMethod<byte[], byte[]>)null!);

    public virtual Task<byte[]> Say(byte[] request, ServerCallContext context) =>
        request.Length > 0 ? Task.FromResult(request) : throw new RpcException(new(StatusCode.Internal, "empty"));

    public static async Task<int> Ask(int length) =>
        (await Channel.CreateCallInvoker().AsyncUnaryCall(SayMethod, null, default, new byte[length])).Length;
}

static class OtherDrivers
{
    /// <summary>EF Core on a driver that has no events of its own.</summary>
    public static async Task<int> Sqlite()
    {
        await using var store = new Store(new DbContextOptionsBuilder().UseSqlite("Data Source=:memory:").Options);
        return await store.Database.ExecuteSqlRawAsync("SELECT 'in sqlite', 42");
    }

    /// <summary>There is no server, so the command fails, but SqlClient reports it all the same.</summary>
    public static string SqlServer()
    {
        try
        {
            using var connection = new SqlConnection();
            return $"{new SqlCommand("SELECT TOP 5 [Name] FROM [Users] WHERE [Key] = N'in sqlclient'", connection).ExecuteScalar()}";
        }
        catch (InvalidOperationException)
        {
            return "failed";
        }
    }
}

/// <summary>Work that is no HTTP request, with a span of its own for each job.</summary>
static class Consumer
{
    static readonly ActivitySource Source = new("Orders.Jobs");

    public static async Task Run(int jobs)
    {
        for (int job = 0; job < jobs; job++)
        {
            using var span = Source.StartActivity("Ship");
            await Work.Call(10);
            using (Source.StartActivity("Pack"))
                await Work.Pause(10);
            span?.SetStatus(job == 0 ? ActivityStatusCode.Error : ActivityStatusCode.Ok);
        }
    }
}
