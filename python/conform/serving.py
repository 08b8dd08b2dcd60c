"""Turns a function into a runner for `conform run --runner cmd:...`. docs/runners.md gives the protocol."""

from __future__ import annotations

import json
import os
import platform
import socket
import stat
import sys
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn, overload

import numpy as np

from conform import _arrays, _cuda

__all__ = ["Origin", "Runner", "Skip", "Step", "runner"]

_SKIP_STATUS = 77
_LONGEST_MESSAGE = 1000  # Escaped, it still fits the line that conform reads.


class Skip(Exception):
    """Raised, with the reason, for a case that the kernel does not serve."""


@dataclass(frozen=True)
class Step:
    """One op of a case. `inputs` are by operand name, and the kernel may overwrite them."""

    op: str
    attrs: Mapping[str, Any]
    inputs: Mapping[str, Any]
    target: str
    compare: str | Mapping[str, float]
    tags: Sequence[str]


@dataclass(frozen=True)
class Origin:
    """What runner.json says. `target` is the rule that the kernel follows where a case names none."""

    device: str = ""
    driver: str = ""
    hardware: bool = False
    target: str | None = None


Kernel = Callable[[Step], Any]


@dataclass(frozen=True)
class Runner:
    """A kernel that can answer exchange folders. Calling it calls the kernel."""

    kernel: Kernel
    torch_device: str | None = None
    origin: Origin | None = None

    def __call__(self, step: Step) -> Any:  # noqa: ANN401
        return self.kernel(step)

    def main(self, folders: Sequence[str] | None = None) -> NoReturn:
        """Answers the folders, by default the program's arguments, and then all that conform sends."""
        folders = sys.argv[1:] if folders is None else folders
        if not folders:
            print(f"usage: conform run CASES --runner 'cmd:python3 {sys.argv[0]}'", file=sys.stderr)
            sys.exit(2)
        channel = _take_channel()
        if channel and len(folders) == 1:
            self._serve(channel, folders[0])
            sys.exit(0)
        statuses = set()
        for folder in folders:
            status, message = self.attempt(folder)
            statuses.add(status)
            if message:
                print(f"{folder}: {message}" if len(folders) > 1 else message, file=sys.stderr)
        sys.exit(1 if "error" in statuses else 0 if "done" in statuses else _SKIP_STATUS)

    def _serve(self, channel: socket.socket, first: str) -> None:
        for folder in _requests(channel, first):
            status, message = self.attempt(folder)
            text = message[:_LONGEST_MESSAGE].replace("\0", " ").encode(errors="replace").decode()
            channel.sendall(json.dumps({"status": status, "message": text}).encode() + b"\n")

    def attempt(self, folder: str, prints_errors: bool = True) -> tuple[str, str]:
        """Answers one folder. Gives "done", "skip" or "error", and a message."""
        try:
            self._answer(Path(folder))
        except Skip as skip:
            return "skip", " ".join(str(skip).split()) or "the kernel gave no reason"
        except Exception as error:
            if prints_errors:
                traceback.print_exc()
            return "error", " ".join(f"{type(error).__name__}: {error}".split())
        finally:
            sys.stdout.flush()  # What the kernel printed belongs to this case.
        return "done", ""

    def _answer(self, folder: Path) -> None:
        case = json.loads((folder / "case.json").read_bytes())
        values = _read_inputs(folder)
        for name, given in case["inputs"].items():  # fp4 and fp6 that do not end on a byte are stored as u8.
            values[name] = values[name]._replace(dtype=_arrays.BY_NAME[given["dtype"]])
        returned: list[object] = []
        for step in case["steps"]:
            inputs = {operand: self._present(values[name]) for operand, name in step["in"].items()}
            results = self.kernel(
                Step(step["op"], step["attrs"], inputs, case["target"], case["compare"], case["tags"])
            )
            if results is None:
                raise TypeError("the kernel returned nothing; return its results, or raise Skip")
            if not isinstance(results, Mapping):
                results = dict(zip(step["out"], results if isinstance(results, tuple) else [results], strict=False))
            for result, name in step["out"].items():
                if result in results:
                    returned.append(results[result])
                    values[name] = _arrays.from_array(results[result], f"'{result}'")
        # conform knows which outputs may be left out.
        for name in case["outputs"].keys() & values.keys():
            _write_output(folder, name, values[name], case["outputs"][name]["dtype"])
        _write_origin(folder, self.origin or _origin_of(returned), case["digest"])

    def _present(self, tensor: _arrays.Tensor) -> object:
        copy = tensor._replace(bits=tensor.bits.copy())  # A later step may read it too.
        return _arrays.to_torch(copy).to(self.torch_device) if self.torch_device else _arrays.to_numpy(copy)


