"""What the quick and the live tests share: how a skip and a hang are treated."""

import subprocess

import pytest

from harness import Missing, Overdue

# A program that hangs in every test would otherwise take hours to fail.
MOST_HANGS = 2
hangs = set()


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item, call):
    report = (yield).get_result()
    if not call.excinfo:
        return
    if call.excinfo.errisinstance(Missing):
        report.outcome = "skipped"
        report.longrepr = (str(item.path), item.location[1], f"Skipped: {call.excinfo.value}")
    elif call.excinfo.errisinstance((Overdue, subprocess.TimeoutExpired)):
        hangs.add(id(call.excinfo.value))
        if len(hangs) >= MOST_HANGS:
            item.session.shouldfail = f"{MOST_HANGS} children have missed their deadline, so the other tests do not run"
