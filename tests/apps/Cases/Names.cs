using System.Reflection.Emit;

namespace Cases;

static partial class Modes
{
    /// <summary>Runs one dynamic method after another until it is killed. Each has a new, long name.</summary>
    public static void NewNames()
    {
        Console.WriteLine("ready");
        for (long number = 0; ; number++)
        {
            var method = new DynamicMethod($"Named{number}_{new string('x', 3500)}", typeof(int), [], typeof(Modes));
            var il = method.GetILGenerator();
            il.Emit(OpCodes.Ldc_I4, 10_000);
            il.Emit(OpCodes.Call, typeof(Thread).GetMethod(nameof(Thread.SpinWait))!);
            // With a result to return, the call is no tail call, and so the method stays on the stack.
            il.Emit(OpCodes.Ldc_I4_0);
            il.Emit(OpCodes.Ret);
            method.CreateDelegate<Func<int>>()();
        }
    }
}
