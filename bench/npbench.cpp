// Kernels of NPBench (github.com/spcl/npbench), written from their mathematics as a gx user would.
// Sizes are NPBench's "paper" ones, with fewer time steps. npbench_peer.py has the same work and
// inputs.
//   gx_npbench [--small] [--once] [name...]     prints: name microseconds checksum  # remarks
// Each kernel has a second line, name+capture, for all of its work under gx::capture.
#include <gx/gx.hpp>

#include <algorithm>
#include <chrono>
#include <complex>
#include <cstdio>
#include <functional>
#include <string>
#include <vector>

namespace {

using gx::all;
using gx::axis;
using gx::end;
using gx::index_t;
using gx::range;
using vec = gx::vector<double>;
using mat = gx::matrix<double>;
using cube = gx::tensor<double, 3>;

bool small = false, once = false, captured = false;
std::string label;

index_t pick(index_t paper, index_t tiny) { return small ? tiny : paper; }

// Values in [0, 1) that every library computes to the same bits.
gx::expr<double, 1> noise(index_t count, std::int64_t seed) {
  constexpr std::int64_t prime = 2147483647;
  const auto a = mod(gx::arange<std::int64_t>(count) * 48271 + seed * 1000003, prime);
  const auto b = mod(mul(a, a), prime);
  return gx::cast<double>(mod(mul(b, b), prime)) / 2147483648.0;
}

template <class T = double, class... Extents>
gx::tensor<T, sizeof...(Extents)> input(int seed, Extents... extents) {
  return gx::cast<T>(reshape(noise((index_t(extents) * ...), seed), {extents...}));
}

template <class... Es>
double checksum(const Es&... e) {
  return (double(dot(gx::cast<double>(reshape(e, {-1})), noise(e.size(), 99))) + ...);
}

double seconds(const std::function<void()>& work, int count) {
  gx::synchronize();
  const auto start = std::chrono::steady_clock::now();
  for (int i = 0; i < count; ++i) work();
  gx::synchronize();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count() / count;
}

// The checksum is that of the first run. The time is the median of 7 batches of at least 5 ms.
void measure(std::function<void()> work, const std::function<double()>& check) {
  gx::reset_stats();
  const double first = seconds(
      [&] {
        if (captured) work = gx::capture(work);
        work();
      },
      1);
  const long compiles = gx::stats().compiles;
  const double sum = check();
  gx::reset_stats();
  std::vector<double> times{once ? first : seconds(work, 1)};
  const long launches = gx::stats().launches;
  if (!once) {
    const int batch = 1 + int(5e-3 / times[0]);
    times.clear();
    for (int i = 0; i < 7; ++i) times.push_back(seconds(work, batch));
    std::ranges::sort(times);
  }
  std::printf("%s %.1f %.12e  # launches %ld, first run %.2f s with %ld compiles\n", label.c_str(),
              1e6 * times[times.size() / 2], sum, launches, first, compiles);
  std::fflush(stdout);
}

constexpr range lo(0, end - 2), in(1, end - 1), hi(2, end), head(0, end - 1), tail(1, end);
constexpr double alpha = 1.5, beta = 1.2;

void jacobi_1d() {
  const index_t n = pick(32000, 50), steps = pick(1000, 5);
  vec A = input(1, n), B = input(2, n);
  measure(
      [&] {
        for (int t = 0; t < steps; ++t) {
          B(in) = 0.33333 * (A(lo) + A(in) + A(hi));
          A(in) = 0.33333 * (B(lo) + B(in) + B(hi));
        }
      },
      [&] { return checksum(A, B); });
}

void jacobi_2d() {
  const index_t n = pick(2800, 30), steps = pick(50, 5);
  mat A = input(1, n, n), B = input(2, n, n);
  const auto sweep = [](mat& to, const mat& u) {
    to(in, in) = 0.2 * (u(in, in) + u(in, lo) + u(in, hi) + u(hi, in) + u(lo, in));
  };
  measure(
      [&] {
        for (int t = 0; t < steps; ++t) sweep(B, A), sweep(A, B);
      },
      [&] { return checksum(A, B); });
}

void heat_3d() {
  const index_t n = pick(120, 12), steps = pick(100, 5);
  cube A = input(1, n, n, n), B = input(2, n, n, n);
  const auto sweep = [](cube& to, const cube& u) {
    const auto c = u(in, in, in);
    to(in, in, in) = 0.125 * (u(hi, in, in) - 2 * c + u(lo, in, in)) +
                     0.125 * (u(in, hi, in) - 2 * c + u(in, lo, in)) +
                     0.125 * (u(in, in, hi) - 2 * c + u(in, in, lo)) + c;
  };
  measure(
      [&] {
        for (int t = 0; t < steps; ++t) sweep(B, A), sweep(A, B);
      },
      [&] { return checksum(A, B); });
}

void fdtd_2d() {
  const index_t m = pick(1000, 20), n = pick(1200, 24), steps = pick(100, 5);
  mat ex = input(1, m, n), ey = input(2, m, n), hz = input(3, m, n);
  const vec source = input(4, steps);
  measure(
      [&] {
        for (int t = 0; t < steps; ++t) {
          ey.row(0) = source(t);
          ey(tail, all) -= 0.5 * (hz(tail, all) - hz(head, all));
          ex(all, tail) -= 0.5 * (hz(all, tail) - hz(all, head));
          hz(head, head) -=
              0.7 * (ex(head, tail) - ex(head, head) + ey(tail, head) - ey(head, head));
        }
      },
      [&] { return checksum(ex, ey, hz); });
}

void hdiff() {
  const index_t I = pick(256, 10), J = pick(256, 12), K = pick(160, 6);
  const cube u = input(1, I + 4, J + 4, K), coeff = input(2, I, J, K);
  cube out;
  measure(
      [&] {
        const auto c = u(in, in, all);
        const auto lap =
            4 * c - (u(hi, in, all) + u(lo, in, all) + u(in, hi, all) + u(in, lo, all));
        const auto limited = [](const auto& flux, const auto& slope) {
          return where(flux % slope > 0, 0, flux);
        };
        const auto fx =
            limited(lap(tail, in, all) - lap(head, in, all), c(tail, in, all) - c(head, in, all));
        const auto fy =
            limited(lap(in, tail, all) - lap(in, head, all), c(in, tail, all) - c(in, head, all));
        out = c(in, in, all) - coeff % (fx(tail, all, all) - fx(head, all, all) +
                                        fy(all, tail, all) - fy(all, head, all));
      },
      [&] { return checksum(out); });
}

void cavity_flow() {
  const index_t n = pick(101, 15), steps = pick(10, 5), sweeps = pick(50, 5);
  const double h = 2.0 / (n - 1), dt = 0.1 / ((n - 1) * (n - 1)), rho = 1, nu = 0.1;
  mat u(n, n), v(n, n), p(n, n), b(n - 2, n - 2);
  const auto ddx = [&](const mat& f) { return (f(in, hi) - f(in, lo)) / (2 * h); };
  const auto ddy = [&](const mat& f) { return (f(hi, in) - f(lo, in)) / (2 * h); };
  const auto around = [](const mat& f) { return f(in, hi) + f(in, lo) + f(hi, in) + f(lo, in); };
  const auto moved = [&](const mat& f) {
    const auto c = f(in, in);
    return c - dt / h * (u(in, in) % (c - f(in, lo)) + v(in, in) % (c - f(lo, in))) +
           nu * dt / (h * h) * (around(f) - 4 * c);
  };
  measure(
      [&] {
        for (int t = 0; t < steps; ++t) {
          b = rho *
              ((ddx(u) + ddy(v)) / dt - square(ddx(u)) - 2 * (ddy(u) % ddx(v)) - square(ddy(v)));
          for (int q = 0; q < sweeps; ++q) {
            p(in, in) = 0.25 * around(p) - h * h / 4 * b;
            p.col(n - 1) = p.col(n - 2);
            p.row(0) = p.row(1);
            p.col(0) = p.col(1);
            p.row(n - 1) = 0;
          }
          gx::tie(u(in, in), v(in, in)) =
              gx::results(moved(u) - dt / rho * ddx(p), moved(v) - dt / rho * ddy(p));
          u.row(0) = 0, u.col(0) = 0, u.col(n - 1) = 0, u.row(n - 1) = 1;
          v.row(0) = 0, v.row(n - 1) = 0, v.col(0) = 0, v.col(n - 1) = 0;
        }
      },
      [&] { return checksum(u, v, p); });
}

void floyd_warshall() {
  const index_t n = pick(2800, 30), pivots = pick(400, 30);
  gx::matrix<std::int32_t> path = gx::cast<std::int32_t>(1 + 999 * input(1, n, n));
  measure(
      [&] {
        for (int k = 0; k < pivots; ++k) path = minimum(path, as_col(path.col(k)) + path.row(k));
      },
      [&] { return checksum(path); });
}

void mandelbrot1() {
  using complex = std::complex<double>;
  const index_t n = pick(1000, 30), steps = pick(200, 20);
  gx::matrix<complex> C(n, n), Z(n, n);
  gx::matrix<std::int64_t> N(n, n);
  const vec x = gx::linspace<double>(-2.25, 0.75, n), y = gx::linspace<double>(-1.25, 1.25, n);
  measure(
      [&] {
        C = x + as_col(y) * complex(0, 1);
        Z.fill(0), N.fill(0);
        for (int t = 0; t < steps; ++t) {
          const auto inside = abs(Z) < 2;
          gx::tie(Z, N) = gx::results(where(inside, Z % Z + C, Z), where(inside, t, N));
        }
        N = where(N == steps - 1, 0, N);
      },
      [&] { return checksum(N); });
}

void nbody() {
  const index_t n = pick(100, 12), steps = pick(100, 5);
  const double dt = 0.01, soft = 0.1, G = 1;
  const vec mass = gx::full<double>({n}, 20.0 / n);
  mat pos = input(1, n, 3), vel = input(2, n, 3), acc(n, 3);
  vec kinetic(steps), potential(steps);
  const auto apart = [&] { return expand_dims(pos, axis(0)) - expand_dims(pos, axis(1)); };
  const auto accelerate = [&] {
    const auto d = apart();
    const auto weight = mul(pow(sum(square(d), axis(2)) + soft * soft, -1.5), mass);
    acc = G * sum(mul(d, expand_dims(weight, axis(2))), axis(1));
  };
  measure(
      [&] {
        accelerate();
        for (int t = 0; t < steps; ++t) {
          vel += dt / 2 * acc;
          pos += dt * vel;
          accelerate();
          vel += dt / 2 * acc;
          const auto r = sqrt(sum(square(apart()), axis(2)));
          kinetic(t) = 0.5 * sum(mul(as_col(mass), square(vel)));
          potential(t) = -0.5 * G * sum(where(r > 0, outer(mass, mass) / r, 0));
        }
      },
      [&] { return checksum(kinetic, potential, pos); });
}

void gemver() {
  const index_t n = pick(8000, 40);
  mat A = input(1, n, n);
  const vec u1 = input(2, n), v1 = input(3, n), u2 = input(4, n), v2 = input(5, n);
  const vec y = input(6, n), z = input(7, n);
  vec x(n), w(n);
  measure(
      [&] {
        A += outer(u1, v1) + outer(u2, v2);
        x += beta * y * A + z;
        w += alpha * A * x;
      },
      [&] { return checksum(A, x, w); });
}

void gesummv() {
  const index_t n = pick(11200, 40);
  const mat A = input(1, n, n), B = input(2, n, n);
  const vec x = input(3, n);
  vec y;
  measure([&] { y = alpha * A * x + beta * B * x; }, [&] { return checksum(y); });
}

void atax() {
  const index_t m = pick(18000, 36), n = pick(22000, 44);
  const mat A = input(1, m, n);
  const vec x = input(2, n);
  vec y;
  measure([&] { y = (A * x) * A; }, [&] { return checksum(y); });
}

void bicg() {
  const index_t m = pick(18000, 36), n = pick(22000, 44);
  const mat A = input(1, n, m);
  const vec p = input(2, m), r = input(3, n);
  vec s, q;
  measure([&] { gx::tie(s, q) = gx::results(r * A, A * p); }, [&] { return checksum(s, q); });
}

void mvt() {
  const index_t n = pick(16000, 40);
  const mat A = input(1, n, n);
  const vec y1 = input(2, n), y2 = input(3, n);
  vec x1 = input(4, n), x2 = input(5, n);
  measure([&] { gx::tie(x1, x2) = gx::results(x1 + A * y1, x2 + y2 * A); },
          [&] { return checksum(x1, x2); });
}

void gemm() {
  const index_t m = pick(2000, 20), n = pick(2300, 23), k = pick(2600, 26);
  const mat A = input(1, m, k), B = input(2, k, n);
  mat C = input(3, m, n);
  measure([&] { C = alpha * A * B + beta * C; }, [&] { return checksum(C); });
}

void k3mm() {
  const index_t s = pick(100, 1);
  const mat A = input(1, 32 * s, 40 * s), B = input(2, 40 * s, 36 * s);
  const mat C = input(3, 36 * s, 48 * s), D = input(4, 48 * s, 44 * s);
  mat G;
  measure([&] { G = A * B * C * D; }, [&] { return checksum(G); });
}

void doitgen() {
  const index_t r = pick(220, 6), q = pick(250, 7), p = pick(270, 9);
  cube A = input(1, r, q, p);
  const mat C4 = input(2, p, p) * (2.0 / p);
  measure([&] { A = A * C4; }, [&] { return checksum(A); });
}

void syrk() {
  const index_t m = pick(1000, 20), n = pick(1200, 24);
  const mat A = input(1, n, m);
  mat C = input(2, n, n);
  measure([&] { gx::blas::syrk(gx::lower, alpha, A, beta, C); }, [&] { return checksum(C); });
}

void trisolv() {
  const index_t n = pick(16000, 40);
  const mat L = input(1, n, n) + double(n) * gx::eye<double>(n);
  const vec b = input(2, n);
  vec x;
  measure([&] { x = solve(triangular(L, gx::lower), b); }, [&] { return checksum(x); });
}

void covariance() {
  const index_t m = pick(1200, 12), n = pick(1400, 14);
  const mat data = input(1, n, m);
  mat cov;
  measure(
      [&] {
        const auto centred = data - mean(data, axis(0));
        cov = centred.t() * centred / (n - 1.0);
      },
      [&] { return checksum(cov); });
}

void correlation() {
  const index_t m = pick(1200, 12), n = pick(1400, 14);
  const mat data = input(1, n, m);
  mat corr;
  measure(
      [&] {
        const auto spread = stddev(data, axis(0));
        const auto z =
            (data - mean(data, axis(0))) / (std::sqrt(n) * where(spread <= 0.1, 1, spread));
        corr = z.t() * z;
        corr.diagonal() = 1;
      },
      [&] { return checksum(corr); });
}

void arc_distance() {
  const index_t n = pick(10'000'000, 100);
  const vec t1 = input(1, n), p1 = input(2, n), t2 = input(3, n), p2 = input(4, n);
  vec d;
  measure(
      [&] {
        const auto h = square(sin((t2 - t1) / 2)) + cos(t1) % cos(t2) % square(sin((p2 - p1) / 2));
        d = 2 * atan2(sqrt(h), sqrt(1 - h));
      },
      [&] { return checksum(d); });
}

void compute() {
  const index_t n = pick(12500, 30);
  const gx::matrix<std::int64_t> A = gx::cast<std::int64_t>(1000 * input(1, n, n));
  const gx::matrix<std::int64_t> B = gx::cast<std::int64_t>(1000 * input(2, n, n));
  gx::matrix<std::int64_t> R;
  measure([&] { R = clamp(A, 2, 10) * 4 + B * 3 + 9; }, [&] { return checksum(R); });
}

void go_fast() {
  const index_t n = pick(12500, 30);
  const mat A = input(1, n, n);
  mat R;
  measure([&] { R = A + sum(tanh(A.diagonal())); }, [&] { return checksum(R); });
}

void azimint_hist() {
  const index_t n = pick(1'000'000, 500), bins = pick(1000, 10);
  const vec data = input(1, n), radius = input(2, n);
  vec counts(bins), totals(bins), means;
  measure(
      [&] {
        const auto low = min(radius);
        const auto high = max(radius);
        const gx::vector<std::int64_t> bin =
            minimum(gx::cast<std::int64_t>((radius - low) / (high - low) * bins), bins - 1);
        counts.fill(0), totals.fill(0);
        scatter_add(counts, bin, gx::ones<double>({n}), axis(0));
        scatter_add(totals, bin, data, axis(0));
        means = totals / counts;
      },
      [&] { return checksum(means); });
}

void softmax() {
  const index_t n = pick(64, 2), h = pick(16, 3), s = pick(512, 10);
  const gx::tensor<float, 4> x = input<float>(1, n, h, s, s);
  gx::tensor<float, 4> y;
  measure([&] { y = gx::softmax(x, axis(3)); }, [&] { return checksum(y); });
}

void mlp() {
  const index_t s0 = pick(30000, 30), s1 = pick(10000, 20), s2 = pick(1000, 10);
  const auto weights = [](int seed, index_t m, index_t n) -> gx::matrix<float> {
    return gx::cast<float>((input(seed, m, n) - 0.5) * (4 / std::sqrt(m)));
  };
  const gx::matrix<float> x = input<float>(1, 8, 3), W1 = weights(2, 3, s0),
                          W2 = weights(3, s0, s1), W3 = weights(4, s1, s2);
  const gx::vector<float> b1 = input<float>(5, s0), b2 = input<float>(6, s1),
                          b3 = input<float>(7, s2);
  gx::matrix<float> y;
  measure([&] { y = gx::softmax(relu(relu(x * W1 + b1) * W2 + b2) * W3 + b3, axis(1)); },
          [&] { return checksum(y); });
}

// This wraps the image with overlapping strides.
void conv2d_bias() {
  const index_t n = pick(8, 2), s = pick(256, 12), k = pick(20, 3), c = 3, f = pick(16, 4),
                o = s - k + 1;
  const gx::tensor<float, 4> image = input<float>(1, n, s, s, c),
                             weights = input<float>(2, k, k, c, f);
  const gx::vector<float> bias = input<float>(3, f);
  const auto patches = gx::wrap(image.data(), {n, o, o, k, k * c}, {s * s * c, s * c, c, s * c, 1});
  gx::matrix<float> y;
  measure(
      [&] {
        y = reshape(patches, {n * o * o, -1}) * reshape(weights, {-1, f}) + bias;
      },
      [&] { return checksum(y); });
}

struct kernel {
  const char* name;
  void (*run)();
};

const kernel kernels[] = {{"jacobi_1d", jacobi_1d},
                          {"jacobi_2d", jacobi_2d},
                          {"heat_3d", heat_3d},
                          {"fdtd_2d", fdtd_2d},
                          {"cavity_flow", cavity_flow},
                          {"floyd_warshall", floyd_warshall},
                          {"mandelbrot1", mandelbrot1},
                          {"nbody", nbody},
                          {"hdiff", hdiff},
                          {"gemver", gemver},
                          {"gesummv", gesummv},
                          {"atax", atax},
                          {"bicg", bicg},
                          {"mvt", mvt},
                          {"gemm", gemm},
                          {"k3mm", k3mm},
                          {"doitgen", doitgen},
                          {"syrk", syrk},
                          {"trisolv", trisolv},
                          {"covariance", covariance},
                          {"correlation", correlation},
                          {"arc_distance", arc_distance},
                          {"compute", compute},
                          {"go_fast", go_fast},
                          {"azimint_hist", azimint_hist},
                          {"softmax", softmax},
                          {"mlp", mlp},
                          {"conv2d_bias", conv2d_bias}};

}  // namespace

int main(int argc, char** argv) {
  std::vector<std::string> names(argv + 1, argv + argc);
  small = std::erase(names, "--small") > 0;
  once = std::erase(names, "--once") > 0;
  int failures = 0;
  for (const kernel& each : kernels) {
    if (!names.empty() && std::ranges::count(names, each.name) == 0) continue;
    for (const bool pass : {false, true}) try {
        captured = pass;
        label = std::string(each.name) + (captured ? "+capture" : "");
        each.run();
      } catch (const std::exception& failure) {
        std::printf("# %s failed: %s\n", label.c_str(), failure.what());
        ++failures;
      }
  }
  return failures == 0 ? 0 : 1;
}
