"""What NumPy and SciPy give for each of gx's names, and where gx differs on purpose."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from inputs import Array, Type, is_fp8, is_integral, is_small_float, limits
from scipy import special

DIFFERENCES = (Path(__file__).parent / "../../docs/from-other-libraries.md").read_text()


def on_purpose(words: str) -> None:
    """A difference is allowed only while the manual's table has it."""
    assert words in DIFFERENCES, f"docs/from-other-libraries.md does not say: {words}"


@dataclass
class Rule:
    function: Callable[..., Array]
    arity: int = 1
    ulps: float = 0
    # Whether the error of a complex result is measured by its length, and not part by part.
    normwise: bool = False
    # Where a zero may have either sign: NumPy's own differs from one processor to the next.
    either_zero: bool = False


def in_double(function: Callable[..., Array]) -> Callable[..., Array]:
    """SciPy has no long double."""
    return lambda x, **options: function(x.astype(float) if x.itemsize > 8 else x, **options)


def power(base: Array, exponent: Array) -> Array:
    if not is_integral(base.dtype):
        return np.power(base, exponent)
    on_purpose("An integer to a negative power is truncated")
    inverse = np.where(np.abs(base) == 1, np.power(base, exponent & 1), 0)
    return np.where(exponent < 0, inverse, np.power(base, np.maximum(exponent, 0)))


def gelu(x: Array) -> Array:
    return np.asarray(x * special.ndtr(x))


def gelu_tanh(x: Array) -> Array:
    cubic = np.sqrt(8 / np.pi).astype(x.dtype) * (x + 0.044715 * x**3)
    return np.asarray(x * special.expit(cubic))


def a_tenth_for(x: Array) -> object:
    """NumPy rounds a Python float to the array's type, but ml_dtypes does not."""
    return x.dtype.type(0.1) if is_small_float(x.dtype) else 0.1


def rounding(function: Callable[..., Array]) -> Rule:
    return Rule(lambda x: x if is_integral(x.dtype) else function(x))


def library(function: Callable[..., Array], arity: int = 1) -> Rule:
    """CUDA documents at most 4 ulp for its real functions. A complex one takes several."""
    return Rule(function, arity, ulps=6)


def near_zero(function: Callable[..., Array]) -> Rule:
    """The real part of a complex result may cancel."""
    return Rule(function, ulps=6, normwise=True)


def expm1(x: Array) -> Array:
    """NumPy's complex one lacks the standard's values at infinity."""
    return np.where(np.isfinite(x), np.expm1(x), np.exp(x) - 1)


def log1p(x: Array) -> Array:
    """NumPy's complex one rounds 1 + x."""
    if x.dtype.kind != "c":
        return np.log1p(x)
    return np.where(np.abs(x) < 1e-5, x * (1 - x / 2 + x * x / 3), np.log1p(x))


# fmt: off
FUNCTIONS: dict[str, Rule] = {
    "add": Rule(np.add, 2), "subtract": Rule(np.subtract, 2), "negate": Rule(np.negative),
    "mul": Rule(np.multiply, 2, normwise=True), "square": Rule(lambda x: x * x, normwise=True),
    "divide": Rule(np.divide, 2, normwise=True),
    "fma": Rule(lambda a, b, c: a * b + c, 3, ulps=1, normwise=True),
    "mod": Rule(np.mod, 2), "pow": Rule(power, 2, ulps=6, normwise=True),
    "maximum": Rule(np.maximum, 2, either_zero=True),
    "minimum": Rule(np.minimum, 2, either_zero=True),
    "clamp": Rule(np.clip, 3, either_zero=True), "where": Rule(np.where, 3),
    "relu": Rule(lambda x: np.maximum(x, x.dtype.type(0)), either_zero=True),
    "abs": Rule(np.abs, ulps=2), "sign": Rule(np.sign, ulps=3),
    "real": Rule(np.real), "imag": Rule(np.imag),
    "conj": Rule(lambda x: x if x.dtype.kind == "b" else np.conj(x)),
    "floor": rounding(np.floor), "ceil": rounding(np.ceil), "trunc": rounding(np.trunc),
    "round": rounding(np.rint),
    "isnan": Rule(np.isnan), "isinf": Rule(np.isinf), "isfinite": Rule(np.isfinite),
    "equal": Rule(np.equal, 2), "not_equal": Rule(np.not_equal, 2),
    "less": Rule(np.less, 2), "less_equal": Rule(np.less_equal, 2),
    "greater": Rule(np.greater, 2), "greater_equal": Rule(np.greater_equal, 2),
    "logical_and": Rule(np.logical_and, 2), "logical_or": Rule(np.logical_or, 2),
    "logical_not": Rule(np.logical_not), "logical_xor": Rule(np.logical_xor, 2),
    "bitwise_and": Rule(np.bitwise_and, 2), "bitwise_or": Rule(np.bitwise_or, 2),
    "bitwise_xor": Rule(np.bitwise_xor, 2), "bitwise_not": Rule(np.invert),
    "shift_left": Rule(np.left_shift, 2), "shift_right": Rule(np.right_shift, 2),
    "floor_divide": Rule(np.floor_divide, 2), "reciprocal": Rule(lambda x: 1 / x, normwise=True),
    "signbit": Rule(np.signbit), "copysign": Rule(np.copysign, 2),
    "nextafter": Rule(np.nextafter, 2), "logaddexp": library(np.logaddexp, 2),
    "sqrt": library(np.sqrt), "cbrt": library(np.cbrt), "hypot": library(np.hypot, 2),
    "rsqrt": Rule(lambda x: 1 / np.sqrt(x), ulps=6, normwise=True),
    "exp": library(np.exp), "exp2": library(np.exp2), "expm1": near_zero(expm1),
    "log": library(np.log), "log2": library(np.log2), "log10": library(np.log10),
    "log1p": near_zero(log1p),
    "erf": library(in_double(special.erf)), "erfc": library(in_double(special.erfc)),
    "sin": library(np.sin), "cos": library(np.cos), "tan": library(np.tan),
    "asin": library(np.arcsin), "acos": library(np.arccos), "atan": library(np.arctan),
    "atan2": library(np.arctan2, 2),
    "sinh": library(np.sinh), "cosh": library(np.cosh), "tanh": library(np.tanh),
    "asinh": library(np.arcsinh), "acosh": library(np.arccosh), "atanh": library(np.arctanh),
    "sigmoid": library(special.expit), "silu": library(lambda x: x * special.expit(x)),
    "gelu": Rule(in_double(gelu), ulps=6, either_zero=True), "gelu_tanh": library(gelu_tanh),
}

