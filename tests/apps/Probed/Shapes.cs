namespace Probed;

// Methods with the kinds of IL and of signature that are hard to rewrite.
static unsafe class Shapes
{
    record struct Wide(long A, string B, double C, decimal D);

    sealed class Settable
    {
        public int Value { get; init; }
    }

    static int Switch(int n) => n switch { 0 => 7, 1 => 11, 2 => 13, 3 => 17, 4 => 19, _ => -1 };

    static int Clauses(int n)
    {
        int steps = 0;
        try
        {
            try
            {
                if (n % 3 == 0)
                    return 100;
                throw n % 3 == 1 ? new FormatException() : new TimeoutException();
            }
            catch (Exception e) when (e is FormatException && ++steps > 0)
            {
                throw;
            }
            finally
            {
                steps += 10;
            }
        }
        catch (SystemException)
        {
            return steps;
        }
    }

    static Wide ReturnsStruct(int n) => new(n, n.ToString(), n / 2.0, n * 1.5m);

    static (T, T[]) ReturnsGeneric<T>(T value) => (value, [value]);

    static ref readonly int ReturnsReference(int[] numbers) => ref numbers[1];

    static ReadOnlySpan<char> ReturnsSpan(string text) => text.AsSpan(1);

    static sbyte ReturnsSmall(int n) => (sbyte)(n * 100);

    static float ReturnsFloat(int n) => n / 3f;

    static delegate*<int, int> ReturnsFunction() => &Switch;

    static int[,] ReturnsMatrix(int n) => new[,] { { n, 1 }, { 2, 3 } };

    static int UsesStack(int n)
    {
        Span<int> numbers = stackalloc int[n + 1];
        numbers[n] = n;
        fixed (char* letters = "abc")
            return numbers[0] + numbers[n] + letters[n % 3];
    }

    static int LoopsFromTheStart(int n)
    {
        do
            n /= 2;
        while (n > 3);
        return n;
    }

    static IEnumerable<int> Iterator(int n)
    {
        lock (typeof(Shapes))
            n++;
        yield return n;
    }

    public static long Exercise(int count)
    {
        long hash = 0;
        for (int n = 0; n < count; n++)
        {
            Wide wide = ReturnsStruct(n);
            long[] results =
            [
                Switch(n % 7), Clauses(n), wide.A + wide.B.Length + (long)wide.C + (long)wide.D,
                ReturnsGeneric(wide).Item2[0].A, ReturnsGeneric("ab").Item1.Length, ReturnsReference([n, n + 1]),
                ReturnsSpan("xyz")[n % 2], ReturnsSmall(n), (long)(ReturnsFloat(n) * 1000), ReturnsFunction()(n % 5),
                ReturnsMatrix(n)[0, 0], UsesStack(n % 50), LoopsFromTheStart(n), Iterator(n).Sum(),
                new Settable { Value = n }.Value,
            ];
            foreach (long result in results)
                hash = (hash * 31 + result) % 1_000_000_007;
        }
        return hash;
    }
}
