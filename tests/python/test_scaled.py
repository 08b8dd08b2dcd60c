"""Scaled products as people call them, the causes of their faults, and their instructions in kernels."""

from typing import Any

import ml_dtypes
import numpy as np
import pytest
from numpy.typing import DTypeLike, NDArray

import conform

Array = NDArray[Any]
FP8, FP4, E8M0, BF16 = ml_dtypes.float8_e4m3fn, ml_dtypes.float4_e2m1fn, ml_dtypes.float8_e8m0fnu, ml_dtypes.bfloat16
RANDOM = np.random.default_rng(16)
M, N, K = 40, 24, 256
NIBBLES = np.array([4, 8, 9, 12, 13, 14], np.uint8)


def normal(dtype: DTypeLike, *shape: int) -> Array:
    return (2 * RANDOM.standard_normal(shape)).astype(dtype)


def powers(*shape: int) -> Array:
    return np.exp2(RANDOM.integers(-3, 4, shape)).astype(E8M0)


def scaled(values: Array, scales: Array) -> Array:
    block = np.ones([whole // count for whole, count in zip(values.shape, scales.shape, strict=True)])
    return np.asarray(values.astype(float) * np.kron(scales.astype(float), block))


def swizzled(scales: Array) -> Array:
    """Tiles of 128 x 4, in which rows that lie 32 apart are neighbours."""
    padded = np.pad(scales.view(np.uint8), [(0, -scales.shape[0] % 128), (0, -scales.shape[1] % 4)])
    return padded.reshape(-1, 4, 32, padded.shape[1] // 4, 4).transpose(0, 3, 2, 1, 4).ravel().view(scales.dtype)


def picked_rows(metadata: Array) -> Array:
    places = np.stack([metadata & 3, metadata >> 2], -1) + 4 * np.arange(metadata.shape[1])[:, None]
    return np.asarray(places.reshape(len(metadata), -1))


def expanded(a: Array, metadata: Array) -> Array:
    dense = np.zeros((len(a), 2 * a.shape[1]))
    np.put_along_axis(dense, picked_rows(metadata), a.astype(float), 1)
    return dense


A4, B4, A_SCALE, B_SCALE = normal(FP4, M, K), normal(FP4, K, N), powers(M, K // 32), powers(K // 32, N)
A8, B8 = normal(FP8, M, K), normal(FP8, K, N)
ROWS, COLUMNS = RANDOM.uniform(0.5, 2, (M, 1)).astype("f4"), RANDOM.uniform(0.5, 2, (1, N)).astype("f4")


def mx_product(a: Array = A4, a_scale: Array = A_SCALE, b_scale: Array = B_SCALE) -> Array:
    return np.asarray((scaled(a, a_scale) @ scaled(B4, b_scale)).astype(BF16))


def pieces(length: int) -> list[Array]:
    cuts = [slice(k, k + length) for k in range(0, K, length)]
    return [conform.reference("matmul", A8[:, k], B8[k], target="sm_90", intrinsic="wgmma") for k in cuts]


def test_the_arguments_of_scaled_mm_give_the_row_wise_recipe() -> None:
    bias = normal(BF16, N)
    given = {"scale_a": ROWS, "scale_b": COLUMNS, "bias": bias, "scale_result": None, "out_dtype": "float32"}
    for fast, length in [(True, K), (False, 128)]:
        got = conform.reference("matmul", A8, mat2=B8, target="H100", use_fast_accum=fast, **given)
        assert np.array_equal(got, ROWS * (COLUMNS * sum(pieces(length))) + bias.astype("f4"))


def test_blocks_of_128_follow_deepgemm() -> None:
    a_scale, b_scale = RANDOM.random((M, 2), "f4"), RANDOM.random((2, 1), "f4")
    total = np.zeros((M, N), "f4")
    for i, piece in enumerate(pieces(128)):
        total = (total + (a_scale[:, i, None] * b_scale[i]).astype(float) * piece).astype("f4")
    got = conform.reference("matmul", A8, B8, a_scale=a_scale, b_scale=b_scale, target="sm_90", intrinsic="wgmma")
    assert np.array_equal(got, total)


def test_flat_scales_are_taken_as_swizzled() -> None:
    scales: dict[str, Any] = {"scale_a": swizzled(A_SCALE), "scale_b": swizzled(B_SCALE.T)}
    assert "a_scale_layout=128x4" in conform.assert_conforms("matmul", A4, B4, out=mx_product(), **scales).text


def test_a_short_last_block_is_assumed() -> None:
    a, b, scale = A8[:, :201], B8[:201], np.array([[1], [4]], "f4")
    out = (a.astype(float) @ scaled(B8, scale)[:201]).astype(BF16)
    assert "scale_block=128" in conform.assert_conforms("matmul", a, b, scale_b=scale, out=out).text


def test_a_factor_may_be_typed_and_k_may_be_empty() -> None:
    assert np.array_equal(conform.reference("matmul", A8, B8, alpha=2), 2 * conform.reference("matmul", A8, B8))
    assert not conform.reference("matmul", A8[:, :0], B8[:0], a_scale=ROWS[:, :0]).any()


def test_torchs_own_scaled_mm_conforms() -> None:
    torch = pytest.importorskip("torch")
    a, b = torch.randn(32, 64).to(torch.float8_e4m3fn), torch.randn(16, 64).to(torch.float8_e4m3fn).t()
    given = {"scale_a": torch.tensor(0.3), "scale_b": torch.tensor(1.7), "out_dtype": torch.float32}
    conform.assert_conforms("matmul", a, b, **given, use_fast_accum=False, out=torch._scaled_mm(a, b, **given))


def test_weights_may_be_scaled_in_16_bits() -> None:
    a = normal(BF16, M, K)
    out = (a.astype(float) @ scaled(B8, COLUMNS).astype(BF16).astype(float)).astype("f4")
    conform.assert_conforms("matmul", a, B8, b_scale=COLUMNS, out=out)
    with pytest.raises(AssertionError, match="outside the allowance"):
        conform.assert_conforms("matmul", a, B8, b_scale=COLUMNS, out=out * np.float32(1.03))


def test_promotion_narrows_the_allowance() -> None:
    a, b = (np.abs(normal(FP8, *shape)) for shape in [(M, 4096), (4096, N)])
    fast, promoted = (conform.reference("matmul", a, b, target="sm_89", promote_every=n) for n in (0, 64))
    conform.assert_conforms("matmul", a, b, target="sm_89", promote_every=128, out=promoted)
    with pytest.raises(AssertionError, match="outside the allowance"):
        conform.assert_conforms("matmul", a, b, target="sm_89", promote_every=32, out=fast)


def test_a_nan_that_a_sparse_row_does_not_pick_fails() -> None:
    a, b, metadata = normal("f2", M, K // 2), normal("f2", K, N), np.full((M, K // 4), 9, np.uint8)
    right = (expanded(a, metadata) @ b).astype("f4")
    b[3, 0] = np.nan
    conform.assert_conforms("matmul", a, b, metadata=metadata, out=right)
    with pytest.raises(AssertionError, match="outside the allowance"):
        conform.assert_conforms("matmul", a, b, metadata=metadata, out=(expanded(a, metadata) @ b).astype("f4"))


UNSWIZZLED = swizzled(A_SCALE)[: A_SCALE.size].reshape(A_SCALE.shape)
FAULTS = {
    "'b_scale' is ignored": mx_product(b_scale=np.ones((1, 1))),
    "both scales are inverted": mx_product(A4, 1 / A_SCALE.astype(float), 1 / B_SCALE.astype(float)),
    "'a_scale' is taken from another block: the next one along K": mx_product(a_scale=np.roll(A_SCALE, -1, 1)),
    "'a_scale' is read with a wrong stride or offset": mx_product(a_scale=A_SCALE[:1, :1]),
    "'a_scale' is read unswizzled": mx_product(a_scale=UNSWIZZLED),
    "the nibbles are exchanged": mx_product(A4[:, np.arange(K) ^ 1]),
}


@pytest.mark.parametrize("cause", FAULTS)
def test_explain_names_the_fault(cause: str) -> None:
    scales: dict[str, Any] = {"a_scale": swizzled(A_SCALE), "a_scale_layout": "128x4", "b_scale": B_SCALE}
    assert f"cause: {cause}" in conform.explain("matmul", A4, B4, target="sm_120", out=FAULTS[cause], **scales).text


def test_explain_names_fnuz_read_as_fn() -> None:
    a, b = normal(ml_dtypes.float8_e4m3fnuz, M, K), normal(ml_dtypes.float8_e4m3fnuz, K, N)
    out = (scaled(a.view(FP8), ROWS) @ b.view(FP8).astype(float)).astype(BF16)
    assert "read as f8e4m3fn" in conform.explain("matmul", a, b, a_scale=ROWS, target="gfx942", out=out).text


def test_explain_finds_the_promotion_and_the_splits() -> None:
    assert "promote_every 64" in conform.explain("matmul", A8, B8, out=sum(pieces(64))).text
    a, b = normal(BF16, M, 240), normal(BF16, 240, N)
    runs = [conform.reference("matmul", a[:, k : k + 80], b[k : k + 80], target="sm_80") for k in (0, 80, 160)]
    assert "identical to sm_80, k_splits 3" in conform.explain("matmul", a, b, out=sum(runs)).text


LANE = np.arange(32)[:, None]
GROUP, QUAD = LANE // 4, LANE % 4


def words(slots: Array, bits: int) -> Array:
    codes = slots.view(f"u{slots.itemsize}").astype(np.uint32).reshape(32, -1, 32 // bits)
    return np.asarray((codes << np.arange(0, 32, bits)).sum(-1))


def fragments(a: Array, b: Array, bits: int) -> list[Array]:
    """The PTX ISA's rule: a lane's share of k is a run that fills a register."""
    run = 32 // bits
    of_a, of_b = np.divmod(np.arange(4 * run), run), np.divmod(np.arange(len(b) // 4), run)
    a = a[GROUP + 8 * (of_a[0] % 2), run * (QUAD + of_a[0] // 2 * 4) + of_a[1]]
    return [words(a, bits), words(b[run * (QUAD + 4 * of_b[0]) + of_b[1], GROUP], bits)]


def run_instruction(name: str, operands: str, registers: list[Array]) -> Array:
    """The registers are %r0 and up, and c is zero."""
    memory, d = np.ascontiguousarray(np.hstack(registers), np.uint32), np.zeros((32, 4), "f4")
    loads = "".join(f"ld.global.b32 %r{i}, [%p + {4 * i}];" for i in range(memory.shape[1]))
    ptx = f""".entry k(.param .u64 x, .param .u64 y) {{ .reg .b32 %r<12>, %t; .reg .f32 %f<4>, %z; .reg .b64 %p, %q;
        ld.param.u64 %p, [x]; ld.param.u64 %q, [y]; mov.u32 %t, %tid.x; mov.f32 %z, 0f00000000;
        mad.wide.u32 %p, %t, {memory[0].nbytes}, %p; mad.wide.u32 %q, %t, 16, %q; {loads}
        {name} {{%f0, %f1, %f2, %f3}}, {{%r0, %r1, %r2, %r3}}, {operands.replace("C", "{%z, %z, %z, %z}")};
        st.global.v4.f32 [%q], {{%f0, %f1, %f2, %f3}}; ret; }}"""
    conform.launch(ptx, "k", grid=1, block=32, args=[memory, d], target="sm_120")
    return d.reshape(8, 4, 2, 2).transpose(2, 0, 1, 3).reshape(16, 8)


def test_a_kernel_selects_its_scales() -> None:
    name = "mma.sync.aligned.kind::mxf8f6f4.block_scale.scale_vec::1X.m16n8k32.row.col.f32.e2m1.e4m3.f32.ue8m0"
    a, b, of_a, of_b = normal(FP4, 16, 32), normal(FP4, 32, 8).astype(FP8), powers(32, 4), powers(32, 4)
    registers = [*fragments(a.view(np.uint8) << 2, b, 8), words(of_a, 8), words(of_b, 8)]
    got = run_instruction(name, "{%r4, %r5}, C, %r6, {3, 1}, %r7, {2, 3}", registers)
    a_scale = np.concatenate([of_a[2::4, 3], of_a[3::4, 3]])[:, None]
    assert np.array_equal(got, scaled(a, a_scale) @ scaled(b, of_b[None, 3::4, 2]))
    with pytest.raises(conform.KernelFault, match="no byte-id 0 with thread-id 2"):
        run_instruction(name, "{%r4, %r5}, C, %r6, {0, 2}, %r7, {0, 0}", registers)


def test_a_kernel_multiplies_packed_fp4() -> None:
    name = "mma.sync.aligned.m16n8k64.row.col.kind::mxf4.block_scale.f32.e2m1.e2m1.f32.ue8m0"
    a, b, of_a, of_b = normal(FP4, 16, 64), normal(FP4, 64, 8), powers(32, 4), powers(32, 4)
    registers = [*fragments(a, b, 4), words(of_a, 8), words(of_b, 8)]
    got = run_instruction(name, "{%r4, %r5}, C, %r6, {0, 0}, %r7, {2, 0}", registers)
    assert np.array_equal(got, scaled(a, np.vstack([of_a[0::4, :2], of_a[1::4, :2]])) @ scaled(b, of_b[0::4, 2:].T))


@pytest.mark.parametrize("selector", [0, 1])
def test_a_kernel_selects_its_metadata(selector: int) -> None:
    name = "mma.sp::ordered_metadata.sync.aligned.m16n8k32.row.col.f32.f16.f16.f32"
    a, b, metadata = normal(FP4, 16, 16).astype("f2"), normal(FP4, 32, 8).astype("f2"), RANDOM.choice(NIBBLES, (16, 8))
    nibbles = metadata[GROUP + 8 * (np.arange(8) // 4), 4 * (QUAD % 2) + np.arange(8) % 4]
    registers = [*fragments(a, b, 16), np.where(QUAD // 2 == selector, words(nibbles, 4), 0)]
    operands = "{%r4, %r5, %r6, %r7}, C, %r8, "
    assert np.array_equal(run_instruction(name, f"{operands}{selector}", registers), expanded(a, metadata) @ b)
    with pytest.raises(conform.KernelFault, match="nibble 0 of its metadata is 0"):
        run_instruction(name, f"{operands}{1 - selector}", registers)
