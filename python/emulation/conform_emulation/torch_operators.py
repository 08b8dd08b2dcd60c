"""PyTorch's own CUDA operators, run by its CPU kernels on the same memory."""

import functools
from collections.abc import Callable, Iterable
from typing import Any, NoReturn

import torch
from torch import Tensor

from . import driver
from .torch_errors import OUT_OF_MEMORY
from .torch_memory import CPU, is_dense, note_written, on_device, on_host
from .torch_rejections import check_call
from .torch_substitutes import SUBSTITUTES, next_seed

NARROW = torch.float16, torch.bfloat16

# A GPU computes these in f32 and rounds once, and the CPU's 16-bit kernels may round more often. So they run in f32.
ACCUMULATING = set(
    """_adaptive_avg_pool2d _adaptive_avg_pool2d_backward _addmm_activation _embedding_bag_dense_backward _log_softmax
    _log_softmax_backward_data _logcumsumexp _softmax _softmax_backward_data addbmm addmm addmv addr avg_pool2d
    avg_pool2d_backward baddbmm binary_cross_entropy binary_cross_entropy_backward bmm convolution convolution_backward
    cumprod cumsum dot embedding_dense_backward glu glu_backward huber_loss index_add linalg_cross linalg_vector_norm
    log_sigmoid_backward log_sigmoid_forward mean mm mse_loss mse_loss_backward nansum native_group_norm
    native_group_norm_backward native_layer_norm native_layer_norm_backward nll_loss2d_backward nll_loss2d_forward
    nll_loss_backward nll_loss_forward norm prod smooth_l1_loss smooth_l1_loss_backward std std_mean sum trace
    upsample_bilinear2d upsample_bilinear2d_backward var var_mean vdot""".split()
)
# So do pointwise operators, but for these, which round nothing or depend on the dtype itself.
EXACT = set(
    """abs clamp clamp_max clamp_min copysign eq frexp ge gt hardshrink hardtanh heaviside isinf isnan isneginf isposinf
    le lt masked_fill maximum minimum nan_to_num ne neg nextafter relu sign signbit threshold where""".split()
)
# On a GPU, all results of these but the first are in f32, whatever the dtype of the input.
GIVE_STATISTICS = {"native_layer_norm"}
TAKE_STATISTICS = {"native_layer_norm_backward"}


def refuse(what: str, /, *arguments: object, **keywords: object) -> NoReturn:
    """With `what` bound, it is a kernel for any operator."""
    driver.library().conform_driver_lacks(what.encode())
    raise NotImplementedError(f"conform: the emulated GPU does not implement {what}")


def _overwrite(tensor: Tensor, on_cpu: Tensor) -> None:
    """For a sparse or nested tensor, of which the CPU had a copy."""
    source = on_device(on_cpu.to(tensor.dtype))
    if tensor.layout not in (torch.strided, torch.sparse_coo):  # The compressed layouts copy only into the same sizes.
        tensor.resize_as_sparse_(source)
    tensor.copy_(source)


