// Level 2 on pointers. A row-major band or packed triangle is the column-major one of the
// transposed matrix, and that of a Hermitian matrix is its conjugate.
#include <gx/blas/level2.hpp>

#include "blas/pointers/pointer_call.hpp"

namespace gx::blas {
namespace {

using namespace detail::blas;
using detail::opposite;

triangle_part stored_part(const pointer_call& call, triangle_part part) {
  return call.is_row_major() ? opposite(part) : part;
}

// What to do to the stored array, besides conjugating it.
op stored_operation(const pointer_call& call, op transposes) {
  return (transposes == op::none) == call.is_row_major() ? op::transpose : op::none;
}

// The routines of a family differ only in the view form that they end with.
template <int Rank>
using mirrored_product = void(triangle_part, const coefficient&, const input<Rank>&,
                              const input<1>&, const coefficient&, const output<1>&);
template <int Rank>
using stored_triangle_action = void(triangle_part, op, diagonal_kind, const input<Rank>&,
                                    const output<1>&);
using triangle_action = void(triangle_part, diagonal_kind, const input<2>&, const output<1>&);
using outer_update = void(const coefficient&, const input<1>&, const input<1>&, const output<2>&);
template <int Rank>
using update_by_one = void(triangle_part, const coefficient&, const input<1>&, const output<Rank>&);
template <int Rank>
using update_by_two = void(triangle_part, const coefficient&, const input<1>&, const input<1>&,
                           const output<Rank>&);

void forward(mirrored_product<2>* views, pointer_call call, triangle_part part, index_t n,
             const coefficient& alpha, const_pointer a, index_t lda, const_pointer x, index_t incx,
             const coefficient& beta, pointer y, index_t incy) {
  const pending_array matrix =
      call.option(part).size("n", n).coefficient().matrix("A", a, n, n, lda);
  const pending_array xs = call.vector("x", x, n, incx);
  run_views(views, part, alpha, matrix, xs, beta, call.coefficient().vector("y", y, n, incy));
}

void forward(mirrored_product<2>* views, bool is_hermitian, pointer_call call, triangle_part part,
             index_t n, index_t k, const coefficient& alpha, const_pointer a, index_t lda,
             const_pointer x, index_t incx, const coefficient& beta, pointer y, index_t incy) {
  const pending_array band =
      call.option(part).size("n", n).size("k", k).coefficient().band(a, k + 1, n, lda);
  const pending_array xs = call.vector("x", x, n, incx);
  const pending_array ys = call.coefficient().vector("y", y, n, incy);
  run_views(views, stored_part(call, part), alpha,
            band.conjugated(is_hermitian && call.is_row_major()), xs, beta, ys);
}

void forward(mirrored_product<1>* views, bool is_hermitian, pointer_call call, triangle_part part,
             index_t n, const coefficient& alpha, const_pointer ap, const_pointer x, index_t incx,
             const coefficient& beta, pointer y, index_t incy) {
  const pending_array packed = call.option(part).size("n", n).coefficient().packed(ap, n);
  const pending_array xs = call.vector("x", x, n, incx);
  const pending_array ys = call.coefficient().vector("y", y, n, incy);
  run_views(views, stored_part(call, part), alpha,
            packed.conjugated(is_hermitian && call.is_row_major()), xs, beta, ys);
}

void forward(triangle_action* views, pointer_call call, triangle_part part, op transposes,
             diagonal_kind diagonal, index_t n, const_pointer a, index_t lda, pointer x,
             index_t incx) {
  call.option(part).option(transposes).option(diagonal).size("n", n);
  const pending_array matrix = call.matrix("A", a, transposes, n, n, lda);
  const pending_array xs = call.vector("x", x, n, incx);
  run_views(views, transposes == op::none ? part : opposite(part), diagonal, matrix, xs);
}

void forward(stored_triangle_action<2>* views, pointer_call call, triangle_part part, op transposes,
             diagonal_kind diagonal, index_t n, index_t k, const_pointer a, index_t lda, pointer x,
             index_t incx) {
  call.option(part).option(transposes).option(diagonal).size("n", n).size("k", k);
  const pending_array band =
      call.band(a, k + 1, n, lda).conjugated(transposes == op::conjugate_transpose);
  const pending_array xs = call.vector("x", x, n, incx);
  run_views(views, stored_part(call, part), stored_operation(call, transposes), diagonal, band, xs);
}

void forward(stored_triangle_action<1>* views, pointer_call call, triangle_part part, op transposes,
             diagonal_kind diagonal, index_t n, const_pointer ap, pointer x, index_t incx) {
  call.option(part).option(transposes).option(diagonal).size("n", n);
  const pending_array packed = call.packed(ap, n).conjugated(transposes == op::conjugate_transpose);
  const pending_array xs = call.vector("x", x, n, incx);
  run_views(views, stored_part(call, part), stored_operation(call, transposes), diagonal, packed,
            xs);
}

void forward(outer_update* views, pointer_call call, index_t m, index_t n, const coefficient& alpha,
             const_pointer x, index_t incx, const_pointer y, index_t incy, pointer a, index_t lda) {
  const pending_array xs = call.size("m", m).size("n", n).coefficient().vector("x", x, m, incx);
  const pending_array ys = call.vector("y", y, n, incy);
  const pending_array matrix = call.matrix("A", a, m, n, lda);
  run_views(views, alpha, xs, ys, matrix);
}

void forward(update_by_one<2>* views, pointer_call call, triangle_part part, index_t n,
             const coefficient& alpha, const_pointer x, index_t incx, pointer a, index_t lda) {
  const pending_array xs = call.option(part).size("n", n).coefficient().vector("x", x, n, incx);
  const pending_array matrix = call.matrix("A", a, n, n, lda);
  run_views(views, part, alpha, xs, matrix);
}

void forward(update_by_one<1>* views, bool is_hermitian, pointer_call call, triangle_part part,
             index_t n, const coefficient& alpha, const_pointer x, index_t incx, pointer ap) {
  const pending_array xs = call.option(part).size("n", n).coefficient().vector("x", x, n, incx);
  run_views(views, stored_part(call, part), alpha,
            xs.conjugated(is_hermitian && call.is_row_major()), call.packed(ap, n));
}

void forward(update_by_two<2>* views, pointer_call call, triangle_part part, index_t n,
             const coefficient& alpha, const_pointer x, index_t incx, const_pointer y, index_t incy,
             pointer a, index_t lda) {
  const pending_array xs = call.option(part).size("n", n).coefficient().vector("x", x, n, incx);
  const pending_array ys = call.vector("y", y, n, incy);
  const pending_array matrix = call.matrix("A", a, n, n, lda);
  run_views(views, part, alpha, xs, ys, matrix);
}

void forward(update_by_two<1>* views, bool is_hermitian, pointer_call call, triangle_part part,
             index_t n, const coefficient& alpha, const_pointer x, index_t incx, const_pointer y,
             index_t incy, pointer ap) {
  const pending_array xs = call.option(part).size("n", n).coefficient().vector("x", x, n, incx);
  const pending_array ys = call.vector("y", y, n, incy);
  const bool turns = is_hermitian && call.is_row_major();
  run_views(views, stored_part(call, part), alpha, (turns ? ys : xs).conjugated(turns),
            (turns ? xs : ys).conjugated(turns), call.packed(ap, n));
}

}  // namespace

void gemv(storage_order order, op transposes, index_t m, index_t n, const coefficient& alpha,
          const_pointer a, index_t lda, const_pointer x, index_t incx, const coefficient& beta,
          pointer y, index_t incy) {
  pointer_call call("gemv", order);
  call.option(transposes).size("m", m).size("n", n).coefficient();
  const pending_array matrix = call.matrix("A", a, m, n, lda).with(transposes);
  const pending_array xs = call.vector("x", x, matrix.where.extents[1], incx);
  const pending_array ys = call.coefficient().vector("y", y, matrix.where.extents[0], incy);
  if (only_checks()) return;
  gemv(alpha, matrix, xs, beta, ys);
}

void gbmv(storage_order order, op transposes, index_t m, index_t n, index_t kl, index_t ku,
          const coefficient& alpha, const_pointer a, index_t lda, const_pointer x, index_t incx,
          const coefficient& beta, pointer y, index_t incy) {
  pointer_call call("gbmv", order);
  call.option(transposes).size("m", m).size("n", n).size("kl", kl).size("ku", ku).coefficient();
  const pending_array band = call.band(a, kl + ku + 1, call.is_row_major() ? m : n, lda);
  const pending_array xs = call.vector("x", x, transposes == op::none ? n : m, incx);
  const pending_array ys = call.coefficient().vector("y", y, transposes == op::none ? m : n, incy);
  if (call.is_row_major()) std::swap(kl, ku);
  if (only_checks()) return;
  gbmv(stored_operation(call, transposes), kl, ku, alpha,
       band.conjugated(transposes == op::conjugate_transpose), xs, beta, ys);
}

void symv(storage_order order, triangle_part part, index_t n, const coefficient& alpha,
          const_pointer a, index_t lda, const_pointer x, index_t incx, const coefficient& beta,
          pointer y, index_t incy) {
  forward(symv, {"symv", order}, part, n, alpha, a, lda, x, incx, beta, y, incy);
}

void hemv(storage_order order, triangle_part part, index_t n, const coefficient& alpha,
          const_pointer a, index_t lda, const_pointer x, index_t incx, const coefficient& beta,
          pointer y, index_t incy) {
  forward(hemv, {"hemv", order}, part, n, alpha, a, lda, x, incx, beta, y, incy);
}

void sbmv(storage_order order, triangle_part part, index_t n, index_t k, const coefficient& alpha,
          const_pointer a, index_t lda, const_pointer x, index_t incx, const coefficient& beta,
          pointer y, index_t incy) {
  forward(sbmv, false, {"sbmv", order}, part, n, k, alpha, a, lda, x, incx, beta, y, incy);
}

void hbmv(storage_order order, triangle_part part, index_t n, index_t k, const coefficient& alpha,
          const_pointer a, index_t lda, const_pointer x, index_t incx, const coefficient& beta,
          pointer y, index_t incy) {
  forward(hbmv, true, {"hbmv", order}, part, n, k, alpha, a, lda, x, incx, beta, y, incy);
}

void spmv(storage_order order, triangle_part part, index_t n, const coefficient& alpha,
          const_pointer ap, const_pointer x, index_t incx, const coefficient& beta, pointer y,
          index_t incy) {
  forward(spmv, false, {"spmv", order}, part, n, alpha, ap, x, incx, beta, y, incy);
}

void hpmv(storage_order order, triangle_part part, index_t n, const coefficient& alpha,
          const_pointer ap, const_pointer x, index_t incx, const coefficient& beta, pointer y,
          index_t incy) {
  forward(hpmv, true, {"hpmv", order}, part, n, alpha, ap, x, incx, beta, y, incy);
}

void trmv(storage_order order, triangle_part part, op transposes, diagonal_kind diagonal, index_t n,
          const_pointer a, index_t lda, pointer x, index_t incx) {
  forward(trmv, {"trmv", order}, part, transposes, diagonal, n, a, lda, x, incx);
}

void trsv(storage_order order, triangle_part part, op transposes, diagonal_kind diagonal, index_t n,
          const_pointer a, index_t lda, pointer x, index_t incx) {
  forward(trsv, {"trsv", order}, part, transposes, diagonal, n, a, lda, x, incx);
}

void tbmv(storage_order order, triangle_part part, op transposes, diagonal_kind diagonal, index_t n,
          index_t k, const_pointer a, index_t lda, pointer x, index_t incx) {
  forward(tbmv, {"tbmv", order}, part, transposes, diagonal, n, k, a, lda, x, incx);
}

void tbsv(storage_order order, triangle_part part, op transposes, diagonal_kind diagonal, index_t n,
          index_t k, const_pointer a, index_t lda, pointer x, index_t incx) {
  forward(tbsv, {"tbsv", order}, part, transposes, diagonal, n, k, a, lda, x, incx);
}

void tpmv(storage_order order, triangle_part part, op transposes, diagonal_kind diagonal, index_t n,
          const_pointer ap, pointer x, index_t incx) {
  forward(tpmv, {"tpmv", order}, part, transposes, diagonal, n, ap, x, incx);
}

void tpsv(storage_order order, triangle_part part, op transposes, diagonal_kind diagonal, index_t n,
          const_pointer ap, pointer x, index_t incx) {
  forward(tpsv, {"tpsv", order}, part, transposes, diagonal, n, ap, x, incx);
}

void ger(storage_order order, index_t m, index_t n, const coefficient& alpha, const_pointer x,
         index_t incx, const_pointer y, index_t incy, pointer a, index_t lda) {
  forward(ger, {"ger", order}, m, n, alpha, x, incx, y, incy, a, lda);
}

void geru(storage_order order, index_t m, index_t n, const coefficient& alpha, const_pointer x,
          index_t incx, const_pointer y, index_t incy, pointer a, index_t lda) {
  forward(geru, {"geru", order}, m, n, alpha, x, incx, y, incy, a, lda);
}

void gerc(storage_order order, index_t m, index_t n, const coefficient& alpha, const_pointer x,
          index_t incx, const_pointer y, index_t incy, pointer a, index_t lda) {
  forward(gerc, {"gerc", order}, m, n, alpha, x, incx, y, incy, a, lda);
}

void syr(storage_order order, triangle_part part, index_t n, const coefficient& alpha,
         const_pointer x, index_t incx, pointer a, index_t lda) {
  forward(syr, {"syr", order}, part, n, alpha, x, incx, a, lda);
}

void her(storage_order order, triangle_part part, index_t n, const coefficient& alpha,
         const_pointer x, index_t incx, pointer a, index_t lda) {
  forward(her, {"her", order}, part, n, alpha, x, incx, a, lda);
}

void spr(storage_order order, triangle_part part, index_t n, const coefficient& alpha,
         const_pointer x, index_t incx, pointer ap) {
  forward(spr, false, {"spr", order}, part, n, alpha, x, incx, ap);
}

void hpr(storage_order order, triangle_part part, index_t n, const coefficient& alpha,
         const_pointer x, index_t incx, pointer ap) {
  forward(hpr, true, {"hpr", order}, part, n, alpha, x, incx, ap);
}

void syr2(storage_order order, triangle_part part, index_t n, const coefficient& alpha,
          const_pointer x, index_t incx, const_pointer y, index_t incy, pointer a, index_t lda) {
  forward(syr2, {"syr2", order}, part, n, alpha, x, incx, y, incy, a, lda);
}

void her2(storage_order order, triangle_part part, index_t n, const coefficient& alpha,
          const_pointer x, index_t incx, const_pointer y, index_t incy, pointer a, index_t lda) {
  forward(her2, {"her2", order}, part, n, alpha, x, incx, y, incy, a, lda);
}

void spr2(storage_order order, triangle_part part, index_t n, const coefficient& alpha,
          const_pointer x, index_t incx, const_pointer y, index_t incy, pointer ap) {
  forward(spr2, false, {"spr2", order}, part, n, alpha, x, incx, y, incy, ap);
}

void hpr2(storage_order order, triangle_part part, index_t n, const coefficient& alpha,
          const_pointer x, index_t incx, const_pointer y, index_t incy, pointer ap) {
  forward(hpr2, true, {"hpr2", order}, part, n, alpha, x, incx, y, incy, ap);
}

}  // namespace gx::blas
