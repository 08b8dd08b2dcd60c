"""conform.launch, on small kernels and on the sample kernels that Triton compiled."""

import json
import re
from pathlib import Path
from typing import Any

import ml_dtypes
import numpy as np
import pytest

import conform

ROOT = Path(__file__).parents[2]
ROW_SUMS = (ROOT / "yaml-cases/launch/row_sums.ptx").read_text()
SAMPLES = sorted((ROOT.parent / "shared/ptx").glob("*.json"))
SCALARS = {"i1": np.bool_, "i32": np.int32, "i64": np.int64, "fp32": np.float32}
Array = np.ndarray[Any, Any]


def test_arrays_are_written_in_place() -> None:
    rows, sums = np.arange(128, dtype=np.float32).reshape(2, 64), np.zeros(2, np.float32)
    launch = conform.launch(ROW_SUMS, "row_sums", grid=2, block=(64, 1), args=[rows, sums], target="H100")
    assert sums.tolist() == [2016, 6112]
    assert (launch.target, launch.evidence, launch.uncertain) == ("sm_90", "defined", ())


def test_a_view_bounds_the_kernel_although_its_memory_goes_on() -> None:
    rows, sums = np.ones(128, np.float32), np.zeros(2, np.float32)
    with pytest.raises(conform.KernelFault, match=r"thread 63 of block 1.*line 18.*args\[0\]"):
        conform.launch(ROW_SUMS, grid=2, block=64, args=[rows[:127], sums])


def test_a_read_only_array_stays_as_it_is() -> None:
    with pytest.raises(conform.KernelFault, match="read-only"):
        conform.launch(ROW_SUMS, block=64, args=[np.ones(64, np.float32), np.frombuffer(bytes(4), np.float32)])


def test_as_many_blocks_wait_for_each_other_as_the_gpu_holds() -> None:
    """An H100 has 132 multiprocessors for 2,048 threads each. With a call, their stacks span 4 GiB here."""
    ptx = """.version 8.0\n.target sm_90\n.address_size 64
    .func nothing() { ret; }
    .entry k(.param .u64 count) { .reg .pred p; .reg .b32 x, blocks; .reg .b64 at;
        mov.u32 x, %tid.x; setp.ne.u32 p, x, 0; @p ret; call nothing;
        ld.param.u64 at, [count]; mov.u32 blocks, %nctaid.x; red.add.u32 [at], 1;
        again: ld.relaxed.gpu.u32 x, [at]; setp.lt.u32 p, x, blocks; @p bra again; ret; }"""
    count = np.zeros(1, np.uint32)
    conform.launch(ptx, grid=264, block=1024, args=[count], target="H100")
    assert count == 264
    with pytest.raises(conform.KernelFault, match="deadlock"):
        conform.launch(ptx, grid=265, block=1024, args=[np.zeros(1, np.uint32)], target="H100")


def test_a_missing_barrier_is_a_race() -> None:
    arguments = [np.ones(64, np.float32), np.zeros(1, np.float32)]
    with pytest.raises(conform.KernelFault) as raised:
        conform.launch(ROW_SUMS.replace("bar.sync 0;", ""), block=64, args=arguments)
    assert raised.value.kind == "race"


def test_uncertain_bits_warn() -> None:
    ptx = ROW_SUMS.replace("st.f32 [address], sum;", "red.add.f32 [address], sum;")
    with pytest.warns(conform.UncertainBits, match="red.add.f32"):
        launch = conform.launch(ptx, block=64, args=[np.zeros(64, np.float32), np.zeros(1, np.float32)])
    assert launch.evidence == "assumed"


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"entry": "other"}, "it has row_sums"),
        ({"args": [None]}, "has 2 parameters"),
        ({"args": [None, np.int32(1)]}, "has 4 bytes"),
        ({"block": 2000}, "from 1 to 1024"),
        ({"target": "gfx942"}, "NVIDIA"),
        ({"ptx": ROW_SUMS.replace("bar.sync 0", "tcgen05.wait::ld.sync.aligned")}, r"(?s):29.*tcgen05"),
    ],
)
def test_a_bad_launch_is_an_error(change: dict[str, Any], said: str) -> None:
    with pytest.raises(conform.Error, match=said):
        conform.launch(**{"ptx": ROW_SUMS, "block": 64, "args": [None, None], **change})


def random_array(layout: dict[str, Any], random: np.random.Generator) -> Array:
    dtype = np.dtype(getattr(ml_dtypes, layout["dtype"], layout["dtype"]))
    values = random.integers(0, 64, layout["shape"]) if dtype.kind == "i" else random.standard_normal(layout["shape"])
    array: Array = values.astype(dtype)
    return array.T if layout["strides"][0] == 1 else array


