"""The saved input of the quick tests, and the output that is expected of it."""

import os
import zipfile
from pathlib import Path

from harness import TOP, dntrace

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
