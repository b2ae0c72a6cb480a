#include "blas/routine.hpp"

#include <gx/core/error.hpp>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cstring>
#include <numeric>

namespace gx::detail::blas {
namespace {

// Wide enough for every element type, with int64 exact on the usual processors.
std::complex<long double> widened(const host_value& number) {
  return visit_dtype(number.type, [&]<class T>(std::type_identity<T>) {
    T value;
    std::memcpy(static_cast<void*>(&value), number.bytes.data(), sizeof(T));
    if constexpr (is_std_complex<T>) {
      return std::complex<long double>(value);
    } else {
      return std::complex<long double>(static_cast<long double>(value));
    }
  });
}

host_value narrowed(std::complex<long double> number, dtype type) {
  return visit_dtype(type, [&]<class T>(std::type_identity<T>) {
    T value;
    if constexpr (is_std_complex<T>) {
      value = T(number);
    } else if constexpr (std::is_integral_v<T>) {
      value = convert_scalar<T>(index_t(number.real()));
    } else {
      value = T(number.real());
    }
    return make_host_value(type, &value);
  });
}

// Learning rates, loss scales and the reciprocals of sizes are ordinary.
scale::magnitude magnitude_of(std::complex<long double> number, dtype type) {
  const long double limit = real_type(type) == dtype::float32 ? 0x1p32L : 0x1p64L;
  const long double size = std::max(std::abs(number.real()), std::abs(number.imag()));
  if (!is_floating(type) || size == 0 || !std::isfinite(size)) return scale::magnitude::ordinary;
  if (size > limit) return scale::magnitude::huge;
  return size * limit < 1 ? scale::magnitude::tiny : scale::magnitude::ordinary;
}

// An overflow shows in the result and an underflow does not, so the order with the larger values on
// the way is preferred, and the other replaces it where it overflowed.
term in_either_order(const scale& factor, const linear_map& map, const term& operand) {
  term larger = mul(factor.value, map(operand));
  // The planner would move a plain factor past a product.
  term smaller = map(where(factor.value, mul(factor.value, operand), factor.value));
  if (factor.size == scale::magnitude::huge) std::swap(larger, smaller);
  const auto fits = [](const term& value) { return apply(operation::isfinite, {value}); };
  return where(apply(operation::greater, {fits(smaller), fits(larger)}), smaller, larger);
}

}  // namespace

term scale::times(const term& other) const {
  if (!on_host) return where(value, mul(value, other), value);
  // A complex one would turn an infinity into NaN. A real one saves compiling a further kernel.
  if (is_one && is_complex(other.type())) return other;
  return is_zero ? value : mul(value, other);
}

term scale::times_result(const linear_map& map, const term& operand) const {
  return is_extreme_for(operand.type()) ? in_either_order(*this, map, operand)
                                        : times(map(operand));
}

term scale::times_operand(const linear_map& map, const term& operand) const {
  if (is_extreme_for(operand.type())) return in_either_order(*this, map, operand);
  if (is_zero) return value;
  const term result = map(times(operand));
  return on_host ? result : where(value, result, value);
}

routine::routine(std::string_view name, std::initializer_list<dtype> types)
    : name_(name),
      type_(compute_type(
          product_type(std::accumulate(types.begin(), types.end(), *types.begin(), promote)))) {}

scale routine::scale_of(const coefficient& given, dtype type) const {
  const dtype own = given.on_device ? given.on_device->elements.type : given.on_host.type;
  if (!is_assignable(type, own)) {
    throw argument_error(fmt::format("{}: a coefficient is {}, and must fit {}", name_,
                                     name_of(own), name_of(type)));
  }
  if (given.on_device) return {cast(type, *given.on_device)};
  const host_value number = narrowed(widened(given.on_host), type);
  const std::complex<long double> rounded = widened(number);
  return {number, number, rounded == 0.0L, rounded == 1.0L, magnitude_of(rounded, type)};
}

void routine::require(bool holds, std::initializer_list<std::pair<std::string_view, shape>> arrays,
                      std::string_view rule) const {
  if (holds) return;
  std::vector<std::string> found;
  for (const auto& [array, extents] : arrays) {
    found.push_back(extents.rank == 1 ? fmt::format("{} has {} elements", array, extents[0])
                                      : fmt::format("{} is {}", array, to_string(extents)));
  }
  throw shape_error(fmt::format("{}: {}; {}", name_, fmt::join(found, ", "), rule));
}

void routine::check_fits(dtype destination, dtype value) const {
  if (is_assignable(destination, value)) return;
  throw argument_error(fmt::format(
      "{}: the result is {}, and does not fit the output, which is {}; give that a wider kind",
      name_, name_of(value), name_of(destination)));
}

// A view's window is never replaced, so the casts below are safe.
void routine::assign(const window& destination, const term& value,
                     std::optional<triangle_part> part) const {
  check_fits(destination.type, value.type());
  if (destination.where.extents.size() == 0) return;
  assign_all(std::array{detail::destination{const_cast<window*>(&destination), false, part}},
             std::array{value.as_formula(destination.type)});
}

void routine::assign(const window& first, const term& to_first, const window& second,
                     const term& to_second) const {
  check_fits(first.type, to_first.type());
  check_fits(second.type, to_second.type());
  if (first.where.extents.size() == 0) return;
  // Strides that interleave irregularly cannot be shown to be apart.
  if (may_overlap(first, second)) {
    const window kept = evaluate(to_second, second.type);
    assign(first, to_first);
    return assign(second, kept);
  }
  assign_all(std::array{destination{const_cast<window*>(&first), false},
                        destination{const_cast<window*>(&second), false}},
             std::array{to_first.as_formula(first.type), to_second.as_formula(second.type)});
}

term combination(const scale& alpha, const linear_map& map, const term& operand, const scale& beta,
                 const term& old) {
  if (alpha.is_zero) return beta.times(old);
  const term added = alpha.times_result(map, operand);
  return beta.is_zero ? added : added + beta.times(old);
}

term with_real_diagonal(const term& matrix) {
  if (!is_complex(matrix.type()) || matrix.extents().rank == 0) return matrix;
  const term places = arange(matrix.extent(0));
  return where(places.as_col() == places, real(matrix), matrix);
}

}  // namespace gx::detail::blas
