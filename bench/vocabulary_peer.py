"""The rows of vocabulary.cpp in PyTorch, on the same data."""

from collections.abc import Callable

import torch
from everyday_peer import Library, Workload
from torch import Tensor, fft, linalg
from torch.nn import functional

MANY = 1 << 26


def keys(seed: int, count: int = MANY) -> Tensor:
    counting = torch.arange(count, device="cuda", dtype=torch.float64)
    return torch.sin(counting * 48271 % 2147483647 + seed).float()


def convolution(library: Library, shape: list[int], taps: int) -> Workload:
    function = (functional.conv1d, functional.conv2d, functional.conv3d)[len(shape) - 1]
    kernel = library.data(2, *[taps] * len(shape)).flip(list(range(len(shape))))
    inputs = [library.data(1, 1, 1, *shape), kernel[None, None]]
    return lambda x, w: function(x, w, padding=taps // 2), inputs


def workload(library: Library, row: str) -> Workload:
    _, name, *rest = row.split("/")
    size, data = int(rest[0]) if rest else 0, library.data

    def wave(seed: int) -> Tensor:
        return torch.complex(data(seed, MANY), data(seed + 1, MANY))

    def doubles(seed: int, *shape: int) -> Tensor:
        return data(seed, *shape, dtype="float64")

    def matrices() -> Tensor:
        a = doubles(1, (1 << 25) // size**2, size, size)
        return (a + a.mT) / (2 * size) + 1.125 * torch.eye(size, device="cuda")

    makers: dict[str, Callable[[], Workload]] = {
        "sort": lambda: (lambda x: x.sort().values, [keys(1).view(-1, size)]),
        "argsort": lambda: (lambda x: x.argsort(stable=True), [keys(1).view(-1, size)]),
        "topk": lambda: (lambda x: x.topk(32).values, [keys(1, 4096 * 131072).view(4096, -1)]),
        "median": lambda: (torch.median, [keys(1) + 2]),
        "extract": lambda: (lambda x: x[x > 0], [keys(1)]),
        "nonzero": lambda: (torch.nonzero, [keys(1) > 0]),
        "unique_values": lambda: (torch.unique, [keys(1)]),
        "searchsorted": lambda: (torch.searchsorted, [keys(1).sort().values, keys(2)]),
        "bincount": lambda: (torch.bincount, [library.indices(MANY, 65536)]),
        "bincount_weights": lambda: (torch.bincount, [library.indices(MANY, 1000), keys(1) + 1]),
        "convolve_101": lambda: convolution(library, [MANY], 101),
        "convolve_7x7": lambda: convolution(library, [8192] * 2, 7),
        "convolve_5x5x5": lambda: convolution(library, [256] * 3, 5),
        "fft": lambda: (fft.fft, [wave(1)]),
        "rfftn": lambda: (fft.rfftn, [data(1, 8192, 8192)]),
        "filter": lambda: (lambda x, h: fft.ifft(fft.fft(x) * h), [wave(1), wave(3)]),
        "solve_one": lambda: (
            linalg.solve,
            [doubles(1, 8, 8) + 8 * torch.eye(8, device="cuda"), doubles(2, 8)],
        ),
        "solve": lambda: (linalg.solve, [matrices(), doubles(2, (1 << 25) // size**2, size, 1)]),
        "inv": lambda: (linalg.inv, [matrices()]),
        "det": lambda: (linalg.det, [matrices()]),
        "cholesky": lambda: (linalg.cholesky, [matrices()]),
    }
    return makers[name]()
