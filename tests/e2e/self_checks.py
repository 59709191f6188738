"""The self-checks that have to hold on every trace, however loaded the machine and whatever was lost."""

import json

from harness import dntrace

# The JSON rounds each time to a microsecond.
ROUNDING_MS = 0.01
# The kernel charges a running thread at each tick, so each reading of a CPU clock may be one tick behind.
TICK_MS = 10
# The causes for which much CPU time may have no samples, even though nothing was lost.
KNOWN_GAPS = ["less than a sampling period", "only root or CAP_PERFMON"]


def assert_self_checks(path):
    """Asserts the checks of the trace at `path`, and returns them. A check that the trace does not allow is None."""
    result = dntrace("report", path, "--json")
    assert result.returncode == 0, result.stderr
    return assert_checks_of_summary(json.loads(result.stdout))


def assert_self_checks_if_readable(path):
    """Some tests damage their traces, or write another format under that name."""
    result = dntrace("report", path, "summary", "--json") if path.is_file() else None
    if result and result.returncode == 0:
        assert_checks_of_summary(json.loads(result.stdout))


def assert_checks_of_summary(summary):
    checks = summary["checks"]
    cpu, running, states = checks["cpu"], checks["running"], checks["states"]
    if cpu and "sampled_ms" in cpu:
        # Chance, and a hypervisor that takes the CPU away, cause some excess. Samples that count twice cause more.
        period_ms = 1000 / int(summary["settings"]["frequency"])
        slack_ms = (20 * period_ms + 10 * TICK_MS) * len(summary["processes"])
        assert cpu["excess_ms"] <= 0.5 * cpu["kernel_ms"] + slack_ms, cpu
        if not summary["lost"] and not any(known in (cpu["cause"] or "") for known in KNOWN_GAPS):
            assert cpu["unexplained_ms"] <= 0.5 * cpu["kernel_ms"] + slack_ms, cpu
    if running:
        assert running["running_ms"] <= 1.01 * running["capacity_ms"] + ROUNDING_MS, running
    if states:
        assert states["excess_ms"] == 0, states
        assert states["lifetime_ms"] - states["states_ms"] <= states["unexplained_ms"] + ROUNDING_MS, states
    return checks
