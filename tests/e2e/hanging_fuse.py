"""A FUSE server for tests: hanging_fuse.py FOLDER MOUNT SWITCH. Run it only in a private mount namespace.

It shows the files of FOLDER. While the file SWITCH exists, it takes requests and does not answer, which is the worst
kind of hang: no signal ends a process that waits for such a request.
"""

import ctypes
import errno
import os
import select
import struct
import sys
from pathlib import Path

LOOKUP, GETATTR, OPEN, READ, STATFS, RELEASE, FLUSH, INIT = 1, 3, 14, 15, 17, 18, 25, 26
WITHOUT_REPLY = 2, 36, 42  # FORGET, INTERRUPT and BATCH_FORGET

folder, mount, switch = map(Path, sys.argv[1:])
nodes = [None, folder, *folder.iterdir()]


def attributes(node):
    status = nodes[node].stat()
    return struct.pack("<6Q10I", node, status.st_size, 0, 0, 0, 0, 0, 0, 0, status.st_mode, 1, 0, 0, 0, 4096, 0)


def answer(operation, node, body):
    """Returns the reply's bytes, or an errno."""
    if operation == INIT:
        return struct.pack("<4I2HI", 7, 22, 0, 0, 0, 0, 4096)
    if operation == LOOKUP:
        file = folder / body.rstrip(b"\0").decode()
        if file not in nodes:
            return errno.ENOENT
        return struct.pack("<4Q2I", nodes.index(file), 0, 0, 0, 0, 0) + attributes(nodes.index(file))
    if operation == GETATTR:
        return bytes(16) + attributes(node)
    if operation == READ:
        offset, size = struct.unpack_from("<QI", body, 8)
        with nodes[node].open("rb") as file:
            return os.pread(file.fileno(), size, offset)
    return {OPEN: bytes(16), STATFS: bytes(80), RELEASE: b"", FLUSH: b""}.get(operation, errno.ENOSYS)


device = os.open("/dev/fuse", os.O_RDWR)
options = f"fd={device},rootmode=40000,user_id=0,group_id=0,allow_other".encode()
if ctypes.CDLL(None, use_errno=True).mount(b"hanging", bytes(mount), b"fuse", 0, options):
    sys.exit(os.strerror(ctypes.get_errno()))
print("mounted", flush=True)
requests = []
while True:
    if select.select([device], [], [], 0.05)[0]:
        requests.append(os.read(device, 1 << 20))
    while requests and not switch.exists():
        request = requests.pop(0)
        _, operation, unique, node = struct.unpack_from("<IIQQ", request)
        if operation not in WITHOUT_REPLY:
            result = answer(operation, node, request[40:])
            failure, data = (result, b"") if isinstance(result, int) else (0, result)
            os.write(device, struct.pack("<IiQ", 16 + len(data), -failure, unique) + data)
