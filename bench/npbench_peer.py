"""The work and the inputs of npbench.cpp, in its rivals.

usage: npbench_peer.py numpy|cupy|torch|compile|jax [--small] [--once] [NAME...]
"""

import math
from collections.abc import Callable
from importlib import import_module

from npbench_library import (
    ALL,
    JAX,
    ON,
    RIVAL,
    TORCH,
    Array,
    Work,
    at,
    cast,
    data,
    floats,
    fused,
    jax,
    kernel,
    linalg,
    loop,
    main,
    pick,
    put,
    put_at,
    xp,
    zeros,
)

lo, mid, hi = slice(0, -2), slice(1, -1), slice(2, None)
head, tail = slice(0, -1), slice(1, None)
alpha, beta = 1.5, 1.2


def sweeps(count: int, sweep: Callable[[Array], Array], *shape: int) -> Work:
    inner = (mid,) * len(shape)

    @fused
    def step(t: Array, A: Array, B: Array) -> Array:
        B = put(B, inner, sweep(A))
        return put(A, inner, sweep(B)), B

    return Work(lambda *s: loop(count, step, s), (data(1, *shape), data(2, *shape)), loops=True)


@kernel
def jacobi_1d() -> Work:
    return sweeps(pick(1000, 5), lambda u: 0.33333 * (u[lo] + u[mid] + u[hi]), pick(32000, 50))


@kernel
def jacobi_2d() -> Work:
    def sweep(u: Array) -> Array:
        return 0.2 * (u[mid, mid] + u[mid, lo] + u[mid, hi] + u[hi, mid] + u[lo, mid])

    return sweeps(pick(50, 5), sweep, *[pick(2800, 30)] * 2)


@kernel
def heat_3d() -> Work:
    def sweep(u: Array) -> Array:
        c = u[mid, mid, mid]
        return (
            0.125 * (u[hi, mid, mid] - 2 * c + u[lo, mid, mid])
            + 0.125 * (u[mid, hi, mid] - 2 * c + u[mid, lo, mid])
            + 0.125 * (u[mid, mid, hi] - 2 * c + u[mid, mid, lo])
            + c
        )

    return sweeps(pick(100, 5), sweep, *[pick(120, 12)] * 3)


@kernel
def fdtd_2d() -> Work:
    m, n, steps = pick(1000, 20), pick(1200, 24), pick(100, 5)

    @fused
    def step(t: Array, ex: Array, ey: Array, hz: Array, source: Array) -> Array:
        ey = put(ey, 0, at(source, t))
        ey = put(ey, tail, ey[tail] - 0.5 * (hz[tail] - hz[head]))
        ex = put(ex, (ALL, tail), ex[:, tail] - 0.5 * (hz[:, tail] - hz[:, head]))
        return (
            ex,
            ey,
            put(
                hz,
                (head, head),
                hz[head, head]
                - 0.7 * (ex[head, tail] - ex[head, head] + ey[tail, head] - ey[head, head]),
            ),
        )

    return Work(
        lambda *s: loop(steps, step, s[:3], s[3]),
        tuple(data(i, m, n) for i in (1, 2, 3)),
        (data(4, steps),),
        True,
    )


@kernel
def cavity_flow() -> Work:
    n, steps, count = pick(101, 15), pick(10, 5), pick(50, 5)
    h, dt, rho, nu = 2 / (n - 1), 0.1 / (n - 1) ** 2, 1.0, 0.1

    def ddx(f: Array) -> Array:
        return (f[mid, hi] - f[mid, lo]) / (2 * h)

    def ddy(f: Array) -> Array:
        return (f[hi, mid] - f[lo, mid]) / (2 * h)

    def around(f: Array) -> Array:
        return f[mid, hi] + f[mid, lo] + f[hi, mid] + f[lo, mid]

    @fused
    def source(u: Array, v: Array) -> Array:
        return rho * ((ddx(u) + ddy(v)) / dt - ddx(u) ** 2 - 2 * (ddy(u) * ddx(v)) - ddy(v) ** 2)

    @fused
    def relax(t: Array, p: Array, b: Array) -> Array:
        p = put(p, (mid, mid), 0.25 * around(p) - h * h / 4 * b)
        p = put(p, (ALL, -1), p[:, -2])
        p = put(p, 0, p[1])
        p = put(p, (ALL, 0), p[:, 1])
        return (put(p, -1, 0.0),)

    @fused
    def advance(u: Array, v: Array, p: Array) -> Array:
        def moved(f: Array) -> Array:
            c = f[mid, mid]
            return (
                c
                - dt / h * (u[mid, mid] * (c - f[mid, lo]) + v[mid, mid] * (c - f[lo, mid]))
                + nu * dt / (h * h) * (around(f) - 4 * c)
            )

        def walls(f: Array, new: Array, lid: float) -> Array:
            return put(
                put(put(put(put(f, (mid, mid), new), 0, 0.0), (ALL, 0), 0.0), (ALL, -1), 0.0),
                -1,
                lid,
            )

        a, b = moved(u) - dt / rho * ddx(p), moved(v) - dt / rho * ddy(p)
        return walls(u, a, 1.0), walls(v, b, 0.0)

    def step(t: Array, u: Array, v: Array, p: Array) -> Array:
        (p,) = loop(count, relax, (p,), source(u, v))
        return *advance(u, v, p), p

    def run(*s: Array) -> Array:
        return (
            jax.lax.fori_loop(0, steps, lambda t, s: step(t, *s), s)
            if JAX
            else loop(steps, step, s)
        )

    return Work(run, (zeros(n, n), zeros(n, n), zeros(n, n)), loops=True)


