"""Triton's autotuner without its timing, for `emulate` and for the command `conform emulate`."""

import contextlib
import ctypes
import fnmatch
import functools
import re
import weakref
from collections.abc import Callable, Iterator
from typing import Any

import triton
from triton.compiler.errors import CompileTimeAssertionFailure
from triton.runtime.autotuner import Autotuner
from triton.runtime.errors import OutOfResources, PTXASError

from ._launch import NO_FMAD, NO_OPTIMISATION, KernelFault

NOT_RESTORED = "not_restored"
DOES_NOT_FIT = OutOfResources, CompileTimeAssertionFailure, PTXASError  # Triton's autotuner passes over these too.
MOST_COPIED = 1 << 30  # A larger tensor is likely one of which a test touches little.

_run = Autotuner.run


def ptxas_flags(metadata: Any) -> int:  # noqa: ANN401
    """What Triton told ptxas about this kernel, as the flags of conform.h. Of two options, the last wins."""
    options = getattr(metadata, "ptx_options", None) or ""
    fmads = ["true" if metadata.enable_fp_fusion else "false", *re.findall(r"-fmad[= ]+(\w+)", options)]
    levels = [
        "0" if triton.knobs.nvidia.disable_ptxas_opt else "3",
        *re.findall(r"(?:-O|-opt-level)[= ]*(\d)", options),
    ]
    is_plain = levels[-1] == "0" or not {"-g", "--device-debug"}.isdisjoint(options.split())
    return (NO_FMAD if fmads[-1] == "false" else 0) | (NO_OPTIMISATION if is_plain else 0)


def tensors_in(name: str, value: Any) -> Iterator[tuple[str, Any]]:  # noqa: ANN401
    """Those of one argument, which may be a tuple, a descriptor or a reinterpreted tensor."""
    if isinstance(value, tuple):
        for index, inner in enumerate(value):
            yield from tensors_in(f"{name}[{index}]", inner)
    elif hasattr(value, "untyped_storage"):
        yield name, value
    elif hasattr(value, "base"):
        yield from tensors_in(name, value.base)


def span_of(tensor: Any) -> int:  # noqa: ANN401
    """The bytes from the first element to the end of the last."""
    last = sum((extent - 1) * stride for extent, stride in zip(tensor.shape, tensor.stride(), strict=True))
    return int((last + 1) * tensor.element_size()) if tensor.numel() else 0


class Call:
    """One call of an autotuned kernel."""

    def __init__(
        self, tuning: "Tuning", tuner: Autotuner, arguments: tuple[Any, ...], keywords: dict[str, Any]
    ) -> None:
        self.tuning, self.tuner, self.arguments, self.keywords = tuning, tuner, arguments, keywords
        self.named = dict(zip(tuner.arg_names, arguments, strict=False)) | keywords

    def key(self) -> tuple[object, ...]:
        """A GPU tunes once for each."""
        dtypes = [str(value.dtype) for value in self.named.values() if hasattr(value, "dtype")]
        return *(self.named.get(name) for name in self.tuner.keys), *dtypes

    def candidates(self) -> list[triton.Config]:
        self.tuner.nargs = dict(zip(self.tuner.arg_names, self.arguments, strict=False))
        return list(self.tuner.prune_configs(self.keywords) if len(self.tuner.configs) > 1 else self.tuner.configs)

    def run(self, config: triton.Config) -> object:
        """With a single configuration Triton times nothing, and leaves nothing in the caches that a real GPU reads."""
        configs, self.tuner.configs = self.tuner.configs, [config]
        try:
            return _run(self.tuner, *self.arguments, **self.keywords)
        finally:
            self.tuner.configs = configs

    @functools.cached_property
    def spans(self) -> dict[str, tuple[int, int]]:
        """Where the host finds each tensor's bytes, and how many they are."""
        tensors = [each for name, value in self.named.items() for each in tensors_in(name, value)]
        found = {name: (self.tuning.locate(tensor), span_of(tensor)) for name, tensor in tensors}
        return {name: (start, size) for name, (start, size) in found.items() if start and 0 < size <= MOST_COPIED}

    def contents(self) -> dict[str, bytes]:
        return {name: ctypes.string_at(*span) for name, span in self.spans.items()}

    def try_out(self, config: triton.Config) -> None:
        """Runs it for the checks' sake, and puts the tensors back."""
        before = self.contents()
        try:
            with contextlib.suppress(*DOES_NOT_FIT):
                self.run(config)
        except KernelFault as fault:
            raise KernelFault(f"{fault}\n  with the configuration {config}", fault.kind) from None
        for name, (start, size) in self.spans.items():
            ctypes.memmove(start, before[name], size)

    def run_twice(self, config: triton.Config) -> tuple[object, list[str]]:
        """Acts as the autotuner does for one timing and the real run. Names the tensors that these leave unalike."""
        everything = self.named | config.all_kwargs()
        self.tuner.pre_hook(everything)
        try:
            with self.tuning.rehearsal():
                self.run(config)
            once = self.contents()
        except Exception as error:
            self.tuner.post_hook(everything, exception=error)
            raise
        self.tuner.post_hook(everything, exception=None)
        self.tuner.pre_hook(everything, reset_only=True)
        result = self.run(config)
        return result, [name for name, span in self.spans.items() if ctypes.string_at(*span) != once[name]]


