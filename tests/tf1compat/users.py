"""A second user of this machine. Only root can be one, so the tests that need it skip otherwise."""

import ctypes
import os
import subprocess
import sys
import textwrap

import pytest

OTHER_USER = 54321
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can become a second user")
# Reads addresses, and prints for each whether a TensorFlow server answers there, or the error.
ASK_FOR_DEVICES = """
for target in input().split():
    channel = grpc.insecure_channel(target, [("grpc.enable_http_proxy", 0)])
    try:
        print(b"CPU" in channel.unary_unary("/tensorflow.MasterService/ListDevices")(b"", 60))
    except grpc.RpcError as error:
        print(error.code().name)
"""
_SET_SECURE_BITS, _ROOT_GAINS_NOTHING, _CAPABILITIES_VERSION = 28, 1, 0x20080522


def as_another_user(code, imports="socket"):
    """Start Python code with no privilege. It imports first, since Python may be in root's home."""
    become = f"os.setgroups([]); os.setgid({OTHER_USER}); os.setuid({OTHER_USER})"
    program = f"import encodings.idna, os, {imports}\n{become}\n{textwrap.dedent(code)}"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    return subprocess.Popen([sys.executable, "-u", "-c", program], cwd="/", **pipes)


def drop_privileges():
    """Leave root an ordinary user who owns root's files, as are the programs that it starts."""
    libc = ctypes.CDLL(None)
    assert libc.prctl(_SET_SECURE_BITS, _ROOT_GAINS_NOTHING, 0, 0, 0) == 0
    header = (ctypes.c_uint32 * 2)(_CAPABILITIES_VERSION, 0)
    assert libc.capset(header, (ctypes.c_uint32 * 6)()) == 0
