"""Run tests/apps/Probed, and `dntrace instrument`."""

import json
import signal
import subprocess

from harness import APPS, DNTRACE, Process

COMMANDS = {10: ["dotnet", APPS / "Probed/Probed.dll"], 8: [APPS / "Probed8/Probed"]}


def by_name(results):
    """Returns the methods of the JSON by their bare names."""
    return {method["name"].split("(")[0].rsplit(".")[-1]: method for method in results["methods"]}


class Instrument(Process):
    """The constructor returns once the probes are in place."""

    def __init__(self, pid, *arguments):
        command = [DNTRACE, "instrument", "--json", *(["-p", pid] if pid else []), *arguments]
        super().__init__(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        self.log = ""
        while "Timing" not in self.log:
            with self.deadline():
                line = self.process.stderr.readline()
            assert line, self.log
            self.log += line

    def wait(self):
        with self.deadline():
            output, log = self.process.communicate()
        self.log += log
        assert self.process.returncode == 0, self.log
        self.results = json.loads(output)
        return by_name(self.results)

    def stop(self):
        self.process.send_signal(signal.SIGINT)
        return self.wait()
