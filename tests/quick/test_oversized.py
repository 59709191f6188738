"""A trace that is made to fill one table is read, or refused with its limit, in 256 MB."""

import subprocess
import sys
from struct import pack

import pytest

import foreign as f
from foreign import Foreign, members, sized, varint, wide
from harness import CLR, DNTRACE, PATIENCE, dntrace

MIB = 1 << 20


def method(start, size):
    return pack("<QQQIII", start, 1, start, size, 1, 8) + wide("T") + wide("M") + wide("void ()")


def repeat(trace, kind, count, payload=b"", stack=0):
    """Adds equal events, each of which takes two bytes beside its payload."""
    first = b"\x8d" + b"".join(map(varint, [kind, 1, stack, 0, len(payload)])) + payload
    trace.block(2, pack("<HHQQ", 20, 1, 0, 0) + first + (b"\0\0" + payload) * (count - 1))


def huge_methods(trace):
    load = trace.define(CLR, event_id=143)
    for i in range(1, 100):
        trace.event(load, method(i << 32, 64 * MIB))


def huge_methods_in_many_processes(trace):
    load = trace.define(CLR, event_id=143)
    trace.threads((pid, pid) for pid in range(200, 300))
    for pid in range(200, 300):
        trace.event(load, method(1 << 32, 64 * MIB), tid=pid)


def overlapping_methods(trace):
    load = trace.define(CLR, event_id=143)
    for ms in range(1, 4000):
        trace.event(load, method(1 << 32, MIB), ms)


def many_mappings(trace):
    repeat(trace, trace.define("Universal.System", "ProcessMapping", 3), 1_500_000)


def many_processes(trace):
    kind = trace.define("Shop", "Sold")
    trace.threads((pid, pid) for pid in range(200, 110_000))
    for pid in range(200, 110_000):
        trace.event(kind, tid=pid)


def many_threads(trace):
    trace.block(6, b"".join(b"\4\0" + bytes([128 | i & 127, 128 | i >> 7 & 127, 128 | i >> 14 & 127, i >> 21])
                            for i in range(700_000)))


def many_stacks(trace):
    trace.block(5, pack("<II", 1, 2_000_000) + bytes(8_000_000))


def many_labels(trace):
    trace.block(8, pack("<II", 1, 2_000_000) + b"\x87\0" * 2_000_000)


def many_addresses(trace):
    trace.event(trace.define("Universal.System", "ProcessMapping", 3),
                b"\1\0" + varint(1 << 40) + b"\0" + sized(b"/a.so") + b"\0")
    trace.stacks([pack("<4000Q", *range(i * 4000, i * 4000 + 4000)) for i in range(250)])
    cpu = trace.define("Universal.Events", "cpu")
    for stack in range(250):
        trace.event(cpu, b"\1", stack=stack + 1)


def many_event_types(trace):
    trace.block(3, b"\0\0" + b"".join(sized(varint(i) + b"\0" + varint(i) + bytes(5)) for i in range(1, 700_000)))


def many_fields(trace):
    fields = pack("<H", 16000) + b"\2\0\0\6" * 16000
    for i in range(50):
        trace.event(trace.define("Shop", f"Sold{i}", fields=fields), b"\xca")


def large_event_types(trace):
    fields = pack("<H", 500) + b"\2\0\0\6" * 500
    for i in range(1500):
        trace.event(trace.define("Shop", f"Sold{i}", fields=fields))


def many_addresses_of_our_own(trace):
    trace.blocks = Foreign(as_dntrace=True).blocks
    many_addresses_in_one_module(trace)


def many_addresses_in_one_module(trace):
    trace.event(trace.define("Dntrace", "Module", 1000), varint(1 << 48) + b"\0" + wide("/a.so") + wide(""))
    trace.stacks([pack("<4000Q", *range((1 << 48) + i * 4000, (1 << 48) + i * 4000 + 4000)) for i in range(250)])
    cpu = trace.define("Universal.Events", "cpu")
    for stack in range(250):
        trace.event(cpu, b"\1", stack=stack + 1)


