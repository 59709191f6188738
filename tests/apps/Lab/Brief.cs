using System.Diagnostics;

namespace Lab;

/// <summary>Lives of their own, chosen on the command line, for the tests that watch processes start and end.</summary>
static class Brief
{
    public static int Run(string[] arguments)
    {
        int number = int.Parse(arguments[1]);
        LabSource.Log.A(number);
        switch (arguments[0])
        {
            case "exit":
                return number;
            case "spin":
                Cpu.Spin(number);
                return 0;
            case "parent":
                using (var child = Process.Start(arguments[2], arguments[3..]))
                {
                    child.WaitForExit();
                    return child.ExitCode;
                }
            default:
                throw new ArgumentException(arguments[0]);
        }
    }
}
