// Sources are ordinary formulas over each element's position.
#include <gx/core/error.hpp>
#include <gx/core/small_float_limits.hpp>
#include <gx/sources.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numbers>

#include "runtime/capture/capture.hpp"
#include "runtime/recording/term.hpp"

namespace gx::detail {
namespace {

using terms::number_in, terms::number_of, terms::of, terms::term;

shared_recording kept_as(dtype type, const term& value) {
  return terms::cast(type, value).shared();
}

// Uniform integers in [0, bound). A draw has several independent lanes.
term random_below(const random_stream& stream, int lane, const shape& extents,
                  std::uint64_t bound) {
  constexpr index_t lanes = 4;
  const auto [seed, draw] = captured_work::next_draw(stream);
  // Outside a capture the host knows the number, and can spare the kernel the arithmetic.
  const term number = captured_work::in_progress() != nullptr
                          ? mul(draw, lanes) + index_t{lane}
                          : term(index_t(stream->draws * lanes + lane));
  const term bits = of(operation::random_bits, seed, number, terms::iota(extents));
  return of(operation::multiply_high, bits, index_t(bound));
}

// Multiples of the type's precision in [0, 1). Every step is exact.
term random_fraction(const random_stream& stream, int lane, const shape& extents, dtype type) {
  const int digits = type == dtype::float64 ? 53 : 24;
  return mul(random_below(stream, lane, extents, std::uint64_t{1} << digits),
             number_in(type, std::ldexp(1.0, -digits)));
}

// The nearest number of a real type on one side of `bound`, which itself counts unless `strictly`.
double nearest_within(dtype type, double bound, double direction, bool strictly) {
  return visit_dtype(type, [&]<class T>(std::type_identity<T>) -> double {
    if constexpr (kind_of(dtype_of<T>) == number_kind::real) {
      T rounded = T(bound);
      const double excess = (double(rounded) - bound) * direction;
      if (excess > 0 || (excess == 0 && !strictly)) return rounded;
      if (rounded == 0) return direction * double(std::numeric_limits<T>::denorm_min());
      // Neighbouring numbers of one sign have neighbouring bit patterns.
      using bits =
          std::conditional_t<sizeof(T) == 8, uint64,
                             std::conditional_t<sizeof(T) == 4, uint32,
                                                std::conditional_t<sizeof(T) == 2, uint16, uint8>>>;
      return bit_cast<T>(
          bits(bit_cast<bits>(rounded) + ((rounded > 0) == (direction > 0) ? 1 : -1)));
    } else {
      return bound;
    }
  });
}

bool holds(dtype type, std::int64_t value) {
  return visit_dtype(type, [&]<class T>(std::type_identity<T>) {
    if constexpr (std::is_integral_v<T>) {
      return std::int64_t(T(value)) == value && (value >= 0 || std::is_signed_v<T>);
    } else {
      return true;
    }
  });
}

template <class Number>
shape range_extents(Number first, Number stop, Number step, auto count) {
  if (step == 0) throw argument_error("arange: the step is 0; use any other");
  const bool has_values = step > 0 ? first < stop : first > stop;
  return make_shape("arange", std::array{has_values ? count() : 0});
}

}  // namespace

shared_recording constant_source(const shape& extents, const host_value& value) {
  return kept_as(value.type, term(value).mapped(broadcast_map({}, extents)));
}

shared_recording counter_source(const shape& extents) {
  return kept_as(dtype::int64, terms::iota(extents));
}

composed range_source(dtype type, index_t first, index_t stop, index_t step) {
  const shape extents = range_extents(first, stop, step, [&] {
    // The distance between the ends may not fit a signed integer.
    const auto [low, high] = std::minmax(first, stop);
    const uint64 stride = step < 0 ? -uint64(step) : uint64(step);
    const uint64 gaps = (uint64(high) - uint64(low) - 1) / stride;
    return index_t(std::min(gaps, uint64{1} << 62)) + 1;
  });
  const term values = mul(terms::iota(extents), step) + first;
  const auto last = index_t(uint64(first) + uint64(extents[0] - 1) * uint64(step));
  if (extents[0] > 0 && !(holds(type, first) && holds(type, last))) {
    throw argument_error(
        fmt::format("arange: the values from {} to {} do not fit {}", first, last, name_of(type)));
  }
  return {kept_as(type, values), extents};
}

composed range_source(dtype type, double first, double stop, double step) {
  if (!std::isfinite(first) || !std::isfinite(stop) || !std::isfinite(step)) {
    throw argument_error(
        fmt::format("arange: the range from {} to {} by {} must be finite", first, stop, step));
  }
  const shape extents = range_extents(first, stop, step, [&] {
    return index_t(std::clamp(std::ceil((stop - first) / step), 1.0, 0x1p62));
  });
  // NumPy's step is the distance between the first two values.
  const term distance = rounded_product(terms::iota(extents), number_of(first + step - first));
  return {kept_as(type, distance + number_of(first)), extents};
}

composed permutation_source(const random_stream& stream, index_t count) {
  const shape extents = make_shape("permutation", std::array{count});
  return {sort(random_below(stream, 0, extents, ~std::uint64_t{0}), 0).indices.shared(), extents};
}

shared_recording linspace_source(dtype type, double first, double last, const shape& extents) {
  const auto times = [](const term& value, double factor) {
    return rounded_product(value, number_of(factor));
  };
  // NumPy's steps, so that the values are NumPy's. The width is halved where it would overflow.
  const term place = terms::iota(extents);
  const index_t gaps = std::max<index_t>(extents[0] - 1, 1);
  const double scale = std::isfinite(last - first) ? 1 : 2;
  const double width = last / scale - first / scale;
  const double step = width / double(gaps);
  const term distance = step == 0 && width != 0 ? times(of(operation::divide, place, gaps), width)
                                                : times(place, step);
  term spaced = distance + number_of(first / scale);
  if (scale != 1) spaced = times(spaced, scale);
  spaced = where(place == gaps, number_of(last), spaced);
  return kept_as(type,
                 kind_of(type) == number_kind::integer ? of(operation::floor, spaced) : spaced);
}

shared_recording uniform_source(const random_stream& stream, dtype type, const shape& extents,
                                double low, double high) {
  // Rounding to the type must not reach `high`, nor fall below `low`.
  // As in NumPy, equal bounds give their value.
  const double lowest = low == high ? low : nearest_within(type, low, 1, false);
  const double highest = low == high ? low : nearest_within(type, high, -1, true);
  const dtype computed = compute_type(type);
  const double width = computed == dtype::float64 ? high - low : double(float(high - low));
  if (!(lowest <= highest && std::isfinite(width))) {
    throw argument_error(fmt::format(
        "uniform: cannot draw {} from [{}, {}); the range must be finite and hold a value",
        name_of(type), low, high));
  }
  const term spread = of(operation::fma, random_fraction(stream, 0, extents, computed),
                         number_in(computed, width), number_in(computed, low));
  return kept_as(type, of(operation::clamp, spread, number_in(computed, lowest),
                          number_in(computed, highest)));
}

shared_recording normal_source(const random_stream& stream, dtype type, const shape& extents,
                               double mean, double stddev) {
  if (!(stddev >= 0 && std::isfinite(stddev) && std::isfinite(mean))) {
    throw argument_error(fmt::format(
        "normal: the mean is {} and the standard deviation {}; both must be finite, and "
        "the second not negative",
        mean, stddev));
  }
  // Box and Muller's transform. Complex numbers take both coordinates, with half the variance each.
  const dtype part = real_type(compute_type(type));
  const term logarithm =
      of(operation::log1p, of(operation::negate, random_fraction(stream, 0, extents, part)));
  const term radius =
      of(operation::sqrt, mul(logarithm, number_in(part, is_complex(type) ? -1 : -2)));
  const term angle =
      mul(random_fraction(stream, 1, extents, part), number_in(part, 2 * std::numbers::pi));
  term direction = of(operation::cos, angle);
  if (is_complex(type)) {
    direction = of(operation::fma, of(operation::sin, angle), number_of(std::complex<float>(0, 1)),
                   direction);
  }
  return kept_as(type, of(operation::fma, mul(radius, direction), number_in(part, stddev),
                          number_in(part, mean)));
}

shared_recording integer_source(const random_stream& stream, dtype type, const shape& extents,
                                std::int64_t low, std::int64_t high) {
  if (low >= high || !holds(type, low) || !holds(type, high - 1)) {
    throw argument_error(fmt::format(
        "integers: cannot draw {} from [{}, {}); the range must hold a value and fit the type",
        name_of(type), low, high));
  }
  return kept_as(type,
                 random_below(stream, 0, extents, std::uint64_t(high) - std::uint64_t(low)) + low);
}

}  // namespace gx::detail