@kernel
def floyd_warshall() -> Work:
    n = pick(2800, 30)
    step = fused(lambda k, p: (xp.minimum(p, at(p, k, 1)[:, None] + at(p, k)),))
    return Work(
        lambda *s: loop(pick(400, 30), step, s),
        (cast(1 + 999 * data(1, n, n), xp.int32),),
        loops=True,
    )


@kernel
def mandelbrot1() -> Work:
    n, steps = pick(1000, 30), pick(200, 20)

    @fused
    def step(t: Array, Z: Array, N: Array, C: Array) -> Array:
        inside = abs(Z) < 2
        return xp.where(inside, Z * Z + C, Z), xp.where(inside, t, N)

    @fused
    def in_parts(
        t: Array, a: Array, b: Array, N: Array, x: Array, y: Array
    ) -> Array:  # torch.compile makes no kernels for complex numbers
        inside = xp.hypot(a, b) < 2
        return (
            xp.where(inside, a * a - b * b + x, a),
            xp.where(inside, 2 * a * b + y[:, None], b),
            xp.where(inside, t, N),
        )

    def run(x: Array, y: Array) -> Array:
        N = zeros(n, n, dtype=xp.int64)
        if RIVAL == "compile":
            N = loop(steps, in_parts, (zeros(n, n), zeros(n, n), N), x, y)[2]
        else:
            N = loop(steps, step, (zeros(n, n, dtype=xp.complex128), N), x + y[:, None] * 1j)[1]
        return (xp.where(N == steps - 1, 0, N),)

    return Work(
        run, (), (xp.linspace(-2.25, 0.75, n, **ON), xp.linspace(-1.25, 1.25, n, **ON)), True
    )


@kernel
def nbody() -> Work:
    n, steps, dt, soft, G = pick(100, 12), pick(100, 5), 0.01, 0.1, 1.0

    def accelerate(pos: Array, mass: Array) -> Array:
        d = pos[None] - pos[:, None]
        return G * (d * (((d * d).sum(2) + soft * soft) ** -1.5 * mass)[:, :, None]).sum(1)

    @fused
    def step(
        t: Array, kinetic: Array, potential: Array, pos: Array, vel: Array, acc: Array, mass: Array
    ) -> Array:
        vel = vel + dt / 2 * acc
        pos = pos + dt * vel
        acc = accelerate(pos, mass)
        vel = vel + dt / 2 * acc
        r = xp.sqrt(((pos[None] - pos[:, None]) ** 2).sum(2))
        return (
            put_at(kinetic, t, 0.5 * (mass[:, None] * vel * vel).sum()),
            put_at(potential, t, -0.5 * G * xp.where(r > 0, mass[:, None] * mass / r, 0.0).sum()),
            pos,
            vel,
            acc,
        )

    def run(*s: Array) -> Array:
        return loop(steps, step, (*s[:4], accelerate(s[2], s[4])), s[4])[:4]

    return Work(
        run,
        (zeros(steps), zeros(steps), data(1, n, 3), data(2, n, 3)),
        (zeros(n) + 20 / n,),
        True,
        slice(3),
    )


