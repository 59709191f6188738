using System.Diagnostics;
using System.Reflection.Emit;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;

namespace Lab;

/// <summary>Code whose stacks or names are hard to get right.</summary>
static unsafe class Shapes
{
    [MethodImpl(MethodImplOptions.NoInlining)]
    public static string Recurse(int depth, int milliseconds)
    {
        if (depth > 1)
            return Recurse(depth - 1, milliseconds) + "";
        Cpu.Spin(milliseconds);
        return "";
    }

    /// <summary>Runs methods "Dynamic0", "Dynamic1"... in turn, with event A before each.</summary>
    public static string Dynamic(int count, int milliseconds)
    {
        for (int i = 0; i < count; i++)
        {
            LabSource.Log.A(i);
            RunDynamic(i, milliseconds);
            GC.Collect();
            GC.WaitForPendingFinalizers();
        }
        return "";
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void RunDynamic(int number, int milliseconds)
    {
        var method = new DynamicMethod($"Dynamic{number}", typeof(long), [typeof(long)], typeof(Shapes));
        var il = method.GetILGenerator();
        var loop = il.DefineLabel();
        il.MarkLabel(loop);
        il.Emit(OpCodes.Ldarg_0);
        il.Emit(OpCodes.Ldc_I8, 1L);
        il.Emit(OpCodes.Sub);
        il.Emit(OpCodes.Dup);
        il.Emit(OpCodes.Starg_S, (byte)0);
        il.Emit(OpCodes.Brtrue, loop);
        il.Emit(OpCodes.Ldarg_0);
        il.Emit(OpCodes.Ret);
        var run = method.CreateDelegate<Func<long, long>>();
        for (var time = Stopwatch.StartNew(); time.ElapsedMilliseconds < milliseconds;)
            run(200_000);
    }

    public static string RunAll(int milliseconds)
    {
        Replaced(milliseconds);
        InCatch(milliseconds);
        InFinally(milliseconds);
        OnStack(milliseconds);
        Sorted(milliseconds);
        Barriers(milliseconds);
        Clock(milliseconds);
        InSignalHandler(milliseconds);
        new Box<int>().Fill(1, "", milliseconds);
        Asynchronous.TotalAsync(milliseconds).Wait();
        return "";
    }

    /// <summary>Called once and looping for long, so it is replaced while on the stack.</summary>
    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Replaced(int milliseconds)
    {
        for (long end = Environment.TickCount64 + milliseconds; Environment.TickCount64 < end;)
        {
            for (int i = 0; i < 100_000; i++)
                Cpu.Sink = Cpu.Sink * 31 + i;
        }
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Fail() => throw new InvalidOperationException();

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void InCatch(int milliseconds)
    {
        try
        {
            Fail();
        }
        catch (InvalidOperationException)
        {
            Cpu.Spin(milliseconds);
        }
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void InFinally(int milliseconds)
    {
        try
        {
            try
            {
                Fail();
            }
            finally
            {
                Cpu.Spin(milliseconds);
            }
        }
        catch (InvalidOperationException)
        {
        }
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void OnStack(int milliseconds)
    {
        Span<byte> bytes = stackalloc byte[milliseconds % 7 + 500];
        Cpu.Spin(milliseconds);
        Cpu.Sink += bytes[0];
    }

    [DllImport("libc")]
    static extern void qsort(int* items, nuint count, nuint size, delegate* unmanaged<int*, int*, int> compare);

    [UnmanagedCallersOnly]
    static int Compare(int* a, int* b) => a->CompareTo(*b);

    /// <summary>Managed code called from glibc, which keeps no frame pointers.</summary>
    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Sorted(int milliseconds)
    {
        int[] items = [.. Enumerable.Range(0, 5000)];
        fixed (int* first = items)
        {
            for (var time = Stopwatch.StartNew(); time.ElapsedMilliseconds < milliseconds;)
                qsort(first, (nuint)items.Length, sizeof(int), &Compare);
        }
    }

    /// <summary>Mostly in the write barrier, which is a stub.</summary>
    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Barriers(int milliseconds)
    {
        var boxes = Enumerable.Range(0, 1000).Select(_ => new Box<object>()).ToArray();
        for (var time = Stopwatch.StartNew(); time.ElapsedMilliseconds < milliseconds;)
        {
            foreach (var box in boxes)
                box.Value = boxes;
        }
    }

    /// <summary>Mostly in the vDSO.</summary>
    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Clock(int milliseconds)
    {
        for (var time = Stopwatch.StartNew(); time.ElapsedMilliseconds < milliseconds;)
        {
        }
    }

    [DllImport("libc")]
    static extern nint signal(int number, delegate* unmanaged<int, int> handler);

    [DllImport("libc")]
    static extern int raise(int number);

    /// <summary>Below a signal frame: the handler of SIGUSR2 is glibc's usleep(12).</summary>
    [MethodImpl(MethodImplOptions.NoInlining)]
    static void InSignalHandler(int milliseconds)
    {
        signal(12, (delegate* unmanaged<int, int>)NativeLibrary.GetExport(NativeLibrary.Load("libc.so.6"), "usleep"));
        for (var time = Stopwatch.StartNew(); time.ElapsedMilliseconds < milliseconds;)
            raise(12);
    }

    /// <summary>Loads, runs and unloads libfirst.so, then libsecond.so, which takes its address.</summary>
    public static string SwapLibraries(int milliseconds)
    {
        var addresses = new HashSet<nint>();
        foreach (string name in new[] { "first", "second" })
        {
            nint library = NativeLibrary.Load(Path.GetFullPath($"lib{name}.so"));
            nint function = NativeLibrary.GetExport(library, "run");
            addresses.Add(function);
            LabSource.Log.A(name.Length);
            for (var time = Stopwatch.StartNew(); time.ElapsedMilliseconds < milliseconds;)
                ((delegate* unmanaged<void>)function)();
            NativeLibrary.Free(library);
        }
        return $"addresses={addresses.Count}";
    }
}

sealed class Box<T>
{
    public T? Value;

    [MethodImpl(MethodImplOptions.NoInlining)]
    public void Fill(T value, string label, int milliseconds)
    {
        Cpu.Spin(milliseconds);
        Value = value;
    }
}

static class Asynchronous
{
    public static async Task TotalAsync(int milliseconds)
    {
        await Task.Yield();
        Cpu.Spin(milliseconds);
    }
}
