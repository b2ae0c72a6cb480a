"""Compares gx with NumPy and SciPy on special values, on whichever device is the default.

usage: check.py ORACLE_SUBJECT [TYPE...]
"""

import os
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import inputs
import numpy as np
from inputs import SPANS, TYPES, Array, Type, is_integral, is_small_float, limits
from rules import FUNCTIONS, REDUCTIONS, WITH_SCALARS, Rule, converted, on_purpose, promoted

FLOAT = np.dtype(np.float32)
DOUBLE = np.dtype(np.float64)


def widest(values: Array) -> Array:
    return values.astype(np.clongdouble if values.dtype.kind == "c" else np.longdouble)


def parts_match(found: Array, wanted: Array, bound: Array, either_zero: Array | bool) -> Array:
    same_sign = either_zero | (np.signbit(found) == np.signbit(wanted))
    is_near = np.isfinite(wanted) & (np.abs(found - wanted) <= bound)
    return np.asarray(
        np.where(found == wanted, same_sign, is_near | (np.isnan(found) & np.isnan(wanted)))
    )


def matches(found: Array, wanted: Array, kind: Type, rule: Rule, slack: Array | float) -> Array:
    """Infinities, NaN and the signs of zeros count. `slack` is a further absolute error."""
    wanted = converted(wanted, kind)
    if is_integral(kind):
        return np.asarray(found == wanted)
    found, wanted = widest(found), widest(converted(wanted, FLOAT if kind.itemsize < 4 else kind))
    ulps = min(rule.ulps, 1) if is_small_float(kind) else rule.ulps
    if kind.kind == "c" and rule.normwise:
        ulps += 4

    def bound(size: Array) -> Array:
        ulp = float(limits(kind).eps) * size + float(limits(kind).smallest_subnormal)
        return np.asarray(ulps * ulp + slack)

    if kind.kind != "c":
        return parts_match(found, wanted, bound(np.abs(wanted)), rule.either_zero)
    # Beside a NaN, Annex G leaves the sign of a zero or an infinity open.
    is_open = np.isnan(wanted)
    is_right = np.ones(found.shape, bool)
    for part in (np.real, np.imag):
        own, other = (np.where(is_open, np.abs(part(z)), part(z)) for z in (found, wanted))
        size = np.abs(wanted) if rule.normwise else np.abs(other)
        size = np.where(np.isfinite(size), size, np.abs(other))
        is_right &= parts_match(own, other, bound(size), rule.either_zero or rule.normwise)
    if rule.normwise:
        on_purpose("which of its parts is infinite or NaN")
        is_right |= ~np.isfinite(found) & ~np.isfinite(wanted)
    return is_right


class Case:
    """One result of gx, and the references of which it must match one at each element."""

    def __init__(self, rule: Rule, operands: list[Array], **options: int) -> None:
        self.rule, self.operands = rule, operands
        self.slack: Array | float = 0
        self.excused: Array | bool = False
        given = operands[0].dtype
        computed = [x.astype(FLOAT) if is_small_float(given) else x for x in operands]
        plain = np.asarray(rule.function(*computed, **options))
        self.kind = given if is_small_float(given) and plain.dtype == FLOAT else plain.dtype
        if is_integral(given) and not is_integral(plain.dtype):
            on_purpose("Functions such as `sqrt` make all integers `double`")
            computed = [x.astype(DOUBLE) for x in operands]
            plain, self.kind = rule.function(*computed, **options), DOUBLE
        # NumPy in the type that gx computes in, and in long double, which seldom overflows.
        self.references = [plain]
        if not is_integral(self.kind):
            self.references.append(rule.function(*map(widest, computed), **options))

    @classmethod
    def exactly(cls, wanted: Array) -> "Case":
        return cls(Rule(lambda x: x), [wanted])


