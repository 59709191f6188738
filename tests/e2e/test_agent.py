"""The agent, against a loopback server that enforces the real ones' rules."""

import base64
import os
import re
import socket
import subprocess
import time
import urllib.request
from collections import Counter
from pathlib import Path

import pytest

import scenarios
from agent import DIRECT, Agent, make_certificate, total
from backends import Backend
from harness import CASES, LAB, App, Process, dntrace, fails, figure, has, share, tool, wait_until
from tiers import in_full

SECRET = "s3cret-w0rd"


def top(*files):
    table = subprocess.check_output([tool("go"), "tool", "pprof", "-top", *files], text=True, stderr=subprocess.DEVNULL)
    return table.split("cum%\n")[1].splitlines()[0]


@pytest.mark.parametrize("kind, variant", [("pyroscope", "net10"), ("parca", "net8")])
@pytest.mark.plain
def test_every_kind_of_profile_arrives_with_its_labels(kind, variant, tmp_path):
    with Backend(kind).start() as server, App(variant, env={"OTEL_SERVICE_NAME": "check\x1bout"}) as app:
        app.warm("split 100")
        app.run("waits")
        with Agent(f"--{kind}", server.url + "/", "-p", app.pid, "--allocations", "--label", "region=wést", "--tenant", "blue") as agent:
            cpu_ms = app.run("split 3000")["cpu_ms"]
            for command in "hold 1 2500", "throw 5", "throw 5", "deep 2":
                app.run(command)
            assert agent.stop() == [len(server.pushes), 0]
    for push in server.pushes:
        assert (push.labels["region"], push.labels["host"], push.headers["X-Scope-OrgID"]) == ("wést", socket.gethostname(), "blue")
        assert re.fullmatch(r"check\S+out", push.labels["service_name"]) and "\x1b" not in push.labels["service_name"]
        assert push.labels["runtime_version"].startswith(variant[3:] + ".")
    cpu, off_cpu = server.named("process_cpu"), server.named("off_cpu" if kind == "pyroscope" else "parca_agent")
    assert (cpu[0].types[-1], cpu[0].period_type) == (("cpu", "nanoseconds"),) * 2
    assert (off_cpu[0].types, off_cpu[0].period_type) == {"pyroscope": ([("off_cpu", "nanoseconds")], ("", "")),
                                                          "parca": ([("wallclock", "nanoseconds")], ("samples", "count"))}[kind]
    assert figure("CPU", total(cpu, "Cpu.Split") / 1e6 / cpu_ms) == pytest.approx(1, abs=0.1)
    assert figure("locks", total(server.named("mutex"), "Waits.TakeLock") / 2.5e9) == pytest.approx(1, abs=0.05)
    assert figure("off-CPU", total(off_cpu, "Waits.TakeLock") / 2.5e9) == pytest.approx(1, abs=0.3)
    assert {stack[0] for push in off_cpu for stack, _ in push.samples if has(stack, "Waits.ReadPipe")} == {"[blocked: io]"}
    assert total(server.named("exceptions"), "Events.Throw") == 3 and total(server.named("memory"), "Events.Deep") >= 800_000
    for number, push in enumerate(cpu):
        (tmp_path / f"{number}.pb.gz").write_bytes(push.raw)
    assert "Lab!Lab.Cpu.Heavy(int)" in top(*tmp_path.iterdir())


@pytest.mark.plain
def test_a_profile_over_the_limits_is_split(app):
    with Backend().start() as server, Agent("--pyroscope", server.url, "-p", app.pid, "--frequency", 10_000, "--stack-size", 8192, "--interval", "1m") as agent:
        app.run("recurse 1500 200")
        cpu_ms = app.run("wander 4000")["cpu_ms"]
        agent.stop()
    parts = server.named("process_cpu")
    assert figure("parts", len(parts)) > 1 and len({part.time for part in parts}) == len({part.id for part in parts}) == len(parts)
    assert total(parts, "Mishaps.") / 1e6 > 0.7 * cpu_ms


@pytest.mark.full
def test_processes_are_followed_as_they_come_and_go(tmp_path):
    """In a pid namespace, so that it finds only the processes of this test."""
    with Agent("--output-dir", tmp_path / "out", wrapper=["unshare", "--pid", "--fork", "--kill-child", "--mount-proc"]) as agent:
        pid = int(Path(f"/proc/{agent.pid}/task/{agent.pid}/children").read_text())
        descriptors = []
        for name in "first", "../second", "":
            command = ["nsenter", "--pid", "--mount", "--target", pid, *LAB, "spin", 2500]
            subprocess.run(list(map(str, command)), env={**os.environ, "OTEL_SERVICE_NAME": name}, check=True)
            time.sleep(2)
            descriptors.append([os.readlink(fd) for fd in Path(f"/proc/{pid}/fd").iterdir()])
        agent.stop(pid=pid)
    assert agent.log.count("Following process") == 3
    assert len({sum("perf_event" in link or "socket" in link or "/proc/" in link for link in links) for links in descriptors}) == 1
    for service in "first", "____second", "Lab":
        assert "Lab.Cpu." in top(*(tmp_path / "out").glob(f"{service}.cpu.*.pb.gz"))


