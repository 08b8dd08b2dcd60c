"""torch.compile has autotuners of its own."""

from collections.abc import Callable
from types import ModuleType
from typing import Any

from . import driver


def stop_timing(benchmarking: ModuleType) -> None:
    """Each candidate runs once, and all are equally fast, so the first is taken."""

    def run_once(benchmarker: object, function: Callable[[], object], *_: object, **keywords: Any) -> object:  # noqa: ANN401
        function()
        if keywords.get("quantiles"):
            return [1.0] * len(keywords["quantiles"])
        return [1.0] if keywords.get("return_mode") == "all" else 1.0

    for owner in vars(benchmarking).values():
        if isinstance(owner, type) and issubclass(owner, benchmarking.Benchmarker):
            owner.benchmark_gpu = owner.benchmark_gpu_with_cuda_graph = run_once  # type: ignore[attr-defined]


def take_one_configuration(heuristics: ModuleType) -> None:
    autotuner, choice = heuristics.CachingAutotuner, driver.SETTINGS["autotune"]
    bench = autotuner.bench

    def rank(tuner: Any, launcher: object, *arguments: object, **keywords: object) -> float:  # noqa: ANN401
        tuner.save_cache_hook = None  # A real GPU must not find this choice.
        if choice == "all":
            return float(bench(tuner, launcher, *arguments, **keywords))
        return 1.0 if launcher is tuner.launchers[choice % len(tuner.launchers)] else 2.0

    autotuner.bench = rank
