"""A second model of attention's recipes, written from docs/recipes.md. It shares no code with the interpreter.

It is for the target `ieee`, f16 inputs and `exp2: exact`. Every value is an exact fraction until `f32` rounds it.
"""

from decimal import Decimal, getcontext
from fractions import Fraction
from math import floor, log2

Row = list[Fraction]
getcontext().prec = 50
LOG2E = Fraction(1 / Decimal(2).ln())


def rounded(x: Fraction, precision: int, min_exponent: int) -> Fraction:
    """To nearest even, which is what Python's round does."""
    if not x:
        return x
    exponent = floor(log2(abs(x)))
    exponent -= Fraction(2) ** exponent > abs(x)
    step = Fraction(2) ** (max(exponent, min_exponent) - precision + 1)
    return round(x / step) * step


def f32(x: Fraction) -> Fraction:
    return rounded(x, 24, -126)


def f16(x: Fraction) -> Fraction:
    return rounded(x, 11, -14)


def exp2(x: Fraction) -> Fraction:
    return f32(Fraction(Decimal(2) ** (Decimal(x.numerator) / x.denominator)))


def dot(a: Row, b: Row, c: Fraction = Fraction(0)) -> Fraction:
    for x, y in zip(a, b, strict=True):
        c = f32(c + f32(x * y))
    return c


def weigh_values(output: Row, rescale: Fraction, weights: Row, values: list[Row]) -> Row:
    narrow = [f16(weight) for weight in weights]
    return [dot(narrow, [row[n] for row in values], f32(old * rescale)) for n, old in enumerate(output)]


def iree(query: Row, keys: list[Row], values: list[Row], scale: Fraction, tiles: list[slice]) -> Row:
    c = f16(f32(f32(scale) * f32(LOG2E)))
    query = [f16(f32(c * q)) for q in query]
    top: Fraction | None = None
    total, output = Fraction(0), [Fraction(0)] * len(values[0])
    for tile in tiles:
        scores = [dot(query, key) for key in keys[tile]]
        old, top = top, max(scores if top is None else [top, *scores])
        rescale = Fraction(0) if old is None else exp2(f32(old - top))
        weights = [exp2(f32(score - top)) for score in scores]
        total = f32(total * rescale)
        for weight in weights:
            total = f32(total + weight)
        output = weigh_values(output, rescale, weights, values[tile])
    return [f32(f32(1 / total) * x) for x in output]


def flash2(query: Row, keys: list[Row], values: list[Row], scale: Fraction, tiles: list[slice], fused: bool) -> Row:
    c = f32(f32(scale) * LOG2E)
    top: Fraction | None = None
    sums, output = [Fraction(0)] * 4, [Fraction(0)] * len(values[0])
    for tile in reversed(tiles):
        scores = [dot(query, key) for key in keys[tile]]
        old, top = top, max(scores if top is None else [top, *scores])
        rescale = Fraction(0) if old is None else exp2(f32(f32(old - top) * c))
        weights = [exp2(f32((score * c if fused else f32(score * c)) - f32(top * c))) for score in scores]
        for lane in range(4):
            first, *rest = [weight for column, weight in enumerate(weights) if column % 8 // 2 == lane]
            sums[lane] = f32(sums[lane] * rescale + first)
            for weight in rest:
                sums[lane] = f32(sums[lane] + weight)
        output = weigh_values(output, rescale, weights, values[tile])
    total = f32(f32(sums[0] + sums[2]) + f32(sums[1] + sums[3]))
    return [f32(f32(1 / total) * x) for x in output]