def sample_argument(parameter: dict[str, Any], arrays: dict[str, Array], random: np.random.Generator) -> object:
    name, value = parameter["name"].removesuffix(".0"), parameter["value"]
    if not isinstance(value, dict):
        return None if value is None else SCALARS[parameter["type"]](value)
    arrays[name] = random_array(value.get("base", value), random)
    if "base" in value:
        return conform.TensorMap(arrays[name], value["block_size"], 16 << value["swizzle"])
    return arrays[name]


def check_product(arrays: dict[str, Array], launch: conform.Launch) -> None:
    a, b, intrinsic = arrays["a"], arrays["b"], re.findall(r"(?:wgmma.mma_async|mma.sync)\S+", launch.ptx)[0]
    if a.itemsize == 1 and ".f16." in intrinsic:
        # Triton widens the fp8 values where they lie, so each lane brings four neighbours in k to the instruction.
        order = np.arange(a.shape[1]).reshape(-1, 4, 2, 2).swapaxes(1, 2).ravel()
        a, b = a.astype(np.float16)[:, order], b.astype(np.float16)[order]
    sums = conform.reference("matmul", a, b, target=launch.target, intrinsic=intrinsic)
    assert sums.astype(arrays["c"].dtype).tobytes() == arrays["c"].tobytes()


@pytest.mark.filterwarnings("ignore::conform.UncertainBits")
@pytest.mark.parametrize("path", [*SAMPLES] or [None], ids=lambda path: path and path.stem)
def test_a_sample_kernel_is_right(path: Path | None) -> None:
    if not path:
        pytest.skip("the outside data in ../shared is absent")
    facts, random = json.loads(path.read_text()), np.random.default_rng(0)
    got: dict[str, Array] = {}
    arguments = [sample_argument(parameter, got, random) for parameter in facts["params"]]
    given = {name: array.copy() for name, array in got.items()}
    ptx, shared = path.with_suffix(".ptx").read_text(), facts["dynamic_shared"]
    launch = conform.launch(ptx, facts["entry"], facts["grid"], facts["threads"], arguments, shared, path.stem[-4:])
    x = given.get("x", np.zeros(0)).astype(np.float64)
    match facts["entry"]:
        case "attention":
            causal = "top_left" if "causal" in path.name else "none"
            conform.assert_conforms("attention", got["q"], got["k"], got["v"], out=got["out"], causal=causal)
        case "scatter_add":
            operands = (given["updates"], given["indices"], given["result"])
            conform.assert_conforms("scatter", *operands, out=got["result"], combiner="add", unique_indices=False)
        case "softmax":
            np.testing.assert_allclose(got["y"], np.exp(x) / np.exp(x).sum(1, keepdims=True), rtol=2e-6)
        case "layer_norm":
            normal = (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + 1e-5)
            np.testing.assert_allclose(got["y"], normal * given["w"] + given["b"], rtol=5e-4, atol=1e-6)
        case "argmax":
            assert got["index"].tolist() == x.argmax(1).tolist()
        case _:
            check_product(got, launch)


def test_lanes_may_store_their_own_roundings_of_a_sum_as_matrix_rows() -> None:
    """Lanes l and l + 4 each fuse their own product into one sum, and rows 0 and 1 of the matrix have one address."""
    ptx = """.version 8.5\n.target sm_90\n.address_size 64\n.entry k(.param .u64 factors) {
        .reg .b32 lane, row, x, y; .reg .b64 at; .shared .align 16 .b8 tile[64];
        mov.u32 lane, %laneid; ld.param.u64 at, [factors]; mad.wide.u32 at, lane, 4, at; ld.global.b32 x, [at];
        mul.rn.f32 y, x, x; shfl.sync.bfly.b32 y, y, 4, 31, -1; fma.rn.f32 y, x, x, y;
        and.b32 lane, lane, 6; mov.u32 row, tile; mad.lo.u32 row, lane, 8, row;
        stmatrix.sync.aligned.m8n8.x1.shared.b16 [row], {y};
    }"""
    factors = np.random.default_rng(0).normal(size=32).astype(np.float32)
    with pytest.warns(conform.UncertainBits, match="whose stays"):
        conform.launch(ptx, block=32, args=[factors])
    with pytest.raises(conform.KernelFault, match="race"):
        conform.launch(ptx.replace("{y}", "{x}"), block=32, args=[factors])
