#include <gx/vocabulary/neighbours.hpp>

#include <algorithm>

#include "vocabulary/compose.hpp"

namespace gx::detail::vocabulary {
namespace {

using namespace terms;

// Where along the source's axis each element of the padded one comes from.
term origins(pad_mode mode, index_t length, pad_widths::pair widths) {
  const index_t last = length - 1;
  const term place = arange(widths.before + length + widths.after) - widths.before;
  if (mode == pad_mode::edge || length == 1) return of(operation::clamp, place, index_t{0}, last);
  const index_t period = mode == pad_mode::wrap      ? length
                         : mode == pad_mode::reflect ? 2 * last
                                                     : 2 * length;
  // A remainder is dear, and only a border wider than the source needs one.
  term phase = std::max(widths.before, widths.after) < length
                   ? where(place < 0, place + period, where(place >= period, place - period, place))
                   : of(operation::mod, place, period);
  if (mode == pad_mode::wrap) return phase;
  return where(phase > last, term(period - index_t(mode == pad_mode::symmetric)) - phase, phase);
}

term padded(const term& source, int axis, pad_widths::pair widths, pad_mode mode,
            const term& fill) {
  if (widths.before == 0 && widths.after == 0) return source;
  const auto border = [&](index_t width) {
    shape extents = source.extents();
    extents[axis] = width;
    return fill.broadcast(checked_extents("pad", extents));
  };
  const term before = border(widths.before), after = border(widths.after);
  if (mode == pad_mode::constant) return concat(concat(before, source, axis), after, axis);
  const term indices = origins(mode, source.extent(axis), widths);
  taken_shape("pad", source.extents(), axis, indices.size());
  return terms::take(source, indices, axis);
}

// The sums of a kernel times each window of the source that it fits in. The windows take an axis
// for each of the kernel's, so where the rank has no room, the kernel goes a slice at a time.
term correlated(const term& source, const term& kernel) {
  std::vector<int> long_axes;
  for (int axis = 0; axis < kernel.rank(); ++axis) {
    if (kernel.extent(axis) > 1) long_axes.push_back(axis);
  }
  if (source.rank() + std::ssize(long_axes) > max_rank) {
    const int axis = long_axes[0];
    const index_t half = kernel.extent(axis) / 2, rest = kernel.extent(axis) - half;
    const index_t length = source.extent(axis);
    return correlated(source.slice(axis, 0, length - rest), kernel.slice(axis, 0, half)) +
           correlated(source.slice(axis, half, length), kernel.slice(axis, half, half + rest));
  }
  term windows = source;
  shape taps;
  for (const int axis : long_axes) {
    windows = windows.mapped(sliding_map(windows.extents(), axis, kernel.extent(axis)));
    taps.append(kernel.extent(axis));
  }
  term products = mul(windows, reshape(kernel, taps));
  if (taps.rank == 0) return products;
  return reduce_over(reduction::sum, products, ((1U << taps.rank) - 1) << source.rank());
}

}  // namespace

composed diff(operand source, index_t order, index_t along) {
  term values = source;
  const int axis = axis_number("diff", along, values.rank());
  constexpr index_t max_order = 1000;  // Well before that, rounding is all that is left.
  if (order < 0 || order > max_order)
    throw argument_error(fmt::format("diff: the order {} must be from 0 to {}", order, max_order));
  for (index_t length = values.extent(axis); order > 0 && length > 0; --order, --length) {
    values = of(values.type() == dtype::boolean ? operation::not_equal : operation::subtract,
                values.slice(axis, 1, length), values.slice(axis, 0, length - 1));
  }
  return finished(values);
}

composed pad(operand source, const pad_widths& widths, pad_mode mode, operand fill) {
  term values = source;
  if (widths.pairs.size() != 1 && std::ssize(widths.pairs) != values.rank()) {
    throw argument_error(
        fmt::format("pad: there are {} pairs of widths for {}; give one, or one "
                    "for each axis",
                    widths.pairs.size(), to_string(values.extents())));
  }
  for (int axis = 0; axis < values.rank(); ++axis) {
    const pad_widths::pair own = widths.pairs[widths.pairs.size() == 1 ? 0 : axis];
    if (const index_t least = std::min(own.before, own.after); least < 0)
      throw argument_error(fmt::format("pad: the width {} is negative; slice to cut", least));
    values = padded(values, axis, own, mode, fill);
  }
  return finished(values);
}

composed convolve(operand given_source, operand given_kernel, convolve_mode mode) {
  term source = given_source, kernel = given_kernel;
  const auto refuse = [&](std::string_view rule) {
    throw shape_error(fmt::format("convolve: the operands are {} and {}; {}",
                                  to_string(source.extents()), to_string(kernel.extents()), rule));
  };
  const auto covers = [](const term& a, const term& b) {
    return std::ranges::equal(a.extents().extents, b.extents().extents, std::greater_equal());
  };
  if (source.size() == 0 || kernel.size() == 0) refuse("neither may be empty");
  if (mode != convolve_mode::same && !covers(source, kernel) && covers(kernel, source))
    std::swap(source, kernel);
  if (mode == convolve_mode::valid && !covers(source, kernel))
    refuse("for the valid part, one must be at least as long as the other along every axis");
  const term zero = cast(source.type(), number_of(false));
  for (int axis = 0; mode != convolve_mode::valid && axis < source.rank(); ++axis) {
    const index_t reach = kernel.extent(axis) - 1;
    const index_t after = mode == convolve_mode::full ? reach : reach / 2;
    source = padded(source, axis, {mode == convolve_mode::full ? reach : reach - after, after},
                    pad_mode::constant, zero);
  }
  return finished(correlated(source, kernel.mapped(flip_map(kernel.extents(), ~0U))));
}

}  // namespace gx::detail::vocabulary
