"""The same functions on torch tensors."""

import pytest

import conform
from conform._arrays import DTYPES, Dtype

torch = pytest.importorskip("torch")
DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU"))]


@pytest.mark.parametrize("dtype", DTYPES, ids=lambda dtype: dtype.name)
def test_every_dtype_comes_back_as_it_went(dtype: Dtype) -> None:
    values = torch.tensor([0, 1, 2, 4]).to(getattr(torch, dtype.array_name))
    got = conform.reference("quad_swap", values, direction="diagonal")
    assert (got.dtype, got.tolist()) == (values.dtype, values.tolist()[::-1])


@pytest.mark.parametrize("device", DEVICES)
def test_views_and_parameters_give_the_bits_of_plain_tensors(device: str) -> None:
    torch.manual_seed(0)
    a, b = torch.randn(20, 48).bfloat16(), torch.randn(30, 48).bfloat16()
    wanted = conform.reference("matmul", a, b, transpose_b=True, out_dtype=torch.bfloat16)
    strided = a.to(device).repeat_interleave(2, dim=1)[:, ::2]
    got = conform.reference("matmul", strided, torch.nn.Parameter(b.to(device)).T, out_dtype=torch.bfloat16)
    assert (got.dtype, got.device.type) == (torch.bfloat16, device) and torch.equal(got.cpu(), wanted)


@pytest.mark.parametrize("device", DEVICES)
def test_torchs_own_results_conform(device: str) -> None:
    torch.manual_seed(0)
    q, k, v = torch.randn(3, 1, 2, 64, 32, device=device, requires_grad=True).bfloat16()
    out = torch.nn.functional.scaled_dot_product_attention(q, k, v, is_causal=True, scale=0.2)
    conform.assert_conforms("attention", q, k, v, out=out, causal="top_left", scale=torch.tensor(0.2))
    with pytest.raises(AssertionError, match="outside the allowance"):
        conform.assert_conforms("attention", q, k, v, out=out, scale=0.2)
    value, index = q.flatten().max(dim=0)
    conform.assert_conforms("arg_compare", q.flatten(), dimension=0, comparator="max", value=value, index=index)


def test_scalar_and_empty_tensors() -> None:
    assert conform.reference("convert", torch.tensor(1.5), to=torch.float8_e5m2).tolist() == 1.5
    assert conform.reference("convert", torch.empty(0, 3), to="bf16").shape == (0, 3)
