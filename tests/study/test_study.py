"""The study's claims. docs/study.md has its figures."""

import os
from pathlib import Path

import pytest
import study

# How many of the first 1,700 seeds' faulty runs `check` must fail. These are the counts of release 0.1.
FEWEST_CAUGHT = {
    "attention, 16-bit accumulator": 38,
    "attention, causal off by one": 80,
    "attention, last key dropped": 70,
    "attention, last tile dropped": 44,
    "attention, no rescale": 44,
    "attention, one element off by 10%": 100,
    "attention, other causal alignment": 98,
    "attention, padding unmasked": 68,
    "attention, result truncated": 52,
    "attention, scale missing": 91,
    "attention, scale off by 1%": 61,
    "attention, two rows swapped": 69,
    "matmul, 16-bit accumulator": 78,
    "matmul, fragments transposed": 47,
    "matmul, last k dropped": 99,
    "matmul, one fragment transposed": 42,
    "matmul, result truncated": 43,
}


@pytest.fixture(autouse=True)
def programs_on_the_path(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("PATH", str(Path(os.environ["CONFORM_PROGRAM"]).parent), prepend=os.pathsep)


def test_a_few_correct_kernels_raise_no_alarm() -> None:
    with_equal_or_subnormal_terms = [1522, 7371, 13694]
    total = study.run("correct", [*range(1, 40), *with_equal_or_subnormal_terms])["total"]
    assert total["runs"] >= 25
    assert total["alarms"] == total["blamed"] == total["ordinary_inconclusive"] == 0


@pytest.mark.slow
def test_correct_kernels_raise_no_alarm_and_are_seldom_inconclusive() -> None:
    total = study.run("correct", range(27000))["total"]  # Without torch, a quarter of the seeds give no run.
    assert total["runs"] >= 20000
    assert total["alarms"] == total["blamed"] == 0
    assert total["ordinary_inconclusive"] < total["ordinary"] / 100


@pytest.mark.slow
def test_faults_are_caught_as_often_as_ever() -> None:
    tally = study.run("faulty", range(1700))
    assert {
        name: tally[name]["caught"] for name, fewest in FEWEST_CAUGHT.items() if tally[name]["caught"] < fewest
    } == {}


@pytest.mark.parametrize("seeds", [30, pytest.param(2000, marks=pytest.mark.slow)])
def test_the_forms_raise_no_alarm_and_their_faults_are_caught(seeds: int) -> None:
    correct, faulty = (study.run(kind, range(seeds))["total"] for kind in ("correct-forms", "faulty-forms"))
    assert correct["runs"] == seeds and correct["alarms"] == 0
    assert faulty["caught"] >= 0.8 * faulty["runs"] > seeds / 3
