"""A conform_call as a context manager."""

import ctypes
import itertools
import os
from collections.abc import Callable

from ._arrays import BY_NAME, Tensor, empty
from ._library import Kind, Status, library

Target = str | os.PathLike[str] | None


class Error(ValueError):
    """The library refused an op, a target, an attribute or a tensor."""


def _encode(text: str | os.PathLike[str] | None) -> bytes | None:
    encoded = None if text is None else os.fsencode(text)
    if encoded and b"\0" in encoded:
        raise Error(f"{text!r} holds a null character")
    return encoded


class Call:
    def __init__(self, op: str, target: Target) -> None:
        self._library = library()
        self._borrowed: list[Tensor] = []
        self._handle = self._library.conform_open(_encode(op), _encode(target))

    def __enter__(self) -> "Call":
        if self.message():
            error = self._error()
            self.__exit__()
            raise error
        return self

    def __exit__(self, *exception: object) -> None:
        self._library.conform_close(self._handle)

    def _error(self) -> Error:
        return Error(self.message().removeprefix("conform: error: "))

    def _checked(self, function: Callable[..., int], *arguments: object) -> Status:
        status = Status(function(self._handle, *arguments))
        if status == Status.ERROR:
            raise self._error()
        return status

    def message(self) -> str:
        return str(self._library.conform_message(self._handle).decode(errors="replace")).rstrip("\n")

    def json(self) -> bytes:
        return bytes(self._library.conform_json(self._handle))

    def want_html(self) -> None:
        self._library.conform_want_html(self._handle)

    def html(self) -> str:
        return str(self._library.conform_html(self._handle).decode())

    def names(self, kind: Kind) -> list[str]:
        names = (self._library.conform_name(self._handle, kind, index) for index in itertools.count())
        return [name.decode() for name in itertools.takewhile(bool, names)]

    def set_attribute(self, name: str, value: str) -> None:
        self._checked(self._library.conform_set_attribute, _encode(name), _encode(value))

    def set_tensor(self, name: str, tensor: Tensor) -> None:
        self._borrowed.append(tensor)
        dtype, bits = tensor.dtype.name.encode(), tensor.bits
        shape = (ctypes.c_size_t * bits.ndim)(*bits.shape)
        self._checked(self._library.conform_set_tensor, _encode(name), dtype, bits.ndim, shape, bits.ctypes.data)

    def receive(self, result: str) -> Tensor:
        """The tensor that `run` will fill in."""
        dtype, rank, shape = ctypes.c_char_p(), ctypes.c_size_t(), ctypes.POINTER(ctypes.c_size_t)()
        self._checked(self._library.conform_describe, _encode(result), dtype, rank, shape)
        tensor = empty(BY_NAME[(dtype.value or b"").decode()], shape[: rank.value])
        self._borrowed.append(tensor)
        self._checked(self._library.conform_set_buffer, _encode(result), tensor.bits.ctypes.data, tensor.bits.nbytes)
        return tensor

    def run(self) -> None:
        self._checked(self._library.conform_run)

    def check(self, rule: str) -> Status:
        return self._checked(self._library.conform_check, _encode(rule))

    def explain(self, rule: str) -> Status:
        return self._checked(self._library.conform_explain, _encode(rule))

    def save(self, rule: str, path: str | os.PathLike[str]) -> None:
        self._checked(self._library.conform_save, _encode(rule), _encode(path))
