"""How often `check` raises a false alarm, is inconclusive or catches a fault, and how often `explain` names it."""

import argparse
import random
import sys
import tempfile
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from pathlib import Path

import calls
import forms
import kernels
import models
import numpy as np
import problems
from problems import Array, Problem

Tally = defaultdict[str, Counter[str]]
# The defaults of torch.testing.assert_close.
RTOL, ATOL = {"f16": 1e-3, "bf16": 1.6e-2, "f32": 1.3e-6}, 1e-5
# `explain` costs far more than `check`, so it sees one correct run in this many.
EXPLAINED = 20


def is_close(problem: Problem, answer: Array) -> bool:
    if problem.op == "scatter":
        exact = models.scatter(problem, np.arange(len(problem.inputs["indices"])), np.float64)
    elif problem.op == "subgroup_reduce":
        exact = models.reduction(problem, np.random.default_rng(0), np.float64)
    else:
        exact = models.exact_matmul(problem) if problem.op == "matmul" else models.plain_attention(problem, np.float64)
    ours, theirs = (np.nan_to_num(array.astype(np.float64)) for array in (exact, answer))
    return bool(np.allclose(theirs, ours, RTOL[problem.out_dtype], ATOL))


def correct_problem(choose: random.Random) -> tuple[Problem, str]:
    op, long = choose.choices(("attention", "matmul", "scatter", "reduction"), (4, 3, 2, 1))[0], choose.random() < 0.1
    dtype, family = choose.choice(("f16", "bf16") * 4 + ("f32", "f8e4m3fn")), choose.choice(problems.FAMILIES)
    if op == "attention":
        problem = problems.attention(choose, dtype, family, choose.choice(problems.OPTIONS), long)
    elif op == "matmul":
        problem = problems.matmul(choose, dtype, family, long)
    else:
        dtype = dtype.replace("f8e4m3fn", "f32")
        is_scatter = op == "scatter"
        problem = (
            problems.scatter(choose, dtype, family, long) if is_scatter else problems.reduction(choose, dtype, family)
        )
        return problem, choose.choices(("numpy", "pytorch"), (4, 1))[0]
    return problem, choose.choices(list(kernels.KERNELS), (40, 24, 16, 0 if long else 1))[0]


def try_correct(seed: int, tally: Tally) -> None:
    choose = random.Random(seed)
    problem, kernel = correct_problem(choose)
    with tempfile.TemporaryDirectory() as folder:
        given = kernels.KERNELS[kernel](problem, choose, Path(folder))
    if not given:
        return
    verdict, ordinary = problem.check(*given), problem.is_ordinary
    finding = problem.explain(*given)["explanation"]["finding"] if seed % EXPLAINED == 0 else None
    blamed = finding in ("fault", "unknown") and verdict != "inconclusive"
    row = tally[f"{problem.op}, {kernel}"]
    row.update(runs=1, alarms=verdict == "fail", inconclusive=verdict == "inconclusive", ordinary=ordinary)
    row.update(ordinary_inconclusive=ordinary and verdict == "inconclusive", explained=bool(finding), blamed=blamed)
    row.update(assert_close=not is_close(problem, given[0]))
    if verdict == "fail" or blamed or (ordinary and verdict != "pass"):
        print(f"seed {seed}: {verdict}, {finding}: {kernel}, {given[1]}: {problem}", flush=True)


def count_fault(problem: Problem, right: Array, wrong: Array, expected: str | None, row: Counter[str]) -> None:
    if right.tobytes() == wrong.tobytes():
        return
    verdict = problem.check(wrong)
    # A tolerance that rejects the correct kernel too has caught nothing.
    rejects = not is_close(problem, wrong)
    row.update(runs=1, caught=verdict == "fail", inconclusive=verdict == "inconclusive")
    row.update(assert_close=rejects, and_not_the_correct=rejects and is_close(problem, right))
    if verdict == "fail":
        named = [found["id"] for found in problem.explain(wrong)["explanation"].get("faults", [])]
        is_right = bool({*named} & {*(expected or "").split()})
        row.update(named=is_right, misnamed=bool(named) and not is_right)