class Tuning:
    """Takes the place of Autotuner.run. A subclass says where the kernels run."""

    def __init__(self) -> None:
        self._checked: weakref.WeakKeyDictionary[Autotuner, set[object]] = weakref.WeakKeyDictionary()

    def settings(self) -> tuple[int | str, list[str]]:
        """The number of the configuration or "all", and the rules for ignoring faults."""
        raise NotImplementedError

    def locate(self, tensor: Any) -> int | None:  # noqa: ANN401
        return int(tensor.data_ptr())

    def took(self, config: triton.Config) -> None:
        """A call has ended."""

    def found(self, message: str) -> None:
        """A fault is about to be raised."""

    def rehearsal(self) -> contextlib.AbstractContextManager[None]:
        """Surrounds a run that is not the user's."""
        return contextlib.nullcontext()

    def _ignores(self, kernel: str) -> bool:
        rules = [rule.partition(":") for rule in self.settings()[1]]
        return any(kind == NOT_RESTORED and fnmatch.fnmatchcase(kernel, pattern or "*") for kind, _, pattern in rules)

    def _run_checked(self, call: Call, config: triton.Config) -> object:
        function = call.tuner.base_fn
        if self._ignores(function.__name__):
            return call.run(config)
        result, corrupted = call.run_twice(config)
        if corrupted:
            message = (
                f"{NOT_RESTORED} in {function.__name__}: {function.__code__.co_filename}:"
                f"{function.__code__.co_firstlineno}: a second run changes {', '.join(corrupted)} again, and on a GPU "
                "the autotuner runs the kernel many times\n  hint: name what the kernel updates in place in "
                "triton.autotune's restore_value, or in reset_to_zero if it starts from zero"
            )
            self.found(message)
            raise KernelFault(message, NOT_RESTORED)
        return result

    def run(self, call: Call) -> object:
        choice, candidates = self.settings()[0], call.candidates()
        first = 0 if isinstance(choice, str) else choice % len(candidates)
        candidates = candidates[first:] + candidates[:first]
        checked = self._checked.setdefault(call.tuner, set())
        key = (choice, call.key()) if len(candidates) > 1 else None
        would_tune = key is not None and key not in checked
        for config in candidates[1:] if would_tune and choice == "all" else ():
            call.try_out(config)
        while True:
            config = candidates.pop(0)
            try:
                result = self._run_checked(call, config) if would_tune else call.run(config)
            except DOES_NOT_FIT:
                if not candidates:
                    raise
            else:
                checked.add(key)
                self.took(config)
                return result

    def as_method(self) -> Callable[..., object]:
        def run(tuner: Autotuner, /, *arguments: object, **keywords: object) -> object:
            return self.run(Call(self, tuner, arguments, keywords))

        return run
