"""Tests as a project has them, which test_pytorch.py runs under `conform emulate`. Those named `faulty` must fail."""

import copy
import ctypes
import gc
import math
import multiprocessing
from collections.abc import Callable

import pytest
import torch
import triton
from torch import Tensor
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel
from tuned_kernels import double


def doubled(x: Tensor, count: int = 0) -> Tensor:
    out = torch.empty_like(x)
    double[1,](x, out, count or x.numel())
    return out


def test_faulty_overrun() -> None:
    doubled(torch.ones(100, device="cuda"), 101)


def test_faulty_unwritten_input() -> None:
    x = torch.empty(100, device="cuda")
    x[:99] = 1
    doubled(x.clone())


def test_faulty_strided_input() -> None:
    doubled(torch.ones(200, device="cuda")[::2])


def test_faulty_launch_that_no_one_checks() -> None:
    cuda, module, kernel = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p(), ctypes.c_void_p()
    cuda.cuInit(0)
    cuda.cuModuleLoadData(ctypes.byref(module), b".version 7.0\n.target sm_80\n.address_size 64\n.entry k() { trap; }")
    cuda.cuModuleGetFunction(ctypes.byref(kernel), module, b"k")
    cuda.cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, None, None, None)


def test_faulty_result_with_a_note() -> None:
    assert doubled(torch.full([4], 3e38, device="cuda")).isfinite().all()


def test_faulty_autotuning() -> None:
    x = torch.ones(100, device="cuda")
    triton.autotune([triton.Config({}, warps) for warps in (2, 4)], key=[])(double)[1,](x, x, 100)


def test_a_kernel_runs_in_autograds_thread() -> None:
    x = torch.arange(5.0, device="cuda", requires_grad=True)
    x.register_hook(doubled)
    with torch.cuda.stream(torch.cuda.Stream()):
        x.square().sum().backward()
    assert x.grad.is_cuda and x.grad.tolist() == [0, 4, 8, 12, 16]


def test_the_benchmark_runs_once() -> None:
    calls: list[int] = []
    assert len(triton.testing.do_bench(lambda: calls.append(1), quantiles=[0.5, 0.2, 0.8])) == 3 and calls == [1]


def test_host_tensors_are_refused() -> None:
    with pytest.raises(ValueError, match="cpu tensor"):
        doubled(torch.ones(4))
    with pytest.raises(RuntimeError, match="same device"):
        torch.ones(4, device="cuda") + torch.ones(4)


def test_mixed_devices_are_rejected_as_on_a_gpu() -> None:
    x, index = torch.ones(3, 3, device="cuda"), torch.tensor([1])
    rejected: list[tuple[Callable[[], object], str]] = [
        (lambda: functional.embedding(index, x), "got index is on cpu, different from other tensors on cuda:0"),
        (lambda: functional.embedding(index.cuda(), x.cpu()), "got index is on cuda:0"),
        (lambda: x.index_add(0, index, x[:1]), "got index is on cpu"),
        (lambda: x.clamp(torch.tensor(0.0)), "got min is on cpu"),
        (lambda: x.cpu()[index.cuda()], r"indices should be either on cpu or on the same device .* \(cpu\)"),
        (lambda: x.index_put((index,), torch.ones(3)), "at least two devices"),
        (lambda: x.index_fill(0, index, 1), "at least two devices"),
        (lambda: x.masked_fill(torch.tensor(True), 1), "got mask on cpu and self on cuda:0"),
        (lambda: torch.tensor(0.0).add_(x.sum()), "at least two devices"),
        (lambda: torch._foreach_add([x], [x.cpu()]), "at least two devices"),
    ]
    for call, words in rejected:
        with pytest.raises(RuntimeError, match=words):
            call()
    x[index] = torch.tensor(2.0)
    assert x[index].maximum(torch.tensor(0.0)).sum() == torch.empty(1).fill_(x[1].sum()).item() == 6


def test_dtypes_are_rejected_as_on_a_gpu() -> None:
    x = torch.ones(2, 2, 2, dtype=torch.int64, device="cuda")
    rejected: list[tuple[Callable[[], object], str]] = [
        (lambda: x[0] @ x[0], "addmm_cuda"),
        (lambda: x @ x, "baddbmm_cuda"),
        (lambda: x[0] @ x[0, 0], "addmv_impl_cuda"),
        (lambda: functional.avg_pool2d(x, 2), "avg_pool2d_out_cuda_frame"),
    ]
    for call, kernel in rejected:
        with pytest.raises(RuntimeError, match=f"\"{kernel}\" not implemented for 'Long'"):
            call()


