"""How often `conform check` raises a false alarm, catches a fault, and `conform explain` names it."""

import argparse
import random
import sys
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

import kernels
import models
import numpy as np
import problems
from problems import Array, Problem

# The defaults of torch.testing.assert_close.
RTOL, ATOL = {"f16": 1e-3, "bf16": 1.6e-2, "f32": 1.3e-6}, 1e-5


def is_close(problem: Problem, answer: Array) -> bool:
    exact = models.exact_matmul(problem) if problem.op == "matmul" else models.plain_attention(problem, np.float64)
    ours, theirs = (np.nan_to_num(array.astype(np.float64)) for array in (exact, answer))
    return bool(np.allclose(theirs, ours, RTOL[problem.out_dtype], ATOL))


def try_correct(seed: int, folder: Path, tally: defaultdict[str, Counter[str]]) -> None:
    choose = random.Random(seed)
    dtype = choose.choice(("f16", "bf16") * 4 + ("f32", "f8e4m3fn"))
    family, kernel = choose.choice(problems.FAMILIES), choose.choices(list(kernels.KERNELS), (10, 4, 5, 1))[0]
    if seed % 3:
        problem = problems.attention(choose, dtype, family, choose.choice(problems.OPTIONS))
    else:
        problem = problems.matmul(choose, dtype, family)
    problem.save(folder)
    given = kernels.KERNELS[kernel](problem, choose, folder)
    if not given:
        return
    verdict = problem.judge("check", folder, *given)
    finding = problem.judge("explain", folder, *given)["explanation"]["finding"]
    row = tally[f"{problem.op}, {kernel}"]
    row.update(runs=1, alarms=verdict["status"] != "pass", blamed=finding not in ("identical", "allowed"))
    row.update(identical=finding == "identical", assert_close=not is_close(problem, given[0]))
    if verdict["status"] != "pass" or finding not in ("identical", "allowed"):
        print(f"seed {seed}: {kernel}, {given[1]}: {problem}: {finding}, {verdict['results']}", flush=True)


def try_faulty(seed: int, folder: Path, tally: defaultdict[str, Counter[str]]) -> None:
    choose = random.Random(seed)
    faults = [("attention", *row) for row in models.ATTENTION_FAULTS.items()]
    faults += [("matmul", *row) for row in models.MATMUL_FAULTS.items()]
    op, fault, expected = faults[seed % len(faults)]
    dtype, family = choose.choice(("f16", "bf16")), choose.choice(problems.USUAL_FAMILIES)
    if op == "attention":
        option = choose.choice(("top_left", "bottom_right")) if "causal" in fault else "plain"
        problem = problems.attention(choose, dtype, family, option)
        right, wrong = models.tiled_attention(problem), models.tiled_attention(problem, fault)
    else:
        problem = problems.matmul(choose, dtype, family)
        right, wrong = models.tiled_matmul(problem), models.tiled_matmul(problem, fault)
    if right.tobytes() == wrong.tobytes():
        return
    problem.save(folder)
    row = tally[f"{op}, {fault}"]
    caught = problem.judge("check", folder, wrong)["status"] == "fail"
    # A tolerance that rejects the correct kernel too has caught nothing.
    rejects = not is_close(problem, wrong)
    row.update(runs=1, caught=caught, assert_close=rejects, and_not_the_correct=rejects and is_close(problem, right))
    if caught:
        named = [found["id"] for found in problem.judge("explain", folder, wrong)["explanation"].get("faults", [])]
        row.update(named=expected in named, misnamed=bool(named) and expected not in named)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", choices=("correct", "faulty"))
    parser.add_argument("seeds", type=int, help="some seeds give a problem that their kernel cannot take")
    parser.add_argument("--first", type=int, default=0)
    arguments = parser.parse_args()
    tally: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for seed in range(arguments.first, arguments.first + arguments.seeds):
        with tempfile.TemporaryDirectory() as folder, np.errstate(all="ignore"):
            (try_correct if arguments.kind == "correct" else try_faulty)(seed, Path(folder), tally)
    total: Counter[str] = Counter()
    for counts in tally.values():
        total.update(counts)
    for name, counts in [*sorted(tally.items()), ("total", total)]:
        print(f"{name:<36}", *(f"{key}={counts[key]:d}" for key in total))
    return int(bool(total["alarms"] or total["blamed"] or not total["runs"]))


if __name__ == "__main__":
    sys.exit(main())
