"""Speed and memory of the tuned paths, as ratios to peers measured in the same run."""

import argparse
import os
from pathlib import Path

import bench_attention
import bench_check
import bench_emulate
import bench_explain
import bench_kernels
import bench_memory_ops
import bench_mma
import bench_nightly
import bench_python
import bench_scaled
from timing import OPENBLAS_KERNELS, Timer

SECTIONS = {
    "mma": bench_mma.run,
    "mma-scaled": bench_scaled.run,
    "mma-other": bench_mma.run_other_rules,
    "memory-ops": bench_memory_ops.run,
    "scaling": bench_memory_ops.run_scaling,
    "attention": bench_attention.run,
    "attention-forms": bench_attention.run_forms,
    "check": bench_check.run,
    "explain": bench_explain.run,
    "kernels": bench_kernels.run,
    "ordinary-kernels": bench_kernels.run_ordinary,
    "clusters": bench_kernels.run_clusters,
    "emulate": bench_emulate.run,
    "nightly": bench_nightly.run,
    "python": bench_python.run,
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)
    parser.add_argument("--tools", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--only", action="append", choices=SECTIONS, help="default: every section")
    parser.add_argument("--isa", action="append", choices=OPENBLAS_KERNELS, help="default: all that the CPU has")
    arguments = parser.parse_args()
    for isa in arguments.isa or OPENBLAS_KERNELS:
        timer = Timer(arguments.tools, isa)
        for section in (arguments.only or SECTIONS) if timer.available() else []:
            print(f"{section}, {isa}, {os.cpu_count()} cores (best time; last column: peak memory beyond the tensors)")
            SECTIONS[section](timer)


if __name__ == "__main__":
    main()
