"""Many small cases through run, diff and merge."""

import json
import os
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from timing import Timer

FEW, MANY, SHARDS, CASES_PER_FILE = 10_000, 100_000, 4, 1000
MEMORY_LIMIT_MIB = 1024


@dataclass(frozen=True)
class Usage:
    seconds: float
    cores: float
    peak_mib: float


def write_cases(folder: Path, count: int) -> None:
    """A document each, not one sweep, so that reading the YAML counts too."""
    folder.mkdir()
    for first in range(0, count, CASES_PER_FILE):
        cases = (
            {
                "name": f"product-{n}",
                "op": "matmul",
                "inputs": {
                    "a": {"dtype": "f16", "shape": [16, 16], "fill": n % 1000},
                    "b": {"dtype": "f16", "shape": [16, 8], "fill": 2},
                },
                "expect": {"d": {"fill": n % 1000 * 32}},
            }
            for n in range(first, first + CASES_PER_FILE)
        )
        (folder / f"{first}.yaml").write_text("\n---\n".join(map(json.dumps, cases)))


def measure(timer: Timer, *arguments: str | Path, repeats: int = 3) -> Usage:
    # A child of this process would count our own memory as its peak.
    command: list[str | Path] = ["time", "--format", "%U %S %M", timer.tools.parents[1] / "conform", *arguments]
    environment, usages = {**os.environ, "CONFORM_ISA": timer.isa}, []
    for _ in range(repeats):
        start = time.perf_counter()
        done = subprocess.run(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, env=environment, check=True)
        seconds = time.perf_counter() - start
        user, system, peak_kib = map(float, done.stderr.split()[-3:])
        usages.append(Usage(seconds, (user + system) / seconds, peak_kib / 1024))
    return min(usages, key=lambda usage: usage.seconds)


def report(label: str, usage: Usage, peer: str, peer_seconds: float, limit: float) -> None:
    ratio = usage.seconds / peer_seconds
    verdict = f"{'within' if ratio <= limit else 'MISSES'} {limit:g}x"
    memory = f"{usage.peak_mib:.0f} MiB in all{'' if usage.peak_mib < MEMORY_LIMIT_MIB else ', MISSES 1 GiB'}"
    label = f"{label}, {usage.cores:.1f} cores busy"
    print(f"  {label:<46}{usage.seconds * 1e3:9.2f} ms {ratio:6.2f}x {peer:<14}{verdict:<12}{memory}", flush=True)


def run(timer: Timer) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_cases(folder / "few", FEW)
        write_cases(folder / "many", MANY)

        def run_cases(cases: str, out: str, *options: str, repeats: int = 3) -> Usage:
            arguments = ["run", str(folder / cases), "--runner", "none", "--out", str(folder / out), *options]
            return measure(timer, *arguments, repeats=repeats)

        few, many = run_cases("few", "small"), run_cases("many", "whole")
        report(f"run, {MANY:,} cases", many, f"{FEW:,} cases", few.seconds, 1.2 * MANY / FEW)
        for shard in range(1, SHARDS + 1):
            run_cases("many", f"shard-{shard}", "--shard", f"{shard}/{SHARDS}", repeats=1)
        merge = measure(timer, "merge", *folder.glob("shard-*"), "--out", folder / "merged")
        report(f"merge of {SHARDS} shards", merge, "run", many.seconds, 1)
        report("diff", measure(timer, "diff", folder / "whole", folder / "merged"), "run", many.seconds, 1)
