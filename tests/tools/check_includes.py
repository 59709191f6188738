"""check_includes.py SRC: fails if an #include goes against the order of the folders, or closes a ring of modules."""

import re
import sys
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

# What each folder may include, besides itself. docs/architecture.md explains the order.
COMMON = {"base", "trace", "clr"}
USES: dict[str, set[str]] = {
    "base": set(),
    "static": {"base"},
    "trace": {"base"},
    "clr": {"base", "trace"},
    "nettrace": COMMON,
    "kernel": COMMON,
    "diagnostics": COMMON | {"nettrace"},
    "config": COMMON,
    "symbols": COMMON,
    "unwind": COMMON | {"symbols"},
    "pipeline": COMMON | {"kernel", "diagnostics", "nettrace", "symbols", "unwind"},
    "record": COMMON | {"config", "pipeline", "kernel", "diagnostics", "nettrace", "symbols"},
    "load": COMMON | {"nettrace", "symbols"},
    "model": COMMON,
    "analysis": COMMON | {"model"},
    "report": COMMON | {"analysis", "model"},
    "page": COMMON | {"analysis", "model", "report"},
    "export": COMMON | {"analysis", "kernel", "model", "report"},
    "chunks": COMMON | {"analysis", "load", "model", "nettrace"},
    "agent": COMMON | {"analysis", "chunks", "export", "model", "report"},
    "live": COMMON | {"analysis", "chunks", "diagnostics", "model", "report"},
    "instrument": COMMON | {"analysis", "diagnostics", "report", "symbols", "corprof"},
    "profiler": COMMON | {"instrument", "symbols", "corprof"},
    "corprof": set(),
}
USES["cli"] = set(USES)


def find_ring(graph: dict[str, set[str]]) -> list[str]:
    try:
        TopologicalSorter(graph).prepare()
    except CycleError as ring:
        return [f"these include each other in a ring: {', '.join(ring.args[1])}"]
    return []


def find_problems(source: Path) -> list[str]:
    problems = []
    modules: dict[str, set[str]] = {}  # a module is a .c file and its header
    for file in sorted(source.glob("*/*.[ch]")):
        folder, module = file.parent.name, f"{file.parent.name}/{file.stem}"
        for header in re.findall(r'^\s*#\s*include\s+"([^"]+)"', file.read_text(), re.MULTILINE):
            modules.setdefault(module, set()).update({header.removesuffix(".h")} - {module})
            if not re.fullmatch(r"\w+/\w+\.h", header):
                problems.append(f"{file} includes {header}, which is not of the form folder/name.h")
            elif header.split("/")[0] not in USES.get(folder, set()) | {folder}:
                problems.append(f"{file} includes {header}, but {folder}/ may not use that folder")
    return problems + find_ring(USES) + find_ring(modules) if modules else [f"{source} holds no sources"]


sys.exit("\n".join(find_problems(Path(sys.argv[1]))) or None)
