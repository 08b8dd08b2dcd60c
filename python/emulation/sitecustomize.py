"""`conform emulate` puts this folder first in PYTHONPATH, so each Python of its command starts here. It may be any
Python 3, so this file asks for nothing new."""

import importlib
import importlib.machinery
import importlib.util
import os
import sys
from collections.abc import Sequence
from types import ModuleType

# Once a module of these has been imported, that function of conform_emulation amends it.
HOOKS = {
    "torch": ("torch_device", "install"),
    "torch._inductor.runtime.benchmarking": ("inductor", "stop_timing"),
    "torch._inductor.runtime.triton_heuristics": ("inductor", "take_one_configuration"),
    "torchvision": ("torch_device", "install_vision"),
    "triton": ("triton_launches", "install"),
}


class Finder:
    def __init__(self) -> None:
        self.searching = False

    def find_spec(
        self, name: str, path: "Sequence[str] | None" = None, target: "ModuleType | None" = None
    ) -> "importlib.machinery.ModuleSpec | None":
        if name not in HOOKS or self.searching:
            return None
        self.searching = True
        try:
            spec = importlib.util.find_spec(name)
        finally:
            self.searching = False
        if spec is None or spec.loader is None or spec.origin is None:
            return spec
        execute = spec.loader.exec_module

        def execute_and_amend(module: ModuleType) -> None:
            execute(module)
            if module.__name__ == name:  # One loader may serve many modules.
                hooks, function = HOOKS[name]
                getattr(importlib.import_module("conform_emulation." + hooks), function)(module)

        spec.loader.exec_module = execute_and_amend  # type: ignore[method-assign]
        return spec


def run_the_hidden_sitecustomize() -> None:
    here = os.path.dirname(__file__)
    others = [folder for folder in sys.path if os.path.abspath(folder) != here]
    spec = importlib.machinery.PathFinder.find_spec("sitecustomize", others)
    if spec and spec.loader:
        spec.loader.exec_module(importlib.util.module_from_spec(spec))


if "CONFORM_EMULATION" in os.environ:
    sys.meta_path.insert(0, Finder())
    sys.path.append(os.path.join(os.path.dirname(__file__), "spare"))
run_the_hidden_sitecustomize()
