"""Every attention call of a real language model, forward and backward, as PyTorch computes it on a CPU."""

from typing import Any

import pytest

import conform

TEXT = "A reference is worth only the trust in it. It must be exact, and never claim more than the evidence shows. "


@pytest.mark.slow
@pytest.mark.parametrize("backend", ["FLASH_ATTENTION", "MATH"])
def test_a_real_model_raises_no_alarm(backend: str, monkeypatch: pytest.MonkeyPatch) -> None:
    torch, transformers = pytest.importorskip("torch"), pytest.importorskip("transformers")
    name, attend = "HuggingFaceTB/SmolLM2-135M-Instruct", torch.nn.functional.scaled_dot_product_attention
    model = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=torch.bfloat16, attn_implementation="sdpa")
    tokens = transformers.AutoTokenizer.from_pretrained(name)(
        f"{TEXT * 4}{conform.launch.__doc__}", return_tensors="pt"
    )
    calls: list[list[Any]] = []

    def note(*operands: object, **options: object) -> object:
        assert options["is_causal"] and options["attn_mask"] is None
        calls.append([*operands, attend(*operands, **options)])
        for tensor in calls[-1]:
            tensor.retain_grad()
        return calls[-1][-1]

    monkeypatch.setattr(torch.nn.functional, "scaled_dot_product_attention", note)
    with torch.nn.attention.sdpa_kernel(getattr(torch.nn.attention.SDPBackend, backend)):
        model(**tokens, labels=tokens.input_ids).loss.backward()
    assert len(calls) == 30
    for tensors in calls:
        query, key, value, output = (tensor.detach() for tensor in tensors)
        dq, dk, dv, grad_output = (tensor.grad for tensor in tensors)
        conform.assert_conforms("attention", query, key, value, out=output, is_causal=True)
        lse = conform.reference("attention", query, key, value, recipe="flash2", is_causal=True)[1]
        operands = query, key, value, output, lse, grad_output
        conform.assert_conforms("attention_backward", *operands, dq=dq, dk=dk, dv=dv, is_causal=True)
