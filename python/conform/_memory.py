"""Arrays as memory that a kernel sees."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from ._arrays import Array, is_torch
from ._library import MAX_VIEW_RANK, Memory, ViewFields

# Made-up addresses lie above any of the host's, and too far apart for a stray index to reach another array.
FIRST_ADDRESS = 1 << 52
SPACING = 1 << 44
ALIGNMENT = 16  # What Triton learns from an address. Beyond that, an allocation is as well aligned as a GPU's.


class View(NamedTuple):
    pointer: int  # To the first element.
    allocation: int  # The start of the memory that it may share with other arrays.
    shape: tuple[int, ...]
    strides: tuple[int, ...]  # In bytes.
    dtype: str
    element_size: int
    writable: bool

    def span(self) -> tuple[int, int]:
        """The lowest address of any element, and the bytes from there to the end of the highest."""
        if 0 in self.shape:
            return self.pointer, 0
        reaches = [(extent - 1) * stride for extent, stride in zip(self.shape, self.strides, strict=True)]
        return self.pointer + sum(min(reach, 0) for reach in reaches), sum(map(abs, reaches)) + self.element_size


def is_memory(value: object) -> bool:
    return is_torch(value) or isinstance(value, np.ndarray)


def view_of(array: Array, what: str) -> View:
    if is_torch(array):
        if array.device.type != "cpu":
            raise TypeError(f"{what} is on {array.device}, but the kernel runs on the CPU")
        if array.is_neg() or array.is_conj():
            raise TypeError(f"{what} is a lazy negation or conjugate, which its memory does not hold")
        size = array.element_size()
        strides = tuple(stride * size for stride in array.stride())
        dtype, storage = str(array.dtype).removeprefix("torch."), array.untyped_storage()
        return View(array.data_ptr(), storage.data_ptr(), tuple(array.shape), strides, dtype, size, True)
    if not isinstance(array, np.ndarray):
        raise TypeError(f"{what} must be a numpy or torch array, not {type(array).__name__}")
    if array.dtype.hasobject or not array.dtype.isnative:
        raise TypeError(f"{what} has the dtype {array.dtype}, which a kernel cannot read")
    owner = array
    while isinstance(owner.base, np.ndarray):
        owner = owner.base
    writable = array.flags.writeable
    return View(
        array.ctypes.data, owner.ctypes.data, array.shape, array.strides, array.dtype.name, array.itemsize, writable
    )


def view_fields(name: str, address: int, size: int, shape: Sequence[int], strides: Sequence[int]) -> list[ViewFields]:
    """One, or none for a layout that a launch cannot be told. The kernel then has its whole span."""
    if len(shape) > MAX_VIEW_RANK or min(strides, default=0) < 0:
        return []
    return [ViewFields(name.encode(), address, size, len(shape), tuple(shape), tuple(strides))]


class AddressSpace:
    """The memory of one launch. Views of one allocation keep their distances."""

    def __init__(self, at_host_addresses: Iterable[Array]) -> None:
        self.regions: list[Memory] = []
        self.views: list[ViewFields] = []
        self._arrays: list[Array] = []  # Keeps them alive.
        self._shifts: dict[int, int] = {}  # From each allocation's addresses to the kernel's.
        for index, array in enumerate(at_host_addresses):
            name = f"memory[{index}]"
            self._shifts[view_of(array, name).allocation] = 0
            self.add(array, name)

    def add(self, array: Array, name: str) -> int:
        """Lets the kernel touch the array, and gives the address of its first element."""
        view = view_of(array, name)
        place = FIRST_ADDRESS + len(self._shifts) * SPACING + view.allocation % ALIGNMENT
        shift = self._shifts.setdefault(view.allocation, place - view.allocation)
        start, size = view.span()
        self._arrays.append(array)
        self.regions.append(Memory(start, size, name.encode(), not view.writable, start + shift))
        return view.pointer + shift

    def add_argument(self, array: Array, name: str) -> int:
        """The same, for an array whose elements are all that the kernel may reach through this argument."""
        address, view = self.add(array, name), view_of(array, name)
        if all(stride % view.element_size == 0 for stride in view.strides):
            strides = [stride // view.element_size for stride in view.strides]
            self.views += view_fields(name, address, view.element_size, view.shape, strides)
        return address
