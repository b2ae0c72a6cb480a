"""What lets one kernel of npbench_peer.py run in any rival, and how it is timed.

A time loop also runs as one CUDA graph under torch.compile (NAME+graph), and unrolled ten times in
JAX (NAME+unroll). Products of floats are in full precision, as gx's are by default.
"""

import math
import statistics
import sys
import time
from collections.abc import Callable
from importlib import import_module
from typing import Any

Array = Any  # of any of the libraries, or a tuple of them
Library = Any

RIVAL, SMALL, ONCE = sys.argv[1], "--small" in sys.argv, "--once" in sys.argv
JAX, TORCH = RIVAL == "jax", RIVAL in ("torch", "compile")
ALL = slice(None)
SOLVERS = {"jax": "jax.scipy.linalg", "cupy": "cupyx.scipy.linalg", "numpy": "scipy.linalg"}

jax: Library = import_module("jax") if JAX else None
xp: Library = import_module("jax.numpy" if JAX else "torch" if TORCH else RIVAL)
linalg: Library = None if TORCH else import_module(SOLVERS[RIVAL])
ON = {"device": "cuda"} if TORCH and xp.cuda.is_available() else {}
if JAX:
    jax.config.update("jax_enable_x64", True)
    jax.config.update("jax_default_matmul_precision", "highest")
if TORCH:
    xp.set_default_dtype(xp.float64)
    xp.backends.cudnn.allow_tf32, xp.backends.cudnn.benchmark = False, True
    inductor: Library = import_module("torch._inductor.config")
    inductor.autotune_local_cache = False  # A choice made on a busy GPU is not to be kept.

# Under torch.compile a loop's counter is a tensor of one element, so that nothing recompiles.
COUNTERS = [xp.full((1,), t, **ON) if RIVAL == "compile" else t for t in range(1000)]
unroll = 1


def pick(paper: int, tiny: int) -> int:
    return tiny if SMALL else paper


def cast(a: Array, dtype: object) -> Array:
    return a.to(dtype) if TORCH else a.astype(dtype)


def zeros(*shape: int, dtype: object = None) -> Array:
    return xp.zeros(shape, dtype=dtype or xp.float64, **ON)


def plain_noise(count: int, seed: int) -> Array:
    a = (xp.arange(count, dtype=xp.int64, **ON) * 48271 + seed * 1000003) % 2147483647
    a = a * a % 2147483647
    return cast(a * a % 2147483647, xp.float64) / 2147483648.0


noise = jax.jit(plain_noise, static_argnums=0) if JAX else plain_noise


def data(seed: int, *shape: int) -> Array:
    return noise(math.prod(shape), seed).reshape(shape)


def floats(seed: int, *shape: int) -> Array:
    return cast(data(seed, *shape), xp.float32)


def put(a: Array, where: object, value: Array) -> Array:
    if JAX:
        return a.at[where].set(value)
    a[where] = value
    return a


def at(a: Array, t: Array, axis: int = 0) -> Array:
    if RIVAL == "compile":
        return a.index_select(axis, t).squeeze(axis)
    return a[(slice(None),) * axis + (t,)]


def put_at(a: Array, t: Array, value: Array) -> Array:
    return a.index_copy_(0, t, value[None]) if RIVAL == "compile" else put(a, t, value)


def fused(function: Callable[..., Array]) -> Callable[..., Array]:
    return xp.compile(function, dynamic=False) if RIVAL == "compile" else function


def loop(count: int, body: Callable[..., Array], state: Array, *constants: Array) -> Array:
    if JAX:
        return jax.lax.fori_loop(
            0, count, lambda t, s: body(t, *s, *constants), state, unroll=unroll
        )
    for t in COUNTERS[:count]:
        state = body(t, *state, *constants)
    return state


class Work:
    """run(*state, *constants) gives the new state, or if there is none the results."""

    def __init__(
        self,
        run: Callable[..., Array],
        state: Array = (),
        constants: Array = (),
        loops: bool = False,
        checked: slice = ALL,
    ) -> None:
        self.state, self.constants, self.loops, self.checked = state, constants, loops, checked
        self.run = (
            jax.jit(run, donate_argnums=range(len(state))) if JAX else run if loops else fused(run)
        )

    def __call__(self) -> None:
        self.out = self.run(*self.state, *self.constants)
        if self.state:
            self.state = self.out

    def seconds(self, call: Callable[[], None], count: int) -> float:
        start = time.perf_counter()
        for _ in range(count):
            call()
        if JAX:
            jax.block_until_ready(self.out)
        elif ON:
            xp.cuda.synchronize()
        elif RIVAL == "cupy":
            xp.cuda.Device().synchronize()
        return (time.perf_counter() - start) / count

    def measure(self, label: str, call: Callable[[], None]) -> None:
        """The checksum is of the first run. The time is the median of 7 batches of 5 ms or more."""
        seconds = self.seconds(call, 1)
        flat = (cast(a.reshape(-1), xp.float64) for a in self.out[self.checked])
        checksum = sum(float((a * noise(a.shape[0], 99)).sum()) for a in flat)
        if not ONCE:
            batch = 1 + int(5e-3 / min(self.seconds(call, 1) for _ in range(2)))
            seconds = statistics.median(self.seconds(call, batch) for _ in range(7))
        print(f"{label} {1e6 * seconds:.1f} {checksum:.12e}", flush=True)


KERNELS: dict[str, Callable[[], Work]] = {}


def kernel(make: Callable[[], Work]) -> None:
    KERNELS[make.__name__] = make


def run_kernel(name: str) -> None:
    global unroll
    unroll, work = 1, KERNELS[name]()
    start = tuple(a.clone() for a in work.state) if work.loops and TORCH else ()
    work.measure(name, work)
    if work.loops and JAX:
        unroll, work = 10, KERNELS[name]()
        work.measure(name + "+unroll", work)
    if work.loops and RIVAL == "compile" and ON and not ONCE:
        graph, work.state = xp.cuda.CUDAGraph(), start
        with xp.cuda.graph(graph):
            work()
        work.measure(name + "+graph", graph.replay)


def main() -> None:
    for name in [word for word in sys.argv[2:] if not word.startswith("--")] or KERNELS:
        if RIVAL == "compile":
            xp._dynamo.reset()
        try:
            run_kernel(name)
        except Exception as failure:  # The other rivals may still do it.
            print(f"# {name} failed: {failure!r:.400}", flush=True)
