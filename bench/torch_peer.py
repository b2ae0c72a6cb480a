#!/usr/bin/env python3
"""Times the fused workloads in PyTorch, eager and compiled, and prints JSON. Needs a GPU.

usage: torch_peer.py NAME...

Each figure is the median, in microseconds, over 15 rounds of back-to-back calls.
"""

import json
import re
import statistics
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import contractions_peer
import language_model_peer
import torch
import vocabulary_peer
from everyday_peer import Library
from torch import Tensor
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel

Workload = tuple[Callable[..., object], list[Tensor]]
# The compiler has kernels of its own for only a few of these, and otherwise calls the eager ones.
NOT_COMPILED = r"vocabulary/(?!(arg)?sort/16$|searchsorted)|contraction/einsum"
ONLY_COMPILED = r"contraction/(soft_cap|bias|window)"
BY_BACK_END = r"contraction/(attention|causal|float|one_query)"
BACK_ENDS = {
    "cuDNN": SDPBackend.CUDNN_ATTENTION,
    "flash": SDPBackend.FLASH_ATTENTION,
    "efficient": SDPBackend.EFFICIENT_ATTENTION,
}


def normal(*shape: int, dtype: torch.dtype = torch.float32) -> Tensor:
    return torch.randn(*shape, device="cuda").to(dtype)


def gated(n: int = 8192, k: int = 512) -> Workload:
    shapes = (n, k), (k, n), (n,), (n, n), (n, n)
    inputs = [normal(*shape, dtype=torch.bfloat16) for shape in shapes]
    return lambda a, b, bias, g, r: functional.gelu(torch.addmm(bias, a, b)) * g + r, inputs


def transpose_add(n: int = 8192) -> Workload:
    return lambda a, b: (a + b.T).contiguous(), [normal(n, n), normal(n, n)]


def stencil(n: int = 8192) -> Workload:
    def sweep(u: Tensor) -> Tensor:
        return 0.25 * (u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:])

    return sweep, [normal(n, n, dtype=torch.float64)]


def kmeans(n: int = 1 << 20, clusters: int = 1024, d: int = 32) -> Workload:
    def assign(x: Tensor, c: Tensor) -> Tensor:
        return torch.argmin(torch.addmm((c * c).sum(1), x, c.T, alpha=-2), dim=1)

    return assign, [normal(n, d), normal(clusters, d)]


def rbf(n: int = 32768, d: int = 16) -> Workload:
    def kernel_times_vector(x: Tensor, y: Tensor, v: Tensor) -> Tensor:
        squared = (x * x).sum(1, keepdim=True) + (y * y).sum(1) - 2 * (x @ y.T)
        return (torch.exp(-0.05 * squared) * v).sum(1)

    return kernel_times_vector, [normal(n, d), normal(n, d), normal(n)]


def logistic(n: int = 1 << 20, d: int = 256) -> Workload:
    return lambda x, w, y: x.T @ (torch.sigmoid(x @ w) - y), [normal(n, d), normal(d), normal(n)]


def black_scholes(n: int = 1 << 26, r: float = 0.02, v: float = 0.3) -> Workload:
    def price(s: Tensor, k: Tensor, t: Tensor) -> tuple[Tensor, Tensor]:
        spread = v * torch.sqrt(t)
        d1 = (torch.log(s / k) + (r + v * v / 2) * t) / spread
        discounted = k * torch.exp(-r * t)
        paid = discounted * torch.erfc(-0.70710678 * (d1 - spread))
        call = 0.5 * (s * torch.erfc(-0.70710678 * d1) - paid)
        return call, call - s + discounted

    ranges = (5, 30), (1, 100), (0.25, 10)
    return price, [torch.rand(n, device="cuda") * (high - low) + low for low, high in ranges]


def softmax(rows: int, cols: int) -> Workload:
    return lambda x: torch.softmax(x, 1), [normal(rows, cols)]


def layer_norm(rows: int = 16384, cols: int = 4096) -> Workload:
    inputs = [normal(rows, cols), normal(rows, cols), normal(cols), normal(cols)]
    return lambda x, r, g, b: functional.layer_norm(x + r, (cols,), g, b), inputs


def column_variance(rows: int = 1 << 20, cols: int = 128) -> Workload:
    return lambda x: torch.var(x, 0, correction=0), [normal(rows, cols)]


