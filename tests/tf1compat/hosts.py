"""Several hosts on one machine: network namespaces that a test makes for itself."""

import ctypes
import functools
import os
import shutil
import subprocess
from pathlib import Path

import pytest

_NEW_NETWORK, _NEW_USER = 0x40000000, 0x10000000


@functools.lru_cache(maxsize=None)
def _why_no_namespaces():
    missing = [tool for tool in ("unshare", "nsenter", "ip") if not shutil.which(tool)]
    if missing:
        return f"{missing[0]} is not installed"
    trial = ["unshare", "-n" if os.geteuid() == 0 else "-rn", "ip", "link", "add", "type", "veth"]
    result = subprocess.run(trial, capture_output=True, text=True, timeout=30)
    return result.stderr.strip() or "unshare failed" if result.returncode else None


def require_namespaces():
    if _why_no_namespaces():
        pytest.skip(f"cannot make network namespaces: {_why_no_namespaces()}")


def become_a_host():
    """Leave this machine's network. The process must have only one thread."""
    user, group = os.geteuid(), os.getegid()
    if ctypes.CDLL(None, use_errno=True).unshare(_NEW_NETWORK | (_NEW_USER if user else 0)):
        raise OSError(ctypes.get_errno(), "unshare failed")
    maps = {"setgroups": "deny", "uid_map": f"0 {user} 1", "gid_map": f"0 {group} 1"}
    for name, text in maps.items() if user else ():
        Path("/proc/self", name).write_text(text)
    ip("link set lo up")


def ip(command, inside=None):
    enter = ["nsenter", "-t", str(inside), "-n"] if inside else []
    subprocess.run([*enter, "ip", *command.split()], check=True, timeout=30)


def link_to(pid, here, *there):
    """Join this host and that of process `pid`. Each pair is an IPv4 and an IPv6 address.

    Returns those of `here` that the kernel supports.
    """
    ip(f"link add name here type veth peer name there netns {pid}")
    ipv6 = os.path.exists("/proc/net/if_inet6")
    for name, (v4, v6), inside in [("here", here, None), *(("there", a, pid) for a in there)]:
        ip(f"addr add {v4}/24 dev {name}", inside)
        if ipv6:
            ip(f"addr add {v6}/64 dev {name} nodad", inside)
        ip(f"link set dev {name} up", inside)
    return here if ipv6 else here[:1]
