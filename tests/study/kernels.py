"""Correct kernels. Each returns its answer and the target to judge it by, or None if it cannot take the problem."""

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

Answer = tuple[Array, str] | None
# Their subnormals or their fp8 sums are outside what `allowed` admits for an unnamed GPU.
MUST_BE_NAMED = ("gfx90a", "gfx110", "gfx115")


@cache
def targets() -> list[str]:
    return [row["name"] for row in json.loads(subprocess.check_output(["conform", "list", "targets", "--json"]))]


def schedule(problem: Problem, choose: random.Random) -> dict[str, Any]:
    if problem.op == "matmul":
        return {}
    attrs = {"kv_tile": choose.choice((16, 32, 64, 128)), "exp2": choose.choice(("native", "exact", "portable"))}
    if problem.dtype != "f8e4m3fn" and choose.random() < 0.5:
        return {**attrs, "recipe": "flash2", "fuse_scale": choose.random() < 0.8}
    narrow_scale = problem.dtype in ("f16", "bf16") and choose.random() < 0.3
    return {**attrs, "kv_splits": choose.choice((1, 1, 2, 4)), "scale_dtype": problem.dtype if narrow_scale else "f32"}


def evaluate(problem: Problem, attrs: dict[str, Any], target: str, folder: Path) -> bool:
    inputs = {name: {"file": f"{name}.npy", "dtype": dtype_name(array)} for name, array in problem.inputs.items()}
    attrs = {**problem.attrs, **attrs, "out_dtype": problem.out_dtype}
    (folder / "case.yaml").write_text(
        json.dumps({"op": problem.op, "target": target, "attrs": attrs, "inputs": inputs})
    )
    command = ["conform", "eval", "case.yaml", "--out", ".", "--format", "npy"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    if done.returncode and "no matrix instruction" not in done.stderr:
        raise RuntimeError(done.stderr)
    return not done.returncode


def result_name(problem: Problem) -> str:
    return "d" if problem.op == "matmul" else "result"


def interpreter(problem: Problem, choose: random.Random, folder: Path) -> Answer:
    target = choose.choice(targets())
    if not evaluate(problem, schedule(problem, choose), target, folder):
        return None
    bits = np.load(folder / "case" / "expected" / f"{result_name(problem)}.npy")
    named = target.startswith(MUST_BE_NAMED) or problem.dtype == "f8e4m3fn"
    return bits.view(DTYPES[problem.out_dtype]), target if named else "ieee"


def vulkan(problem: Problem, choose: random.Random, folder: Path) -> Answer:
    attrs = schedule(problem, choose)
    evaluate(problem, {**attrs, "exp2": "portable"} if attrs else {}, "ieee", folder)
    subprocess.run(["conform-vulkan", "--device", "llvmpipe", folder / "case"], capture_output=True)
    path = folder / "case" / "outputs.safetensors"
    if not path.exists():
        return None
    data = path.read_bytes()
    start = 8 + int.from_bytes(data[:8], "little")
    entry = json.loads(data[8:start])[result_name(problem)]
    begin, end = (start + offset for offset in entry["data_offsets"])
    return np.frombuffer(data[begin:end], DTYPES[problem.out_dtype]).reshape(entry["shape"]), "ieee"


def pytorch(problem: Problem, choose: random.Random, folder: Path) -> Answer:
    if not importlib.util.find_spec("torch") or problem.dtype != problem.out_dtype:
        return None
    torch, backends = importlib.import_module("torch"), importlib.import_module("torch.nn.attention")
    dtype = {"f16": torch.float16, "bf16": torch.bfloat16, "f32": torch.float32}[problem.dtype]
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