def try_faulty(seed: int, tally: Tally, long: bool = False) -> None:
    choose = random.Random(seed)
    faults = [("attention", *row) for row in models.ATTENTION_FAULTS.items()]
    faults += [("matmul", *row) for row in models.MATMUL_FAULTS.items()]
    op, fault, expected = faults[seed % len(faults)]
    dtype, family = choose.choice(("f16", "bf16")), choose.choice(problems.USUAL_FAMILIES)
    if op == "attention":
        option = choose.choice(("top_left", "bottom_right")) if "causal" in fault else "plain"
        problem = problems.attention(choose, dtype, family, option, long)
        right, wrong = models.tiled_attention(problem), models.tiled_attention(problem, fault)
    else:
        problem = problems.matmul(choose, dtype, family, long)
        right, wrong = models.tiled_matmul(problem), models.tiled_matmul(problem, fault)
    count_fault(problem, right, wrong, expected, tally[f"{op}, {fault}"])


def try_faulty_scatter(seed: int, tally: Tally) -> None:
    choose = random.Random(seed)
    fault, expected = list(models.SCATTER_FAULTS.items())[seed % len(models.SCATTER_FAULTS)]
    dtype, family = choose.choice(("f16", "bf16", "f32")), choose.choice(problems.USUAL_FAMILIES)
    problem = problems.scatter(choose, dtype, family, long=choose.random() < 0.2)
    right, wrong = models.faulty_scatter(problem, ""), models.faulty_scatter(problem, fault)
    count_fault(problem, right, wrong, expected, tally[f"scatter, {fault}"])


def try_correct_form(seed: int, tally: Tally) -> None:
    choose = random.Random(seed)
    dtype, family = choose.choice(("f16", "bf16", "bf16", "f32")), choose.choice(problems.FAMILIES)
    call = choose.choice([*forms.FAULTS])(choose, dtype, family)
    verdict, ordinary = call.check(call.answer("")), family in problems.ORDINARY_FAMILIES
    tally[call.op].update(runs=1, alarms=verdict == "fail", inconclusive=verdict == "inconclusive", ordinary=ordinary)
    tally[call.op].update(ordinary_inconclusive=ordinary and verdict == "inconclusive")
    if verdict == "fail" or (ordinary and verdict != "pass"):
        print(f"seed {seed}: {verdict}: {dtype}, {family}: {call}", flush=True)


def try_faulty_form(seed: int, tally: Tally) -> None:
    choose = random.Random(seed)
    make = choose.choice([*forms.FAULTS])
    call = make(choose, choose.choice(("f16", "bf16")), choose.choice(problems.USUAL_FAMILIES))
    fault = choose.choice(forms.FAULTS[make])
    right, wrong = call.answer("none"), call.answer(fault)
    if any(right[name].tobytes() != wrong[name].tobytes() for name in wrong):
        verdict = call.check(wrong)
        tally[f"{call.op}, {fault}"].update(runs=1, caught=verdict == "fail", inconclusive=verdict == "inconclusive")


def try_beyond_habit(seed: int, tally: Tally) -> None:
    made = calls.make(calls.MAKERS[seed % len(calls.MAKERS)], seed)
    if not made:
        return
    for fault, answer in calls.faults_beyond_habit(*made, np.random.default_rng(seed)).items():
        verdict = made[0].verdict(answer)
        tally[fault].update(
            runs=1, caught=verdict == "fail", inconclusive=verdict == "inconclusive", passed=verdict == "pass"
        )
        if verdict == "pass":
            print(f"seed {seed}: {fault} passes: {calls.Source(seed).family}: {made[0]}", flush=True)


STUDIES: dict[str, Callable[[int, Tally], None]] = {
    "correct": try_correct,
    "faulty": try_faulty,
    "faulty-long": lambda seed, tally: try_faulty(seed, tally, long=True),
    "faulty-scatter": try_faulty_scatter,
    "correct-forms": try_correct_form,
    "faulty-forms": try_faulty_form,
    "habit": try_beyond_habit,
}


def run(kind: str, seeds: Iterable[int]) -> Tally:
    """Prints the table, and returns it with a row of totals."""
    tally: Tally = defaultdict(Counter)
    for seed in seeds:
        with np.errstate(all="ignore"):
            STUDIES[kind](seed, tally)
    total: Counter[str] = Counter()
    for counts in tally.values():
        total.update(counts)
    for name, counts in [*sorted(tally.items()), ("total", total)]:
        print(f"{name:<36}", *(f"{key}={counts[key]:d}" for key in total))
    tally["total"] = total
    return tally


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", choices=STUDIES)
    parser.add_argument("seeds", type=int, help="some seeds give a problem that their kernel cannot take")
    parser.add_argument("--first", type=int, default=0)
    arguments = parser.parse_args()
    total = run(arguments.kind, range(arguments.first, arguments.first + arguments.seeds))["total"]
    return int(bool(total["alarms"] or total["blamed"] or not total["runs"]))


if __name__ == "__main__":
    sys.exit(main())
