using System.Collections.Concurrent;
using System.Diagnostics;
using System.Runtime.CompilerServices;

namespace Orders;

/// <summary>What one request says of its own time, for comparison with what dntrace says.</summary>
sealed class Truth
{
    public record Part(string Kind, string Method, double StartMs, double EndMs);

    public static readonly ConcurrentQueue<Truth> Finished = new();
    static readonly AsyncLocal<Truth?> Current = new();

    readonly long start = Stopwatch.GetTimestamp();

    public string? Route { get; private set; }
    public string? TraceId { get; private set; }
    public double DurationMs { get; private set; }
    public ConcurrentQueue<Part> Parts { get; } = new();

    double Now => Stopwatch.GetElapsedTime(start).TotalMilliseconds;

    /// <summary>The middleware. Only a request that has a traceparent header is logged.</summary>
    public static Task Log(HttpContext context, RequestDelegate next)
    {
        if (context.Request.Headers.TraceParent is not [string parent])
            return next(context);
        var truth = Current.Value = new Truth { TraceId = parent.Split('-')[1] };
        string? template = (context.GetEndpoint() as RouteEndpoint)?.RoutePattern.RawText;
        truth.Route = $"{context.Request.Method} /{template?.TrimStart('/')}";
        context.Response.OnCompleted(() =>
        {
            truth.DurationMs = truth.Now;
            Finished.Enqueue(truth);
            return Task.CompletedTask;
        });
        return next(context);
    }

    /// <summary>Says that the request's critical path has this kind until the result is disposed.</summary>
    public static Timer Of(string kind, [CallerMemberName] string method = "") =>
        new(Current.Value, kind, method, Current.Value?.Now ?? 0);

    public readonly struct Timer(Truth? truth, string kind, string method, double startMs) : IDisposable
    {
        public void Dispose() => truth?.Parts.Enqueue(new(kind, method, startMs, truth.Now));
    }
}
