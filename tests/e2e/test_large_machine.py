"""Thousands of threads on many CPUs, in a guest."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import pytest

from harness import DNTRACE, NOBODY, TOP, Process, Recorder, Trace, figure

pytestmark = [pytest.mark.full, pytest.mark.plain]

THREADS = 3000
CROWD = (
    """
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>
static void *work(void *unused) { for (;;) sleep(4); return unused; }
int main(void)
{
    pthread_attr_t small;
    pthread_t thread;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 65536);
    for (int i = 1; i < %d; i++) pthread_create(&thread, &small, work, NULL);
    puts("ready");
    fflush(stdout);
    for (;;) continue;
}
"""
    % THREADS
)


def in_guest():
    """Records the crowd as root, while a CPU comes online, and then as a user with 8 MiB of locked memory."""
    online = Path("/sys/devices/system/cpu/cpu14/online")
    online.write_text("0")
    with Process(["./crowd"], stdout=subprocess.PIPE, **NOBODY) as crowd:
        crowd.process.stdout.readline()
        with Recorder(crowd.pid, "root.nettrace", "--profile", "thread-time", "--frequency", 200) as recorder:
            online.write_text("1")
            os.sched_setaffinity(crowd.pid, {14})
            time.sleep(6)
            status = dict(line.split(":") for line in Path(f"/proc/{recorder.pid}/status").read_text().splitlines())
            figures = {
                "descriptors": len(os.listdir(f"/proc/{recorder.pid}/fd")),
                "resident": int(status["VmHWM"].split()[0]) * 1024,
            }
            maps = [
                line.split()[0].split("-")
                for line in Path(f"/proc/{recorder.pid}/maps").read_text().splitlines()
                if "perf_event" in line
            ]
            figures["rings"] = sum(int(end, 16) - int(start, 16) for start, end in maps)
            figures["heap"] = int(status["RssAnon"].split()[0]) * 1024
            recorder.stop()
        subprocess.run(
            [
                "prlimit",
                "--memlock=8388608",
                "--nofile=400000",
                "setpriv",
                "--reuid=65534",
                "--regid=65534",
                "--clear-groups",
                "./dntrace",
                "collect-linux",
                "-p",
                str(crowd.pid),
                "--profile",
                "thread-time",
                "--frequency",
                "200",
                "--duration",
                "5s",
                "-o",
                "-",
            ],
            stdout=open("user.nettrace", "w"),
            check=True,
        )
    Path("figures.json").write_text(json.dumps(figures))


def test_3000_threads_on_15_cpus(tmp_path):
    subprocess.run(
        ["gcc", "-O1", "-pthread", "-x", "c", "-", "-o", tmp_path / "crowd"], input=CROWD, text=True, check=True
    )
    (tmp_path / "dntrace").write_bytes(Path(DNTRACE).read_bytes())
    for file in tmp_path, tmp_path / "dntrace":
        file.chmod(0o755)
    subprocess.run(
        [TOP / "tests/guest/run", sys.executable, "-B", __file__],
        cwd=tmp_path,
        check=True,
        env={**os.environ, "GUEST_CPUS": "15"},
    )
    figures = json.loads((tmp_path / "figures.json").read_text())
    assert figure("descriptors", figures["descriptors"]) < 1024
    assert figure("MB", max(figures["resident"], figures["rings"] + figures["heap"]) / 1e6) < 128
    for name in "root", "user":
        assert len(Trace(tmp_path / f"{name}.nettrace").report("threads")) == THREADS
    assert 14 in {sample["cpu"] for sample in Trace(tmp_path / "root.nettrace").script("--event", "cpu")}


if __name__ == "__main__":
    in_guest()