def function_case(name: str, operands: Array) -> Case:
    rule = FUNCTIONS[name]
    case = Case(rule, list(operands[: rule.arity]))
    if is_integral(case.kind):
        return case
    a, b, c = widest(operands.astype(FLOAT) if is_small_float(operands.dtype) else operands)
    eps = float(limits(FLOAT if is_small_float(case.kind) else case.kind).eps)
    size = np.nan_to_num(np.abs(case.references[-1]), nan=0, posinf=0)
    if name == "gelu" and case.kind != DOUBLE:
        on_purpose("`gelu` in `float` has an absolute error")
        case.slack, case.excused = 2 * eps * np.minimum(np.abs(a), 13), a == -np.inf
    elif name in ("gelu", "gelu_tanh", "erfc"):
        # Rounding the argument of the tail's exponential is that much of the result.
        case.slack = eps * size * np.minimum(np.abs(a) ** (3 if "tanh" in name else 2), 750)
    elif name == "logaddexp":  # The larger operand and the logarithm may cancel.
        case.slack = (
            2 * eps * (np.abs(np.maximum(a, b)) < 1) * np.nan_to_num(np.abs(np.maximum(a, b)))
        )
    elif name == "fma":  # NumPy rounds twice.
        case.slack = np.nan_to_num(eps * np.abs(a * b), nan=0, posinf=0)
    elif name == "pow" and case.kind.kind == "c":
        # The rounding of b log a is magnified, until no digit is left.
        spread = 4 * eps * np.abs(b) * (1 + np.abs(np.log(a)))
        case.slack = np.nan_to_num(spread * size, nan=0, posinf=0)
        case.excused = (a != 0) & (b != 0) & ~(spread < 0.01)
    return case


def reduction_case(name: str, rows: Array, axis: int) -> Case:
    if is_integral(rows.dtype) and name in ("logsumexp", "softmax", "log_softmax"):
        rows = rows.astype(DOUBLE)  # SciPy would subtract the maximum from the integers.
    case = Case(REDUCTIONS[name], [rows], axis=axis)
    if case.kind == np.uint64 and rows.dtype != np.uint64:
        on_purpose("Sums and products of unsigned integers under 64 bits are `int64_t`")
        case.kind = np.dtype(np.int64)
    if is_integral(case.kind):
        return case
    bounds = limits(FLOAT if is_small_float(case.kind) else case.kind)
    sizes = np.abs(widest(rows.astype(FLOAT) if is_small_float(rows.dtype) else rows))
    finite = np.where(np.isfinite(sizes), sizes, 0)
    shape = case.references[0].shape
    largest = finite.max(axis, keepdims=len(shape) == 2)
    if name in ("stddev", "variance") and rows.dtype.kind == "c":
        on_purpose("whether a partial result overflows")
        case.excused = ~np.isfinite(rows.sum(axis)) & np.isfinite(rows).all(axis)
    if name in ("sum", "cumsum", "mean", "stddev"):  # Terms may cancel.
        case.slack = 2 * float(bounds.eps) * largest
        if name == "cumsum":  # A result that is nearer the exact one than NumPy's is right.
            for part in (np.real, np.imag):
                error = np.abs(part(case.references[0]) - part(case.references[1]))
                case.slack = np.maximum(case.slack, np.nan_to_num(error, nan=0, posinf=0))
    elif name == "variance":
        case.slack = 2 * float(bounds.eps) * largest * np.sqrt(np.abs(case.references[-1]))
        case.slack = np.nan_to_num(case.slack, nan=0, posinf=0)
    elif name in ("logsumexp", "log_softmax"):  # The logarithm is of a rounded sum near 1.
        case.slack = 2 * float(bounds.eps)
    elif name == "softmax":  # The distance from the maximum is rounded.
        spread = np.minimum(largest, -np.log(float(bounds.smallest_subnormal)))
        case.slack = np.nan_to_num(float(bounds.eps) * spread * case.references[-1])
    elif name == "prod" and rows.shape[axis] > 2:
        on_purpose("The order of a sum or a product is not NumPy's")
        # Whether a partial product leaves the range of normal numbers depends on the order.
        is_extreme = (sizes > np.sqrt(bounds.max)) | (sizes < np.sqrt(bounds.tiny))
        case.excused = (is_extreme & (finite != 0)).any(axis)
    return case


