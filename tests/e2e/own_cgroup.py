"""Cgroups for the tests' processes.

dntrace samples the cgroup of a process that has short threads. In a cgroup of their own, tests sample no other process.
"""

import os
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

from harness import Missing

MOUNT = Path("/sys/fs/cgroup")


def present_cgroup():
    """Returns this process's directory in the hierarchy that perf uses."""
    paths = dict(line.split(":", 2)[1:] for line in Path("/proc/self/cgroup").read_text().splitlines())
    if "perf_event" in paths:
        return MOUNT / f"perf_event{paths['perf_event']}"
    return Path(f"{MOUNT / 'unified' if (MOUNT / 'unified').exists() else MOUNT}{paths.get('', '/')}")


@contextmanager
def new_cgroup(parent=None):
    """Yields the file cgroup.procs of a new cgroup. That is below the present one, so the same limits apply."""
    parent = parent or present_cgroup()
    if not os.access(parent / "cgroup.procs", os.W_OK):
        raise Missing("this machine does not let a test make a cgroup")
    members = Path(tempfile.mkdtemp(prefix="dntrace-test-", dir=parent), "cgroup.procs")
    try:
        yield members
    finally:
        while pids := members.read_text().split():
            for pid in pids:
                with suppress(ProcessLookupError):
                    (parent / "cgroup.procs").write_text(pid)
        members.parent.rmdir()


@contextmanager
def memory_cgroup():
    """Yields the file cgroup.procs of a new cgroup below the present one, and the file of its memory limit."""
    paths = dict(line.split(":", 2)[1:] for line in Path("/proc/self/cgroup").read_text().splitlines())
    parent = MOUNT / f"memory{paths['memory']}" if "memory" in paths else present_cgroup()
    with new_cgroup(parent) as members:
        limit = members.with_name("memory.limit_in_bytes" if "memory" in paths else "memory.max")
        if not limit.exists():
            raise Missing("this machine does not let a test make a cgroup with a memory limit")
        yield members, limit
