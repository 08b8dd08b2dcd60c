"""Python values as the text that `--set` takes."""

import json
from collections.abc import Mapping
from decimal import Decimal

import numpy as np

from ._arrays import from_array, is_array, to_numpy


def _as_texts(value: object) -> object:
    if is_array(value):
        return _as_texts(to_numpy(from_array(value, "an attribute")).tolist())
    if isinstance(value, Mapping):
        return {str(key): _as_texts(item) for key, item in value.items()}
    if isinstance(value, list | tuple | range):
        return [_as_texts(item) for item in value]
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        # The shortest decimal is seldom the number itself, and may round to another f32.
        return repr(value) if Decimal(repr(value)) == Decimal(value) else value.hex()
    if isinstance(value, type):
        return np.dtype(value).name
    return str(value).removeprefix("torch.")


def attribute_text(value: object) -> str:
    texts = _as_texts(value)
    return texts if isinstance(texts, str) else json.dumps(texts, ensure_ascii=False)
