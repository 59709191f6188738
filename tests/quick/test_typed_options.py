"""Options as people type them: in triggers, profile files and response files. Also the limit of --rotate."""

import os
import re
from pathlib import Path

import pytest

from harness import CLR, DNTRACE, Trace, dntrace, fails
from saved import compose, output, replay


@pytest.fixture
def trace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return compose(tmp_path / "source.nettrace", """
        0 1 0 Process Name=app
        0 1 0 Runtime Version=10.0.0 Transport=stream
        1 1 1 cpu PeriodNs=1000000 @app!Main
        2 1 1 ExceptionThrown ExceptionType=System.InvalidOperationException
        3 0 0 End Reason=done""")


def refused(trace, *arguments):
    return dntrace(*arguments, executable=Path(DNTRACE).with_name("dntrace-replay"),
                   env={**os.environ, "DNTRACE_REPLAY": str(trace.path)})


def table(log):
    """The names in the table of providers."""
    return re.findall(r"^(.*?) +0x[0-9A-F]{16}  ", log, re.MULTILINE)


def profile(text):
    Path("p.ini").write_text(text)
    return "collect-linux", "--profile", "p.ini", "-o", "t"


@pytest.mark.parametrize("trigger, count", [
    ("exception=IOException,InvalidOperationException", 1),
    ("exception= InvalidOperationException", 1),
    (" Exception = 'IOException', \"System.Invalid*\" ,", 1),
    ("exception=IOException|InvalidOperationException", 1),
    ("exception=Fault<int, InvalidOperationException, int>", 0),
    ("exception=IOException, ArgumentException", 0),
    (f"event= {CLR} / ExceptionThrown", 1),
])
def test_a_trigger_fires_however_it_is_typed(trace, trigger, count):
    replay(trace.path, "collect-linux", "--flight-recorder", "1s", "--trigger", trigger, "-o", "t.nettrace")
    assert len(list(Path().glob("t.*.nettrace"))) == count


@pytest.mark.parametrize("trigger, text", [
    ("exception=IOException InvalidOperationException", "not the name of a type"),
    ("exception=IOException,gc-pause=1s", "'gc-pause=1s' is not"),
    ("exception=IOException,exit", "'exit' is not"),
    (f"event={CLR}/GCStart,GCEnd", "is a list"),
])
def test_a_trigger_that_could_never_fire_is_refused(trace, trigger, text):
    fails(refused(trace, "collect-linux", "--flight-recorder", "1s", "--trigger", trigger), 3, text)


def test_rotated_files_have_room_for_events_beside_many_threads(tmp_path):
    names = [f"0 1 {tid} ThreadName Name=worker-{tid}" for tid in range(1, 1501)]
    samples = [f"{1 + ms} 1 1 cpu PeriodNs=1000000 @app!Main" for ms in range(500)]
    whole = compose(tmp_path / "whole", "\n".join(["0 1 0 Process Name=app", *names, *samples, "600 0 0 End"]))
    log = replay(whole.path, "collect-linux", "--rotate", "20kB", "-o", tmp_path / "t.nettrace")
    files = list(tmp_path.glob("t.*.nettrace"))
    assert len(files) <= 3 and log.count("not 20.0 kB") == 1
    assert sum(Trace(file).report()["events"].get("Universal.Events/cpu", 0) for file in files) == 500


@pytest.mark.parametrize("value", [
    "System.Runtime, My-Orders ; the shop",
    "System.Runtime, My-Orders\t;the shop's, level=5",
    "System.Runtime, My-Orders # the shop",
    '"System.Runtime", "My-Orders"',
    "'System.Runtime', 'My-Orders' ; both",
    "\u201cSystem.Runtime\u201d, \u201cMy-Orders\u201d",
    '[ "System.Runtime", "My-Orders" ]',
    '"System.Runtime, My-Orders"',
    'system.runtime:0x1, "My-Orders":0xFF:5,',
])
def test_a_list_of_providers_means_the_same_however_it_is_typed(trace, value):
    assert table(replay(trace.path, *profile(f"providers = {value}\n"))) == ["System.Runtime", "My-Orders"]


