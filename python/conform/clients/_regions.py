"""Translates a region, which conform has already checked, into MLIR's arith and math operations."""

from __future__ import annotations

import re
from collections.abc import Mapping
from fractions import Fraction
from math import frexp, inf

import ml_dtypes
import numpy as np

from conform.clients._mlir import DType, Function, Value, names

_TRUTH = np.dtype(bool)
_TOKEN = re.compile(r"0x[\da-f.]+(?:p[-+]?\d+)?|[\d.]+(?:e[-+]?\d+)?|\w+|\|\||&&|<<|>>|[=!<>]=|\S", re.IGNORECASE)
_LOOSEST_FIRST = ("||", "&&", "|", "^", "&", "== !=", "< <= > >=", "<< >>", "+ -", "* / %")

# For floats, signed and unsigned integers.
_ARITHMETIC = {
    "+": ("addf", "addi", "addi"),
    "-": ("subf", "subi", "subi"),
    "*": ("mulf", "muli", "muli"),
    "/": ("divf", "divsi", "divui"),
    "%": ("", "remsi", "remui"),
    "&": ("", "andi", "andi"),
    "|": ("", "ori", "ori"),
    "^": ("", "xori", "xori"),
    "<<": ("", "shli", "shli"),
    ">>": ("", "shrsi", "shrui"),
    "min": ("minimumf", "minsi", "minui"),
    "max": ("maximumf", "maxsi", "maxui"),
}
_COMPARISONS = {
    "==": ("cmpf oeq,", "cmpi eq,", "cmpi eq,"),
    "!=": ("cmpf une,", "cmpi ne,", "cmpi ne,"),
    "<": ("cmpf olt,", "cmpi slt,", "cmpi ult,"),
    "<=": ("cmpf ole,", "cmpi sle,", "cmpi ule,"),
    ">": ("cmpf ogt,", "cmpi sgt,", "cmpi ugt,"),
    ">=": ("cmpf oge,", "cmpi sge,", "cmpi uge,"),
}
_FLOAT, _SIGNED, _UNSIGNED = range(3)


def emit_region(function: Function, text: str, variables: Mapping[str, Value]) -> Value:
    """Numbers take the dtype of the variables."""
    return _Translator(function, text, variables).conditional()


def _kind(dtype: DType) -> int:
    return {"i": _SIGNED, "u": _UNSIGNED, "b": _UNSIGNED}.get(dtype.kind, _FLOAT)


def _read_number(text: str, dtype: DType) -> float:
    """Rounds once, where going through f64 or f32 would round twice."""
    if "x" in text.lower():
        whole, _, rest = text.lower().replace("0x", "").partition(".")
        digits, _, exponent = (whole + rest).partition("p")
        places = len(rest.partition("p")[0])
        exact = int(digits, 16) * Fraction(2) ** (int(exponent or 0) - 4 * places)
    else:
        exact = Fraction(text)
    if _kind(dtype) != _FLOAT:
        return int(exact)
    limits = ml_dtypes.finfo(dtype)
    largest = Fraction(float(limits.max))
    quantum = Fraction(2) ** (max(frexp(min(abs(exact), largest))[1] - 1, limits.minexp) - limits.nmant)
    magnitude = round(abs(exact) / quantum) * quantum
    return (float(magnitude) if magnitude <= largest else inf) * (-1 if text[0] == "-" else 1)


class _Translator:
    def __init__(self, function: Function, text: str, variables: Mapping[str, Value]) -> None:
        self._function = function
        self._variables = variables
        self._dtype = next(iter(variables.values())).dtype
        self._tokens: list[str] = ["", *reversed(_TOKEN.findall(text))]

    def conditional(self) -> Value:
        condition = self._infix(0)
        if self._tokens[-1] != "?":
            return condition
        return self._select(condition, self._after("?"), self._after(":"))

    def _expect(self, token: str) -> None:
        if (found := self._tokens.pop()) != token:
            raise ValueError(f"expected '{token}' in a region, not '{found}'")

    def _after(self, token: str) -> Value:
        self._expect(token)
        return self.conditional()

    def _infix(self, level: int) -> Value:
        if level == len(_LOOSEST_FIRST):
            return self._unary()
        left = self._infix(level + 1)
        while self._tokens[-1] in _LOOSEST_FIRST[level].split():
            left = self._binary(self._tokens.pop(), left, self._infix(level + 1))
        return left

    def _unary(self) -> Value:
        token = self._tokens.pop()
        if token == "-" and self._tokens[-1][0] in "0123456789.":
            token += self._tokens.pop()  # So that the lowest integer can be written.
        if token == "+":
            return self._unary()
        if token in ("-", "!", "~"):
            return self._apply(token, self._unary())
        if token == "(":
            inner = self.conditional()
            self._expect(")")
            return inner
        if self._tokens[-1] == "(":
            first = self._after("(")
            result = self._binary(token, first, self._after(",")) if token in _ARITHMETIC else self._apply(token, first)
            self._expect(")")
            return result
        if token in self._variables:
            return self._variables[token]
        if token.lower() in ("true", "false"):
            return self._function.constant(token.lower() == "true", _TRUTH)
        number = float(token) if token.isalpha() else _read_number(token, self._dtype)
        return self._function.constant(number, self._dtype)

    def _emit(self, operation: str, *operands: Value) -> Value:
        dtype = _TRUTH if "cmp" in operation else operands[-1].dtype
        return self._function.scalar(dtype, f"{operation} {names(operands)} : {operands[-1].type}")

    def _select(self, condition: Value, chosen: Value, other: Value) -> Value:
        return self._emit("arith.select", condition, chosen, other)

    def _apply(self, name: str, x: Value) -> Value:
        if name == "isnan":
            return self._binary("!=", x, x)
        if _kind(x.dtype) == _FLOAT:
            return self._emit(
                {"-": "arith.negf", "abs": "math.absf", "tanh": "math.tanh", "exp2": "math.exp2"}[name], x
            )
        if name == "abs":
            return self._emit("math.absi", x) if _kind(x.dtype) == _SIGNED else x
        if name == "-":
            return self._binary("-", self._function.constant(0, x.dtype), x)
        return self._binary("^", x, self._function.constant((~np.zeros((), x.dtype)).item(), x.dtype))

    def _binary(self, name: str, a: Value, b: Value) -> Value:
        kind = _kind(a.dtype)
        # Unlike `andi` and `ori`, a select drops the poison of a shift that the region steps round.
        if name in ("&&", "||"):
            return self._select(a, b, a) if name == "&&" else self._select(a, a, b)
        if name in ("/", "%") and kind != _FLOAT:
            b = self._harmless_divisor(a, b)
        result = self._emit("arith." + (_ARITHMETIC | _COMPARISONS)[name][kind], a, b)
        if name in ("min", "max") and kind == _FLOAT:
            # `minimumf` spreads NaN, and `minnumf` may give either zero.
            return self._select(self._apply("isnan", a), b, self._select(self._apply("isnan", b), a, result))
        return result

    def _harmless_divisor(self, a: Value, b: Value) -> Value:
        """MLIR evaluates every branch, and leaves a division by zero and an overflowing one undefined."""

        def equals(x: Value, number: int) -> Value:
            return self._binary("==", x, self._function.constant(number, x.dtype))

        undefined = equals(b, 0)
        if _kind(b.dtype) == _SIGNED:
            overflows = self._binary("&&", equals(b, -1), equals(a, np.iinfo(a.dtype).min))
            undefined = self._binary("||", undefined, overflows)
        return self._select(undefined, self._function.constant(1, b.dtype), b)
