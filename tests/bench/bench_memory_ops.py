"""scatter and arg_compare on 64 MiB, against memcpy and PyTorch."""

from typing import Any

from timing import MIB, Mapping, Timer, normal, report, time_torch

DATA = 64 * MIB
ROW = 1024
SIZES = {"f16": 2, "bf16": 2, "f32": 4}


def scatter(dtype: str, combiner: str, rows: int, slots: int, row: int = ROW) -> Mapping:
    """Half of the data is updates and half the original; the indices fall in the first `slots` rows."""
    indices = {"dtype": "i32", "shape": [rows], "random": {"dist": "integers", "high": slots}}
    inputs = {"updates": normal(dtype, [rows, row], 1), "indices": indices, "original": normal(dtype, [rows, row], 2)}
    attrs = {"dimension_map": [0], "unique_indices": False, "combiner": combiner}
    return {"op": "scatter", "attrs": attrs, "inputs": inputs}


def arg_compare(dtype: str, comparator: str, shape: list[int], axis: int) -> Mapping:
    attrs = {"dimension": axis, "comparator": comparator}
    return {"op": "arg_compare", "attrs": attrs, "inputs": {"values": normal(dtype, shape, 1)}}


def run_scatter(timer: Timer, dtype: str) -> None:
    rows = DATA // 2 // ROW // SIZES[dtype]
    for preset in ("replace", "add"):
        timing = timer.case(scatter(dtype, preset, rows, rows), 15)
        report(f"scatter {preset}, {dtype}", timing, "memcpy", timer.memcpy(DATA), 2)

    def index_add(torch: Any, values: Any) -> Any:  # noqa: ANN401
        # conform makes a new result, so this copies the original too.
        original, result, indices = values.clone(), values.clone(), torch.randint(rows, [rows])
        return lambda: result.copy_(original).index_add_(0, indices, values)

    report(f"scatter add, {dtype}", timing, "index_add_", time_torch(dtype, [rows, ROW], index_add), 1)
    custom = timer.case(scatter(dtype, "current * 0.5 + update", rows, rows))
    report(f"scatter current * 0.5 + update, {dtype}", custom, "its preset", timing.seconds, 5)


def run_arg_compare(timer: Timer, dtype: str, axis: int) -> None:
    shape = [DATA // 4096 // SIZES[dtype], 4096]
    timing = timer.case(arg_compare(dtype, "max", shape, axis), 15)
    label = f"arg_compare max, {dtype}, axis {axis}"
    report(label, timing, "memcpy", timer.memcpy(DATA), 2)
    report(label, timing, "argmax", time_torch(dtype, shape, lambda _, values: lambda: values.argmax(axis)), 1)
    custom = timer.case(arg_compare(dtype, "abs(candidate) > abs(best)", shape, axis))
    report(f"arg_compare by magnitude, {dtype}, axis {axis}", custom, "its preset", timing.seconds, 5)


def run(timer: Timer) -> None:
    for dtype in SIZES:
        run_scatter(timer, dtype)
        run_arg_compare(timer, dtype, 0)
        run_arg_compare(timer, dtype, 1)


def run_scaling(timer: Timer) -> None:
    rows = DATA // 4 // ROW
    pairs = {
        "scatter add": [scatter("f16", "add", n * rows, n * rows) for n in (1, 10)],
        "scatter add, one index": [scatter("f16", "add", n * rows, 1) for n in (1, 10)],
        "scatter add, one index, elements": [scatter("f16", "add", n << 19, 1, row=1) for n in (1, 10)],
        "arg_compare max": [arg_compare("f16", "max", [n * DATA // 2], 0) for n in (1, 10)],
    }
    for label, (small, large) in pairs.items():
        report(f"{label}, tenfold", timer.case(large, 3), "linear", 10 * timer.case(small).seconds)
