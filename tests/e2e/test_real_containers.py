"""A service in a locked-down container of runc, crun or podman, recorded from the host and from a sidecar."""

import json
import secrets
import shutil
import subprocess
import tempfile
import uuid
from pathlib import Path

import pytest

import containers
import sources
from agent import Agent, total
from backends import Backend
from harness import PATIENCE, TOP, App, Process, Recorder, Trace, dntrace, fails
from own_cgroup import new_cgroup
from probes import Instrument
from tiers import in_full

REQUESTS = ["/score"] * 30 + ["/delay/30"] * 5


@pytest.fixture(scope="module")
def static():
    return Path(subprocess.check_output([TOP / "build-aux/package", "static"], text=True).strip())


def assert_is_explained(trace):
    routes = {route["name"]: route for route in trace.report("requests")["routes"]}
    assert (routes["GET /score"]["count"], routes["GET /delay/{ms}"]["count"]) == (30, 5)
    hottest = trace.report("lines", "--route", "GET /score")["rows"][0]
    assert "Faults.Score" in hottest["name"] and sources.place(hottest) == sources.marks("hot", "Orders")["Score"]
    assert "cpu-throttling" in [finding["kind"] for finding in trace.report()["findings"]]


@pytest.mark.parametrize("engine", ["runc", "podman"])
def test_a_container_is_found_by_name_and_explained(engine, path):
    with containers.start(engine) as container:
        container.load(REQUESTS[-7:])
        (listed,) = [
            entry for entry in json.loads(dntrace("ps", "--json").stdout) if entry["pid"] == container.host_pid
        ]
        assert (listed["container"], listed["namespace_pid"]) == (container.name, 1)
        with Recorder(None, path, "--container", container.name, "--profile", "requests") as recorder:
            container.load(REQUESTS)
            trace = recorder.stop()
    assert {event.pid for event in trace.samples} == {container.host_pid}
    assert_is_explained(trace)


@pytest.mark.parametrize("engine", ["podman", in_full("runc")])
def test_every_verb_takes_a_container(engine, path):
    with containers.start(engine) as container, Backend().start() as server:
        short = container.id[:12] if engine == "podman" else container.name
        assert f"[container {container.name}" in dntrace("ps").stdout
        assert "Program" in dntrace("stacks", "--container", short).stdout
        for verb, *options in ["heap"], ["collect", "--duration", "200ms"]:
            assert dntrace(verb, "--container", short, "-o", path, *options).returncode == 0
        assert dntrace("collect-linux", "--cgroup", short, "-o", path, "--duration", "200ms").returncode == 0
        fails(dntrace("stacks", "--container", f"{container.name}-other"), 3, "is running")
        with Agent("--pyroscope", server.url, "--container", short) as agent:
            agent.read_until("Following process")
            container.load(["/score"] * 10)
            agent.stop()
    assert total(server.named("process_cpu"), "Faults.Score") > 0
    assert server.pushes[0].labels["container_name"] == container.name


@pytest.mark.plain
def test_a_sidecar_that_shares_only_pids_and_tmp(static, path):
    arguments = ["collect-linux", "-n", "Orders", "--profile", "requests", "-o", "/tmp/trace"]
    with containers.start("runc") as container:
        container.load(REQUESTS[-7:])
        with Process(
            containers.sidecar(container, static, arguments), stdin=subprocess.DEVNULL, stderr=subprocess.PIPE
        ) as runc:
            with runc.deadline():
                assert any("Recording to" in line for line in runc.process.stderr)
            container.load(REQUESTS)
            runc.process.terminate()
            assert runc.process.wait(PATIENCE) == 0
        shutil.copy(container.home / "tmp/trace", path)
    assert_is_explained(Trace(path))


@pytest.mark.plain
def test_the_recipe_makes_an_image_of_one_file(static):
    with tempfile.TemporaryDirectory(dir="/var/tmp") as directory:
        podman, context = containers.podman(Path(directory)), Path(directory) / "context"
        context.mkdir()
        shutil.copy(static, context)
        containers.run(*podman, "build", "--network=none", "-f", TOP / "deploy/Containerfile", "-t", "image", context)
        version = containers.run(*podman, "run", "--rm", "--network=none", *containers.LIMITS, "image", "--version")
        assert version.startswith("dntrace ")
        assert containers.run(*podman, "image", "diff", "image") == "A /dntrace"


@pytest.mark.parametrize("engine", ["runc", "podman"])
def test_a_method_is_instrumented_under_a_read_only_root(engine):
    with containers.start(engine) as container:
        container.load(["/score"])
        with Instrument(None, "--container", container.name, "Faults.Score") as run:
            container.load(["/score"] * 7)
            assert run.stop()["Score"]["calls"] == 7


def test_a_container_without_an_executable_mount_says_what_it_needs():
    with containers.start("runc", ["noexec"]) as container:
        container.load(["/score"])
        fails(dntrace("instrument", "--container", container.name, "Faults.Score"), 2, "writable and without noexec")
        container.load(["/score"])


@pytest.mark.parametrize(
    "layout", ["kubepods/pod{uid}/crio-{id}", "kubepods.slice/kubepods-pod{uid_}.slice/crio-{id}.scope"]
)
def test_the_cgroups_of_cri_o_give_the_labels_of_a_pod(layout):
    """The kubelet's link is made in a /var/log that only the agent sees. test_debian.py has a real kubelet."""
    uid, container_id = str(uuid.uuid4()), secrets.token_hex(32)
    link = f"/var/log/containers/cart-0_shop_app-{container_id}.log"
    script = f'mount -t tmpfs none /var/log && mkdir /var/log/containers && touch {link} && exec "$@"'
    with new_cgroup() as members, App() as app, Backend().start() as server:
        cgroup = members.parent / layout.format(uid=uid, uid_=uid.replace("-", "_"), id=container_id)
        cgroup.mkdir(parents=True)
        try:
            (cgroup / "cgroup.procs").write_text(str(app.pid))
            wrapper = ["unshare", "--mount", "sh", "-c", script, "sh"]
            with Agent("--pyroscope", server.url, "-p", app.pid, wrapper=wrapper, env={"NODE_NAME": "n1"}) as agent:
                app.run("split 300")
                agent.stop()
        finally:
            members.write_text(str(app.pid))
            for directory in cgroup, cgroup.parent, cgroup.parents[1]:
                directory.rmdir()
    labels = [server.pushes[0].labels[name] for name in ("namespace", "pod", "container", "node", "container_id")]
    assert labels == ["shop", "cart-0", "app", "n1", container_id[:12]]
