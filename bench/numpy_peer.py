"""Times the host's everyday rows in NumPy, and prints JSON.

usage: numpy_peer.py NAME...

NumPy has no bfloat16, so those rows work in float. Each figure is the median of five calls.
"""

import json
import statistics
import sys
import timeit
from collections.abc import Callable
from functools import partial

import numpy as np
import scipy.sparse  # type: ignore[import-untyped]
from everyday_peer import Array, Library


def softmax(x: Array) -> Array:
    shifted = np.exp(x - x.max(-1, keepdims=True))
    return shifted / shifted.sum(-1, keepdims=True)


def logsumexp(x: Array) -> Array:
    largest = x.max(1)
    return largest + np.log(np.exp(x - largest[:, None]).sum(1))


def scatter(sums: Array, places: Array, terms: Array) -> Array:
    np.add.at(sums, places, terms)
    return sums


class Everyday(Library):
    xp, million = np, 1 << 16

    def counting(self, count: int) -> Array:
        return np.arange(count)

    def converted(self, values: Array, dtype: str) -> Array:
        return values.astype("float32" if dtype == "bfloat16" else dtype)

    def own_formulas(self) -> dict[str, Callable[..., Array]]:
        return {
            "lengths_of_3": lambda p: np.sqrt(np.einsum("ij,ij->i", p, p)),
            "transpose_3": lambda p: p.T.copy(),
            "softmax": softmax,
            "reverse_6_axes": lambda x: x.T.copy(),
            "powers": lambda x: x * x + x * x * x,
            "logsumexp_double": logsumexp,
            "take_columns": lambda x, i: x.take(i, 1),
            "trace_product": lambda a, b: np.einsum("ij,ji", a, b),
            "real_times_complex": lambda a, b: (a @ b.view(np.float32)).view(np.complex64),
            "two_products": lambda a, b, c, d: a @ b + c @ d,
            "attention": lambda q, k, v: softmax(0.125 * (q @ k.swapaxes(2, 3))) @ v,
            "scatter": scatter,
        }


def sparse_workload(name: str) -> tuple[Callable[..., Array], list[Array]]:
    side = 512
    n = side * side
    i = np.tile(np.arange(n), 5)
    j = (i + np.repeat([-side, -1, 0, 1, side], n)) % n
    values = np.sin(np.square(np.arange(5.0 * n)) % 1000003 + 1)
    a = scipy.sparse.csr_array((values, (i, j)))
    b = a.T.tocsr()
    operation: Callable[[], Array] = {
        "assembly": lambda: scipy.sparse.csr_array((values, (i, j))),
        "sum": lambda: a + b,
        "product": lambda: a @ b,
    }[name.split("/")[-1]]
    return lambda: operation().sorted_indices().data, []


def main() -> None:
    times, checksums = {}, {}
    for name in sys.argv[1:]:
        is_sparse = "/sparse/" in name
        function, inputs = sparse_workload(name) if is_sparse else Everyday().workload(name)
        checksums[name] = Everyday().checksum(function(*inputs))
        laps = timeit.repeat(partial(function, *inputs), number=1, repeat=5)
        times[name] = {"SciPy" if is_sparse else "": 1e6 * statistics.median(laps)}
    print(json.dumps({"version": np.__version__, "microseconds": times, "checksums": checksums}))


if __name__ == "__main__":
    main()
