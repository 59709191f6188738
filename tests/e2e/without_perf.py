"""Runs a command under a seccomp filter that denies perf_event_open, as Docker's default does."""

import ctypes
import errno
import os
import platform
import struct
import sys

number = {"x86_64": 298, "aarch64": 241}[platform.machine()]
# Load the call's number; if it is that one, fail it; else allow it.
rules = [(0x20, 0, 0, 0), (0x15, 0, 1, number), (0x06, 0, 0, 0x50000 | errno.EPERM), (0x06, 0, 0, 0x7FFF0000)]
code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *rule) for rule in rules))
program = struct.pack("HP", len(rules), ctypes.addressof(code))
PR_SET_SECCOMP, FILTER = 22, 2
assert ctypes.CDLL(None).prctl(PR_SET_SECCOMP, ctypes.c_ulong(FILTER), program) == 0
os.execv(sys.argv[1], sys.argv[1:])
