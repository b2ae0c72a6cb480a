// Sources are ordinary formulas over the counter. Their types are run-time values here, which
// spares every user's compiler the templates.
#include <gx/core/error.hpp>
#include <gx/core/small_float_limits.hpp>
#include <gx/sources.hpp>

#include <fmt/format.h>

#include <cmath>
#include <numbers>

#include "runtime/capture/capture.hpp"
#include "runtime/recording/recording.hpp"

namespace gx::detail {
namespace {

class source_builder {
 public:
  explicit source_builder(const shape& extents) : extents_(extents) {}

  template <class T>
  value_id scalar(T value) {
    return record_scalar(*out_, make_host_value(dtype_of<T>, &value));
  }
  value_id real(dtype type, double value) {
    return type == dtype::float64 ? scalar(value) : scalar(float(value));
  }
  value_id counter() { return record_counter(*out_, extents_); }
  value_id apply(operation code, dtype type, std::initializer_list<value_id> operands) {
    return record_elementwise(*out_, code, type, extents_, operands);
  }

  // Uniform integers in [0, bound). A draw has several independent lanes.
  value_id random_below(random_stream stream, int lane, std::uint64_t bound) {
    captured_work::refuse("drawing random numbers",
                          "every replay would repeat them, so draw them outside");
    constexpr std::uint64_t lanes = 4;
    const value_id bits = apply(
        operation::random_bits, dtype::int64,
        {scalar(index_t(stream.seed)), scalar(index_t(stream.draw * lanes + lane)), counter()});
    return apply(operation::multiply_high, dtype::int64, {bits, scalar(index_t(bound))});
  }

  // Multiples of the type's precision in [0, 1). Every step is exact.
  value_id random_fraction(random_stream stream, int lane, dtype type) {
    const int digits = type == dtype::float64 ? 53 : 24;
    return apply(operation::mul, type,
                 {random_below(stream, lane, std::uint64_t{1} << digits),
                  real(type, std::ldexp(1.0, -digits))});
  }

  shared_recording finish(value_id result) {
    out_->result = result;
    out_->result_extents = extents_;
    return out_;
  }
  shared_recording finish_as(dtype type, value_id result) {
    return finish(apply(operation::cast, type, {result}));
  }
  recording& out() { return *out_; }

 private:
  shape extents_;
  std::shared_ptr<recording> out_ = std::make_shared<recording>(recording::purpose::keep);
};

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
      return std::int64_t(T(value)) == value;
    } else {
      return true;
    }
  });
}

}  // namespace

shared_recording constant_source(const shape& extents, const host_value& value) {
  source_builder build(extents);
  return build.finish(
      record_view(build.out(), broadcast_map({}, extents), record_scalar(build.out(), value)));
}

shared_recording counter_source(const shape& extents) {
  source_builder build(extents);
  return build.finish(build.counter());
}

shared_recording linspace_source(dtype type, double first, double last, const shape& extents) {
  source_builder build(extents);
  const auto on_doubles = [&](operation code, std::initializer_list<value_id> operands) {
    return build.apply(code, dtype::float64, operands);
  };
  // Rounded as a product of its own, where a `mul` would be contracted with the sum that follows.
  const auto times = [&](value_id value, double factor) {
    return on_doubles(operation::fma, {value, build.scalar(factor), build.scalar(-0.0)});
  };
  // NumPy's steps, so that the values are NumPy's. The width is halved where it would overflow.
  const index_t gaps = std::max<index_t>(extents[0] - 1, 1);
  const double scale = std::isfinite(last - first) ? 1 : 2;
  const double width = last / scale - first / scale;
  const double step = width / double(gaps);
  const value_id distance =
      step == 0 && width != 0
          ? times(on_doubles(operation::divide, {build.counter(), build.scalar(gaps)}), width)
          : times(build.counter(), step);
  value_id spaced = on_doubles(operation::add, {distance, build.scalar(first / scale)});
  if (scale != 1) spaced = times(spaced, scale);
  const value_id at_end =
      build.apply(operation::equal, dtype::int64, {build.counter(), build.scalar(gaps)});
  spaced = on_doubles(operation::where, {at_end, build.scalar(last), spaced});
  if (kind_of(type) == number_kind::integer) spaced = on_doubles(operation::floor, {spaced});
  return build.finish_as(type, spaced);
}

shared_recording uniform_source(random_stream stream, dtype type, const shape& extents, double low,
                                double high) {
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
  source_builder build(extents);
  const value_id spread = build.apply(operation::fma, computed,
                                      {build.random_fraction(stream, 0, computed),
                                       build.real(computed, width), build.real(computed, low)});
  return build.finish_as(
      type, build.apply(operation::clamp, computed,
                        {spread, build.real(computed, lowest), build.real(computed, highest)}));
}

shared_recording normal_source(random_stream stream, dtype type, const shape& extents, double mean,
                               double stddev) {
  if (!(stddev >= 0 && std::isfinite(stddev) && std::isfinite(mean))) {
    throw argument_error(fmt::format(
        "normal: the mean is {} and the standard deviation {}; both must be finite, and "
        "the second not negative",
        mean, stddev));
  }
  // Box and Muller's transform. Complex numbers take both coordinates, with half the variance each.
  const dtype computed = compute_type(type);
  const dtype real = real_type(computed);
  source_builder build(extents);
  const value_id logarithm =
      build.apply(operation::log1p, real,
                  {build.apply(operation::negate, real, {build.random_fraction(stream, 0, real)})});
  const value_id radius =
      build.apply(operation::sqrt, real,
                  {build.apply(operation::mul, real,
                               {logarithm, build.real(real, is_complex(type) ? -1 : -2)})});
  const value_id angle =
      build.apply(operation::mul, real,
                  {build.random_fraction(stream, 1, real), build.real(real, 2 * std::numbers::pi)});
  value_id direction = build.apply(operation::cos, real, {angle});
  if (is_complex(type)) {
    direction = build.apply(operation::fma, computed,
                            {build.apply(operation::sin, real, {angle}),
                             build.scalar(std::complex<float>(0, 1)), direction});
  }
  const value_id standard = build.apply(operation::mul, computed, {radius, direction});
  return build.finish_as(type,
                         build.apply(operation::fma, computed,
                                     {standard, build.real(real, stddev), build.real(real, mean)}));
}

shared_recording integer_source(random_stream stream, dtype type, const shape& extents,
                                std::int64_t low, std::int64_t high) {
  if (low >= high || !holds(type, low) || !holds(type, high - 1)) {
    throw argument_error(fmt::format(
        "integers: cannot draw {} from [{}, {}); the range must hold a value and fit the type",
        name_of(type), low, high));
  }
  source_builder build(extents);
  const value_id offset = build.random_below(stream, 0, std::uint64_t(high) - std::uint64_t(low));
  return build.finish_as(type,
                         build.apply(operation::add, dtype::int64, {offset, build.scalar(low)}));
}

}  // namespace gx::detail
