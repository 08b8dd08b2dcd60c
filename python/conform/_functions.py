"""reference, assert_conforms, explain and save_case."""

import json
import os
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any, Literal

from ._arrays import Array, from_array, is_array, is_torch, to_numpy, to_torch
from ._attributes import attribute_text
from ._call import Call, Error, Target
from ._library import Kind, Status
from ._notebook import framed

Rule = str | Mapping[str, float]


class InconclusiveWarning(UserWarning):
    """An output is inside its allowance, but a wrong one would be too."""


@dataclass(frozen=True, repr=False)
class Report:
    """What the command prints: `text` as it is, `data` with --json, and `html` with --html."""

    text: str
    data: dict[str, Any]
    _draw: Callable[[], str] = field(default=str, compare=False)

    @cached_property
    def html(self) -> str:
        return self._draw()

    @property
    def passed(self) -> bool:
        return bool(self.data["status"] == "pass")

    @property
    def inconclusive(self) -> bool:
        results = self.data["results"].values()
        return self.data["status"] == "unchecked" and any("inconclusive" in result for result in results)

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        return self.text

    def _repr_html_(self) -> str | None:
        return framed(self.html) if self.html else None


def fill_in(call: Call, op: str, operands: Sequence[Array | None], keywords: Mapping[str, object]) -> None:
    names, attributes = call.names(Kind.OPERAND), call.names(Kind.ATTRIBUTE)
    if len(operands) > len(names):
        raise Error(f"{op} has the operands {', '.join(names)}, but got {len(operands)}; give results by keyword")
    if op == "matmul" and len(operands) == 4:
        raise Error("a fourth operand could be d, or torch's scale_b; give results by keyword, and the scales too")
    # As many operands as the op requires are those, so that an optional one between them needs no None. A tensor
    # under another keyword may be a required one, and then they count in the op's full order.
    required, results = call.names(Kind.REQUIRED_OPERAND), call.names(Kind.RESULT)
    never_required = {*names, *attributes, *results, "out", "o", "output", "y"} - {*required}
    is_short = len(operands) == len(required) and all(operand is not None for operand in operands)
    is_short &= all(name in never_required for name, value in keywords.items() if is_array(value))
    for name, operand in zip(required if is_short else names, operands, strict=False):
        if operand is not None:
            call.set_tensor(name, from_array(operand, f"'{name}'"))
    for name, value in keywords.items():
        if value is None:
            continue
        if name not in attributes and (is_array(value) or name in results + required):
            call.set_tensor(name, from_array(value, f"'{name}'"))
        else:
            call.set_attribute(name, attribute_text(value))


def reference(op: str, /, *operands: Array | None, target: Target = None, **keywords: object) -> Array:
    """Computes the exact bits that the op gives on the target.

    Operands go in the op's order or by name, and attributes by name. None leaves one out. An op with several results
    gives a tuple. If any operand is a torch tensor, the results are too, on its device.
    """
    with Call(op, target) as call:
        fill_in(call, op, operands, keywords)
        results = [call.receive(name) for name in call.names(Kind.RESULT)]
        call.run()
        if undefined := call.message():
            warnings.warn(undefined, RuntimeWarning, stacklevel=2)
    given: list[Any] = [*operands, *keywords.values()]
    devices = [value.device for value in given if is_torch(value)]
    arrays = [to_torch(result).to(devices[0]) if devices else to_numpy(result) for result in results]
    return arrays[0] if len(arrays) == 1 else tuple(arrays)


def _draw_check(
    op: str, operands: Sequence[Array | None], target: Target, compare: Rule, keywords: Mapping[str, object], text: str
) -> str:
    """A page slows the judge, so a check is run again for it. It is empty if the arrays have changed since."""
    with Call(op, target) as call:
        fill_in(call, op, operands, keywords)
        call.want_html()
        call.check(attribute_text(compare))
        return call.html() if call.message() == text else ""


def assert_conforms(
    op: str,
    /,
    *operands: Array | None,
    target: Target = None,
    compare: Rule = "allowed",
    inconclusive: Literal["raise", "warn"] = "raise",
    **keywords: object,
) -> Report:
    """Raises AssertionError, with the report of `conform check`, unless the kernel's results pass.

    The arguments are those of `reference`, and the results by name; `out` stands for the first. `compare` is "allowed",
    "bits", {"ulp": N} or {"atol": X, "rtol": Y}. An inconclusive verdict raises too, unless `inconclusive` is "warn".
    """
    __tracebackhide__ = True  # pytest then shows the caller's line.
    if inconclusive not in ("raise", "warn"):
        raise Error(f"inconclusive must be 'raise' or 'warn', not {inconclusive!r}")
    with Call(op, target) as call:
        fill_in(call, op, operands, keywords)
        status = call.check(attribute_text(compare))
        draw = partial(_draw_check, op, operands, target, compare, keywords, call.message())
        report = Report(call.message(), json.loads(call.json()), draw)
    if status == Status.OK:
        return report
    if report.inconclusive:
        message = f"{report}\nthe verdict is inconclusive: on these inputs, a wrong output would be allowed too"
        if inconclusive == "raise":
            raise AssertionError(message)
        warnings.warn(message, InconclusiveWarning, stacklevel=2)
        return report
    if status == Status.UNCHECKED:
        raise AssertionError(f"{report}\nnothing was checked: the results have no defined element")
    advice = "" if "explanation" in report.data else "\nconform.explain, with the same arguments, looks for the cause"
    raise AssertionError(f"{report}{advice}")


def explain(
    op: str, /, *operands: Array | None, target: Target = None, compare: Rule = "allowed", **keywords: object
) -> Report:
    """Finds the settings that give the kernel's bits, or its fault. The arguments are those of `assert_conforms`."""
    with Call(op, target) as call:
        fill_in(call, op, operands, keywords)
        call.want_html()
        call.explain(attribute_text(compare))
        return Report(call.message(), json.loads(call.json()), partial(str, call.html()))


def save_case(
    op: str,
    /,
    *operands: Array | None,
    path: str | os.PathLike[str],
    target: Target = None,
    compare: Rule = "allowed",
    **keywords: object,
) -> None:
    """Writes the call as a case file. The arguments are those of `assert_conforms`, but the results may be left out."""
    with Call(op, target) as call:
        fill_in(call, op, operands, keywords)
        call.save(attribute_text(compare), path)
