"""Dumps and arguments as PyTorch's users have them, with PyTorch's own results."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import conform

torch = pytest.importorskip("torch")


def check(path: Path, op: str, python: str = sys.executable) -> subprocess.CompletedProcess[str]:
    command = [os.environ["CONFORM_PROGRAM"], "check", op, path.name]
    environment = os.environ | {"CONFORM_PYTHON": python}
    return subprocess.run(command, cwd=path.parent, env=environment, capture_output=True, text=True)


def test_a_saved_call_keeps_its_views_and_settings(tmp_path: Path) -> None:
    torch.manual_seed(0)
    original, index, source = torch.randn(20, 6).bfloat16().T, torch.randint(20, (6, 50)), torch.randn(6, 50).bfloat16()
    settings = {"dim": 1, "reduce": "amax", "include_self": False}
    out = original.scatter_reduce(index=index, src=source, **settings)
    torch.save(
        {"input": original, "index": index, "src": source, "mask": None, "out": out} | settings, tmp_path / "d.bin"
    )
    (tmp_path / "torch.py").write_text("raise SystemExit('a module beside the dump was run')")
    result = check(tmp_path / "d.bin", "scatter")
    assert result.returncode == 0, result.stderr
    assert "reduce=amax" in result.stdout


@pytest.mark.parametrize(("dim", "status"), [(0, 0), (1, 1)])
def test_a_setting_may_be_one_of_numpys_numbers(tmp_path: Path, dim: int, status: int) -> None:
    values = torch.arange(64.0).reshape(8, 8) ** 0.5
    torch.save({"x": values, "out": values.softmax(0), "dim": np.int64(dim), "loss": np.sqrt(2)}, tmp_path / "d.pt")
    result = check(tmp_path / "d.pt", "softmax")
    assert result.returncode == status, result.stderr


def test_gradients_that_are_subnormal_in_f16() -> None:
    """PyTorch's CPU kernel rounds dV after each tile of queries, to a step that is as large as some of the terms."""
    torch.manual_seed(0)
    leaves = [torch.randn(1, 2, 200, 64).half().requires_grad_() for _ in range(3)]
    output, lse = torch.ops.aten._scaled_dot_product_flash_attention_for_cpu(*leaves)
    grad_output = (torch.randn_like(output).float() * 1e-5).half()
    grad_value = torch.autograd.grad(output, leaves, grad_output)[2]
    operands = (tensor.detach() for tensor in (*leaves, output, lse, grad_output))
    named = dict(zip(("query", "key", "value", "output", "lse", "grad_output"), operands, strict=True))
    conform.assert_conforms("attention_backward", **named, grad_value=grad_value)


def test_an_object_in_the_file_is_never_built(tmp_path: Path) -> None:
    class Marker:
        def __reduce__(self) -> tuple[object, ...]:
            return Path.touch, (tmp_path / "built",)

    torch.save({"x": Marker()}, tmp_path / "d.pt")
    result = check(tmp_path / "d.pt", "reduce")
    assert result.returncode == 2 and "weights-only" in result.stderr
    assert not (tmp_path / "built").exists()
    assert "CONFORM_PYTHON" in check(tmp_path / "d.pt", "reduce", python=str(tmp_path / "absent")).stderr


@pytest.mark.parametrize("reduce", ["sum", "prod", "amax", "amin"])
@pytest.mark.parametrize("include_self", [False, True])
@pytest.mark.parametrize("dim", [0, 1, -1])
def test_scatter_reduce(reduce: str, include_self: bool, dim: int) -> None:
    torch.manual_seed(dim + 1)
    index = torch.randint(5, (4, 5, 3))
    for dtype in (torch.float32, torch.bfloat16, torch.int32):
        original, source = (3 * torch.randn(5, 6, 7)).to(dtype), (3 * torch.randn(4, 6, 5)).to(dtype)
        if dtype != torch.int32:
            source[1, 1, 1] = torch.nan
        out = original.scatter_reduce(dim, index, source, reduce, include_self=include_self)
        conform.assert_conforms(
            "scatter", source, index, original, out=out, dim=dim, reduce=reduce, include_self=include_self
        )


@pytest.mark.parametrize("dim", [0, 1, 2])
def test_index_add(dim: int) -> None:
    torch.manual_seed(dim)
    original, index = torch.randn(5, 5, 5).half(), torch.randint(5, (30,))
    source = torch.randn(30, 5, 5).half().movedim(0, dim)
    out = original.index_add(dim, index, source)
    conform.assert_conforms("scatter", source, index, original, out=out, dim=dim, combiner="add")
    with pytest.raises(AssertionError, match="outside the allowance"):
        conform.assert_conforms("scatter", source, index.roll(1), original, out=out, dim=dim, combiner="add")


@pytest.mark.parametrize("size", [1, 4, 30])
def test_eager_attention_is_told_of_score_dtype(size: int) -> None:
    torch.manual_seed(size)
    q, k, v = torch.randn(3, 1, 4, 160, 80).bfloat16()
    q = q * size
    with pytest.raises(AssertionError, match="score_dtype=bf16"):
        conform.assert_conforms("attention", q, k, v, out=(q @ k.mT * 80**-0.5).softmax(-1) @ v)
