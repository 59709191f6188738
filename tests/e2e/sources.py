"""Run tests/apps/Lines, and find the lines that its comments mark."""

import re

from harness import APPS, TOP, App, need_app

COMMANDS = {10: ["dotnet", APPS / "Lines/Lines.dll"], 8: [APPS / "Lines8/Lines"]}


def marks(kind, app="Lines"):
    """Returns the file name and the line of each comment `// KIND:NAME`, by its name."""
    return {
        found[1]: (file.name, number)
        for file in (TOP / "tests/apps" / app).glob("*.cs")
        for number, line in enumerate(file.read_text().splitlines(), 1)
        if (found := re.search(rf"// {kind}:(\S+)$", line))
    }


def place(row):
    return row["file"] and row["file"].rsplit("/")[-1], row["line"]


def start(command, **options):
    if APPS in command[-1].parents:
        need_app(command[-1].parent.name)
    return App(command=command, **options)


def accuracy(rows):
    """Returns, for each loop, the shares of its samples on the hot line and within one statement of that."""
    shares = {}
    for name, (file, line) in marks("hot").items():
        own = [row for row in rows if f"Loops.{name}" in row["name"]]
        total = sum(row["exclusive"] for row in own)
        assert total, f"{name} has no samples"
        near = [row for row in own if place(row)[0] == file and abs(row["line"] - line) <= 1]
        shares[name] = (
            sum(row["exclusive"] for row in near if row["line"] == line) / total,
            sum(row["exclusive"] for row in near) / total,
        )
    return shares
