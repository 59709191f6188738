"""A few hundred files for the SDK's C# compiler to work on."""

import shutil
from pathlib import Path

SOURCE = """
using System; using System.Collections.Generic; using System.Linq; using System.Threading.Tasks;
namespace Shop.Part{n};
public record Item{n}(string Name, decimal Price, int Count);
public interface IStore{n}<T> where T : class {{ Task<IReadOnlyList<T>> FindAsync(Func<T, bool> filter); }}
public sealed class Store{n} : IStore{n}<Item{n}>
{{
    readonly Dictionary<string, List<Item{n}>> shelves = new();
    public async Task<IReadOnlyList<Item{n}>> FindAsync(Func<Item{n}, bool> filter)
    {{
        await Task.Yield();
        return shelves.Values.SelectMany(shelf => shelf).Where(filter).OrderBy(item => item.Price).ToList();
    }}
    public IEnumerable<string> Describe(object value)
    {{
        foreach (var group in shelves.Values.SelectMany(s => s).GroupBy(i => i.Count % {n}1))
        {{
            try {{ Console.WriteLine($"{{group.Key}}: {{group.Sum(i => i.Price * i.Count):N2}}"); }}
            catch (OverflowException error) when (error.Message.Length > {n}) {{ continue; }}
            yield return value switch
            {{
                int n when n > {n} => "large", string {{ Length: > 3 }} s => s,
                Item{n}(var name, > 10m, _) => name, Shop.Part{other}.Item{other} item => item.Name, _ => "other",
            }};
        }}
    }}
}}
"""


def compiler_command(directory):
    for n in range(400):
        (directory / f"Part{n}.cs").write_text(SOURCE.format(n=n, other=(n + 1) % 400))
    root = Path(shutil.which("dotnet")).resolve().parent
    references = max((root / "shared/Microsoft.NETCore.App").glob("1*")).glob("System*.dll")
    return ["dotnet", "exec", max(root.glob("sdk/1*/Roslyn/bincore/csc.dll")), "-nologo", "-target:library", "-optimize",
            f"-out:{directory}/out.dll", *(f"-r:{file}" for file in references), *directory.glob("*.cs")]
