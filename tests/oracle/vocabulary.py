"""Compares gx's vocabulary with NumPy and SciPy on seeded random shapes, axes and values.

usage: vocabulary.py VOCABULARY_SUBJECT [TRIALS [SEED]]
"""

import subprocess
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import safetensors.numpy
from inputs import Array
from numpy import fft, linalg
from rules import on_purpose
from scipy import signal

TYPES = ["int16", "float16", "float64", "complex64"]


def draw_contraction(rng: np.random.Generator) -> tuple[str, list[list[int]]]:
    """Subscripts with a result of rank 3, and the shapes of all but the last operand."""
    while True:
        letters = list("abcAB") + list("xy"[: rng.integers(3)])
        sizes = dict(zip(letters, rng.choice([1, 2, 3, 3, 4, 5, 9, 17], len(letters)), strict=True))
        terms = ["".join(rng.choice(letters, n, replace=rng.random() < 0.2)) for n in (4, 3, 2)]
        shapes = [[int(sizes[letter]) for letter in term] for term in terms]
        terms.append(terms[2][1])  # the first row of the matrix
        if rng.random() < 0.2:
            shapes[1][0] = 1
        result = "".join(rng.permutation(letters)[:3])
        if rng.random() < 0.3:
            hidden = rng.choice(letters)
            *terms, result = (each.replace(hidden, "...") for each in (*terms, result))
        text = ",".join(terms) + (f" -> {result}" if rng.random() < 0.5 else "")
        with suppress(ValueError):
            if np.einsum(text, *map(np.zeros, shapes), np.zeros(shapes[2][1])).ndim == 3:
                return text, shapes


def draw(rng: np.random.Generator, kind: str) -> dict[str, Array]:
    """Small whole numbers, so that there are ties, and in some trials special values."""
    has_specials = kind.startswith("float") and rng.random() < 0.4

    def values(*shape: int, plain: bool = False) -> Array:
        drawn = rng.integers(-4, 5, shape) + 1j * rng.integers(-2, 3, shape)
        drawn = np.array(drawn if kind == "complex64" else drawn.real).astype(kind)
        if has_specials and not plain:
            special = rng.choice([np.nan, np.inf, -np.inf, -0.0], shape).astype(kind)
            drawn = np.where(rng.random(shape) < 0.1, special, drawn)
        return np.asfortranarray(drawn) if rng.random() < 0.3 else drawn

    def extents(count: int, least: int = 0) -> list[int]:
        return [
            max(int(n), least) for n in rng.choice([0, 1, 1, 2, 2, 3, 4, 5, 5, 8, 11, 19], count)
        ]

    def normal(*shape: int) -> Array:
        drawn = rng.normal(size=shape) + 1j * rng.normal(size=shape)
        return np.array(drawn if kind == "complex64" else drawn.real)

    shape, axis = extents(3), int(rng.integers(-3, 3))
    length, count = shape[axis], extents(1)[0]
    along = [count if i == axis % 3 else n for i, n in enumerate(shape)]
    order, knots = extents(1)[0], extents(1)[0]
    batch = extents(1, 1)[0] % 4
    # Well conditioned, and in need of pivoting.
    squares = normal(2, batch, order, order) / (order + 1) + 2 * rng.permutation(np.eye(order))
    subscripts, factors = draw_contraction(rng)
    matrices = {
        "squares": squares,
        "sides": normal(batch, order, extents(1)[0]),
        "oblong": normal(batch, *extents(2)),
    }
    return {name: x.astype(kind) for name, x in matrices.items()} | {
        name: np.asarray(value)
        for name, value in {
            "a": values(*shape),
            "b": values(*shape),
            "m": values(*extents(2), plain=True),
            "triples": values(*shape[:2], 3),
            "triple": values(3),
            "signal": values(*shape, plain=True),
            "kernel": values(*rng.integers(1, 5, 3), plain=True),
            "slices": values(*along),
            "weights": values(count),
            "ascending": np.sort(values(extents(1)[0] * 3)),
            "known_x": np.sort(rng.choice(np.arange(-5, 5, 0.5), knots, replace=False)),
            "known_y": rng.normal(size=knots),
            "counts": rng.integers(0, 4, length),
            "places": rng.integers(0, max(length, 1), count),
            "table": rng.integers(0, max(length, 1), extents(2)),
            "picks": rng.integers(0, max(length, 1), along),
            "subscripts": np.frombuffer(subscripts.encode(), np.uint8),
            **{f"factor_{len(each)}": values(*each, plain=True) for each in factors},
            "points": rng.choice([1, 2, 3, 6, 7, 16, 41, 82]),
            "axis": axis,
            "k": rng.integers(0, 4),
            "order": rng.choice([0, 1, 2, 3, -1, -2, 0.5, np.inf, -np.inf]),
            "fraction": rng.choice([0, 0.25, 0.5, 0.9, 1]),
            "as_formula": rng.integers(2),
        }.items()
    }


