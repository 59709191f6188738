"""Which await `report startup` names for the time in which an async Main is suspended."""

import pytest

from saved import compose

WAIT = "@vmlinux!futex_wait @System.Private.CoreLib!System.Threading.Tasks.Task.SpinThenBlockingWait(int)"
MAIN, LOAD = "Shop!Program.Main.MoveNext()", "Shop!Cache.Load.MoveNext()"


@pytest.mark.parametrize("awaits, named", [
    ([(10, 1, 9, LOAD), (40, 2, 1, MAIN)], LOAD),
    ([(10, 1, 9, LOAD), (20, 3, 1, ""), (40, 2, 3, MAIN)], LOAD),
    ([(39.9, 1, 9, LOAD), (40, 2, 8, MAIN)], MAIN),
    ([(39.9, 3, 9, ""), (40, 2, 3, MAIN)], MAIN),
], ids=["a slow caller", "a library in between", "a task that is left to run", "only a library"])
def test_the_innermost_await_is_named(tmp_path, awaits, named):
    lines = "\n".join(f"{ms} 1 1 Await Task={task} Awaited={awaited} {method and '@' + method}"
                      for ms, task, awaited, method in awaits)
    trace = compose(tmp_path / "start.nettrace", f"""0 0 0 Setting Name=launched Value=1
        0 1 0 Process Name=shop
        0 1 0 Runtime Version=10.0.0 EntryAssembly=Shop Transport=stream
        0 1 1 SwitchIn
        5 1 1 cpu PeriodNs=1000000 @{MAIN}
        {lines}
        50 1 1 SwitchOut {WAIT} @Shop!Program.<Main>(string[])
        550 1 1 SwitchIn
        560 0 0 End Reason=done""")
    (part,) = (part for part in trace.report("startup")["parts"] if part["name"] == "awaits")
    assert [(method["name"], round(method["ms"])) for method in part["methods"]] == [(named, 500)]
