"""An OTLP receiver on loopback, and a reader of its bodies that goes by the official definitions."""

import ast
import gzip
import subprocess
import time
from collections import defaultdict, namedtuple
from http.server import BaseHTTPRequestHandler

from backends import Backend
from harness import TOOLS, tool

Export = namedtuple("Export", "path headers body time status")
PROFILES, TRACES = "/v1development/profiles", "/v1/traces"
REQUESTS = {
    PROFILES: ("profiles/v1development/profiles_service.proto", "profiles.v1development.ExportProfilesServiceRequest"),
    TRACES: ("trace/v1/trace_service.proto", "trace.v1.ExportTraceServiceRequest"),
}


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        body = gzip.decompress(body) if self.headers["Content-Encoding"] == "gzip" else body
        status, headers, reply = self.server.answers.pop(0) if self.server.answers else (200, {}, b"")
        self.server.requests.append(Export(self.path, self.headers, body, time.monotonic(), status))
        self.send_response(status)
        for name, value in {"Content-Type": "application/x-protobuf", "Content-Length": len(reply), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(reply)


class Collector(Backend):
    """It gives the `answers` in turn, each a status, headers and a body, and then takes everything."""

    def __init__(self, *answers):
        super().__init__(handler=Handler)
        self.answers = list(answers)
        self.start()

    def decoded(self, path):
        return [decode(path, export.body) for export in self.requests if export.path == path]


def protoc(action, file, message, data):
    command = [tool("protoc"), f"--{action}=opentelemetry.proto.collector.{message}"]
    file = f"opentelemetry/proto/collector/{file}"
    return subprocess.check_output([*command, f"--descriptor_set_in={TOOLS}/otlp.descriptors", file], input=data)


def decode(path, body):
    """Returns nested dictionaries in which every field is a list, and every string is bytes."""
    open_messages = [defaultdict(list)]
    for line in protoc("decode", *REQUESTS[path], body).decode().splitlines():
        name, _, value = line.strip().partition(" ")
        assert not name[0].isdigit(), f"the protocol has no such field: {line}"
        if name == "}":
            open_messages.pop()
        elif value == "{":
            open_messages[-1][name].append(inner := defaultdict(list))
            open_messages.append(inner)
        else:
            value = value if value[0].isalpha() else ast.literal_eval(f"b{value}" if value[0] == '"' else value)
            open_messages[-1][name.rstrip(":")].append(value)
    return open_messages[0]


def one(message, field, default=0):
    return message[field][0] if message[field] else default


def attributes(message):
    values = {pair["key"][0].decode(): [*pair["value"][0].values()][0][0] for pair in message["attributes"]}
    return {key: value.decode() if isinstance(value, bytes) else value for key, value in values.items()}


def samples(request):
    """Yields the type, the functions from the leaf on, and the value of each sample."""
    (tables,) = request["dictionary"]
    assert not any(
        tables[f"{name}_table"][0] for name in ("mapping", "location", "function", "string", "attribute", "stack")
    )
    strings = [text.decode() for text in tables["string_table"]]
    functions = [strings[one(function, "name_strindex")] for function in tables["function_table"]]
    locations = [
        [functions[one(line, "function_index")] for line in place["lines"]] for place in tables["location_table"]
    ]
    for resource in request["resource_profiles"]:
        for profile in resource["scope_profiles"][0]["profiles"]:
            for sample in profile["samples"]:
                stack = tables["stack_table"][one(sample, "stack_index")]["location_indices"]
                names = [name for index in stack for name in locations[index]]
                yield strings[one(profile["sample_type"][0], "type_strindex")], names, sum(sample["values"])


def spans(request):
    return [span for resource in request["resource_spans"] for span in resource["scope_spans"][0]["spans"]]