def refuse_if(condition: bool) -> None:
    if condition:
        raise ValueError


def recurrence(t: SimpleNamespace) -> Array:
    a, b = (np.moveaxis(x, t.axis, 0) for x in (np.where(np.isinf(t.a), 2, t.a) / 8, t.b))
    y = b.astype(a.dtype)
    for i in range(len(y)):
        y[i] += a[i] * (y[i - 1] if i > 0 else 0)
    return np.moveaxis(y, 0, t.axis)


def scattered(t: SimpleNamespace, combine: Callable[[Array, Array], Array]) -> Array:
    refuse_if(t.a.shape[t.axis] == 0 and t.places.size > 0)
    target = np.moveaxis(t.a, t.axis, 0).copy()
    for place, piece in zip(t.places, np.moveaxis(t.slices, t.axis, 0), strict=True):
        target[place] = combine(target[place], piece)
    return np.moveaxis(target, 0, t.axis)


def bincount(t: SimpleNamespace) -> Array:
    sums = np.zeros(t.a.shape[t.axis], np.sum(t.weights).dtype)
    np.add.at(sums, t.places, t.weights)
    return sums


def best(t: SimpleNamespace, keys: Array) -> Array:
    refuse_if(t.k > t.a.shape[t.axis])
    return np.take(np.argsort(keys, t.axis, stable=True), np.arange(t.k), t.axis)


def quantile(values: Array, fraction: float, axes: tuple[int, ...], keepdims: bool) -> Array:
    on_purpose("Beside an infinity, `quantile` gives that infinity")
    on_purpose("`median` and `quantile` of no elements throw")
    count = int(np.prod([values.shape[i] for i in axes]))
    refuse_if(count == 0)
    kept = [1 if i in axes else n for i, n in enumerate(values.shape)]
    lines = np.moveaxis(values, axes, range(len(axes))).reshape(count, int(np.prod(kept)))
    lines = np.sort(lines.astype(float), 0)
    low, weight = divmod(fraction * (count - 1), 1)
    found = lines[int(low)] * (1 - weight) + (lines[int(low) + 1] * weight if weight else 0)
    found = np.where(np.isnan(lines[-1]), np.nan, found).reshape(kept)
    if values.size > 0 and np.isfinite(values).all():
        assert np.allclose(found, np.quantile(values, fraction, axes, keepdims=True))
    return found if keepdims else found.squeeze(axes)


def pad(t: SimpleNamespace, mode: str) -> Array:
    options = {"constant_values": 7} if mode == "constant" else {}
    return np.pad(t.a, [(0, t.k), (2 * t.k, 1), (1, 0)], mode, **options)


def convolve(t: SimpleNamespace, mode: str) -> Array:
    refuse_if(t.signal.size == 0)
    return signal.convolve(t.signal, t.kernel, mode, "direct")


def cov(t: SimpleNamespace) -> Array:
    return np.cov(t.m).reshape(len(t.m), len(t.m)) + np.zeros((), t.m.dtype)


def taken(t: SimpleNamespace, indices: Array, take: Callable[..., Array]) -> Array:
    refuse_if(t.a.shape[t.axis] == 0 and indices.size > 0)
    return take(t.a, indices, t.axis)


def single(matrices: Array) -> Array:
    return matrices[0, 0]


def positive(t: SimpleNamespace) -> Array:
    return t.squares @ t.squares.conj().mT


def einsum(t: SimpleNamespace) -> Array:
    wide = np.result_type(t.factor_2, np.int64)
    factors = (x.astype(wide) for x in (t.factor_4, t.factor_3, t.factor_2, t.factor_2[0]))
    return np.einsum(t.subscripts.tobytes().decode(), *factors)


