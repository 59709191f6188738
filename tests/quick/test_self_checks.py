"""The self-checks, on records that are written out here."""

import pytest

from harness import Trace
from saved import compose, output, read_pprof, replay
from self_checks import assert_self_checks

MS = 1_000_000


@pytest.fixture
def make(tmp_path):
    """Makes a trace of 1,000 ms, at 100 Hz, in which process 10 has a runtime."""
    def make_trace(*records, frequency="0 0 0 Setting Name=frequency Value=100"):
        lines = ["0 10 0 Process Name=shop", "0 10 0 Runtime Version=10.0.0 EntryAssembly=Shop Transport=stream",
                 frequency, *records, "1000 0 0 End Reason=done"]
        return compose(tmp_path / "trace.nettrace", "\n".join(filter(None, lines)))
    return make_trace


def samples(start, end, step=10, pid=10):
    return "\n".join(f"{time} {pid} {pid + 1} cpu PeriodNs={10 * MS} @Shop!Shop.Work()"
                     for time in range(start + 5, end, step))


def readings(start, end, cpu_ms=100, pid=10):
    return "\n".join(f"{time + 100} {pid} 0 CpuTime CpuNs={cpu_ms * MS} IntervalNs={100 * MS}"
                     for time in range(start, end, 100))


def cpu(trace, *options):
    return trace.report(*options)["checks"]["cpu"]


def test_samples_that_add_up_leave_nothing_unexplained(make):
    trace = make(samples(0, 900), readings(0, 900))
    assert assert_self_checks(trace.path)["cpu"] == {"kernel_ms": 900, "sampled_ms": 900, "unexplained_ms": 0,
                                                     "excess_ms": 0, "unchecked_ms": 0, "cause": None}
    assert "nexplained" not in output("report", trace.path) + output("report", trace.path, "topN")


def test_a_trace_without_the_kernels_time_claims_nothing(make):
    trace = make(samples(0, 900))
    assert cpu(trace) is None and "unexplained" not in trace.report("topN")
    assert "kernel counted" not in output("report", trace.path)


def test_a_recording_without_cpu_samples_has_only_the_kernels_time(make):
    assert cpu(make(readings(0, 900), frequency="")) == {"kernel_ms": 900}


def test_missing_time_is_shown_and_is_not_spread_over_functions(make, tmp_path):
    trace = make(samples(0, 900, step=50), readings(0, 900))
    top = trace.report("topN")
    assert (top["total"], top["unexplained"], top["rows"][0]["exclusive"]) == (180, 720, 180)
    assert "Unexplained CPU time, which has no samples: 720 ms (80%)" in output("report", trace.path)
    assert "720 ms (80%) of the kernel's 900 ms" in output("report", trace.path, "topN")
    output("convert", trace.path, "-o", tmp_path / "cpu.pb.gz")
    assert "720 ms (80%)" in read_pprof(tmp_path / "cpu.pb.gz").comment


def test_the_agent_sends_missing_time_as_one_stack(make, tmp_path):
    replay(make(samples(0, 900, step=50), readings(0, 900)).path, "agent", "--output-dir", tmp_path / "out")
    profile = read_pprof(next(tmp_path.glob("out/*.cpu.*")))
    assert sorted(weight for _, weight in profile.samples) == [180 * MS, 720 * MS]
    assert "[unexplained]" in max(profile.samples, key=lambda sample: sample[1])[0][0]


@pytest.mark.parametrize("records, cause", [
    ("500 0 0 Lost Source=CPU~samples Count=45", "lost samples"),
    ("0 0 0 Setting Name=user-only Value=1", "time in the kernel"),
    ("\n".join(f"{i} 10 {i} ThreadStart\n{i + 2} 10 {i} ThreadExit" for i in range(100, 900, 4)),
     "less than a sampling period"),
], ids=["loss", "unprivileged", "brief threads"])
def test_the_likely_cause(make, records, cause):
    assert cause in cpu(make(samples(0, 900, step=20), readings(0, 900), records))["cause"]


def test_samples_that_no_reading_covers_are_not_compared(make):
    check = cpu(make(samples(0, 900), "200 10 0 CpuTime", readings(200, 700)))
    assert (check["kernel_ms"], check["sampled_ms"], check["unchecked_ms"], check["cause"]) == (500, 500, 400, None)


def test_filters_compare_like_with_like(make):
    trace = make(samples(0, 900), readings(0, 900), "0 20 0 Process Name=other", readings(0, 900, pid=20))
    assert cpu(trace, "--pid", 20)["unexplained_ms"] == 900 and cpu(trace, "--thread", 11) is None
    part = cpu(trace, "--pid", 10, "--from", "250ms", "--to", "650ms")
    assert (part["kernel_ms"], part["sampled_ms"]) == (300, 300)


def test_one_processs_excess_does_not_hide_anothers_gap(make):
    trace = make(samples(0, 900), readings(0, 900, cpu_ms=20),
                 "0 20 0 Process Name=other", readings(0, 900, cpu_ms=80, pid=20))
    assert (cpu(trace)["unexplained_ms"], cpu(trace)["excess_ms"]) == (720, 720)
    assert "Sampled time beyond the kernel's count: 720 ms" in output("report", trace.path)


def test_each_rotated_file_is_checked(make, tmp_path):
    trace = make(samples(0, 1000, step=20), readings(0, 900))
    replay(trace.path, "collect-linux", "--rotate", "450ms", "-o", tmp_path / "part.nettrace")
    checks = [cpu(Trace(file)) for file in sorted(tmp_path.glob("part.*.nettrace"))[:2]]
    assert [check["unexplained_ms"] / check["kernel_ms"] for check in checks] == [0.5, 0.5]


def test_more_running_time_than_the_cpus_have_is_shown(make):
    trace = make(*(f"0 10 {tid} SwitchIn" for tid in range(100, 200)))
    running = trace.report()["checks"]["running"]
    assert running["running_ms"] == 100_000 and running["excess_ms"] == 100_000 - running["capacity_ms"]
    assert "Running time beyond what the CPUs can do" in output("report", trace.path)
    with pytest.raises(AssertionError):
        assert_self_checks(trace.path)


def test_states_add_up_to_lifetimes_and_the_unknown_part_is_shown(make):
    trace = make("100 10 11 ThreadStart", "150 10 11 SwitchIn", "400 10 11 ThreadExit",
                 "0 10 12 ThreadName Name=silent")
    states = assert_self_checks(trace.path)["states"]
    assert (states["lifetime_ms"], states["states_ms"], states["unexplained_ms"]) == (1300, 1300, 1000)
    assert "Unexplained thread time, which has no known state: 1.00 s (77%)" in output("report", trace.path)
