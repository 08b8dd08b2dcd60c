"""Every instruction that conform and MMA-Sim both model, on hard inputs.

The NaN patterns of f64 and of AMD's forms are left out. These differences remain:

- gfx942, fp8 and bf16: two roundings can differ by one step. tests/hardware/cdna3-fp8.yaml describes them.
- gfx942, fp8: MMA-Sim drops a NaN c when the products reach about 2^25. conform keeps it.
- gfx90a: MMA-Sim flushes a subnormal input to +0, and conform to a zero of its sign, so a zero's sign can differ.
"""

import importlib
import re
from collections.abc import Iterator
from typing import Any

import ml_dtypes
import numpy as np
import pytest
from numpy.typing import NDArray

import conform

pytestmark = pytest.mark.slow
Array = NDArray[Any]
Model = Any  # One of MMA-Sim's instructions.
DOTS = 400
NVIDIA = {"Volta": 70, "Turing": 75, "Ampere": 80, "Ada Lovelace": 89, "Hopper": 90, "Blackwell": 100}
NVIDIA["RTX Blackwell"] = 120
AMD = {"CDNA1": "gfx908", "CDNA2": "gfx90a", "CDNA3": "gfx942"}
SUB_BYTE = {"e2m1": "float4_e2m1fn", "e2m3": "float6_e2m3fn", "e3m2": "float6_e3m2fn"}
KINDS = ("close", "wide", "tiny", "huge", "mostly zero", "any bits")


def instructions() -> Iterator[tuple[str, str, Model]]:
    """The target, conform's name and MMA-Sim's model. Of the shapes of wgmma and tcgen05, one stands for all."""
    ptx, amd = importlib.import_module("mmasim.nv_ptx.sim"), importlib.import_module("mmasim.amd.sim")
    for arch, sm in NVIDIA.items():
        for form in ptx.isa_mma.mma_shape_and_type[arch]:
            if form != "m8n8k4.f32.f16.f16.f16":  # conform has no m8n8k4 whose C and D differ.
                yield f"sm_{sm}", f"mma.sync.{form}", ptx.MMA(arch, form)
    for form in ptx.isa_mma.mma_block_scale_shape_and_type["RTX Blackwell"]:
        yield "sm_120", f"mma.sync.block_scale.{form}", ptx.MMABlockScale("RTX Blackwell", form)
    for form in ptx.isa_wgmma.wgmma_shape_and_type["Hopper"]:
        if form.startswith("m64n8k"):
            yield "sm_90", f"wgmma.mma_async.{form}", ptx.WGMMA("Hopper", form)
    tables = ptx.isa_tcgen05mma
    for form in tables.blackwell_tcgen05mma_shape_and_type + tables.blackwell_tcgen05mma_block_scale_shape_and_type:
        if found := re.match(r"m128n8k\d+\.(kind::\w+)(\.block\d+)?", form):
            name = f"tcgen05.mma.{found[1]}{'.block_scale' + found[2] if found[2] else ''}"
            yield "sm_100", name, (ptx.TCGen05MMABlockScale if found[2] else ptx.TCGen05MMA)("Blackwell", form)
    for arch, target in AMD.items():
        for form in amd.isa_mfma.arch_mfma_suffix[arch]:
            yield target, f"v_mfma_{form}", amd.MFMA(arch, form)


def dtype_of(model: Model, operand: str) -> np.dtype[Any]:
    name = SUB_BYTE.get(getattr(model, f"{operand}_type_ptx", ""), str(getattr(model, f"{operand}_type")))
    return np.dtype(getattr(ml_dtypes, name, None) or getattr(ml_dtypes, name[6:], None) or name[6:])


