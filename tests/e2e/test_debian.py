"""The package on Debian's own kernel, under real systemd, containerd and kubelet. on_debian.py runs in the guest."""

import json
import platform
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
import yaml

import containers
from harness import APPS, TOP, Missing, Trace, has, need_app, share, tool

pytestmark = [pytest.mark.plain, pytest.mark.full]


@pytest.fixture(scope="module")
def packages():
    if platform.machine() != "x86_64":
        raise Missing("the guest needs an x86-64 host")
    return subprocess.check_output([TOP / "build-aux/package", "deb", "static"], text=True).split()


def boot(directory, deb, *scenarios):
    """Returns the results of each scenario."""
    need_app("Lab8")
    shutil.copy(deb, directory / "dntrace.deb")
    shutil.copytree(APPS / "Lab8", directory / "lab")
    for name in "on_debian.py", "backends.py":
        shutil.copy(Path(__file__).with_name(name), directory)
    command = [TOP / "tests/guest/debian", "python3", "on_debian.py", "install", *scenarios]
    done = subprocess.run(command, cwd=directory, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return {file.stem: json.loads(file.read_text()) for file in directory.glob("out/*.json")}


@pytest.fixture(scope="module")
def machine(packages, tmp_path_factory):
    directory = tmp_path_factory.mktemp("debian")
    return {"out": directory / "out", **boot(directory, packages[0], "under_systemd", "with_few_rights")}


def assert_has_the_app(path):
    assert share(Trace(path).samples, lambda sample: has(sample.stack, "Lab.Cpu.")) > 0.5


def test_the_shipped_unit_profiles_a_confined_service_and_flushes_at_its_end(machine):
    results = machine["under_systemd"]
    assert machine["install"] == {"enabled": "disabled", "active": "inactive"}
    assert re.search(r"NoNewPrivs:\s+1\nSeccomp:\s+2", results["status"])
    assert f"Profiles delivered: {results['pushes']}. Dropped: 0." in results["log"]
    assert results["named"] >= 8 and results["kernel frames"]


def test_a_service_is_found_by_its_unit(machine):
    results = machine["under_systemd"]
    assert [entry["unit"] for entry in results["listed"]] == ["lab.service"] and results["by unit"][0] == 0
    assert_has_the_app(machine["out"] / "unit.nettrace")


def test_the_advice_works_at_each_level_of_paranoia(machine):
    results = machine["with_few_rights"]
    assert results["default"] == "3"
    for status, log in results["3"]["none"], results["3"]["perfmon"]:
        assert status == 1 and "CAP_SYS_ADMIN" in log and "CAP_PERFMON" not in log
    assert results["2"]["none"][0] == 0 and "with CAP_PERFMON" in results["2"]["none"][1]
    for status, log in results["3"]["sys_admin"], results["2"]["perfmon"], results["1"]["none"]:
        assert status == 0 and "CAP_" not in log


def test_a_lowered_limit_lowers_the_rate(machine):
    status, log = machine["with_few_rights"]["slow"]
    assert status == 0 and "perf_event_max_sample_rate" in log and "250 Hz" in log
    assert {sample.fields["Value"] for sample in Trace(machine["out"] / "slow.nettrace").samples} == {4}


def make_images(directory, static):
    home = Path(tempfile.mkdtemp(dir="/var/tmp"))  # podman refuses long paths.
    podman, context = containers.podman(home), home / "context"
    context.mkdir()
    shutil.copy(static, context)
    shutil.copy(tool("busybox"), context)
    (context / "pause").write_text('FROM scratch\nCOPY busybox /\nENTRYPOINT ["/busybox", "sleep", "1d"]\n')
    (directory / "images").mkdir()
    for name, recipe in ("pause", context / "pause"), ("dntrace", TOP / "deploy/Containerfile"):
        containers.run(*podman, "build", "--network=none", "-f", recipe, "-t", name, context)
        containers.run(*podman, "save", "-o", directory / f"images/{name}.tar", f"localhost/{name}")
    shutil.rmtree(home)


def write_pod(directory, namespace, name, spec):
    """The guest has no network plugin, and its kubelet has no secrets and cannot pull."""
    for container in spec["containers"]:
        container["imagePullPolicy"] = "Never"
        container["env"] = [entry for entry in container.get("env", []) if "secretKeyRef" not in str(entry)]
    metadata = {"namespace": namespace, "name": name}
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": {**spec, "hostNetwork": True}}
    (directory / "pods").mkdir(exist_ok=True)
    (directory / f"pods/{name}.json").write_text(json.dumps(pod))


def write_app(directory, namespace, name):
    places = {"usr": "/usr", "lib": "/lib", "lib64": "/lib64", "opt": "/opt"}
    container = {"name": "app", "image": "localhost/pause", "command": ["/opt/lab/Lab", "spin", "3600000"]}
    container["resources"] = {"limits": {"cpu": "300m"}}
    container["volumeMounts"] = [{"name": key, "mountPath": place} for key, place in {**places, "tmp": "/tmp"}.items()]
    volumes = [{"name": key, "hostPath": {"path": place}} for key, place in places.items()]
    spec = {"containers": [container], "securityContext": {"runAsUser": 1654}}
    write_pod(directory, namespace, name, {**spec, "volumes": [*volumes, {"name": "tmp", "emptyDir": {}}]})


@pytest.mark.parametrize("driver", ["systemd", "cgroupfs"])
def test_the_pod_of_the_daemonset_labels_what_a_real_kubelet_runs(packages, driver, tmp_path):
    make_images(tmp_path, packages[1])
    shutil.copy(tool("kubelet"), tmp_path)
    manifest = (TOP / "deploy/kubernetes/daemonset.yaml").read_text().replace("YOUR-IMAGE", "localhost/dntrace")
    manifest = manifest.replace("0.0.0.0", "127.0.0.1").replace(
        "path: /healthz", "path: /healthz\n              host: 127.0.0.1"
    )
    write_pod(tmp_path, "monitoring", "dntrace-agent", yaml.safe_load(manifest)["spec"]["template"]["spec"])
    write_app(tmp_path, "shop", "cart")
    write_app(tmp_path, "kube-system", "left-out")
    results = boot(tmp_path, packages[0], f"under_kubelet={driver}")["under_kubelet"]
    ids = {(entry["namespace"], entry["pod"], entry["container"]): entry["container_id"] for entry in results["listed"]}
    assert ids.keys() == {("shop", "cart-node-1", "app"), ("kube-system", "left-out-node-1", "app")}
    names = "namespace", "pod", "container", "node", "container_id"
    expected = "shop", "cart-node-1", "app", "node-1", ids["shop", "cart-node-1", "app"][:12]
    assert {tuple(labels.get(name) for name in names) for labels in results["labels"]} == {expected}
    assert results["by pod"][0] == 0 and results["ambiguous"][0] == 3 and "fits 2 containers" in results["ambiguous"][1]
    assert_has_the_app(tmp_path / "out/pod.nettrace")
