"""Writes the first inputs for each target into a directory: real ones where they can be had."""

import os
import shutil
import struct
import subprocess
import sys
from pathlib import Path

TOP = Path(__file__).resolve().parents[2]
APPS = TOP / "build/apps"
LAB = ["dotnet", str(APPS / "Lab/Lab.dll"), "spin", "20"]
corpus = Path(sys.argv[1])


def place(target: str, name: str) -> Path:
    (corpus / target).mkdir(parents=True, exist_ok=True)
    return corpus / target / name


def wide(text: str) -> bytes:
    return (text + "\0").encode("utf-16-le")


def traces() -> None:
    kinds = {"runtime": "--providers Lab --clrevents gc+jit+exception", "switches": "--profile thread-time --no-stacks *",
             "tracepoints": "--perf-events sched:sched_process_e*,signal:* --no-stacks *", "samples": "--profile cpu-sampling --frequency 100"}
    for name, options in kinds.items():
        subprocess.run([TOP / "build/dntrace", "collect-linux", *options.split(), "-o", place("nettrace", name), "--", *LAB],
                       stderr=subprocess.DEVNULL, check=True)
    subprocess.run(LAB, check=True, env={
        **os.environ, "DOTNET_EnableEventPipe": "1", "DOTNET_EventPipeOutputPath": str(place("nettrace", "native")), "DOTNET_EventPipeRundown": "0",
        "DOTNET_EventPipeConfig": "Lab:0:5,Microsoft-DotNETCore-SampleProfiler:0:5,Microsoft-Windows-DotNETRuntime:0x19:5"})
    # The target chooses its report by the length.
    for trace in list((corpus / "nettrace").iterdir()):
        for extra in range(10):
            place("nettrace", f"{trace.name}{extra}").write_bytes(trace.read_bytes()[:30_000] + bytes(extra))
        trace.unlink()


def assemblies() -> None:
    dotnet = Path(shutil.which("dotnet") or "").resolve().parent
    framework = max((dotnet / "shared/Microsoft.NETCore.App").iterdir())
    for name in "System.Threading.Thread", "System.Web.HttpUtility", "System.Resources.Writer", "System.Runtime.CompilerServices.VisualC":
        shutil.copy(framework / f"{name}.dll", place("pe", name))
    shutil.copy(LAB[1], place("pe", "Lab"))
    shutil.copy(APPS / "LinesReady/Lines.dll", place("pe", "Lines"))
    shutil.copy(APPS / "LinesEmbedded/Lines.dll", place("pe", "LinesEmbedded"))
    shutil.copy(APPS / "Lines/Lines.pdb", place("pdb", "Lines"))


def method_bodies() -> None:
    """The methods of a small assembly follow one another from the end of its CLR header, at 0x250."""
    image, at = (APPS / "Probed/Probed.dll").read_bytes(), 0x250
    while at < 0x3000:
        size = (image[at] >> 2) + 1 if image[at] & 3 == 2 else 12 + struct.unpack_from("<I", image, at + 4)[0]
        is_body = image[at] & 3 == 2 or image[at + 1] == 0x30 and size < 0x1000
        if is_body:
            place("il_rewriter", str(at)).write_bytes(image[at : at + size + 64])
        at += size if is_body else 1


def libraries() -> None:
    source = """namespace shop { template <class T> struct cart { static T total(T *a, int n) { return n ? *a + total(a + 1, n - 1) : 0; } }; }
                long run(long *a, int n) { return shop::cart<long>::total(a, n); }"""
    subprocess.run(["g++", "-shared", "-fPIC", "-nostdlib", "-Wl,--build-id,-z,noseparate-code,-z,norelro", "-x", "c++", "-",
                    "-o", place("elf", "library")], input=source, text=True, check=True)
    names = ["_ZN4shop4cartIlE5totalEPli", "_ZNSt6vectorISt4pairIiS0_IccEESaIS2_EE9push_backERKS2_",
             "_ZZN1a1bEvENKUliE_clEi", "_ZN4core3fmt5write17h0123456789abcdefE"]
    for number, name in enumerate(names):
        place("demangler", str(number)).write_text(name)


def messages() -> None:
    texts = b"".join(struct.pack("<I", len(text) + 1) + wide(text) for text in ("Lab", "Linux", "x64", "Lab", "10.0.1+abc"))
    body = struct.pack("<Q16x", 42) + texts
    place("ipc", "info").write_bytes(b"ADVR_V1\0" + bytes(26) + b"DOTNET_IPC_V1\0" + struct.pack("<HHH", 20 + len(body), 0xFF, 0) + body)

    metadata = wide("Lab") + struct.pack("<I", 1) + wide("Entry") + struct.pack("<QIII", 0, 0, 4, 2) + \
        struct.pack("<I", 9) + wide("N") + struct.pack("<I", 18) + wide("S")
    extension, payload = b"\1" + struct.pack("<I", len(metadata)) + metadata + b"\2" + bytes(16), struct.pack("<I", 2) + wide("hi")
    event = struct.pack("<8xBHHHHH", 1, 1, 4, len(extension), len(extension), len(payload)) + extension + payload
    place("user_events", "described").write_bytes(struct.pack("<H", len(event)) + event)

    sample = struct.pack("<IHH4Q", 9, 0, 0, 1, 2, 3, 4) + struct.pack("<QqQ", 2, -512, 0x1000) + struct.pack("<Q", 2) + bytes(17 * 8)
    place("perf_records", "sample").write_bytes(sample + struct.pack("<3Q", 8, 0, 8))
    place("perf_records", "mapping").write_bytes(struct.pack("<IHH", 10, 0, 0) + bytes(64) + b"/lib.so\0" + bytes(32))


def texts() -> None:
    lines = ['A:0x10:verbose:k="x;y";l=\\n,B', "gc+jit", "1h30m", "01:02:03.5", "cpu=80%:10s", "event=A/B:c>1,d~e*", "1.5GiB", "a=b",
             "Shop.Cart`1[System.Int32]+<Total>d__3\nMoveNext\ninstance void  (!0,class System.String[],int32&)"]
    for number, line in enumerate(lines):
        place("provider_specs", str(number)).write_text(line)
    for file in [*TOP.glob("profiles/*.ini"), *TOP.glob("tracepoints/*.ini")]:
        text = file.read_text().replace("/", "")
        place("profiles", file.name).write_text(text)
        place("profiles", file.name + "16").write_bytes(text.encode("utf-16"))


traces()
assemblies()
method_bodies()
libraries()
messages()
texts()
