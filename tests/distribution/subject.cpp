// Programs that go wrong on one rank, and some that need a job of their own. run.sh starts them.
#include <gx/mpi.hpp>

#include <sys/resource.h>
#include <unistd.h>

#include <csignal>
#include <fstream>
#include <iostream>

namespace {

// To what the process has now, and so much more.
void limit_memory(rlim_t bytes) {
  rlim_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages;
  const rlimit limit{pages * sysconf(_SC_PAGESIZE) + bytes, RLIM_INFINITY};
  setrlimit(RLIMIT_AS, &limit);
}

// Two grids of 128 MiB.
void relax_under_a_cap() {
  constexpr gx::index_t n = 4096;
  limit_memory(160 << 20);
  gx::matrix<double> u = outer(gx::arange<double>(n), gx::ones<double>(n)), next(n, n);
  const gx::range before(0, gx::end - 2), inner(1, gx::end - 1), after(2, gx::end);
  next(inner, inner) =
      0.25 * (u(before, inner) + u(after, inner) + u(inner, before) + u(inner, after));
  std::cout << "mean " << mean(next(inner, inner)).item() << '\n';
}

void run(const std::string& what, const std::string& path) {
  const gx::context world = gx::distributed(MPI_COMM_WORLD);
  const gx::context_scope scope(world);
  const bool is_the_one = world.rank() == 1;
  if (what == "cap") return relax_under_a_cap();
  gx::matrix<double> a = reshape(gx::arange<double>(300 * 200), {300, 200});
  if (what == "shape") a += gx::ones<double>(is_the_one ? 7 : 200);
  if (what == "other" && is_the_one) a = 2 * a;
  if (what == "early" && is_the_one) return;
  if (what == "killed" && is_the_one) std::raise(SIGKILL);
  if (what == "stuck" && is_the_one) pause();
  if (what == "memory") {
    if (is_the_one) limit_memory(1 << 24);
    try {
      const gx::matrix<double> large(4096, 4096);
    } catch (const gx::out_of_memory& failure) {
      if (world.rank() == 0) std::cout << "caught: " << failure.what() << '\n';
    }
  }
  if (what == "full_disk" && is_the_one) {
    std::signal(SIGXFSZ, SIG_IGN);
    const rlimit limit{1000, 1000};
    setrlimit(RLIMIT_FSIZE, &limit);
  }
  if (what == "save" || what == "full_disk")
    gx::save(path, what == "save" ? a : gx::matrix<double>(-a));
  if (what == "load") a -= gx::load<gx::matrix<double>>(path);
  std::cout << "norm " << norm(a).item() << '\n';
}

}  // namespace

// An exception is left to end the job.
int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape)
  MPI_Init(&argc, &argv);
  run(argv[1], argc > 2 ? argv[2] : "");
  MPI_Finalize();
}
