// Reads a trace as PerfView does, with Microsoft's TraceEvent, and prints what it finds as JSON.
using System.Text.Json;
using Microsoft.Diagnostics.Symbols;
using Microsoft.Diagnostics.Tracing;
using Microsoft.Diagnostics.Tracing.Etlx;
using Microsoft.Diagnostics.Tracing.EventPipe;
using Microsoft.Diagnostics.Tracing.Parsers;
using Microsoft.Diagnostics.Tracing.Parsers.Clr;
using Microsoft.Diagnostics.Tracing.Session;
using Microsoft.Diagnostics.Tracing.Stacks;

if (args is ["serve"])
{
    // Each line of input is "MODE FILE", and gets one line of JSON.
    using var output = Console.OpenStandardOutput();
    while (Console.ReadLine()?.Split(' ', 2) is [var wanted, var file])
    {
        object answer;
        try
        {
            answer = new { result = Read(wanted, file) };
        }
        catch (Exception error)
        {
            answer = new { failure = error.ToString() };
        }
        JsonSerializer.Serialize(output, answer);
        output.WriteByte((byte)'\n');
    }
    return 0;
}
if (args is not [var mode and ("events" or "thread-time" or "counts" or "top"), var path])
{
    Console.Error.WriteLine("usage: Checker events|thread-time|counts|top FILE, or Checker serve");
    return 2;
}
Console.WriteLine(JsonSerializer.Serialize(Read(mode, path)));
return 0;

static object Read(string mode, string path)
{
    if (mode == "counts")
        return Counts(path);
    string converted = Path.GetTempFileName();
    try
    {
        using var log = new TraceLog(TraceLog.CreateFromEventPipeDataFile(path, converted));
        return mode == "events" ? Events(log) : mode == "top" ? Top(log) : ThreadTime(log);
    }
    finally
    {
        File.Delete(converted);
    }
}

static object Counts(string path)
{
    // A TraceLog leaves out the events that only name things, so this reads the file as it is.
    var counts = new Dictionary<string, int>();
    using var source = new EventPipeEventSource(path);
    string[] hashed = [ "Microsoft-DotNETCore-EventPipe", "Universal.Events", "Universal.System"];
    var names = hashed.ToDictionary(TraceEventProviders.GetEventSourceGuidFromName);
    names[SampleProfilerTraceEventParser.ProviderGuid] = SampleProfilerTraceEventParser.ProviderName;
    names[ClrTraceEventParser.ProviderGuid] = ClrTraceEventParser.ProviderName;
    names[ClrRundownTraceEventParser.ProviderGuid] = ClrRundownTraceEventParser.ProviderName;
    names[ClrPrivateTraceEventParser.ProviderGuid] = ClrPrivateTraceEventParser.ProviderName;
    source.AllEvents += data =>
    {
        string name = names.GetValueOrDefault(data.ProviderGuid, data.ProviderName);
        counts[name] = counts.GetValueOrDefault(name) + 1;
    };
    source.Process();
    return counts;
}

static object Events(TraceLog log)
{
    var stacks = new Dictionary<int, List<string>>();
    var events = new List<object>();
    foreach (TraceEvent data in log.Events)
    {
        if (data.ProviderName == "Universal.System")
            continue;
        int stack = (int)data.CallStackIndex();
        if (!stacks.ContainsKey(stack))
            stacks[stack] = Frames(data.CallStack());
        events.Add(new
        {
            provider = data.ProviderName,
            name = data.EventName,
            pid = data.ProcessID,
            tid = data.ThreadID,
            ms = data.TimeStampRelativeMSec,
            activity = data.ActivityID,
            fields = data.PayloadNames.Distinct().ToDictionary(name => name, name => Plain(data.PayloadByName(name))),
            stack,
        });
    }
    var processes = log.Processes.Select(process => new { pid = process.ProcessID, name = process.Name }).ToList();
    return new { lost = log.EventsLost, processes, stacks, events };
}

// The least that it takes to get the hottest methods.
static object Top(TraceLog log)
{
    var counts = new Dictionary<MethodIndex, int>();
    foreach (TraceEvent data in log.Events)
    {
        if (data.CallStackIndex() is var stack and not CallStackIndex.Invalid)
        {
            var method = log.CodeAddresses.MethodIndex(log.CallStacks.CodeAddressIndex(stack));
            counts[method] = counts.GetValueOrDefault(method) + 1;
        }
    }
    return counts.OrderByDescending(pair => pair.Value).Take(10).Select(pair => log.CodeAddresses.Methods.FullMethodName(pair.Key)).ToList();
}

static object? Plain(object? value) => value switch
{
    null or string or bool or Guid => value,
    double number => double.IsFinite(number) ? number : null,
    Enum => value.ToString(),
    Array items => items.Cast<object>().Select(Plain).ToList(),
    _ => value.GetType().IsPrimitive ? value : value.ToString(),
};

static List<string> Frames(TraceCallStack? stack)
{
    var frames = new List<string>();
    for (; stack != null; stack = stack.Caller)
    {
        string method = stack.CodeAddress.FullMethodName;
        frames.Add($"{stack.CodeAddress.ModuleName}!{(method == "" ? "?" : method)}");
    }
    return frames;
}

// The milliseconds of each thread under each leaf of PerfView's Thread Time view.
static object ThreadTime(TraceLog log)
{
    using var symbols = new SymbolReader(TextWriter.Null, "");
    var source = new MutableTraceEventStackSource(log);
#pragma warning disable CS0618 // marked as experimental, yet it is what PerfView calls
    new ThreadTimeStackComputer(log, symbols) { ExcludeReadyThread = true }.GenerateThreadTimeStacks(source);
#pragma warning restore CS0618
    var totals = new Dictionary<string, Dictionary<string, double>>();
    source.ForEach(sample =>
    {
        var names = new List<string>();
        for (var at = sample.StackIndex; at != StackSourceCallStackIndex.Invalid; at = source.GetCallerIndex(at))
            names.Add(source.GetFrameName(source.GetFrameIndex(at), false));
        string thread = names.LastOrDefault(name => name.StartsWith("Thread ("))?.Split('(', ')')[1] ?? "";
        totals.TryAdd(thread, []);
        totals[thread][names[0]] = totals[thread].GetValueOrDefault(names[0]) + sample.Metric;
    });
    return totals;
}