WORKLOADS: dict[str, Callable[[], Workload]] = {
    "gated": gated,
    "transpose_add": transpose_add,
    "stencil": stencil,
    "kmeans": kmeans,
    "rbf": rbf,
    "logistic": logistic,
    "black_scholes": black_scholes,
    "softmax_short": lambda: softmax(1 << 20, 64),
    "softmax_mid": lambda: softmax(8192, 8192),
    "softmax_long": lambda: softmax(64, 1 << 20),
    "layer_norm": layer_norm,
    "column_variance": column_variance,
}


class Everyday(Library):
    xp, million = torch, 1 << 20

    def counting(self, count: int) -> Tensor:
        return torch.arange(count, device="cuda")

    def converted(self, values: Tensor, dtype: str) -> Tensor:
        return values.to(getattr(torch, dtype))

    def rsqrt(self, values: Tensor) -> Tensor:
        return values.rsqrt()

    def own_formulas(self) -> dict[str, Callable[..., Any]]:
        return {
            "lengths_of_3": lambda p: p.norm(dim=1),
            "transpose_3": lambda p: p.T.contiguous(),
            "softmax": lambda x: x.softmax(1),
            "reverse_6_axes": lambda x: x.permute(5, 4, 3, 2, 1, 0).contiguous(),
            "powers": lambda x: x**2 + x**3,
            "logsumexp_double": lambda x: x.logsumexp(1),
            "take_columns": lambda x, i: x[:, i],
            "real_times_complex": lambda a, b: torch.view_as_complex(
                (a @ torch.view_as_real(b).flatten(1)).view(len(a), -1, 2)
            ),
            "two_products": lambda a, b, c, d: (a @ b).addmm_(c, d),
            "attention": functional.scaled_dot_product_attention,
            "scatter": lambda t, i, v: t.index_add_(0, i, v),
        }


def microseconds(function: Callable[..., object], inputs: list[Tensor]) -> float:
    def one_round(calls: int) -> float:
        start, stop = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        function(*inputs)  # keeps the GPU busy while Python reaches the first timed call
        start.record()
        for _ in range(calls):
            function(*inputs)
        stop.record()
        stop.synchronize()
        return float(1000 * start.elapsed_time(stop) / calls)

    one_round(2)
    calls = max(2, int(5000 / one_round(4)))
    return statistics.median(one_round(calls) for _ in range(15))


def in_a_graph(function: Callable[..., object], inputs: list[Tensor]) -> Callable[[], None]:
    compiled = torch.compile(function, dynamic=False, fullgraph=True)
    compiled(*inputs)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        compiled(*inputs)
    return lambda: graph.replay()


def workload(name: str) -> Workload:
    if name.startswith("vocabulary/"):
        return vocabulary_peer.workload(Everyday(), name)
    if name.startswith("contraction/"):
        return contractions_peer.workload(Everyday(), name)
    if name.startswith("gpt2/"):
        return language_model_peer.workload(Everyday(), name)
    return WORKLOADS[name]() if name in WORKLOADS else Everyday().workload(name)


def times_of(name: str, function: Callable[..., object], inputs: list[Tensor]) -> dict[str, float]:
    times = {}
    if re.match(BY_BACK_END, name):
        for label, back_end in BACK_ENDS.items():
            with suppress(RuntimeError), sdpa_kernel(back_end):  # not each takes every type
                times[label] = microseconds(function, inputs)
        return times
    if re.match(ONLY_COMPILED, name):
        return {"flex_attention": microseconds(function, inputs)}
    if name.startswith("gpt2/"):
        return {"compiled, in a graph": microseconds(in_a_graph(function, inputs), [])}
    times["eager"] = microseconds(function, inputs)
    if not re.match(NOT_COMPILED, name):
        times["compiled"] = microseconds(torch.compile(function, dynamic=False), inputs)
    return times


def main() -> None:
    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = False
    times, checksums = {}, {}
    for name in sys.argv[1:]:
        torch.compiler.reset()
        function, inputs = workload(name)
        if re.match(ONLY_COMPILED, name):
            function = torch.compile(function, dynamic=False)
        if name not in WORKLOADS:
            checksums[name] = Everyday().checksum(function(*inputs))
        times[name] = times_of(name, function, inputs)
    print(json.dumps({"version": torch.__version__, "microseconds": times, "checksums": checksums}))


if __name__ == "__main__":
    main()
