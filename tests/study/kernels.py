"""Correct kernels. Each returns its answer and the target to judge it by, or None if it cannot take the problem.

A kernel that keeps anything in 16 bits, or in more bits than the op, adds that declaration to the problem.
"""

import importlib
import importlib.util
import json
import random
import subprocess
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import models
import numpy as np
from problems import DTYPES, Array, Problem, dtype_name

import conform

Answer = tuple[Array, str] | None
# Their subnormals are outside what `allowed` admits for an unnamed GPU.
MUST_BE_NAMED = ("gfx90a", "gfx110", "gfx115")


@cache
def targets() -> list[str]:
    return [row["name"] for row in json.loads(subprocess.check_output(["conform", "list", "targets", "--json"]))]


def schedule(problem: Problem, choose: random.Random) -> dict[str, Any]:
    if problem.op != "attention":
        return {}
    attrs = {"kv_tile": choose.choice((16, 32, 64, 128)), "exp2": choose.choice(("native", "exact", "portable"))}
    if problem.dtype != "f8e4m3fn" and choose.random() < 0.5:
        return {**attrs, "recipe": choose.choice(("flash2", "pytorch")), "fuse_scale": choose.random() < 0.8}
    narrow_scale = problem.dtype in ("f16", "bf16") and choose.random() < 0.3
    return {**attrs, "kv_splits": choose.choice((1, 1, 2, 4)), "scale_dtype": problem.dtype if narrow_scale else "f32"}


def write_exchange(problem: Problem, attrs: dict[str, Any], folder: Path) -> None:
    problem.save(folder)
    inputs = {name: {"file": f"{name}.npy", "dtype": dtype_name(array)} for name, array in problem.inputs.items()}
    attrs = {**problem.attrs, **attrs, "out_dtype": problem.out_dtype}
    (folder / "case.yaml").write_text(json.dumps({"op": problem.op, "attrs": attrs, "inputs": inputs}))
    subprocess.run(["conform", "eval", "case.yaml", "--out", "."], cwd=folder, capture_output=True, check=True)


def result_name(problem: Problem) -> str:
    return "d" if problem.op == "matmul" else "result"


def interpreter(problem: Problem, choose: random.Random, folder: Path) -> Answer:
    """The verdict is not told the schedule or the order of K, so it cannot know the bits."""
    target, inputs = choose.choice(targets()), dict(problem.inputs)
    named = target.startswith(MUST_BE_NAMED) or problem.dtype == "f8e4m3fn"
    if problem.op == "matmul":
        order = np.random.default_rng(choose.getrandbits(32)).permutation(len(inputs["b"]))
        inputs |= {"a": inputs["a"][:, order], "b": inputs["b"][order]}
        if problem.dtype == "f16" and "c" not in inputs and choose.random() < 0.3:
            target, named = choose.choice(("sm_80", "sm_90")), True
            problem.attrs["intrinsic"] = "mma.sync.aligned.m16n8k16.row.col.f16.f16.f16.f16"
        elif problem.dtype in ("f32", "f8e4m3fn") and choose.random() < 0.5:
            target, problem.attrs["intrinsic"] = "sm_90", "tf32" if problem.dtype == "f32" else "wgmma"
    attrs = problem.attrs | schedule(problem, choose) | {"out_dtype": problem.out_dtype}
    try:
        result = conform.reference(problem.op, target=target, **inputs, **attrs)
    except conform.Error as error:
        if "no matrix instruction" not in str(error):
            raise
        return None
    return np.asarray(result[0] if isinstance(result, tuple) else result), target if named else "ieee"


