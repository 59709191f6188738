"""Write the definitions of OTLP, from OpenTelemetry's generated Python types, as a descriptor set for protoc."""

import sys
from importlib import import_module

MODULES = [
    "common.v1.common",
    "resource.v1.resource",
    "trace.v1.trace",
    "profiles.v1development.profiles",
    "collector.trace.v1.trace_service",
    "collector.profiles.v1development.profiles_service",
]

descriptors = import_module("google.protobuf.descriptor_pb2").FileDescriptorSet()
for name in MODULES:
    import_module(f"opentelemetry.proto.{name}_pb2").DESCRIPTOR.CopyToProto(descriptors.file.add())
sys.stdout.buffer.write(descriptors.SerializeToString())