def source_case(name: str, variant: str, a: Array) -> Case:
    if name == "linspace":
        first, last, count = SPANS[int(variant)]
        spaced = np.linspace(first, last, int(count))
        if not np.isfinite(spaced).all():  # NumPy's width overflows.
            spaced = 2 * np.linspace(first / 2, last / 2, int(count))
        return Case.exactly(
            converted(np.floor(spaced) if a.dtype.kind in "iu" else spaced, a.dtype)
        )
    sources: dict[str, Array] = {
        "zeros": np.zeros((2, 3), a.dtype),
        "ones": np.ones((2, 3), a.dtype),
        "eye": np.eye(3, 5, dtype=a.dtype),
        "arange": converted(np.arange(100), a.dtype),
        "full": np.full(3, a[-1]),
        "diag": np.diag(a[:: a.size // 20 + 1]),
    }
    return Case.exactly(sources[name])


def case_for(label: str, given: dict[str, Array]) -> Case:
    name, _, variant = label.partition("-")
    a = given["operands"][0]
    if name in FUNCTIONS:
        return function_case(name, given["operands"])
    if name in WITH_SCALARS:
        wanted = WITH_SCALARS[name].function(a)
        case = Case(WITH_SCALARS[name], [a])
        if wanted.dtype.kind == "b":
            case.references = [wanted]
        return case
    if name in REDUCTIONS:
        if variant == "pairs":
            return reduction_case(name, given["operands"][:2], 0)
        return reduction_case(name, given[variant], 1)
    if name == "cast":
        case = Case.exactly(converted(a, TYPES[variant]))
    elif name == "promoted":
        kind = promoted(a.dtype, TYPES[variant])
        computed = FLOAT if is_small_float(kind) else kind
        case = Case.exactly(converted(converted(a, computed) + computed.type(1), kind))
    else:
        return source_case(name, variant, a)
    case.operands = [a]
    return case


def complaints(file: Path, given: dict[str, Array]) -> Iterator[str]:
    label, result_type, _ = file.name.split(".")
    case, found = case_for(label, given), np.load(file)
    if TYPES[result_type] != case.kind or found.shape != case.references[0].shape:
        yield f"{label}: {result_type} {found.shape}, not {case.kind} {case.references[0].shape}"
        return
    is_right = np.zeros(found.shape, bool) | case.excused
    for wanted in case.references:
        is_right |= matches(found, wanted, case.kind, case.rule, case.slack)
    lines = []
    for place in map(tuple, np.argwhere(~is_right)[:200]):
        shown = [x[place] if x.shape == found.shape else place for x in case.operands]
        if label.endswith("pairs"):
            shown = list(case.operands[0][:, place[-1]])
        wanted_here = " or ".join(str(x[place]) for x in case.references)
        lines.append(
            f"{label}({', '.join(map(str, shown))}) is {found[place]!s}, not {wanted_here}"
        )
    yield from list(dict.fromkeys(lines))[:4]


def check(subject: str, type_name: str) -> list[str]:
    warnings.simplefilter("ignore")
    kind, rng = TYPES[type_name], np.random.default_rng(1)
    given = {
        "operands": inputs.operands(kind, rng),
        "single": inputs.special_values(kind)[:, None],
        "long": inputs.long_rows(kind, rng),
    }
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "inputs").mkdir()
        np.save(folder / "inputs/spans.npy", SPANS)
        for stem, values in given.items():
            np.save(
                folder / "inputs" / stem, values.astype(FLOAT if is_small_float(kind) else kind)
            )
        subprocess.run([subject, type_name, folder], check=True)
        files = sorted(folder.glob("*.npy"))
        assert len(files) > 90, f"{subject} wrote only {len(files)} results for {type_name}"
        print(f"{type_name}: {len(files)} results", flush=True)
        return [f"{type_name} {line}" for file in files for line in complaints(file, given)]


def main() -> None:
    subject, names = sys.argv[1], sys.argv[2:] or list(TYPES)
    os.environ.setdefault("OMP_NUM_THREADS", "1")
    with ProcessPoolExecutor() as pool:
        found = [line for lines in pool.map(check, [subject] * len(names), names) for line in lines]
    sys.exit("\n".join(found) or None)


if __name__ == "__main__":
    main()