def vulkan(problem: Problem, choose: random.Random, folder: Path) -> Answer:
    attrs = schedule(problem, choose)
    write_exchange(problem, {**attrs, "exp2": "portable"} if attrs else {}, folder)
    subprocess.run(["conform-vulkan", "--device", "llvmpipe", folder / "case"], capture_output=True)
    path = folder / "case" / "outputs.safetensors"
    if not path.exists():
        return None
    data = path.read_bytes()
    start = 8 + int.from_bytes(data[:8], "little")
    entry = json.loads(data[8:start])[result_name(problem)]
    begin, end = (start + offset for offset in entry["data_offsets"])
    return np.frombuffer(data[begin:end], DTYPES[problem.out_dtype]).reshape(entry["shape"]), "ieee"


def pytorch_sum(problem: Problem, torch: Any, dtype: Any) -> Answer:  # noqa: ANN401
    """On a CPU, both index_add_ with i64 indices and sum add 16-bit floats in f32, which needs no declaration."""
    given = {name: torch.tensor(array.astype(np.float32)) for name, array in problem.inputs.items()}
    if problem.op == "scatter":
        result = given["original"].to(dtype).index_add_(0, given["indices"].long(), given["updates"].to(dtype))
    else:
        result = given["value"].to(dtype).sum(-1, keepdim=True).expand(given["value"].shape)
    return result.float().numpy().astype(DTYPES[problem.dtype]), "ieee"


def pytorch(problem: Problem, choose: random.Random, folder: Path) -> Answer:
    if not importlib.util.find_spec("torch") or problem.dtype != problem.out_dtype:
        return None
    torch, backends = importlib.import_module("torch"), importlib.import_module("torch.nn.attention")
    dtype = {"f16": torch.float16, "bf16": torch.bfloat16, "f32": torch.float32}[problem.dtype]
    if problem.op in ("scatter", "subgroup_reduce"):
        return pytorch_sum(problem, torch, dtype)
    first, second, *rest = (torch.tensor(array.astype(np.float32)).to(dtype) for array in problem.inputs.values())
    if problem.op == "matmul":
        if rest:
            return None
        result = first @ second
    else:
        mask, causal = problem.inputs.get("mask"), problem.attrs.get("causal")
        if causal == "bottom_right" or problem.attrs.keys() & {"window", "softcap"}:
            return None
        kinds = (backends.SDPBackend.MATH, backends.SDPBackend.FLASH_ATTENTION)
        with backends.sdpa_kernel(choose.choice(kinds)):
            options = {"is_causal": bool(causal), "scale": problem.attrs.get("scale")}
            options["attn_mask"] = None if mask is None else torch.tensor(mask)
            result = torch.nn.functional.scaled_dot_product_attention(first, second, rest[0], **options)
    return result.float().numpy().astype(DTYPES[problem.dtype]), "ieee"


def numpy_model(problem: Problem, choose: random.Random, folder: Path) -> Answer:
    kind = choose.randrange(3)
    if problem.op in ("scatter", "subgroup_reduce"):
        numbers, working = np.random.default_rng(choose.getrandbits(32)), DTYPES[problem.dtype if kind else "f32"]
        if not kind:
            problem.attrs["accumulator"] = "f32"
        if problem.op == "subgroup_reduce":
            return models.reduction(problem, numbers, working), "ieee"
        return models.scatter(problem, numbers.permutation(len(problem.inputs["indices"])), working), "ieee"
    if problem.dtype in ("f16", "bf16") and choose.random() < 0.2:
        problem.attrs["partial_dtype"] = problem.dtype
        split = models.split_matmul if problem.op == "matmul" else models.split_attention
        return split(problem, choose.choice((2, 8, 32))), "ieee"
    if problem.op == "matmul":
        return models.tiled_matmul(problem, shuffle=choose) if kind else models.exact_matmul(problem), "ieee"
    if problem.dtype == "f8e4m3fn":
        kind = 0
    tiled = kind == 2
    return models.tiled_attention(problem) if tiled else models.plain_attention(problem, np.float32, kind == 1), "ieee"


KERNELS: dict[str, Callable[[Problem, random.Random, Path], Answer]] = {
    "interpreter": interpreter,
    "numpy": numpy_model,
    "pytorch": pytorch,
    "vulkan": vulkan,
}
