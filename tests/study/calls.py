"""Seeded calls of every op that rounds, on data as models have it, with their results in f64."""

import random
import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import ml_dtypes
import numpy as np
from problems import DTYPES, MODEL_FAMILIES, Array, draw

import conform

Tensors = dict[str, Any]
# Takes the operands in f64, and a function that gives a 0 or 1 for each of so many terms.
Definition = Callable[[Tensors, Callable[[int], Array]], dict[str, Array]]
FLOATS = DTYPES | {"f64": np.float64, "f8e5m2": ml_dtypes.float8_e5m2}
NVIDIA = ("sm_70", "sm_75", "sm_80", "sm_89", "sm_90", "sm_100", "sm_120")
TARGETS = ("ieee", *NVIDIA, "gfx908", "gfx90a", "gfx942", "gfx950", "gfx1100", "gfx1201")
FAMILIES = ("normal", "uniform", "far mean", *MODEL_FAMILIES)
# The defaults of torch.testing.assert_close.
RTOL, ATOL = {"float16": 1e-3, "bfloat16": 1.6e-2, "float32": 1.3e-6}, 1e-5


@dataclass(frozen=True)
class Call:
    op: str
    operands: Tensors
    settings: Tensors
    define: Definition
    leading: str  # An operand whose first axis is that of every result, and feeds no other place on it.

    def __str__(self) -> str:
        shapes = {name: f"{array.dtype} {array.shape}" for name, array in self.operands.items()}
        return f"{self.op} {shapes} {self.settings}"

    def exact(self, kept: Callable[[int], Array] = np.ones) -> dict[str, Array]:
        wide = {name: x if x.dtype.kind in "ib" else x.astype(np.float64) for name, x in self.operands.items()}
        return self.define(wide, kept)

    def own(self) -> dict[str, Array]:
        results = conform.reference(self.op, **self.operands, **self.settings)
        return dict(zip(RESULTS[self.op], results if isinstance(results, tuple) else [results], strict=False))

    def report(self, answer: dict[str, Array]) -> conform.Report | None:
        """None for a failure."""
        arguments: Tensors = self.operands | self.settings | answer
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", conform.InconclusiveWarning)
            try:
                return conform.assert_conforms(self.op, inconclusive="warn", **arguments)
            except AssertionError:
                return None

    def verdict(self, answer: dict[str, Array]) -> str:
        report = self.report(answer)
        return "fail" if report is None else "pass" if report else "inconclusive"

    def with_first_row(self, factor: float, shift: float) -> "Call":
        changed = self.operands[self.leading].copy()
        changed[0] = changed[0].astype(np.float64) * factor + shift
        return replace(self, operands=self.operands | {self.leading: changed})


RESULTS = {op: ["out"] for op in ("matmul", "scatter", "reduce", "subgroup_reduce", "softmax", "attention_finish")} | {
    "attention": ["out", "lse"],
    "lse_merge": ["out", "lse"],
    "online_attention": ["output", "max", "sum"],
    "attention_merge": ["output", "max", "sum"],
    "attention_backward": ["dq", "dk", "dv"],
}


def rounded(values: dict[str, Array], like: dict[str, Array]) -> dict[str, Array]:
    """To nearest, once: numpy goes to a narrow float by way of f32, which can be a step off."""
    results = {}
    for name, exact in values.items():
        info = ml_dtypes.finfo(like[name].dtype)
        step = np.exp2(np.maximum(np.frexp(exact)[1] - 1, info.minexp) - info.nmant)
        results[name] = (np.rint(exact / step) * step).astype(like[name].dtype)
    return results


def habit(answer: dict[str, Array], exact: dict[str, Array]) -> float:
    """The largest share of assert_close's tolerance that the answer uses."""
    shares = [
        abs(answer[name].astype(np.float64) - x) / (ATOL + RTOL.get(answer[name].dtype.name, 0) * abs(x))
        for name, x in exact.items()
    ]
    return float(np.max([share.max() for share in shares]))