@pytest.mark.plain
@pytest.mark.full
def test_a_container_is_labelled(tmp_path):
    _, results = scenarios.run(scenarios.agent_in_cgroup, tmp_path, guest=True)
    comments = subprocess.check_output([tool("go"), "tool", "pprof", "-comments", next(tmp_path.glob("out/Lab.cpu.*"))], text=True)
    assert "container=0123456789ab" in comments and results["log"].count("Following process") == 1


@pytest.mark.parametrize("trouble", ["down", in_full("slow"), in_full(429), in_full(503), 401])
def test_what_was_queued_arrives_afterwards(app, trouble):
    with Backend() as server:
        if trouble != "down":
            server.status = trouble
            server.start()
        app.send("split 600000")
        with Agent("--pyroscope", server.url, "-p", app.pid, env={"DNTRACE_BASIC_AUTH": f"me:{SECRET}"}) as agent:
            time.sleep(5)
            ended = time.time()
            server.status = 200
            server.wakened.set()
            if trouble == "down":
                server.start()
            agent.read_until("delivered again")
            assert agent.stop() == [len(server.pushes), 0]
    cpu = server.named("process_cpu")
    assert ended - cpu[0].time / 1e9 > 4.9
    assert all(abs(later.time - earlier.time - earlier.duration) < 5e6 for earlier, later in zip(cpu, cpu[1:])), "no gap, no repeat"
    token = base64.b64encode(f"me:{SECRET}".encode()).decode()
    assert cpu[0].headers["Authorization"] == f"Basic {token}"
    assert "Cannot deliver" in agent.log and SECRET not in agent.log and token not in agent.log and "\x1b" not in agent.log
    assert len(server.requests) - len(server.pushes) < 8, "it backs off"


def test_what_is_refused_is_dropped_and_counted(app, tmp_path):
    (tmp_path / "token").write_bytes(f"\ufeff{SECRET}\r\n".encode())
    with Backend().start() as server, Agent("--pyroscope", server.url, "-p", app.pid, "--bearer-token-file", tmp_path / "token") as agent:
        app.send("split 600000")
        server.status = 400
        agent.read_until("it answers 400: no")
        (tmp_path / "token").write_text("rotated")
        time.sleep(1.5)
        server.status = 200
        wait_until(lambda: server.pushes, "a push is taken")
        delivered, dropped = agent.stop()
    assert dropped == len(server.requests) - delivered > 0 and "were refused" in agent.log
    assert SECRET not in agent.log and server.pushes[-1].headers["Authorization"] == "Bearer rotated"


@pytest.mark.plain
@pytest.mark.full
def test_the_queue_is_bounded_and_memory_stays_flat(app):
    def resident(agent):
        return int(re.search(r"RssAnon:\s+(\d+)", Path(f"/proc/{agent.pid}/status").read_text())[1])

    with Backend() as server, Agent("--pyroscope", server.url, "-p", app.pid, "--frequency", 2000, "--queue-size", "100kB") as agent:
        app.send("wander 600000")
        sizes = [time.sleep(0.25) or resident(agent) for _ in range(80)]
        delivered, dropped = agent.stop(status=2)
    assert delivered == 0 and dropped > 20 and "found the queue full" in agent.log and "still queued at the end" in agent.log
    assert figure("growth, kB", min(sizes[-20:]) - min(sizes[20:40])) < 1000


def test_https_and_a_proxy(app, tmp_path):
    certificate = make_certificate(tmp_path / "server.pem")
    app.send("split 600000")
    options = ["-p", app.pid, "--duration", "300ms"]
    with Backend(certificate=certificate).start() as server:
        untrusted = dntrace("agent", "--pyroscope", server.url, *options, env={**os.environ, **DIRECT})
        assert untrusted.returncode == 2 and "certificate" in untrusted.stderr and not server.requests
        assert dntrace("agent", "--pyroscope", server.url, "--ca-file", certificate, *options, env={**os.environ, **DIRECT}).returncode == 0
        assert server.pushes
    with Backend() as behind, Backend().start() as proxy:
        environment = {**os.environ, "http_proxy": proxy.url, "no_proxy": "", "NO_PROXY": ""}
        assert dntrace("agent", "--pyroscope", behind.url + "/base", *options, env=environment).returncode == 0
        assert Counter(proxy.requests).keys() == {behind.url + "/base/push.v1.PusherService/Push"}


