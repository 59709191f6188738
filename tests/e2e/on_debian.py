"""Only for the guest with Debian's kernel and systemd: it installs packages, and changes sysctls.

test_debian.py puts the files into the current directory. Each scenario's results go to out/NAME.json.
"""

import json
import shutil
import subprocess
import sys
import time
from pathlib import Path

from backends import Backend

LAB = ["/opt/lab/Lab", "spin", "3600000"]
NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]


def attempt(*command):
    done = subprocess.run(command, capture_output=True, text=True)
    return [done.returncode, done.stdout + done.stderr]


def run(*command):
    status, output = attempt(*command)
    assert status == 0, (command, output)
    return output


def wait_until(condition):
    deadline = time.monotonic() + 200
    while not (result := condition()):
        assert time.monotonic() < deadline, run("journalctl", "-n", "30", "--output=cat")
        time.sleep(1)
    return result


def listed():
    return json.loads(subprocess.check_output(["dntrace", "ps", "--json"]))


def has_our_code(push):
    return any("Lab.Cpu." in name for stack, _ in push.samples for name in stack)


def install():
    run("dpkg", "--install", "dntrace.deb")
    shutil.copytree("lab", "/opt/lab")
    return {state: attempt("systemctl", f"is-{state}", "dntrace-agent")[1].strip() for state in ("enabled", "active")}


def under_systemd():
    def log():
        return run("journalctl", "--unit=dntrace-agent", "--output=cat")

    run("systemd-run", "--unit=lab", "--property=DynamicUser=yes", "--property=PrivateTmp=yes", *LAB)
    results = {"listed": wait_until(listed)}
    with Backend() as server:
        Path("/etc/dntrace").mkdir()
        Path("/etc/dntrace/agent.env").write_text(f"OPTIONS=--pyroscope {server.url} --interval 2s\n")
        run("systemctl", "start", "dntrace-agent")
        wait_until(lambda: "Cannot deliver" in log())
        pid = run("systemctl", "show", "--property=MainPID", "--value", "dntrace-agent").strip()
        results["status"] = Path(f"/proc/{pid}/status").read_text()
        # By now the agent waits many seconds between its tries, so only the flush can bring what it has queued.
        time.sleep(18)
        server.start()
        run("systemctl", "stop", "dntrace-agent")
    cpu = server.named("process_cpu")
    results |= {"log": log(), "pushes": len(server.pushes), "named": sum(map(has_our_code, cpu))}
    results["kernel frames"] = any(
        name.startswith("vmlinux!") and "0x" not in name for push in cpu for stack, _ in push.samples for name in stack
    )
    results["by unit"] = attempt(
        "dntrace", "collect-linux", "--unit", "lab", "--duration", "5s", "-o", "out/unit.nettrace"
    )
    run("systemctl", "stop", "lab")
    return results


def with_few_rights():
    def record(capability=None):
        rights = [f"--inh-caps=+{capability}", f"--ambient-caps=+{capability}"] if capability else []
        return attempt(
            *NOBODY, *rights, "dntrace", "collect-linux", "-p", str(app.pid), "--duration", "500ms", "-o", "/tmp/t"
        )

    paranoid = Path("/proc/sys/kernel/perf_event_paranoid")
    results = {"default": paranoid.read_text().strip()}
    with subprocess.Popen([*NOBODY, *LAB]) as app:
        wait_until(listed)
        results["3"] = {"none": record(), "perfmon": record("perfmon"), "sys_admin": record("sys_admin")}
        paranoid.write_text("2")
        results["2"] = {"none": record(), "perfmon": record("perfmon")}
        paranoid.write_text("1")
        results["1"] = {"none": record()}
        Path("/proc/sys/kernel/perf_event_max_sample_rate").write_text("500")
        results["slow"] = attempt(
            "dntrace", "collect-linux", "-p", str(app.pid), "--duration", "4s", "-o", "out/slow.nettrace"
        )
        app.kill()
    return results


def under_kubelet(driver):
    """A kubelet without an API server runs the app, and the DaemonSet's pod, from files."""
    Path("/proc/sys/kernel/perf_event_paranoid").write_text("2")
    Path("/etc/hosts").write_text("127.0.0.1 localhost\n")
    Path("/etc/resolv.conf").write_text("")
    Path("/etc/containerd/config.toml").write_text(
        'version = 2\n[plugins."io.containerd.grpc.v1.cri"]\nsandbox_image = "localhost/pause:latest"\n'
        '[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]\nruntime_type = "io.containerd.runc.v2"\n'
        f'options = {{ SystemdCgroup = {json.dumps(driver == "systemd")} }}\n'
    )
    run("systemctl", "restart", "containerd")
    for image in Path("images").iterdir():
        run("ctr", "--namespace=k8s.io", "images", "import", str(image))
    settings = {"apiVersion": "kubelet.config.k8s.io/v1beta1", "kind": "KubeletConfiguration", "cgroupDriver": driver}
    settings |= {"staticPodPath": "/run/pods", "enableServer": False, "authorization": {"mode": "AlwaysAllow"}}
    settings |= {"authentication": {"webhook": {"enabled": False}}, "resolvConf": "", "makeIPTablesUtilChains": False}
    Path("kubelet.json").write_text(json.dumps(settings))
    with Backend().start() as server:
        Path("/run/pods").mkdir()
        for pod in Path("pods").iterdir():
            Path("/run/pods", pod.name).write_text(pod.read_text().replace("YOUR-URL", server.url))
        # The kubelet wants an address that is not on loopback. The guest has no network card.
        run("ip", "link", "add", "own", "type", "bridge")
        run("ip", "address", "add", "192.0.2.1/32", "dev", "own")
        run(
            "systemd-run",
            "--unit=kubelet",
            "/mnt/kubelet",
            "--config=/mnt/kubelet.json",
            "--hostname-override=node-1",
            "--node-ip=192.0.2.1",
        )
        try:
            wait_until(lambda: len(listed()) == 2 and sum(map(has_our_code, server.pushes)) > 1)
        finally:
            Path("out/agent.log").write_text(
                "".join(log.read_text() for log in Path("/var/log/containers").glob("dntrace*"))
            )
        results = {"listed": listed(), "labels": [push.labels for push in server.pushes]}
        results["by pod"] = attempt(
            "dntrace", "collect-linux", "--pod", "shop/cart-node-1", "--duration", "5s", "-o", "out/pod.nettrace"
        )
        results["ambiguous"] = attempt("dntrace", "stacks", "--container", "app")
    return results


if __name__ == "__main__":
    for argument in sys.argv[1:]:
        name, *arguments = argument.split("=")
        Path(f"out/{name}.json").write_text(json.dumps(globals()[name](*arguments)))