def scaled(t: SimpleNamespace) -> str:
    return ["backward", "ortho", "forward"][t.k % 3]


def filled(x: Array, axis: int = -1) -> Array:
    """NumPy's irfft reads an element of an empty axis."""
    return np.pad(x, [(0, int(i == axis % 3)) for i in range(3)])


def two_axes(t: SimpleNamespace) -> tuple[int, int]:
    refuse_if(t.axis % 3 == 1)
    return t.axis, 1


windows = np.lib.stride_tricks.sliding_window_view

# fmt: off
ANY_TYPE: dict[str, Callable[[SimpleNamespace], Array]] = {
    "concat": lambda t: np.concat([t.a, t.b, t.a], t.axis),
    "concat_of_range": lambda t: np.concat([t.a] * (20 * t.k + 1), t.axis),
    "stack": lambda t: np.stack([t.a, t.b, t.a], t.axis),
    "unstack": lambda t: np.stack(np.unstack(t.a, axis=t.axis), -1),
    "moveaxis": lambda t: np.moveaxis(t.a, t.axis, 1),
    "tile": lambda t: np.tile(t.a, (t.k, 2)),
    "repeat": lambda t: np.repeat(t.a, t.k, t.axis),
    "repeat_by_counts": lambda t: np.repeat(t.a, t.counts, t.axis),
    "tril": lambda t: np.tril(t.a, t.k - 1), "triu": lambda t: np.triu(t.a, t.k - 1),
    "kron": lambda t: np.kron(t.m, t.a),
    "cross": lambda t: np.cross(t.triples, t.triple),
    "einsum": einsum, "tensordot": lambda t: np.einsum("iak,ibk->ab", t.a, t.b),
    "vecdot": lambda t: np.sum(t.a.conj() * t.b, t.axis),
    "trace": lambda t: linalg.trace(t.a),
    "sum_of_axes": lambda t: np.sum(t.a, (0, -1), keepdims=True),
    "variance_of_axes": lambda t: np.var(t.a, (t.axis, 1)),
    "diff": lambda t: np.diff(t.a, t.k, t.axis),
    "cumprod": lambda t: np.cumprod(t.a, t.axis), "recurrence": recurrence,
    "sliding_window": lambda t: windows(t.a, t.k, t.axis),
    "moving_sum": lambda t: windows(t.a + t.b, t.k, t.axis).sum(-1),
    "pad_0": lambda t: pad(t, "constant"), "pad_1": lambda t: pad(t, "edge"),
    "pad_2": lambda t: pad(t, "reflect"), "pad_3": lambda t: pad(t, "symmetric"),
    "pad_4": lambda t: pad(t, "wrap"),
    "convolve_0": lambda t: convolve(t, "full"), "convolve_1": lambda t: convolve(t, "same"),
    "convolve_2": lambda t: convolve(t, "valid"),
    "take": lambda t: taken(t, t.table, np.take),
    "take_along_axis": lambda t: taken(t, t.picks, np.take_along_axis),
    "extract": lambda t: t.b[t.a.real > 0], "extract_slices": lambda t: t.b[t.a.any(2)],
    "nonzero": lambda t: np.stack(np.nonzero(t.a)),
    "count_nonzero": lambda t: np.count_nonzero(t.a, t.axis), "bincount": bincount,
    "nansum": lambda t: np.nansum(t.a, t.axis), "nanmean": lambda t: np.nanmean(t.a, t.axis),
    "isclose": lambda t: np.isclose(t.a, t.b, 0.25, 1),
    "cov": cov, "corrcoef": lambda t: np.corrcoef(t.m).reshape(cov(t).shape).astype(cov(t).dtype),
    "vector_norm": lambda t: linalg.vector_norm(t.a, axis=t.axis, ord=t.order),
    "put": lambda t: scattered(t, lambda _, new: new),
    "safetensors": lambda t: t.a,
}

