// LAPACK's routines, from whichever library suits the device. Matrices are packed, column-major and
// not empty, and are overwritten as in LAPACK. Each routine returns its `info`.
#pragma once

#include <gx/detail/window.hpp>

namespace gx::detail::linalg {

class routines {
 public:
  virtual ~routines() = default;

  virtual int potrf(const window& lower) = 0;
  virtual int getrf(const window& a, const window& pivots) = 0;
  virtual int getrs(const window& factors, const window& pivots, const window& b) = 0;
  virtual int geqrf(const window& a, const window& tau) = 0;
  virtual int orgqr(const window& a, const window& tau) = 0;
  virtual int syevd(const window& lower, const window& eigenvalues, bool wants_vectors) = 0;
  // For at least as many rows as columns. `u` is square, or shaped like `a`.
  virtual int gesvd(const window& a, const window& s, const window& u, const window& vh,
                    bool wants_vectors) = 0;
};

std::unique_ptr<routines> lapack_routines();
// On the current CUDA context, which is that of the GPU with this number.
std::unique_ptr<routines> cusolver_routines(int ordinal, void* stream);

// cuSOLVER has this only in its later versions.
int host_geev(const window& a, const window& w, const window& v, bool wants_vectors);

inline int rows(const window& array) { return int(array.where.extents[0]); }
inline int columns(const window& matrix) { return int(matrix.where.extents[1]); }
// 0 to 3, for s, d, c and z.
inline std::size_t type_number(const window& array) {
  return std::size_t(array.type) - std::size_t(dtype::float32);
}

}  // namespace gx::detail::linalg
