#include <gx/core/error.hpp>

#include <limits>
#include <vector>

#include "core/process/fork_guard.hpp"
#include "linalg/routines.hpp"

// Fortran takes everything by address, so one declaration serves all. Lengths of strings come last.
using routine = void(void*...);
// Weak, so that a program which factorises nothing still starts on a BLAS without LAPACK.
// NOLINTBEGIN(readability-identifier-naming)
extern "C" [[gnu::weak]] routine spotrf_, dpotrf_, cpotrf_, zpotrf_, sgetrf_, dgetrf_, cgetrf_,
    zgetrf_, sgetrs_, dgetrs_, cgetrs_, zgetrs_, sgeqrf_, dgeqrf_, cgeqrf_, zgeqrf_, sorgqr_,
    dorgqr_, cungqr_, zungqr_, ssyevd_, dsyevd_, cheevd_, zheevd_, sgesdd_, dgesdd_, cgesdd_,
    zgesdd_, sgeev_, dgeev_, cgeev_, zgeev_;
// NOLINTEND(readability-identifier-naming)

namespace gx::detail::linalg {
namespace {

using family = std::array<routine*, 4>;

const void* address(const window& array) { return array.data(); }
const void* address(const int& number) { return &number; }
const void* address(const char& letter) { return &letter; }

template <class... Arguments>
int call(const family& all, const window& typed, const Arguments&... arguments) {
  constexpr std::size_t letter_length = 1;
  routine* const chosen = all.at(type_number(typed));
  if (chosen == nullptr)
    throw device_error("the BLAS that gx has loaded comes without LAPACK; install libopenblas0");
  const fork_guard no_fork;
  int info = 0;
  using exact = void(decltype(address(arguments))..., int*, std::size_t, std::size_t);
  reinterpret_cast<exact*>(reinterpret_cast<void (*)()>(chosen))(address(arguments)..., &info,
                                                                 letter_length, letter_length);
  return info;
}

window workspace(dtype type, double count) {
  if (count > std::numeric_limits<int>::max())
    throw shape_error("this matrix is too large for LAPACK's 32-bit workspace");
  return host_zeros(type, {1, {std::max(index_t(count), index_t{1})}});
}

// Calls work(space, length) to ask for the best length, and then again with that much.
template <class Work>
int with_workspace(dtype type, Work work) {
  const window answer = workspace(type, 1);
  work(answer, -1);
  // A float may have rounded the length down.
  const double length = real_type(type) == dtype::float32
                            ? *static_cast<float*>(answer.data()) * (1 + 0x1p-22)
                            : *static_cast<double*>(answer.data());
  const window space = workspace(type, length + 1);
  return work(space, rows(space));
}

class lapack final : public routines {
 public:
  int potrf(const window& a) override {
    return call({spotrf_, dpotrf_, cpotrf_, zpotrf_}, a, 'L', rows(a), a, rows(a));
  }

  int getrf(const window& a, const window& pivots) override {
    return call({sgetrf_, dgetrf_, cgetrf_, zgetrf_}, a, rows(a), columns(a), a, rows(a), pivots);
  }

  int getrs(const window& a, const window& pivots, const window& b) override {
    return call({sgetrs_, dgetrs_, cgetrs_, zgetrs_}, a, 'N', rows(a), columns(b), a, rows(a),
                pivots, b, rows(b));
  }

  int geqrf(const window& a, const window& tau) override {
    return with_workspace(a.type, [&](const window& space, int length) {
      return call({sgeqrf_, dgeqrf_, cgeqrf_, zgeqrf_}, a, rows(a), columns(a), a, rows(a), tau,
                  space, length);
    });
  }

  int orgqr(const window& a, const window& tau) override {
    return with_workspace(a.type, [&](const window& space, int length) {
      return call({sorgqr_, dorgqr_, cungqr_, zungqr_}, a, rows(a), columns(a), rows(tau), a,
                  rows(a), tau, space, length);
    });
  }

  int syevd(const window& a, const window& w, bool wants_vectors) override {
    const char job = wants_vectors ? 'V' : 'N';
    const family all{ssyevd_, dsyevd_, cheevd_, zheevd_};
    const int n = rows(a);
    const window integers = workspace(dtype::int32, 3 + 5.0 * n);
    // The real routine takes this as its only workspace.
    const window reals = workspace(w.type, 1 + 6.0 * n + 2.0 * n * n);
    if (!is_complex(a.type))
      return call(all, a, job, 'L', n, a, n, w, reals, rows(reals), integers, rows(integers));
    return with_workspace(a.type, [&](const window& space, int length) {
      return call(all, a, job, 'L', n, a, n, w, space, length, reals, rows(reals), integers,
                  rows(integers));
    });
  }

  int gesvd(const window& a, const window& s, const window& u, const window& vh,
            bool wants_vectors) override {
    const family all{sgesdd_, dgesdd_, cgesdd_, zgesdd_};
    const int m = rows(a);
    const int n = columns(a);
    const char job = !wants_vectors ? 'N' : columns(u) == n ? 'S' : 'A';
    const window integers = workspace(dtype::int32, 8.0 * n);
    const window reals = workspace(
        s.type, is_complex(a.type) ? n * std::max(5.0 * n + 7, 2.0 * m + 2.0 * n + 1) : 0);
    return with_workspace(a.type, [&](const window& space, int length) {
      return is_complex(a.type)
                 ? call(all, a, job, m, n, a, m, s, u, m, vh, n, space, length, reals, integers)
                 : call(all, a, job, m, n, a, m, s, u, m, vh, n, space, length, integers);
    });
  }
};

}  // namespace

std::unique_ptr<routines> lapack_routines() { return std::make_unique<lapack>(); }

int host_geev(const window& a, const window& w, const window& v, bool wants_vectors) {
  const family all{sgeev_, dgeev_, cgeev_, zgeev_};
  const int n = rows(a);
  const char job = wants_vectors ? 'V' : 'N';
  const window reals = workspace(real_type(a.type), 2.0 * n);
  window imaginary = w;
  imaginary.where.offset += n;
  return with_workspace(a.type, [&](const window& space, int length) {
    return is_complex(a.type)
               ? call(all, a, 'N', job, n, a, n, w, v, n, v, n, space, length, reals)
               : call(all, a, 'N', job, n, a, n, w, imaginary, v, n, v, n, space, length);
  });
}

}  // namespace gx::detail::linalg
