#include <gx/vocabulary/statistics.hpp>

#include <cmath>

#include "vocabulary/compose.hpp"

namespace gx::detail::vocabulary {

using namespace terms;

composed bincount(operand given_indices, operand given_weights, index_t length) {
  const term indices = given_indices, weights = given_weights;
  const shape bins = make_shape("bincount", std::array{length});
  taken_shape("bincount", bins, 0, indices.size());
  const dtype type = compute_type(total_type(weights.type()));
  const term each =
      cast(type, weights)
          .mapped(broadcast_to_map(weights.extents(),
                                   std::span(indices.extents().extents).first(indices.rank())));
  return finished(
      terms::scatter(flattened(each), flattened(indices), 0, bins,
                     is_floating(type) ? ir::scatter_rule::binned_add : ir::scatter_rule::add));
}

composed histogram(operand source, index_t bins, double low, double high) {
  if (bins < 1 || !(low <= high) || !std::isfinite(high - low)) {
    throw argument_error(
        fmt::format("histogram: there are {} bins from {} to {}; give at least one, over a finite "
                    "range that ascends",
                    bins, low, high));
  }
  // NumPy's edges, and its rule for a range without width.
  if (low == high)
    return histogram(source, bins, low - 0.5, std::max(high + 0.5, std::nextafter(high, HUGE_VAL)));
  const dtype type = compute_type(floating_type(source.elements.type));
  const term x = cast(type, flattened(source));
  const auto edge = [&](const term& number) {
    return cast(type,
                rounded_product(number, number_of((high - low) / double(bins))) + number_of(low));
  };
  const term scaled = mul((cast(dtype::float64, x) - number_of(low)) / number_of(high - low), bins);
  const term guess = of(operation::clamp, cast(dtype::int64, scaled), index_t{0}, bins - 1);
  // Rounding may have put an element that is beside an edge on its other side.
  const term bin = guess - (x < edge(guess)) + (x >= edge(guess + 1) && guess < bins - 1);
  const term is_inside = x >= number_in(type, low) && x <= number_in(type, high);
  return finished(terms::scatter(term(index_t{1}).broadcast(x.extents()), where(is_inside, bin, -1),
                                 0, make_shape("histogram", std::array{bins}),
                                 ir::scatter_rule::add, bad_index::is_passed_over));
}

}  // namespace gx::detail::vocabulary
