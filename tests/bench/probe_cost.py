"""The benchmark of `dntrace instrument`."""

from measure import compare, goal

import sources
from probes import COMMANDS, Instrument

CALLS = 5_000_000


def per_call(app, command):
    return min(app.run(f"{command} {CALLS}")["ns"] for _ in range(15)) / CALLS


def before_during_and_after(version, command):
    with sources.start(COMMANDS[version]) as app:
        for _ in range(4):
            for _ in range(40):
                app.run(f"{command} 100")
            app.warm(f"{command} 100")
        figures = {"before ns": per_call(app, command)}
        with Instrument(app.pid, f"Subjects.{command.title()}") as run:
            figures["with probes ns"] = per_call(app, command)
            run.stop()
        return {**figures, "after ns": per_call(app, command)}


def probes():
    """The time of one call of a tiny method, which is inlined or not, before, with and after its probes."""
    rivals = {
        f".NET {version}, {command}": lambda version=version, command=command: before_during_and_after(version, command)
        for version in COMMANDS
        for command in ("called", "inlined")
    }
    for name, m in compare("A call", rivals, 3).items():
        goal(f"{name}: added ns", m["with probes ns"] - m["before ns"], most=150)
        goal(f"{name}: after, against before", m["after ns"] / m["before ns"], most=1.02)


ALL = [probes]
