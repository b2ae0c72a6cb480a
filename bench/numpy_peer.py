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


def main() -> None:
    times, checksums = {}, {}
    for name in sys.argv[1:]:
        function, inputs = Everyday().workload(name)
        checksums[name] = Everyday().checksum(function(*inputs))
        laps = timeit.repeat(partial(function, *inputs), number=1, repeat=5)
        times[name] = {"": 1e6 * statistics.median(laps)}
    print(json.dumps({"version": np.__version__, "microseconds": times, "checksums": checksums}))


if __name__ == "__main__":
    main()