def hard(random: np.random.Generator, dtype: np.dtype[Any], kind: str, count: int, is_sum: bool = False) -> Array:
    info, shape = ml_dtypes.finfo(dtype), (DOTS, count)
    if kind == "any bits" or info.bits < 8:
        codes = random.integers(0, 1 << info.bits, shape, np.uint64)
        return (codes * (kind != "mostly zero" or random.random(shape) < 0.2)).astype(f"u{dtype.itemsize}").view(dtype)
    # A factor gets half of the exponent, so that products and c meet.
    share = 1 if is_sum or info.minexp > -100 else 2
    centre = {"tiny": (info.minexp - 4) / share, "huge": (info.maxexp - 4) / share}.get(kind, 0)
    spread = {"close": 1, "wide": 16}.get(kind, 5)
    values = np.minimum(np.exp2(centre + random.uniform(-spread, spread, shape)), float(info.max))
    if dtype != ml_dtypes.float8_e8m0fnu:
        values *= random.choice([-1, 1] + [0] * 6 * (kind == "mostly zero"), shape)
    return np.asarray(values.astype(dtype))


def their_result(model: Model, operands: list[Array]) -> Array:
    torch = importlib.import_module("torch")
    codes = [x.view(f"i{x.itemsize}") for x in operands]
    if getattr(model, "packing", 1) == 2:
        codes[:2] = [x[:, 0::2] | x[:, 1::2] << 4 for x in codes[:2]]
    else:  # As in a register, fp4 takes bits 5:2 of its byte.
        codes = [x << 2 * (given.dtype == ml_dtypes.float4_e2m1fn) for x, given in zip(codes, operands, strict=True)]
    dtypes = [model.a_type, model.b_type, model.c_type, *[getattr(model, "s_type", None)] * 2]
    a, b, c, *scales = (torch.from_numpy(x.copy()).view(dtype) for x, dtype in zip(codes, dtypes, strict=False))
    return np.asarray(model.dpa(a, b, c[:, 0], *scales).numpy())


def differences(target: str, name: str, model: Model, kind: str) -> tuple[Array, Array]:
    random = np.random.default_rng([KINDS.index(kind), *name.encode()])
    operands = [hard(random, dtype_of(model, x), kind, model.k) for x in "ab"]
    operands.append(hard(random, dtype_of(model, "c"), kind, 1, is_sum=True))
    if hasattr(model, "s_type"):
        operands += [hard(random, dtype_of(model, "s"), kind, model.k // model.block_size) for _ in "ab"]
    ours = conform.reference("matmul", *(x[:, None] for x in operands), target=target, intrinsic=name, transpose_b=True)
    ours, theirs = ours.ravel(), their_result(model, operands)
    differs = ours.view(f"u{ours.itemsize}") != theirs.view(f"u{ours.itemsize}")
    if not target.startswith("sm_") or ours.itemsize == 8:  # Neither claims these NaN patterns.
        differs &= ~(np.isnan(ours) & np.isnan(theirs))
    return ours[differs], theirs[differs]


def is_known(target: str, name: str, ours: Array, theirs: Array) -> bool:
    if target == "gfx90a":
        return bool((ours == theirs).all())
    if target != "gfx942":
        return False
    steps = np.abs(ours.view(np.int32).astype(np.int64) - theirs.view(np.int32))
    if re.search("fp8|bf8", name):
        return len(ours) < DOTS / 20 and bool(((steps == 1) | np.isnan(ours)).all())
    return bool((steps == 1).all() and (np.abs(ours) <= np.finfo("f4").tiny).all())


def test_every_common_instruction_agrees() -> None:
    pytest.importorskip("torch")
    pytest.importorskip("mmasim")
    unexplained, count = [], 0
    for target, name, model in instructions():
        count += 1
        for kind in KINDS:
            with np.errstate(all="ignore"):
                ours, theirs = differences(target, name, model, kind)
            if len(ours) and not is_known(target, name, ours, theirs):
                unexplained.append(f"{target} {name}, {kind}: {len(ours)}, such as {ours[0]!r} and {theirs[0]!r}")
    print(f"{count} instructions, {count * len(KINDS) * DOTS} dot products")
    assert not unexplained, "\n".join(unexplained)
    assert count > 300
