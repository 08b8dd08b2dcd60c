"""tcgen05.mma against matmul. The host lays out both memories, as CuTe's layouts describe them."""

from dataclasses import dataclass
from typing import Any

import ml_dtypes
import numpy as np
import pytest
from numpy.typing import NDArray

import conform

Bytes = NDArray[np.uint8]
SHARED, COLUMNS, B_START = 32768, 512, 8192
A_COLUMN, METADATA_COLUMN, A_SCALE_COLUMN, B_SCALE_COLUMN = 256, 272, 288, 304

# Each block copies its images in, block 0 runs the line, and each copies its tensor memory back.
KERNEL = """
.version 8.8
.target sm_{sm}a
.address_size 64
.entry k(.param .u64 shared_image, .param .u64 tensor_image) {{
    .shared .align 1024 .b8 tile[32768];
    .shared .align 8 .b64 loaded, done;
    .shared .align 4 .b32 slot;
    .reg .pred first, issues, allocates, p;
    .reg .b32 thread, block, base, column, r<128>;
    .reg .b64 image, at, a, b;
    .reg .b16 mask; mov.b16 mask, {mask};
    mov.u32 thread, %tid.x; mov.u32 block, %ctaid.x;
    setp.eq.u32 first, thread, 0; setp.lt.u32 allocates, thread, 32; setp.eq.and.u32 issues, block, 0, first;
    @allocates tcgen05.alloc.cta_group::{blocks}.sync.aligned.shared::cta.b32 [slot], 512;
    @first mbarrier.init.shared.b64 [loaded], 1;
    @first mbarrier.init.shared.b64 [done], 1;
    @first mbarrier.arrive.expect_tx.shared.b64 _, [loaded], 32768;
    ld.param.u64 image, [shared_image]; mad.wide.u32 image, block, 32768, image;
    @first cp.async.bulk.shared::cta.global.mbarrier::complete_tx::bytes [tile], [image], 32768, [loaded];
    bar.sync 0;
    ld.shared.b32 base, [slot];
    ld.param.u64 image, [tensor_image]; mad.lo.u32 column, block, 128, thread; mad.wide.u32 image, column, 2048, image;
    mov.b32 column, base; mov.b64 at, image;
fill:
    ld.global.v8.b32 {{r0, r1, r2, r3, r4, r5, r6, r7}}, [at];
    tcgen05.st.sync.aligned.32x32b.x8.b32 [column], {{r0, r1, r2, r3, r4, r5, r6, r7}};
    add.u32 column, column, 8; add.u64 at, at, 32; setp.lt.u32 p, column, 512; @p bra fill;
    tcgen05.wait::st.sync.aligned;
load:
    mbarrier.try_wait.parity.shared.b64 p, [loaded], 0; @!p bra load;
    barrier.cluster.arrive; barrier.cluster.wait;
    mov.u64 at, tile; shr.u64 at, at, 4; add.u64 a, at, {a}; add.u64 b, at, {b};
    {line}
    @issues tcgen05.commit.cta_group::{blocks}.mbarrier::arrive::one.multicast::cluster.b64 [done], mask;
wait:
    mbarrier.try_wait.parity.shared.b64 p, [done], 0; @!p bra wait;
    tcgen05.fence::after_thread_sync;
    mov.b32 column, base;
dump:
    tcgen05.ld.sync.aligned.32x32b.x8.b32 {{r0, r1, r2, r3, r4, r5, r6, r7}}, [column];
    tcgen05.wait::ld.sync.aligned;
    st.global.v8.b32 [image], {{r0, r1, r2, r3, r4, r5, r6, r7}};
    add.u32 column, column, 8; add.u64 image, image, 32; setp.lt.u32 p, column, 512; @p bra dump;
    bar.sync 0;
    @allocates tcgen05.dealloc.cta_group::{blocks}.sync.aligned.b32 base, 512;
}}
"""

# A dtype, its code in the instruction descriptor, and its bits.
TYPES: dict[str, tuple[Any, int, int]] = {
    "f16": (np.float16, 0, 16),
    "bf16": (ml_dtypes.bfloat16, 1, 16),
    "tf32": (np.float32, 2, 32),
    "u8": (np.uint8, 0, 8),
    "s8": (np.int8, 1, 8),
    "e4m3": (ml_dtypes.float8_e4m3fn, 0, 8),
    "e5m2": (ml_dtypes.float8_e5m2, 1, 8),
    "e2m3": (ml_dtypes.float6_e2m3fn, 3, 6),
    "e3m2": (ml_dtypes.float6_e3m2fn, 4, 6),
    "e2m1": (ml_dtypes.float4_e2m1fn, 5, 4),
}
SUMS: dict[str, tuple[Any, int]] = {"f16": (np.float16, 0), "f32": (np.float32, 1), "s32": (np.int32, 2)}


