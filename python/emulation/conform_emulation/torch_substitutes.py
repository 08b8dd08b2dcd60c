"""What the CPU runs for CUDA operators that it has no kernel for, or one that takes less. Each is given the operator,
and then its arguments as CPU tensors."""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

Operator = Any  # torch._ops.OpOverload
aten = torch.ops.aten


def next_seed(generator: torch.Generator | None) -> int:
    """Draws from a cuda generator, whose state is a seed and an offset, so that seeding and restoring it work."""
    generator = generator or torch.cuda.default_generators[0]
    if generator.device.type != "cuda":
        raise RuntimeError(f"Expected a 'cuda' device type for generator but found '{generator.device.type}'")
    offset = generator.get_offset()
    generator.set_offset(offset + 4)  # It must stay a multiple of 4.
    return hash((generator.initial_seed(), offset)) % (1 << 32)


def _by_name(operator: Operator, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> dict[str, Any]:
    return dict(zip((each.name for each in operator._schema.arguments), arguments, strict=False)) | keywords


def _wide(value: Any) -> Any:  # noqa: ANN401
    is_narrow = isinstance(value, Tensor) and value.is_floating_point() and value.element_size() < 4
    return value.float() if is_narrow else value


def decomposed(operator: Operator, *arguments: object, **keywords: object) -> object:
    from torch._decomp import decomposition_table

    return decomposition_table[operator](*arguments, **keywords)


def product_into_dtype(operator: Operator, *arguments: Any, out: Tensor | None = None, **keywords: object) -> Tensor:  # noqa: ANN401
    *operands, dtype = arguments
    result = operator.overloadpacket.default(*map(_wide, operands), **keywords).to(dtype)
    return result if out is None else out.resize_(result.shape).copy_(result)


def _is_long(x: Tensor, axis: int) -> bool:
    """The CPU's softmax adds a row up in a few running sums, and a GPU's in up to 1,024. `sum` adds in a tree."""
    return bool(x.dim() and x.shape[axis] > 1024 and x.is_floating_point())


def softmax(operator: Operator, x: Tensor, axis: int, half_to_float: bool) -> Tensor:
    x = x.float() if half_to_float else x
    if not _is_long(x, axis):
        return operator(x, axis, False)
    shifted = x.contiguous() - x.amax(axis, keepdim=True)
    if operator is aten._log_softmax.default:
        return shifted.sub_(shifted.exp().sum(axis, keepdim=True).log_())
    return shifted.exp_().div_(shifted.sum(axis, keepdim=True))


def softmax_backward(operator: Operator, gradient: Tensor, output: Tensor, axis: int, dtype: torch.dtype) -> Tensor:
    gradient, output = gradient.contiguous(), output.to(gradient.dtype)
    if not _is_long(gradient, axis):
        return operator(gradient, output, axis, gradient.dtype).to(dtype)
    if operator is aten._log_softmax_backward_data.default:
        return output.exp().mul_(-gradient.sum(axis, keepdim=True)).add_(gradient).to(dtype)
    weighted = gradient * output
    return weighted.addcmul_(output, weighted.sum(axis, keepdim=True), value=-1).to(dtype)


def norm(operator: Operator, x: Tensor, *arguments: object, dtype: torch.dtype | None = None) -> Tensor:
    """The CPU's running sums lose several digits of a long vector in f32."""
    if (dtype or x.dtype) != torch.float32:
        return operator(x, *arguments, dtype=dtype)
    return operator(x, *arguments, dtype=torch.float64).float()


def fused_dropout(operator: Operator, x: Tensor, kept: float, generator: None = None) -> tuple[Tensor, Tensor]:
    result, mask = dropout(aten.native_dropout.default, x, 1 - kept, True)
    return result, mask.to(torch.uint8)


def dropout(operator: Operator, x: Tensor, rate: float, train: bool | None) -> tuple[Tensor, Tensor]:
    result, mask = operator(_wide(x), rate, train)
    return result.to(x.dtype), mask


def masked_scale(operator: Operator, x: Tensor, mask: Tensor, scale: float) -> Tensor:
    return (_wide(x) * mask * scale).to(x.dtype)


def histogram(operator: Operator, x: Tensor, *arguments: object) -> Tensor:
    """A GPU also counts integers."""
    return operator(x if x.is_floating_point() else x.double(), *arguments).to(x.dtype)


def scaled_product(operator: Operator, *arguments: object, **keywords: object) -> Tensor:
    """For scales of a whole tensor, of rows, or of blocks in a plain matrix."""
    given = _by_name(operator, arguments, keywords)
    operands = []
    for matrix, scales in (given["self"], given["scale_a"]), (given["mat2"], given["scale_b"]):
        if scales.dtype != torch.float32:
            raise NotImplementedError("conform: the emulated GPU does not implement _scaled_mm with microscaling")
        scales = scales.reshape(1, 1) if scales.numel() == 1 else scales
        for axis, extent in enumerate(matrix.shape):
            block = 1 if scales.shape[axis] in (1, extent) else 128
            scales = scales.repeat_interleave(block, axis).narrow(axis, 0, extent) if block > 1 else scales
        operands.append(matrix.float() * scales)
    result = operands[0] @ operands[1]
    if given.get("bias") is not None:
        result += given["bias"]
    dtype = given.get("out_dtype") or given["self"].dtype
    return (result.clamp(torch.finfo(dtype).min, torch.finfo(dtype).max) if dtype.itemsize == 1 else result).to(dtype)


class Attention:
    """The three fused attentions, in f32. A dropout's seed travels in the result that has a GPU's random state."""

    def __init__(self, operator: Operator, given: dict[str, Any], seed: Callable[[], int]) -> None:
        self.query, self.key, self.value = (_wide(given[name]) for name in ("query", "key", "value"))
        self.group = self.query.shape[1] // max(self.key.shape[1], 1)
        self.key, self.value = (each.repeat_interleave(self.group, 1) for each in (self.key, self.value))
        self.scale = given["scale"] if given.get("scale") is not None else 1 / math.sqrt(self.query.shape[-1])
        scores = self.query @ self.key.mT * self.scale
        if given.get("attn_bias") is not None:
            scores += given["attn_bias"]
        if given.get("is_causal"):
            rows, keys = scores.shape[-2:]
            diagonal = keys - rows if "flash" in operator.name() else 0
            scores.masked_fill_(scores.new_ones(rows, keys, dtype=torch.bool).triu(diagonal + 1), -math.inf)
        self.log_sum = scores.logsumexp(-1)
        self.weights = (scores - self.log_sum.masked_fill(self.log_sum == -math.inf, 0)[..., None]).exp()
        self.dropout: Any = 1.0
        if rate := given.get("dropout_p"):
            generator = torch.Generator().manual_seed(seed())
            self.dropout = torch.empty_like(scores).bernoulli_(1 - rate, generator=generator) / (1 - rate)


def _shaped_results(operator: Operator, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> list[Any]:
    """Zeros with the shapes and strides that a GPU's results have, which compiled code relies on."""
    on_meta = [
        torch.empty_strided(x.shape, x.stride(), dtype=x.dtype, device="meta") if isinstance(x, Tensor) else x
        for x in arguments
    ]
    return [
        torch.empty_strided(x.shape, x.stride(), dtype=x.dtype, device="cpu").zero_() if isinstance(x, Tensor) else x
        for x in operator(*on_meta, **keywords)
    ]


def attention(operator: Operator, *arguments: object, **keywords: object) -> list[Any]:
    results = _shaped_results(operator, arguments, keywords)
    state = next(
        x
        for each, x in zip(operator._schema.returns, results, strict=True)
        if each.name in ("philox_seed", "rng_state")
    )

    def draw_seed() -> int:
        return int(state.view(torch.int64).fill_(next_seed(None)).flatten()[0])

    forward = Attention(operator, _by_name(operator, arguments, keywords), draw_seed)
    results[0].copy_(forward.weights * forward.dropout @ forward.value)
    if results[1] is not None and results[1].numel():
        results[1].flatten(2)[..., : forward.log_sum.shape[-1]] = forward.log_sum
    return results


def attention_backward(operator: Operator, *arguments: Any, **keywords: object) -> list[Any]:  # noqa: ANN401
    given, results = _by_name(operator, arguments, keywords), _shaped_results(operator, arguments, keywords)
    forward = Attention(operator, given, lambda: int(given["philox_seed"].view(torch.int64).flatten()[0]))
    of_output = _wide(arguments[0])
    of_weights = of_output @ forward.value.mT * forward.dropout
    of_scores = forward.weights * (of_weights - (of_weights * forward.weights).sum(-1, keepdim=True))
    of_key, of_value = of_scores.mT @ forward.query * forward.scale, (forward.weights * forward.dropout).mT @ of_output
    gradients = [of_scores @ forward.key * forward.scale]
    gradients += [each.unflatten(1, (-1, forward.group)).sum(2) for each in (of_key, of_value)]
    for result, gradient in zip(results, [*gradients, of_scores], strict=False):
        if result is not None:
            result.copy_(gradient)
    return results


def _gates(gates: Tensor, bias: Tensor | None) -> Tensor:
    return _wide(gates) if bias is None else _wide(gates) + bias


def lstm_cell(
    operator: Operator, of_input: Tensor, of_hidden: Tensor, cell: Tensor, *biases: Tensor | None
) -> list[Tensor]:
    """The last result keeps the activated gates for the backward pass."""
    input_bias, hidden_bias = (*biases, None, None)[:2]
    admit, forget, fresh, emit = (_gates(of_input, input_bias) + _gates(of_hidden, hidden_bias)).chunk(4, 1)
    admit, forget, fresh, emit = admit.sigmoid(), forget.sigmoid(), fresh.tanh(), emit.sigmoid()
    new_cell = forget * cell + admit * fresh
    return [x.to(cell.dtype) for x in (emit * new_cell.tanh(), new_cell, torch.cat([admit, forget, fresh, emit], 1))]


def lstm_cell_backward(operator: Operator, *arguments: Any) -> list[Tensor | None]:  # noqa: ANN401
    of_hidden, of_cell, cell, new_cell, kept, has_bias = map(_wide, arguments)
    admit, forget, fresh, emit = kept.chunk(4, 1)
    of_hidden, of_cell = (torch.zeros_like(cell) if each is None else each for each in (of_hidden, of_cell))
    of_cell = of_cell + of_hidden * emit * (1 - new_cell.tanh() ** 2)
    parts = [of_cell * fresh * admit * (1 - admit), of_cell * cell * forget * (1 - forget)]
    parts += [of_cell * admit * (1 - fresh**2), of_hidden * new_cell.tanh() * emit * (1 - emit)]
    of_gates, dtype = torch.cat(parts, 1), arguments[2].dtype
    return [of_gates.to(dtype), (of_cell * forget).to(dtype), of_gates.sum(0).to(dtype) if has_bias else None]


def gru_cell(
    operator: Operator, of_input: Tensor, of_hidden: Tensor, hidden: Tensor, *biases: Tensor | None
) -> list[Tensor]:
    input_bias, hidden_bias = (*biases, None, None)[:2]
    from_input, from_hidden = _gates(of_input, input_bias).chunk(3, 1), _gates(of_hidden, hidden_bias).chunk(3, 1)
    reset, keep = (from_input[0] + from_hidden[0]).sigmoid(), (from_input[1] + from_hidden[1]).sigmoid()
    fresh = (from_input[2] + reset * from_hidden[2]).tanh()
    kept = torch.cat([reset, keep, fresh, _wide(hidden), from_hidden[2]], 1)
    return [(fresh + keep * (hidden - fresh)).to(hidden.dtype), kept.to(hidden.dtype)]


def gru_cell_backward(operator: Operator, of_output: Tensor, kept: Tensor, has_bias: bool) -> list[Tensor | None]:
    reset, keep, fresh, hidden, from_hidden = _wide(kept).chunk(5, 1)
    of_fresh = of_output * (1 - keep) * (1 - fresh**2)
    of_reset, of_keep = of_fresh * from_hidden * reset * (1 - reset), of_output * (hidden - fresh) * keep * (1 - keep)
    of_gates = [torch.cat([of_reset, of_keep, last], 1) for last in (of_fresh, of_fresh * reset)]
    of_biases = [each.sum(0).to(kept.dtype) if has_bias else None for each in of_gates]
    return [*(each.to(kept.dtype) for each in (*of_gates, of_output * keep)), *of_biases]


SUBSTITUTES: dict[str, Callable[..., object]] = {
    "_fused_dropout": fused_dropout,
    "_fused_rms_norm_backward": decomposed,
    "_log_softmax": softmax,
    "_log_softmax_backward_data": softmax_backward,
    "_masked_scale": masked_scale,
    "_scaled_mm": scaled_product,
    "_softmax": softmax,
    "_softmax_backward_data": softmax_backward,
    "_thnn_fused_gru_cell": gru_cell,
    "_thnn_fused_gru_cell_backward": gru_cell_backward,
    "_thnn_fused_lstm_cell": lstm_cell,
    "_thnn_fused_lstm_cell_backward_impl": lstm_cell_backward,
    "histc": histogram,
    "linalg_vector_norm": norm,
    "native_dropout": dropout,
}
for product in "mm", "bmm", "addmm", "baddbmm":
    SUBSTITUTES[f"{product}.dtype"] = SUBSTITUTES[f"{product}.dtype_out"] = product_into_dtype
for kind in "flash", "efficient", "cudnn":
    SUBSTITUTES[f"_scaled_dot_product_{kind}_attention"] = attention
    SUBSTITUTES[f"_scaled_dot_product_{kind}_attention_backward"] = attention_backward
