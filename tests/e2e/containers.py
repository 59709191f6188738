"""Run the downstream service of tests/apps/Orders in a real container, with runc, crun or podman.

The root is an empty directory, in which the machine's libraries and the app are mounted read-only.
"""

import json
import os
import secrets
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import orders
from harness import APPS, PATIENCE, Process, need_app, tool, wait_until

USER = 1654
FIRST_HOST_ID = 200000
DOTNET = Path(tool("dotnet")).resolve().parent
COMMAND = ["/dotnet/dotnet", "/app/Orders.dll"]
# By default podman raises these, which a root without CAP_SYS_RESOURCE may not do.
LIMITS = ["--ulimit=nofile=1024:1024", "--ulimit=nproc=1024:1024"]


def run(*command, **options):
    done = subprocess.run([*map(str, command)], capture_output=True, text=True, timeout=PATIENCE, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


class Contained(orders.Server):
    """It has a `name`, the `id` by which the runtime knows it, and the `host_pid` of its process."""

    def __init__(self, command, name):
        Process.__init__(self, command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE)
        self.name = self.id = name
        with self.deadline():
            self.url = self.process.stdout.readline().strip()
        assert self.url, "the container has died"


def make_root(home):
    """Returns the mounts, as their sources by their destinations."""
    need_app("Orders")
    shutil.copytree(APPS / "Orders", home / "app")
    mounts = {"/usr": "/usr", "/dotnet": DOTNET, "/app": home / "app"}
    for name in *mounts, "/proc", "/dev", "/sys/fs/cgroup", "/run", "/tmp", "/etc", "/var/tmp":
        Path(f"{home}/root{name}").mkdir(parents=True)
    for name in "lib", "lib64":
        (home / "root" / name).symlink_to(f"usr/{name}")
    (home / "tmp").mkdir()
    for place in "tmp", "root/tmp":
        (home / place).chmod(0o1777)
    run("chown", "-R", f"{FIRST_HOST_ID}:{FIRST_HOST_ID}", home / "root")
    return mounts


def write_bundle(bundle, root, command, mounts, linux, writable_options=()):
    writable = ["rw", *writable_options]
    binds = [
        {"destination": place, "source": str(source), "options": ["rbind", *(writable if place == "/tmp" else ["ro"])]}
        for place, source in mounts.items()
    ]
    own = [
        {"destination": "/proc", "type": "proc", "source": "proc"},
        {"destination": "/dev", "type": "tmpfs", "source": "tmpfs", "options": writable},
    ]
    if "resources" in linux:
        own.append({"destination": "/sys/fs/cgroup", "type": "cgroup", "source": "cgroup", "options": ["ro"]})
    ids = [{"containerID": 0, "hostID": FIRST_HOST_ID, "size": 65536}]
    config = {
        "ociVersion": "1.0.2",
        "process": {
            "user": {"uid": USER, "gid": USER},
            "args": command,
            "cwd": "/tmp",
            "env": ["PATH=/"],
            "noNewPrivileges": True,
        },
        "root": {"path": str(root), "readonly": True},
        "mounts": own + binds,
        "linux": {"uidMappings": ids, "gidMappings": ids, **linux},
    }
    bundle.mkdir()
    (bundle / "config.json").write_text(json.dumps(config))


@contextmanager
def with_runtime(engine, home, name, mounts, writable_options):
    namespaces = [{"type": kind} for kind in ("pid", "mount", "user", "ipc", "uts")]
    linux = {"namespaces": namespaces, "resources": {"cpu": {"quota": 50000, "period": 100000}}}
    write_bundle(home / "bundle", home / "root", COMMAND, {**mounts, "/tmp": home / "tmp"}, linux, writable_options)
    try:
        with Contained([tool(engine), "run", "--bundle", home / "bundle", name], name) as container:
            container.host_pid = json.loads(run(engine, "state", name))["pid"]
            yield container
    finally:
        subprocess.run([engine, "delete", "--force", name], timeout=PATIENCE)


def podman(home):
    """Returns the command, with storage of the test's own."""
    places = ["--root", home / "storage", "--runroot", home / "run", "--tmpdir", home / "libpod"]
    return [
        tool("podman"),
        *places,
        "--storage-driver=vfs",
        "--cgroup-manager=cgroupfs",
        "--events-backend=none",
        "--runtime=runc",
    ]


@contextmanager
def with_podman(home, name, mounts):
    options = [
        "--network=host",
        "--read-only",
        f"--user={USER}:{USER}",
        f"--uidmap=0:{FIRST_HOST_ID}:65536",
        "--cpus=0.5",
    ]
    options += [f"--volume={source}:{place}:ro" for place, source in mounts.items()]
    options += [*LIMITS, "--http-proxy=false", f"--name={name}", "--rootfs", home / "root"]
    try:
        with Contained([*podman(home), "run", *options, *COMMAND], name) as container:
            container.id, pid = run(*podman(home), "inspect", "--format={{.Id}} {{.State.Pid}}", name).split()
            container.host_pid = int(pid)
            yield container
    finally:
        run(*podman(home), "rm", "--force", "--ignore", "--time=0", name)
        # conmon outlives the container, and then runs a podman of its own that writes to the storage.
        wait_until(lambda: subprocess.run(["pgrep", "-f", home], capture_output=True).returncode, "conmon has ended")


@contextmanager
def start(engine, writable_options=()):
    """The container has its own pid, mount and user namespaces, a read-only root, a user and half a CPU."""
    with tempfile.TemporaryDirectory(dir="/var/tmp") as directory:
        home, name = Path(directory), f"dntrace-test-{secrets.token_hex(4)}"
        home.chmod(0o755)
        mounts = make_root(home)
        started = (
            with_podman(home, name, mounts)
            if engine == "podman"
            else with_runtime(engine, home, name, mounts, writable_options)
        )
        with started as container:
            container.home = home
            yield container


def sidecar(container, program, arguments):
    """Returns a command that runs the static `program` in an empty container, with the other's pids, users and /tmp."""
    root, name = container.home / "sidecar-root", f"{container.name}-sidecar"
    for place in "proc", "dev", "tmp":
        (root / place).mkdir(parents=True)
    shutil.copy(program, root / "dntrace")
    shared = [{"type": kind, "path": f"/proc/{container.host_pid}/ns/{kind}"} for kind in ("pid", "user")]
    linux = {"namespaces": [*shared, {"type": "mount"}]}
    write_bundle(container.home / "sidecar", root, ["/dntrace", *arguments], {"/tmp": container.home / "tmp"}, linux)
    return [tool("runc"), "run", "--bundle", os.fspath(container.home / "sidecar"), name]
