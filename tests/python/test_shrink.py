"""shrink and save_case, and the command behind them."""

import json
import os
import random
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pytest

import conform
from conform.serving import Step

Array = Any
NUMBERS = np.random.default_rng(0)
A, B = NUMBERS.normal(size=(300, 200)).astype(np.float16), NUMBERS.normal(size=(200, 340)).astype(np.float16)


def product(step: Step, depth: Callable[[int], int] = lambda k: k) -> Array:
    a, b = (step.inputs[name].astype(np.float32) for name in "ab")
    return a[:, : depth(len(b))] @ b[: depth(len(b))] + step.inputs.get("c", np.float32(0))


def without_tail(step: Step) -> Array:
    return product(step, lambda k: k // 16 * 16)


def command(*words: str | Path) -> subprocess.CompletedProcess[str]:
    return subprocess.run([os.environ["CONFORM_PROGRAM"], *words], capture_output=True, text=True, check=False)


def inputs_of(case: Path) -> dict[str, list[int]]:
    assert command("eval", case, "--out", case.parent).returncode == 0
    inputs = json.loads((case.parent / case.stem / "case.json").read_text())["inputs"]
    return {name: tensor["shape"] for name, tensor in inputs.items()}


def test_a_product_of_100000_elements_shrinks_within_its_budget_and_keeps_its_cause(tmp_path: Path) -> None:
    calls = []

    def counted(step: Step) -> Array:
        calls.append(step)
        return without_tail(step)

    found = conform.shrink("matmul", counted, A, B, np.ones(340, np.float32), path=tmp_path / "small.yaml")
    assert found.data["calls"] == len(calls) <= 300
    assert not found.data["out_of_budget"] and not found.data["flaky"]
    assert "a dropped tail of K" in found.data["summary"]
    assert inputs_of(found.path).keys() == {"a", "b"}
    assert found.data["elements"][1] < 100
    assert {path.name for path in tmp_path.iterdir()} == {"small.yaml", "small"}


def test_the_one_value_that_matters_is_kept(tmp_path: Path) -> None:
    a = A[:50, :40].copy()
    a[37, 21] = 1000

    def saturating(step: Step) -> Array:
        return np.clip(step.inputs["a"], -100, 100).astype(np.float32) @ step.inputs["b"].astype(np.float32)

    found = conform.shrink("matmul", saturating, a, B[:40, :1], path=tmp_path / "small.yaml")
    assert inputs_of(found.path) == {"a": [1, 1], "b": [1, 1]}


def test_indices_follow_the_axis_that_they_point_into(tmp_path: Path) -> None:
    def racing(step: Step) -> Array:
        step.inputs["original"][step.inputs["indices"]] += step.inputs["updates"]
        return step.inputs["original"]

    indices = NUMBERS.permutation(200)[:100].astype(np.int32)
    indices[80] = indices[11]
    updates, original = A[:100, :4].astype(np.float32), np.zeros((200, 4), np.float32)
    found = conform.shrink("scatter", racing, updates, indices, original, combiner="add", path=tmp_path / "small.yaml")
    shapes = inputs_of(found.path)
    assert shapes["indices"] == [2] and shapes["original"][0] == 1


def test_an_exception_is_not_traded_for_another(tmp_path: Path) -> None:
    def fragile(step: Step) -> Array:
        rows = len(step.inputs["a"])
        if rows > 20:
            raise IndexError(f"row {rows} is out of reach")
        if rows < 10:
            raise ValueError("too few rows")
        return product(step)

    found = conform.shrink("matmul", fragile, A[:40, :8], B[:8, :8], path=tmp_path / "small.yaml")
    assert inputs_of(found.path) == {"a": [21, 1], "b": [1, 1]}
    assert "row 21 is out of reach" in found.data["summary"]


def test_a_flaky_kernel_gets_several_tries(tmp_path: Path) -> None:
    luck = random.Random(1)

    def flaky(step: Step) -> Array:
        return product(step) * np.float32(1 if luck.random() < 0.5 else 2)

    found = conform.shrink("matmul", flaky, A[:30, :20], B[:20, :30], path=tmp_path / "small.yaml")
    assert found.data["flaky"] and found.data["elements"][1] <= 8


def test_the_budget_is_kept_and_an_interruption_leaves_the_best_so_far(tmp_path: Path) -> None:
    found = conform.shrink("matmul", without_tail, A, B, path=tmp_path / "small.yaml", budget=5)
    assert found.data["calls"] == 5 and found.data["out_of_budget"]

    def interrupted(step: Step) -> Array:
        if len(step.inputs["a"]) < 10:
            raise KeyboardInterrupt
        return without_tail(step)

    with pytest.raises(KeyboardInterrupt):
        conform.shrink("matmul", interrupted, A, B, path=tmp_path / "stopped.yaml")
    assert 10 <= inputs_of(tmp_path / "stopped.yaml")["a"][0] < 300


def test_a_correct_kernel_leaves_no_file(tmp_path: Path) -> None:
    with pytest.raises(conform.Error, match="nothing to shrink"):
        conform.shrink("matmul", product, A[:4], B[:, :4], path=tmp_path / "small.yaml")
    assert not list(tmp_path.iterdir())


def test_the_command_drops_the_steps_that_do_not_matter(tmp_path: Path) -> None:
    case, small, kernel = tmp_path / "case.yaml", tmp_path / "small.yaml", tmp_path / "kernel.py"
    case.write_text(
        "tags: ['a: b', 'null', '# $T']\n"
        "inputs: {unread: {dtype: f16, data: [1, 2]}, x: {dtype: i32, shape: [6, 9], iota: true}}\nsteps:\n"
        "- {op: reduce, attrs: {combiner: max}, in: {value: x}, out: {result: high}}\n"
        "- {op: reduce, attrs: {combiner: add}, in: {value: high}, out: {result: total}}\n"
        "- {op: reduce, attrs: {combiner: min}, in: {value: x}, out: {result: low}}\n"
    )
    kernel.write_text(
        "import conform\n"
        "def kernel(step):\n"
        "    assert step.tags == ['a: b', 'null', '# $T']\n"
        "    right = conform.reference(step.op, **step.inputs, **step.attrs)\n"
        "    return right + (step.attrs['combiner'] == 'add')\n"
        "conform.runner(kernel).main()\n"
    )
    runner = f"--runner=cmd:{sys.executable} {kernel}"
    result = command("shrink", case, runner, "--out", small)
    assert result.returncode == 0 and "from 3 steps to 1" in result.stdout and "elements left" in result.stderr
    assert inputs_of(small) == {"value": [1]}
    assert "1 of 1 elements differ" in command("run", small, runner).stdout
    assert "would be lost" in command("shrink", case, runner, "--out", case).stderr


@pytest.mark.parametrize("rows", [3, 300])
def test_a_saved_dump_keeps_every_bit_and_expects_only_right_results(tmp_path: Path, rows: int) -> None:
    a, b = A[:rows, :8].copy(), B[:8, :5]
    a.view(np.uint16)[0, :3] = 0x7E01, 0x8000, 0x0001
    d = a.astype(np.float32) @ b.astype(np.float32)
    np.savez(tmp_path / "right.npz", a=a, b=b, d=d)
    assert command("check", "matmul", tmp_path / "right.npz", "--save", tmp_path / "right.yaml").returncode == 0
    assert command("run", tmp_path / "right.yaml", "--runner=none").returncode == 0
    assert command("eval", tmp_path / "right.yaml", "--out", tmp_path, "--format=raw").returncode == 0
    assert (tmp_path / "right" / "inputs" / "a.bin").read_bytes() == a.tobytes()

    conform.save_case("matmul", a, b, d=2 * d, target="sm_90", path=tmp_path / "wrong.yaml")
    assert "unchecked" in command("run", tmp_path / "wrong.yaml", "--runner=none").stdout
    assert "target: sm_90" in (tmp_path / "wrong.yaml").read_text()
    with pytest.raises(conform.Error, match="ends in .yaml"):
        conform.save_case("matmul", a, b, path=tmp_path / "right.npz")
