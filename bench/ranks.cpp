// Four programs on split tensors, beside the same written by hand with MPI and each rank's own
// tensors. It prints a table for docs/performance.md.
//
//   mpirun -n 8 gx_ranks
#include <gx/mpi.hpp>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <functional>
#include <numeric>

namespace {

using gx::all, gx::end, gx::index_t, gx::range;
using matrix = gx::matrix<double>;
using vector = gx::vector<double>;
using step = std::function<void()>;

int rank() { return gx::current_context().rank(); }
int ranks() { return gx::current_context().ranks(); }

// The median of the slowest rank's times. The two take turns.
void compare(const char* name, index_t bytes_on_paper, const step& with_gx, const step& by_hand,
             const std::function<double()>& difference) {
  constexpr int rounds = 15, steps = 4;
  std::array<std::vector<double>, 2> seconds;
  gx::reset_stats();
  for (int round = 0; round < 2 * rounds; ++round) {
    MPI_Barrier(MPI_COMM_WORLD);
    const double start = MPI_Wtime();
    for (int i = 0; i < steps; ++i) round % 2 == 0 ? with_gx() : by_hand();
    double& time = seconds[round % 2].emplace_back((MPI_Wtime() - start) / steps);
    MPI_Allreduce(MPI_IN_PLACE, &time, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
  }
  std::array<index_t, 2> bytes{gx::stats().bytes_sent / rounds / steps, bytes_on_paper};
  MPI_Allreduce(MPI_IN_PLACE, bytes.data(), 2, MPI_INT64_T, MPI_SUM, MPI_COMM_WORLD);
  if (!(difference() < 1e-8)) throw std::runtime_error(std::string(name) + ": the results differ");
  for (std::vector<double>& each : seconds) std::ranges::sort(each);
  if (rank() != 0) return;
  const double own = seconds[0][rounds / 2], rival = seconds[1][rounds / 2];
  std::printf("| %s | %.2f | %.2f | %.2f | %ld | %ld |\n", name, 1e3 * own, 1e3 * rival,
              rival / own, bytes[0], bytes[1]);
}

int neighbours() { return int(rank() > 0) + int(rank() + 1 < ranks()); }

// Fills so many elements at either end from the neighbours.
void trade_halos(double* padded, index_t size, int halo) {
  const int before = rank() > 0 ? rank() - 1 : MPI_PROC_NULL;
  const int after = rank() + 1 < ranks() ? rank() + 1 : MPI_PROC_NULL;
  MPI_Sendrecv(padded + halo, halo, MPI_DOUBLE, before, 0, padded + size - halo, halo, MPI_DOUBLE,
               after, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  MPI_Sendrecv(padded + size - 2 * halo, halo, MPI_DOUBLE, after, 0, padded, halo, MPI_DOUBLE,
               before, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

void add_up(double* values, index_t count) {
  MPI_Allreduce(MPI_IN_PLACE, values, int(count), MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
}

// A tensor of this rank alone.
template <class Tensor>
Tensor own(auto... extents) {
  const gx::context_scope alone(gx::context::host());
  return Tensor(extents...);
}

void relax(const gx::matrix_view<double>& u, const gx::matrix_view<double>& next) {
  const range before(0, end - 2), inner(1, end - 1), after(2, end);
  next(inner, inner) =
      0.25 * (u(before, inner) + u(after, inner) + u(inner, before) + u(inner, after));
}

void heat() {
  constexpr index_t n = 4096;
  matrix u = gx::rng(1).uniform<double>({n, n}), next = u;
  const index_t rows = local(u).rows();
  auto slab = own<matrix>(rows + 2, n);
  const range mine(1, end - 1), used(int(rank() == 0), end - int(rank() + 1 == ranks()));
  slab(mine, all) = local(u);
  matrix next_slab = slab;
  compare(
      "Heat, 4096 x 4096", neighbours() * n * 8,
      [&] {
        relax(u, next);
        swap(u, next);
      },
      [&] {
        trade_halos(slab.data(), slab.size(), n);
        relax(slab(used, all), next_slab(used, all));
        swap(slab, next_slab);
      },
      [&] { return max(abs(local(u) - slab(mine, all))).item(); });
}

// Those rows of the 7-point Laplacian, whose columns count from `origin`.
gx::csr_matrix<double> laplacian(index_t side, gx::index_range rows, index_t origin,
                                 index_t columns) {
  std::vector<index_t> offsets{0}, indices;
  std::vector<double> values;
  for (index_t i = rows.begin; i < rows.end; ++i) {
    for (const index_t j :
         {i - side * side, i - side, i - 1, i, i + 1, i + side, i + side * side}) {
      if (j < 0 || j >= side * side * side) continue;
      indices.push_back(j - origin);
      values.push_back(i == j ? 6 : -1);
    }
    offsets.push_back(std::ssize(indices));
  }
  return {rows.end - rows.begin, columns, offsets, indices, values};
}

void conjugate_gradients() {
  constexpr index_t side = 128, plane = side * side, n = plane * side;
  const auto a = laplacian(side, {0, n}, 0, n);
  vector x(n), r = gx::ones<double>(n), p = r, q(n);
  const gx::index_range rows = local_range(x);
  const index_t count = rows.end - rows.begin;
  std::optional<gx::context_scope> alone(gx::context::host());
  const auto own_a = laplacian(side, rows, rows.begin - plane, count + 2 * plane);
  vector own_x(count), own_r = local(r), padded(count + 2 * plane), own_q(count);
  auto own_p = padded(range(plane, end - plane));
  own_p = own_r;
  alone.reset();
  gx::scalar<double> total;
  const auto iterate = [&](const auto& product, vector& x, vector& r, auto& p, vector& q,
                           double& rr, bool by_hand) {
    tie(q, total) = results(product, dot(p, product));
    if (by_hand) add_up(total.data(), 1);
    const double alpha = rr / total.item();
    const auto next_r = r - alpha * q;
    tie(x, r, total) = results(x + alpha * p, next_r, dot(next_r, next_r));
    if (by_hand) add_up(total.data(), 1);
    p = r + total.item() / rr * p;
    rr = total.item();
  };
  double rr = n, own_rr = n;
  compare(
      "Conjugate gradients, 128^3", (neighbours() * plane + 2 * (ranks() - 1)) * 8,
      [&] { iterate(a * p, x, r, p, q, rr, false); },
      [&] {
        trade_halos(padded.data(), padded.size(), plane);
        iterate(own_a * padded, own_x, own_r, own_p, own_q, own_rr, true);
      },
      [&] { return max(abs(local(x) - own_x)).item() / max(own_x).item(); });
}

void k_means() {
  constexpr index_t n = 1 << 19, features = 32, clusters = 16;
  const matrix points = gx::rng(1).normal<double>({n, features});
  matrix centres(points(range(0, clusters), all), gx::replicated), own_centres = centres;
  matrix sums(clusters, features);
  vector counts(clusters);
  const auto iterate = [&](const gx::matrix_view<const double>& x, matrix& c, bool by_hand) {
    const gx::vector<index_t> nearest =
        argmin(sum(square(c), gx::axis(1)) - 2 * (x * c.t()), gx::axis(1));
    const auto members = gx::cast<double>(as_col(gx::arange<index_t>(clusters)) == nearest);
    tie(sums, counts) = results(members * x, sum(members, gx::axis(1)));
    if (by_hand) add_up(sums.data(), sums.size());
    if (by_hand) add_up(counts.data(), counts.size());
    c = sums / as_col(counts);
  };
  // An all-reduce sends each part of its result to its owner, and then to everybody.
  compare(
      "k-means, 2^19 x 32 into 16", 2 * clusters * (features + 1) * 8 * (ranks() - 1) / ranks(),
      [&] { iterate(points, centres, false); }, [&] { iterate(local(points), own_centres, true); },
      [&] { return max(abs(centres - own_centres)).item(); });
}

void product() {
  constexpr index_t n = 1536;
  const matrix a = gx::rng(1).normal<double>({n, n}), b = gx::rng(2).normal<double>({n, n});
  matrix c(n, n);
  const index_t rows = n / ranks();
  auto own_c = own<matrix>(rows, n), panel = own<matrix>(rows, n), next = own<matrix>(rows, n);
  compare(
      "Product, 1536^3", (ranks() - 1) * rows * n * 8, [&] { c = a * b; },
      [&] {
        for (int turn = 0; turn < ranks(); ++turn) {
          const gx::matrix_view<const double> held =
              turn == 0 ? local(b) : gx::matrix_view<const double>(panel);
          std::array<MPI_Request, 2> requests{MPI_REQUEST_NULL, MPI_REQUEST_NULL};
          if (turn + 1 < ranks()) {
            MPI_Irecv(next.data(), int(next.size()), MPI_DOUBLE, (rank() + 1) % ranks(), 0,
                      MPI_COMM_WORLD, &requests.front());
            MPI_Isend(held.data(), int(held.size()), MPI_DOUBLE, (rank() + ranks() - 1) % ranks(),
                      0, MPI_COMM_WORLD, &requests.back());
          }
          const auto part = local(a).block(0, (rank() + turn) % ranks() * rows, rows, rows) * held;
          turn == 0 ? own_c = part : own_c += part;
          MPI_Waitall(2, requests.data(), MPI_STATUSES_IGNORE);
          swap(panel, next);
        }
      },
      [&] { return max(abs(local(c) - own_c)).item(); });
}

}  // namespace

int main(int argc, char** argv) try {
  MPI_Init(&argc, &argv);
  const gx::context_scope scope(gx::distributed(MPI_COMM_WORLD, gx::context::host()));
  if (1536 % ranks() != 0) throw std::runtime_error("the number of ranks must divide 1536");
  if (rank() == 0) {
    std::printf(
        "| On %d host ranks | gx (ms) | By hand (ms) | Ratio | Bytes sent | On paper "
        "|\n|---|---|---|---|---|---|\n",
        ranks());
  }
  for (const auto row : {heat, conjugate_gradients, k_means, product}) row();
  MPI_Finalize();
} catch (const std::exception& failure) {
  std::fprintf(stderr, "gx_ranks: %s\n", failure.what());
  MPI_Abort(MPI_COMM_WORLD, 1);
}
