"""Restates an attention step with a letter for each axis and one mask, which is all that most libraries take."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod

import numpy as np

from conform._arrays import Array
from conform.clients._scope import require_only
from conform.serving import Skip, Step


@dataclass(frozen=True)
class Labelled:
    array: Array
    axes: str

    def along(self, axes: str) -> Array:
        """Transposed to those axes, with an extent of 1 for each that it lacks."""
        ordered = self.array.transpose([self.axes.index(axis) for axis in axes if axis in self.axes])
        return np.expand_dims(ordered, [i for i, axis in enumerate(axes) if axis not in self.axes])


class Attention:
    """`inputs` holds query, key, value and perhaps mask. `maps` has their letters, and those of output, max and sum."""

    def __init__(self, step: Step) -> None:
        if "kv_length" in step.inputs:
            raise Skip("this client's attention has no kv_length, and a mask would let the unused keys' NaN through")
        require_only(step, [*_OPERANDS, "init_output", "init_max", "init_sum"], ("diagonal", "score_mod", "mask_mod"))
        if (
            step.inputs["key"].dtype != step.inputs["query"].dtype
            or step.inputs["value"].dtype != step.inputs["key"].dtype
        ):
            raise Skip("this client's attention takes one dtype")
        self._step = step
        if "maps" in step.attrs:
            self.maps: dict[str, str] = dict(step.attrs["maps"])
            self.inputs: dict[str, Array] = {name: step.inputs[name] for name in _OPERANDS if name in step.inputs}
        else:
            self.maps, self.inputs = _name_layout(step)
        self.extents = {
            axis: extent
            for name, array in self.inputs.items()
            for axis, extent in zip(self.maps[name], array.shape, strict=True)
        }
        query, key, value, output = (self.maps[name] for name in ("query", "key", "value", "output"))
        self.batch = "".join(axis for axis in output if axis in key or (axis in query and axis in value))
        self.head = "".join(axis for axis in query if axis not in output)
        self.keys = "".join(axis for axis in key if axis not in output and axis not in query)
        self.columns = "".join(axis for axis in value if axis in output and axis not in self.batch)
        # The sequence comes last, after any groups of heads.
        rows = (axis for axis in query if axis in output and axis not in self.batch)
        self.rows = "".join(sorted(rows, key=lambda axis: axis == "m"))
        for statistic in ("max", "sum"):
            self.maps.setdefault(statistic, "".join(axis for axis in output if axis not in self.columns))
        self._fold_band_into_mask()

    def shape(self, axes: str) -> tuple[int, ...]:
        return tuple(self.extents[axis] for axis in axes)

    def flattened(self, name: str, groups: Sequence[str]) -> Array:
        """The input with one axis for each group of letters."""
        axes = "".join(groups)
        whole = np.broadcast_to(self._labelled(name).along(axes), self.shape(axes))
        return whole.reshape([prod(self.shape(group)) for group in groups])

    def case_shape(self, result: str) -> tuple[int, ...]:
        """Of output, max or sum as the case has it, with grouped heads joined again."""
        if "maps" in self._step.attrs:
            return self.shape(self.maps[result])
        leading: tuple[int, ...] = self._step.inputs["query"].shape[:-1]
        return leading + self.shape(self.columns) if result == "output" else leading

    def require_empty_rows(self, own: str) -> None:
        """`own` is what the library gives for a row with no visible key. Under `allowed`, either answer passes."""
        wanted = self._step.attrs.get("empty_row", own)
        if "mask" not in self.inputs or wanted == own or self._step.compare == "allowed":
            return
        mask = self.flattened("mask", [self.batch + self.rows, self.keys])
        if not (mask if mask.dtype == bool else mask != -np.inf).any(axis=1).all():
            raise Skip(f"the case asks for {wanted} in a row with no visible key, and this client's rule is {own}")

    def _labelled(self, name: str) -> Labelled:
        return Labelled(self.inputs[name], self.maps[name])

    def _fold_band_into_mask(self) -> None:
        if "mask" in self.inputs and self.inputs["mask"].dtype.kind in "iu":
            self.inputs["mask"] = np.asarray(self.inputs["mask"] & 1 != 0)
        causal = self._step.attrs["causal"]
        if causal == "none" and "window" not in self._step.attrs:
            return
        left, right = (int(text, 16 if "x" in text.lower() else 10) for text in self._step.attrs.get("window", _OPEN))
        right = right if causal == "none" else 0
        queries, keys = prod(self.shape(self.rows[-1:])), prod(self.shape(self.keys))
        ahead = np.arange(keys) - np.arange(queries)[:, None] - (keys - queries if causal == "bottom_right" else 0)
        visible = ((left < 0) | (ahead >= -left)) & ((right < 0) | (ahead <= right))
        axes = self.rows[-1:] + self.keys
        mask = visible.reshape(self.shape(axes))
        if "mask" in self.inputs:
            band, given = Labelled(mask, axes), self._labelled("mask")
            axes = "".join(axis for axis in self.batch + self.rows + self.keys if axis in band.axes + given.axes)
            hidden = np.array(False if given.array.dtype == bool else -np.inf, given.array.dtype)
            mask = np.where(band.along(axes), given.along(axes), hidden)
        self.inputs["mask"], self.maps["mask"] = mask, axes


_OPERANDS = ("query", "key", "value", "mask")
_OPEN = ("-1", "-1")


def _name_layout(step: Step) -> tuple[dict[str, str], dict[str, Array]]:
    """Query heads that share a key head h get an axis g of their own."""
    query, key = step.inputs["query"], step.inputs["key"]
    scores = "ABCDEFGHIJ"[: max(query.ndim - 3, 0)] + "hmj"[query.ndim == 2 :]
    leading = {"bshd": "Amh", "shd": "mh"}.get(step.attrs.get("layout", ""), scores[:-1])
    maps = {"query": leading + "k", "output": leading + "n"}
    maps |= {"key": leading.replace("m", "j") + "k", "value": leading.replace("m", "j") + "n"}
    inputs = {name: step.inputs[name] for name in _OPERANDS if name in step.inputs}
    if "mask" in inputs:
        mask = inputs["mask"]
        named = zip(scores[len(scores) - mask.ndim :], mask.shape, strict=True)
        maps["mask"], inputs["mask"] = "".join(axis for axis, extent in named if extent != 1), mask.squeeze()
    if "h" in leading and (key_heads := key.shape[leading.index("h")]) != query.shape[leading.index("h")]:
        for name in maps.keys() - {"key", "value"}:
            if name in inputs and (at := maps[name].find("h")) >= 0:
                shape = inputs[name].shape
                inputs[name] = inputs[name].reshape(*shape[:at], key_heads, shape[at] // key_heads, *shape[at + 1 :])
            maps[name] = maps[name].replace("h", "hg")
    return maps, inputs
