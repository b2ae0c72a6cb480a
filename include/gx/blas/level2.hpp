// Level 2 of the BLAS: matrices and vectors.
//
// In the view forms, a banded matrix is the reference's array with a row for each diagonal, so that
// A(i, j) is a(ku + i - j, j), and a packed one has the columns of its triangle one after another.
#pragma once

#include <gx/blas/parameters.hpp>

namespace gx::blas {

/// y = alpha A x + beta y. If A has no columns, y stays as it is.
void gemv(const detail::coefficient& alpha, const detail::input<2>& a, const detail::input<1>& x,
          const detail::coefficient& beta, const detail::output<1>& y);
void gemv(storage_order order, op transposes, index_t m, index_t n,
          const detail::coefficient& alpha, detail::const_pointer a, index_t lda,
          detail::const_pointer x, index_t incx, const detail::coefficient& beta, detail::pointer y,
          index_t incy);

/// The same for a band of kl diagonals below the main one and ku above.
void gbmv(op transposes, index_t kl, index_t ku, const detail::coefficient& alpha,
          const detail::input<2>& a, const detail::input<1>& x, const detail::coefficient& beta,
          const detail::output<1>& y);
void gbmv(storage_order order, op transposes, index_t m, index_t n, index_t kl, index_t ku,
          const detail::coefficient& alpha, detail::const_pointer a, index_t lda,
          detail::const_pointer x, index_t incx, const detail::coefficient& beta, detail::pointer y,
          index_t incy);

/// The same for a symmetric or a Hermitian matrix: whole, banded and packed.
void symv(triangle_part part, const detail::coefficient& alpha, const detail::input<2>& a,
          const detail::input<1>& x, const detail::coefficient& beta, const detail::output<1>& y);
void symv(storage_order order, triangle_part part, index_t n, const detail::coefficient& alpha,
          detail::const_pointer a, index_t lda, detail::const_pointer x, index_t incx,
          const detail::coefficient& beta, detail::pointer y, index_t incy);
void hemv(triangle_part part, const detail::coefficient& alpha, const detail::input<2>& a,
          const detail::input<1>& x, const detail::coefficient& beta, const detail::output<1>& y);
void hemv(storage_order order, triangle_part part, index_t n, const detail::coefficient& alpha,
          detail::const_pointer a, index_t lda, detail::const_pointer x, index_t incx,
          const detail::coefficient& beta, detail::pointer y, index_t incy);

void sbmv(triangle_part part, const detail::coefficient& alpha, const detail::input<2>& a,
          const detail::input<1>& x, const detail::coefficient& beta, const detail::output<1>& y);
void sbmv(storage_order order, triangle_part part, index_t n, index_t k,
          const detail::coefficient& alpha, detail::const_pointer a, index_t lda,
          detail::const_pointer x, index_t incx, const detail::coefficient& beta, detail::pointer y,
          index_t incy);
void hbmv(triangle_part part, const detail::coefficient& alpha, const detail::input<2>& a,
          const detail::input<1>& x, const detail::coefficient& beta, const detail::output<1>& y);
void hbmv(storage_order order, triangle_part part, index_t n, index_t k,
          const detail::coefficient& alpha, detail::const_pointer a, index_t lda,
          detail::const_pointer x, index_t incx, const detail::coefficient& beta, detail::pointer y,
          index_t incy);

void spmv(triangle_part part, const detail::coefficient& alpha, const detail::input<1>& ap,
          const detail::input<1>& x, const detail::coefficient& beta, const detail::output<1>& y);
void spmv(storage_order order, triangle_part part, index_t n, const detail::coefficient& alpha,
          detail::const_pointer ap, detail::const_pointer x, index_t incx,
          const detail::coefficient& beta, detail::pointer y, index_t incy);
void hpmv(triangle_part part, const detail::coefficient& alpha, const detail::input<1>& ap,
          const detail::input<1>& x, const detail::coefficient& beta, const detail::output<1>& y);
void hpmv(storage_order order, triangle_part part, index_t n, const detail::coefficient& alpha,
          detail::const_pointer ap, detail::const_pointer x, index_t incx,
          const detail::coefficient& beta, detail::pointer y, index_t incy);

/// x = A x, and x = A^-1 x, for a triangular matrix: whole, banded and packed.
void trmv(triangle_part part, diagonal_kind diagonal, const detail::input<2>& a,
          const detail::output<1>& x);
void trmv(storage_order order, triangle_part part, op transposes, diagonal_kind diagonal, index_t n,
          detail::const_pointer a, index_t lda, detail::pointer x, index_t incx);
void trsv(triangle_part part, diagonal_kind diagonal, const detail::input<2>& a,
          const detail::output<1>& x);
void trsv(storage_order order, triangle_part part, op transposes, diagonal_kind diagonal, index_t n,
          detail::const_pointer a, index_t lda, detail::pointer x, index_t incx);

void tbmv(triangle_part part, op transposes, diagonal_kind diagonal, const detail::input<2>& a,
          const detail::output<1>& x);
void tbmv(storage_order order, triangle_part part, op transposes, diagonal_kind diagonal, index_t n,
          index_t k, detail::const_pointer a, index_t lda, detail::pointer x, index_t incx);
void tbsv(triangle_part part, op transposes, diagonal_kind diagonal, const detail::input<2>& a,
          const detail::output<1>& x);
void tbsv(storage_order order, triangle_part part, op transposes, diagonal_kind diagonal, index_t n,
          index_t k, detail::const_pointer a, index_t lda, detail::pointer x, index_t incx);

void tpmv(triangle_part part, op transposes, diagonal_kind diagonal, const detail::input<1>& ap,
          const detail::output<1>& x);
void tpmv(storage_order order, triangle_part part, op transposes, diagonal_kind diagonal, index_t n,
          detail::const_pointer ap, detail::pointer x, index_t incx);
void tpsv(triangle_part part, op transposes, diagonal_kind diagonal, const detail::input<1>& ap,
          const detail::output<1>& x);
void tpsv(storage_order order, triangle_part part, op transposes, diagonal_kind diagonal, index_t n,
          detail::const_pointer ap, detail::pointer x, index_t incx);

/// A += alpha x y'. Only gerc conjugates y.
void ger(const detail::coefficient& alpha, const detail::input<1>& x, const detail::input<1>& y,
         const detail::output<2>& a);
void ger(storage_order order, index_t m, index_t n, const detail::coefficient& alpha,
         detail::const_pointer x, index_t incx, detail::const_pointer y, index_t incy,
         detail::pointer a, index_t lda);
void geru(const detail::coefficient& alpha, const detail::input<1>& x, const detail::input<1>& y,
          const detail::output<2>& a);
void geru(storage_order order, index_t m, index_t n, const detail::coefficient& alpha,
          detail::const_pointer x, index_t incx, detail::const_pointer y, index_t incy,
          detail::pointer a, index_t lda);
void gerc(const detail::coefficient& alpha, const detail::input<1>& x, const detail::input<1>& y,
          const detail::output<2>& a);
void gerc(storage_order order, index_t m, index_t n, const detail::coefficient& alpha,
          detail::const_pointer x, index_t incx, detail::const_pointer y, index_t incy,
          detail::pointer a, index_t lda);

/// A += alpha x x', on one triangle: whole and packed. For a Hermitian matrix, alpha is real.
void syr(triangle_part part, const detail::coefficient& alpha, const detail::input<1>& x,
         const detail::output<2>& a);
void syr(storage_order order, triangle_part part, index_t n, const detail::coefficient& alpha,
         detail::const_pointer x, index_t incx, detail::pointer a, index_t lda);
void her(triangle_part part, const detail::coefficient& alpha, const detail::input<1>& x,
         const detail::output<2>& a);
void her(storage_order order, triangle_part part, index_t n, const detail::coefficient& alpha,
         detail::const_pointer x, index_t incx, detail::pointer a, index_t lda);

void spr(triangle_part part, const detail::coefficient& alpha, const detail::input<1>& x,
         const detail::output<1>& ap);
void spr(storage_order order, triangle_part part, index_t n, const detail::coefficient& alpha,
         detail::const_pointer x, index_t incx, detail::pointer ap);
void hpr(triangle_part part, const detail::coefficient& alpha, const detail::input<1>& x,
         const detail::output<1>& ap);
void hpr(storage_order order, triangle_part part, index_t n, const detail::coefficient& alpha,
         detail::const_pointer x, index_t incx, detail::pointer ap);

/// A += alpha x y' + (alpha x y')', likewise.
void syr2(triangle_part part, const detail::coefficient& alpha, const detail::input<1>& x,
          const detail::input<1>& y, const detail::output<2>& a);
void syr2(storage_order order, triangle_part part, index_t n, const detail::coefficient& alpha,
          detail::const_pointer x, index_t incx, detail::const_pointer y, index_t incy,
          detail::pointer a, index_t lda);
void her2(triangle_part part, const detail::coefficient& alpha, const detail::input<1>& x,
          const detail::input<1>& y, const detail::output<2>& a);
void her2(storage_order order, triangle_part part, index_t n, const detail::coefficient& alpha,
          detail::const_pointer x, index_t incx, detail::const_pointer y, index_t incy,
          detail::pointer a, index_t lda);

void spr2(triangle_part part, const detail::coefficient& alpha, const detail::input<1>& x,
          const detail::input<1>& y, const detail::output<1>& ap);
void spr2(storage_order order, triangle_part part, index_t n, const detail::coefficient& alpha,
          detail::const_pointer x, index_t incx, detail::const_pointer y, index_t incy,
          detail::pointer ap);
void hpr2(triangle_part part, const detail::coefficient& alpha, const detail::input<1>& x,
          const detail::input<1>& y, const detail::output<1>& ap);
void hpr2(storage_order order, triangle_part part, index_t n, const detail::coefficient& alpha,
          detail::const_pointer x, index_t incx, detail::const_pointer y, index_t incy,
          detail::pointer ap);

/// The banded and packed routines, for a matrix that is not transposed.
inline void gbmv(index_t kl, index_t ku, const detail::coefficient& alpha,
                 const detail::input<2>& a, const detail::input<1>& x,
                 const detail::coefficient& beta, const detail::output<1>& y) {
  gbmv(op::none, kl, ku, alpha, a, x, beta, y);
}
inline void tbmv(triangle_part part, diagonal_kind diagonal, const detail::input<2>& a,
                 const detail::output<1>& x) {
  tbmv(part, op::none, diagonal, a, x);
}
inline void tbsv(triangle_part part, diagonal_kind diagonal, const detail::input<2>& a,
                 const detail::output<1>& x) {
  tbsv(part, op::none, diagonal, a, x);
}
inline void tpmv(triangle_part part, diagonal_kind diagonal, const detail::input<1>& ap,
                 const detail::output<1>& x) {
  tpmv(part, op::none, diagonal, ap, x);
}
inline void tpsv(triangle_part part, diagonal_kind diagonal, const detail::input<1>& ap,
                 const detail::output<1>& x) {
  tpsv(part, op::none, diagonal, ap, x);
}

}  // namespace gx::blas
