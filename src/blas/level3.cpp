// Level 3 on views.
#include <gx/blas/level3.hpp>
#include <gx/detail/offload.hpp>

#include "blas/routine.hpp"

namespace gx::blas {
namespace {

using namespace detail::blas;
using detail::shape, detail::structure;
using enum detail::structure_kind;

// The planner makes a product with one row or column a sum, which rounds in another order. LAPACK
// expects a column to come out the same however many are computed with it: its eigenvalues are not
// to depend on whether the vectors are wanted. So the drop-in computes such a line twice over.
term rounded_as_if_wide(const term& a, const term& b) {
  const auto doubled = [](const term& matrix, int axis) {
    shape wide = matrix.extents();
    wide[axis] = std::max<index_t>(wide[axis], 2);
    return matrix.mapped(broadcast_map(matrix.extents(), wide));
  };
  // By columns, as Fortran's wider ones are.
  const term product = matmul(doubled(a, 0), doubled(b, 1)).t();
  detail::window wanted = evaluate(product, product.type());
  wanted.where.extents = {2, {b.extent(1), a.extent(0)}};
  return term(wanted).t();
}

linear_map product_with(const term& a, const shape& result) {
  const bool is_for_drop_in = detail::offload_scope::current() != nullptr;
  if (!is_for_drop_in || result.rank != 2 || std::min(result[0], result[1]) != 1)
    return times_from_left(a);
  return [a](const term& b) { return rounded_as_if_wide(a, b); };
}

void multiply_and_add(std::string_view name, const coefficient& alpha, const term& a, const term& b,
                      const coefficient& beta, const detail::window& c) {
  const routine call(name, {a.type(), b.type(), c.type});
  const shape& extents = c.where.extents;
  const int rows = extents.rank - 2;
  const auto has_batches = [&](const term& operand) {
    return rows == 0 || operand.extent(0) == 1 || operand.extent(0) == extents[0];
  };
  call.require(a.extent(rows) == extents[rows] && a.extent(rows + 1) == b.extent(rows) &&
                   b.extent(rows + 1) == extents[rows + 1] && has_batches(a) && has_batches(b),
               {{"A", a.extents()}, {"B", b.extents()}, {"C", extents}},
               rows == 0
                   ? "they must be m x k, k x n and m x n"
                   : "they must be m x k, k x n and m x n, with as many of each, or one A or B");
  const scale first = call.scale_of(alpha);
  const scale second = call.scale_of(beta);
  const bool adds_nothing = first.is_zero || b.extent(rows) == 0;
  if (adds_nothing && second.is_one) return;
  call.assign(c, adds_nothing ? second.times(c)
                              : combination(first, product_with(a, extents), b, second, c));
}

void require_side(const routine& call, matrix_side side, const term& a, const term& b) {
  const index_t order = b.extent(side == left ? 0 : 1);
  call.require(a.extents() == shape{2, {order, order}}, {{"A", a.extents()}, {"B", b.extents()}},
               side == left ? "A must be square, with as many rows as B"
                            : "A must be square, with as many columns as B");
}

void multiply_mirrored(std::string_view name, matrix_side side, structure form,
                       const coefficient& alpha, const input<2>& a, const input<2>& b,
                       const coefficient& beta, const output<2>& c) {
  require_side(begin(name, a), side, a, b);
  const term whole = structured(a, form);
  multiply_and_add(name, alpha, side == left ? whole : b, side == left ? b : whole, beta, c.value);
}

// Of rank k without a B, and otherwise of rank 2k.
void update_triangle(std::string_view name, structure form, const coefficient& alpha,
                     const input<2>& a, const input<2>* b, const coefficient& beta,
                     const output<2>& c) {
  term first = a;
  term second = b != nullptr ? *b : first;
  const routine call(name, {first.type(), second.type(), c.value.type});
  const shape& extents = c.value.where.extents;
  call.require(first.extents() == second.extents(),
               {{"A", first.extents()}, {"B", second.extents()}}, "they must have one shape");
  call.require(extents == shape{2, {first.extent(0), first.extent(0)}},
               {{"A", first.extents()}, {"C", extents}},
               "C must be square, with as many rows as A");
  const bool is_hermitian = form.kind == hermitian;
  const scale added =
      is_hermitian && b == nullptr ? call.real_scale_of(alpha) : call.scale_of(alpha);
  const scale kept = is_hermitian ? call.real_scale_of(beta) : call.scale_of(beta);
  const auto tidy = [&](const term& matrix) {
    return is_hermitian ? with_real_diagonal(matrix) : matrix;
  };
  const auto turned = [&](const term& matrix) {
    return is_hermitian ? conj(matrix.t()) : matrix.t();
  };
  const auto update = [&](const term& x, const term& y) {
    call.assign(c.value, tidy(combination(added, times_from_left(x), turned(y), kept, tidy(c))),
                form.part);
  };
  if (added.is_zero || first.extent(1) == 0) {
    if (!kept.is_one) call.assign(c.value, tidy(kept.times(tidy(c))), form.part);
    return;
  }
  if (b == nullptr) return update(first, first);

  // A kernel has one product, so C itself holds the sum in between. The second product must not see
  // what the first one wrote.
  const auto unchanging = [&](const detail::blas_argument& given, const term& value) -> term {
    if (given.formula || may_overlap(given.elements, c.value)) return evaluate(value, value.type());
    return value;
  };
  first = unchanging(a.value, first);
  second = unchanging(b->value, second);
  scale mirrored = is_hermitian ? added.conjugated() : added;
  if (!added.on_host) mirrored.value = evaluate(mirrored.value, call.type());
  update(first, second);
  call.assign(c.value, tidy(mirrored.times_result(times_from_left(second), turned(first)) + c),
              form.part);
}

}  // namespace

void gemm(const coefficient& alpha, const input<2>& a, const input<2>& b, const coefficient& beta,
          const output<2>& c) {
  multiply_and_add("gemm", alpha, a, b, beta, c.value);
}

void strided_gemm(const coefficient& alpha, const input<3>& a, const input<3>& b,
                  const coefficient& beta, const output<3>& c) {
  multiply_and_add("strided_gemm", alpha, a, b, beta, c.value);
}

void symm(matrix_side side, triangle_part part, const coefficient& alpha, const input<2>& a,
          const input<2>& b, const coefficient& beta, const output<2>& c) {
  multiply_mirrored("symm", side, {symmetric, part}, alpha, a, b, beta, c);
}

void hemm(matrix_side side, triangle_part part, const coefficient& alpha, const input<2>& a,
          const input<2>& b, const coefficient& beta, const output<2>& c) {
  multiply_mirrored("hemm", side, {hermitian, part}, alpha, a, b, beta, c);
}

void syrk(triangle_part part, const coefficient& alpha, const input<2>& a, const coefficient& beta,
          const output<2>& c) {
  update_triangle("syrk", {symmetric, part}, alpha, a, nullptr, beta, c);
}

void herk(triangle_part part, const coefficient& alpha, const input<2>& a, const coefficient& beta,
          const output<2>& c) {
  update_triangle("herk", {hermitian, part}, alpha, a, nullptr, beta, c);
}

void syr2k(triangle_part part, const coefficient& alpha, const input<2>& a, const input<2>& b,
           const coefficient& beta, const output<2>& c) {
  update_triangle("syr2k", {symmetric, part}, alpha, a, &b, beta, c);
}

void her2k(triangle_part part, const coefficient& alpha, const input<2>& a, const input<2>& b,
           const coefficient& beta, const output<2>& c) {
  update_triangle("her2k", {hermitian, part}, alpha, a, &b, beta, c);
}

void trmm(matrix_side side, triangle_part part, diagonal_kind diagonal, const coefficient& alpha,
          const input<2>& a, const output<2>& b) {
  const routine call = begin("trmm", a, b);
  require_side(call, side, a, b);
  const term matrix = structured(a, {triangular, part, diagonal});
  const linear_map product = side == left ? times_from_left(matrix) : times_from_right(matrix);
  call.assign(b.value, call.scale_of(alpha).times_result(product, b));
}

void trsm(matrix_side side, triangle_part part, diagonal_kind diagonal, const coefficient& alpha,
          const input<2>& a, const output<2>& b) {
  const routine call = begin("trsm", a, b);
  require_side(call, side, a, b);
  const structure form{triangular, part, diagonal};
  const auto solution = [&](const term& given) {
    return side == left ? solve(a, form, given)
                        : solve(term(a).t(), form.transposed(), given.t()).t();
  };
  call.assign(b.value, call.scale_of(alpha).times_operand(solution, b));
}

}  // namespace gx::blas
