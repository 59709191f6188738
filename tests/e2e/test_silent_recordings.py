"""A recording that gets none of the events that were asked for says why."""

import os

import pytest

from harness import CASES, LAB, Trace, dntrace, fails

OFF = {**os.environ, "DOTNET_EnableDiagnostics": "0"}


@pytest.mark.parametrize("verb", ["collect", "collect-linux"])
def test_a_command_with_diagnostics_off_is_a_failure(verb, path):
    result = dntrace(verb, "--providers", "Lab", "-o", path, "--duration", "2s", "--", *CASES, "idle", 60000, env=OFF)
    fails(result, 2, "diagnostics turned off (DOTNET_EnableDiagnostics=0), so it has no runtime events")


@pytest.mark.parametrize("code, status", [(0, 2), (7, 7)])
def test_a_command_without_a_runtime_is_a_failure_of_collect(path, code, status):
    fails(dntrace("collect", "-o", path, "--", "sh", "-c", f"exit {code}"), status, "no runtime was reached")


@pytest.mark.parametrize("verb", ["collect", "collect-linux"])
def test_only_the_provider_that_gave_no_events_is_named(verb, path, tmp_path):
    (tmp_path / "options.rsp").write_text("--providers\nLab:::Colour=blue,Typo-Name\n")
    result = dntrace(verb, f"@{tmp_path}/options.rsp", "-o", path, "--", *LAB, "exit", 0)
    assert result.returncode == 0 and "Arguments: Colour=blue" in result.stderr
    report = Trace(path).report()
    assert report["events"]["Lab/A"] == 1 and report["settings"]["provider-arguments:Lab"] == "Colour=blue"
    (note,) = [note for note in report["notes"] if "gave no events" in note]
    assert "'Typo-Name'" in note and note in result.stderr
