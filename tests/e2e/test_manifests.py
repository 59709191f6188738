"""A real kube-apiserver, on loopback, judges the files of deploy/kubernetes."""

import json
import secrets
import socket
import subprocess
import time
from contextlib import ExitStack

import pytest

from harness import PATIENCE, TOP, Process, tool

pytestmark = [pytest.mark.plain, pytest.mark.full]
MANIFESTS = TOP / "deploy/kubernetes"


def free_ports(count):
    with ExitStack() as stack:
        return [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


@pytest.fixture(scope="module")
def kubectl(tmp_path_factory):
    home, token = tmp_path_factory.mktemp("kubernetes"), secrets.token_hex(16)
    client, peer, port = free_ports(3)
    (home / "tokens").write_text(f"{token},test,test,system:masters\n")
    subprocess.run([tool("openssl"), "genrsa", "-out", home / "key"], check=True)
    storage, peers = f"http://127.0.0.1:{client}", f"http://127.0.0.1:{peer}"
    etcd = [
        tool("etcd"),
        f"--data-dir={home}/etcd",
        f"--listen-client-urls={storage}",
        f"--advertise-client-urls={storage}",
    ]
    etcd += [
        f"--listen-peer-urls={peers}",
        f"--initial-advertise-peer-urls={peers}",
        f"--initial-cluster=default={peers}",
    ]
    server = [tool("kube-apiserver"), f"--etcd-servers={storage}", "--bind-address=127.0.0.1", f"--secure-port={port}"]
    server += [
        "--advertise-address=127.0.0.1",
        "--endpoint-reconciler-type=none",
        f"--cert-dir={home}",
        f"--token-auth-file={home}/tokens",
    ]
    server += [f"--service-account-key-file={home}/key", f"--service-account-signing-key-file={home}/key"]
    server += ["--service-account-issuer=test", "--disable-admission-plugins=ServiceAccount"]

    def run(*arguments, text=None):
        options = [
            f"--server=https://127.0.0.1:{port}",
            f"--token={token}",
            f"--certificate-authority={home}/apiserver.crt",
        ]
        variables = {"HOME": str(home)}
        command = [tool("kubectl"), *options, *arguments]
        return subprocess.run(command, input=text, capture_output=True, text=True, env=variables, timeout=PATIENCE)

    with Process(etcd, stderr=subprocess.DEVNULL), Process(server, stderr=subprocess.DEVNULL):
        deadline = time.monotonic() + PATIENCE
        while run("get", "namespace", "default").returncode:
            assert time.monotonic() < deadline, "the API server did not start"
            time.sleep(0.5)
        yield run


def apply(kubectl, text):
    return kubectl("apply", "--validate=strict", "--warnings-as-errors", "-f", "-", text=text)


@pytest.mark.parametrize("name", ["daemonset.yaml", "sidecar.yaml"])
def test_a_manifest_is_accepted_and_a_misspelt_one_is_not(kubectl, name):
    text = (MANIFESTS / name).read_text()
    assert "unknown field" in apply(kubectl, text.replace("readOnlyRootFilesystem", "readOnlyRoot")).stderr
    result = apply(kubectl, text)
    assert result.returncode == 0, result.stderr


def test_the_debug_profile_gives_its_capabilities(kubectl):
    assert kubectl("run", "debugged", "--image=app").returncode == 0
    options = ["--target=debugged", "--image=dntrace", "--profile=general", f"--custom={MANIFESTS}/debug.yaml"]
    result = kubectl("debug", "debugged", *options, "--", "/dntrace", "ps")
    assert result.returncode == 0, result.stderr
    (container,) = json.loads(kubectl("get", "pod", "debugged", "-o", "json").stdout)["spec"]["ephemeralContainers"]
    assert "PERFMON" in container["securityContext"]["capabilities"]["add"]
