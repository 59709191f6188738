"""The saved input of the quick tests, and the output that is expected of it."""

import gzip
import json
import os
import subprocess
import zipfile
from collections import namedtuple
from pathlib import Path

from backends import message, numbers
from harness import DNTRACE, PATIENCE, TOP, Trace, dntrace

DATA = TOP / "tests/data"
VIEWS = ["summary", "topN", "tree", "threads", "gc", "locks", "exceptions", "alloc", "jit"]
STACK_VIEWS = ["cpu", "thread-time", "blocked", "alloc", "exceptions", "locks"]


def unpack(archive, directory):
    """Returns the path of the trace in the archive."""
    with zipfile.ZipFile(archive) as files:
        files.extractall(directory)
    return directory / f"{archive.stem}.nettrace"


def output(*arguments):
    """Runs dntrace, which has to succeed. Under the sanitizers, a leak makes it fail."""
    result = dntrace(*arguments)
    assert result.returncode == 0, result.stderr
    return result.stdout


def assert_as_expected(name, text):
    """Compares with a file in expected/. With UPDATE_EXPECTED set, it rewrites that file, and the test fails."""
    file = Path(__file__).with_name("expected") / name
    expected = file.read_text() if file.exists() else None
    if os.environ.get("UPDATE_EXPECTED"):
        file.write_text(text)
    assert text == expected


def replay(source, *arguments):
    """Runs collect-linux or agent on a capture or a trace, in place of a recording. Returns its messages."""
    result = dntrace(*arguments, executable=Path(DNTRACE).with_name("dntrace-replay"),
                     env={**os.environ, "DNTRACE_REPLAY": str(source)})
    assert result.returncode == 0, result.stderr
    return result.stderr


def compose(path, description):
    """Makes a trace from lines of text. tests/tools/compose.c has their form."""
    lines = sorted(description.strip().splitlines(), key=lambda line: float(line.split()[0]))
    subprocess.run([Path(DNTRACE).with_name("compose"), path], input="\n".join(lines), text=True, check=True,
                   timeout=PATIENCE)
    return Trace(path)


def events(trace, *options):
    return [json.loads(line) for line in output("script", trace.path, "--json", *options).splitlines()]


Profile = namedtuple("Profile", "comment samples")


def read_pprof(file):
    """Each sample is a list of names, leaf first, and the last of its values."""
    profile = message(gzip.decompress(file.read_bytes()))
    strings = [text.decode() for text in profile[6]]
    functions = [strings[message(function)[2][0]] for function in profile[5]]
    names = [functions[message(message(location)[4][0])[1][0] - 1] for location in profile[4]]
    samples = [([names[i - 1] for i in numbers(sample[1])], numbers(sample[2])[-1])
               for sample in map(message, profile[2])]
    return Profile("".join(strings[i] for i in profile[13]), samples)
