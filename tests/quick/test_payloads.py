"""Payloads are shown rightly, or else as bytes."""

import json
import uuid
from collections import Counter
from struct import pack

import pytest

import foreign as f
from foreign import Foreign, members, wide
from harness import CLR, Trace, dntrace, fails, outside
from saved import events, output, unpack

LEAP_DAY = 133536834450000000


def one_event(tmp_path, fields, payload):
    trace = Foreign()
    trace.event(trace.define("Shop", "Sold", fields=members(**fields)), payload)
    return Trace(trace.save(tmp_path / "t.nettrace"))


FLAG = {"before": f.I32, "ok": f.BOOL, "after": f.I32, "text": f.STRING}
FLAGS = {"a": f.BOOL, "b": f.BOOL, "number": f.I64, "text": f.STRING}


@pytest.mark.parametrize("fields, payload, expected", [
    (FLAG, pack("<iii", 7, 1, 42) + wide("end"), "before=7 ok=true after=42 text=end"),
    (FLAG, pack("<i?i", 7, 1, 42) + wide("end"), "before=7 ok=true after=42 text=end"),
    ({"ok": f.BOOL}, b"\1", "ok=true"),
    ({"ok": f.BOOL}, pack("<i", -1), "ok=true"),
    # Both sizes of bool fill each of these two payloads.
    (FLAGS, pack("<??q", 1, 0, 0) + wide("the end"), "a=true b=false number=0 text=the end"),
    (FLAGS, pack("<iiq", 1, 0, LEAP_DAY) + wide("end"), f"a=true b=false number={LEAP_DAY} text=end"),
    ({"shade": f.U8, "text": f.STRING}, pack("<i", 3) + wide("end"), "shade=3 text=end"),
    ({"a": f.U8, "b": f.I16}, pack("<ii", 200, -3), "a=200 b=-3"),
    ({"a": f.I32, "b": f.I64}, pack("<qq", -7, 42), "a=-7 b=42"),
    ({"price": f.DECIMAL, "after": f.I32}, pack("<di", 12.5, 42), "price=12.5 after=42"),
    ({"when": f.TIME}, pack("<q", LEAP_DAY), "when=2024-02-29T12:30:45Z"),
    ({"when": f.TIME}, pack("<q", LEAP_DAY + 12345), "when=2024-02-29T12:30:45.0012345Z"),
    ({}, b"\3\0\0\0\xca\xfe\1", "_bytes=03000000cafe01"),
])
def test_fields_are_read_as_they_were_written(tmp_path, fields, payload, expected):
    trace = one_event(tmp_path, fields, payload)
    result = dntrace("script", trace.path)
    assert (result.stdout.split("Shop:Sold: ")[1].strip(), result.stderr) == (expected, "")
    (event,) = events(trace)
    assert " ".join(f"{name}={json.dumps(value).strip(chr(34))}" for name, value in event["fields"].items()) == expected


@pytest.mark.parametrize("fields, payload, expected", [
    ({"number": f.I32}, pack("<i", 7) + b"\xca\xfe\1\2", {"number": 7, "_bytes": "cafe0102"}),
    ({"number": f.I32, "large": f.I64}, pack("<i", 7) + b"\xca\xfe", {"number": 7, "_bytes": "cafe"}),
    ({"number": f.I32, "text": f.STRING}, pack("<i", 7), {"number": 7}),
])
def test_a_payload_that_fits_no_layout_keeps_its_bytes_and_gets_a_note(tmp_path, fields, payload, expected):
    result = dntrace("script", one_event(tmp_path, fields, payload).path, "--json")
    assert json.loads(result.stdout)["fields"] == expected
    assert "does not match its description in 1 event, first in Shop/Sold" in result.stderr


def test_the_perf_export_keeps_an_undescribed_payload(tmp_path):
    output("convert", one_event(tmp_path, {}, b"\xca\xfe\1").path, "-o", tmp_path / "perf.data")
    assert b"cafe01\0" in (tmp_path / "perf.data").read_bytes()


def test_activity_ids_are_shown(tmp_path):
    own, related = "11111111-2222-3333-4444-555555555555", "00112233-4455-6677-8899-aabbccddeeff"
    trace = Foreign()
    trace.block(8, pack("<II", 1, 2) + b"\x81" + uuid.UUID(own).bytes_le
                + b"\1" + uuid.UUID(own).bytes_le + b"\x82" + uuid.UUID(related).bytes_le)
    note = trace.define("Shop", "Note")
    for labels in range(3):
        trace.event(note, labels=labels)
    path = trace.save(tmp_path / "t.nettrace")
    assert [(e.get("activity_id"), e.get("related_activity_id")) for e in events(Trace(path))] == [
        (None, None), (own, None), (own, related)]
    assert f"Shop:Note: activity_id={own} related_activity_id={related}\n" in output("script", path)


