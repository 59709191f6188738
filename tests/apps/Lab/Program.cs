using System.Diagnostics;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;

namespace Lab;

/// <summary>
/// The process that the tests record. It runs one workload for each line of its input, and answers
/// each with a line of "key=value" pairs.
/// </summary>
static class Program
{
    static int Main(string[] arguments)
    {
        if (arguments.Length > 1)
            return Brief.Run(arguments);
        Console.WriteLine($"tid={ThreadId()}");
        while (Console.ReadLine()?.Split(' ') is [var command, .. var rest])
        {
            int[] numbers = Array.ConvertAll(rest, int.Parse);
            var cpu = CpuTime();
            string answer = "";
            if (command == "chain")
            {
                for (var time = Stopwatch.StartNew(); time.ElapsedMilliseconds < numbers[0];)
                    Chain.A(200_000);
            }
            else
            {
                answer = Run(command, numbers);
            }
            Console.WriteLine($"cpu_ms={(CpuTime() - cpu).TotalMilliseconds:F0} {answer}");
        }
        return 0;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static string Run(string command, int[] n) => command switch
    {
        "split" => Cpu.Split(n[0]),
        "work" => $"ms={Cpu.Fixed(n[0])}",
        "blend" => Counted.Run(n[0]),
        "load" => $"types={System.Reflection.Assembly.Load(n[0] == 0 ? "System.Web.HttpUtility" : "System.Formats.Tar").GetName().Name!.Length}",
        "threads" => Cpu.StartThreads(n[0]),
        "churn" => Cpu.ChurnThreads(),
        "crowd" => Crowd.Start(n[0]),
        "crash" => Mishaps.Crash(n[0]),
        "wander" => Mishaps.Wander(n[0]),
        "stall" => Mishaps.LongCollection(n[0]),
        "flood" => Mishaps.Flood(n[0], n[1]),
        "storm" => Mishaps.SwitchStorm(n[0]),
        "roll" => Crowd.CallRoll(),
        "events" => Events.Numbered(n[0]),
        "syscalls" => Events.SystemCalls(n[0]),
        "requests" => Events.Requests(n[0]),
        "typed" => Events.Typed(),
        "sleeps" => Events.AroundSleeps(n[0]),
        "gc" => Events.Collect(n[0]),
        "throw" => Events.Throw(n[0]),
        "throws" => Mishaps.ExceptionStorm(n[0]),
        "deep" => Events.Deep(n[0]),
        "enabled" => $"enabled={(LabSource.Log.IsEnabled() ? 1 : 0)}",
        "recurse" => Shapes.Recurse(n[0], n[1]),
        "dynamic" => Shapes.Dynamic(n[0], n[1]),
        "shapes" => Shapes.RunAll(n[0]),
        "libraries" => Shapes.SwapLibraries(n[0]),
        "waits" => Waits.Start(),
        "hold" => Waits.HoldLock(n[0], n[1]),
        "pauses" => Waits.StopTheWorld(n[0]),
        "hijack" => Waits.Hijack(n[0]),
        "contend" => Waits.ContendForCpu(n[0]),
        "litter" => Waits.CrowdTheHeap(n[0], n[1]),
        "hostile" => Waits.Hostile(n[0]),
        "list" => Memory.GrowList(n[0]),
        "droplist" => Memory.DropList(),
        "garbage" => Memory.StartGarbage(n[0]),
        "items" => Memory.KeepItems(n[0]),
        "allocate" => Memory.Churn(n[0], n[1], n[2], n[3]),
        "deadlock" => Deadlocks.Start(n[0], n[1] == 1),
        "queue" => Deadlocks.Queue(n[0], n[1]),
        _ => throw new ArgumentException(command),
    };

    [DllImport("libc", EntryPoint = "gettid")]
    public static extern int ThreadId();

    /// <summary>Starts a background thread, and returns its id.</summary>
    public static int Start(string name, ThreadStart work)
    {
        var id = new TaskCompletionSource<int>();
        new Thread(() => { id.SetResult(ThreadId()); work(); }) { Name = name, IsBackground = true }.Start();
        return id.Task.Result;
    }

    [DllImport("libc")]
    static extern long clock();

    static TimeSpan CpuTime() => TimeSpan.FromMicroseconds(clock());
}
