"""A server on loopback that holds pushes to the rules of Pyroscope or Parca, as their sources have them."""

import base64
import gzip
import json
import re
import socket
import ssl
import threading
import time
import uuid
from collections import defaultdict, namedtuple
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

Push = namedtuple("Push", "labels types period_type time duration samples raw headers id")


def varint(data, at):
    value = shift = 0
    while True:
        value |= (data[at] & 0x7F) << shift
        at, shift = at + 1, shift + 7
        if data[at - 1] < 0x80:
            return value, at


def message(data):
    fields, at = defaultdict(list), 0
    while at < len(data):
        key, at = varint(data, at)
        value, at = varint(data, at)
        assert key & 7 in (0, 2), "wire type"
        if key & 7 == 2:
            value, at = data[at:at + value], at + value
        fields[key >> 3].append(value)
    return fields


def numbers(items):
    result = []
    for item in items:
        at = 0
        while isinstance(item, bytes) and at < len(item):
            value, at = varint(item, at)
            result.append(value)
        result += [item] if isinstance(item, int) else []
    return result


def check_profile(raw, labels, headers, identity):
    """Both servers' rules at once, the stricter where they differ."""
    data = gzip.decompress(raw)
    profile = message(data)
    strings = [text.decode() for text in profile[6]]
    assert strings[0] == "" and len(data) < 2 << 20 and 0 < len(profile[2]) <= 16_000
    tables = {field: [message(entry) for entry in profile[field]] for field in (3, 4, 5)}
    for table in tables.values():
        assert [entry[1][0] for entry in table] == list(range(1, len(table) + 1)), "ids run from 1"

    def kind(entry):
        return tuple(strings[message(entry)[field][0]] for field in (1, 2))

    types = [kind(entry) for entry in profile[1]]
    assert all(re.fullmatch(r"[A-Za-z_]\w*", word) for pair in types for word in pair)
    assert -3600 < profile[9][0] / 1e9 - time.time() < 600 and profile[10][0] > 0
    names = [strings[tables[5][message(location[4][0])[1][0] - 1][2][0]] for location in tables[4]]
    samples = []
    for entry in map(message, profile[2]):
        ids, values = numbers(entry[1]), numbers(entry[2])
        assert 0 < len(ids) <= 1000 and 0 not in ids and len(values) == len(types) and len(entry[3]) <= 100
        samples.append(([names[i - 1] for i in ids], values))
    pairs = {label["name"]: label["value"] for label in labels}
    assert len(pairs) == len(labels) <= 30 and pairs["__name__"] and pairs["service_name"]
    assert all(re.fullmatch(r"[A-Za-z_]\w*", name) and 0 < len(value.encode()) <= 2048 for name, value in pairs.items())
    return Push(pairs, types, kind(profile[11][0]), profile[9][0], profile[10][0], samples, raw, headers, identity)


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def log_message(self, *_):
        pass

    def accept(self, body):
        assert self.headers["Content-Type"] == "application/json"
        request = json.loads(body)
        (series,) = request["series"]
        (sample,) = series["samples"]
        if self.server.kind == "parca":
            assert self.path.endswith("/api/profiles/writeraw") and request["normalized"]
            labels = series["labels"]["labels"]
        else:
            assert self.path.endswith("/push.v1.PusherService/Push") and uuid.UUID(sample["ID"])
            labels = series["labels"]
            assert {"name": "__delta__", "value": "false"} in labels
        return check_profile(base64.b64decode(sample["rawProfile"], validate=True), labels, dict(self.headers), sample.get("ID"))

    def do_POST(self):
        server = self.server
        body = self.rfile.read(int(self.headers["Content-Length"]))
        server.requests.append(self.path)
        status, reply = server.status, ""
        if status == "slow":
            server.wakened.wait(120)
            status = 503
        if server.limited_service and f'"{server.limited_service}"'.encode() in body:
            status = 429
        if status == "page":
            reply = "<!doctype html><title>Parca</title>"
        elif status == 200:
            try:
                server.keep(self.accept(body))
            except Exception as problem:
                server.problems.append(repr(problem))
                status = 400
        else:  # as the worst of proxies do
            credentials = self.headers.get("Authorization", "Basic ").split(" ", 1)
            reply = f"no \x1b[31m {credentials} {base64.b64decode(credentials[1]).decode() if credentials[0] == 'Basic' else ''}"
        try:
            self.send_response(200 if status == "page" else status)
            self.send_header("Content-Type", "text/html" if status == "page" else "text/plain")
            self.send_header("Content-Length", str(len(reply.encode())))
            self.send_header("Connection", "close")
            self.end_headers()
            self.wfile.write(reply.encode())
        except OSError:
            pass


class Backend(ThreadingHTTPServer):
    """`status` is what it answers, or "slow" or "page". Until start(), connections are refused."""

    def __init__(self, kind="pyroscope", certificate=None, handler=Handler):
        super().__init__(("127.0.0.1", 0), handler, bind_and_activate=False)
        self.socket.bind(self.server_address)
        self.kind, self.status, self.certificate, self.thread = kind, 200, certificate, None
        self.pushes, self.problems, self.requests, self.wakened = [], [], [], threading.Event()
        self.keep, self.limited_service = self.pushes.append, None
        self.url = f"{'https' if certificate else 'http'}://127.0.0.1:{self.socket.getsockname()[1]}"

    def start(self):
        self.socket.listen(socket.SOMAXCONN)
        if self.certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(self.certificate)
            self.socket = context.wrap_socket(self.socket, server_side=True)
        self.thread = threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True)
        self.thread.start()
        return self

    def named(self, name):
        return [push for push in self.pushes if push.labels["__name__"] == name]

    def __exit__(self, *_):
        self.wakened.set()
        if self.thread:
            self.shutdown()
        self.server_close()
        assert not self.problems
