"""Which cases a library can be held to, given that it picks its own instructions, tiles and order."""

from collections.abc import Collection

from conform.serving import Skip, Step


def require_op_and_target(step: Step, ops: Collection[str], own_target: str = "ieee") -> None:
    if step.op not in ops:
        raise Skip(f"this client has no {step.op}")
    if step.target not in ("ieee", own_target):
        raise Skip(f"the case is for {step.target}")


def require_only(step: Step, operands: Collection[str], without: Collection[str] = ()) -> None:
    """An operand or attribute that a client overlooked would be held against its library."""
    for name in [*(step.inputs.keys() - set(operands)), *(step.attrs.keys() & set(without))]:
        raise Skip(f"this client's {step.op} has no {name}")


def require_free_schedule(step: Step, follows_recipe: bool = False) -> None:
    """A tag says that a case's bits hold for any correct kernel, or for any that follows its recipe."""
    exact = "any-schedule" in step.tags or (follows_recipe and "any-tiling" in step.tags)
    if step.compare == "bits" and not exact:
        raise Skip("the case asks for the bits of one schedule, and this client chooses its own")
