"""The element types, and the special values of each."""

from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Type = np.dtype[Any]

# By gx's names.
TYPES: dict[str, Type] = {
    "bool": np.dtype(np.bool_),
    "int8": np.dtype(np.int8),
    "uint8": np.dtype(np.uint8),
    "int16": np.dtype(np.int16),
    "uint16": np.dtype(np.uint16),
    "int32": np.dtype(np.int32),
    "uint32": np.dtype(np.uint32),
    "int64": np.dtype(np.int64),
    "uint64": np.dtype(np.uint64),
    "fp8_e4m3": np.dtype(ml_dtypes.float8_e4m3fn),
    "fp8_e5m2": np.dtype(ml_dtypes.float8_e5m2),
    "float16": np.dtype(np.float16),
    "bfloat16": np.dtype(ml_dtypes.bfloat16),
    "float": np.dtype(np.float32),
    "double": np.dtype(np.float64),
    "complex<float>": np.dtype(np.complex64),
    "complex<double>": np.dtype(np.complex128),
}

# The first, the last and the count of each linspace.
SPANS = np.array(
    [
        [-1, 1, 21],
        [0, 1, 50],
        [0.1, 97.3, 1001],
        [5, -7, 9],
        [3, 3, 4],
        [2, 9, 1],
        [2, 9, 0],
        [0, 5e-324, 7],
        [-1.5e308, 1.5e308, 5],
    ]
)


def is_integral(kind: Type) -> bool:
    return kind.kind in "biu"


def is_small_float(kind: Type) -> bool:
    return not is_integral(kind) and kind.itemsize < 4


def is_fp8(kind: Type) -> bool:
    return is_small_float(kind) and kind.itemsize == 1


def limits(kind: Type) -> Any:  # noqa: ANN401
    return ml_dtypes.finfo(kind)


def special_reals(kind: Type, ordinary: list[float]) -> Array:
    bounds = limits(kind)
    edges = [0, bounds.smallest_subnormal, bounds.tiny, bounds.max, np.sqrt(float(bounds.max)) * 2]
    # A conversion to fp8 saturates, so no infinity could reach gx through a file of floats.
    sizes = np.array(edges + ordinary + ([] if is_fp8(kind) else [np.inf]), np.float64)
    sizes = sizes[(sizes <= float(bounds.max)) | np.isinf(sizes)]
    return np.concatenate([sizes, -sizes, [np.nan]]).astype(kind)


def special_values(kind: Type) -> Array:
    if kind.kind == "b":
        return np.array([False, True])
    if is_integral(kind):
        low, high = int(np.iinfo(kind).min), int(np.iinfo(kind).max)
        wanted = [low, low + 1, -100, -7, -2, -1, 0, 1, 2, 3, 7, 63, 100, 2**24 + 1, 2**53 + 1]
        return np.array([n for n in wanted if low <= n < high - 1] + [high - 1, high], kind)
    if kind.kind != "c":
        near_one = 1 - float(limits(kind).eps)
        ordinary = [1e-10, 0.1, 0.5, near_one, 1, 1.5, 2, 2.5, 3, np.pi, 12, 88.5, 100, 709.5, 1e9]
        return special_reals(kind, ordinary)
    part = np.dtype(kind.char.lower())
    parts = special_reals(part, [1e-10, 0.6, 0.8, 1, 2, 30, np.log(float(limits(part).max)) + 0.5])
    values = np.empty((parts.size, parts.size), kind)
    values.real, values.imag = parts[:, None], parts
    return values.ravel()


def operands(kind: Type, rng: np.random.Generator) -> Array:
    """Three rows. The first two have every pair of special values, or for complex a sample."""
    values = special_values(kind)
    partners = values if kind.kind != "c" else rng.choice(values, 40)
    if kind.kind == "c":
        partners[:8] = [0, 1, 2, 3, -1, -2, 0.5, 1j]
    first, second = np.repeat(values, partners.size), np.tile(partners, values.size)
    return np.stack([first, second, rng.permutation(first)])


def long_rows(kind: Type, rng: np.random.Generator) -> Array:
    """Rows of ordinary values, each with a special value in one place, or in two."""
    values = special_values(kind)
    ordinary = rng.uniform(0.75, 1.25, (2 * values.size, 300))
    rows = (ordinary * 2 if is_integral(kind) else ordinary).astype(kind)
    for number, row in enumerate(rows):
        row[rng.choice(row.size, 1 + number % 2, replace=False)] = values[number // 2]
    return rows