class Operands:
    """The CPU's stand-ins for the arguments of one call."""

    def __init__(self) -> None:
        self.tensors: dict[int, tuple[Tensor, Tensor]] = {}  # By the identity of each cuda tensor: it, and its alias.

    def take(self, value: Any) -> Any:  # noqa: ANN401
        if isinstance(value, Tensor):
            if not value.is_cuda:
                return value
            key = id(value)
            if key not in self.tensors:
                self.tensors[key] = value, on_host(value)
            return self.tensors[key][1]
        if type(value) is list:
            return [self.take(each) for each in value]
        return CPU if type(value) is torch.device else value

    def narrow_dtype(self, ignores_f32: bool) -> torch.dtype | None:
        """The 16-bit dtype that the results will have, if they will. A tensor without axes yields to the others."""
        inexact = [alias for _, alias in self.tensors.values() if alias.is_floating_point() or alias.is_complex()]
        dtypes = {alias.dtype for alias in inexact if alias.dim()} or {alias.dtype for alias in inexact}
        if ignores_f32:
            dtypes.discard(torch.float32)
        return dtypes.pop() if len(dtypes) == 1 and dtypes.issubset(NARROW) else None

    def widen(self) -> None:
        for key, (tensor, alias) in self.tensors.items():
            if alias.dtype in NARROW:
                self.tensors[key] = tensor, alias.float()

    def write_back(self, value: Any) -> None:  # noqa: ANN401
        """For an argument that the operator writes. Its alias may have been resized, or be a wider copy."""
        if type(value) is list:
            for each in value:
                self.write_back(each)
        elif id(value) in self.tensors:
            alias = self.tensors[id(value)][1]
            if not is_dense(value):
                _overwrite(value, alias)
                return
            is_copy = alias.dtype != value.dtype or not value.numel()
            if alias.shape != value.shape:
                value.resize_(alias.shape)
            if is_copy:
                on_host(value).copy_(alias)
            note_written(value)

    def give(self, result: Any, narrow: torch.dtype | None) -> Any:  # noqa: ANN401
        if isinstance(result, Tensor):
            return on_device(result.to(narrow) if narrow and result.dtype is torch.float32 else result)
        return type(result)(self.give(each, narrow) for each in result) if type(result) in (tuple, list) else result


def _wrap(number: complex, beside: Tensor | int) -> Tensor:
    exact = torch.tensor(number, dtype=torch.float64 if isinstance(number, float) else None, device=CPU)
    return exact.to(torch.result_type(beside, number))


