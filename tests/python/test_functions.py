"""reference, assert_conforms and explain, on numpy arrays."""

import json
import multiprocessing
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import ml_dtypes
import numpy as np
import pytest

import conform
from conform._arrays import DTYPES, Dtype, from_array, from_bytes, to_numpy


def normal(*shape: int, dtype: type = np.float16, seed: int = 0) -> np.ndarray[Any, Any]:
    return np.random.default_rng([seed, *shape]).standard_normal(shape).astype(dtype)


def command(*words: object) -> str:
    return subprocess.run([os.environ["CONFORM_PROGRAM"], *map(str, words)], capture_output=True, text=True).stdout


A, B = normal(33, 48), normal(48, 20)
Q, K, V = (normal(1, 2, 40, 32, seed=seed) for seed in range(3))


def test_the_target_decides_the_bits() -> None:
    a, b, c = np.full((1, 4), 2**-12, np.float16), np.full((4, 1), 2**-13, np.float16), np.ones((1, 1), np.float32)
    assert conform.reference("matmul", a, b, c, target="H100").item() == 1 + 2**-23
    assert conform.reference("matmul", c=c, b=b, a=a, target="A100").item() == 1


@pytest.mark.parametrize(
    "dtype", [dtype for dtype in DTYPES if "float" in dtype.array_name], ids=lambda dtype: dtype.name
)
def test_floats_convert_as_numpy_and_ml_dtypes_do(dtype: Dtype) -> None:
    values = normal(500, dtype=np.float32)
    wanted = values.astype(dtype.array_name)
    got = conform.reference("convert", values, to=wanted.dtype)
    assert (got.dtype, got.tobytes()) == (wanted.dtype, wanted.tobytes())
    assert np.array_equal(conform.reference("convert", got, to=np.float64), wanted.astype(np.float64))


@pytest.mark.parametrize("dtype", DTYPES, ids=lambda dtype: dtype.name)
def test_every_dtype_comes_back_as_it_went(dtype: Dtype) -> None:
    values = np.array([0, 1, 2, 4]).astype(dtype.array_name)
    got = conform.reference("quad_swap", values, direction="diagonal")
    assert (got.dtype, got.tobytes()) == (values.dtype, values[::-1].tobytes())
    assert to_numpy(from_bytes(dtype, [2, 2], values.tobytes())).tolist() == values.reshape(2, 2).tolist()


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
def test_any_layout_in_memory_gives_the_same_bits(dtype: type) -> None:
    a, b = normal(33, 48, dtype=dtype), normal(48, 20, dtype=dtype)
    wanted = conform.reference("matmul", a, b, target="sm_90")
    unaligned = np.frombuffer(b"\0" + a.tobytes(), dtype, offset=1).reshape(a.shape)
    views = [np.asfortranarray(a), a.repeat(2, axis=1)[:, ::2], a[::-1].copy()[::-1], unaligned]
    for view in views + ([a.astype(">f2")] if dtype is np.float16 else []):
        assert conform.reference("matmul", view, b, target="sm_90").tobytes() == wanted.tobytes()
    rows = conform.reference("matmul", np.broadcast_to(a[0], a.shape), b, target="sm_90")
    assert np.array_equal(rows, np.broadcast_to(wanted[0], wanted.shape))
    conform.assert_conforms("matmul", a, b, d=np.asfortranarray(wanted), target="sm_90", compare="bits")


def test_a_contiguous_array_is_not_copied() -> None:
    assert np.shares_memory(from_array(A).bits, A)


def test_scalars_empty_arrays_and_several_results() -> None:
    values = np.array([3, 9, 9], np.float32)
    value, index = conform.reference("arg_compare", values, dimension=np.int64(0), comparator="max")
    assert (value.shape, value.item(), index.dtype, index.item()) == ((), 9, np.int32, 1)
    inits = {"init_value": np.float32(10), "init_index": np.int32(7)}
    assert conform.reference("arg_compare", values, dimension=0, comparator="max", target=None, **inits)[1] == 7
    conform.assert_conforms("arg_compare", values, dimension=0, comparator="max", index=values.argmax())
    assert conform.reference("matmul", A[:0], B).shape == (0, 20)


def test_attributes_take_python_values() -> None:
    updates, indices = np.array([1, 2, 3], np.float16), np.array([0, 0, 2])
    operands = updates, indices, None, np.zeros(4, np.float16)
    for axes in [0], (0,), np.array([0]), "[0]":
        got = conform.reference("scatter", *operands, dimension_map=axes, unique_indices=False, combiner="add")
        assert got.tolist() == [3, 0, 3, 0]
    moved = conform.reference("map_scatter", updates, -updates, mapping=["max(2 - i0, 0)"], mask="i0 != 1")
    assert moved.tolist() == [3, -2, 1]
    maps = {"query": "abmk", "key": "abjk", "value": "abjn", "output": "abnm"}
    transposed = conform.reference("attention", Q, K, V, maps=maps, causal=None)[0]
    assert np.array_equal(transposed.swapaxes(2, 3), conform.reference("attention", q=Q, k=K, v=V)[0])


