"""Find the generator behind TensorFlow's request ids in this process's memory, and reseed it.

It is the `std::mt19937_64` inside `random::New64`. TensorFlow offers no way to seed it, but the
library's symbol table says where it is.
"""

from __future__ import annotations

import ctypes
import mmap
import os
import sys
from typing import Callable, NamedTuple

_LIBRARY = "libtensorflow_framework"
# Mangled names of `New64` and of its static pointer: in TensorFlow 1, and in TensorFlow 2.
_SYMBOLS = (
    ("_ZN10tensorflow6random5New64Ev", "_ZZN10tensorflow6random5New64EvE3rng"),
    ("_ZN3tsl6random5New64Ev", "_ZZN3tsl6random5New64EvE3rng"),
)
_WORDS = 312


class GeneratorError(RuntimeError):
    """The generator cannot be found, or is not laid out as expected. Nothing was written."""


class State(ctypes.Structure):
    """A `std::mt19937_64` as libstdc++ lays it out."""

    _fields_ = (("words", ctypes.c_uint64 * _WORDS), ("index", ctypes.c_size_t))


class IdGenerator:
    """A generator whose layout was checked against its own draws, so it is safe to write to."""

    def __init__(self, draw: Callable[[], int], address: int) -> None:
        _require_mapped(address, ctypes.sizeof(State))
        self.draw = draw
        self._state = State.from_address(address)
        self._verify()

    @classmethod
    def find(cls) -> IdGenerator:
        """Return the generator of the TensorFlow that this process has loaded."""
        if sys.platform != "linux" or ctypes.sizeof(ctypes.c_void_p) != 8:
            raise GeneratorError("it can be found only on 64-bit Linux")
        paths = [region.path for region in _regions() if _LIBRARY in os.path.basename(region.path)]
        if not paths:
            raise GeneratorError(f"this TensorFlow has no {_LIBRARY}")
        library = ctypes.CDLL(paths[0])
        for function, pointer in _SYMBOLS:
            if not hasattr(library, function):
                continue
            draw = library[function]
            draw.restype = ctypes.c_uint64
            draw()  # The first draw creates the generator.
            function_offset, pointer_offset = symbol_offsets(paths[0], function, pointer)
            slot = (
                (ctypes.cast(draw, ctypes.c_void_p).value or 0) - function_offset + pointer_offset
            )
            _require_mapped(slot, 8)
            return cls(draw, ctypes.c_uint64.from_address(slot).value)
        raise GeneratorError(f"{paths[0]} has no random::New64")

    def reseed(self) -> None:
        """Replace the whole state. Any bits are a valid one, so another thread may draw meanwhile."""
        size = ctypes.sizeof(self._state.words)
        ctypes.memmove(self._state.words, os.urandom(size), size)

    def _verify(self) -> None:
        # Every word that `reseed` writes must be seen to produce a draw. Another thread's draws
        # can spoil a comparison, so a word gets several turns.
        unconfirmed = set(range(_WORDS))
        for _ in range(10 * _WORDS):
            drawn = self.draw()
            used = self._state.index - 1
            if used in unconfirmed and temper(self._state.words[used]) == drawn:
                unconfirmed.remove(used)
            if not unconfirmed:
                return
        raise GeneratorError("its memory does not match its draws")


def temper(word: int) -> int:
    """Return the output that MT19937-64 makes of one word of its state."""
    word ^= (word >> 29) & 0x5555555555555555
    word ^= (word << 17) & 0x71D67FFFEDA60000
    word ^= (word << 37) & 0xFFF7EEE000000000
    return word ^ (word >> 43)


def symbol_offsets(path: str, *names: str) -> list[int]:
    """Look names up in the full symbol table of a 64-bit ELF file, which has the private ones too."""
    import numpy as np
    from elftools.elf.elffile import ELFFile

    with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as image:
        elf = ELFFile(file)
        # Headers only: pyelftools would take a minute over TensorFlow 2's million symbols.
        table = next((s.header for s in elf.iter_sections() if s.name == ".symtab"), None)
        if table is None:
            raise GeneratorError(f"{path} was stripped of its symbol table")
        strings = elf.get_section(table.sh_link).header
        start, end = strings.sh_offset, strings.sh_offset + strings.sh_size
        symbols = np.frombuffer(
            image[table.sh_offset : table.sh_offset + table.sh_size],
            [("name", "u4"), ("kind", "u4"), ("value", "u8"), ("size", "u8")],
        )
        offsets = []
        for name in names:
            position = image.find(b"\0%s\0" % name.encode(), start, end)
            values = symbols["value"][symbols["name"] == position + 1 - start]
            if position < 0 or not len(values):
                raise GeneratorError(f"{path} has no symbol {name}")
            offsets.append(int(values[0]))
        return offsets


class _Region(NamedTuple):
    start: int
    end: int
    permissions: str
    path: str


def _regions() -> list[_Region]:
    with open("/proc/self/maps", "rb") as maps:
        rows = [os.fsdecode(line.strip()).split(maxsplit=5) for line in maps]
    regions = []
    for span, permissions, _offset, _device, _inode, *path in rows:
        start, end = (int(bound, 16) for bound in span.split("-"))
        regions.append(_Region(start, end, permissions, "".join(path)))
    return regions


def _require_mapped(address: int, size: int) -> None:
    # Following a wrong pointer would end the process.
    for region in _regions():
        if region.start <= address < region.end and region.permissions.startswith("rw"):
            size -= region.end - address
            address = region.end
            if size <= 0:
                return
    raise GeneratorError("its address is not in writable memory")
