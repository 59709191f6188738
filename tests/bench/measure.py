"""Run a command and take its cost; repeat rivals in turn; print medians with their range."""

import os
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "e2e"))

import harness

# A background job inherits SIGINT as ignored, and the recorders would inherit that in turn.
signal.signal(signal.SIGINT, signal.default_int_handler)
harness.LIFETIME = 24 * 3600  # a soak outlasts any test
REPEATS = int(os.environ.get("REPEATS", 5))


class Measured:
    """A running command. Its peak memory comes from GNU time, as a child of ours would start with our own."""

    def __init__(self, *command, **options):
        self.memory, self.errors = tempfile.NamedTemporaryFile("r"), tempfile.TemporaryFile("w+")
        self.start = time.monotonic()
        self.process = subprocess.Popen(["/usr/bin/time", "-q", "-f", "%M", "-o", self.memory.name, *map(str, command)],
                                        stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=self.errors, **options)

    def wait(self):
        _, status, usage = os.wait4(self.process.pid, 0)
        self.process.returncode = 0
        self.errors.seek(0)
        self.log = self.errors.read()
        assert os.waitstatus_to_exitcode(status) in (0, 128 + signal.SIGINT), self.log
        return {"CPU s": usage.ru_utime + usage.ru_stime, "peak MB": int(self.memory.read()) * 1024 / 1e6, "wall s": time.monotonic() - self.start}

    def children(self):
        return [int(pid) for pid in subprocess.run(["pgrep", "-P", str(self.process.pid)], capture_output=True, text=True).stdout.split()]

    def stop(self):
        for child in self.children():
            os.kill(child, signal.SIGINT)
        return self.wait()


def compare(title, rivals, repeats=REPEATS, summarize=statistics.median):
    """Each rival is a function that returns figures by name. Returns the summary of each figure."""
    runs = {name: defaultdict(list) for name in rivals}
    for _ in range(repeats):
        for name, rival in rivals.items():
            for key, value in rival().items():
                runs[name][key].append(value)
    keys = list(dict.fromkeys(key for figures in runs.values() for key in figures))
    print(f"\n{title} ({repeats} runs)\n\n| | {' | '.join(keys)} |\n|{'---|' * (len(keys) + 1)}")
    for name, figures in runs.items():
        print(f"| {name} | {' | '.join(spread(figures.get(key)) for key in keys)} |", flush=True)
    return {name: {key: summarize(values) for key, values in figures.items()} for name, figures in runs.items()}


def number(value):
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def spread(values):
    if not values:
        return ""
    low, middle, high = (number(pick(values)) for pick in (min, statistics.median, max))
    return middle if low == high else f"{middle} ({low}–{high})"


def goal(text, value, most=None, least=None):
    met = (most is None or value <= most) and (least is None or value >= least)
    print(f"{text}: {number(value)}; the goal is {f'at most {most}' if least is None else f'at least {least}'}: {'met' if met else 'MISSED'}", flush=True)
