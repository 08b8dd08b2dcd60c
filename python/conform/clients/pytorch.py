"""Runs the cases of scatter, arg_compare, matmul, reduce, softmax, and attention with its gradients on PyTorch."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from math import prod

import numpy as np
import torch

from conform import _arrays
from conform.clients import _options
from conform.clients._attention import Attention
from conform.clients._scope import require_free_schedule, require_only, require_op_and_target
from conform.serving import Runner, Skip, Step


def _tensor(array: _arrays.Array, device: str) -> torch.Tensor:
    if (array.dtype.kind == "u" and array.itemsize > 1) or array.dtype.name.startswith("float8"):
        raise Skip(f"these PyTorch ops do not take {array.dtype}")
    return _arrays.to_torch(_arrays.from_array(array.copy())).to(device)


def _keeps_dtype(step: Step, operand: str) -> bool:
    return bool(step.inputs[operand].dtype.name == _arrays.BY_NAME[step.attrs["out_dtype"]].array_name)


@contextmanager
def _deterministic() -> Iterator[None]:
    before = torch.get_deterministic_debug_mode()
    torch.set_deterministic_debug_mode("error")
    try:
        yield
    finally:
        torch.set_deterministic_debug_mode(before)


def _scatter_along_dim(step: Step, device: str) -> torch.Tensor:
    require_only(step, ("updates", "indices", "original"), ["accumulator", "out_of_range"])
    reduction = step.attrs.get("reduce") or {"add": "sum", "mul": "prod"}.get(step.attrs["combiner"])
    if not reduction:
        raise Skip("scatter_reduce_ has no such reduction")
    if device == "cuda" and step.compare != "allowed" and reduction in ("sum", "prod"):
        raise Skip("the case fixes the order of duplicates, which PyTorch leaves open")
    result, updates = (_tensor(step.inputs[name], device) for name in ("original", "updates"))
    indices, axis = _tensor(step.inputs["indices"].astype(np.int64), device), step.attrs["dim"]
    if indices.dim() < updates.dim():
        indices = indices.expand(updates.movedim(axis, -1).shape).movedim(-1, axis)
    return result.scatter_reduce_(axis, indices, updates, reduction, include_self=step.attrs.get("include_self", True))


def _scatter(step: Step, device: str) -> torch.Tensor:
    if "dim" in step.attrs:
        return _scatter_along_dim(step, device)
    require_only(step, ("updates", "indices", "mask", "original"), ["reduce", "include_self"])
    combiner = "".join(step.attrs["combiner"].lower().split())
    adds = combiner in ("add", "update+current", "current+update")
    if not adds and combiner not in ("replace", "update"):
        raise Skip("index_put_ and index_add_ can only replace or add")
    if "accumulator" in step.attrs and step.compare != "allowed":
        raise Skip("the case fixes the accumulator, which PyTorch chooses for itself")
    dimension_map = step.attrs["dimension_map"]
    result = _tensor(step.inputs["original"], device)
    # PyTorch takes these two types, and each has kernels of its own.
    index_type = np.int32 if step.inputs["indices"].dtype == np.int32 else np.int64
    places = step.inputs["indices"].astype(index_type).reshape(-1, len(dimension_map))[:, np.argsort(dimension_map)]
    updates = step.inputs["updates"].reshape(len(places), *result.shape[len(dimension_map) :])
    if "mask" in step.inputs:
        kept = step.inputs["mask"].reshape(-1).view(np.uint8) & 1 != 0
        places, updates = places[kept], updates[kept]
    if step.attrs.get("out_of_range") == "drop":
        raise Skip("index_put_ and index_add_ cannot drop an index")
    order_matters = step.compare != "allowed" and len(np.unique(places, axis=0)) < len(places)
    if order_matters and (not adds or (device == "cuda" and result.is_floating_point())):
        raise Skip("the case fixes the order of duplicates, which PyTorch leaves open")
    indices = _tensor(places, device).unbind(1)
    if adds and len(indices) == 1:
        return result.index_add_(0, indices[0], _tensor(updates, device))
    # On several CPU threads index_put_ adds with atomics, in any order. Its deterministic mode uses one thread.
    with _deterministic() if order_matters and device == "cpu" else nullcontext():
        return result.index_put_(indices, _tensor(updates, device), accumulate=adds)


def _arg_compare(step: Step, device: str) -> dict[str, torch.Tensor]:
    comparator, axis = step.attrs["comparator"].lower(), step.attrs["dimension"]
    if comparator not in ("max", "min", "numpy_max", "numpy_min"):
        raise Skip("argmax and argmin take no comparator")
    if "init_value" in step.inputs:
        raise Skip("argmax and argmin take no initial value")
    values = _tensor(step.inputs["values"], device)
    if values.dtype == torch.bool:
        raise Skip("argmax and argmin do not take bool")
    if not comparator.startswith("numpy") and values.isnan().any():
        raise Skip("in this case a number beats NaN, and in PyTorch NaN wins")
    position = (torch.argmax if comparator.endswith("max") else torch.argmin)(values, axis, keepdim=True)
    if "indices" in step.inputs:
        index = _tensor(step.inputs["indices"], device).gather(axis, position)
    else:
        index = (position + step.attrs["index_base"]).int()
    # Only the search is under test, and `gather` does not keep the pattern of a bf16 NaN.
    bits = _tensor(_arrays.from_array(step.inputs["values"]).bits, device)
    return {"value": bits.gather(axis, position).squeeze(axis).view(values.dtype), "index": index.squeeze(axis)}


def _matmul(step: Step, device: str) -> torch.Tensor:
    require_free_schedule(step)
    require_only(step, "abc", ["k_splits", "promote_every"])
    a, b = (_tensor(step.inputs[name], device) for name in "ab")
    a, b = a.mT if step.attrs["transpose_a"] else a, b.mT if step.attrs["transpose_b"] else b
    if not a.is_floating_point() or a.dtype != b.dtype:
        raise Skip("torch.matmul neither widens integers nor mixes dtypes")
    if not _keeps_dtype(step, "a"):
        raise Skip("torch.matmul gives its result in the inputs' dtype")
    if "c" not in step.inputs:
        return torch.matmul(a, b)
    if a.element_size() == 2:
        raise Skip("torch.matmul takes no c, and adding it afterwards would round to 16 bits twice")
    return torch.matmul(a, b) + _tensor(step.inputs["c"], device)


def _attention(step: Step, device: str) -> torch.Tensor:
    require_free_schedule(step)
    if "score" in step.attrs or step.attrs.get("softcap"):
        raise Skip("scaled_dot_product_attention cannot change the scores")
    if not _keeps_dtype(step, "query"):
        raise Skip("scaled_dot_product_attention gives its result in the query's dtype")
    case = Attention(step)
    case.require_empty_rows("zero")
    heads, sequence = case.batch + case.rows[:-1], case.rows[-1:]
    # is_causal reaches other kernels than a mask does.
    is_causal = step.attrs["causal"] == "top_left" and "window" not in step.attrs and "mask" not in step.inputs

    def operand(name: str, *groups: str) -> torch.Tensor:
        return _tensor(case.flattened(name, ["", *groups]), device)

    query = operand("query", heads, sequence, case.head)
    mask = operand("mask", heads, sequence, case.keys) if "mask" in case.inputs and not is_causal else None
    if mask is not None and mask.dtype not in (torch.bool, torch.float32, query.dtype):
        raise Skip("scaled_dot_product_attention takes a mask of bool, f32 or the query's dtype")
    result = torch.nn.functional.scaled_dot_product_attention(
        query,
        operand("key", case.batch, case.keys, case.head),
        operand("value", case.batch, case.keys, case.columns),
        attn_mask=mask,
        is_causal=is_causal,
        scale=step.attrs["scale"],
        enable_gqa=prod(case.shape(case.rows[:-1])) > 1,
    )
    axes = heads + sequence + case.columns
    result = result.reshape(case.shape(axes)).permute([axes.index(axis) for axis in case.maps["output"]])
    return result.reshape(case.case_shape("output"))


def _attention_backward(step: Step, device: str) -> dict[str, torch.Tensor]:
    require_free_schedule(step)
    names = ("query", "key", "value")
    require_only(step, [*names, "output", "lse", "grad_output"], ("window", "softcap", "mask_mod", "layout"))
    if step.attrs["causal"] == "bottom_right" or not _keeps_dtype(step, "query"):
        raise Skip("scaled_dot_product_attention has one causal rule, and keeps the query's dtype")
    leaves = [_tensor(step.inputs[name], device).requires_grad_() for name in names]
    options = {
        "is_causal": step.attrs["causal"] != "none",
        "scale": step.attrs["scale"],
        "enable_gqa": leaves[0].ndim > 2,
    }
    output = torch.nn.functional.scaled_dot_product_attention(*leaves, **options)
    gradients = torch.autograd.grad(output, leaves, _tensor(step.inputs["grad_output"], device))
    return {f"grad_{name}": gradient for name, gradient in zip(names, gradients, strict=True)}


def _softmax(step: Step, device: str) -> torch.Tensor:
    require_free_schedule(step)
    if not _keeps_dtype(step, "value"):
        raise Skip("this client's softmax keeps the dtype")
    return _tensor(step.inputs["value"], device).softmax(step.attrs["axis"])


def _reduce(step: Step, device: str) -> torch.Tensor:
    require_free_schedule(step)
    value = _tensor(step.inputs["value"], device)
    if step.attrs["combiner"] != "add" or not value.is_floating_point() or not _keeps_dtype(step, "value"):
        raise Skip("this client only adds floats, and keeps their dtype")
    return value.sum(step.attrs["axis"])


_OPS: dict[str, Callable[[Step, str], object]] = {
    "scatter": _scatter,
    "arg_compare": _arg_compare,
    "matmul": _matmul,
    "attention": _attention,
    "attention_backward": _attention_backward,
    "softmax": _softmax,
    "reduce": _reduce,
}


def main() -> None:
    options = _options.parse(_options.make_parser("pytorch", __doc__, ["cpu", "cuda"]), "pytorch")
    has_gpu = options.device == "cuda" and torch.cuda.is_available()
    target = "sm_{}{}".format(*torch.cuda.get_device_capability()) if has_gpu and torch.version.cuda else "ieee"

    def kernel(step: Step) -> object:
        if options.device == "cuda" and not has_gpu:
            raise Skip("PyTorch finds no CUDA device")
        require_op_and_target(step, _OPS, target)
        return _OPS[step.op](step, options.device)

    Runner(kernel).main(options.folders)


if __name__ == "__main__":
    main()
