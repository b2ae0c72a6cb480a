// Level 3 of the BLAS: matrices.
#pragma once

#include <gx/blas/parameters.hpp>

namespace gx::blas {

/// C = alpha A B + beta C.
void gemm(const detail::coefficient& alpha, const detail::input<2>& a, const detail::input<2>& b,
          const detail::coefficient& beta, const detail::output<2>& c);
void gemm(storage_order order, op transposes_a, op transposes_b, index_t m, index_t n, index_t k,
          const detail::coefficient& alpha, detail::const_pointer a, index_t lda,
          detail::const_pointer b, index_t ldb, const detail::coefficient& beta, detail::pointer c,
          index_t ldc);

/// The same for each index of the first axis. Where that of `a` or `b` has extent 1, all share it.
void strided_gemm(const detail::coefficient& alpha, const detail::input<3>& a,
                  const detail::input<3>& b, const detail::coefficient& beta,
                  const detail::output<3>& c);

/// The same for equally long ranges, in one launch. The Cs must not overlap each other. A batch has
/// one shape, and a group any.
void batched_gemm(const detail::coefficient& alpha, const detail::matrix_list<false>& as,
                  const detail::matrix_list<false>& bs, const detail::coefficient& beta,
                  const detail::matrix_list<true>& cs);
void grouped_gemm(const detail::coefficient& alpha, const detail::matrix_list<false>& as,
                  const detail::matrix_list<false>& bs, const detail::coefficient& beta,
                  const detail::matrix_list<true>& cs);

/// C = alpha A B + beta C, or with A on the right, for a symmetric or a Hermitian A.
void symm(matrix_side side, triangle_part part, const detail::coefficient& alpha,
          const detail::input<2>& a, const detail::input<2>& b, const detail::coefficient& beta,
          const detail::output<2>& c);
void symm(storage_order order, matrix_side side, triangle_part part, index_t m, index_t n,
          const detail::coefficient& alpha, detail::const_pointer a, index_t lda,
          detail::const_pointer b, index_t ldb, const detail::coefficient& beta, detail::pointer c,
          index_t ldc);
void hemm(matrix_side side, triangle_part part, const detail::coefficient& alpha,
          const detail::input<2>& a, const detail::input<2>& b, const detail::coefficient& beta,
          const detail::output<2>& c);
void hemm(storage_order order, matrix_side side, triangle_part part, index_t m, index_t n,
          const detail::coefficient& alpha, detail::const_pointer a, index_t lda,
          detail::const_pointer b, index_t ldb, const detail::coefficient& beta, detail::pointer c,
          index_t ldc);

/// C = alpha A A' + beta C, on one triangle. For herk, alpha and beta are real.
void syrk(triangle_part part, const detail::coefficient& alpha, const detail::input<2>& a,
          const detail::coefficient& beta, const detail::output<2>& c);
void syrk(storage_order order, triangle_part part, op transposes, index_t n, index_t k,
          const detail::coefficient& alpha, detail::const_pointer a, index_t lda,
          const detail::coefficient& beta, detail::pointer c, index_t ldc);
void herk(triangle_part part, const detail::coefficient& alpha, const detail::input<2>& a,
          const detail::coefficient& beta, const detail::output<2>& c);
void herk(storage_order order, triangle_part part, op transposes, index_t n, index_t k,
          const detail::coefficient& alpha, detail::const_pointer a, index_t lda,
          const detail::coefficient& beta, detail::pointer c, index_t ldc);

/// C = alpha A B' + (alpha A B')' + beta C, on one triangle. For her2k, beta is real.
void syr2k(triangle_part part, const detail::coefficient& alpha, const detail::input<2>& a,
           const detail::input<2>& b, const detail::coefficient& beta, const detail::output<2>& c);
void syr2k(storage_order order, triangle_part part, op transposes, index_t n, index_t k,
           const detail::coefficient& alpha, detail::const_pointer a, index_t lda,
           detail::const_pointer b, index_t ldb, const detail::coefficient& beta, detail::pointer c,
           index_t ldc);
void her2k(triangle_part part, const detail::coefficient& alpha, const detail::input<2>& a,
           const detail::input<2>& b, const detail::coefficient& beta, const detail::output<2>& c);
void her2k(storage_order order, triangle_part part, op transposes, index_t n, index_t k,
           const detail::coefficient& alpha, detail::const_pointer a, index_t lda,
           detail::const_pointer b, index_t ldb, const detail::coefficient& beta, detail::pointer c,
           index_t ldc);

/// B = alpha A B, and B = alpha A^-1 B, or with A on the right, for a triangular A.
void trmm(matrix_side side, triangle_part part, diagonal_kind diagonal,
          const detail::coefficient& alpha, const detail::input<2>& a, const detail::output<2>& b);
void trmm(storage_order order, matrix_side side, triangle_part part, op transposes,
          diagonal_kind diagonal, index_t m, index_t n, const detail::coefficient& alpha,
          detail::const_pointer a, index_t lda, detail::pointer b, index_t ldb);
void trsm(matrix_side side, triangle_part part, diagonal_kind diagonal,
          const detail::coefficient& alpha, const detail::input<2>& a, const detail::output<2>& b);
void trsm(storage_order order, matrix_side side, triangle_part part, op transposes,
          diagonal_kind diagonal, index_t m, index_t n, const detail::coefficient& alpha,
          detail::const_pointer a, index_t lda, detail::pointer b, index_t ldb);

}  // namespace gx::blas