FOURIER: dict[str, Callable[[SimpleNamespace], Array]] = {
    "fft": lambda t: fft.fft(t.signal, None, t.axis, scaled(t)),
    "ifft": lambda t: fft.ifft(t.signal, t.points, t.axis, scaled(t)),
    "fftn": lambda t: fft.fftn(t.signal),
    "ifftn": lambda t: fft.ifftn(t.signal, (t.points, t.k + 1), (2, 0), scaled(t)),
    "rfft": lambda t: fft.rfft(t.signal.real, t.points, t.axis, scaled(t)),
    "rfftn": lambda t: fft.rfftn(t.signal.real, None, two_axes(t)),
    "ihfft": lambda t: fft.ihfft(t.signal.real, None, t.axis, scaled(t)),
    "irfft": lambda t: fft.irfft(t.signal, None, t.axis, scaled(t)),
    "irfft2": lambda t: fft.irfft2(filled(t.signal), (t.k + 2, t.points)),
    "irfftn": lambda t: fft.irfftn(t.signal, None, (2, 1, 0), scaled(t)),
    "hfft": lambda t: fft.hfft(filled(t.signal, t.axis), t.points, t.axis, scaled(t)),
    "fftfreq": lambda t: fft.fftfreq(t.points, 0.25), "rfftfreq": lambda t: fft.rfftfreq(t.points),
    "fftshift": lambda t: fft.fftshift(t.a), "ifftshift": lambda t: fft.ifftshift(t.a, t.axis),
}

ORDERED: dict[str, Callable[[SimpleNamespace], Array]] = {
    "scatter_max": lambda t: scattered(t, np.maximum),
    "scatter_min": lambda t: scattered(t, np.minimum),
    "smallest": lambda t: np.take_along_axis(t.a, best(t, t.a), t.axis),
    "smallest_indices": lambda t: best(t, t.a), "largest_indices": lambda t: best(t, -t.a),
    "median": lambda t: quantile(t.a, 0.5, (t.axis % 3,), False),
    "median_of_all": lambda t: quantile(t.a, 0.5, (0, 1, 2), False),
    "quantile": lambda t: quantile(t.a, t.fraction, (0, 2), True),
    "searchsorted": lambda t: np.searchsorted(t.ascending, t.a),
    "searchsorted_right": lambda t: np.searchsorted(t.ascending, t.a, "right"),
    "isin": lambda t: np.isin(t.a, t.b[:, ::3]),
    "interp": lambda t: refuse_if(t.known_x.size == 0) or np.where(
        np.isnan(t.a), np.nan, np.interp(t.a, t.known_x, t.known_y)),
    "histogram": lambda t: np.histogram(t.a, 7 * t.k, (-3, 4))[0],
    "nanmin": lambda t: np.nanmin(t.a, t.axis), "nanmax": lambda t: np.nanmax(t.a, t.axis),
    "unique_values": lambda t: np.unique(t.a, equal_nan=False),
    "unique_indices": lambda t: np.unique_all(t.a).indices,
    "unique_inverse": lambda t: np.unique_all(t.a).inverse_indices,
    "unique_counts": lambda t: np.unique_all(t.a).counts,
}

MATRICES: dict[str, Callable[[SimpleNamespace], Array]] = {
    "solve": lambda t: linalg.solve(t.squares, t.sides),
    "solve_vector": lambda t: linalg.solve(t.squares, t.sides[0, :, 0]),
    "solve_one_matrix": lambda t: linalg.solve(single(t.squares), t.sides),
    "lu_factor": lambda t: linalg.solve(single(t.squares), t.sides[0]),
    "cholesky_factor": lambda t: linalg.solve(single(positive(t)), t.sides[0]),
    "inv": lambda t: linalg.inv(t.squares), "det": lambda t: linalg.det(t.squares),
    "sign": lambda t: linalg.slogdet(t.squares).sign,
    "logabsdet": lambda t: linalg.slogdet(t.squares).logabsdet,
    "cholesky": lambda t: linalg.cholesky(positive(t)),
    "eigvalsh": lambda t: linalg.eigvalsh(positive(t)),
    "eigvals": lambda t: linalg.eigvals(t.squares) + 0j, "eig_restored": lambda t: t.squares + 0j,
    "qr_restored": lambda t: t.oblong, "lu_restored": lambda t: t.oblong,
    "svdvals": lambda t: linalg.svdvals(t.oblong), "pinv": lambda t: linalg.pinv(t.oblong),
    "matrix_rank": lambda t: np.full(len(t.oblong), min(t.oblong.shape[1:])),
    "matrix_power": lambda t: linalg.matrix_power(t.squares, 3 * t.k - 3),
    "matrix_norm": lambda t: linalg.matrix_norm(t.oblong, ord=t.order),
    "nuclear_norm": lambda t: linalg.matrix_norm(t.oblong, ord="nuc"),
}
# fmt: on

