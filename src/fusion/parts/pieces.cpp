#include "fusion/parts/pieces.hpp"

#include <algorithm>

#include "fusion/plan/axes.hpp"

namespace gx::detail::fusion {
namespace {

constexpr index_t min_elements = 1 << 12;  // fewer would not repay the planning
constexpr index_t min_elements_to_spare_loads = 1 << 22;
constexpr std::size_t max_pieces = 64;
constexpr std::size_t max_loads = 40;  // gathers may share an address, and loads do not

struct cut {
  int axis;
  index_t place;  // the first index of the second box
};

access plus(access a, const access& b, index_t factor = 1) {
  a.offset += factor * b.offset;
  for (int axis = 0; axis < max_rank; ++axis) a.strides[axis] += factor * b.strides[axis];
  return a;
}

// Does the arithmetic of counters and addresses, as far as it is linear all over the step.
class folder {
 public:
  explicit folder(const step& work)
      : folded_{.extents = work.extents, .kind = work.kind, .stores = work.stores} {
    std::vector<int> position;
    for (instruction item : work.program) {
      for (int& operand : item.operands) operand = position[operand];
      const std::optional<int> simpler = item.kind == instruction_kind::load
                                             ? folded_.load(work.loads[item.source])
                                             : simplified(item);
      position.push_back(simpler ? *simpler : folded_.append(item));
    }
    for (store& result : folded_.stores) result.value = position[result.value];
  }

  step result() const { return pruned(folded_); }
  // Where a comparison that is still open changes its outcome.
  const std::optional<cut>& first_cut() const { return first_cut_; }

 private:
  std::optional<access> linear(int value) const {
    const instruction& item = folded_.program[value];
    if (item.kind != instruction_kind::load || folded_.loads[item.source].touches_memory())
      return std::nullopt;
    return folded_.loads[item.source];
  }

  std::optional<bool> is_less(const access& a, const access& b) {
    const access excess = plus(a, b, -1);
    const auto [least, most] = span_of({folded_.extents, excess.strides, excess.offset});
    if (most < 0 || least >= 0) return most < 0;
    for (int axis = 0; axis < folded_.extents.rank && !first_cut_; ++axis) {
      const index_t stride = excess.strides[axis];
      const bool is_whole = folded_.is_reduced(axis) ||
                            (folded_.kind.is<ir::scan>() && axis == folded_.column_axis());
      if (is_whole || std::abs(stride) * (folded_.extents[axis] - 1) != most - least) continue;
      first_cut_ = {axis,
                    stride > 0 ? divide_up(-excess.offset, stride) : excess.offset / -stride + 1};
    }
    return std::nullopt;
  }

  std::optional<int> chosen(const instruction& choice) {
    const instruction& condition = folded_.program[choice.operands[0]];
    if (condition.kind != instruction_kind::apply) return std::nullopt;
    const auto a = linear(condition.operands.front());
    const auto b = linear(condition.operands.back());
    if (!a || !b) return std::nullopt;
    // One address guards another, which as a load is 0 outside the step by itself.
    if (const auto guarded = linear(choice.operands[1]);
        a->is_address && guarded && guarded->is_address)
      return choice.operands[1];
    const auto less = condition.code == operation::less ? is_less(*a, *b) : std::nullopt;
    return less ? std::optional(choice.operands[*less ? 1 : 2]) : std::nullopt;
  }

  std::optional<int> simplified(const instruction& item) {
    if (item.kind != instruction_kind::apply) return std::nullopt;
    if (item.code == operation::where) return chosen(item);
    const auto a = linear(item.operands.front());
    const auto b = linear(item.operands.back());
    if (!a || !b || b->is_address) return std::nullopt;
    switch (item.code) {
      case operation::add: return folded_.load(plus(*a, *b));
      case operation::subtract: return folded_.load(plus(*a, *b, -1));
      case operation::mul:
        if (b->strides != per_axis{}) return std::nullopt;
        return folded_.load(plus({counter_buffer, dtype::int64}, *a, b->offset));
      case operation::minimum:
      case operation::maximum: return extreme(item, *a, *b);
      case operation::fetch: return folded_.load(plus(elements_at(*a, item.type), *b));
      default: return std::nullopt;
    }
  }

