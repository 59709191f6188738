using System.Diagnostics;
using System.Runtime.CompilerServices;

namespace Probed;

// The methods whose calls the tests count.
static class Subjects
{
    public static int Inlined(int n) => n * 3 + 1;

    [MethodImpl(MethodImplOptions.NoInlining)]
    public static int Called(int n) => n * 3 + 1;

    public static T Generic<T>(T value) => value;

    public static int Recursive(int depth) => depth == 1 ? 1 : 1 + Recursive(depth - 1);

    public static int Throwing(int n)
    {
        if (n % 5 == 0)
            throw new InvalidOperationException(); // throw:Throwing
        return n;
    }

    public static long Sleepy(int n)
    {
        if (n % 100 == 99)
            Thread.Sleep(20); // wait:Sleepy
        return n;
    }

    public static async Task<long> Delayed(int ms)
    {
        await Task.Delay(ms);
        return ms;
    }

    public static void Hang(ManualResetEventSlim entered)
    {
        entered.Set();
        Thread.Sleep(Timeout.Infinite);
    }
}

class Box<T>(T value)
{
    public T Open() => value;
}

interface IUnimplemented
{
    void Abstract();
}

static class Callers
{
    public static long Progress;

    [MethodImpl(MethodImplOptions.NoInlining)]
    public static long Inlined(int count)
    {
        long sum = 0;
        for (int i = 0; i < count; i++)
            sum += Subjects.Inlined(i);
        return sum;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    public static long Called(int count)
    {
        long sum = 0;
        for (int i = 0; i < count; i++)
            sum += Subjects.Called(i);
        return sum;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static long One(int i)
    {
        long sum = Subjects.Inlined(i) + Uri.HexEscape((char)(i % 100)).Length;
        sum += i % 2 == 0 ? Subjects.Generic(i) : Subjects.Generic("text").Length;
        sum += i % 2 == 0 ? new Box<long>(i).Open() : new Box<string>("text").Open().Length;
        try
        {
            return sum + Subjects.Throwing(i);
        }
        catch (InvalidOperationException)
        {
            return sum;
        }
    }

    // Calls each of six methods exactly `count` times, which has to be a multiple of 5.
    public static long All(int count)
    {
        long sum = 0;
        for (int i = 0; i < count; i++)
            sum += One(i) + (i % 5 == 0 ? Subjects.Recursive(5) : 0);
        return sum;
    }

    public static long Sleepy(int count) => Enumerable.Range(0, count).Sum(Subjects.Sleepy);

    public static long LineOfThrow()
    {
        try
        {
            return Subjects.Throwing(0);
        }
        catch (InvalidOperationException e)
        {
            return new StackTrace(e, true).GetFrame(0)!.GetFileLineNumber();
        }
    }

    public static long Hang()
    {
        using var entered = new ManualResetEventSlim();
        new Thread(() => Subjects.Hang(entered)) { IsBackground = true }.Start();
        entered.Wait();
        return 0;
    }

    [MethodImpl(MethodImplOptions.AggressiveInlining)]
    public static int Twice(int n) => Subjects.Inlined(n) + Subjects.Inlined(n + 1);

    [MethodImpl(MethodImplOptions.AggressiveInlining)]
    static int Eight(int n) => Twice(Twice(Twice(Twice(n))));

    public static int Instantiated<T>(int n) => Eight(n) + Eight(n + 1) + Eight(n + 2) + Eight(n + 3);

    // The thread keeps the JIT in the middle of inlining Twice, which itself inlines a subject.
    public static long StartCompiling()
    {
        Type[] types = [.. typeof(int).Assembly.GetExportedTypes().Where(type => type.IsEnum && !type.ContainsGenericParameters)];
        new Thread(() =>
        {
            foreach (Type pair in types.SelectMany(a => types.Select(b => typeof(ValueTuple<,>).MakeGenericType(a, b))))
            {
                typeof(Callers).GetMethod(nameof(Instantiated))!.MakeGenericMethod(pair).Invoke(null, [1]);
                ((Func<int, int>)Twice).DynamicInvoke(1);
                Interlocked.Increment(ref Progress);
            }
        }) { IsBackground = true }.Start();
        SpinWait.SpinUntil(() => Interlocked.Read(ref Progress) > 5);
        return 0;
    }

    // The threads go on calling, throwing and collecting. They end the process if a result changes.
    public static long StartBusyThreads(int count)
    {
        long expected = All(50) + Shapes.Exercise(5);
        for (int i = 0; i < count; i++)
        {
            new Thread(() =>
            {
                while (All(50) + Shapes.Exercise(5) == expected)
                {
                    if (Interlocked.Increment(ref Progress) % 20 == 0)
                        GC.Collect(0);
                    Thread.Sleep(1);
                }
                Environment.FailFast("A result has changed.");
            }) { IsBackground = true }.Start();
        }
        return count;
    }
}