@overload
def runner(kernel: Kernel, /) -> Runner: ...
@overload
def runner(*, torch_device: str | None = None, origin: Origin | None = None) -> Callable[[Kernel], Runner]: ...
def runner(
    kernel: Kernel | None = None, /, *, torch_device: str | None = None, origin: Origin | None = None
) -> Runner | Callable[[Kernel], Runner]:
    """Decorates a function from a `Step` to its results: one array, a tuple in the op's order, or a dict by name.

    Inputs are numpy arrays, or torch tensors on `torch_device`. Without `origin`, the outputs count as hardware's only
    if they are all torch tensors on a GPU.
    """

    def decorate(function: Kernel) -> Runner:
        return Runner(function, torch_device, origin)

    return decorate(kernel) if kernel else decorate


def _take_channel() -> socket.socket | None:
    """None if conform did not start this process, or a program in between has closed the descriptor."""
    try:
        descriptor = int(os.environ.pop("CONFORM_CHANNEL", ""))
        if not stat.S_ISSOCK(os.fstat(descriptor).st_mode):
            return None
    except (ValueError, OSError):
        return None
    os.set_inheritable(descriptor, False)
    channel = socket.socket(fileno=descriptor)
    channel.setblocking(True)
    return channel


def _requests(channel: socket.socket, first: str) -> Iterator[str]:
    yield first
    pending = b""
    while received := channel.recv(4096):
        *folders, pending = (pending + received).split(b"\0")
        yield from map(os.fsdecode, folders)


def _read_inputs(folder: Path) -> dict[str, _arrays.Tensor]:
    """The safetensors package would be a dependency, and its numpy reader has no fp8."""
    stored = memoryview((folder / "inputs.safetensors").read_bytes())
    start = 8 + int.from_bytes(stored[:8], "little")
    return {
        name: _arrays.from_bytes(
            _arrays.BY_SAFETENSORS_NAME[entry["dtype"]], entry["shape"], stored[start:][slice(*entry["data_offsets"])]
        )
        for name, entry in json.loads(bytes(stored[8:start])).items()
    }


def _write_output(folder: Path, name: str, tensor: _arrays.Tensor, dtype: str) -> None:
    # A .npy file cannot name bf16 or fp8, so it holds plain bits, and the dtype is checked here.
    if tensor.dtype.name != dtype:
        raise TypeError(f"'{name}' must be {dtype}, but the kernel gave {tensor.dtype.name}")
    np.save(folder / f"{name}.npy", tensor.bits)


def _origin_of(results: Sequence[Any]) -> Origin:
    tensors = list(filter(_arrays.is_torch, results))
    if not tensors:
        return Origin(f"{platform.machine()} CPU", f"numpy {np.__version__}")
    torch = sys.modules["torch"]
    on_gpu = len(tensors) == len(results) and all(tensor.is_cuda for tensor in tensors)
    device = torch.cuda.get_device_name(tensors[0].device) if on_gpu else f"{platform.machine()} CPU"
    return Origin(device, f"PyTorch {torch.__version__}", on_gpu and not _cuda.is_emulated())


def _write_origin(folder: Path, origin: Origin, digest: str) -> None:
    kind = "hardware" if origin.hardware else "software"
    fields = {"version": 1, "device": origin.device, "driver": origin.driver, "kind": kind, "digest": digest}
    (folder / "runner.json").write_text(json.dumps(fields | ({"target": origin.target} if origin.target else {})))
