"""Reports say when dntrace does not know a runtime well."""

import pytest

from harness import dntrace
from saved import compose


@pytest.mark.parametrize("version, note", [
    ("5.0.17", "Process 10 (.NET 5) runs on a runtime that this dntrace does not know"),
    ("6.0.36", "Process 10 (.NET 6) runs on a runtime before .NET 8"),
    ("7.0.20", "Process 10 (.NET 7) runs on a runtime before .NET 8"),
    ("8.0.31", None),
    ("11.0.0-rc.1", None),
    ("12.0.0", "Process 10 (.NET 12) runs on a runtime that this dntrace does not know"),
    ("of~unknown~version", "Process 10 (.NET of unknown version) runs on a runtime that this dntrace does not know"),
])
def test_reports_name_a_runtime_that_is_not_known(tmp_path, version, note):
    trace = compose(tmp_path / "trace.nettrace", f"""0 10 0 Process Name=shop
        0 10 0 Runtime Version={version} Transport=stream
        100 10 11 SwitchOut
        1000 0 0 End Reason=done""")
    for view in "summary", "threads", "topN":
        result = dntrace("report", trace.path, view, "--json")
        assert note in result.stderr if note else "runs on a runtime" not in result.stderr
    shown = trace.report()["runtime_note"]
    assert shown.startswith(note) if note else shown is None