# NumPy takes these with the tensor's own type, whatever gx computes in.
WITH_SCALARS: dict[str, Rule] = {
    "times_a_tenth": Rule(lambda x: x * 0.1, ulps=1, normwise=True),
    "plus_one": Rule(lambda x: x + 1),
    "equal_to_a_tenth": Rule(lambda x: x == a_tenth_for(x)),
    "at_most_a_tenth": Rule(lambda x: x <= a_tenth_for(x)),
    "below_a_large_integer": Rule(lambda x: (x.astype(float) if x.itemsize < 4 else x) < 5 * 10**9),
}

# The tolerances are for rows of 300.
REDUCTIONS: dict[str, Rule] = {
    "sum": Rule(np.sum, ulps=20, either_zero=True),
    "cumsum": Rule(np.cumsum, ulps=150, either_zero=True),
    "mean": Rule(np.mean, ulps=20, normwise=True, either_zero=True),
    "prod": Rule(np.prod, ulps=150, normwise=True),
    "variance": Rule(np.var, ulps=50), "stddev": Rule(np.std, ulps=50),
    "norm": Rule(np.linalg.norm, ulps=20),
    "min": Rule(np.min, either_zero=True), "max": Rule(np.max, either_zero=True),
    "argmin": Rule(np.argmin), "argmax": Rule(np.argmax),
    "any_of": Rule(np.any), "all_of": Rule(np.all),
    "logsumexp": Rule(special.logsumexp, ulps=20, either_zero=True),
    "softmax": Rule(special.softmax, ulps=50),
    "log_softmax": Rule(special.log_softmax, ulps=20, either_zero=True),
}
# fmt: on


def converted(values: Array, kind: Type) -> Array:
    """NumPy's astype, and gx's rules where that is undefined."""
    if values.dtype.kind == "c" and kind.kind not in "cb":
        values = values.real
    if is_small_float(values.dtype):
        values = values.astype(np.float32)
    if kind.kind in "iu" and not is_integral(values.dtype):
        on_purpose("A cast from real to integer saturates")
        whole = np.nan_to_num(values.astype(np.longdouble), nan=0)
        return np.asarray(np.clip(whole, np.iinfo(kind).min, np.iinfo(kind).max).astype(kind))
    if is_small_float(kind):
        values = values.astype(np.float64)
    if is_fp8(kind):
        on_purpose("A cast to fp8 saturates")
        values = np.clip(values, -float(limits(kind).max), float(limits(kind).max))
    return values.astype(kind)


def promoted(a: Type, b: Type) -> Type:
    """The type of a + b."""
    if a == b:
        return a
    if is_integral(a) != is_integral(b):
        on_purpose("Integers take the type of the floats beside them")
        return b if is_integral(a) else a
    if {a, b} == {np.dtype(np.int8), np.dtype(np.uint8)}:
        on_purpose("`int8_t` with `uint8_t` is `int32_t`")
        return np.dtype(np.int32)
    if is_small_float(a) or is_small_float(b):  # NumPy has only one of these.
        return np.dtype(np.float32) if a.itemsize == b.itemsize else max(a, b, key=size_of)
    return np.result_type(a, b)


def size_of(kind: Type) -> int:
    return kind.itemsize