def test_the_other_lists_take_quotes_and_comments_too(trace):
    log = replay(trace.path, *profile('include = "gc-verbose", "cpu-sampling" ; two\nclrevents = "gc", "jit"\n'
                                      'perf-events = ["page-faults", "tcp:*"]\nfrequency = 99 ; Hz\n'))
    assert "0x0000000000000011" in log and re.search(r"^page-faults +p\ntcp:\* +p$", log, re.MULTILINE)


@pytest.mark.parametrize("value", ["System.Runtime;My-Orders", '"My-Orders', "[My-Orders]", "My-*"])
def test_what_cannot_be_a_providers_name_is_refused(trace, value):
    result = refused(trace, *profile(f"\nproviders = {value}\n"))
    fails(result, 3, "p.ini:2: bad provider")


@pytest.mark.parametrize("name, cause", [
    ("my-orders", "same letter case"),
    ("System.Net.Htpp", "misspelling of System.Net.Http"),
    ("My-Orders Other", "need commas"),
    ("e13c0d23-ccbc-4e12-931b-d9cc2eee27e4", "not by its GUID"),
    ("System.Runtime", "EventCounterIntervalSec=1"),
    ("System.Net.Http", "keywords 0x0 and the level Informational"),
])
def test_a_provider_that_gave_no_events_is_named_with_the_likely_cause(trace, name, cause):
    log = replay(trace.path, *profile(f"include = database\nproviders = {CLR}:0x8000, {name}\n"))
    (note,) = Trace("t").report()["notes"]
    assert f"'{name}' gave no events" in note and cause in note and note in log


@pytest.mark.parametrize("typed, stored", [
    ("Colour=blue", "Colour=blue"),
    ("a = 1 ; b = 2 ; the shop", "a=1;b=2"),
    ('Spec="x ; y # z" # why', 'Spec="x ; y # z"'),
])
def test_a_providers_arguments_are_shown_and_stored(trace, typed, stored):
    log = replay(trace.path, *profile(f"providers = Plain:::{typed}\n"), "--rotate", "1s")
    assert re.search(rf"^Plain .*\n  Arguments: {re.escape(stored)}$", log, re.MULTILINE)
    assert Trace("t.0001").report()["settings"]["provider-arguments:Plain"] == stored


@pytest.mark.parametrize("text, encoding", [
    ('--providers\nA:::Spec="x=1;y 2"\n-o\n"my trace"\n', "utf-8"),
    ('# why\r\n\r\n  --providers A:::Spec="x=1;y 2"\t--output="my trace"', "utf-16"),
    ('--providers\u00a0A:::Spec=\\"x=1;y 2\\"\r@more/inner.rsp\r', "utf-8-sig"),
])
def test_a_response_file_stands_for_its_words(trace, text, encoding):
    Path("more").mkdir()
    Path("more/inner.rsp").write_text("-o @name")
    Path("name").write_text('my" "trace')
    Path("options.rsp").write_bytes(text.encode(encoding))
    assert table(replay(trace.path, "collect-linux", "@options.rsp")) == ["A"]
    assert Trace("my trace").report()["settings"]["provider-arguments:A"] == 'Spec="x=1;y 2"'


def test_a_response_file_may_hold_the_verb_but_nothing_after_two_dashes_is_replaced(trace):
    Path("@t").write_bytes(trace.path.read_bytes())
    Path("verb").write_text("report")
    Path("dashes").write_text("report --")
    Path("all").write_text("report -- @t")
    expected = output("report", "./@t")
    for words in ["@verb", "--", "@t"], ["@dashes", "@t"], ["@all"]:
        assert output(*words) == expected.replace("./@t", "@t")


@pytest.mark.parametrize("text, message", [
    ("@absent", "r:1: cannot read absent"),
    ('\n-o "my trace', "r:2: a quote is not closed"),
    ("@r", "r includes itself"),
    ("@large " * 3, "over the limit of 1 MiB"),
])
def test_a_bad_response_file_is_explained(trace, text, message):
    Path("r").write_text(text)
    Path("large").write_text(" " * 400_000)
    fails(dntrace("report", "@r"), 1, message)
