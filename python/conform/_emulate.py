"""emulate, under which Triton's kernels run on the CPU. Only _triton.py imports Triton."""

import contextlib
import importlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from ._arrays import Array
from ._call import Error, Target
from ._launch import Launch, Module, launch_options

EMPTY_KERNEL = ".version 6.0\n.target sm_70\n.address_size 64\n.visible .entry empty() { ret; }\n"


@dataclass
class Emulation:
    """The settings of `emulate`, which may be changed between launches, and what has run under it."""

    target: Target
    memory: list[Array]
    seed: int
    budget: int | None
    check_hazards: bool
    autotune_choice: int
    launches: list[Launch] = field(default_factory=list)
    configs: list[Any] = field(default_factory=list)  # The triton.Config that each autotuned call took.


@contextlib.contextmanager
def emulate(
    target: Target,
    *,
    memory: Iterable[Array] = (),
    seed: int = 0,
    budget: int | None = None,
    check_hazards: bool = True,
    autotune_choice: int = 0,
) -> Iterator[Emulation]:
    """Makes Triton compile its kernels for the target, and runs them on CPU tensors with that GPU's bits.

    Autotuning times nothing: it takes the first configuration that fits, from number `autotune_choice` on. The other
    options are those of `launch`. It changes Triton for the whole process, until the block ends.
    """
    if target is None:
        raise Error('emulate needs a target, such as "H100"')
    # An empty launch verifies the options, and says what the target is.
    trial = Module(EMPTY_KERNEL).launch(None, 1, 1, [], [], launch_options(target, 0, seed, budget, check_hazards))
    emulation = Emulation(target, list(memory), seed, budget, check_hazards, autotune_choice)
    with importlib.import_module("._triton", __package__).emulating(emulation, trial.sm):
        yield emulation
