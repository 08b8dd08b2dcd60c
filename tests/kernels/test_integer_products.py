"""mma.sync of 4-bit integers and of single bits, against numpy on the layouts of the PTX manual."""

import numpy as np
import pytest
from numpy.typing import NDArray

import conform

Numbers = NDArray[np.int64]
# Each lane has 16 words: up to four each of A, B and the sums, and then its metadata.
A, B, SUMS, METADATA = 0, 4, 8, 12
FRAME = """.version 8.5
.target sm_80
.address_size 64
.entry k(.param .u64 words) {{
.reg .b32 lane, r<13>; .reg .b64 at;
mov.u32 lane, %laneid; ld.param.u64 at, [words]; mad.wide.u32 at, lane, 64, at;
{loads}
{line};
st.global.v4.b32 [at+32], {{r8, r9, r10, r11}};
ret; }}
"""


def pack(rows: Numbers, bits: int) -> Numbers:
    """Quad g has rows g and g + 8, a word in each lane. Registers go through the rows first, and then along K."""
    fields = rows.reshape(len(rows), -1, 32 // bits) % 2**bits
    words = (fields << np.arange(0, 32, bits)).sum(-1)
    return np.asarray(words.reshape(-1, 8, words.shape[1] // 4, 4).transpose(1, 3, 2, 0).reshape(32, -1))


def multiply(mnemonic: str, bits: int, a: Numbers, b: Numbers, c: int, metadata: int | None = None) -> Numbers:
    """`b` is [N, K]. Every sum starts as `c`, and every lane has the same metadata."""
    words = np.zeros((32, 16), np.uint32)
    of_a, of_b, sums = pack(a, bits), pack(b, bits), len(a) // 4
    words[:, A : A + of_a.shape[1]], words[:, B : B + of_b.shape[1]] = of_a, of_b
    words[:, SUMS : SUMS + sums], words[:, METADATA] = c % 2**32, metadata or 0
    spans = (SUMS, sums), (A, of_a.shape[1]), (B, of_b.shape[1]), (SUMS, sums)
    operands = ["{" + ", ".join(f"r{first + i}" for i in range(count)) + "}" for first, count in spans]
    operands += [] if metadata is None else [f"{{r{METADATA}}}", "0"]
    loads = " ".join(f"ld.global.b32 r{i}, [at+{4 * i}];" for i in range(METADATA + 1))
    conform.launch(FRAME.format(loads=loads, line=f"{mnemonic} {', '.join(operands)}"), "k", 1, 32, [words])
    held = words[:, SUMS : SUMS + sums].view(np.int32).astype(np.int64)
    return held.reshape(8, 4, -1, 2).transpose(2, 0, 1, 3).reshape(-1, 8)


def numbers(name: str, rows: int, depth: int) -> Numbers:
    low, end = {"s4": (-8, 8), "u4": (0, 16), "b1": (0, 2)}[name]
    return np.random.default_rng([rows, depth, end]).integers(low, end, (rows, depth))


@pytest.mark.parametrize(("m", "k"), [(8, 32), (16, 32), (16, 64)])
@pytest.mark.parametrize(("left", "right"), [("s4", "s4"), ("s4", "u4"), ("u4", "s4"), ("u4", "u4")])
def test_nibbles(m: int, k: int, left: str, right: str) -> None:
    a, b = numbers(left, m, k), numbers(right, 8, k)[::-1]
    assert (multiply(f"mma.sync.aligned.m{m}n8k{k}.row.col.s32.{left}.{right}.s32", 4, a, b, -5) == a @ b.T - 5).all()


def test_a_sum_wraps_unless_it_saturates() -> None:
    a, b, c = numbers("s4", 16, 64), numbers("s4", 8, 64), 2**31 - 1
    mnemonic = "mma.sync.aligned.m16n8k64.row.col{}.s32.s4.s4.s32"
    assert (multiply(mnemonic.format(""), 4, a, b, c) == (a @ b.T + c).astype(np.int32)).all()
    assert (multiply(mnemonic.format(".satfinite"), 4, a, b, c) == np.minimum(a @ b.T + c, c)).all()


@pytest.mark.parametrize(("m", "k"), [(8, 128), (16, 128), (16, 256)])
@pytest.mark.parametrize("operation", ["and", "xor"])
def test_bits(m: int, k: int, operation: str) -> None:
    a, b = numbers("b1", m, k), numbers("b1", 8, k)[::-1]
    counts = getattr(np, f"bitwise_{operation}")(a[:, None], b).sum(-1)
    assert (multiply(f"mma.sync.aligned.m{m}n8k{k}.row.col.s32.b1.b1.s32.{operation}.popc", 1, a, b, 0) == counts).all()


@pytest.mark.parametrize("k", [64, 128])
def test_a_sparse_row_keeps_two_of_each_four_pairs(k: int) -> None:
    a, b = numbers("s4", 16, k // 2), numbers("s4", 8, k)
    second_and_last = b.reshape(8, -1, 4, 2)[:, :, [1, 3]].reshape(8, -1)
    mnemonic = f"mma.sp::ordered_metadata.sync.aligned.m16n8k{k}.row.col.s32.s4.s4.s32"
    assert (multiply(mnemonic, 4, a, b, 0, 0xDDDDDDDD) == a @ second_and_last.T).all()


def test_invalid_metadata_is_borne_only_for_zeros() -> None:
    a, b = np.zeros((16, 64), np.int64), numbers("s4", 8, 128)
    mnemonic = "mma.sp::ordered_metadata.sync.aligned.m16n8k128.row.col.s32.s4.s4.s32"
    assert (multiply(mnemonic, 4, a, b, 7, 0) == 7).all()
    a[9, 35] = 1
    with pytest.raises(conform.KernelFault, match="its metadata is 0"):
        multiply(mnemonic, 4, a, b, 7, 0)
