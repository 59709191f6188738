import os

import pytest

from harness import App, Missing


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
