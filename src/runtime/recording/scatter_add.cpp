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

using blas::term;

template <class T>
term number_of(T value) {
  return make_host_value(dtype_of<T>, &value);
}

template <class... Operands>
term of(operation code, const Operands&... operands) {
  return blas::apply(code, {term(operands)...});
}

void write(const window& destination, const term& value) {
  assign(destination, value.as_formula(destination.type).source);
}

// x * 2^exponent in two steps, because the power itself may not fit.
term scaled(const term& x, const term& exponent) {
  const auto power = [&](operation rounding) {
    return of(operation::exp2, of(rounding, of(operation::divide, exponent, number_of(2.0))));
  };
  return mul(mul(x, power(operation::floor)), power(operation::ceil));
}

struct scatterer {
  window destination;
  term indices;
  int along;
  shape extents;  // of the terms

  term taken(const term& source, const term& places, bool finds_addresses) const {
    return {dtype::int64, extents, [=, *this](recording& out) {
              const value_id first = source.record(out);
              return record_take(out, along, finds_addresses, extents, first, places.record(out));
            }};
  }

  // Each destination element's integers, combined with each other and with 0.
  term combine(operation atomic, const term& terms) const {
    const window totals = allocate_beside(destination, dtype::int64, destination.where.extents);
    write(totals, index_t{0});
    const window unused = allocate_beside(destination, dtype::boolean, extents);
    write(unused, of(atomic, taken(totals, indices, true), blas::cast(dtype::int64, terms)));
    return totals;
  }

  // Two limbs keep at least 64 bits below the largest term. A sum with a term that is not finite
  // counts its positive and its negative infinities in them instead, and a NaN is both.
  term sums(const term& terms) const {
    constexpr double bias = 2000;
    constexpr double not_finite = 5000;
    constexpr double infinity = std::numeric_limits<double>::infinity();
    const double limb = std::ldexp(1.0, 61 - int(std::bit_width(std::uint64_t(extents[along]))));

    const term x = blas::cast(dtype::float64, terms);
    const term exponent = of(operation::ceil, of(operation::log2, of(operation::abs, x)));
    const term largest = combine(
        operation::atomic_maximum,
        where(of(operation::isfinite, x), exponent + number_of(bias), number_of(not_finite)));
    const term in_range = of(operation::clamp, blas::cast(dtype::int64, indices), index_t{0},
                             largest.extent(along) - 1);
    const term own = blas::cast(dtype::float64, taken(largest, in_range, false));
    const term fixed = mul(scaled(x, number_of(bias) - own), number_of(limb));
    const term whole = of(operation::trunc, fixed);
    const term rest = of(operation::round, mul(fixed - whole, number_of(limb)));

    const auto add_up = [&](const term& part, operation comparison, double bound) {
      const term reaches_bound = of(operation::logical_not, of(comparison, x, number_of(bound)));
      return combine(operation::atomic_add,
                     where(own == number_of(not_finite), reaches_bound, part));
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
};

}  // namespace

void add_at_indices(const window& destination, const window& indices, const window& terms,
                    index_t along) {
  const shape extents =
      taken_shape("scatter_add", destination.where.extents, along, indices.where.extents[0]);
  const term each = terms.mapped(broadcast_map(terms.where.extents, extents));
  if (extents.size() == 0) return;
  const scatterer scatter{destination, indices, int(along), extents};
  const term old = destination;
  if (is_complex(destination.type)) {
    const term imaginary = scatter.sums(of(operation::imag, each));
    write(destination,
          old + scatter.sums(real(each)) + mul(imaginary, number_of(std::complex<double>(0, 1))));
  } else if (is_floating(destination.type)) {
    write(destination, old + scatter.sums(each));
  } else {
    write(destination, old + scatter.combine(operation::atomic_add, each));
  }
}

}  // namespace gx::detail
