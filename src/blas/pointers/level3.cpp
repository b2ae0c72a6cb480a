// Level 3 on pointers.
#include <gx/blas/level3.hpp>

#include "blas/pointers/pointer_call.hpp"

namespace gx::blas {
namespace {

using namespace detail::blas;

// The routines of a family differ only in the view form that they end with.
using mirrored_product = void(matrix_side, triangle_part, const coefficient&, const input<2>&,
                              const input<2>&, const coefficient&, const output<2>&);
using update_by_one = void(triangle_part, const coefficient&, const input<2>&, const coefficient&,
                           const output<2>&);
using update_by_two = void(triangle_part, const coefficient&, const input<2>&, const input<2>&,
                           const coefficient&, const output<2>&);
using triangle_action = void(matrix_side, triangle_part, diagonal_kind, const coefficient&,
                             const input<2>&, const output<2>&);

// Of a complex matrix, a symmetric update takes only the transpose and a Hermitian one the adjoint.
std::optional<op> refused_operation(bool is_hermitian, const_pointer a) {
  if (!is_complex(a.type)) return std::nullopt;
  return is_hermitian ? op::transpose : op::conjugate_transpose;
}

void forward(mirrored_product* views, pointer_call call, matrix_side side, triangle_part part,
             index_t m, index_t n, const coefficient& alpha, const_pointer a, index_t lda,
             const_pointer b, index_t ldb, const coefficient& beta, pointer c, index_t ldc) {
  call.option(side).option(part).size("m", m).size("n", n).coefficient();
  const index_t order = side == left ? m : n;
  const pending_array as = call.matrix("A", a, order, order, lda);
  const pending_array bs = call.matrix("B", b, m, n, ldb);
  const pending_array cs = call.coefficient().matrix("C", c, m, n, ldc);
  run_views(views, side, part, alpha, as, bs, beta, cs);
}

void forward(update_by_one* views, bool is_hermitian, pointer_call call, triangle_part part,
             op transposes, index_t n, index_t k, const coefficient& alpha, const_pointer a,
             index_t lda, const coefficient& beta, pointer c, index_t ldc) {
  call.option(part)
      .option(transposes, refused_operation(is_hermitian, a))
      .size("n", n)
      .size("k", k);
  const pending_array as = call.coefficient().matrix("A", a, transposes, n, k, lda);
  const pending_array cs = call.coefficient().matrix("C", c, n, n, ldc);
  run_views(views, part, alpha, as, beta, cs);
}

void forward(update_by_two* views, bool is_hermitian, pointer_call call, triangle_part part,
             op transposes, index_t n, index_t k, const coefficient& alpha, const_pointer a,
             index_t lda, const_pointer b, index_t ldb, const coefficient& beta, pointer c,
             index_t ldc) {
  call.option(part)
      .option(transposes, refused_operation(is_hermitian, a))
      .size("n", n)
      .size("k", k);
  const pending_array as = call.coefficient().matrix("A", a, transposes, n, k, lda);
  const pending_array bs = call.matrix("B", b, transposes, n, k, ldb);
  const pending_array cs = call.coefficient().matrix("C", c, n, n, ldc);
  run_views(views, part, alpha, as, bs, beta, cs);
}

void forward(triangle_action* views, pointer_call call, matrix_side side, triangle_part part,
             op transposes, diagonal_kind diagonal, index_t m, index_t n, const coefficient& alpha,
             const_pointer a, index_t lda, pointer b, index_t ldb) {
  call.option(side).option(part).option(transposes).option(diagonal).size("m", m).size("n", n);
  const index_t order = side == left ? m : n;
  const pending_array as = call.coefficient().matrix("A", a, transposes, order, order, lda);
  const pending_array bs = call.matrix("B", b, m, n, ldb);
  run_views(views, side, transposes == op::none ? part : detail::opposite(part), diagonal, alpha,
            as, bs);
}

}  // namespace

void gemm(storage_order order, op transposes_a, op transposes_b, index_t m, index_t n, index_t k,
          const coefficient& alpha, const_pointer a, index_t lda, const_pointer b, index_t ldb,
          const coefficient& beta, pointer c, index_t ldc) {
  pointer_call call("gemm", order);
  call.option(transposes_a).option(transposes_b).size("m", m).size("n", n).size("k", k);
  const pending_array as = call.coefficient().matrix("A", a, transposes_a, m, k, lda);
  const pending_array bs = call.matrix("B", b, transposes_b, k, n, ldb);
  const pending_array cs = call.coefficient().matrix("C", c, m, n, ldc);
  if (only_checks()) return;
  gemm(alpha, as, bs, beta, cs);
}

void symm(storage_order order, matrix_side side, triangle_part part, index_t m, index_t n,
          const coefficient& alpha, const_pointer a, index_t lda, const_pointer b, index_t ldb,
          const coefficient& beta, pointer c, index_t ldc) {
  forward(symm, {"symm", order}, side, part, m, n, alpha, a, lda, b, ldb, beta, c, ldc);
}

void hemm(storage_order order, matrix_side side, triangle_part part, index_t m, index_t n,
          const coefficient& alpha, const_pointer a, index_t lda, const_pointer b, index_t ldb,
          const coefficient& beta, pointer c, index_t ldc) {
  forward(hemm, {"hemm", order}, side, part, m, n, alpha, a, lda, b, ldb, beta, c, ldc);
}

void syrk(storage_order order, triangle_part part, op transposes, index_t n, index_t k,
          const coefficient& alpha, const_pointer a, index_t lda, const coefficient& beta,
          pointer c, index_t ldc) {
  forward(syrk, false, {"syrk", order}, part, transposes, n, k, alpha, a, lda, beta, c, ldc);
}

void herk(storage_order order, triangle_part part, op transposes, index_t n, index_t k,
          const coefficient& alpha, const_pointer a, index_t lda, const coefficient& beta,
          pointer c, index_t ldc) {
  forward(herk, true, {"herk", order}, part, transposes, n, k, alpha, a, lda, beta, c, ldc);
}

void syr2k(storage_order order, triangle_part part, op transposes, index_t n, index_t k,
           const coefficient& alpha, const_pointer a, index_t lda, const_pointer b, index_t ldb,
           const coefficient& beta, pointer c, index_t ldc) {
  forward(syr2k, false, {"syr2k", order}, part, transposes, n, k, alpha, a, lda, b, ldb, beta, c,
          ldc);
}

void her2k(storage_order order, triangle_part part, op transposes, index_t n, index_t k,
           const coefficient& alpha, const_pointer a, index_t lda, const_pointer b, index_t ldb,
           const coefficient& beta, pointer c, index_t ldc) {
  forward(her2k, true, {"her2k", order}, part, transposes, n, k, alpha, a, lda, b, ldb, beta, c,
          ldc);
}

void trmm(storage_order order, matrix_side side, triangle_part part, op transposes,
          diagonal_kind diagonal, index_t m, index_t n, const coefficient& alpha, const_pointer a,
          index_t lda, pointer b, index_t ldb) {
  forward(trmm, {"trmm", order}, side, part, transposes, diagonal, m, n, alpha, a, lda, b, ldb);
}

void trsm(storage_order order, matrix_side side, triangle_part part, op transposes,
          diagonal_kind diagonal, index_t m, index_t n, const coefficient& alpha, const_pointer a,
          index_t lda, pointer b, index_t ldb) {
  forward(trsm, {"trsm", order}, side, part, transposes, diagonal, m, n, alpha, a, lda, b, ldb);
}

}  // namespace gx::blas
