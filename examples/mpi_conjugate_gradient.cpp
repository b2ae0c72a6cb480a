// Conjugate gradients for Poisson's equation in a cube, which is cut into a slab for each MPI rank.
// Each rank has a gx context of its own. Planes go through host memory, so any MPI will do.
//
//   mpirun -n 4 mpi_conjugate_gradient [SIDE]
#include <gx/gx.hpp>

#include <mpi.h>

#include <cstdlib>
#include <iostream>

namespace {

using field = gx::tensor<double, 3>;
using gx::all, gx::end, gx::range;

struct place {
  int rank = 0, ranks = 1;

  explicit place(MPI_Comm group) {
    MPI_Comm_rank(group, &rank);
    MPI_Comm_size(group, &ranks);
  }
};

// The ranks on one machine take its GPUs in turn.
gx::context own_context() {
  if (std::getenv("GX_DEVICE") != nullptr || gx::gpu_count() == 0) return gx::current_context();
  MPI_Comm machine = MPI_COMM_NULL;
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &machine);
  const place local(machine);
  MPI_Comm_free(&machine);
  return gx::context::gpu(local.rank % gx::gpu_count());
}

double total(double own) {
  MPI_Allreduce(MPI_IN_PLACE, &own, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
  return own;
}

// Fills the outer planes of the slab with its neighbours' inner ones. The cube's faces stay zero.
void exchange_halos(field& u, const place& world) {
  const int below = world.rank > 0 ? world.rank - 1 : MPI_PROC_NULL;
  const int above = world.rank + 1 < world.ranks ? world.rank + 1 : MPI_PROC_NULL;
  const auto pass = [&](gx::index_t inner, int to, gx::index_t outer, int from) {
    std::vector<double> plane = u(inner, all, all).to_host();
    MPI_Sendrecv_replace(plane.data(), int(plane.size()), MPI_DOUBLE, to, 0, from, 0,
                         MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (from != MPI_PROC_NULL) u(outer, all, all).copy_from(plane);
  };
  pass(u.extent(0) - 2, above, 0, below);
  pass(1, below, u.extent(0) - 1, above);
}

auto minus_laplacian(const field& u) {
  const auto inner = range(1, end - 1);
  const auto before = range(0, end - 2);
  const auto after = range(2, end);
  return 6 * u(inner, inner, inner) - u(before, inner, inner) - u(after, inner, inner) -
         u(inner, before, inner) - u(inner, after, inner) - u(inner, inner, before) -
         u(inner, inner, after);
}

void solve(int side, const place& world) {
  if (side < world.ranks) throw std::runtime_error("the side must be at least the number of ranks");
  const gx::context_scope scope(own_context());
  const int planes = side * (world.rank + 1) / world.ranks - side * world.rank / world.ranks;
  std::cout << "rank " + std::to_string(world.rank) + " is on " + gx::current_context().name() +
                   '\n';

  field x(planes, side, side), q(planes, side, side), padded(planes + 2, side + 2, side + 2);
  field r = gx::full<double>({planes, side, side}, 1.0 / (side + 1) / (side + 1));
  auto p = padded(range(1, end - 1), range(1, end - 1), range(1, end - 1));
  p = r;
  gx::scalar<double> own;
  double rr = total(sum(r % r));
  const double goal = 1e-20 * rr;
  int iterations = 0;
  for (; rr > goal; ++iterations) {
    exchange_halos(padded, world);
    const auto product = minus_laplacian(padded);
    gx::tie(q, own) = gx::results(product, sum(p % product));
    const double alpha = rr / total(own);
    const auto next_r = r - alpha * q;
    gx::tie(x, r, own) = gx::results(x + alpha * p, next_r, sum(next_r % next_r));
    const double previous = std::exchange(rr, total(own));
    p = r + rr / previous * p;
  }

  double highest = max(x);
  MPI_Allreduce(MPI_IN_PLACE, &highest, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
  if (world.rank == 0)
    std::cout << "converged in " << iterations << " iterations\nthe centre is at " << highest
              << '\n';
}

}  // namespace

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  try {
    solve(argc > 1 ? int(std::strtol(argv[1], nullptr, 10)) : 101, place(MPI_COMM_WORLD));
  } catch (const std::exception& failure) {
    std::cerr << "mpi_conjugate_gradient: " << failure.what() << '\n';
    MPI_Abort(MPI_COMM_WORLD, 1);
  }
  MPI_Finalize();
}