class Operator:
    """The CUDA kernel for one overload. It learns about the operator at its first call, which keeps the start short."""

    def __init__(self, namespace: str, name: str, cpu_key: str = "CPU") -> None:
        self.namespace, self.name, self.cpu_key = namespace, name, cpu_key
        self.function: Callable[..., Any] | None = None

    def _learn(self) -> None:
        packet, _, overload = self.name.partition(".")
        operator = getattr(getattr(getattr(torch.ops, self.namespace), packet), overload or "default")
        base, schema = packet.removesuffix("_"), operator._schema
        self.argument_names = [argument.name for argument in schema.arguments]
        written = [argument for argument in schema.arguments if argument.alias_info and argument.alias_info.is_write]
        self.written = [argument.name for argument in written]
        # For each result, the argument that it is.
        by_alias = {frozenset(argument.alias_info.before_set): argument.name for argument in written}
        self.returned = [
            each.alias_info and by_alias.get(frozenset(each.alias_info.before_set)) for each in schema.returns
        ]
        takes_numbers = torch._C._should_allow_numbers_as_tensors(packet)
        self.tensor_places = (
            [] if takes_numbers else [i for i, each in enumerate(schema.arguments) if str(each.type) == "Tensor"]
        )
        self.widens = base in ACCUMULATING or (torch.Tag.pointwise in operator.tags and base not in EXACT)
        self.widens &= "dtype" not in overload  # Those name their result's dtype.
        self.gives_statistics, self.takes_statistics = base in GIVE_STATISTICS, base in TAKE_STATISTICS
        self.is_random = torch.Tag.nondeterministic_seeded in operator.tags and "attention" not in base
        if self.name in SUBSTITUTES and self.cpu_key == "CPU":
            self.function = functools.partial(SUBSTITUTES[self.name], operator)
        elif torch._C._dispatch_has_computed_kernel_for_dispatch_key(f"{self.namespace}::{self.name}", self.cpu_key):
            self.function = operator._op
        else:
            self.function = functools.partial(
                refuse, f"PyTorch's operator {self.name}, which has no kernel for the CPU"
            )

    def _compute(self, operands: Operands, arguments: Iterable[Any], keywords: dict[str, Any]) -> Any:  # noqa: ANN401
        function: Callable[..., Any] = self.function  # type: ignore[assignment]
        taken = [operands.take(value) for value in arguments]
        named = {name: operands.take(value) for name, value in keywords.items()}
        for place in self.tensor_places:  # The dispatcher unwraps a number that stood for a tensor.
            if place < len(taken) and isinstance(taken[place], int | float | complex):
                taken[place] = _wrap(taken[place], next((each for each in taken if isinstance(each, Tensor)), 0))
        if not self.is_random:
            return function(*taken, **named)
        generators = [value for value in (*taken, *named.values()) if isinstance(value, torch.Generator)]
        taken = [None if isinstance(value, torch.Generator) else value for value in taken]
        named = {name: None if name == "generator" else value for name, value in named.items()}
        seed, programs = next_seed(generators[0] if generators else None), torch.default_generator.get_state()
        torch.default_generator.manual_seed(seed)
        try:
            return function(*taken, **named)
        finally:
            torch.default_generator.set_state(programs)

    def _choose_dtype(self, operands: Operands, given: dict[str, Any]) -> torch.dtype | None:
        """If the call is to run in f32, it widens the operands and gives the dtype to round the results to."""
        for value in given.values():
            operands.take(value)
        narrow = None if given.get("dtype") else operands.narrow_dtype(self.takes_statistics)
        if narrow:
            operands.widen()
        return narrow

    def _empty_outputs(self, keywords: dict[str, Any]) -> bool:
        """Only the alias of a tensor without elements can grow. False if all of them were such already."""
        outputs = [value for name, value in keywords.items() if name in self.written and value.numel()]
        for output in outputs:
            output.resize_(0)
        return bool(outputs)

    def _run(self, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:  # noqa: ANN401
        operands, narrow = Operands(), None
        given = dict(zip(self.argument_names, arguments, strict=False)) | keywords
        check_call(self.name, given, self.written)
        if self.widens and any(getattr(value, "dtype", None) in NARROW for value in given.values()):
            narrow = self._choose_dtype(operands, given)
        try:
            result = self._compute(operands, arguments, keywords)
        except RuntimeError as error:
            if "DefaultCPUAllocator" in str(error):
                raise torch.OutOfMemoryError(OUT_OF_MEMORY) from error
            if "not resizable" in str(error) and self._empty_outputs(keywords):
                return self._run(arguments, keywords)
            # The CPU lacks some 16-bit kernels that a GPU has.
            if not any(
                text in str(error) for text in ("for 'Half'", "for 'BFloat16'", "of type: Half", "of type: BFloat16")
            ):
                raise
            if not (narrow := self._choose_dtype(operands, given)):
                raise
            result = self._compute(operands, arguments, keywords)
        for name in self.written:
            operands.write_back(given.get(name))
        if given.get("half_to_float"):
            narrow = None
        if len(self.returned) == 1:
            return given[self.returned[0]] if self.returned[0] else operands.give(result, narrow)
        results = [
            given[name] if name else operands.give(each, None if index and self.gives_statistics else narrow)
            for index, (name, each) in enumerate(zip(self.returned, result or (), strict=True))
        ]
        return tuple(results) or None

    def __call__(self, /, *arguments: Any, **keywords: Any) -> Any:  # noqa: ANN401
        __tracebackhide__ = True
        if self.function is None:
            self._learn()
        with torch._C.DisableTorchFunction():
            return self._run(arguments, keywords)


def _is_plain_copy(to: Tensor, source: Tensor) -> bool:
    if (to.dtype, to.shape, to.is_conj(), to.is_neg()) != (
        source.dtype,
        source.shape,
        source.is_conj(),
        source.is_neg(),
    ):
        return False
    return bool(to.is_cuda and source.is_cuda and to.is_contiguous() and source.is_contiguous())


def copy(to: Tensor, source: Any, non_blocking: bool = False) -> Tensor:  # noqa: ANN401
    with torch._C.DisableTorchFunction():
        if not isinstance(source, Tensor):
            source = _wrap(source, to)
        if _is_plain_copy(to, source):  # The driver's copy keeps what is unwritten so.
            if driver.library().cuMemcpyDtoD_v2(to.data_ptr(), source.data_ptr(), to.nbytes):
                raise RuntimeError("conform: a copy between cuda tensors reaches outside their memory")
        elif to.is_cuda:
            on_host(to).copy_(on_host(source) if source.is_cuda else source)
            note_written(to)
        else:
            to.detach().copy_(on_host(source))
    return to