def descriptor(start: int, leading: int, stride: int) -> int:
    return start >> 4 | leading >> 4 << 16 | stride >> 4 << 32 | 1 << 46


def run(line: str, shared: Bytes, cells: NDArray[np.uint32], sm: int = 100, strict: bool = True) -> conform.Launch:
    """The operands have no swizzle: 8 rows of 16 bytes lie together, the next 16 bytes follow, and so on to 64."""
    blocks, a, b = len(cells), descriptor(0, 128, 512), descriptor(B_START, 128, 512)
    ptx = KERNEL.format(sm=sm, blocks=blocks, mask=2**blocks - 1, a=a, b=b, line=line)
    return conform.launch(ptx, None, blocks, 128, [shared, cells], target=f"sm_{sm}", cluster=blocks, strict=strict)


def packed(values: NDArray[Any], bits: int, slot_bits: int) -> Bytes:
    """Each row's bytes, with the padding at the end of each 16."""
    if bits >= 8:
        return np.ascontiguousarray(values).view(np.uint8)
    each = np.unpackbits(np.ascontiguousarray(values).view(np.uint8)[..., None], axis=-1, bitorder="little")[..., :bits]
    chunks = np.packbits(each.reshape(len(values), -1, 128 // slot_bits * bits), axis=-1, bitorder="little")
    return np.pad(chunks, [(0, 0), (0, 0), (0, 16 - chunks.shape[2])]).reshape(len(values), -1)


def place_rows(image: Bytes, rows: Bytes) -> None:
    row, byte = np.indices(rows.shape)
    image[row // 8 * 512 + byte // 16 * 128 + row % 8 * 16 + byte % 16] = rows


@dataclass
class Form:
    kind: str
    a: str
    b: str
    m: int = 128
    n: int = 64
    sums: str = "f32"
    blocks: int = 1
    is_sparse: bool = False
    is_ws: bool = False
    has_a_in_tensor_memory: bool = False
    scales: str = ""  # Their modifier.
    scale_block: int = 32
    first_scale: int = 0

    @property
    def slot_bits(self) -> int:
        return 4 if "mxf4" in self.kind else max(8, TYPES[self.a][2])

    @property
    def depth(self) -> int:
        return 256 // self.slot_bits

    def places(self) -> list[tuple[int, int, int, slice]]:
        """For each lane that is used: its block, its number, and its row and columns of D."""
        rows = self.m // self.blocks
        if rows == 64 and not self.is_ws and (self.blocks == 1 or self.is_sparse):
            return [(row // 64, row % 64 // 16 * 32 + row % 16, row, slice(0, self.n)) for row in range(self.m)]
        width = self.n * rows // 128
        return [
            (block, lane, block * rows + lane % rows, slice(lane // rows * width, (lane // rows + 1) * width))
            for block in range(self.blocks)
            for lane in range(128)
        ]

    def line(self) -> str:
        codes = (1, 1) if self.slot_bits == 4 else (TYPES[self.a][1], TYPES[self.b][1])
        word = self.is_sparse << 2 | codes[0] << 7 | codes[1] << 10 | self.n >> 3 << 17 | self.m >> 4 << 24
        word |= self.first_scale * (1 << 4 | 1 << 29) | (self.scale_block == 32) << 23 if self.scales else 0
        word |= 0 if self.scales else SUMS[self.sums][1] << 4
        operands = ["[base]", f"[base + {A_COLUMN}]" if self.has_a_in_tensor_memory else "a", "b"]
        operands += [f"[base + {METADATA_COLUMN}]"] * self.is_sparse + [str(word)]
        operands += [f"[base + {A_SCALE_COLUMN}]", f"[base + {B_SCALE_COLUMN}]"] * bool(self.scales)
        head = f"tcgen05.mma{'.ws' * self.is_ws}{'.sp' * self.is_sparse}.cta_group::{self.blocks}.kind::{self.kind}"
        return f"@issues {head}{self.scales} {', '.join(operands)}, 1;"


def draw(random: np.random.Generator, name: str, *shape: int) -> NDArray[Any]:
    dtype = TYPES[name][0]
    values = random.integers(0, 256, shape) if name in ("u8", "s8") else 2 * random.standard_normal(shape)
    return values.astype(dtype)


def place_metadata(form: Form, cells: NDArray[np.uint32], metadata: Bytes) -> None:
    for block, lane, row, _ in form.places():
        for group, nibble in enumerate(metadata[row].tolist()):
            if form.slot_bits > 8:
                home = lane - lane % 16 + lane % 8 + group // 4 * 8
                cells[block, home, METADATA_COLUMN] |= nibble << (lane % 16 // 8 * 16 + group % 4 * 4)
            else:
                cells[block, lane, METADATA_COLUMN + group // 8] |= nibble << group % 8 * 4


def place_scales(form: Form, cells: NDArray[np.uint32], of_a: Bytes, of_b: Bytes) -> None:
    bytes_of_cells = cells.view(np.uint8).reshape(*cells.shape, 4)[..., form.first_scale :][..., : of_a.shape[1]]
    for block, lane, row, columns in form.places():
        bytes_of_cells[block, lane, A_SCALE_COLUMN + row % (form.m // form.blocks) // 32] = of_a[row]
        own = of_b[columns][lane % 32 :: 32]
        bytes_of_cells[block, lane, B_SCALE_COLUMN : B_SCALE_COLUMN + len(own)] = own


ONE, TWO, FOUR = (f".block_scale.scale_vec::{count}X" for count in (1, 2, 4))
FORMS = [
    Form("f16", "f16", "f16", n=256),
    Form("f16", "f16", "f16", n=24, sums="f16"),
    Form("f16", "bf16", "bf16", m=64, has_a_in_tensor_memory=True),
    Form("f16", "bf16", "bf16", m=256, n=96, blocks=2),
    Form("f16", "f16", "f16", n=256, blocks=2),
    Form("f16", "f16", "f16", m=32, is_ws=True),
    Form("f16", "f16", "f16", m=64, is_ws=True, is_sparse=True),
    Form("f16", "bf16", "bf16", blocks=2, is_sparse=True),
    Form("tf32", "tf32", "tf32"),
    Form("tf32", "tf32", "tf32", is_sparse=True),
    Form("i8", "s8", "u8", sums="s32", n=80),
    Form("i8", "s8", "s8", sums="s32", is_sparse=True),
    Form("f8f6f4", "e4m3", "e5m2"),
    Form("f8f6f4", "e2m1", "e3m2", sums="f16"),
    Form("f8f6f4", "e2m3", "e4m3", m=64, is_sparse=True),
    Form("mxf8f6f4", "e4m3", "e2m1", n=256, scales=ONE, first_scale=3),
    Form("mxf8f6f4", "e5m2", "e4m3", n=128, blocks=2, scales=ONE),
    Form("mxf8f6f4", "e4m3", "e4m3", scales=ONE, is_sparse=True),
    Form("mxf4", "e2m1", "e2m1", scales=TWO, first_scale=2, has_a_in_tensor_memory=True),
    Form("mxf4nvf4", "e2m1", "e2m1", m=256, blocks=2, scales=FOUR, scale_block=16),
    Form("mxf4nvf4", "e2m1", "e2m1", scales=FOUR, scale_block=16, is_sparse=True),
]


@pytest.mark.parametrize("form", FORMS, ids=lambda form: form.line().split()[1] + f"-{form.a}-{form.m}x{form.n}")
def test_a_product_has_the_bits_of_matmul(form: Form) -> None:
    random, sums = np.random.default_rng(form.m + form.n), SUMS[form.sums][0]
    a, b = draw(random, form.a, form.m, form.depth), draw(random, form.b, form.n, form.depth << form.is_sparse)
    c = (8 * random.standard_normal((form.m, form.n))).astype(sums)
    if form.sums != "s32":
        c[1, :3] = np.nan, np.inf, 0
    shared, cells = np.zeros((form.blocks, SHARED), np.uint8), np.zeros((form.blocks, 128, COLUMNS), np.uint32)
    a_bytes, b_bytes = packed(a, TYPES[form.a][2], form.slot_bits), packed(b, TYPES[form.b][2], form.slot_bits)
    for image, rows, columns in zip(
        shared, np.split(a_bytes, form.blocks), np.split(b_bytes, form.blocks), strict=True
    ):
        place_rows(image, rows * (not form.has_a_in_tensor_memory))
        place_rows(image[B_START:], columns)
    for block, lane, row, part in form.places():
        cells[block, lane, : part.stop - part.start] = c[row, part].view(f"u{c.itemsize}")
        cells[block, lane, A_COLUMN : A_COLUMN + 8] = a_bytes[row].view(np.uint32)
    extras: dict[str, Any] = {}
    if form.is_sparse:
        nibbles = [4, 14] if form.kind == "tf32" else [4, 8, 9, 12, 13, 14]
        extras["metadata"] = random.choice(nibbles, (form.m, 8 if form.slot_bits > 8 else 16)).astype(np.uint8)
        place_metadata(form, cells, extras["metadata"])
    if form.scales:
        low, dtype = (120, ml_dtypes.float8_e8m0fnu) if form.scale_block == 32 else (48, ml_dtypes.float8_e4m3fn)
        count = form.depth // form.scale_block
        of_a, of_b = (random.integers(low, low + 14, (lines, count), np.uint8) for lines in (form.m, form.n))
        place_scales(form, cells, of_a, of_b)
        extras |= {"a_scale": of_a.view(dtype), "b_scale": of_b.view(dtype).T}

    launch = run(form.line(), shared, cells)
    d = np.empty_like(c)
    for block, lane, row, part in form.places():
        d[row, part] = cells[block, lane, : part.stop - part.start].astype(f"u{c.itemsize}").view(sums)
    intrinsic = f"tcgen05.mma{'.sp' * form.is_sparse}.cta_group::1.kind::{form.kind}{form.scales}"
    conform.assert_conforms("matmul", a, b.T, c, out=d, target="sm_100", intrinsic=intrinsic, compare="bits", **extras)
    assert launch.evidence == ("assumed" if form.is_sparse and form.kind != "i8" else "published")


def numbered_cells() -> NDArray[np.uint32]:
    lane, column = np.indices((128, COLUMNS), np.uint32)
    return np.array([lane << 16 | column], np.uint32)


def registers(count: int) -> str:
    return "{" + ", ".join(f"r{i}" for i in range(count)) + "}"


# The lane and the column of thread 13's second and last registers, worked from ptxv's observations on a GB300.
@pytest.mark.parametrize(
    ("shape", "count", "second", "last"),
    [
        ("32x32b.x4", 4, (13, 1), (13, 3)),
        ("16x64b.x4", 4, (11, 2), (11, 6)),
        ("16x128b.x2", 4, (11, 1), (11, 5)),
        ("16x256b.x2", 8, (3, 3), (11, 11)),
        ("16x32bx2.x4", 4, (13, 1), (13, 3)),
    ],
)
def test_loads_and_stores_have_their_shapes(
    shape: str, count: int, second: tuple[int, int], last: tuple[int, int]
) -> None:
    cells, split = numbered_cells(), ", 4" * ("x2." in shape)
    line = f"""tcgen05.ld.sync.aligned.{shape}.b32 {registers(count)}, [base]{split}; tcgen05.wait::ld.sync.aligned;
        tcgen05.st.sync.aligned.32x32b.x{count}.b32 [base + 100], {registers(count)};
        tcgen05.st.sync.aligned.{shape}.b32 [base + 200]{split}, {registers(count)}; tcgen05.wait::st.sync.aligned;"""
    run(line, np.zeros(SHARED, np.uint8), cells)
    for warp in range(4):
        own = cells[0, 32 * warp :]
        assert [divmod(int(own[13, 100 + i]), 1 << 16) for i in (1, count - 1)] == [
            (32 * warp + lane, column) for lane, column in (second, last)
        ]
        assert (own[:16, 200:204] == own[:16, :4]).all()


def test_halves_are_packed_and_rows_are_reduced() -> None:
    cells = numbered_cells()
    line = """tcgen05.ld.sync.aligned.32x32b.x2.pack::16b.b32 {r0, r1}, [base + 6];
        tcgen05.ld.red.sync.aligned.32x32b.x4.max.u32 {r4, r5, r6, r7}, r2, [base + 20];
        tcgen05.ld.red.sync.aligned.16x32bx2.x2.min.abs.f32 {r4, r5}, r3, [base + 30], 8; tcgen05.wait::ld.sync.aligned;
        tcgen05.st.sync.aligned.32x32b.x4.b32 [base + 100], {r0, r1, r2, r3};
        tcgen05.st.sync.aligned.32x32b.x1.unpack::16b.b32 [base + 104], {r1}; tcgen05.wait::st.sync.aligned;"""
    run(line, np.zeros(SHARED, np.uint8), cells, sm=103)
    assert cells[0, 18, 100:106].tolist() == [0x70006, 0x90008, 18 << 16 | 23, 2 << 16 | 38, 8, 9]


@pytest.mark.parametrize(
    ("shape", "first_rows"),
    [
        ("128x256b", [0, 32, 64, 96]),
        ("128x128b", [0, 32, 64, 96]),
        ("64x128b.warpx2::02_13", [0, 32, 0, 32]),
        ("64x128b.warpx2::01_23", [0, 0, 32, 32]),
        ("32x128b.warpx4", [0, 0, 0, 0]),
    ],
)
def test_a_copy_gives_each_quarter_its_rows_in_both_blocks(shape: str, first_rows: list[int]) -> None:
    rows = np.random.default_rng(1).integers(0, 256, (2, 128, 32 if "256b" in shape else 16), np.uint8)
    shared, cells = np.zeros((2, SHARED), np.uint8), np.zeros((2, 128, COLUMNS), np.uint32)
    for image, own in zip(shared, rows, strict=True):
        place_rows(image, own)
    run(f"@issues tcgen05.cp.cta_group::2.{shape} [base], a;", shared, cells)
    expected = np.concatenate([rows[:, first : first + 32] for first in first_rows], axis=1)
    assert (cells.view(np.uint8) == np.pad(expected, [(0, 0), (0, 0), (0, 4 * COLUMNS - rows.shape[2])])).all()


def test_disabled_lanes_keep_their_sums_and_the_others_are_halved() -> None:
    shared, cells = np.ones(SHARED // 2, np.float16).view(np.uint8), np.full((1, 128, COLUMNS), 6, np.float32)
    negating = 0x8020010 | 1 << 13
    line = f"@issues tcgen05.mma.cta_group::1.kind::f16 [base], a, b, {negating}, {{2, 0, 0, 0x80000000}}, 1, 1;"
    launch = run(line, shared, cells.view(np.uint32))
    assert cells[0, [0, 1, 126, 127], 7].tolist() == [-13, 6, -13, 6]
    assert launch.uncertain


@pytest.mark.parametrize(
    ("line", "kind", "words"),
    [
        ("@issues tcgen05.mma.cta_group::1.kind::f16 [base], a, b, 0x2020010, 0;", "illegal", "an M or an N"),
        ("@issues tcgen05.mma.cta_group::1.kind::tf32 [base], a, b, 0x8020010, 0;", "illegal", "types that this kind"),
        ("@issues tcgen05.mma.cta_group::1.kind::f16 [base + 508], a, b, 0x8020010, 0;", "out_of_bounds", "508 to 515"),
        ("@issues tcgen05.mma.cta_group::2.kind::f16 [base], a, b, 0x10040010, 0;", "illegal", "even number of blocks"),
        ("@allocates tcgen05.alloc.cta_group::1.sync.aligned.shared::cta.b32 [tile], 48;", "illegal", "power of two"),
        ("@allocates tcgen05.alloc.cta_group::1.sync.aligned.shared::cta.b32 [tile], 32;", "deadlock", "tcgen05.alloc"),
    ],
)
def test_a_misuse_is_named(line: str, kind: str, words: str) -> None:
    with pytest.raises(conform.KernelFault, match=words) as raised:
        run(line, np.zeros(SHARED, np.uint8), numbered_cells())
    assert raised.value.kind == kind


def test_a_warp_finds_its_greatest_float_and_stores_bytes_transposed() -> None:
    """Lane i has the float 10 - i, or NaN in lane 3, and the bytes 4i to 4i + 3."""
    ptx = """.version 8.8 .target sm_100a .address_size 64
    .entry k(.param .u64 out) {
        .shared .align 16 .b8 rows[128]; .reg .pred p; .reg .b32 lane, x, y<3>; .reg .f32 f; .reg .b64 at;
        mov.u32 lane, %tid.x; ld.param.u64 at, [out]; mad.wide.u32 at, lane, 16, at;
        sub.s32 x, 10, lane; cvt.rn.f32.s32 f, x; setp.eq.u32 p, lane, 3; @p mov.b32 f, 0x7fc00000;
        redux.sync.max.f32 y0, f, -1; redux.sync.max.abs.f32 y1, f, -1; redux.sync.min.NaN.f32 y2, f, -1;
        mov.u32 x, rows; mad.lo.u32 x, lane, 16, x; mad.lo.u32 lane, lane, 0x04040404, 0x03020100;
        stmatrix.sync.aligned.m16n8.x1.trans.shared.b8 [x], {lane};
        bar.warp.sync -1; ld.shared.b32 x, [rows + 56]; st.global.v4.b32 [at], {y0, y1, y2, x};
    }"""
    out = np.zeros((32, 4), np.uint32)
    conform.launch(ptx, None, 1, 32, [out], target="B200")
    # Bytes 8 to 11 of row 3 are the last bytes of lanes 1, 5, 9 and 13.
    assert (out == [*np.array([10, 21], np.float32).view(np.uint32), 0x7FFFFFFF, 0x37271707]).all()
