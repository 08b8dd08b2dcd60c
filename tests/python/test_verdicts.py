"""What people type, and verdicts that are neither a pass nor a failure."""

import ml_dtypes
import numpy as np
import pytest

import conform

RANDOM = np.random.default_rng(1)


def test_an_inconclusive_verdict_raises_unless_asked_to_warn() -> None:
    operands = np.ones(6000, np.float16), np.zeros(6000, np.int64), np.zeros(1, np.float16)
    out = np.full(1, 3000, np.float16)
    with pytest.raises(AssertionError, match="inconclusive"):
        conform.assert_conforms("scatter", *operands, combiner="add", out=out)
    with pytest.warns(conform.InconclusiveWarning):
        report = conform.assert_conforms("scatter", *operands, combiner="add", out=out, inconclusive="warn")
    assert report.inconclusive
    assert not report
    with pytest.raises(AssertionError, match="outside the allowance"):
        conform.assert_conforms("scatter", *operands, combiner="add", out=0 * out, inconclusive="warn")


def test_an_optional_operand_needs_no_none() -> None:
    updates, indices, original = np.array([1, 2, 4], np.float32), np.array([0, 0, 1]), np.zeros(2, np.float32)
    assert np.array_equal(conform.reference("scatter", updates, indices, original, combiner="add"), [3, 4])
    masked = conform.reference("scatter", updates, indices, np.array([True, False, True]), dst=original, combiner="add")
    assert np.array_equal(masked, [1, 4])


def test_a_length_may_be_a_number() -> None:
    q, k, v = RANDOM.normal(size=(3, 40, 16)).astype(np.float16)
    shortened, _ = conform.reference("attention", q, k[:32], v[:32])
    assert np.array_equal(conform.reference("attention", q, k, v, kv_length=32, softcap=0.0)[0], shortened)


def test_hoppers_coarser_fp8_unit_is_taken_only_on_evidence() -> None:
    a, b = (RANDOM.normal(size=shape).astype(ml_dtypes.float8_e4m3fn) for shape in ((16, 7168), (7168, 16)))
    chained = conform.reference("matmul", a, b, target="H100", intrinsic="wgmma")
    assert "intrinsic=wgmma" in conform.assert_conforms("matmul", a, b, out=chained, target="H100").text
    one_term_short = a[:, 1:].astype(np.float32) @ b[1:].astype(np.float32)
    with pytest.raises(AssertionError, match=r"intrinsic=mma\.sync"):
        conform.assert_conforms("matmul", a, b, out=one_term_short, target="H100")


@pytest.mark.parametrize(("total", "verdict"), [(300, "would have caught"), (256, "a twentieth"), (128, "outside the")])
def test_the_manuals_example_of_a_stagnant_sum(total: int, verdict: str) -> None:
    operands = np.full(400, 0.75, ml_dtypes.bfloat16), np.zeros(400, np.int64), np.zeros(1, ml_dtypes.bfloat16)
    try:
        text = conform.assert_conforms("scatter", *operands, combiner="add", out=np.full_like(operands[2], total)).text
    except AssertionError as error:
        text = str(error)
    assert verdict in text


def test_hnd_leaves_the_query_alone_and_packed_is_causal_is_bottom_right() -> None:
    q, k, v = RANDOM.normal(size=(3, 9, 4, 16)).astype(np.float16)
    right, _ = conform.reference("attention", q[:4], k, v, layout="shd", causal="bottom_right")
    by_head = conform.reference(
        "attention", q[:4], k.swapaxes(0, 1), v.swapaxes(0, 1), kv_layout="HND", causal="bottom_right"
    )
    packed = conform.reference(
        "attention", q[:4], k, v, is_causal=True, cu_seq_q=np.array([0, 4]), cu_seq_k=np.array([0, 9])
    )
    assert np.array_equal(by_head[0], right) and np.array_equal(packed[0], right)


def test_a_kernel_may_round_its_scale_and_not_the_scaled_query() -> None:
    bf16 = ml_dtypes.bfloat16
    query, key, value = ((2 * RANDOM.standard_normal((1, rows, 16))).astype(bf16) for rows in (64, 37, 37))
    scale = float(bf16(np.log2(np.e) / 4))  # 0.18% too large.
    scores = query.astype(np.float64) @ key.astype(np.float64).transpose(0, 2, 1) * scale
    weights = np.exp2(scores - scores.max(-1, keepdims=True))
    output, largest, total = (x.astype(np.float32) for x in (weights @ value, scores.max(-1), weights.sum(-1)))
    conform.assert_conforms("online_attention", query, key, value, output=output, max=largest, sum=total)
    with pytest.raises(AssertionError, match="outside the allowance"):
        conform.assert_conforms("online_attention", query, key, value, output=output, max=largest * 1.01, sum=total)
