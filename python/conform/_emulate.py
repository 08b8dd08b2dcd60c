"""emulate, under which Triton's kernels run on the CPU. It imports Triton only when it is called."""

import contextlib
import importlib
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, Literal

from ._arrays import Array
from ._call import Error, Target
from ._launch import Launch, Module, ignore_rules, launch_fields, option_fields
from ._memory import AddressSpace

EMPTY_KERNEL = ".version 6.0\n.target sm_70\n.address_size 64\n.visible .entry empty() { ret; }\n"


@dataclass
class Emulation:
    """The settings of `emulate`, which may be changed between launches, and what has run under it."""

    target: Target
    memory: list[Array]
    seed: int
    budget: int | None
    check_hazards: bool
    autotune_choice: int | Literal["all"]
    strict: bool = False
    ignore: list[str] = field(default_factory=list)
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
    autotune_choice: int | Literal["all"] = 0,
    strict: bool = False,
    ignore: str | Iterable[str] = (),
) -> Iterator[Emulation]:
    """Makes Triton compile its kernels for the target, and runs them on CPU tensors with that GPU's bits.

    Autotuning times nothing: it takes the first configuration that fits, from number `autotune_choice` on. With "all"
    it first runs each of the others. The other options are those of `launch`. It changes Triton and `torch.empty` for
    the whole process, until the block ends.
    """
    if target is None:
        raise Error('emulate needs a target, such as "H100"')
    if autotune_choice != "all" and not isinstance(autotune_choice, int):
        raise Error(f'autotune_choice is a number or "all", not {autotune_choice!r}')
    rules, empty = ignore_rules(ignore), Module(EMPTY_KERNEL)
    # An empty launch verifies the options.
    fields = launch_fields(target, 0, seed, budget, check_hazards)
    empty.launch(None, 1, 1, [], AddressSpace([]), fields, option_fields(strict, rules))
    emulation = Emulation(target, list(memory), seed, budget, check_hazards, autotune_choice, strict, rules)
    with importlib.import_module("._triton", __package__).emulating(emulation, empty.describe_target(target)) as driver:
        yield emulation
    if not driver.has_launched:
        advice = "code that asks for a cuda device, and torch.compile, need the command `conform emulate`"
        warnings.warn(f"no kernel was launched under conform.emulate; {advice}", RuntimeWarning, stacklevel=3)
