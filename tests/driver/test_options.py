"""What conform.emulate knows beyond a single launch: autotuning, notes, views and unwritten tensors."""

import contextlib
from collections.abc import Iterator
from typing import Any

import pytest

import conform

torch, triton = pytest.importorskip("torch"), pytest.importorskip("triton")
kernels = pytest.importorskip("tuned_kernels")


@contextlib.contextmanager
def expect(kind: str | None, text: str | None = None) -> Iterator[None]:
    with pytest.raises(conform.KernelFault, match=text) if kind else contextlib.nullcontext() as caught:
        yield
    assert caught is None or caught.value.kind == kind


def add_up(tiles: list[int], **options: object) -> float:
    tuned = triton.autotune([triton.Config({"TILE": tile}) for tile in tiles], key=[], **options)(kernels.add_up)
    total = torch.zeros(1)
    tuned[lambda meta: (triton.cdiv(100, meta["TILE"]),)](torch.ones(100), total, 100)
    return float(total)


@pytest.mark.parametrize(
    ("tiles", "options", "ignore", "kind"),
    [
        ([32, 64], {}, [], "not_restored"),
        ([32, 64], {"restore_value": ["values"]}, "not_restored:other", "not_restored"),
        ([32, 64], {}, "not_restored:_add_*", None),
        ([32, 64], {"reset_to_zero": ["total"]}, [], None),
        ([32, 64], {"restore_value": ["total"]}, [], None),
        ([32, 64], {"pre_hook": lambda named, reset_only=False: named["total"].zero_()}, [], None),
        ([32], {}, [], None),
    ],
)
def test_an_argument_that_reruns_would_corrupt(
    tiles: list[int], options: dict[str, Any], ignore: str, kind: str | None
) -> None:
    with expect(kind, "changes total again"), conform.emulate("H100", ignore=ignore) as emulation:
        assert add_up(tiles, **options) == 100 and len(emulation.launches) == 1


def test_an_update_that_can_be_repeated_needs_no_restoring() -> None:
    values = torch.arange(-16.0, 16)
    with conform.emulate("H100"):
        triton.autotune([triton.Config({"TILE": tile}) for tile in (1, 2)], key=[])(kernels.rectify)[1,](values)
    assert values.equal(torch.arange(-16.0, 16).relu())


def test_every_configuration_can_be_checked() -> None:
    with conform.emulate("H100", autotune_choice="all") as emulation:
        assert add_up([32, 64], restore_value=["total"]) == 100 and len(emulation.launches) == 2
        with expect("out_of_bounds", "TILE: 128"):
            add_up([32, 128], restore_value=["total"])


def test_a_note_is_listed_and_logged_and_strict_makes_it_a_fault(caplog: pytest.LogCaptureFixture) -> None:
    values, out = torch.full([32], 1e30), torch.zeros(32)
    with conform.emulate("H100") as emulation:
        kernels.square[1,](values, out, 0.0)
        emulation.strict = True
        with expect("non_finite"):
            kernels.square[1,](values, out, 0.0)
        emulation.ignore = ["non_finite:_square"]
        kernels.square[1,](values, out, 0.0)
    (note,), ignored = (launch.notes for launch in emulation.launches)
    assert note.kind == "non_finite" and "tuned_kernels.py" in note.text and note.text in caplog.text and not ignored


@pytest.mark.parametrize(("written", "kind"), [(31, "unwritten_global"), (32, None)])
def test_the_host_can_write_an_empty_tensor_unseen(written: int, kind: str | None) -> None:
    with expect(kind), conform.emulate("H100"):
        values = torch.empty(32)
        values.numpy()[:written] = 1
        kernels.square[1,](values, torch.empty_like(values), 0.0)


@pytest.mark.parametrize("view", [slice(0, 64, 2), slice(0, 31)])
def test_a_view_has_only_its_elements(view: slice) -> None:
    with expect("out_of_bounds", "values"), conform.emulate("H100"):
        kernels.square[1,](torch.ones(64)[view], torch.zeros(32), 0.0)


def test_ptxas_options_change_the_bits() -> None:
    """ptxas divides by multiplying with 1 / 3, which is not exact. Only a fused product keeps the error."""
    values, out = torch.tensor([3.0, 3, -1]), torch.zeros(1)
    with conform.emulate("H100"):
        for options, is_fused in ("--fmad=false", False), ("-O0", False), ("--fmad=false --fmad=true", True):
            kernels.quotient_plus[1,](values, out, enable_fp_fusion=True, ptx_options=options)
            assert bool(out) == is_fused


def test_it_warns_if_nothing_was_launched() -> None:
    with pytest.warns(RuntimeWarning, match="no kernel was launched"), conform.emulate("H100"):
        torch.ones(3).sum()
