// Floating-point sums depend on their order, and integer sums do not. So each term becomes a
// fixed-point integer, scaled by the largest term of its own sum, and those are added atomically.
#include <gx/indexing.hpp>
#include <gx/scatter.hpp>

#include <bit>
#include <cmath>
#include <limits>

#include "runtime/recording/term.hpp"

namespace gx::detail {
namespace {

using terms::number_of, terms::of, terms::term;

// x * 2^exponent in two steps, because the power itself may not fit.
term scaled(const term& x, const term& exponent) {
  const auto power = [&](operation rounding) {
    return of(operation::exp2, of(rounding, of(operation::divide, exponent, number_of(2.0))));
  };
  return mul(mul(x, power(operation::floor)), power(operation::ceil));
}

struct scatterer {
  shape extents;  // of the destination
  term indices;
  int along;

  // Each destination element's integers, combined with each other and with 0.
  term combine(operation how, const term& slices) const {
    return scatter(how, cast(dtype::int64, slices), indices, along, extents);
  }

  // Two limbs keep at least 64 bits below the largest term. A sum with a term that is not finite
  // counts its positive and its negative infinities in them instead, and a NaN is both.
  term sums(const term& slices) const {
    constexpr double bias = 2000;
    constexpr double not_finite = 5000;
    constexpr double infinity = std::numeric_limits<double>::infinity();
    const double limb = std::ldexp(1.0, 61 - int(std::bit_width(std::uint64_t(indices.extent(0)))));

    const term x = cast(dtype::float64, slices);
    const term exponent = of(operation::ceil, of(operation::log2, of(operation::abs, x)));
    const term largest = combine(
        operation::maximum,
        where(of(operation::isfinite, x), exponent + number_of(bias), number_of(not_finite)));
    const term in_range =
        of(operation::clamp, cast(dtype::int64, indices), index_t{0}, largest.extent(along) - 1);
    const term own = cast(dtype::float64, take(largest, in_range, along));
    const term fixed = mul(scaled(x, number_of(bias) - own), number_of(limb));
    const term whole = of(operation::trunc, fixed);
    const term rest = of(operation::round, mul(fixed - whole, number_of(limb)));

    const auto add_up = [&](const term& part, operation comparison, double bound) {
      const term reaches_bound = of(operation::logical_not, of(comparison, x, number_of(bound)));
      return combine(operation::add, where(own == number_of(not_finite), reaches_bound, part));
    };
    const term high = add_up(whole, operation::less, infinity);
    const term low = add_up(rest, operation::greater, -infinity);

    const auto infinite_if_any = [&](const term& count) {
      return where(of(operation::greater, count, index_t{0}), number_of(infinity), number_of(0.0));
    };
    const auto per_limb = [&](const term& value) {
      return of(operation::divide, value, number_of(limb));
    };
    return where(largest == number_of(not_finite), infinite_if_any(high) - infinite_if_any(low),
                 scaled(per_limb(high + per_limb(low)), largest - number_of(bias)));
  }

  term totals(const term& slices) const {
    if (!is_floating(slices.type())) return combine(operation::add, slices);
    const term reals = sums(real(slices));
    if (!is_complex(slices.type())) return reals;
    return reals + mul(sums(of(operation::imag, slices)), number_of(std::complex<double>(0, 1)));
  }
};

void assign(const window& destination, const term& value) {
  detail::assign(destination, value.as_formula(destination.type).source);
}

// The sums for a slice gather at the place of its last index, so that they take as much memory as
// the terms, and only the slices that are named are read and written.
void add_to_few_slices(const window& destination, const term& indices, const term& slices,
                       int along) {
  const index_t length = destination.where.extents[along];
  const term wanted = cast(dtype::int64, indices);
  const term in_range = of(operation::clamp, wanted, index_t{0}, length - 1);
  const term own = terms::arange(indices.extent(0));
  const term last = scatter(operation::maximum, own, indices, 0, shape{1, {length}});
  const term places = evaluate(where(wanted == in_range, take(last, in_range), own), dtype::int64);
  const term totals = scatterer{slices.extents(), places, along}.totals(slices);
  const term updated = evaluate(
      terms::take(destination, in_range, along) + take(totals, places, along), destination.type);
  assign(destination, scatter(std::nullopt, updated, indices, along, destination));
}

}  // namespace

void add_at_indices(const window& destination, const blas_argument& indices,
                    const blas_argument& source, index_t along, bool in_any_order) {
  const dtype type = destination.type;
  const shape extents = taken_shape("scatter_add", destination.where.extents, along,
                                    indices.elements.where.extents[0]);
  const index_map spread = broadcast_map(source.elements.where.extents, extents);
  if (extents.size() == 0) return;
  const auto slices = [&](const term& given) {
    return cast(compute_type(type), given).mapped(spread);
  };
  const bool has_atomics = !is_complex(type) && size_of(type) >= 4;
  if (has_atomics && (in_any_order || !is_floating(type)))
    return assign(destination,
                  scatter(operation::add, slices(source), indices, int(along), destination));

  // Several passes read these.
  const term places = indices.formula ? evaluate(term(indices), dtype::int64) : indices.elements;
  const term each =
      slices(source.formula ? evaluate(term(source), compute_type(type)) : source.elements);
  constexpr index_t elements_for_the_launches = 1 << 18;
  if (destination.where.extents.size() > 4 * extents.size() + elements_for_the_launches)
    return add_to_few_slices(destination, places, each, int(along));
  assign(destination,
         term(destination) + scatterer{destination.where.extents, places, int(along)}.totals(each));
}

}  // namespace gx::detail
