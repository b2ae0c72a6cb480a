#include <gx/vocabulary/order.hpp>

#include <bit>
#include <cmath>

#include "vocabulary/compose.hpp"

namespace gx::detail {

using namespace terms;

namespace {

// In the order of terms::sort.
term precedes(const term& a, const term& b) {
  if (!is_complex(a.type()) && !is_complex(b.type())) return of(operation::precedes, a, b);
  const term by_parts =
      where(precedes(real(a), real(b)) || precedes(real(b), real(a)), precedes(real(a), real(b)),
            precedes(of(operation::imag, a), of(operation::imag, b)));
  return where(isnan(a) == isnan(b), by_parts, isnan(b));
}

}  // namespace

// A bisection that takes the same steps for every value, so that it is one elementwise formula.
term terms::rank_among(const term& sorted, const term& values, matrix_side side) {
  const auto is_passed = [&](const term& place) {
    const term found = take_in_range(sorted, place);
    return side == left ? precedes(found, values)
                        : of(operation::logical_not, precedes(values, found));
  };
  if (values.rank() == 0) return rank_among(sorted, values.expanded(0), side).at(0, 0);
  // A search in every sixteenth element comes first. The planner packs those, so they stay cached.
  constexpr index_t fan = 16, min_sampled = 1 << 16, min_values = 1 << 20;
  if (sorted.size() >= min_sampled && values.size() >= std::max(sorted.size() / 8, min_values)) {
    const index_t groups = sorted.size() / fan;
    const term lasts = reshape(sorted.slice(0, 0, groups * fan), {2, {groups, fan}}).at(1, fan - 1);
    term low = minimum(mul(rank_among(lasts, values, side), fan), sorted.size() - (fan - 1));
    for (index_t step = fan / 2; step > 0; step /= 2)
      low = where(is_passed(low + (step - 1)), low + step, low);
    return low;
  }
  term low = term(index_t{0}).broadcast(values.extents());
  if (sorted.size() == 0) return low;
  for (index_t length = sorted.size(); length > 1; length -= length / 2) {
    const term middle = low + length / 2;
    low = where(is_passed(middle), middle, low);
  }
  return low + is_passed(low);
}

namespace vocabulary {
namespace {

// The lines of a reduction, sorted, and their elements by rank.
class sorted_lines {
 public:
  sorted_lines(std::string_view name, const term& source, const reduction_request& request)
      : request_(request), lines_(source), type_(compute_type(floating_type(source.type()))) {
    check_not_empty(name, request, source.extents());
    std::vector<index_t> order;
    for (const bool is_reduced : {false, true}) {
      for (int axis = 0; axis < source.rank(); ++axis) {
        if (contains(request.axes, axis) == is_reduced) order.push_back(axis);
      }
    }
    lines_ = source.mapped(permute_map(source.extents(), order));
    if (!std::has_single_bit(request.axes))
      lines_ = reshape(lines_, {2, {request.result.size(), request.count}});
    lines_ = sorted_values(lines_, lines_.rank() - 1);
  }

  term number(double value) const { return number_in(type_, value); }
  term operator[](index_t rank) const {
    return cast(type_, reshape(lines_.at(lines_.rank() - 1, rank), request_.result));
  }
  composed unless_nan(const term& value) const {
    const term last = (*this)[request_.count - 1];
    return finished(where(isnan(last), last, value));
  }

