#include <gx/vocabulary/fft.hpp>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "vocabulary/compose.hpp"

namespace gx::detail::vocabulary {
namespace {

using namespace terms;

struct transformed_axis {
  int number;
  index_t length;
};

// In the order in which they are named.
std::vector<transformed_axis> axes_of(const fourier_request& request, const shape& source) {
  const std::string_view name = request.name;
  const int usual = !request.lengths.empty() ? int(request.lengths.size())
                    : request.usual_rank > 0 ? request.usual_rank
                                             : source.rank;
  std::vector<index_t> named(usual);
  std::iota(named.begin(), named.end(), -usual);
  if (request.axes) named = *request.axes;
  to_axis_set(name, named, source.rank);
  if (named.empty() || (request.usual_rank == 1 && named.size() > 1)) {
    throw argument_error(fmt::format("{}: {} axes are named; {}", name, named.size(),
                                     named.empty() ? "name one or more" : "it takes one"));
  }
  if (!request.lengths.empty() && request.lengths.size() != named.size()) {
    throw argument_error(fmt::format("{}: there are {} lengths for {} axes; give one for each",
                                     name, request.lengths.size(), named.size()));
  }
  std::vector<transformed_axis> axes;
  for (const index_t each : named) {
    const int number = axis_number(name, each, source.rank);
    const bool is_last = axes.size() + 1 == named.size();
    index_t length = source[number];
    if (is_last && request.data == fourier_data::real_result) length = 2 * (length - 1);
    if (!request.lengths.empty()) length = request.lengths[axes.size()];
    if (is_last) length = request.last_length.value_or(length);
    if (length < 1) {
      throw shape_error(fmt::format("{}: axis {} of {} would have {} points; give it one or more",
                                    name, number, to_string(source), length));
    }
    axes.push_back({number, length});
  }
  return axes;
}

term resized(std::string_view name, const term& source, int axis, index_t length) {
  if (length == source.extent(axis)) return source;
  if (length < source.extent(axis)) return source.slice(axis, 0, length);
  shape rest = source.extents();
  rest[axis] = length - source.extent(axis);
  return concat(source,
                cast(source.type(), number_of(false)).broadcast(checked_extents(name, rest)), axis);
}

// NumPy ignores whatever no real array's spectrum could hold, and cuFFT does not say what it does
// with that. So the planes that are their own mirror images get the symmetry that they should have.
term hermitian(const term& spectrum, int rank, index_t length) {
  const int last = spectrum.rank() - 1;
  const auto symmetric_plane = [&](index_t place) {
    const term plane = spectrum.slice(last, place, place + 1);
    if (rank == 1) return cast(plane.type(), real(plane));
    term mirror = conj(plane);
    for (int axis = last - rank + 1; axis < last; ++axis) {
      const term rest = mirror.slice(axis, 1, mirror.extent(axis));
      mirror =
          concat(mirror.slice(axis, 0, 1), rest.mapped(flip_map(rest.extents(), 1U << axis)), axis);
    }
    const term half = number_in(plane.type(), 0.5);
    return mul(plane, half) + mul(mirror, half);
  };
  const term most = concat(symmetric_plane(0), spectrum.slice(last, 1, (length + 1) / 2), last);
  return length % 2 == 0 ? concat(most, symmetric_plane(length / 2), last) : most;
}

// By one step, for which the axes go last.
term transformed(fourier_kind kind, const term& source, std::span<const transformed_axis> axes) {
  std::vector<index_t> order(source.rank()), back(source.rank());
  std::iota(order.begin(), order.end(), 0);
  for (const transformed_axis& axis : axes) {
    std::erase(order, axis.number);
    order.push_back(axis.number);
  }
  for (int place = 0; place < source.rank(); ++place) back[order[place]] = place;
  const index_t length = axes.back().length;
  term lines = source.mapped(permute_map(source.extents(), order));
  if (kind == fourier_kind::to_real) lines = hermitian(lines, int(axes.size()), length);
  lines = terms::fourier(kind, lines, int(axes.size()),
                         kind == fourier_kind::from_real ? length / 2 + 1 : length);
  return lines.mapped(permute_map(lines.extents(), back));
}

term unscaled(term values, fourier_data data, bool is_inverse, std::vector<transformed_axis> axes) {
  using enum fourier_data;
  // A transform of length 1 changes nothing, and if that is the real one, the others are complex.
  const bool halves = data != complex && axes.back().length > 1;
  std::erase_if(axes, [](const transformed_axis& axis) { return axis.length == 1; });
  std::sort(axes.begin(), axes.end() - int(halves),
            [](const auto& a, const auto& b) { return a.number < b.number; });
  std::span<const transformed_axis> others = axes;
  const auto take_last = [&] {
    const auto taken = others.last(std::min<std::size_t>(others.size(), max_fourier_rank));
    others = others.first(others.size() - taken.size());
    return taken;
  };
  const auto real_axes = halves ? take_last() : others.first(0);
  // The real kinds have one direction each. Conjugation gives the other.
  if (halves && data == real_source) {
    values = transformed(fourier_kind::from_real, values, real_axes);
    if (is_inverse) values = conj(values);
  }
  values = cast(promote(values.type(), dtype::complex64), values);
  while (!others.empty())
    values = transformed(is_inverse ? fourier_kind::backward : fourier_kind::forward, values,
                         take_last());
  if (data != real_result) return values;
  if (!halves) return real(values);
  return transformed(fourier_kind::to_real, is_inverse ? values : conj(values), real_axes);
}

}  // namespace

composed fourier(operand source, const fourier_request& request) {
  const std::vector<transformed_axis> axes = axes_of(request, source.elements.where.extents);
  const bool gives_reals = request.data == fourier_data::real_result;
  term values = cast(compute_type(floating_type(source.elements.type)), term(source));
  shape whole = values.extents();
  for (const transformed_axis& axis : axes) whole[axis.number] = axis.length;
  checked_extents(request.name, whole);
  double points = 1;
  for (const transformed_axis& axis : axes) {
    const bool is_half = gives_reals && &axis == &axes.back();
    values =
        resized(request.name, values, axis.number, is_half ? axis.length / 2 + 1 : axis.length);
    points *= double(axis.length);
  }
  const auto transform = [&](const term& given) {
    return unscaled(given, request.data, request.is_inverse, axes);
  };
  if (request.scaled == (request.is_inverse ? fft::scaling::forward : fft::scaling::backward))
    return finished(transform(values));
  const term scale = number_in(
      values.type(), 1 / (request.scaled == fft::scaling::ortho ? std::sqrt(points) : points));
  // A source that has to be stored anyway takes the scale for nothing.
  return finished(source.formula || gives_reals ? transform(mul(values, scale))
                                                : mul(transform(values), scale));
}

composed frequencies(dtype type, index_t count, double spacing, bool is_half) {
  const std::string_view name = is_half ? "rfftfreq" : "fftfreq";
  if (count < 1)
    throw shape_error(fmt::format("{}: there are {} points; give one or more", name, count));
  const term places = iota(checked_extents(name, {1, {is_half ? count / 2 + 1 : count}}));
  const term cycles = is_half ? places : where(places > (count - 1) / 2, places - count, places);
  return finished(mul(cast(type, cycles), number_in(type, 1 / (double(count) * spacing))));
}

}  // namespace gx::detail::vocabulary
