using System.Collections.Concurrent;

namespace Lab;

/// <summary>Many threads that wait, and others that come and go all the while.</summary>
static class Crowd
{
    static readonly SemaphoreSlim Turn = new(0), Done = new(0);
    static readonly ConcurrentQueue<int> Present = new();
    static volatile bool counting;
    static int size;

    public static string Start(int count)
    {
        size = count;
        for (int i = 0; i < count; i++)
            new Thread(Stay, 256 << 10) { IsBackground = true }.Start();
        new Thread(PassBy) { IsBackground = true }.Start();
        return "";
    }

    /// <summary>Lets every waiting thread run. Answers with all the threads that ran meanwhile.</summary>
    public static string CallRoll()
    {
        counting = true;
        Turn.Release(size);
        for (int i = 0; i < size; i++)
            Done.Wait();
        Thread.Sleep(300);
        counting = false;
        return "tids=" + string.Join(',', Present);
    }

    static void Stay()
    {
        Turn.Wait();
        Present.Enqueue(Program.ThreadId());
        Done.Release();
        Thread.Sleep(Timeout.Infinite);
    }

    static void PassBy()
    {
        bool counted = counting;
        Thread.Sleep(20);
        if (counted)
            Present.Enqueue(Program.ThreadId());
        new Thread(PassBy) { IsBackground = true }.Start();
    }
}