@pytest.mark.smoke
def test_a_command_gets_no_credentials_and_keep_bounds_the_directory(tmp_path):
    result = dntrace("agent", "--output-dir", tmp_path, "--interval", "1s", "--keep", 2, "--", "sh", "-c", 'env; "$@"; exit 3', "sh", *LAB, "spin", 3500,
                     env={**os.environ, "DNTRACE_BEARER_TOKEN": SECRET})
    assert result.returncode == 3 and SECRET not in result.stdout + result.stderr
    assert len(list(tmp_path.iterdir())) == 2 and share(list(tmp_path.iterdir()), lambda file: file.name.startswith("Lab.")) == 1


@pytest.mark.parametrize("options, status, text", [
    ("", 3, "exactly one of"),
    ("--pyroscope URL --parca URL", 3, "exactly one of"),
    ("--pyroscope 127.0.0.1:1", 3, "has to be http://"),
    (f"--pyroscope http://me:{SECRET}@127.0.0.1:1", 3, "holds credentials"),
    ("--pyroscope URL --label a-b=c", 3, "is no label"),
    ("--pyroscope URL --label __name__=c", 3, "is no label"),
    ("--pyroscope URL --interval 10ms", 3, "from 1s to 10m"),
    ("--pyroscope URL --basic-auth-file /dev/null", 3, "USER:PASSWORD"),
    ("--pyroscope URL --metrics 9464", 3, "an address and a port"),
    ("--pyroscope URL --slower-than 1s", 3, "goes with OTLP"),
    ("--pyroscope URL --namespace shop", 3, "of the machine or of a cgroup"),
    ("--output-dir /dev/null", 2, "cannot write to"),
])
def test_bad_options(app, options, status, text):
    with Backend() as server:
        result = dntrace("agent", "-p", app.pid, "--duration", "10ms", *options.replace("URL", server.url).split())
    fails(result, status, text)
    assert SECRET not in result.stderr


@pytest.mark.full
def test_old_names_are_forgotten_and_new_ones_still_arrive():
    with Backend("pyroscope").start() as server, Process([*CASES, "new-names"], stdout=subprocess.PIPE) as app:
        app.process.stdout.readline()
        with Agent("--pyroscope", server.url, "-p", app.pid, "--frequency", 4000) as agent:
            agent.read_until("Attaching again")
            before = len(server.pushes)
            wait_until(lambda: total(server.pushes[before + 4:], "Named") > 0, "names arrive again")
            agent.stop()
    assert agent.log.count("Following process") >= 2


def test_a_series_that_is_answered_429_holds_up_no_other():
    with Backend().start() as server, App(env={"OTEL_SERVICE_NAME": "limited"}) as limited, App(env={"OTEL_SERVICE_NAME": "free"}) as free:
        server.limited_service = "limited"
        limited.send("split 600000")
        free.send("split 600000")
        with Agent("--pyroscope", server.url, "-p", limited.pid, "-p", free.pid) as agent:
            wait_until(lambda: len(server.named("process_cpu")) >= 3, "the other series has arrived")
            assert {push.labels["service_name"] for push in server.pushes} == {"free"}
            server.limited_service = None
            assert agent.stop() == [len(server.pushes), 0]
    assert sum(push.labels["service_name"] == "limited" for push in server.named("process_cpu")) >= 3


@pytest.mark.parametrize("kind", ["parca", "pyroscope"])
def test_a_web_page_is_no_delivery(app, kind):
    with Backend(kind).start() as server, Agent(f"--{kind}", server.url, "-p", app.pid) as agent:
        server.status = "page"
        app.send("split 600000")
        agent.read_until("web page")
        server.status = 200
        assert agent.stop() == [len(server.pushes), 0]


def test_health_and_drop_counts_are_served(app):
    def get(page):
        return urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"http://{address}/{page}", timeout=10).read().decode()

    def value(name):
        return int(dict(line.rsplit(" ", 1) for line in get("metrics").splitlines())[f"dntrace_{name}"])

    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unused.getsockname()[1]}"
    app.send("split 600000")
    with Backend().start() as server, Agent("--pyroscope", server.url, "-p", app.pid, "--metrics", address) as agent:
        wait_until(lambda: value("uploads_delivered_total"), "a delivery is counted")
        server.status = 400
        wait_until(lambda: value('uploads_dropped_total{cause="refused"}'), "a drop is counted")
        assert (get("healthz"), value("healthy"), value("processes"), value("lost_events_total")) == ("ok\n", 1, 1, 0)
        fails(dntrace("agent", "--pyroscope", server.url, "-p", app.pid, "--metrics", address), 1, "cannot listen")
        agent.stop()
