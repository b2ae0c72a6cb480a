#include <gx/core/error.hpp>
#include <gx/core/shape.hpp>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cstdlib>

namespace gx::detail {
namespace {

// Leaves room to multiply by the largest element size.
constexpr index_t max_elements = index_t{1} << 58;

std::optional<shape> try_broadcast(const shape& a, const shape& b) {
  if (a.rank < b.rank) return try_broadcast(b, a);
  shape result = a;
  for (int axis = 0; axis < b.rank; ++axis) {
    index_t& extent = result[a.rank - b.rank + axis];
    if (extent == 1) extent = b[axis];
    if (b[axis] != 1 && b[axis] != extent) return std::nullopt;
  }
  return result;
}

shape batch_axes(const shape& operand) {
  shape batch;
  for (int axis = 0; axis < operand.rank - 2; ++axis) batch.append(operand[axis]);
  return batch;
}

shape checked(std::string_view operation, const shape& extents) {
  return make_shape(operation, std::span(extents.extents.data(), std::size_t(extents.rank)));
}

}  // namespace

std::string to_string(const shape& extents) {
  if (extents.rank == 0) return "scalar";
  return fmt::format(
      "{}", fmt::join(extents.extents.begin(), extents.extents.begin() + extents.rank, "x"));
}

shape make_shape(std::string_view operation, std::span<const index_t> extents) {
  shape result;
  index_t count = 1;
  for (const index_t extent : extents) {
    if (extent < 0) {
      throw shape_error(fmt::format("{}: the shape {} has a negative extent; extents start at 0",
                                    operation, fmt::join(extents, "x")));
    }
    if (__builtin_mul_overflow(count, std::max<index_t>(extent, 1), &count) ||
        count > max_elements) {
      throw shape_error(fmt::format("{}: the shape {} is too large; the limit is 2^58 elements",
                                    operation, fmt::join(extents, "x")));
    }
    result.append(extent);
  }
  return result;
}

shape checked_extents(std::string_view operation, const shape& extents) {
  return make_shape(operation, std::span(extents.extents).first(extents.rank));
}

int axis_number(std::string_view operation, index_t axis, int rank) {
  if (axis >= -rank && axis < rank) return int(axis < 0 ? axis + rank : axis);
  if (rank == 0) {
    throw argument_error(
        fmt::format("{}: there is no axis {}; a scalar has none", operation, axis));
  }
  throw argument_error(
      fmt::format("{}: there is no axis {}; choose one from 0 to {}", operation, axis, rank - 1));
}

shape broadcast_shapes(std::string_view operation, const shape& a, const shape& b) {
  if (b.rank == 0 || a == b) return a;
  if (a.rank == 0) return b;
  if (const auto result = try_broadcast(a, b)) return checked(operation, *result);
  throw shape_error(fmt::format(
      "{}: the shapes {} and {} do not broadcast; from the last axis backwards, extents must be "
      "equal or 1 (as_col(v) pairs a vector with the rows)",
      operation, to_string(a), to_string(b)));
}

shape product_shape(const shape& left, const shape& right) {
  const index_t left_depth = left[left.rank - 1];
  const index_t right_depth = right[std::max(right.rank - 2, 0)];
  if (left_depth != right_depth) {
    throw shape_error(fmt::format(
        "matrix product: cannot multiply {} by {}, because the inner extents {} and {} differ; "
        "transpose an operand with .t(), or write mul(a, b) to multiply elementwise",
        to_string(left), to_string(right), left_depth, right_depth));
  }
  auto result = try_broadcast(batch_axes(left), batch_axes(right));
  if (!result) {
    throw shape_error(fmt::format(
        "matrix product: the batch axes of {} and {} do not broadcast; they must be equal or 1",
        to_string(left), to_string(right)));
  }
  if (left.rank > 1) result->append(left[left.rank - 2]);
  if (right.rank > 1) result->append(right[right.rank - 1]);
  return checked("matrix product", *result);
}

shape reshaped_shape(const shape& from, std::span<const index_t> extents) {
  per_axis known{};
  std::copy(extents.begin(), extents.end(), known.begin());
  auto* const unknown = std::find(known.begin(), known.end(), -1);
  if (std::ranges::count(extents, -1) > 1) {
    throw shape_error(fmt::format("reshape: cannot read {} as {}; only one extent may be -1",
                                  to_string(from), fmt::join(extents, "x")));
  }
  if (unknown != known.end()) *unknown = 1;
  shape result = make_shape("reshape", std::span(known.data(), extents.size()));
  if (unknown != known.end() && result.size() != 0) {
    result[int(unknown - known.begin())] = from.size() / result.size();
  }
  if (result.size() != from.size()) {
    throw shape_error(
        fmt::format("reshape: cannot read {} as {}; the extents must multiply to {} elements",
                    to_string(from), fmt::join(extents, "x"), from.size()));
  }
  return result;
}

layout packed_layout(const shape& extents, storage_order order) {
  layout result{extents};
  index_t stride = 1;
  for (int i = 0; i < extents.rank; ++i) {
    const int axis = order == col_major ? i : extents.rank - 1 - i;
    result.strides[axis] = stride;
    stride *= std::max<index_t>(extents[axis], 1);
  }
  return result;
}

layout padded_layout(const shape& extents, index_t multiple) {
  shape padded = extents;
  if (extents.rank > 1 && extents[extents.rank - 1] > 1) {
    padded[extents.rank - 1] = round_up(extents[extents.rank - 1], multiple);
  }
  return {extents, packed_layout(padded).strides};
}

std::optional<layout> reshaped_layout(const layout& from, const shape& to) {
  layout result{to, {}, from.offset};
  if (to.size() == 0) return result;
  // Walking inwards out, each new axis takes its elements from an evenly spaced run of old axes.
  int source = from.extents.rank;
  index_t run = 1;
  index_t stride = 0;
  for (int axis = to.rank - 1; axis >= 0; --axis) {
    while (run % to[axis] != 0) {
      if (from.extents[--source] == 1) continue;
      if (run == 1) stride = from.strides[source];
      if (from.strides[source] != stride * run) return std::nullopt;
      run *= from.extents[source];
    }
    result.strides[axis] = stride;
    stride *= to[axis];
    run /= to[axis];
  }
  return result;
}

offset_range span_of(const layout& where) {
  offset_range span{where.offset, where.offset};
  for (int axis = 0; axis < where.extents.rank; ++axis) {
    const index_t reach = (where.extents[axis] - 1) * where.strides[axis];
    (reach < 0 ? span.first : span.last) += reach;
  }
  return span;
}

bool is_packed(const layout& where, storage_order order) {
  const layout packed = packed_layout(where.extents, order);
  for (int axis = 0; axis < where.extents.rank; ++axis) {
    if (where.extents[axis] > 1 && where.strides[axis] != packed.strides[axis]) return false;
  }
  return true;
}

bool is_one_to_one(const layout& where) {
  // Each axis must step past everything that the axes with smaller strides reach.
  for (int axis = 0; axis < where.extents.rank; ++axis) {
    if (where.extents[axis] < 2) continue;
    const index_t stride = std::abs(where.strides[axis]);
    index_t reach = 0;
    for (int other = 0; other < where.extents.rank; ++other) {
      if (other == axis || std::abs(where.strides[other]) > stride) continue;
      reach += (where.extents[other] - 1) * std::abs(where.strides[other]);
    }
    if (stride <= reach) return where.extents.size() == 0;
  }
  return true;
}

}  // namespace gx::detail