def test_the_pointers_of_a_32_bit_process_are_read_by_scripts_reports_and_copies(tmp_path):
    trace = Foreign(pointer_size=4)
    trace.event(trace.define(CLR, event_id=10),
                pack("<IIHQI", 5, 0, 0, 120_000, 0xf0000000) + wide("Order") + pack("<II", 0, 0xf1000000))
    original = Trace(trace.save(tmp_path / "t.nettrace"))
    output("convert", original.path, "--sample-profiler", "-o", tmp_path / "copy.nettrace")
    for trace in original, Trace(tmp_path / "copy.nettrace"):
        (event,) = events(trace)
        assert list(event["fields"].items())[-4:] == [
            ("TypeID", 0xf0000000), ("TypeName", "Order"), ("HeapIndex", 0), ("Address", 0xf1000000)]
        assert " Order\n" in output("report", trace.path, "alloc")


def test_a_real_32_bit_trace(tmp_path):
    trace = Trace(unpack(outside("traces/32-bit-start.nettrace.zip"), tmp_path).with_suffix(""))
    assert events(trace, "--event", "GCGenerationRange")[0]["fields"] == {
        "Generation": 3, "RangeStart": 4065329152, "RangeUsedLength": 66000, "RangeReservedLength": 16773120,
        "ClrInstanceID": 0}


def test_the_rundown_has_names_and_fields(tmp_path):
    trace = Trace(unpack(outside("traces/only_managed_samples.nettrace.zip"), tmp_path).with_suffix(""))
    rundown = [e for e in events(trace) if e["provider"] == CLR + "Rundown"]
    assert Counter(e["event"] for e in rundown) == {
        "MethodDCEndVerbose": 408, "MethodDCEndILToNativeMap": 37, "ModuleDCEnd": 11, "DomainModuleDCEnd": 11,
        "AssemblyDCEnd": 11, "AppDomainDCEnd": 1, "RuntimeInformationDCStart": 1, "DCEndInit": 1, "DCEndComplete": 1}
    assert "InnerLoop" in {e["fields"].get("MethodName") for e in rundown}
    assert {e["event"] for e in rundown if "_bytes" in e["fields"]} == {"MethodDCEndILToNativeMap"}


def test_a_private_event_is_not_taken_for_the_public_one_with_its_id(tmp_path):
    trace = Foreign()
    trace.event(trace.define(CLR + "Private", event_id=21), pack("<QQIH", 5, 6, 1, 0))
    trace.event(trace.define(CLR + "Rundown", event_id=10), bytes(50))
    trace = Trace(trace.save(tmp_path / "t.nettrace"))
    assert [e["event"] for e in events(trace)] == ["BGCRevisit", "GCSettingsRundown"]
    assert events(trace)[0]["fields"] == {"Pages": 5, "Objects": 6, "IsLarge": 1, "ClrInstanceID": 0}
    assert "The trace has no allocation" in dntrace("report", trace.path, "alloc").stderr


def test_a_netperf_file_is_refused_by_name(tmp_path):
    name = "eventpipe-dotnetcore2.1-linux-x64-tracelogging.netperf"
    unpack(outside(f"traces/{name}.zip"), tmp_path)
    fails(dntrace("script", tmp_path / name), 3, "NetPerf format")


@pytest.mark.parametrize("key, others", [("SpanId", {}), ("Id", {"SpanId": "0" * 16})])
def test_spans_are_paired_by_their_ids_and_named(tmp_path, key, others):
    trace = Foreign()
    fields = members(SourceName=f.STRING, ActivityName=f.STRING,
                     Arguments=f.array_of_structs(Key=f.STRING, Value=f.STRING))
    start, stop = (trace.define("Microsoft-Diagnostics-DiagnosticSource", name, opcode, opcode, fields)
                   for name, opcode in [("ActivityStart", f.START), ("ActivityStop", f.STOP)])
    steps = [(start, 0, 1, "Pack", "a1"), (start, 100, 1, "Pack", "b2"), (start, 200, 1, "Ship", "c3"),
             (stop, 400, 2, "Pack", "a1"), (stop, 700, 1, "Pack", "b2"), (stop, 1000, 2, "Ship", "c3"),
             (start, 1100, 1, "Open", "d4")]
    for kind, ms, tid, name, span in steps:
        arguments = {key: span, "Kind": "Internal", **others}
        trace.event(kind, wide("Shop") + wide(name) + pack("<H", len(arguments))
                    + b"".join(wide(k) + wide(v) for k, v in arguments.items()), ms, tid)
    result = dntrace("convert", trace.save(tmp_path / "t.nettrace"), "-o", tmp_path / "t.trace.json")
    marks = [e for e in json.loads((tmp_path / "t.trace.json").read_text())["traceEvents"] if e["cat"] == "activity"]
    assert [(b["name"], b["ts"] / 1000, e["ts"] / 1000) for b, e in zip(marks[::2], marks[1::2])] == [
        ("Pack", 0, 400), ("Pack", 100, 700), ("Ship", 200, 1000)]
    assert "leaves out 1 start or stop event " in result.stderr
