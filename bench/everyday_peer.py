"""The rows of everyday.cpp as an expert would write them, in PyTorch on a GPU or NumPy on the host.

The data is the same, so a checksum of the result can be compared.
"""

import math
from collections.abc import Callable
from types import ModuleType
from typing import Any

Array = Any  # of either library
Workload = tuple[Callable[..., Array], list[Array]]


class Library:
    """The formulas that both libraries spell alike. A subclass supplies the rest."""

    xp: ModuleType
    million: int

    def size(self, on_gpu: int, on_host: int) -> int:
        return on_gpu if self.million == 1 << 20 else on_host

    def counting(self, count: int) -> Array:
        raise NotImplementedError

    def converted(self, values: Array, dtype: str) -> Array:
        raise NotImplementedError

    def rsqrt(self, values: Array) -> Array:
        return 1 / self.xp.sqrt(values)

    def data(self, seed: int, *shape: int, dtype: str = "float32") -> Array:
        i = self.converted(self.counting(math.prod(shape)), "float64")
        return self.converted(self.xp.sin(i * i % 1000003.0 + seed).reshape(shape), dtype)

    def indices(self, count: int, limit: int) -> Array:
        return self.counting(count) * 48271 % 2147483647 % limit

    def checksum(self, result: Array) -> float:
        sizes = self.xp.nan_to_num(self.converted(abs(result), "float64")).reshape(-1)
        places = self.converted(self.counting(len(sizes)), "float64") / len(sizes)
        return float((sizes * (0.01 + places**2)).sum())

    def gravity(self, p: Array, m: Array) -> Array:
        d = p[None] - p[:, None]
        r = self.rsqrt((d * d).sum(2)[..., None] + 0.01)
        return (d * r * r * r * m).sum(1)

    def stencil_25(self, u: Array) -> Array:
        n = u.shape[0] - 4

        def at(i: int, j: int, k: int) -> Array:
            return u[4 + i : n + i, 4 + j : n + j, 4 + k : n + k]

        total = at(0, 0, 0)
        for d in range(1, 5):
            ring = at(d, 0, 0) + at(-d, 0, 0) + at(0, d, 0) + at(0, -d, 0)
            total = total + (ring + at(0, 0, d) + at(0, 0, -d)) * (1 / d)
        return total

    def scattered(self, targets: int, terms: int, *rest: int) -> list[Array]:
        zeros = 0 * self.data(0, targets, *rest)
        return [zeros, self.indices(terms, targets), self.data(1, terms, *rest)]

    def inputs(self, name: str) -> list[Array]:
        data, size, m = self.data, self.size, self.million
        side, cube, deep, wide = (
            size(4096, 1024),
            size(1024, 400),
            size(2048, 812),
            size(8192, 2048),
        )
        heads = size(64, 4), size(4096, 2048), 64
        makers: dict[str, Callable[[], list[Array]]] = {
            "manhattan": lambda: [data(1, side, 1, 64), data(2, 1, side, 64)],
            "min_plus": lambda: [data(1, cube, cube, 1), data(2, 1, cube, cube)],
            "gravity": lambda: [data(1, 4 * side, 3), data(2, 1, 4 * side, 1)],
            "rotate_3": lambda: [data(1, 16 * m, 3), data(2, 3, 3)],
            "softmax_10": lambda: [data(1, 4 * m, 10)],
            "softmax_50257": lambda: [data(1, size(2048, 128), 50257, dtype="bfloat16")],
            "reverse_6_axes": lambda: [data(1, *[size(20, 13)] * 6)],
            "cumsum_16": lambda: [data(1, 4 * m, 16)],
            "powers": lambda: [data(1, 64 * m)],
            "logsumexp_double": lambda: [data(1, 2 * side, side, dtype="float64")],
            "stencil_25": lambda: [data(1, *[size(512, 203)] * 3)],
            "take_columns": lambda: [data(1, wide, wide), self.indices(wide // 2, wide)],
            "concat": lambda: [data(seed, 2 * side, side) for seed in (1, 2)],
            "diagonal_product": lambda: [data(1, side), data(2, side, side)],
            "trace_product": lambda: [data(seed, side, side) for seed in (1, 2)],
            "real_times_complex": lambda: [
                data(1, deep, deep),
                data(2, deep, deep) + 1j * data(3, deep, deep),
            ],
            "product_with_nan": lambda: [data(seed, deep, deep) for seed in (1, 2)],
            "vector_times_matrix": lambda: [data(1, 3 * side), data(2, 3 * side, 3 * side)],
            "two_products": lambda: [
                data(seed, *((wide, 256) if seed % 2 else (256, wide)), dtype="bfloat16")
                for seed in (1, 2, 3, 4)
            ],
            "attention": lambda: [data(seed, 1, *heads, dtype="bfloat16") for seed in (1, 2, 3)],
            "scatter_few": lambda: self.scattered(m, m // 256, 128),
            "scatter_rows": lambda: self.scattered(m // 16, m, 128),
            "scatter_elements": lambda: self.scattered(4 * m, 32 * m),
            "histogram": lambda: [self.indices(32 * m, 256)],
        }
        inputs = makers[name]() if name in makers else [data(1, 16 * m, 3)]
        if name == "product_with_nan":
            inputs[0][7] = math.nan
        return inputs

    def own_formulas(self) -> dict[str, Callable[..., Array]]:
        raise NotImplementedError

    def workload(self, row: str) -> Workload:
        name = row.split("everyday/")[1].split("/")[0]
        xp = self.xp
        formulas: dict[str, Callable[..., Array]] = {
            "manhattan": lambda x, y: abs(x - y).sum(2),
            "min_plus": lambda a, b: xp.amin(a + b, 1),
            "gravity": self.gravity,
            "normalise_3": lambda p: p / xp.sqrt((p * p).sum(1))[:, None],
            "cumsum_16": lambda x: x.cumsum(1),
            "stencil_25": self.stencil_25,
            "concat": lambda x, y: xp.concatenate([xp.exp(x), 2 * y], 1),
            "diagonal_product": lambda v, b: v[:, None] * b,
            "trace_product": lambda a, b: (a * b.T).sum(),
            "histogram": lambda i: xp.bincount(i, minlength=256),
            **dict.fromkeys(("rotate_3", "product_with_nan", "vector_times_matrix"), xp.matmul),
            **self.own_formulas(),
        }
        return formulas[name.split("_")[0] if name not in formulas else name], self.inputs(name)