def test_a_float_attribute_is_rounded_once() -> None:
    tie = 1 + 2**-24  # It rounds to 1, but its shortest decimal lies above it.
    q, k, v = (tensor.astype(np.float32) for tensor in (Q, K, V))
    exact, one, decimal = (conform.reference("attention", q, k, v, scale=scale)[0] for scale in (tie, 1, repr(tie)))
    assert exact.tobytes() == one.tobytes() != decimal.tobytes()


def test_undefined_elements_warn_and_never_pass() -> None:
    values, active = np.arange(4), np.array([True, False, False, False])
    with pytest.warns(RuntimeWarning, match="4 of 4 elements are undefined"):
        conform.reference("quad_swap", values, active, direction="vertical")
    with pytest.raises(AssertionError, match="nothing was checked"):
        conform.assert_conforms("quad_swap", values, active, direction="vertical", out=values)


def test_a_failure_reads_like_the_commands(tmp_path: Path) -> None:
    out = conform.reference("attention", Q, K, V)[0]
    np.savez(tmp_path / "dump.npz", q=Q, k=K, v=V, out=out)
    words = "attention", tmp_path / "dump.npz", "--set", "causal=top_left"
    assert conform.assert_conforms("attention", Q, K, V, out=out).passed
    with pytest.raises(AssertionError, match="outside the allowance") as failure:
        conform.assert_conforms("attention", Q, K, V, out=out, causal="top_left")
    assert str(failure.value).replace("conform.explain", "'conform explain'") + "\n" == command("check", *words)
    report = conform.explain("attention", Q, K, V, out=out, causal="top_left")
    assert not report and f"{report}\n" == command("explain", *words)
    assert report.data == json.loads(command("explain", *words, "--json"))


def test_compare_chooses_the_rule() -> None:
    d = np.nextafter(conform.reference("matmul", A, B), np.float32(np.inf))
    rules: list[Any] = ["allowed", "ulp=1", {"ulp": 1}, {"atol": 0, "rtol": 2e-7}]
    assert all(conform.assert_conforms("matmul", A, B, d=d, compare=rule) for rule in rules)
    for rule in ["bits", {"rtol": 1e-9}]:
        with pytest.raises(AssertionError, match="660 of 660 elements differ"):
            conform.assert_conforms("matmul", A, B, d=d, compare=rule)  # type: ignore[arg-type]


@pytest.mark.parametrize(
    "op, operands, keywords, error, text",
    [
        ("matmull", (A, B), {}, conform.Error, "hint: .*'matmul'"),
        ("matmul\0", (A, B), {}, conform.Error, "null character"),
        ("matmul", (A, B), {"target": "sm_91"}, conform.Error, "sm_91"),
        ("matmul", (A, B), {"transpose": True}, conform.Error, "hint: .*transpose_a"),
        ("matmul", (A, A), {}, conform.Error, "48"),
        ("matmul", (A, B), {"a": A}, conform.Error, "'a' is given twice"),
        ("matmul", (A, B), {"out": A}, conform.Error, "not filled in"),
        ("matmul", (A, B, None, A), {}, conform.Error, "give results by keyword"),
        ("matmul", (A,), {"b": B.tolist()}, TypeError, "'b' must be a numpy or torch array, not list"),
        ("matmul", (A, B.astype(complex)), {}, TypeError, "'b' has the dtype complex128"),
        ("matmul", (A, B.astype(ml_dtypes.float8_e4m3)), {}, TypeError, "'b' has the dtype float8_e4m3,"),
    ],
)
def test_bad_input_is_named(
    op: str, operands: tuple[object], keywords: dict[str, Any], error: type[Exception], text: str
) -> None:
    with pytest.raises(error, match=text):
        conform.reference(op, *operands, **keywords)


def attention_bytes(target: str) -> bytes:
    return bytes(conform.reference("attention", Q, K, V, target=target)[0].tobytes())


def test_threads_and_forked_children_get_the_same_bits() -> None:
    targets = ["ieee", "sm_90", "gfx942"] * 3
    wanted = list(map(attention_bytes, targets))
    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(attention_bytes, targets)) == wanted
    with multiprocessing.get_context("fork").Pool(2) as children:
        assert children.map_async(attention_bytes, targets).get(timeout=300) == wanted


def test_numpy_alone_is_enough() -> None:
    program = """
import sys
sys.modules["torch"] = sys.modules["ml_dtypes"] = None
import conform, numpy
print(conform.reference("convert", numpy.float32(1.5), to="f16"))
conform.reference("convert", numpy.float32(1.5), to="bf16")
"""
    folder = Path(conform.__file__).parents[1]
    outcome = subprocess.run([sys.executable, "-c", program], cwd=folder, capture_output=True, text=True)
    assert outcome.stdout == "1.5\n" and "numpy has no bfloat16: install ml_dtypes" in outcome.stderr


def test_the_manuals_example_prints_what_it_shows(capsys: pytest.CaptureFixture[str]) -> None:
    block = [str(Path(__file__).parents[1] / "product" / "example"), "docs/api.md", "Python"]
    exec(subprocess.check_output([*block, "python"]), {})
    assert capsys.readouterr().out == subprocess.check_output([*block, "text"], text=True)