@pytest.mark.filterwarnings("ignore:The PyTorch API of nested")
@pytest.mark.parametrize("dtype", [torch.float32, torch.float16])
def test_an_encoder_skips_its_padding(dtype: torch.dtype) -> None:
    encoder = torch.nn.TransformerEncoder(torch.nn.TransformerEncoderLayer(8, 2, 16, batch_first=True), 2).eval()
    x, padding = torch.randn(2, 3, 8), torch.tensor([[False, False, True], [False, False, False]])
    expected = encoder(x, src_key_padding_mask=padding).masked_fill(padding[..., None], 0)
    with torch.no_grad():
        result = encoder.to("cuda", dtype)(x.to("cuda", dtype), src_key_padding_mask=padding.cuda())
    assert result.is_cuda and result.dtype == dtype
    torch.testing.assert_close(result.cpu().float(), expected, atol=50 * torch.finfo(dtype).eps, rtol=0)


def test_ldexp_takes_integer_exponents() -> None:
    x, exponents = torch.full([2], 3.0, device="cuda"), torch.tensor([-1, 4], dtype=torch.int32, device="cuda")
    assert x.ldexp(exponents).tolist() == x.ldexp_(exponents).tolist() == [1.5, 48]


@pytest.mark.filterwarnings("ignore:Sparse CSR")
@pytest.mark.parametrize("layout", [torch.sparse_coo, torch.sparse_csr])
def test_sparse_arithmetic(layout: torch.layout) -> None:
    x = torch.arange(9.0).reshape(3, 3).triu()
    sparse = x.cuda().to_sparse(layout=layout)
    assert (sparse @ x.cuda()).cpu().equal(x @ x)
    sparse.add_(x.T.to_sparse(layout=layout).cuda())
    assert sparse.is_cuda and sparse.to_dense().cpu().equal(x + x.T)


def test_sparse_gradients() -> None:
    on_cpu = torch.nn.Embedding(9, 3, sparse=True)
    on_gpu = copy.deepcopy(on_cpu).cuda()
    for layer in on_cpu, on_gpu:
        layer(torch.tensor([1, 2, 1], device=layer.weight.device)).square().sum().backward()
        layer.weight.data.sub_(layer.weight.grad.coalesce())
    assert on_gpu.weight.cpu().equal(on_cpu.weight)


@pytest.mark.filterwarnings("ignore:.*quantize_per_tensor")
def test_a_refusal_fails_only_its_own_call() -> None:
    x = torch.ones(2, 4, device="cuda")
    with pytest.raises(NotImplementedError, match="quantized tensors"):
        torch.quantize_per_tensor(x, 0.1, 0, torch.qint8)
    with pytest.raises(RuntimeError, match="runs no machine code"):
        torch.ops.quantization._FloatToBfloat16Quantized(x)
    packed = torch.ops.quantized.embedding_bag_byte_prepack(x.cpu()).cuda()
    assert torch.ops.quantized.embedding_bag_byte_unpack(packed).equal(x)


def test_running_out_of_memory() -> None:
    x = torch.ones(1, device="cuda")
    for allocate in x.new_empty, x.untyped_storage().resize_, lambda size: x.expand(size) + 1:
        with pytest.raises(torch.OutOfMemoryError, match="CUDA out of memory"):
            allocate(1 << 48)
    assert x.item() == 1


def test_nvidia_smi_gives_the_drivers_clock_rate() -> None:
    clock_rate_attribute, kilohertz = 13, ctypes.c_int()
    torch.cuda.init()
    ctypes.CDLL("libcuda.so.1").cuDeviceGetAttribute(ctypes.byref(kilohertz), clock_rate_attribute, 0)
    assert triton.testing.nvsmi(["clocks.max.sm", "clocks.current.sm"]) == [kilohertz.value / 1000] * 2


@pytest.mark.filterwarnings("ignore:An output")
def test_an_output_grows_under_the_profiler() -> None:
    out = torch.zeros(2, device="cuda")
    with torch.profiler.profile():
        assert torch.add(torch.ones(5, device="cuda"), 1, out=out) is out and out.tolist() == [2] * 5


