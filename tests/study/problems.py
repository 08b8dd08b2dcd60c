"""Seeded problems, and the verdict on an answer to one."""

import random
import warnings
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import ml_dtypes
import numpy as np
import numpy.typing as npt

import conform

Array = npt.NDArray[Any]
DTYPES: dict[str, Any] = {
    "f16": np.float16,
    "bf16": ml_dtypes.bfloat16,
    "f32": np.float32,
    "f8e4m3fn": ml_dtypes.float8_e4m3fn,
    "bool": np.bool_,
    "i32": np.int32,
}
USUAL_FAMILIES = ("normal", "peaked", "shifted", "uniform")
# As models have them. A channel is a place on the last axis, and a row one on the axis before it.
MODEL_FAMILIES = ("outlier rows", "outlier channels", "channel means", "rectified")
ORDINARY_FAMILIES = (*USUAL_FAMILIES, *MODEL_FAMILIES)
FAMILIES = (*ORDINARY_FAMILIES, "far mean", "constant", "repeated", "sink", "tiny", "huge")
OPTIONS = ("plain", "plain", "top_left", "bottom_right", "window", "mask", "bias", "softcap", "scale")


def dtype_name(array: Array) -> str:
    return next(name for name, dtype in DTYPES.items() if array.dtype == dtype)


@dataclass
class Problem:
    op: str
    family: str
    dtype: str
    out_dtype: str
    inputs: dict[str, Array]
    attrs: dict[str, Any] = field(default_factory=dict)

    def __str__(self) -> str:
        shapes = {name: array.shape for name, array in self.inputs.items()}
        return f"{self.op} {self.dtype} -> {self.out_dtype}, {self.family}, {shapes}, {self.attrs}"

    @property
    def is_ordinary(self) -> bool:
        """A 16-bit running sum of thousands of terms is truly far from the exact one, so it is not."""
        if self.op == "scatter" and self.dtype != "f32" and "accumulator" not in self.attrs:
            stagnates = bool(np.bincount(self.inputs["indices"]).max() > 256)
        else:
            stagnates = self.attrs.get("intrinsic", "").endswith(".f16") and len(self.inputs["b"]) > 4096
        return self.family in ORDINARY_FAMILIES and not stagnates

    def save(self, folder: Path) -> None:
        for name, array in self.inputs.items():
            np.save(folder / name, array)

    def check(self, answer: Array, target: str = "ieee") -> str:
        """Gives pass, inconclusive or fail."""
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", conform.InconclusiveWarning)
                arguments = self.inputs | self.attrs
                report = conform.assert_conforms(self.op, out=answer, target=target, inconclusive="warn", **arguments)
        except AssertionError:
            return "fail"
        return "pass" if report else "inconclusive"

    def explain(self, answer: Array, target: str = "ieee") -> dict[str, Any]:
        return conform.explain(self.op, out=answer, target=target, **(self.inputs | self.attrs)).data


