"""A whole Python call against the time that the same call spends in the C library."""

import importlib.util
import os
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any
from unittest import mock

from timing import Timer

LIMIT, REPEATS = 1.1, 7


def time_call(label: str, library: object, function: str, call: Callable[[], object]) -> None:
    """Both times come from one call, so the machine's noise moves them together."""
    in_c, pairs = [], []
    unwatched = getattr(library, function)

    def watched(*arguments: object) -> object:
        start = time.perf_counter()
        status = unwatched(*arguments)
        in_c.append(time.perf_counter() - start)
        return status

    with mock.patch.object(library, function, watched):
        for _ in range(REPEATS):
            start = time.perf_counter()
            call()
            pairs.append((time.perf_counter() - start, in_c[-1]))
    whole, inside = min(pairs)
    verdict = "within" if whole <= LIMIT * inside else "MISSES"
    print(f"  {label:<46}{whole * 1e3:9.2f} ms {whole / inside:6.3f}x {function:<14}{verdict} {LIMIT:g}x", flush=True)


def run(timer: Timer) -> None:
    if not importlib.util.find_spec("numpy"):
        print("  not timed: set PYTHON to an interpreter that has numpy")
        return
    sys.path.insert(0, str(Path(__file__).parents[2] / "python"))
    import numpy as np

    import conform
    from conform._library import library

    def reference(label: str, op: str, *operands: object, **keywords: Any) -> None:  # noqa: ANN401
        time_call(label, library(), "conform_run", lambda: conform.reference(op, *operands, **keywords))

    random = np.random.default_rng(0)
    a, b = random.standard_normal((2, 2048, 2048), np.float32).astype(np.float16)
    q, k, v = random.standard_normal((3, 1, 8, 1024, 128), np.float32).astype(np.float16)
    values = random.standard_normal((4096, 16384), np.float32)
    with mock.patch.dict(os.environ, CONFORM_ISA=timer.isa, CONFORM_LIBRARY=str(timer.tools / "../../libconform.so")):
        reference("matmul 2048^3, sm_90 f16", "matmul", a, b, target="sm_90")
        reference("the same, with b transposed in memory", "matmul", a, b.T, target="sm_90")
        reference("attention 8 x 1024 x 1024 x 128, sm_90 f16", "attention", q, k, v, target="sm_90")
        reference("convert 2^26 f32 to f16", "convert", values, to="f16")
        reference("arg_compare 4096 x 16384 f32", "arg_compare", values, dimension=1, comparator="max")
        out = conform.reference("attention", q, k, v)[0]
        label = "assert_conforms on that attention"
        time_call(label, library(), "conform_check", lambda: conform.assert_conforms("attention", q, k, v, out=out))
        if importlib.util.find_spec("torch"):
            tensor = importlib.import_module("torch").from_numpy(values)
            reference("convert 2^26 f32 to bf16, torch", "convert", tensor, to="bf16")