@kernel
def hdiff() -> Work:
    rows, columns, levels = pick(256, 10), pick(256, 12), pick(160, 6)

    def run(u: Array, coeff: Array) -> Array:
        c = u[mid, mid]
        lap = 4 * c - (u[hi, mid] + u[lo, mid] + u[mid, hi] + u[mid, lo])

        def limited(flux: Array, slope: Array) -> Array:
            return xp.where(flux * slope > 0, 0.0, flux)

        fx = limited(lap[tail, mid] - lap[head, mid], c[tail, mid] - c[head, mid])
        fy = limited(lap[mid, tail] - lap[mid, head], c[mid, tail] - c[mid, head])
        return (c[mid, mid] - coeff * (fx[tail] - fx[head] + fy[:, tail] - fy[:, head]),)

    return Work(run, (), (data(1, rows + 4, columns + 4, levels), data(2, rows, columns, levels)))


@kernel
def gemver() -> Work:
    n = pick(8000, 40)

    def run(
        A: Array, x: Array, w: Array, u1: Array, v1: Array, u2: Array, v2: Array, y: Array, z: Array
    ) -> Array:
        A += xp.outer(u1, v1) + xp.outer(u2, v2)
        x = x + beta * (y @ A) + z
        return A, x, w + alpha * (A @ x)

    return Work(run, (data(1, n, n), zeros(n), zeros(n)), tuple(data(i, n) for i in range(2, 8)))


@kernel
def gesummv() -> Work:
    n = pick(11200, 40)
    return Work(
        lambda A, B, x: (alpha * (A @ x) + beta * (B @ x),),
        (),
        (data(1, n, n), data(2, n, n), data(3, n)),
    )


@kernel
def atax() -> Work:
    m, n = pick(18000, 36), pick(22000, 44)
    return Work(lambda A, x: ((A @ x) @ A,), (), (data(1, m, n), data(2, n)))


@kernel
def bicg() -> Work:
    m, n = pick(18000, 36), pick(22000, 44)
    return Work(lambda A, p, r: (r @ A, A @ p), (), (data(1, n, m), data(2, m), data(3, n)))


@kernel
def mvt() -> Work:
    n = pick(16000, 40)
    return Work(
        lambda x1, x2, A, y1, y2: (x1 + A @ y1, x2 + y2 @ A),
        (data(4, n), data(5, n)),
        (data(1, n, n), data(2, n), data(3, n)),
    )


@kernel
def gemm() -> Work:
    m, n, k = pick(2000, 20), pick(2300, 23), pick(2600, 26)

    def run(C: Array, A: Array, B: Array) -> Array:
        return (
            C.addmm_(A, B, beta=beta, alpha=alpha)
            if RIVAL == "torch"
            else alpha * (A @ B) + beta * C,
        )

    return Work(run, (data(3, m, n),), (data(1, m, k), data(2, k, n)))


@kernel
def k3mm() -> Work:
    s = [pick(100, 1) * i for i in (32, 40, 36, 48, 44)]
    return Work(
        lambda A, B, C, D: (A @ B @ C @ D,),
        (),
        tuple(data(i + 1, s[i], s[i + 1]) for i in range(4)),
    )


@kernel
def doitgen() -> Work:
    r, q, p = pick(220, 6), pick(250, 7), pick(270, 9)
    return Work(
        lambda A, C4: ((A.reshape(-1, p) @ C4).reshape(r, q, p),),
        (data(1, r, q, p),),
        (data(2, p, p) * (2 / p),),
    )


@kernel
def syrk() -> Work:
    m, n = pick(1000, 20), pick(1200, 24)

    def run(C: Array, A: Array) -> Array:
        if RIVAL == "cupy":  # the one rival that reaches cuBLAS's own
            return (import_module("cupy.cublas").syrk("N", A, C, alpha, beta, lower=True),)
        i = xp.arange(n, **ON)
        return (xp.where(i[:, None] >= i, alpha * (A @ A.T) + beta * C, C),)

    return Work(run, (data(2, n, n),), (data(1, n, m),))


@kernel
def trisolv() -> Work:
    n = pick(16000, 40)

    def run(L: Array, b: Array) -> Array:
        if TORCH:
            return (xp.linalg.solve_triangular(L, b[:, None], upper=False),)
        return (linalg.solve_triangular(L, b, lower=True, check_finite=False),)

    return Work(run, (), (data(1, n, n) + n * xp.eye(n, **ON), data(2, n)))


@kernel
def covariance() -> Work:
    m, n = pick(1200, 12), pick(1400, 14)

    def run(X: Array) -> Array:
        centred = X - X.mean(0)
        return (centred.T @ centred / (n - 1.0),)

    return Work(run, (), (data(1, n, m),))


