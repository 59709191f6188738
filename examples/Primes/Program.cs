using System.Runtime.CompilerServices;

namespace Primes;

/// <summary>Counts primes the slow way, for a minute, so that there is something to find.</summary>
static class Program
{
    static void Main()
    {
        Console.WriteLine("ready");
        for (var end = DateTime.UtcNow.AddMinutes(1); DateTime.UtcNow < end;)
        {
            var primes = Enumerable.Range(2, 20_000).Where(IsPrime).ToList();
            GC.KeepAlive(string.Join(", ", primes));
        }
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static bool IsPrime(int number)
    {
        for (int divisor = 2; divisor < number; divisor++)
        {
            if (number % divisor == 0)
                return false;
        }
        return true;
    }
}
