"""attach-profiler, with the example profiler."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

import scenarios
from harness import BUILD, DNTRACE, NOBODY, App, Process, Recorder, dntrace, fails, has, wait_until

CLSID = "6d6e7472-6163-4065-8078-616d706c6521"
LIBRARY = BUILD / "libexample-profiler.so"
RUNTIMES = ["net10", "net8"]


def attach(pid, data="", library=LIBRARY, clsid=CLSID):
    return dntrace("attach-profiler", "-p", pid, "--clsid", clsid, "--data", data, library)


def at_start_up(variant, data):
    return App(variant, wrapper=[DNTRACE, "attach-profiler", "--clsid", f"{{{CLSID.upper()}}}", "--data", data, LIBRARY, "--"])


def is_mapped(pid):
    return "example-profiler" in Path(f"/proc/{pid}/maps").read_text()


def results(answer):
    return answer["left"], answer["right"]


@pytest.mark.parametrize("variant", RUNTIMES)
def test_attach_report_detach_and_attach_again_while_being_recorded(variant, tmp_path, path):
    with App(variant) as app, Recorder(app.pid, path, "--profile", "cpu-sampling,dotnet-common") as recorder:
        for number, (command, method, module) in enumerate([("recurse 1 200", "Lab.Shapes.Recurse", "System.Web.HttpUtility"),
                                                            ("split 200", "Lab.Cpu.Heavy", "System.Formats.Tar")]):
            log = tmp_path / f"{number}.log"
            assert attach(app.pid, f"log={log};seconds=3").returncode == 0 and is_mapped(app.pid)
            # A runtime never unloads a library that it has turned away, so this is another.
            fails(attach(app.pid, library=shutil.copy(LIBRARY, tmp_path / f"rival{number}.so")), 2, "the slot is taken")
            for step in command, f"load {number}", "throw 5":
                app.run(step)
            wait_until(lambda: not is_mapped(app.pid), "the library is unmapped")
            lines = log.read_text().splitlines()
            assert (lines[0], lines[-1]) == ("attached", "detached") and f"compiled {method}" in lines
            assert lines.count("exception System.InvalidOperationException") == 1
            assert any(line.startswith("module /") and line.endswith(f"{module}.dll") for line in lines)
        app.run("split 50")
        trace = recorder.stop()
    assert sum(has(e.stack, "Cpu.Heavy") for e in trace.samples) > 10
    assert len([e for e in trace.events if e.name == "Exception/Start"]) == 2


@pytest.mark.parametrize("variant", [*RUNTIMES, "net10-inlined"])
def test_calls_are_counted_exactly_and_results_do_not_change(variant, tmp_path, path):
    with App(variant) as app:
        expected = results(app.run("blend 12345"))
    with at_start_up(variant, f"log={tmp_path}/log;count=Lab.Counted.[BH]*") as app, Recorder(app.pid, path) as recorder:
        assert results(app.run("blend 12345")) == expected
        app.run("split 200")
        assert any(has(e.stack, "Cpu.Heavy") for e in recorder.stop().samples)
    assert (tmp_path / "log").read_text().splitlines() == ["calls Lab.Counted.Blend: 12345 entered, 12345 returned",
                                                            "calls Lab.Counted.Half: 12345 entered, 12345 returned"]


@pytest.mark.parametrize("variant", RUNTIMES)
@pytest.mark.parametrize("when", ["attached", "at start-up"])
def test_a_method_is_compiled_again(variant, when, tmp_path, path):
    data = f"log={tmp_path}/log;rejit=Lab.Cpu.Heavy"
    with App(variant) if when == "attached" else at_start_up(variant, data) as app, Recorder(app.pid, path) as recorder:
        if when == "attached":
            app.warm("split 50")
            assert attach(app.pid, data).returncode == 0
        app.run("split 400")
        trace = recorder.stop()
    steps = [line for line in (tmp_path / "log").read_text().splitlines() if line.startswith("rejit") and line.endswith("Lab.Cpu.Heavy")]
    assert [step.split()[1] for step in steps[:4]] == ["requested", "parameters", "started", "finished"]
    assert sum(has(e.stack, "Cpu.Heavy") for e in trace.samples if e.ms > trace.samples[-1].ms - 300) > 10
    assert not any(has(e.stack, "[managed]") for e in trace.samples)


def test_in_a_container_that_cannot_see_the_library(public, tmp_path):
    library = Path(shutil.copy(LIBRARY, tmp_path))
    wrapper = ["unshare", "--pid", "--fork", "--kill-child", "--mount-proc", "sh", "-c", 'mount -t tmpfs -o mode=1777 none /tmp && exec "$@"', "sh",
               "setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
    with App(wrapper=wrapper, command=[public / "app/Lab"]) as app:
        pid = scenarios.descendant(app.pid)
        result = attach(pid, "log=/tmp/log;seconds=2", library)
        assert result.returncode == 0, result.stderr
        app.run("throw 5")
        assert "exception System.InvalidOperationException" in Path(f"/proc/{pid}/root/tmp/log").read_text()
        assert not list(Path(f"/proc/{pid}/root/tmp").glob("dntrace*"))
        wait_until(lambda: not is_mapped(pid), "the library is unmapped")
        shutil.copy(LIBRARY, f"/proc/{pid}/root/tmp/only-there-example-profiler.so")
        assert attach(pid, "log=/tmp/log", "/tmp/only-there-example-profiler.so").returncode == 0 and is_mapped(pid)


def test_another_users_process_that_may_not_read_the_library(public, tmp_path):
    tmp_path.chmod(0o700)
    with App(command=[public / "app/Lab"], **NOBODY) as app:
        assert attach(app.pid, "log=/dev/null", shutil.copy(LIBRARY, tmp_path)).returncode == 0 and is_mapped(app.pid)


@pytest.mark.parametrize("variant", RUNTIMES)
def test_each_failure_is_a_sentence_and_harms_nothing(variant, tmp_path):
    (tmp_path / "text.so").write_text("no library")
    libz = subprocess.check_output(["gcc", "-print-file-name=libz.so"], text=True).strip()
    with App(variant) as app:
        for arguments, text in [({"library": "/no/such.so"}, "/no/such.so is missing"), ({"library": tmp_path / "text.so"}, "cannot be loaded"),
                                ({"library": libz}, "is not a profiler"), ({"clsid": CLSID.replace("6d", "00")}, "no profiler with this CLSID"),
                                ({"clsid": CLSID[:-1]}, "is not a GUID")]:
            fails(attach(app.pid, **arguments), 3, text)
            fails(dntrace("attach-profiler", "--clsid", arguments.get("clsid", CLSID), arguments.get("library", LIBRARY), "--", "true"), 3, text)
        fails(attach(app.pid, "count=*"), 3, "refuses its arguments")
        assert not is_mapped(app.pid) and attach(app.pid, "log=/dev/null").returncode == 0
        assert app.run("split 10")


def test_targets_that_take_no_profiler():
    with Process(["sleep", "60"]) as native:
        fails(attach(native.pid), 2, "is not a .NET process")
    with App("aot") as app:
        fails(attach(app.pid), 2, "takes no profilers")
    fails(dntrace("attach-profiler", "-p", os.getpid(), LIBRARY), 1, "needs --clsid")
    assert dntrace("attach-profiler", "--clsid", CLSID, LIBRARY, "--", "sh", "-c", "exit 7").returncode == 7
