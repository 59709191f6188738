using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;

namespace Cases;

static partial class Modes
{
    [DllImport("libc", EntryPoint = "execv")]
    static extern int ReplaceProgram(string path, string?[] arguments);

    /// <summary>Throws, and then becomes a new runtime that throws twice as often. Each first waits for a line of input.</summary>
    /// <remarks>The new runtime can open its diagnostics socket only if the old one has been removed.</remarks>
    public static void Exec(int count, int removesSocket)
    {
        Console.WriteLine("ready");
        Console.ReadLine();
        ThrowBeforeExec(count);
        Thread.Sleep(400);
        if (removesSocket != 0)
            Array.ForEach(Directory.GetFiles(Path.GetTempPath(), $"dotnet-diagnostic-{Environment.ProcessId}-*"), File.Delete);
        ReplaceProgram(Environment.ProcessPath!, [Environment.ProcessPath, typeof(Modes).Assembly.Location, "after-exec", $"{2 * count}", null]);
    }

    public static void AfterExec(int count)
    {
        Console.ReadLine();
        ThrowAfterExec(count);
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void ThrowBeforeExec(int count)
    {
        for (int i = 0; i < count; i++)
            try { throw new InvalidOperationException(); } catch (InvalidOperationException) { }
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void ThrowAfterExec(int count)
    {
        for (int i = 0; i < count; i++)
            try { throw new FormatException(); } catch (FormatException) { }
    }
}
