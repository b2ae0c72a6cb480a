#!/usr/bin/env python3
"""Times the fused workloads in PyTorch, eager and compiled, and prints JSON. Needs a GPU.

usage: torch_peer.py NAME...

Each figure is the median, in microseconds, over 15 rounds of back-to-back calls.
"""

import json
import statistics
import sys
from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional

Workload = tuple[Callable[..., Tensor], list[Tensor]]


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


WORKLOADS: dict[str, Callable[[], Workload]] = {
    "gated": gated,
    "transpose_add": transpose_add,
    "stencil": stencil,
}


def microseconds(function: Callable[..., Tensor], inputs: list[Tensor]) -> float:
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


def main() -> None:
    times = {}
    for name in sys.argv[1:]:
        function, inputs = WORKLOADS[name]()
        torch.compiler.reset()
        compiled = torch.compile(function, dynamic=False)
        times[name] = {
            "eager": microseconds(function, inputs),
            "compiled": microseconds(compiled, inputs),
        }
    print(json.dumps({"version": torch.__version__, "microseconds": times}))


if __name__ == "__main__":
    main()
