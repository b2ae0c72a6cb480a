// Level 1 on views.
#include <gx/blas/level1.hpp>
#include <gx/core/error.hpp>

#include "blas/routine.hpp"

namespace gx {
namespace detail::blas {
namespace {

void require_equal_lengths(const routine& call, const term& x, const term& y) {
  call.require(x.extents() == y.extents(), {{"x", x.extents()}, {"y", y.extents()}},
               "they must be equally long");
}

// A complex vector as a real matrix, with a row for each element.
window as_pairs(const window& vector) {
  const layout& where = vector.where;
  return {vector.owner,
          vector.base,
          real_type(vector.type),
          {{2, {where.extents[0], 2}}, {2 * where.strides[0], 1}, 2 * where.offset}};
}

bool is_real(const coefficient& given) {
  return !is_complex(given.on_device ? given.on_device->elements.type : given.on_host.type);
}

term dot_term(dot_kind kind, const input<1>& x, const input<1>& y) {
  const routine call = begin("dot", x, y);
  require_equal_lengths(call, x, y);
  if (kind == dot_kind::in_double) call.check_fits(dtype::float64, call.type());
  const dtype type = kind == dot_kind::in_double ? dtype::float64 : call.type();
  const term first = cast(type, x);
  return reduce(reduction::sum, mul(kind == dot_kind::conjugated ? conj(first) : first, y), 0);
}

}  // namespace

window measured(measure kind, const input<1>& x) {
  const term all = cast(floating_type(type_of_array(x)), x);
  const dtype type = real_type(all.type());
  const auto over_parts = [&](operation join, const auto& measure_of) {
    if (!is_complex(all.type())) return measure_of(all);
    return apply(join, {measure_of(real(all)), measure_of(apply(operation::imag, {all}))});
  };
  if (kind == measure::nrm2) {
    // The modulus of each element would be rounded, and coarsely if it is subnormal.
    const auto norm = [](const term& part) { return reduce(reduction::norm, part, 0); };
    return evaluate(over_parts(operation::hypot, norm), type);
  }
  const term sizes =
      over_parts(operation::add, [](const term& part) { return apply(operation::abs, {part}); });
  if (kind == measure::asum) return evaluate(reduce(reduction::sum, sizes, 0), type);
  return evaluate(reduce(all.extent(0) > 0 ? reduction::argmax : reduction::sum, sizes, 0),
                  dtype::int64);
}

window dot(dot_kind kind, const input<1>& x, const input<1>& y) {
  const dtype own = product_type(promote(type_of_array(x), type_of_array(y)));
  return evaluate(dot_term(kind, x, y), kind == dot_kind::in_double ? dtype::float64 : own);
}

}  // namespace detail::blas

namespace blas {

using namespace detail::blas;

void axpy(const coefficient& alpha, const input<1>& x, const output<1>& y) {
  const routine call = begin("axpy", x, y);
  require_equal_lengths(call, x, y);
  const scale factor = call.scale_of(alpha);
  if (!factor.is_zero) call.assign(y.value, factor.times(x) + y);
}

void scal(const coefficient& alpha, const output<1>& x) {
  const routine call = begin("scal", x);
  const scale factor = call.scale_of(alpha);
  if (factor.is_one) return;
  // As a complex number, a real alpha would turn the partner of an infinite part into NaN.
  if (is_complex(x.value.type) && is_real(alpha)) {
    const detail::window parts = as_pairs(x.value);
    return call.assign(parts, mul(call.real_scale_of(alpha).value, parts));
  }
  call.assign(x.value, mul(factor.value, x));
}

void copy(const input<1>& x, const output<1>& y) {
  const routine call = begin("copy", x, y);
  require_equal_lengths(call, x, y);
  call.assign(y.value, x);
}

// NOLINTNEXTLINE(performance-noexcept-swap, bugprone-exception-escape): the BLAS names it
void swap(const output<1>& x, const output<1>& y) {
  const routine call = begin("swap", x, y);
  require_equal_lengths(call, x, y);
  // Pivoting codes swap a row with itself.
  if (x.value.data() == y.value.data() && x.value.where.strides == y.value.where.strides) return;
  call.assign(x.value, y, y.value, x);
}

void rot(const output<1>& x, const output<1>& y, const coefficient& c, const coefficient& s) {
  const routine call = begin("rot", x, y);
  require_equal_lengths(call, x, y);
  const term cosine = call.real_scale_of(c).value;
  const term sine = call.scale_of(s).value;
  call.assign(x.value, mul(cosine, x) + mul(sine, y), y.value, mul(cosine, y) - mul(conj(sine), x));
}

void rotm(const output<1>& x, const output<1>& y, const_pointer parameters) {
  using detail::dtype;
  const routine call = begin("rotm", x, y);
  require_equal_lengths(call, x, y);
  if (parameters.address == nullptr ||
      (parameters.type != dtype::float32 && parameters.type != dtype::float64))
    throw argument_error("rotm: the parameters must be five floats or doubles on the host");
  const auto parameter = [&](int i) {
    return parameters.type == dtype::float32 ? static_cast<const float*>(parameters.address)[i]
                                             : static_cast<const double*>(parameters.address)[i];
  };
  // The flag says which entries are given: none, all, those off the diagonal, or those on it.
  const double flag = parameter(0);
  if (flag == -2) return;
  const auto entry = [&](int i, bool is_given, double otherwise) {
    return call.scale_of(flag < 0 || is_given ? parameter(i) : otherwise).value;
  };
  call.assign(x.value, mul(entry(1, flag > 0, 1), x) + mul(entry(3, flag == 0, 1), y), y.value,
              mul(entry(2, flag == 0, -1), x) + mul(entry(4, flag > 0, 1), y));
}

scalar<float> sdsdot(const coefficient& start, const input<1>& x, const input<1>& y) {
  const term first = routine("sdsdot", {detail::dtype::float64}).scale_of(start).value;
  return as_scalar<float>(
      evaluate(first + dot_term(dot_kind::in_double, x, y), detail::dtype::float32));
}

}  // namespace blas
}  // namespace gx
