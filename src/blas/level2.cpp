// Level 2 on views.
#include <gx/blas/level2.hpp>

#include "blas/routine.hpp"
#include "blas/storage_schemes.hpp"

namespace gx::blas {
namespace {

using namespace detail::blas;
using detail::structure, detail::window;
using enum detail::structure_kind;

// How a square matrix is given.
enum class scheme { whole, banded, packed };

void require_square(const routine& call, scheme stored, const term& a, const term& x,
                    const term& y) {
  const index_t n = x.extent(0);
  const auto require = [&](bool fits, std::string_view rule) {
    call.require(fits, {{"A", a.extents()}, {"x", x.extents()}}, rule);
  };
  call.require(y.extent(0) == n, {{"x", x.extents()}, {"y", y.extents()}},
               "they must be equally long");
  if (stored == scheme::whole)
    require(a.extent(0) == n && a.extent(1) == n, "A must be n x n for n elements");
  if (stored == scheme::banded)
    require(a.extent(0) > 0 && a.extent(1) == n,
            "A must have a row for each diagonal, and a column for each element");
  if (stored == scheme::packed)
    require(a.extent(0) == packed_size(n), "A must have n (n + 1) / 2 for n elements");
}

banded_matrix band_of(const detail::blas_argument& a, triangle_part part) {
  const index_t width = a.elements.where.extents[0] - 1;
  return {a, part == lower ? width : 0, part == lower ? 0 : width};
}

// The matrix of a structure that is not banded.
term dense(scheme stored, const term& a, structure& form, op transposes, index_t order) {
  term all = stored == scheme::packed ? unpacked(a, form.part, order) : a;
  if (transposes == op::none) return all;
  form = form.transposed();
  return transposes == op::transpose ? all.t() : conj(all.t());
}

// Leaves the other triangle's terms out, because its zeros times an infinite x would be NaN.
term sum_over_triangle(const term& matrix, structure form, const term& x) {
  const term columns = arange(x.extent(0));
  const term rows = columns.as_col();
  const term factor = cast(compute_type(product_type(promote(matrix.type(), x.type()))), x);
  term terms = mul(matrix, factor);
  if (form.diagonal == unit_diagonal) terms = where(rows == columns, factor, terms);
  const term is_inside =
      (form.part == lower ? maximum(rows, columns) : minimum(rows, columns)) == rows;
  return reduce(detail::reduction::sum, where(is_inside, terms, cast(terms.type(), 0)), 1);
}

// On a GPU, a triangle in memory has a kernel of its own, which does the same.
bool has_own_kernel(scheme stored, const detail::blas_argument& a) {
  return stored == scheme::whole && !a.formula && context_of(a.elements).is_gpu();
}

term structured_product(scheme stored, const detail::blas_argument& a, structure form,
                        op transposes, const term& x) {
  if (stored == scheme::banded)
    return band_of(a, form.part).with(transposes).times(x, x.extent(0), form);
  const term matrix = dense(stored, a, form, transposes, x.extent(0));
  if (form.kind == triangular && !has_own_kernel(stored, a))
    return sum_over_triangle(matrix, form, x);
  return matmul(structured(matrix, form), x);
}

template <int Rank>
void multiply_mirrored(std::string_view name, scheme stored, structure form,
                       const coefficient& alpha, const input<Rank>& a, const input<1>& x,
                       const coefficient& beta, const output<1>& y) {
  const routine call = begin(name, a, x, y);
  require_square(call, stored, a, x, y);
  const scale first = call.scale_of(alpha);
  const scale second = call.scale_of(beta);
  if (y.value.where.extents[0] == 0 || (first.is_zero && second.is_one)) return;
  const auto product = [&](const term& vector) {
    return structured_product(stored, a.value, form, op::none, vector);
  };
  call.assign(y.value, combination(first, product, x, second, y));
}

enum class action { multiply, solve };

template <int Rank>
void apply_triangle(std::string_view name, action wanted, scheme stored, triangle_part part,
                    op transposes, diagonal_kind diagonal, const input<Rank>& a,
                    const output<1>& x) {
  const routine call = begin(name, a, x);
  require_square(call, stored, a, x, x);
  const index_t order = x.value.where.extents[0];
  structure form{triangular, part, diagonal};
  if (order == 0) return;
  if (wanted == action::multiply)
    return call.assign(x.value, structured_product(stored, a.value, form, transposes, x));
  if (stored == scheme::banded) {
    return call.assign(x.value, band_of(a.value, part)
                                    .with(transposes)
                                    .solve(transposes == op::none ? form : form.transposed(), x));
  }
  const term matrix = dense(stored, a, form, transposes, order);
  call.assign(x.value, solve(matrix, form, x));
}

// (factor * first) * second, so that the product of two large or small elements never stands alone.
term scaled_product(const scale& factor, const term& first, const term& second) {
  return factor.times_operand([&](const term& scaled) { return mul(second, scaled); }, first);
}

void add_outer_product(std::string_view name, const coefficient& alpha, const term& x,
                       const term& y, const output<2>& a) {
  const routine call(name, {x.type(), y.type(), a.value.type});
  const detail::shape& extents = a.value.where.extents;
  call.require(extents[0] == x.extent(0) && extents[1] == y.extent(0),
               {{"x", x.extents()}, {"y", y.extents()}, {"A", extents}},
               "A must have a row for each of x and a column for each of y");
  const scale factor = call.scale_of(alpha);
  if (factor.is_zero) return;
  // The reference scales the vector that has an element for each stored line.
  const detail::per_axis& strides = a.value.where.strides;
  const term added = std::abs(strides[0]) > std::abs(strides[1])
                         ? scaled_product(factor, x.as_col(), y)
                         : scaled_product(factor, y, x.as_col());
  call.assign(a.value, added + a);
}

// Of rank 1 without a y, and otherwise of rank 2.
void update_triangle(std::string_view name, scheme stored, structure form, const coefficient& alpha,
                     const term& x, const std::optional<term>& y, const window& a) {
  const routine call(name, {x.type(), y.value_or(x).type(), a.type});
  require_square(call, stored, a, x, y.value_or(x));
  const bool is_hermitian = form.kind == hermitian && is_complex(call.type());
  const scale factor = is_hermitian && !y ? call.real_scale_of(alpha) : call.scale_of(alpha);
  const index_t order = x.extent(0);
  if (factor.is_zero || order == 0) return;

  const bool is_packed = stored == scheme::packed;
  const packed_places at = is_packed ? places_in_packed(form.part, order)
                                     : packed_places{arange(order).as_col(), arange(order)};
  const auto outer = [&](const scale& by, const term& down, const term& across) {
    const term mirrored = is_packed ? take(across, at.columns) : across;
    return scaled_product(by, is_hermitian ? conj(mirrored) : mirrored,
                          is_packed ? take(down, at.rows) : down.as_col());
  };
  term sum = outer(factor, x, y.value_or(x)) + a;
  if (y) sum = outer(is_hermitian ? factor.conjugated() : factor, *y, x) + sum;
  if (is_hermitian) sum = where(at.rows == at.columns, real(sum), sum);
  call.assign(a, sum, is_packed ? std::nullopt : std::optional(form.part));
}

}  // namespace

void gemv(const coefficient& alpha, const input<2>& a, const input<1>& x, const coefficient& beta,
          const output<1>& y) {
  const routine call = begin("gemv", a, x, y);
  const term matrix = a;
  const term vector = x;
  call.require(matrix.extent(0) == y.value.where.extents[0] && matrix.extent(1) == vector.extent(0),
               {{"A", matrix.extents()}, {"x", vector.extents()}, {"y", y.value.where.extents}},
               "A must have a row for each of y and a column for each of x");
  const scale first = call.scale_of(alpha);
  const scale second = call.scale_of(beta);
  if (matrix.extents().size() == 0 || (first.is_zero && second.is_one)) return;
  call.assign(y.value, combination(first, times_from_left(matrix), vector, second, y));
}

void gbmv(op transposes, index_t kl, index_t ku, const coefficient& alpha, const input<2>& a,
          const input<1>& x, const coefficient& beta, const output<1>& y) {
  const routine call = begin("gbmv", a, x, y);
  const detail::shape& band = a.value.elements.where.extents;
  const term vector = x;
  const index_t rows = y.value.where.extents[0];
  call.require(kl >= 0 && ku >= 0 && kl < band[0] && ku < band[0] - kl &&
                   band[1] == (transposes == op::none ? vector.extent(0) : rows),
               {{"A", band}, {"x", vector.extents()}, {"y", y.value.where.extents}},
               "A must have kl + ku + 1 rows, and a column for each of the matrix's");
  const scale first = call.scale_of(alpha);
  const scale second = call.scale_of(beta);
  if (rows == 0 || vector.extent(0) == 0 || (first.is_zero && second.is_one)) return;
  const auto product = [&](const term& operand) {
    return banded_matrix(a.value, kl, ku).with(transposes).times(operand, rows);
  };
  call.assign(y.value, combination(first, product, vector, second, y));
}

void symv(triangle_part part, const coefficient& alpha, const input<2>& a, const input<1>& x,
          const coefficient& beta, const output<1>& y) {
  multiply_mirrored("symv", scheme::whole, {symmetric, part}, alpha, a, x, beta, y);
}

void hemv(triangle_part part, const coefficient& alpha, const input<2>& a, const input<1>& x,
          const coefficient& beta, const output<1>& y) {
  multiply_mirrored("hemv", scheme::whole, {hermitian, part}, alpha, a, x, beta, y);
}

void sbmv(triangle_part part, const coefficient& alpha, const input<2>& a, const input<1>& x,
          const coefficient& beta, const output<1>& y) {
  multiply_mirrored("sbmv", scheme::banded, {symmetric, part}, alpha, a, x, beta, y);
}

void hbmv(triangle_part part, const coefficient& alpha, const input<2>& a, const input<1>& x,
          const coefficient& beta, const output<1>& y) {
  multiply_mirrored("hbmv", scheme::banded, {hermitian, part}, alpha, a, x, beta, y);
}

void spmv(triangle_part part, const coefficient& alpha, const input<1>& ap, const input<1>& x,
          const coefficient& beta, const output<1>& y) {
  multiply_mirrored("spmv", scheme::packed, {symmetric, part}, alpha, ap, x, beta, y);
}

void hpmv(triangle_part part, const coefficient& alpha, const input<1>& ap, const input<1>& x,
          const coefficient& beta, const output<1>& y) {
  multiply_mirrored("hpmv", scheme::packed, {hermitian, part}, alpha, ap, x, beta, y);
}

void trmv(triangle_part part, diagonal_kind diagonal, const input<2>& a, const output<1>& x) {
  apply_triangle("trmv", action::multiply, scheme::whole, part, op::none, diagonal, a, x);
}

void trsv(triangle_part part, diagonal_kind diagonal, const input<2>& a, const output<1>& x) {
  apply_triangle("trsv", action::solve, scheme::whole, part, op::none, diagonal, a, x);
}

void tbmv(triangle_part part, op transposes, diagonal_kind diagonal, const input<2>& a,
          const output<1>& x) {
  apply_triangle("tbmv", action::multiply, scheme::banded, part, transposes, diagonal, a, x);
}

void tbsv(triangle_part part, op transposes, diagonal_kind diagonal, const input<2>& a,
          const output<1>& x) {
  apply_triangle("tbsv", action::solve, scheme::banded, part, transposes, diagonal, a, x);
}

void tpmv(triangle_part part, op transposes, diagonal_kind diagonal, const input<1>& ap,
          const output<1>& x) {
  apply_triangle("tpmv", action::multiply, scheme::packed, part, transposes, diagonal, ap, x);
}

void tpsv(triangle_part part, op transposes, diagonal_kind diagonal, const input<1>& ap,
          const output<1>& x) {
  apply_triangle("tpsv", action::solve, scheme::packed, part, transposes, diagonal, ap, x);
}

void ger(const coefficient& alpha, const input<1>& x, const input<1>& y, const output<2>& a) {
  add_outer_product("ger", alpha, x, y, a);
}

void geru(const coefficient& alpha, const input<1>& x, const input<1>& y, const output<2>& a) {
  add_outer_product("geru", alpha, x, y, a);
}

void gerc(const coefficient& alpha, const input<1>& x, const input<1>& y, const output<2>& a) {
  add_outer_product("gerc", alpha, x, conj(y), a);
}

void syr(triangle_part part, const coefficient& alpha, const input<1>& x, const output<2>& a) {
  update_triangle("syr", scheme::whole, {symmetric, part}, alpha, x, std::nullopt, a.value);
}

void her(triangle_part part, const coefficient& alpha, const input<1>& x, const output<2>& a) {
  update_triangle("her", scheme::whole, {hermitian, part}, alpha, x, std::nullopt, a.value);
}

void spr(triangle_part part, const coefficient& alpha, const input<1>& x, const output<1>& ap) {
  update_triangle("spr", scheme::packed, {symmetric, part}, alpha, x, std::nullopt, ap.value);
}

void hpr(triangle_part part, const coefficient& alpha, const input<1>& x, const output<1>& ap) {
  update_triangle("hpr", scheme::packed, {hermitian, part}, alpha, x, std::nullopt, ap.value);
}

void syr2(triangle_part part, const coefficient& alpha, const input<1>& x, const input<1>& y,
          const output<2>& a) {
  update_triangle("syr2", scheme::whole, {symmetric, part}, alpha, x, term(y), a.value);
}

void her2(triangle_part part, const coefficient& alpha, const input<1>& x, const input<1>& y,
          const output<2>& a) {
  update_triangle("her2", scheme::whole, {hermitian, part}, alpha, x, term(y), a.value);
}

void spr2(triangle_part part, const coefficient& alpha, const input<1>& x, const input<1>& y,
          const output<1>& ap) {
  update_triangle("spr2", scheme::packed, {symmetric, part}, alpha, x, term(y), ap.value);
}

void hpr2(triangle_part part, const coefficient& alpha, const input<1>& x, const input<1>& y,
          const output<1>& ap) {
  update_triangle("hpr2", scheme::packed, {hermitian, part}, alpha, x, term(y), ap.value);
}

}  // namespace gx::blas