@kernel
def correlation() -> Work:
    m, n = pick(1200, 12), pick(1400, 14)

    def run(X: Array) -> Array:
        spread = X.std(0, correction=0) if TORCH else X.std(0)
        z = (X - X.mean(0)) / (math.sqrt(n) * xp.where(spread <= 0.1, 1.0, spread))
        corr = z.T @ z
        if JAX:
            return (xp.where(xp.eye(m, dtype=bool), 1.0, corr),)
        corr.diagonal().fill_(1) if TORCH else xp.fill_diagonal(corr, 1)
        return (corr,)

    return Work(run, (), (data(1, n, m),))


@kernel
def arc_distance() -> Work:
    def run(t1: Array, p1: Array, t2: Array, p2: Array) -> Array:
        h = xp.sin((t2 - t1) / 2) ** 2 + xp.cos(t1) * xp.cos(t2) * xp.sin((p2 - p1) / 2) ** 2
        return (2 * xp.arctan2(xp.sqrt(h), xp.sqrt(1 - h)),)

    return Work(run, (), tuple(data(i, pick(10_000_000, 100)) for i in (1, 2, 3, 4)))


@kernel
def compute() -> Work:
    n = pick(12500, 30)
    return Work(
        lambda A, B: (xp.clip(A, 2, 10) * 4 + B * 3 + 9,),
        (),
        tuple(cast(1000 * data(i, n, n), xp.int64) for i in (1, 2)),
    )


@kernel
def go_fast() -> Work:
    n = pick(12500, 30)
    return Work(lambda A: (A + xp.tanh(A.diagonal()).sum(),), (), (data(1, n, n),))


@kernel
def azimint_hist() -> Work:
    n, bins = pick(1_000_000, 500), pick(1000, 10)

    def run(values: Array, radius: Array) -> Array:
        low, high = radius.min(), radius.max()
        index = xp.clip(cast((radius - low) / (high - low) * bins, xp.int64), 0, bins - 1)

        def totals(w: Array) -> Array:
            if JAX:
                return zeros(bins).at[index].add(w)
            if TORCH:
                return zeros(bins).index_add_(0, index, w)
            out = zeros(bins)
            xp.add.at(out, index, w)
            return out

        return (totals(values) / totals(xp.ones_like(values)),)

    return Work(run, (), (data(1, n), data(2, n)))


def last_softmax(x: Array) -> Array:
    if TORCH:
        return xp.softmax(x, -1)
    e = xp.exp(x - x.max(-1, keepdims=True))
    return e / e.sum(-1, keepdims=True)


@kernel
def softmax() -> Work:
    return Work(
        lambda x: (last_softmax(x),),
        (),
        (floats(1, pick(64, 2), pick(16, 3), *[pick(512, 10)] * 2),),
    )


@kernel
def mlp() -> Work:
    s = 3, pick(30000, 30), pick(10000, 20), pick(1000, 10)
    W = [
        cast((data(i + 2, s[i], s[i + 1]) - 0.5) * (4 / math.sqrt(s[i])), xp.float32)
        for i in range(3)
    ]

    def relu(x: Array) -> Array:
        return xp.relu(x) if TORCH else xp.maximum(x, 0)

    def run(x: Array, W1: Array, W2: Array, W3: Array, b1: Array, b2: Array, b3: Array) -> Array:
        return (last_softmax(relu(relu(x @ W1 + b1) @ W2 + b2) @ W3 + b3),)

    return Work(run, (), (floats(1, 8, 3), *W, *(floats(i + 5, s[i + 1]) for i in range(3))))


@kernel
def conv2d_bias() -> Work:
    n, s, k, f = pick(8, 2), pick(256, 12), pick(20, 3), pick(16, 4)

    def run(image: Array, w: Array, bias: Array) -> Array:
        if JAX:
            return (
                jax.lax.conv_general_dilated(
                    image, w, (1, 1), "VALID", dimension_numbers=("NHWC", "HWIO", "NHWC")
                )
                + bias,
            )
        if TORCH:
            return (
                xp.nn.functional.conv2d(
                    image.permute(0, 3, 1, 2), w.permute(3, 2, 0, 1), bias
                ).permute(0, 2, 3, 1),
            )
        o, t = s - k + 1, image.strides
        patches = xp.lib.stride_tricks.as_strided(image, (n, o, o, k, k * 3), (*t[:3], t[1], t[3]))
        return (patches.reshape(n * o * o, -1) @ w.reshape(-1, f) + bias,)

    return Work(run, (), (floats(1, n, s, s, 3), floats(2, k, k, 3, f), floats(3, f)))


if __name__ == "__main__":
    main()