  // Where the two are equal, either will do.
  std::optional<int> extreme(const instruction& item, access a, const access& b) {
    const bool wants_less = item.code == operation::minimum;
    a.offset -= index_t(wants_less);
    const std::optional<bool> less = is_less(a, b);
    return less ? std::optional(item.operands[*less == wants_less ? 0 : 1]) : std::nullopt;
  }

  static access elements_at(access address, dtype type) {
    for (index_t& stride : address.strides) stride /= size_of(type);
    return {address.buffer, type, address.offset / size_of(type), address.strides};
  }

  step folded_;
  std::optional<cut> first_cut_;
};

// Of one kind.
std::ptrdiff_t reads_in(const step& work, bool counts_gathers) {
  if (!counts_gathers) return std::ranges::count_if(work.loads, &access::touches_memory);
  return std::ranges::count_if(work.program, [](const instruction& item) {
    return item.kind == instruction_kind::apply && item.code == operation::fetch;
  });
}

bool chooses_by_place(const step& work) {
  return work.is_indexed() || (work.extents.size() >= min_elements_to_spare_loads &&
                               std::ranges::any_of(work.loads, [](const access& each) {
                                 return !each.touches_memory();
                               }));
}

std::vector<step> boxes_of(const step& work) {
  if (work.extents.size() < min_elements || !chooses_by_place(work) || work.mask ||
      !work.kind.is<map_term, reduce_term, ir::scan>())
    return {};
  std::vector<step> pending{work};
  std::vector<step> pieces;
  while (!pending.empty()) {
    if (pieces.size() + pending.size() > max_pieces) return {};
    step next = folder(pending.back()).result();
    pending.pop_back();
    // Folding again meets only the comparisons that are still needed.
    if (const std::optional<cut> at =
            next.is_indexed() || !work.is_indexed() ? folder(next).first_cut() : std::nullopt) {
      pending.push_back(box_of(next, at->axis, at->place, next.extents[at->axis]));
      pending.push_back(box_of(next, at->axis, 0, at->place));
    } else if (reads_in(next, work.is_indexed()) == reads_in(work, work.is_indexed()) ||
               next.loads.size() > std::max(work.loads.size(), max_loads)) {
      return {};
    } else {
      pieces.push_back(std::move(next));
    }
  }
  return pieces;
}

// With the axes of a finished plan.
step finished(step work) {
  std::vector<int> order;
  for (int axis = 0; axis < work.extents.rank; ++axis) {
    if (work.extents[axis] > 1) order.push_back(axis);
  }
  if (work.kind.is<ir::scan>()) {
    merge_lines(work);
  } else {
    select_axes(work, order);
    order_axes(work);
  }
  return work;
}

}  // namespace

step box_of(step work, int axis, index_t first, index_t last) {
  work.extents[axis] = last - first;
  for_each_access(work, [&](access& elements) {
    if (work.reducing() == nullptr || &elements != &work.reducing()->kept)
      elements.offset += first * elements.strides[axis];
  });
  return work;
}

std::vector<step> pieces_of(const step& work) {
  std::vector<step> pieces = boxes_of(work);
  for (step& piece : pieces) piece = finished(std::move(piece));
  return pieces;
}

std::ptrdiff_t reads_of(const step& work) { return reads_in(work, false) + reads_in(work, true); }

std::vector<row_piece> pieces_of_rows(const step& work) {
  if (!work.kind.is<map_term>() || work.stores.size() != 1) return {};
  const access& whole = work.stores[0].to;
  const auto [least, most] = span_of({work.extents, whole.strides});
  if (least < 0 || most + 1 != work.extents.size()) return {};
  std::vector<row_piece> pieces;
  std::optional<int> joined;
  for (step& box : boxes_of(work)) {
    for (int axis = 0; axis < work.extents.rank; ++axis) {
      if (box.extents[axis] != work.extents[axis] &&
          std::exchange(joined, axis).value_or(axis) != axis)
        return {};
    }
    if (!joined) return {};
    access& own = box.stores[0].to;
    const index_t first = std::exchange(own.offset, whole.offset) - whole.offset;
    const index_t length = box.extents[*joined] * whole.strides[*joined];
    for (index_t& stride : own.strides) {
      if (stride > whole.strides[*joined])
        stride = stride / work.extents[*joined] * box.extents[*joined];
    }
    merge_axes(box);
    pieces.push_back({std::move(box), first, length});
  }
  return pieces;
}

}  // namespace gx::detail::fusion
