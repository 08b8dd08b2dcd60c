"""explain on a right, a faulty and a hopeless output, against a passing check of the same shape."""

import os
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from timing import Timer

LIMIT = 5
NUMBERS = np.random.default_rng(0)
Tensors = dict[str, Any]


def normal(*shape: int) -> Any:  # noqa: ANN401
    return NUMBERS.standard_normal(shape, np.float32).astype(np.float16)


def attention(batch: int, heads: int, key_heads: int, queries: int, keys: int) -> tuple[Tensors, Tensors]:
    q, k, v = normal(batch, heads, queries, 128), *(normal(batch, key_heads, keys, 128) for _ in "kv")
    weights = np.exp(q.astype("f").reshape(batch, key_heads, -1, 128) @ k.astype("f").swapaxes(-1, -2) / 128**0.5)
    outputs = {}
    for name, kept in (("right", 1), ("faulty", np.arange(keys) // 64 != 2)):
        outputs[name] = (weights * kept @ v.astype("f") / (weights * kept).sum(-1, keepdims=True)).reshape(q.shape)
    return {"q": q, "k": k, "v": v}, outputs


def matmul(m: int, n: int, k: int) -> tuple[Tensors, Tensors]:
    a, b = normal(m, k), normal(k, n)
    right = a.astype("f") @ b.astype("f")
    return {"a": a, "b": b}, {"right": right, "faulty": right - a[:, 64:96].astype("f") @ b[64:96].astype("f")}


def seconds(timer: Timer, *arguments: str | Path) -> float:
    start = time.perf_counter()
    environment = {**os.environ, "CONFORM_ISA": timer.isa}
    done = subprocess.run([timer.tools.parents[1] / "conform", *arguments], stdout=subprocess.DEVNULL, env=environment)
    assert done.returncode in (0, 1), done
    return time.perf_counter() - start


def run(timer: Timer) -> None:
    problems: dict[str, Callable[[], tuple[Tensors, Tensors]]] = {
        "attention, 4 x 1024 x 1024": lambda: attention(1, 4, 4, 1024, 1024),
        "attention, decode of 32/8 x 8192": lambda: attention(1, 32, 8, 1, 8192),
        "attention, decode of 8/1 x 32768": lambda: attention(1, 8, 1, 1, 32768),
        "matmul, 1024 x 1024 x 1024": lambda: matmul(1024, 1024, 1024),
        "matmul, 1 x 4096 x 4096": lambda: matmul(1, 4096, 4096),
    }
    for label, make in problems.items():
        op, (inputs, outputs) = label.split(",")[0], make()
        outputs["hopeless"] = outputs["right"] + normal(*outputs["right"].shape) * outputs["right"].std() / 2
        with tempfile.TemporaryDirectory() as folder:
            dumps = {name: Path(folder, f"{name}.npz") for name in outputs}
            for name, dump in dumps.items():
                np.savez(dump, **inputs, out=outputs[name].astype(np.float16))
            check = min(seconds(timer, "check", op, dumps["right"]) for _ in range(2))
            ratios = {name: seconds(timer, "explain", op, dump) / check for name, dump in dumps.items()}
        verdict = "within" if max(ratios.values()) <= LIMIT else "MISSES"
        figures = ", ".join(f"{name} {ratio:.1f}x" for name, ratio in ratios.items())
        print(f"  explain {label:<38}{check * 1e3:9.2f} ms to check; {figures}: {verdict} {LIMIT}x", flush=True)
