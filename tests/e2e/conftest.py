import os
import shutil
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest

from harness import APPS, DNTRACE, App, Missing, Trace, need_app, record
from own_cgroup import new_cgroup
from self_checks import assert_self_checks_if_readable


# A test with one of these among its parameters runs only in the tier 'full'.
RARE_VARIANTS = ["net9", "musl", "no-wx", "net10-inlined", "net8-inlined", "server-gc", "single-file", "aot"]


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if hasattr(item, "callspec") and any(value in RARE_VARIANTS for value in item.callspec.params.values()):
            item.add_marker("full")


@pytest.fixture(scope="session", autouse=True)
def privileges():
    if os.geteuid() != 0:
        pytest.skip("recording kernel events needs root")


@pytest.fixture(scope="session", autouse=True)
def only_our_processes(privileges):
    """Runs the tests in a cgroup of their own, where the machine allows one."""
    with ExitStack() as stack:
        with suppress(Missing):
            stack.enter_context(new_cgroup()).write_text(str(os.getpid()))
        yield


@pytest.fixture(autouse=True)
def self_checks(tmp_path):
    """Asserts the self-checks on every trace that a test has recorded."""
    yield
    paths = Trace.unchecked | set(tmp_path.glob("*.nettrace"))
    Trace.unchecked.clear()
    for trace in sorted(paths):
        assert_self_checks_if_readable(trace)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "trace.nettrace"


@pytest.fixture
def app():
    with App() as started:
        yield started


@pytest.fixture(scope="session")
def everything(tmp_path_factory):
    """A trace with something in every view."""
    options = "--profile thread-time,gc-verbose,dotnet-common --providers Lab --clrevents jit --clreventlevel verbose"
    with App() as started:
        trace, _ = record(started, tmp_path_factory.mktemp("everything") / "trace.nettrace", options, "split 700", "waits",
                          "hold 3 100", "deep 3", "throw 10", "sleeps 2", "gc 2", "hostile 300")
        return trace


@pytest.fixture(scope="session")
def public():
    """Copies of dntrace and the app that any user can run, and a place that any user can write to."""
    with tempfile.TemporaryDirectory(dir="/var/tmp") as name:
        directory = Path(name)
        directory.chmod(0o1777)
        shutil.copy(DNTRACE, directory / "dntrace")
        need_app("LabSingle")
        shutil.copytree(APPS / "LabSingle", directory / "app")
        yield directory
