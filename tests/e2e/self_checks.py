"""The self-checks that have to hold on every trace, however loaded the machine and whatever was lost."""

import json

from harness import dntrace

# The JSON rounds each time to a microsecond.
ROUNDING_MS = 0.01
# The kernel charges a running thread at each tick, so each reading of a CPU clock may be one tick behind.
TICK_MS = 10


def assert_self_checks(path):
    """Asserts the checks of the trace at `path`, and returns them. A check that the trace does not allow is None."""
    result = dntrace("report", path, "--json")
    assert result.returncode == 0, result.stderr
    summary = json.loads(result.stdout)
    checks = summary["checks"]
    cpu, running, states = checks["cpu"], checks["running"], checks["states"]
    if cpu and "sampled_ms" in cpu:
        explained = cpu["sampled_ms"] + cpu["unexplained_ms"] - cpu["excess_ms"]
        assert abs(explained - cpu["kernel_ms"]) <= ROUNDING_MS, cpu
        # Chance, and a hypervisor that takes the CPU away, cause some excess. Samples that count twice cause more.
        period_ms = 1000 / int(summary["settings"]["frequency"])
        slack_ms = (20 * period_ms + 10 * TICK_MS) * len(summary["processes"])
        assert cpu["excess_ms"] <= 0.5 * cpu["kernel_ms"] + slack_ms, cpu
    if running:
        assert running["running_ms"] <= 1.01 * running["capacity_ms"] + ROUNDING_MS, running
    if states:
        assert states["excess_ms"] == 0, states
        assert states["lifetime_ms"] - states["states_ms"] <= states["unexplained_ms"] + ROUNDING_MS, states
    return checks