def losing(share: float, numbers: np.random.Generator) -> Callable[[int], Array]:
    """Loses that share of the terms, and at least one."""
    return lambda count: numbers.permutation(count) >= share * count


def faults_beyond_habit(call: Call, own: dict[str, Array], numbers: np.random.Generator) -> dict[str, dict[str, Array]]:
    """Wrong answers that assert_close rejects by a factor of four, if it accepts the interpreter's."""
    exact = call.exact()
    # A declaration says that the correct kernels are coarser than the interpreter.
    if call.settings.keys() & {"score_dtype", "partial_dtype"} or not habit(own, exact) <= 1:
        return {}
    name = next(iter(own))
    x, rtol = exact[name], RTOL.get(own[name].dtype.name, 0)
    is_chosen = np.arange(x.size).reshape(x.shape) == numbers.integers(x.size)
    faults = {
        "one term lost": call.exact(losing(1e-9, numbers)),
        "a hundredth of the terms lost": call.exact(losing(0.01, numbers)),
        "all too large by 5 tolerances": exact | {name: x * (1 + 5 * rtol)},
        "all too small by 5 tolerances": exact | {name: x * (1 - 5 * rtol)},
        "one element off by 5 tolerances": exact | {name: x + is_chosen * 5 * (ATOL + rtol * abs(x))},
    }
    answers = {fault: rounded(values, own) for fault, values in faults.items()}
    return {fault: answer for fault, answer in answers.items() if habit(answer, exact) > 4}


class Source:
    def __init__(self, seed: int) -> None:
        self.choose, self.numbers = random.Random(seed), np.random.default_rng(seed)
        self.family = self.choose.choice(FAMILIES)

    def tensor(self, dtype: str, *shape: int, family: str = "") -> Array:
        largest = float(ml_dtypes.finfo(FLOATS[dtype]).max)
        return draw(self.numbers, family or self.family, shape).clip(-largest, largest).astype(FLOATS[dtype])

    def length(self, most_bits: float) -> int:
        return int(2 ** self.choose.uniform(1, most_bits))

    def some(self, **options: object) -> Tensors:
        return {name: value for name, value in options.items() if self.choose.random() < 0.25}


def matmul(source: Source) -> Call:
    dtype, k = source.choose.choice(("f16", "bf16", "f32", "f64", "f8e4m3fn", "f8e5m2")), source.length(12)
    operands = {"a": source.tensor(dtype, 9, k), "b": source.tensor(dtype, k, 12)}
    settings: Tensors = {"target": source.choose.choice(TARGETS)}
    if dtype.startswith("f8"):
        scales = source.numbers.uniform(0.01, 2, 22).astype(np.float32)
        operands |= {"a_scale": scales[:9, None], "b_scale": scales[None, 9:21]} | source.some(alpha=scales[21:])
        settings |= source.some(use_fast_accum=source.choose.random() < 0.5, out_dtype="bf16")
    elif dtype == "f32":
        settings |= source.some(intrinsic="tf32")
    elif dtype != "f64":
        operands |= source.some(c=source.tensor("f32", 9, 12))
        settings |= source.some(out_dtype=dtype, partial_dtype=dtype) | (source.some(k_splits=2) if k > 64 else {})
        if dtype == "f16" and len(settings) + len(operands) == 3 and source.choose.random() < 0.5:
            settings = {"target": "sm_80", "intrinsic": "mma.sync.aligned.m16n8k16.row.col.f16.f16.f16.f16"}

    def define(x: Tensors, kept: Callable[[int], Array]) -> dict[str, Array]:
        product = ((x["a"] * kept(k)).astype(np.longdouble) @ x["b"]).astype(np.float64)
        return {"out": product * x.get("a_scale", 1) * x.get("b_scale", 1) * x.get("alpha", 1) + x.get("c", 0)}

    return Call("matmul", operands, settings, define, "a")


