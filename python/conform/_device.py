"""The device of `emulate`, on which CPU tensors keep their addresses and their state from one launch to the next."""

import contextlib
import ctypes
import functools
import itertools
import threading
import weakref
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from ._arrays import Array, is_torch
from ._library import Memory, library
from ._memory import ALIGNMENT, FIRST_ADDRESS, SPACING, AddressSpace, view_of

FIRST_MAPPED = 2 * FIRST_ADDRESS  # Above the addresses that a launch is lent.

# The host's writes cannot be watched, so torch.empty's memory is filled with this word, and what still holds it at a
# launch is unwritten. It is a NaN as f64, f32, bf16 and f16.
MARK = 0x7FF57FF5
MOST_MARKED = 256 << 20  # Filling more would take memory that a test of large offsets never touches.
MOST_RUNS = 1 << 16  # A storage that is written in more pieces counts as wholly written.

Storage = Any  # torch.UntypedStorage


def _words(storage: Storage) -> Any:  # noqa: ANN401
    return np.ctypeslib.as_array((ctypes.c_uint32 * (storage.nbytes() // 4)).from_address(storage.data_ptr()))


class Device:
    def __init__(self) -> None:
        self._library, self.lock = library(), threading.RLock()
        self.handle = self._library.conform_device_open()
        self._marked: weakref.WeakValueDictionary[int, Storage] = weakref.WeakValueDictionary()
        # By each storage's start and size: the storage, and its address. Those of the previous launch stay, since a
        # dependent launch is checked against it.
        self._mapped: dict[tuple[int, int], tuple[Storage, int]] = {}
        self._in_use: set[tuple[int, int]] = set()
        self._closing: list[int] = []

    def close_later(self, module: int) -> None:
        """The garbage collector may call this during a launch."""
        self._closing.append(module)

    def mark_unwritten(self, tensor: Array) -> None:
        if tensor.device.type != "cpu" or str(tensor.layout) != "torch.strided" or tensor.is_quantized:
            return
        with contextlib.suppress(RuntimeError):  # Under vmap and its kin, a tensor has no storage.
            storage = tensor.untyped_storage()
            if 4 <= storage.nbytes() <= MOST_MARKED:
                _words(storage)[:] = MARK
                self._marked[storage.data_ptr()] = storage

    def _note_writes(self, storage: Storage, address: int) -> None:
        is_marked = np.concatenate([[True], _words(storage) == MARK, [storage.nbytes() % 4 == 0, True]])
        runs = 4 * np.flatnonzero(is_marked[1:] != is_marked[:-1]).reshape(-1, 2)
        for start, end in runs.tolist() if len(runs) <= MOST_RUNS else [[0, storage.nbytes()]]:
            self._library.conform_device_note_write(self.handle, address + start, min(end, storage.nbytes()) - start)

    def address_of(self, storage: Storage, name: str) -> int:
        start, size = key = storage.data_ptr(), storage.nbytes()
        is_marked = self._marked.get(start) is storage
        if key not in self._mapped:
            taken = {address - address % ALIGNMENT for _, address in self._mapped.values()}
            free = next(place for place in itertools.count(FIRST_MAPPED, SPACING) if place not in taken)
            memory = Memory(start, size, name.encode(), False, free + start % ALIGNMENT)
            if self._library.conform_device_map(self.handle, memory, not is_marked):
                raise MemoryError(f"cannot give {name} to the kernel")
            self._mapped[key] = storage, memory.address
        address = self._mapped[key][1]
        if is_marked and key not in self._in_use:
            self._note_writes(storage, address)
        self._in_use.add(key)
        return address

    def unmap_unused(self) -> None:
        for key in self._mapped.keys() - self._in_use:
            self._library.conform_device_unmap(self.handle, self._mapped.pop(key)[1])
        self._in_use = set()

    def forget_memory(self) -> None:
        with self.lock:
            self.unmap_unused()

    @contextlib.contextmanager
    def space(self, at_host_addresses: Iterable[Array]) -> Iterator[AddressSpace]:
        """For one launch."""
        with self.lock:
            while self._closing:
                self._library.conform_ptx_close(self._closing.pop())
            try:
                yield _MappedSpace(self, at_host_addresses)
            finally:
                self.unmap_unused()


class _MappedSpace(AddressSpace):
    def __init__(self, device: Device, at_host_addresses: Iterable[Array]) -> None:
        self._device = device
        super().__init__(at_host_addresses)

    def add(self, array: Array, name: str) -> int:
        view = view_of(array, name)
        if not is_torch(array) or not array.numel() or view.allocation in self._shifts:
            return super().add(array, name)
        return self._device.address_of(array.untyped_storage(), name) + view.pointer - view.allocation


@functools.cache
def shared_device() -> Device:
    """Triton keeps its loaded kernels for as long as the process lives, so their device must last as long."""
    return Device()
