"""What nvcc makes of CUB, cooperative groups, wmma and the math library, against numpy."""

import os
import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pytest

import conform

Array = np.ndarray[Any, Any]
Run = Callable[..., Array]
pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::conform.UncertainBits")]
NUMBERS = np.random.default_rng(0).integers(0, 128, 512, np.int32)


@pytest.fixture(scope="module", params=["sm_75 -O3", "sm_80 -G", "sm_90 -O3", "sm_120 -O3"])
def run(compiled: Path, request: pytest.FixtureRequest) -> Run:
    target, option = request.param.split()
    source, path = Path(__file__).with_name("libraries.cu"), compiled / f"libraries-{target}.ptx"
    subprocess.run(["nvcc", "-ptx", "-w", f"-arch={target}", option, source, "-o", path], check=True)

    def launch(entry: str, given: Array, result: Array, threads: int = 128) -> Array:
        conform.launch(path.read_text(), entry, 1, threads, [given, result], target=target, seed=1)
        return result

    return launch


def test_cub(run: Run) -> None:
    assert (run("sort_and_scan", NUMBERS - 64, np.zeros(512, np.int32)) == np.sort(NUMBERS - 64).cumsum()).all()
    assert (run("histogram", NUMBERS, np.zeros(128, np.int32)) == np.bincount(NUMBERS, minlength=128)).all()


def test_cooperative_groups(run: Run) -> None:
    sums = NUMBERS[:128].reshape(-1, 8).sum(1).repeat(8)
    assert (run("sums_of_eight", NUMBERS, np.zeros(128, np.int32)) == sums).all()


def test_wmma(run: Run) -> None:
    matrix = NUMBERS[:256].reshape(16, 16)
    assert (run("square", matrix.astype(np.float16), np.zeros((16, 16), np.float32), 32) == matrix @ matrix).all()


@pytest.mark.parametrize("run", ["sm_80 -G", "sm_90 -O3"], indirect=True)
def test_wmma_of_doubles(run: Run) -> None:
    given = NUMBERS[:32].astype(np.float64)
    assert (run("multiply_doubles", given, np.zeros((8, 8)), 32) == given.reshape(8, 4) @ given.reshape(4, 8)).all()


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_the_math_library_keeps_its_promised_accuracy(run: Run, dtype: type) -> None:
    given: Array = np.linspace(0.1, 9, 128, dtype=dtype)
    x = given.astype(np.longdouble)
    exact = np.array([np.sin(x), np.sin(x * 2**60), np.exp(x), np.log(x), np.tanh(x), x**x, np.cbrt(x)])
    results = run(f"functions_f{8 * given.itemsize}", given, np.zeros((7, 128), dtype))
    most_ulps = 4  # CUDA's bound for powf, the loosest of these.
    assert (abs(results - exact) <= most_ulps * np.spacing(abs(results))).all()


def test_printf(run: Run, capsys: pytest.CaptureFixture[str]) -> None:
    run("print", np.array([7], np.int32), NUMBERS, 1)
    assert capsys.readouterr().out == "  7 1.75 text 10000000000\n"


@pytest.mark.parametrize("sm", [80, 90])
def test_whole_algorithms_of_cub_and_thrust_raise_no_alarm(compiled: Path, sm: int) -> None:
    source, path = Path(__file__).with_name("algorithms.cu"), compiled / f"algorithms-{sm}"
    emulate: list[str | Path] = [os.environ["CONFORM_PROGRAM"], "emulate", "--target", f"sm_{sm}", "--strict"]
    subprocess.run([*emulate, "--", "nvcc", "-w", f"-arch=sm_{sm}", source, "-o", path], check=True)
    for seed in range(3):
        subprocess.run([*emulate, "--seed", str(seed), "--", path], check=True)