def test_memory_is_given_back() -> None:
    gc.collect()
    before = torch.cuda.memory_allocated()
    huge = torch.empty(40 << 30, dtype=torch.uint8, device="cuda")
    huge[-1] = 7
    assert torch.cuda.memory_allocated() == before + (40 << 30) and huge[-1].item() == 7
    del huge
    assert torch.cuda.memory_allocated() == before


def test_random_numbers_follow_the_cuda_generator() -> None:
    def draw() -> list[float]:
        return list(functional.dropout(torch.rand(50, device="cuda") + torch.randperm(50, device="cuda")).tolist())

    torch.cuda.manual_seed(1)
    on_cpu, first, state, second = torch.get_rng_state(), draw(), torch.cuda.get_rng_state(), draw()
    torch.cuda.set_rng_state(state)
    assert draw() == second != first and torch.get_rng_state().equal(on_cpu)
    torch.cuda.manual_seed(1)
    assert draw() == first


def test_narrow_operators_round_once() -> None:
    x = torch.randn(64, 300).bfloat16()
    operators: list[Callable[[Tensor], Tensor]] = [lambda x: x + 0.1, lambda x: x.cumsum(0), lambda x: x.log_softmax(1)]
    operators += [lambda x: x.clone().addcmul_(x, x, value=0.3), lambda x: x % 0.7]
    for operator in operators:
        assert operator(x.cuda()).cpu().equal(operator(x.float()).bfloat16())
    assert (
        x.cuda().softmax(1, torch.float32).dtype == torch.mm(x.cuda(), x.cuda().T, torch.float32).dtype == torch.float32
    )


@pytest.mark.parametrize("backend", ["FLASH_ATTENTION", "EFFICIENT_ATTENTION", "CUDNN_ATTENTION"])
def test_fused_attention(backend: str) -> None:
    def with_gradients(operands: Tensor) -> list[Tensor]:
        out = functional.scaled_dot_product_attention(*operands.requires_grad_(), is_causal=True)
        return [each.cpu().double() for each in (out, *torch.autograd.grad(out.square().sum(), operands))]

    operands = torch.randn(3, 2, 2, 40, 32).half()
    with sdpa_kernel(getattr(SDPBackend, backend)):
        ours = with_gradients(operands.cuda())
    torch.testing.assert_close(ours, with_gradients(operands.double()), atol=1e-2, rtol=2e-3)


@pytest.mark.parametrize("name", ["LSTM", "GRU", "Conv1d", "RMSNorm", "BatchNorm1d"])
def test_a_layer_has_the_cpus_gradients(name: str) -> None:
    layer = getattr(torch.nn, name)(*{"LSTM": (6, 6), "GRU": (6, 6), "Conv1d": (6, 6, 3)}.get(name, (6,)))
    x = torch.randn(4, 6, 6)

    def gradients(device: str) -> list[Tensor]:
        given = x.to(device).requires_grad_()
        out = layer.to(device)(given)[0]
        return [each.cpu() for each in torch.autograd.grad(out.sin().sum(), [given, *layer.parameters()])]

    torch.testing.assert_close(gradients("cuda"), gradients("cpu"))


def test_compiled_code() -> None:
    x = torch.randn(8, 33, device="cuda")
    torch.testing.assert_close(torch.compile(lambda x: x.sin().sum(1))(x), x.sin().sum(1))


def test_a_forked_worker() -> None:
    def work() -> None:
        assert doubled(torch.ones(3, device="cuda")).sum() == 6

    work()
    worker = multiprocessing.get_context("fork").Process(target=work)
    worker.start()
    worker.join()
    assert worker.exitcode == 0


def test_long_sums_keep_their_small_terms() -> None:
    """One weight is 1, and 2^16 more are 2^-26 each. A running sum in f32 would lose all that come after the 1."""
    x = torch.full((2**16 + 1,), -26 * math.log(2), device="cuda")
    x[0] = 0
    total = 1 + 2**-10
    for function, first in (torch.softmax, 1 / total), (torch.log_softmax, -math.log(total)):
        leaf, on_host = x.clone().requires_grad_(), x.cpu().double().requires_grad_()
        result = function(leaf, 0)
        assert result[0].item() == pytest.approx(first, abs=1e-6)
        for each in result, function(on_host, 0):
            each[:2].sum().backward()
        torch.testing.assert_close(leaf.grad, on_host.grad, atol=1e-6, rtol=0, check_device=False, check_dtype=False)
    assert (x / 2).exp().norm().item() == pytest.approx(math.sqrt(total), abs=1e-6)
