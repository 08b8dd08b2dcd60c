"""The properties of the rule that all judges share, which docs/checking.md states."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import calls
import ml_dtypes
import numpy as np
import pytest
from calls import Call, Source, losing, rounded
from problems import Array

Trial = tuple[str, Call, dict[str, Array], np.random.Generator]
Maker = Callable[[Source], Call]
pytestmark = [
    pytest.mark.filterwarnings("ignore::RuntimeWarning"),
    pytest.mark.parametrize("seeds", [40, pytest.param(400, marks=pytest.mark.slow)]),
]
of_every_op = pytest.mark.parametrize("maker", calls.MAKERS)


def trials(maker: Maker, seeds: int) -> Iterator[Trial]:
    made = [(seed, *found) for seed in range(seeds) if (found := calls.make(maker, seed))]
    assert len(made) > seeds / 2
    for seed, call, own in made:
        yield f"seed {seed}: {call}", call, own, np.random.default_rng(seed)


def is_visible(answer: dict[str, Array], exact: dict[str, Array]) -> bool:
    """Whether some element is off by several steps of its dtype, and by a hundredth of its row."""
    name = next(iter(answer))
    x, info = exact[name], ml_dtypes.finfo(answer[name].dtype)
    steps = 4 * float(info.eps) * np.maximum(abs(x), 4 * float(info.tiny))
    row = abs(x).max(-1, keepdims=True) if x.ndim > 1 else abs(x)
    is_off = abs(answer[name].astype(np.float64) - x) > np.maximum(steps, row / 100)
    return bool((is_off & (abs(x) < float(info.max))).any())


@of_every_op
def test_the_exact_result_passes_and_the_interpreters_never_fails(maker: Maker, seeds: int) -> None:
    for label, call, own, _ in trials(maker, seeds):
        assert call.verdict(own) != "fail", label
        gradients_only = (
            call.op == "attention_backward" and call.verdict(own) != "pass"
        )  # Its `output` may be in doubt.
        assert call.verdict(rounded(call.exact(), own)) in ("pass", "inconclusive")[: 1 + gradients_only], label


def test_the_exact_lse_passes_although_another_reading_nearly_fits(seeds: int) -> None:
    found = calls.make(calls.attention, 179)  # Each of its two heads would pass under a rounded scale, but not both.
    assert found and found[0].verdict(rounded(found[0].exact(), found[1])) == "pass"


@of_every_op
def test_one_row_changes_no_verdict_on_the_others(maker: Maker, seeds: int) -> None:
    verdicts = set()
    for label, call, own, numbers in trials(maker, seeds):
        size = 2 ** numbers.uniform(-22, -2)
        errors = {name: 1 + size * numbers.normal(size=x.shape) for name, x in own.items()}
        found = []
        for changed in (call, call.with_first_row(2**-6, 0), call.with_first_row(2, 50)):
            exact = changed.exact()
            spoilt = {name: np.concatenate([x[:1], (x * errors[name])[1:]]) for name, x in exact.items()}
            found.append(changed.verdict(rounded(spoilt, own)))
        assert len(set(found)) == 1, label
        verdicts.add(found[0])
    assert {"pass", "fail"} <= verdicts


@of_every_op
def test_losing_a_twentieth_of_the_terms_never_passes(maker: Maker, seeds: int) -> None:
    visible = 0
    for label, call, own, numbers in trials(maker, seeds):
        answer = rounded(call.exact(losing(1 / 20, numbers)), own)
        if is_visible(answer, call.exact()):
            visible += 1
            assert call.verdict(answer) != "pass", label
    assert visible > seeds / 4


@of_every_op
def test_a_factor_on_the_whole_output_does_not_pass(maker: Maker, seeds: int) -> None:
    """Unless the interpreter's own errors, or the output's rounding, are of that order too."""
    tried = 0
    for label, call, own, numbers in trials(maker, seeds):
        exact, name = call.exact(), next(iter(own))
        info, size = ml_dtypes.finfo(own[name].dtype), abs(exact[name])
        is_close = abs(own[name].astype(np.float64) - exact[name]) < size / 100
        if size.size > 64 and info.eps < 1 / 100 and (is_close & (size > info.tiny)).mean() > 0.9:
            tried += 1
            scaled = exact | {name: exact[name] * numbers.choice([0.95, 1.05])}
            assert call.verdict(rounded(scaled, own)) != "pass", label
    assert tried


@pytest.mark.parametrize("maker", [calls.matmul, calls.scatter, calls.reduction])
def test_the_interpreters_own_sums_do_not_pass_when_they_are_far_off(maker: Maker, seeds: int) -> None:
    for label, call, own, _ in trials(maker, seeds):
        positive = {name: x if x.dtype.kind == "i" else abs(x) for name, x in call.operands.items()}
        of_one_sign = replace(call, operands=positive)
        own, exact = of_one_sign.own(), of_one_sign.exact()
        error = abs(own["out"].astype(np.float64) - exact["out"])
        is_in_range = np.isfinite(rounded(exact, own)["out"].astype(np.float64))
        # With n terms of one sign, a twentieth is at most (1 / 20 + sqrt(1 / 20n)) of the total; n is large where a sum
        # stagnates.
        if (is_in_range & (error > exact["out"] / 8 + 1e-6)).any():
            assert of_one_sign.verdict(own) == "inconclusive", label


@pytest.mark.parametrize("maker", [calls.matmul, calls.reduction, calls.softmax])
def test_a_pass_would_have_caught_what_it_says(maker: Maker, seeds: int) -> None:
    for label, call, own, numbers in trials(maker, seeds):
        answer, exact = rounded(call.exact(), own), call.exact()
        report = call.report(answer)
        assert report, label
        (result,) = report.data["results"].values()
        # An element's scale is at most 1.25 times the sum of its terms' magnitudes.
        positive = replace(call, operands={name: abs(x) for name, x in call.operands.items()})
        magnitude = (call if call.op == "softmax" else positive).exact()["out"]
        place = numbers.choice(np.flatnonzero(magnitude))
        is_finite = np.isfinite(answer["out"].astype(np.float64)).all()
        if result["would_catch"]["worst"] < 1 and is_finite:
            exact["out"].flat[place] += 2 * result["would_catch"]["worst"] * 1.25 * magnitude.flat[place]
            assert call.verdict(rounded(exact, own)) != "pass", label


@of_every_op
def test_what_assert_close_clearly_rejects_does_not_pass(maker: Maker, seeds: int) -> None:
    tried = 0
    for label, call, own, numbers in trials(maker, seeds):
        for fault, answer in calls.faults_beyond_habit(call, own, numbers).items():
            # docs/study.md counts the errors of a few tolerances that do pass.
            if "lost" in fault:
                tried += 1
                assert call.verdict(answer) != "pass", f"{fault}, {label}"
    assert tried > seeds / 10


def test_the_backward_pass_is_held_to_its_output_and_lse(seeds: int) -> None:
    for label, call, _, numbers in trials(calls.backward, seeds):
        output, lse = call.operands["output"], call.operands["lse"]
        wrongs = [{"lse": lse / np.float32(np.log(2))}, {"lse": lse * 0}, {"lse": lse + 0.25}, {"output": -output}]
        misled = replace(call, operands=call.operands | wrongs[numbers.integers(len(wrongs))])
        assert misled.verdict(misled.own()) != "pass", label
