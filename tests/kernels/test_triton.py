"""Unchanged Triton kernels under conform.emulate."""

import math
import re

import pytest

import conform

torch, triton = pytest.importorskip("torch"), pytest.importorskip("triton")
kernels, flash = pytest.importorskip("triton_kernels"), pytest.importorskip("triton_attention")
TensorDescriptor = pytest.importorskip("triton.tools.tensor_descriptor").TensorDescriptor


def intrinsic_of(launch: conform.Launch) -> str:
    return str(re.findall(r"(?:wgmma.mma_async|mma.sync)\S+", launch.ptx)[0])


@pytest.mark.parametrize(
    ("target", "dtype"),
    [(target, dtype) for target in ("A100", "H100") for dtype in ("float16", "bfloat16", "float32", "int8")]
    + [("sm_89", "float16"), ("H100", "float8_e4m3fn"), ("sm_120", "bfloat16")],
)
def test_a_product_has_the_bits_of_matmul(target: str, dtype: str) -> None:
    torch.manual_seed(1)
    a, b = ((10 * torch.randn(rows, 208)).to(getattr(torch, dtype)) for rows in (100, 80))
    d = torch.empty(100, 80, dtype=torch.int32 if dtype == "int8" else torch.float32)
    with conform.emulate(target) as emulation:
        kernels.product[2, 2](a, b, d, 100, 80, 208, 64)
    intrinsic = intrinsic_of(emulation.launches[0]).replace(".satfinite", "")
    conform.assert_conforms("matmul", a, b.T, out=d, target=target, intrinsic=intrinsic, compare="bits")


@pytest.mark.parametrize(
    ("target", "dtype", "blocks", "kind"),
    [("B200", "float16", 1, "f16"), ("B200", "float8_e4m3fn", 2, "f8f6f4"), ("H100", "bfloat16", 2, "")],
)
def test_a_product_in_tensor_memory_or_a_cluster_has_those_bits_too(
    target: str, dtype: str, blocks: int, kind: str
) -> None:
    torch.manual_seed(1)
    a, b = ((10 * torch.randn(rows, 208)).to(getattr(torch, dtype)) for rows in (200, 80))
    d = torch.empty(200, 80)
    with conform.emulate(target) as emulation:
        kernels.product[2, 1](a, b, d, 200, 80, 208, 128, num_ctas=blocks)
    assert {note.kind for note in emulation.launches[0].notes} <= {"contract"}
    intrinsic = f"tcgen05.mma.cta_group::1.kind::{kind}" if kind else intrinsic_of(emulation.launches[0])
    conform.assert_conforms("matmul", a, b.T, out=d, target=target, intrinsic=intrinsic, compare="bits")


@pytest.mark.parametrize("target", ["A100", "H100"])
def test_descriptors_load_and_store_ragged_boxes(target: str) -> None:
    torch.manual_seed(2)
    a, b, d = torch.randn(100, 200).half(), torch.randn(200, 72).half(), torch.empty(100, 72)
    with conform.emulate(target) as emulation:
        kernels.described_product[2, 2](*(TensorDescriptor.from_tensor(each, [64, 64]) for each in (a, b, d)), 200)
    assert ("cp.async.bulk.tensor" in emulation.launches[0].ptx) == (target == "H100")
    conform.assert_conforms("matmul", a, b, out=d, target=target, compare="bits")


@pytest.mark.parametrize("target", ["A100", "H100", "B200"])
def test_attention_conforms(target: str) -> None:
    torch.manual_seed(3)
    query, key, value, result = torch.randn(4, 1, 2, 200, 64).bfloat16()
    with conform.emulate(target):
        flash.kernel[4, 2](query, key, value, result, 200, math.log2(math.e) / 8, 64, 64, 64, True)
    conform.assert_conforms("attention", query, key, value, out=result, causal="top_left", layout="bhsd")


def test_sorts_and_scans_are_exact() -> None:
    values, results = torch.randint(-999, 999, [512], dtype=torch.int32), torch.empty(512, dtype=torch.int32)
    with conform.emulate("H100"):
        kernels.sort_and_scan[1,](values, results, 512)
    assert results.tolist() == values.sort().values.cumsum(0).tolist()


@pytest.mark.parametrize("choice", [0, 1])
def test_autotuning_takes_the_chosen_configuration(choice: int) -> None:
    configs = [triton.Config({"width": 128}, num_warps=1), triton.Config({"width": 256}, num_warps=4)]
    values, results = torch.randn(3, 100), torch.empty(3, 100)
    with conform.emulate("A100", autotune_choice=choice) as emulation:
        triton.autotune(configs, key=["length"])(kernels.softmax)[3,](values, results, 100)
    assert emulation.configs == [configs[choice]]
    torch.testing.assert_close(results, values.softmax(1))


def test_a_missing_mask_is_named_by_its_source_line() -> None:
    values, results = torch.zeros(100), torch.zeros(128)
    with conform.emulate("H100"), pytest.raises(conform.KernelFault, match=r"triton_kernels.py:\d+.*values") as raised:
        kernels.unmasked_copy[1,](values, results, 128)
    assert raised.value.kind == "out_of_bounds"


@pytest.mark.parametrize("target", ["A100", "H100"])
@pytest.mark.parametrize(("dtype", "head", "causal"), [("float16", 64, False), ("bfloat16", 128, True)])
def test_the_usual_flash_kernel_has_the_bits_of_its_recipe(target: str, dtype: str, head: int, causal: bool) -> None:
    if not triton.__version__.startswith("3.9"):
        pytest.skip("other versions of Triton may add up a row in another order")
    torch.manual_seed(head)
    query, key, value = (2 * torch.randn(3, 1, 2, 555, head)).to(getattr(torch, dtype))
    result, scale = torch.empty_like(query), flash.exponent_scale(head**-0.5)
    with conform.emulate(target):
        flash.kernel[9, 2](query, key, value, result, 555, scale, head, 64, 64, causal, num_stages=2)
    conform.assert_conforms(
        "attention", query, key, value, out=result, recipe="triton", causal=causal, target=target, compare="bits"
    )