 private:
  reduction_request request_;
  term lines_;
  dtype type_;
};

// Along the last axis. The best elements lie in the chunks whose own best are best, so of a long
// line only those chunks are sorted, in their first order so that ties still go to the lower index.
sorted_terms best_of(const term& lines, index_t count, bool descends) {
  constexpr index_t min_chunk = 8;
  const int last = lines.rank() - 1;
  const index_t length = lines.extent(last);
  const auto chunk =
      index_t(std::bit_floor(std::size_t(std::sqrt(length / std::max<index_t>(count, 1)))));
  if (chunk < min_chunk || count == 0 || lines.size() == 0 || lines.rank() == max_rank) {
    const auto [values, indices] = terms::sort(lines, last, descends);
    return {values.slice(last, 0, count), indices.slice(last, 0, count)};
  }
  const index_t covered = length / chunk * chunk;
  const auto split = [&](index_t chunks) {
    shape extents = lines.extents();
    extents[last] = chunks;
    extents.append(chunk);
    return extents;
  };
  const term chunks = reshape(lines.slice(last, 0, covered), split(length / chunk));
  const reduction kind = descends ? reduction::max : reduction::min;
  term bests = reduce(kind, chunks, last + 1);
  if (is_floating(lines.type())) {
    const term worst = number_in(lines.type(), descends ? -HUGE_VAL : HUGE_VAL);
    bests = where(reduce(reduction::min, isnan(chunks), last + 1), number_in(lines.type(), NAN),
                  reduce(kind, where(isnan(chunks), worst, chunks), last + 1));
  }
  const term chosen = sorted_values(best_of(bests, count, descends).indices, last);
  shape extents = lines.extents();
  extents[last] = count * chunk;
  term origins = reshape(mul(chosen, chunk).expanded(last + 1) + arange(chunk), extents);
  extents[last] = length - covered;
  origins = concat(origins, (arange(length - covered) + covered).broadcast(extents), last);
  const auto [values, places] = terms::sort(terms::take(lines, origins, last), last, descends);
  return {values.slice(last, 0, count), terms::take(origins, places.slice(last, 0, count), last)};
}

}  // namespace

composed sort(operand source, int axis, sort_order order, bool finds_indices) {
  const auto [values, indices] = terms::sort(source, axis, order == descending);
  return finished(finds_indices ? indices : values);
}

std::array<composed, 2> topk(operand given_source, index_t count, index_t along, sort_order order) {
  const term source = given_source;
  const int axis = axis_number("topk", along, source.rank());
  if (count < 0 || count > source.extent(axis)) {
    throw argument_error(fmt::format("topk: k is {}, and axis {} of {} has room for 0 to {}", count,
                                     axis, to_string(source.extents()), source.extent(axis)));
  }
  const term lines = source.mapped(move_map(source.extents(), axis, -1));
  const auto [values, indices] =
      known_best(best_of(lines, count, order == largest), lines, order == largest);
  const index_map back = move_map(values.extents(), -1, axis);
  return {finished(values.mapped(back)), finished(indices.mapped(back))};
}

composed median(operand source, const reduction_request& request) {
  const sorted_lines lines("median", source, request);
  const term low = lines[(request.count - 1) / 2], high = lines[request.count / 2];
  if (request.count % 2 == 1) return lines.unless_nan(low);
  const term half = lines.number(0.5);
  const term mean = mul(low + high, half);
  return lines.unless_nan(
      where(of(operation::isinf, mean), mul(low, half) + mul(high, half), mean));
}

composed quantile(operand source, double fraction, const reduction_request& request) {
  if (!(fraction >= 0 && fraction <= 1))
    throw argument_error(fmt::format("quantile: the fraction {} must be from 0 to 1", fraction));
  const sorted_lines lines("quantile", source, request);
  const double place = fraction * double(request.count - 1);
  const double weight = place - std::floor(place);
  const term low = lines[index_t(place)];
  if (weight == 0) return lines.unless_nan(low);
  const term high = lines[index_t(place) + 1];
  const term gap = high - low;
  // From the nearer end, as NumPy does. A gap that is not finite would make that NaN.
  const term between = weight < 0.5 ? low + mul(gap, lines.number(weight))
                                    : high - mul(gap, lines.number(1 - weight));
  return lines.unless_nan(
      where(of(operation::isfinite, gap), between,
            mul(low, lines.number(1 - weight)) + mul(high, lines.number(weight))));
}

composed searchsorted(operand sorted, operand values, matrix_side side) {
  return finished(rank_among(sorted, values, side));
}

composed isin(operand given_values, operand candidates) {
  const term values = given_values;
  const term sorted = sorted_values(flattened(candidates), 0);
  if (sorted.size() == 0) return finished(number_of(false).broadcast(values.extents()));
  const term place = minimum(rank_among(sorted, values, left), sorted.size() - 1);
  return finished(terms::take(sorted, place) == values);
}

composed interp(dtype type, operand given_x, operand given_known_x, operand given_known_y) {
  const term known_x = given_known_x, known_y = given_known_y;
  const index_t count = known_x.size();
  if (count == 0 || known_y.size() != count) {
    throw shape_error(
        fmt::format("interp: there are {} known x and {} known y; give as many of "
                    "each, and at least one",
                    count, known_y.size()));
  }
  const dtype computed = compute_type(type);
  const term x = cast(real_type(computed), term(given_x));
  const term above = rank_among(cast(x.type(), known_x), x, right);
  const term first = maximum(above - 1, 0), second = minimum(above, count - 1);
  const auto point = [&](const term& place) {
    return std::pair(cast(x.type(), terms::take(known_x, place)),
                     cast(computed, terms::take(known_y, place)));
  };
  const auto [x0, y0] = point(first);
  const auto [x1, y1] = point(second);
  const term slope = (y1 - y0) / (x1 - x0);
  // As in NumPy, an infinite y at one end is approached from the other.
  const term forward = mul(slope, x - x0) + y0;
  const term between = where(isnan(forward), mul(slope, x - x1) + y1, forward);
  const term is_flat = first == second || x == x0 || y0 == y1;
  return finished(where(isnan(x), cast(computed, x), where(is_flat, y0, between)));
}

}  // namespace vocabulary
}  // namespace gx::detail
