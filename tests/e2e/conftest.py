import os
import shutil
import tempfile
from pathlib import Path

import pytest

from harness import APPS, DNTRACE, App, Missing, need_app, record


# Under the sanitizers, these would only take longer, or measure the sanitizers.
PLAIN = ("test_compiler", "test_delivery", "test_page", "test_arm64", "quickstart", "the_sdks_own", "caught_every_time", "calm_minute", "whole_machine",
         "thousand_threads", "a_restart", "container_is_labelled", "memory", "throttl", "through_expose", "over_the_limits", "hundred_attaches",
         "does_not_crowd_out", "every_kind_of_profile", "any_moment")


def pytest_configure(config):
    config.addinivalue_line("markers", "plain: not run under the sanitizers")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if any(part in item.nodeid for part in PLAIN):
            item.add_marker("plain")


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item, call):
    report = (yield).get_result()
    if call.excinfo and call.excinfo.errisinstance(Missing):
        report.outcome = "skipped"
        report.longrepr = (str(item.path), item.location[1], f"Skipped: {call.excinfo.value}")


@pytest.fixture(scope="session", autouse=True)
def privileges():
    if os.geteuid() != 0:
        pytest.skip("recording kernel events needs root")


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
