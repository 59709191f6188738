"""Run tests/apps/Orders with a real PostgreSQL and its downstream service, and put it under load."""

import glob
import http.client
import json
import os
import secrets
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

from harness import APPS, NOBODY, PATIENCE, Process, Recorder, need_app, wait_until

# The build, and the installation of .NET, for each major version.
RUNTIMES = {8: ("Orders8", "Waiter/dotnet/8"), 10: ("Orders", None), 11: ("Orders", "Waiter/dotnet/11")}


def postgres_program(name):
    found = sorted(glob.glob(f"/usr/lib/postgresql/*/bin/{name}")) or [shutil.which(name)]
    assert found[-1], "PostgreSQL is not installed"
    return found[-1]


@contextmanager
def postgres():
    """Gives the connection string of a new server on a loopback port."""
    with tempfile.TemporaryDirectory() as directory, socket.socket() as unused:
        os.chown(directory, NOBODY["user"], NOBODY["group"])
        subprocess.run([postgres_program("initdb"), "--no-sync", "-U", "test", "-A", "trust", directory], check=True,
                       stdout=subprocess.DEVNULL, cwd="/", timeout=PATIENCE, **NOBODY)
        unused.bind(("127.0.0.1", 0))
        port = unused.getsockname()[1]
        unused.close()
        command = [postgres_program("postgres"), "-D", directory, "-h", "127.0.0.1", "-p", port, "-k", directory, "-F"]
        with Process(command, stderr=subprocess.DEVNULL, cwd="/", **NOBODY) as server:
            server.timer.cancel()
            ready = [postgres_program("pg_isready"), "-q", "-h", "127.0.0.1", "-p", str(port)]
            wait_until(lambda: subprocess.run(ready, timeout=PATIENCE).returncode == 0, "PostgreSQL is ready")
            try:
                yield f"Host=127.0.0.1;Port={port};Username=test;Database=orders"
            finally:
                server.process.send_signal(signal.SIGQUIT)
                server.process.wait(PATIENCE)


class Server(Process):
    """Without arguments it is the downstream service. Otherwise they are the database and that service's address."""

    def __init__(self, *arguments, major=10, env=None):
        build, installation = RUNTIMES[major]
        need_app(build)
        self.major = major
        variables = {"DOTNET_ROOT": str(APPS / installation)} if installation else {}
        super().__init__([APPS / build / "Orders", *arguments], {**variables, **(env or {})}, stdout=subprocess.PIPE)
        with self.deadline():
            self.url = self.process.stdout.readline().strip()
        assert self.url, "the service has died"

    def connect(self):
        return closing(http.client.HTTPConnection(self.url.removeprefix("http://"), timeout=PATIENCE))

    @staticmethod
    def send(connection, path, logged=True, last=False):
        """Returns the status, the body and the trace id.

        Hosting writes a request's stop event after the response has gone, but before it reads the next request or
        closes the connection. So the `last` request of a connection waits for the service to close it.
        """
        trace_id = secrets.token_hex(16)
        headers = {"traceparent": f"00-{trace_id}-{'1' * 16}-00"} if logged else {}
        connection.request("GET", path, headers={**headers, "Connection": "close"} if last else headers)
        with connection.sock.dup() as kept_open:
            response = connection.getresponse()
            body = response.read().decode()
            if last:
                assert kept_open.recv(1) == b""
        return response.status, body, trace_id

    def get(self, path, logged=True):
        with self.connect() as connection:
            return self.send(connection, path, logged, last=True)

    def load(self, paths, clients=1):
        """Gets the paths, which the clients take in turns. Returns the path of each trace id."""
        def client(own):
            with self.connect() as connection:
                answers = [(self.send(connection, path, last=i == len(own)), path) for i, path in enumerate(own, 1)]
            assert {status for (status, _, _), _ in answers} <= {200}, answers
            return {trace_id: path for (_, _, trace_id), path in answers}

        with ThreadPoolExecutor(clients) as pool:
            parts = pool.map(client, [paths[i::clients] for i in range(clients)])
            return {trace_id: path for part in parts for trace_id, path in part.items()}

    def warm(self, paths):
        """Runs the paths until their code is compiled, and forgets what that has logged."""
        self.load(paths, min(len(paths), 4))
        self.truth()

    def truth(self):
        """Returns what the service has logged since the last call."""
        return json.loads(self.get("/truth", logged=False)[1])


SHAPES = ["/orders/7", "/sequence", "/together", "/offload", "/consume", "/enqueue", "/synchronous",
          "/api/customers/ann/notes/3"]
HUNDREDS = ["/hundred/in-turn", "/hundred/at-once"]
MARKS = [f"/marked/{mark}" for mark in range(4)]


def record_shapes(server, path, rounds, *options, scale=1):
    """Records requests of every shape. Returns the log, the service's truth, and the path of each trace id.

    With a `scale`, as under emulation, every step takes that many times as long, and there is one client.
    """
    paths = (SHAPES + MARKS) * 3 + HUNDREDS
    server.warm(paths)
    with Recorder(server.pid, path, "--profile", "requests", *options) as recorder:
        # The first events make the process compile the code that writes them.
        server.load(["/ping"] * 3 + ["/orders/1"] * 3)
        time.sleep(1)
        server.load([f"/scale/{scale}"])
        sent = server.load(paths * rounds, 3 if scale == 1 else 1)
        truth = server.truth()
        return {"log": recorder.stop().log, "truth": truth, "paths": sent, "scale": scale}