def scatter(source: Source) -> Call:
    dtype, count = source.choose.choice(("f16", "bf16", "f32", "f64")), source.length(12)
    by_element, includes = source.choose.random() < 0.5, source.choose.random() < 0.7
    indices = np.minimum(source.numbers.zipf(1.5, (6, count) if by_element else count) - 1, 11)
    operands = {"updates": source.tensor(dtype, 6, count), "indices": indices, "original": source.tensor(dtype, 6, 12)}
    settings = {"dim": 1, "reduce": "sum", "include_self": includes} | source.some(accumulator="f64")

    def define(x: Tensors, kept: Callable[[int], Array]) -> dict[str, Array]:
        total, places = x["original"].astype(np.longdouble), (np.arange(6)[:, None], indices)
        total[places] *= includes
        np.add.at(total, places, x["updates"] * kept(count))
        return {"out": total.astype(np.float64)}

    return Call("scatter", operands, settings, define, "updates")


def reduction(source: Source) -> Call:
    op = source.choose.choice(("reduce", "reduce", "subgroup_reduce"))
    dtype = source.choose.choice(("f16", "bf16", "f32", "f64"))
    count = source.length(15) if op == "reduce" else source.choose.choice((4, 8, 32, 128))
    settings = source.some(order="sequential", accumulator="f64" if dtype == "f64" else "f32")

    def define(x: Tensors, kept: Callable[[int], Array]) -> dict[str, Array]:
        total = (x["value"] * kept(count)).sum(-1, dtype=np.longdouble).astype(np.float64)
        return {"out": total if op == "reduce" else total[:, None].repeat(count, 1)}

    return Call(op, {"value": source.tensor(dtype, 12, count)}, settings, define, "value")


def softmax(source: Source) -> Call:
    dtype, count = source.choose.choice(("f16", "bf16", "f32")), source.length(14)

    def define(x: Tensors, kept: Callable[[int], Array]) -> dict[str, Array]:
        weights = np.exp(x["value"] - x["value"].max(-1, keepdims=True))
        return {"out": weights / (weights * kept(count)).sum(-1, keepdims=True)}

    settings = source.some(out_dtype="f32", exp2="native", partial_dtype=dtype) | {"target": "sm_80"}
    return Call("softmax", {"value": source.tensor(dtype, 4, count)}, settings, define, "value")


def weights_of(x: Tensors, settings: Tensors, kept: Callable[[int], Array]) -> tuple[Array, Array, Array]:
    """Gives the weights below each row's largest score, that score, and the scores' derivatives by the products."""
    scale = x["query"].shape[-1] ** -0.5
    scores, cap = x["query"] @ x["key"].mT * scale, settings.get("softcap")
    slopes = scale * (1 - np.tanh(scores / cap) ** 2) if cap else np.array(scale)
    scores = (cap * np.tanh(scores / cap) if cap else scores) + x.get("mask", 0)
    queries, keys = scores.shape[-2:]
    if "causal" in settings:
        scores = np.where(np.tri(queries, keys, dtype=bool), scores, -np.inf)
    top = scores.max(-1, keepdims=True)
    return np.exp(scores - top) * kept(keys), top, slopes


def attending(source: Source, dtype: str, most_bits: float) -> tuple[Tensors, Tensors]:
    queries, keys, size = source.choose.choice((3, 40)), source.length(most_bits), source.choose.choice((32, 64))
    # Scores in the thousands would leave each row one key.
    operands = {"query": source.tensor(dtype, 2, queries, size, family="normal")}
    operands |= {"key": source.tensor(dtype, 2, keys, size), "value": source.tensor(dtype, 2, keys, size)}
    operands |= source.some(mask=source.tensor("f32", queries, keys, family="normal"))
    return operands, {"target": source.choose.choice(TARGETS)} | source.some(causal="top_left", softcap=20.0)


