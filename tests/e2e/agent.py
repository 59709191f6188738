"""Run the agent, and add up what it has pushed."""

import os
import re
import signal
import subprocess

from harness import DNTRACE, Process, has, tool

DIRECT = {"no_proxy": "127.0.0.1", "NO_PROXY": "127.0.0.1"}


class Agent(Process):
    def __init__(self, *arguments, env=None, wrapper=(), program=DNTRACE):
        super().__init__(
            [*wrapper, program, "agent", "--interval", "1s", *arguments],
            {**DIRECT, **(env or {})},
            stdin=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
        )
        self.log = ""
        self.read_until("Sending profiles")

    def read_until(self, text):
        with self.deadline():
            while text not in self.log:
                line = self.process.stderr.readline()
                assert line, self.log
                self.log += line

    def stop(self, status=0, pid=None):
        os.kill(pid or self.pid, signal.SIGTERM)
        with self.deadline():
            self.log += self.process.stderr.read()
            self.process.wait()
        assert self.process.returncode == status, self.log
        return [
            int(number.replace(",", ""))
            for number in re.findall(r"delivered: ([\d,]+)\. Dropped: ([\d,]+)", self.log)[-1]
        ]


def total(pushes, method):
    return sum(values[-1] for push in pushes for stack, values in push.samples if has(stack, method))


def make_certificate(path, name="IP:127.0.0.1"):
    """Writes a key and a certificate that it has signed itself."""
    command = [tool("openssl"), "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=test"]
    subprocess.run(
        [*command, "-addext", f"subjectAltName={name}", "-keyout", path, "-out", path], check=True, capture_output=True
    )
    return path