# Their results are rounded, and all others must be equal.
ROUNDED = {
    *("variance_of_axes", "cumprod", "recurrence", "quantile", "interp", "nanmean"),
    *("cov", "corrcoef", "vector_norm", *MATRICES, *FOURIER),
}


def is_right(name: str, found: Array, wanted: Array) -> bool:
    if found.shape != wanted.shape or found.dtype.kind != wanted.dtype.kind:
        return False
    wanted = wanted.astype(found.dtype)
    if (
        name not in ROUNDED and (name, found.dtype) != ("einsum", np.float16)
    ) or found.dtype.kind == "i":
        return np.array_equal(found, wanted, equal_nan=True)
    if name == "eigvals":  # They have no order.
        gaps = np.abs(found[..., None] - wanted[..., None, :])
        found = wanted + np.maximum(gaps.min(-1, initial=9), gaps.min(-2, initial=9))
    ulps = 2 if found.dtype == np.float16 else 500 if name in MATRICES else 20
    bound = ulps * np.finfo(found.dtype).eps
    largest = np.abs(wanted[np.isfinite(wanted)]).max(initial=1) if name != "cumprod" else 0
    return np.allclose(found, wanted, bound, bound * largest, equal_nan=True)


def complaints(stem: str, given: dict[str, Array]) -> Iterator[str]:
    kind = given["a"].dtype
    # gx computes with small floats in float.
    widened = {k: x.astype(np.float32) if x.dtype == np.float16 else x for k, x in given.items()}
    trial = SimpleNamespace(**{k: x.item() if x.ndim == 0 else x for k, x in widened.items()})
    rules = (
        ANY_TYPE
        | FOURIER
        | (ORDERED if kind.kind != "c" else {})
        | (MATRICES if kind.itemsize == 8 else {})
    )
    results = np.load(f"{stem}.results.npz")
    assert set(results) <= set(rules), f"NumPy has no rule for {set(results) - set(rules)}"
    where = f"{kind} {given['a'].shape}, axis {trial.axis}, k {trial.k}, trial {Path(stem).name}"
    for name, rule in rules.items():
        try:
            wanted = np.asarray(rule(trial))
        except (ValueError, IndexError):
            if name in results and results[name].size > 0:
                yield f"{name} of {where}: NumPy refuses it, and gx does not"
            continue
        if name not in results:
            yield f"{name} of {where}: gx refuses it, and NumPy does not"
        elif not is_right(name, results[name], wanted):
            shown = (f"{x.shape} {x.ravel()[:6]}" for x in (results[name], wanted))
            yield f"{name} of {where}: {', not '.join(shown)}"
    written = safetensors.numpy.load_file(f"{stem}.results.safetensors")
    if written["k"] != trial.k or not is_right("safetensors", written["a"], given["a"]):
        yield f"safetensors of {where}: the package reads other values"


def main(subject: str, trials: str = "120", seed: str = "1") -> None:
    warnings.simplefilter("ignore")
    rng = np.random.default_rng(int(seed))
    kinds = [TYPES[number % len(TYPES)] for number in range(int(trials))]
    given = [draw(rng, kind) for kind in kinds]
    with tempfile.TemporaryDirectory() as folder:
        for number, arrays in enumerate(given):
            (np.savez_compressed if number % 3 else np.savez)(f"{folder}/{number}.npz", **arrays)
            contiguous = {name: np.ascontiguousarray(arrays[name]) for name in ("a", "table")}
            safetensors.numpy.save_file(
                contiguous, f"{folder}/{number}.safetensors", {"by": "test"}
            )
        subprocess.run([subject, folder, *kinds], check=True)
        found = [line for i, each in enumerate(given) for line in complaints(f"{folder}/{i}", each)]
    sys.exit("\n".join(sorted(found)) or None)


if __name__ == "__main__":
    main(*sys.argv[1:])