def attention(source: Source) -> Call:
    op = source.choose.choice(("attention", "attention", "attention", "online_attention"))
    dtype = source.choose.choice(("f16", "bf16", "f32", "f8e4m3fn"))
    operands, settings = attending(source, dtype, 11)
    settings |= source.some(kv_tile=32)
    if op == "attention":
        settings |= {"out_dtype": "bf16"} if dtype == "f8e4m3fn" else source.some(recipe="flash2", out_dtype="f32")
    if "recipe" not in settings:
        settings |= source.some(kv_splits=2)
    if dtype in ("f16", "bf16") and "recipe" not in settings:
        settings |= source.some(score_dtype=dtype, partial_dtype=dtype, scale_dtype=dtype)

    def define(x: Tensors, kept: Callable[[int], Array]) -> dict[str, Array]:
        weights, top, _ = weights_of(x, settings, kept)
        total, output = weights.sum(-1), weights @ x["value"]
        if op == "attention":
            return {"out": output / total[..., None], "lse": top[..., 0] + np.log(total)}
        return {"output": output, "max": top[..., 0] / np.log(2), "sum": total}

    return Call(op, operands, settings, define, "value")


def backward(source: Source) -> Call:
    dtype = source.choose.choice(("f16", "bf16", "f32"))
    operands, settings = attending(source, dtype, 9)
    operands["output"], operands["lse"] = conform.reference("attention", recipe="flash2", **operands, **settings)
    operands["dout"] = source.tensor(dtype, *operands["output"].shape)

    def define(x: Tensors, kept: Callable[[int], Array]) -> dict[str, Array]:
        weights, _, slopes = weights_of(x, settings, np.ones)
        weights /= weights.sum(-1, keepdims=True)
        derivatives = x["dout"] @ x["value"].mT
        steps = weights * (derivatives - (weights * derivatives).sum(-1, keepdims=True)) * slopes
        dq = steps * kept(steps.shape[-1]) @ x["key"]
        return {"dq": dq, "dk": steps.mT @ x["query"], "dv": weights.mT @ x["dout"]}

    return Call("attention_backward", operands, settings, define, "dout")


def merge(source: Source) -> Call:
    op = source.choose.choice(("lse_merge", "attention_merge", "attention_finish"))
    dtype = source.choose.choice(("f16", "bf16", "f32"))
    first, second = source.tensor(dtype if op == "lse_merge" else "f32", 2, 12, 16)
    tops, sums = source.tensor("f32", 2, 12), source.numbers.uniform(1, 99, (2, 12)).astype(np.float32)

    def define(x: Tensors, kept: Callable[[int], Array]) -> dict[str, Array]:
        if op == "attention_finish":
            return {"out": x["output"] / x["sum"][:, None]}
        top = np.maximum(*tops).astype(np.float64)
        a, b = (np.exp if op == "lse_merge" else np.exp2)(tops - top) * kept(2)[:, None]
        output = a[:, None] * x["output_a"] + b[:, None] * x["output_b"]
        if op == "lse_merge":
            return {"out": output / (a + b)[:, None], "lse": top + np.log(a + b)}
        return {"output": output, "max": top, "sum": a * sums[0] + b * sums[1]}

    if op == "attention_finish":
        return Call(op, {"output": first, "sum": sums[0]}, {"out_dtype": dtype}, define, "output")
    rest = {"lse": tops} if op == "lse_merge" else {"max": tops, "sum": sums}
    operands = {f"{name}_{side}": both[i] for name, both in rest.items() for i, side in enumerate("ab")}
    return Call(op, operands | {"output_a": first, "output_b": second}, {}, define, "output_a")


MAKERS = (matmul, scatter, reduction, softmax, attention, backward, merge)


def make(maker: Callable[[Source], Call], seed: int) -> tuple[Call, dict[str, Array]] | None:
    """The call and the interpreter's results; None if its target has no instruction for it."""
    try:
        call = maker(Source(seed))
        return call, call.own()
    except conform.Error as error:
        if not any(words in str(error) for words in ("no matrix instruction", "tf32")):
            raise
        return None