def draw(numbers: np.random.Generator, family: str, shape: tuple[int, ...]) -> Array:
    if family == "uniform":
        return numbers.random(shape)
    if family == "constant":
        return np.full(shape, numbers.normal())
    values = numbers.normal({"shifted": 1, "far mean": 10}.get(family, 0), 1, shape)
    if family not in MODEL_FAMILIES:
        return values
    if family == "rectified":
        return np.maximum(values, 0)
    lines = values.swapaxes(-1, -2) if family == "outlier rows" else values
    chosen = numbers.integers(lines.shape[-1], size=1 + lines.shape[-1] // 64)
    lines[..., chosen] = lines[..., chosen] + 10 if family == "channel means" else lines[..., chosen] * 20
    return values


def attention(choose: random.Random, dtype: str, family: str, option: str, long: bool = False) -> Problem:
    numbers = np.random.default_rng(choose.getrandbits(32))
    heads, size = choose.choice((1, 2)), choose.choice((32, 64, 80, 128))
    queries = choose.choice((1, 7, 33, 64, 130, 256))
    keys = max(1, int(2 ** choose.uniform(-1, 11.3)))
    if long:
        heads, size, queries, keys = 1, 32, choose.choice((1, 7)), int(2 ** choose.uniform(11, 17))
    query, key, value = (draw(numbers, family, (1, heads, length, size)) for length in (queries, keys, keys))
    if family == "peaked":
        query *= 8
    elif family == "repeated":
        key = key[:, :, np.arange(keys) % 3]
    elif family == "sink":
        query[..., 0], key[:, :, 0, 0] = 8, 10
    elif family in ("tiny", "huge"):
        value *= 2.0**-14 if family == "tiny" else 2.0**6 if dtype == "f8e4m3fn" else 2.0**13
    inputs = {"query": query, "key": key, "value": value}
    problem = Problem("attention", family, dtype, "f32" if dtype == "f8e4m3fn" else dtype, {})
    problem.inputs = {name: array.astype(DTYPES[dtype]) for name, array in inputs.items()}
    if option in ("top_left", "bottom_right"):
        problem.attrs["causal"] = option
    elif option == "window":
        problem.attrs["window"] = [choose.randrange(100), choose.randrange(30)]
    elif option == "mask":
        problem.inputs["mask"] = numbers.random((queries, keys)) < 0.7
    elif option == "bias":
        problem.inputs["mask"] = numbers.normal(0, 3, (queries, keys)).astype(np.float32)
    elif option in ("softcap", "scale"):
        problem.attrs[option] = choose.choice((5.0, 30.0) if option == "softcap" else (0.02, 0.3))
    return problem


def matmul(choose: random.Random, dtype: str, family: str, long: bool = False) -> Problem:
    numbers = np.random.default_rng(choose.getrandbits(32))
    m, n, k = choose.choice((1, 16, 33, 130)), choose.choice((8, 32, 70)), max(1, int(2 ** choose.uniform(-1, 12)))
    if long:
        m, n, k = choose.choice((1, 16)), 8, int(2 ** choose.uniform(12, 17))
    factor = {"peaked": np.exp2(numbers.integers(-4, 4, (m, k))), "tiny": 2.0**-14, "huge": 64}.get(family, 1)
    a, b = draw(numbers, family, (m, k)) * factor, draw(numbers, family, (k, n))
    problem = Problem("matmul", family, dtype, choose.choice(("f32", dtype.replace("f8e4m3fn", "bf16"))), {})
    problem.inputs = {"a": a.astype(DTYPES[dtype]), "b": b.astype(DTYPES[dtype])}
    if choose.random() < 0.3:
        problem.inputs["c"] = numbers.normal(0, choose.choice((1, 100)), (m, n)).astype(np.float32)
    return problem


def terms(numbers: np.random.Generator, family: str, shape: tuple[int, ...]) -> Array:
    if family == "repeated":
        return numbers.integers(-3, 9, shape).astype(float)
    factor = {"peaked": np.exp2(numbers.integers(-4, 4, shape)), "tiny": 2.0**-14, "huge": 64}.get(family, 1)
    values: Array = draw(numbers, family, shape) * factor
    if family == "sink":
        values.flat[0] = 1000
    return values


def scatter(choose: random.Random, dtype: str, family: str, long: bool = False) -> Problem:
    numbers = np.random.default_rng(choose.getrandbits(32))
    slots, width = choose.choice((1, 4, 16)), choose.choice((4, 16))
    each = int(2 ** (choose.uniform(8, 13.3) if long else choose.uniform(0, 8)))
    slots = min(slots, 4) if long else slots
    indices = numbers.integers(0, slots, slots * each, np.int32)
    if family in MODEL_FAMILIES:  # As skewed as tokens are.
        indices = (np.minimum(numbers.zipf(1.5, slots * each), slots) - 1).astype(np.int32)
    inputs = {
        "updates": terms(numbers, family, (slots * each, width)).astype(DTYPES[dtype]),
        "indices": indices,
        "original": (terms(numbers, family, (slots, width)) * choose.choice((0, 1))).astype(DTYPES[dtype]),
    }
    return Problem("scatter", family, dtype, dtype, inputs, {"combiner": "add"})


def reduction(choose: random.Random, dtype: str, family: str) -> Problem:
    numbers = np.random.default_rng(choose.getrandbits(32))
    value = terms(numbers, family, (choose.choice((8, 30)), choose.choice((4, 8, 32, 64, 128))))
    return Problem("subgroup_reduce", family, dtype, dtype, {"value": value.astype(DTYPES[dtype])}, {"combiner": "add"})
