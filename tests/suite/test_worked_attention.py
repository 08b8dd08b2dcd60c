"""The bits in yaml-cases/attention/worked.yaml come from attention_model.py, and tell its settings apart."""

from fractions import Fraction
from pathlib import Path
from typing import Any

import attention_model
import numpy as np
import pytest
import yaml

CASE = next(yaml.safe_load_all((Path(__file__).parents[2] / "yaml-cases/attention/worked.yaml").read_text()))
STEPS = {step["out"]["result"]: step["attrs"] for step in CASE["steps"]}


def model_bits(attrs: dict[str, Any], other_order: bool = False) -> list[list[int]]:
    queries, keys, values = (
        [[Fraction(x) for x in row] for row in CASE["inputs"][name]["data"]] for name in ("query", "key", "value")
    )
    size, scale = attrs["kv_tile"], Fraction(attrs["scale"])
    tiles = [slice(first, first + size) for first in range(0, len(keys), size)][:: -1 if other_order else 1]
    if attrs["recipe"] == "iree":
        rows = [attention_model.iree(query, keys, values, scale, tiles) for query in queries]
    else:
        fused = attrs.get("fuse_scale", True)
        rows = [attention_model.flash2(query, keys, values, scale, tiles, fused) for query in queries]
    return [[int(np.float32(float(x)).view(np.uint32)) for x in row] for row in rows]


@pytest.mark.parametrize("name", STEPS)
def test_the_expected_bits_are_the_models(name: str) -> None:
    assert CASE["expect"][name]["bits"] == model_bits(STEPS[name])


def test_each_recipe_and_tile_size_has_its_own_bits() -> None:
    assert len({str(expected["bits"]) for expected in CASE["expect"].values()}) == len(STEPS)


@pytest.mark.parametrize("name", [name for name, attrs in STEPS.items() if attrs["kv_tile"] < 24])
def test_the_other_order_of_tiles_gives_other_bits(name: str) -> None:
    assert CASE["expect"][name]["bits"] != model_bits(STEPS[name], other_order=True)
