// Level 1 on pointers. The reference refuses nothing here: a size below 1 does nothing, and an
// increment of 0 stays on one element.
#include <gx/blas/level1.hpp>

#include "blas/pointers/pointer_call.hpp"
#include "blas/routine.hpp"

namespace gx {
namespace detail::blas {
namespace {

// Calls action(x, y) once, or where an element is written again and again, for each step in turn.
void on_pairs(std::string_view name, index_t n, const_pointer x, index_t incx, const_pointer y,
              index_t incy, const std::function<void(const output<1>&, const output<1>&)>& action) {
  const window xs = strided_vector(name, "x", x, n, incx).wrapped();
  const window ys = strided_vector(name, "y", y, n, incy).wrapped();
  if (incx != 0 && incy != 0) return action(output<1>(xs), output<1>(ys));
  for (index_t i = 0; i < n; ++i) {
    const index_map one{{1, {1}}, {{{0, i, 1}}}};
    action(output<1>(xs.mapped(one)), output<1>(ys.mapped(one)));
  }
}

}  // namespace

window measured(measure kind, index_t n, const_pointer x, index_t incx) {
  const bool is_empty = kind != measure::nrm2 && incx <= 0;
  constexpr std::array names{"nrm2", "asum", "iamax"};
  return measured(kind, strided_vector(names.at(int(kind)), "x", x, is_empty ? 0 : n, incx));
}

window dot(dot_kind kind, index_t n, const_pointer x, index_t incx, const_pointer y, index_t incy) {
  return dot(kind, strided_vector("dot", "x", x, n, incx), strided_vector("dot", "y", y, n, incy));
}

}  // namespace detail::blas

namespace blas {

using namespace detail::blas;

void axpy(index_t n, const coefficient& alpha, const_pointer x, index_t incx, pointer y,
          index_t incy) {
  const pending_array xs = strided_vector("axpy", "x", x, n, incx);
  if (incy != 0 || n <= 1) return axpy(alpha, xs, strided_vector("axpy", "y", y, n, incy));
  const routine call("axpy", {x.type, y.type});
  const scale factor = call.scale_of(alpha);
  const detail::window total = strided_vector("axpy", "y", y, 1, 1).wrapped();
  const term terms = factor.times(xs.wrapped());
  if (!factor.is_zero) call.assign(total, reduce(detail::reduction::sum, terms, 0) + total);
}

void scal(index_t n, const coefficient& alpha, pointer x, index_t incx) {
  if (incx > 0) scal(alpha, strided_vector("scal", "x", x, n, incx));
}

void copy(index_t n, const_pointer x, index_t incx, pointer y, index_t incy) {
  detail::window xs = strided_vector("copy", "x", x, n, incx).wrapped();
  if (incy == 0 && n > 1)
    xs = xs.mapped({{1, {1}}, {{{0, n - 1, 1}}}});  // Only the last one stays.
  copy(input<1>(detail::blas_argument(xs)),
       strided_vector("copy", "y", y, xs.where.extents[0], incy));
}

void swap(index_t n, pointer x, index_t incx, pointer y, index_t incy) {
  on_pairs("swap", n, x, incx, y, incy, [](const auto& xs, const auto& ys) { blas::swap(xs, ys); });
}

void rot(index_t n, pointer x, index_t incx, pointer y, index_t incy, const coefficient& c,
         const coefficient& s) {
  on_pairs("rot", n, x, incx, y, incy, [&](const auto& xs, const auto& ys) { rot(xs, ys, c, s); });
}

void rotm(index_t n, pointer x, index_t incx, pointer y, index_t incy, const_pointer parameters) {
  on_pairs("rotm", n, x, incx, y, incy,
           [&](const auto& xs, const auto& ys) { rotm(xs, ys, parameters); });
}

scalar<float> sdsdot(index_t n, const coefficient& start, const float* x, index_t incx,
                     const float* y, index_t incy) {
  return sdsdot(start, strided_vector("sdsdot", "x", x, n, incx),
                strided_vector("sdsdot", "y", y, n, incy));
}

}  // namespace blas
}  // namespace gx
