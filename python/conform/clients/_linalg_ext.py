"""Writes a step as one op of IREE's LinalgExt dialect, in the syntax of IREE 3.14."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from math import e, log2

import numpy as np

from conform import _arrays
from conform.clients._attention import Attention
from conform.clients._mlir import DType, Function, Value, names, typed, types
from conform.clients._regions import emit_region
from conform.clients._scope import require_free_schedule, require_only
from conform.serving import Skip, Step

_F32, _I64 = np.dtype(np.float32), np.dtype(np.int64)
_COMBINERS = {
    "replace": "update",
    "add": "update + current",
    "mul": "update * current",
    "min": "min(update, current)",
    "max": "max(update, current)",
}
_COMPARATORS = {
    "max": "candidate > best || (isnan(best) && !isnan(candidate))",
    "min": "candidate < best || (isnan(best) && !isnan(candidate))",
    "numpy_max": "candidate > best || (isnan(candidate) && !isnan(best))",
    "numpy_min": "candidate < best || (isnan(candidate) && !isnan(best))",
}


def _dtype(name: str) -> DType:
    return _arrays.to_numpy(_arrays.empty(_arrays.BY_NAME[name], ())).dtype


def _open_op(function: Function, inits: dict[str, Value], text: str) -> None:
    function.results = [function.fresh(init.dtype, init.shape) for init in inits.values()]
    function.outputs = {name: init.shape or () for name, init in inits.items()}
    function.line(f"{names(function.results)} = iree_linalg_ext.{text} {{")


def _open_block(function: Function, arguments: Sequence[Value]) -> None:
    function.line(f"^bb0({', '.join(f'{value.name}: {value.type}' for value in arguments)}):")


def _close_op(function: Function, yielded: Value) -> None:
    function.line(f"iree_linalg_ext.yield {typed([yielded])}")
    function.line(f"}} -> {types(function.results)}")


def _finish_with_region(function: Function, text: str, variables: Sequence[str], like: Value) -> None:
    arguments = {name: function.fresh(like.dtype) for name in variables}
    _open_block(function, list(arguments.values()))
    _close_op(function, emit_region(function, text, arguments))


def _scatter(function: Function, step: Step) -> None:
    require_only(step, ("updates", "indices", "mask", "original"), ["out_of_range", "dim", "reduce", "include_self"])
    if "accumulator" in step.attrs:
        raise Skip("IREE's scatter combines in the element type")
    inputs = dict(step.inputs)
    if inputs["indices"].dtype.kind == "u":  # IREE extends the sign.
        inputs["indices"] = inputs["indices"].astype(np.int64)
    ins = [function.argument(inputs[name]) for name in ("updates", "indices", "mask") if name in inputs]
    original = function.argument(inputs["original"])
    dimension_map = [int(axis) for axis in step.attrs["dimension_map"]]
    unique = "true" if step.attrs["unique_indices"] else "false"
    attributes = f"dimension_map = {dimension_map} unique_indices({unique})"
    _open_op(function, {"result": original}, f"scatter {attributes} ins({typed(ins)}) outs({typed([original])})")
    combiner = step.attrs["combiner"]
    _finish_with_region(function, _COMBINERS.get(combiner.lower(), combiner), ["update", "current"], original)


def _map_scatter(function: Function, step: Step) -> None:
    source, output = function.argument(step.inputs["input"]), function.argument(step.inputs["output"])
    _open_op(function, {"result": output}, f"map_store {source.name} into {output.name}")
    variables = [f"i{axis}" for axis in range(step.inputs["input"].ndim)]
    function.line(f"^bb0({', '.join(f'%{name}: index' for name in variables)}):")
    position = {name: function.scalar(_I64, f"arith.index_cast %{name} : index to i64") for name in variables}
    places = [emit_region(function, text, position) for text in step.attrs["mapping"]]
    for axis, place in enumerate(places):
        function.line(f"%o{axis} = arith.index_cast {place.name} : i64 to index")
    mask = emit_region(function, step.attrs["mask"], position)
    yielded = "".join(f"%o{axis}, " for axis in range(len(places)))
    function.line(f"iree_linalg_ext.yield {yielded}{mask.name} : {'index, ' * len(places)}i1")
    function.line(f"}} : {source.type} into {output.type} -> {output.type}")


def _arg_compare(function: Function, step: Step) -> None:
    inputs, axis, base = dict(step.inputs), int(step.attrs["dimension"]), int(step.attrs.get("index_base", 0))
    if "init_value" not in inputs:  # The first element then meets itself, which changes nothing.
        inputs["init_value"] = first = np.asarray(inputs["values"].take(0, axis))
        explicit = "indices" in inputs
        index = inputs["indices"].take(0, axis) if explicit else np.full(first.shape, base).astype(np.int32)
        inputs["init_index"] = np.asarray(index)
    ins = [function.argument(inputs[name]) for name in ("values", "indices") if name in inputs]
    inits = {name: function.argument(inputs[f"init_{name}"]) for name in ("value", "index")}
    text = f"arg_compare dimension({axis}) ins({typed(ins)}) outs({typed(list(inits.values()))})"
    if base:
        function.line(f"%base = arith.constant {base} : index")
    _open_op(function, inits, text + (" index_base(%base : index)" if base else ""))
    comparator = step.attrs["comparator"]
    _finish_with_region(function, _COMPARATORS.get(comparator.lower(), comparator), ["candidate", "best"], ins[0])


def _attention_inits(step: Step, case: Attention) -> dict[str, _arrays.Array]:
    if step.op == "attention":
        return {"output": np.zeros(case.shape(case.maps["output"]), _dtype(step.attrs["out_dtype"]))}
    inits = {}
    for name, start in {"output": 0, "max": np.finfo(np.float32).min, "sum": 0}.items():
        shape = case.shape(case.maps[name])
        inits[name] = step.inputs.get(f"init_{name}", np.full(shape, start, np.float32)).reshape(shape)
    return inits


def _score_region(function: Function, step: Step) -> None:
    score = function.fresh(_F32)
    _open_block(function, [score])
    score = emit_region(function, step.attrs.get("score", "s"), {"s": score})
    if step.attrs.get("softcap"):
        cap = function.constant(step.attrs["softcap"] * log2(e), _F32)  # The region sees base-2 units.
        score = emit_region(function, "cap * tanh(s / cap)", {"s": score, "cap": cap})
    _close_op(function, score)


def _attention(function: Function, step: Step) -> None:
    follows_recipe = step.attrs["recipe"] == "iree"
    require_free_schedule(step, follows_recipe)
    if "score" in step.attrs and not follows_recipe:
        raise Skip("the case's score region takes natural units, and IREE's takes base-2 units")
    if step.attrs.get("softcap") and step.inputs["query"].itemsize == 1:
        raise Skip("with fp8 inputs, IREE's region sees the scores before they are scaled, so it cannot cap them")
    case = Attention(step)
    case.require_empty_rows("nan")
    ins = {name: function.argument(case.inputs[name]) for name in ("query", "key", "value")}
    ins["scale"] = function.constant(step.attrs["scale"], _dtype(step.attrs["scale_dtype"]))
    if "mask" in case.inputs:
        ins["mask"] = function.argument(case.inputs["mask"])
    inits = {name: function.argument(array) for name, array in _attention_inits(step, case).items()}
    order = case.batch + case.rows + case.head + case.keys + case.columns

    def dimensions(axes: str) -> str:
        return ", ".join(f"d{order.index(axis)}" for axis in axes)

    maps = (f"affine_map<({dimensions(order)}) -> ({dimensions(case.maps.get(name, ''))})>" for name in ins | inits)
    operands = f"ins({typed(list(ins.values()))}) outs({typed(list(inits.values()))})"
    op = "attention" if step.op == "attention" else "online_attention"
    _open_op(function, inits, f"{op} <indexing_maps = [{', '.join(maps)}]> {operands}")
    _score_region(function, step)
    # The same elements under the case's own names and shapes.
    function.outputs = {"result" if step.op == "attention" else name: case.case_shape(name) for name in inits}


OPS: dict[str, Callable[[Function, Step], None]] = {
    "scatter": _scatter,
    "map_scatter": _map_scatter,
    "map_store": _map_scatter,
    "arg_compare": _arg_compare,
    "attention": _attention,
    "online_attention": _attention,
}