def long_member_names(trace):
    fields = members(list=f.array_of_structs(**{"n" * 30000: f.U8}))
    trace.event(trace.define("Shop", "Sold", fields=fields), pack("<H", 30000) + bytes(30000))


def arrays_that_share_their_bytes(trace):
    fields = members(list=bytes([f.DATA_LOC] * 8 + [f.U8]))
    trace.event(trace.define("Shop", "Sold", fields=fields), pack("<HH", 0, 400) * 100)


def open_activities(trace):
    fields = members(**{"n" * 10000: f.U8})
    trace.event(trace.define("Shop", "VisitStart", opcode=f.START))
    trace.event(trace.define("Shop", "VisitStop", opcode=f.STOP))
    repeat(trace, trace.define("Shop", "SaleStart", opcode=f.START, fields=fields), 100_000, b"\0")


# A child's peak of memory starts at its parent's, so a small process starts dntrace and reports the peak.
MEASURE = """
import resource, subprocess, sys
resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
status = subprocess.run(sys.argv[1:]).returncode
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024)
sys.exit(status)
"""
NAMES = "need over 128 MiB plus 4 times the size of their events"
DEFINITIONS = "over 64 MiB of threads and event types"
STACKS = "over 128 MiB of stacks and labels"
FIELDS = "exceed the limit of 16 KiB plus 128 bytes for each byte"


@pytest.fixture(scope="module")
def is_sanitized():
    with open(DNTRACE, "rb") as program:
        return b"__asan_init" in program.read()


@pytest.mark.parametrize("build, command, status, text", [
    (huge_methods, "report", 1, NAMES),
    (huge_methods_in_many_processes, "report", 1, NAMES),
    pytest.param(overlapping_methods, "report", 1, NAMES, marks=pytest.mark.full),
    pytest.param(many_mappings, "report", 1, NAMES, marks=pytest.mark.full),
    pytest.param(many_processes, "report", 1, NAMES, marks=pytest.mark.full),
    pytest.param(many_threads, "report", 1, DEFINITIONS, marks=pytest.mark.full),
    pytest.param(many_event_types, "report", 1, DEFINITIONS, marks=pytest.mark.full),
    pytest.param(many_stacks, "report", 1, STACKS, marks=pytest.mark.full),
    pytest.param(many_labels, "report", 1, STACKS, marks=pytest.mark.full),
    (many_addresses, "report", 0, "names of functions have reached their limit of 110 MiB"),
    pytest.param(many_addresses_of_our_own, "report", 1, "over 69 MiB of different addresses", marks=pytest.mark.full),
    (large_event_types, "report", 0, "descriptions of events have reached their limit of 32 MiB"),
    (many_fields, "script", 0, "Shop:Sold49: _bytes=ca"),
    (long_member_names, "script", 0, FIELDS),
    (arrays_that_share_their_bytes, "script", 0, FIELDS),
    (open_activities, "convert -o t.trace.json", 0, "limit of 64 MiB"),
])
def test_an_oversized_trace_stays_within_its_limit(tmp_path, is_sanitized, build, command, status, text):
    trace = Foreign()
    build(trace)
    path = trace.save(tmp_path / "t.nettrace")
    result = subprocess.run([sys.executable, "-c", MEASURE, DNTRACE, *command.split(), path],
                            cwd=tmp_path, capture_output=True, text=True, timeout=PATIENCE)
    assert result.returncode == status, result.stderr
    assert text in result.stdout + result.stderr
    assert is_sanitized or int(result.stdout.split()[-1]) < 256_000_000


@pytest.mark.full
def test_a_large_trace_of_our_own_may_have_a_million_functions(tmp_path):
    """The first release wrote up to two million."""
    trace = Foreign(as_dntrace=True)
    for name in "Sold", "Bought":
        repeat(trace, trace.define("Shop", name), 10_000, bytes(1000))
    many_addresses_in_one_module(trace)
    result = dntrace("report", trace.save(tmp_path / "t.nettrace"), "--json")
    assert result.returncode == 0 and "limit" not in result.stdout, result.stderr
