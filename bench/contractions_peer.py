"""The rows of contractions.cpp in PyTorch, on the same data."""

from collections.abc import Callable
from functools import partial

import torch
from everyday_peer import Library, Workload
from torch import Tensor
from torch.nn import functional
from torch.nn.attention import flex_attention as flex

TOKENS = 4096
EXTENTS = {3: 320, 4: 76, 5: 32, 6: 18}


def distances(x: Tensor, y: Tensor) -> Tensor:
    return torch.addmm((y * y).sum(1), x, y.T, alpha=-2) + (x * x).sum(1, keepdim=True)


def einsum(library: Library, subscripts: str) -> Workload:
    terms = subscripts.replace("->", ",").split(",")
    n = EXTENTS[max(map(len, terms))]
    inputs = [library.data(i + 1, *[n] * len(terms[i]), dtype="float64") for i in (0, 1)]
    return lambda a, b: torch.einsum(subscripts, a, b).contiguous(), inputs


def workload(library: Library, row: str) -> Workload:
    _, name, *rest = row.split("/")
    if name == "einsum":
        return einsum(library, rest[0])
    size, data = int(rest[0]) if rest else 64, partial(library.data, dtype="bfloat16")
    attention = functional.scaled_dot_product_attention

    def heads(dtype: str = "bfloat16") -> list[Tensor]:
        return [library.data(seed, 1, 64, TOKENS, size, dtype=dtype) for seed in (1, 2, 3)]

    def biased() -> Workload:
        bias = data(4, TOKENS, TOKENS)
        return partial(
            flex.flex_attention, score_mod=lambda s, _b, _h, i, j: s + bias[i, j]
        ), heads()

    def window() -> Workload:
        mask = flex.create_block_mask(
            lambda _b, _h, i, j: (i >= j) & (i - j < 1024), None, None, TOKENS, TOKENS
        )
        return partial(flex.flex_attention, block_mask=mask), heads()

    makers: dict[str, Callable[[], Workload]] = {
        "attention": lambda: (attention, heads()),
        "causal": lambda: (partial(attention, is_causal=True), heads()),
        "float": lambda: (attention, heads("float32")),
        "soft_cap": lambda: (
            partial(flex.flex_attention, score_mod=lambda s, *_: 30 * torch.tanh(s / 30)),
            heads(),
        ),
        "bias": biased,
        "window": window,
        "one_query": lambda: (
            partial(attention, scale=0.125),
            [data(1, 1, 32, 1, 128), data(2, 1, 32, 16384, 128), data(3, 1, 32, 16384, 128) + 1],
        ),
        "kernel_matrix": lambda: (
            lambda x, v: torch.exp(-distances(x, x)) @ v,
            [0.25 * library.data(1, 50000, 16), library.data(2, 50000, size) + 1],
        ),
        "nearest": lambda: (
            lambda x, y: distances(x, y).topk(size, largest=False).values,
            [data(1, 16384, 128), data(2, 100000, 128)],
        ),
        "gated_unit": lambda: (
            lambda x, a, b: functional.silu(x @ a) * (x @ b),
            [data(1, 8192, 1024) / 16, data(2, 1024, 4096), data(3, 1024, 4096)],
        ),
        "int8_weights": lambda: (
            lambda x, w, scales: (x @ w.bfloat16()) * scales,
            [data(1, 16, 8192), (100 * library.data(2, 8192, 8192)).to(torch.int8), data(3, 8192)],
        ),
    }
    return makers[name]()
