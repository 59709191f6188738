"""Writes NetTrace files byte by byte, as another tool would, for what our own writer never produces."""

import struct

STRUCT, BOOL, CHAR, I8, U8, I16, U16, I32, U32, I64, U64 = 1, *range(3, 13)
DECIMAL, TIME, STRING, ARRAY, DATA_LOC = 15, 16, 18, 19, 25
START, STOP = 1, 2


def varint(number):
    result = b""
    while number > 127:
        result += bytes([number & 127 | 128])
        number >>= 7
    return result + bytes([number])


def utf8(text):
    return varint(len(text.encode())) + text.encode()


def wide(text):
    return (text + "\0").encode("utf-16-le")


def sized(data):
    return struct.pack("<H", len(data)) + data


def members(**fields):
    """A field's type is one code, or the bytes of a compound type."""
    return struct.pack("<H", len(fields)) + b"".join(
        sized(utf8(name) + (bytes([kind]) if isinstance(kind, int) else kind)) for name, kind in fields.items())


def array_of_structs(**fields):
    return bytes([ARRAY, STRUCT]) + members(**fields)


class Foreign:
    """A trace of version 6. Threads 1 and 2 belong to process 100."""

    def __init__(self, pointer_size=8, as_dntrace=False):
        self.blocks = [b"Nettrace" + struct.pack("<III", 0, 6, 0)]
        self.types = self.count = 0
        self.block(1, struct.pack("<8HQQII", 2026, 1, 4, 1, 0, 0, 0, 0, 0, 10**9, pointer_size, as_dntrace)
                   + (utf8("DntraceFormat") + utf8("1")) * as_dntrace)
        self.threads((tid, 100) for tid in (1, 2))

    def block(self, kind, body):
        assert len(body) < 1 << 24
        self.blocks.append(struct.pack("<I", kind << 24 | len(body)) + body)

    def threads(self, tids_and_pids):
        self.block(6, b"".join(sized(varint(tid) + b"\2" + varint(pid) + b"\3" + varint(tid))
                               for tid, pid in tids_and_pids))

    def define(self, provider, name="", event_id=1, opcode=0, fields=members()):
        self.types += 1
        row = varint(self.types) + utf8(provider) + varint(event_id) + utf8(name) + fields + sized(bytes([1, opcode]))
        self.block(3, b"\0\0" + sized(row))
        return self.types

    def stacks(self, stacks):
        """The stacks, which are bytes, get the ids from 1 on."""
        self.block(5, struct.pack("<II", 1, len(stacks)) + b"".join(struct.pack("<I", len(s)) + s for s in stacks))

    def event(self, kind, payload=b"", ms=0, tid=1, stack=0, labels=0):
        numbers = kind, self.count, 0, 0, tid, stack, ms * 10**6, labels, len(payload)
        self.block(2, struct.pack("<HHQQ", 20, 1, 0, 0) + b"\xdf" + b"".join(map(varint, numbers)) + payload)
        self.count += 1

    def save(self, path):
        path.write_bytes(b"".join(self.blocks) + bytes(4))
        return path
