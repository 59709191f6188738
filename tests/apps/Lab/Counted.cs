namespace Lab;

/// <summary>Calls for a profiler to count, with values in every kind of register that its hooks could spoil.</summary>
static class Counted
{
    record struct Pair(double Left, double Right);

    public static string Run(int calls)
    {
        var pair = new Pair(0.5, 0.25);
        for (int i = 0; i < calls; i++)
        {
            pair = Blend(pair, i, 1.5f, i * 0.1, 2.5, 3.5f, 4.5, 5.5, 6.5, i ^ 3);
            pair.Left = Half(pair.Left);
            if (i % 2000 == 1999)
                Thread.Sleep(120); // for the next tier
        }
        return $"left={BitConverter.DoubleToInt64Bits(pair.Left)} right={BitConverter.DoubleToInt64Bits(pair.Right)}";
    }

    static Pair Blend(Pair pair, int a, float b, double c, double d, float e, double f, double g, double h, long k) =>
        new(pair.Right + a * b + c / d, pair.Left / e + f * g - h + k);

    static double Half(double value) => value / 2;
}
