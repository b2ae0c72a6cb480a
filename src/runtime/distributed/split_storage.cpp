#include "runtime/distributed/split_storage.hpp"

#include <gx/core/error.hpp>
#include <gx/distribution.hpp>

#include <fmt/format.h>

#include <bit>
#include <boost/container_hash/hash.hpp>
#include <map>

#include "core/process/environment.hpp"
#include "runtime/capture/capture.hpp"

namespace gx::detail {
namespace {

using distribution::box, distribution::cuts, distribution::interval;

// Addresses with the highest bit set, which no process has.
class address_space {
 public:
  static address_space& instance() {
    static auto& only = immortal<address_space>();
    return only;
  }

  std::byte* reserve(std::uint64_t bytes) {
    constexpr std::uint64_t first = std::uint64_t{9} << 60, end = std::uint64_t{15} << 60,
                            page = 4096;
    const std::lock_guard lock(mutex_);
    std::uint64_t start = ends_.empty() ? first : ends_.rbegin()->second;
    if (bytes > end - start) {
      start = first;
      for (auto next = ends_.begin(); next != ends_.end() && next->first - start < bytes; ++next)
        start = next->second;
    }
    if (bytes > end - start)
      throw out_of_memory(fmt::format("no job has {} bytes for a tensor", bytes));
    ends_[start] = start + round_up(bytes, page);
    return std::bit_cast<std::byte*>(start);
  }

  void release(const std::byte* start) {
    const std::lock_guard lock(mutex_);
    ends_.erase(std::bit_cast<std::uint64_t>(start));
  }

 private:
  std::mutex mutex_;
  std::map<std::uint64_t, std::uint64_t> ends_;  // by their starts
};

layout with_outermost(const shape& extents, int axis) {
  const layout moved = packed_layout(move_map(extents, axis, 0).extents);
  return apply(move_map(moved.extents, 0, axis), moved);
}

std::uint64_t fingerprint_of(const partition& parts, dtype type) {
  std::size_t seed = size_of(type);
  for (const interval& each : parts.offsets()) boost::hash_combine(seed, each.end);
  boost::hash_combine(seed, parts.margin());
  return seed;
}

// The box of a window that this rank has, which is empty along the split axis if it has none.
std::pair<box, int> own_box(std::string_view name, const window& elements) {
  const box whole{elements.where.extents};
  const bool follows_memory = elements.owner && elements.owner->is_laid_out_to_split;
  const int axis = follows_memory ? distribution::outermost_axis(elements.where) : 0;
  const split_storage* const split = split_storage::of(elements);
  if (split == nullptr || whole.extents.size() == 0) return {whole, axis};
  const interval own = split->offsets(elements.type)[split->group->rank()];
  const box part = whole.with(axis, distribution::indices_starting_in(elements.where, own));
  const std::vector<box> boxes = distribution::boxes_within(elements.where, own);
  if (boxes.empty() || boxes == std::vector{part}) return {part, axis};
  throw argument_error(
      fmt::format("{}: this view of {} is not split along one of its own axes; copy it to a tensor",
                  name, to_string(whole.extents)));
}

}  // namespace

cuts partition::offsets(index_t scale) const {
  cuts scaled = slices;
  for (interval& each : scaled)
    each = {each.begin * where.strides[axis] * scale, each.end * where.strides[axis] * scale};
  return scaled;
}

// Wider halos go to a temporary.
index_t partition::margin() const {
  constexpr index_t min_slices = 4, share_of_part = 64, alignment = 64;
  const index_t own = where.extents[axis] / std::ssize(slices);
  return own < min_slices
             ? 0
             : round_up(divide_up(own, share_of_part) * where.strides[axis], alignment);
}

split_storage::split_storage(const placement& where, dtype type, partition chosen)
    : storage(where),
      parts(std::move(chosen)),
      fingerprint(fingerprint_of(parts, type)),
      element_bytes_(size_of(type)) {
  group = where.group;
  is_laid_out_to_split = true;
  const index_t length = parts.offsets()[group->rank()].length();
  const auto allocate = [&] {
    const auto memory =
        std::make_shared<storage>(placement{where.device, where.queue},
                                  length > 0 ? (length + 2 * parts.margin()) * element_bytes_ : 0);
    own_ = {memory, memory->memory()};
  };
  // Agreeing takes a message from every rank, which only a large tensor is worth.
  constexpr index_t min_bytes_to_agree = 1 << 22;
  if (parts.where.extents.size() * element_bytes_ / group->ranks() >= min_bytes_to_agree) {
    group->link.note_work(fingerprint);
    group->on_every_rank<out_of_memory>(allocate);
  } else {
    try {
      allocate();
    } catch (const out_of_memory& failure) {
      group->link.end_job(failure.what());
    }
  }
  stand_for(address_space::instance().reserve(parts.where.extents.size() * element_bytes_));
}

split_storage::~split_storage() {
  address_space::instance().release(memory());
  stand_for(nullptr);
}

cuts split_storage::offsets(dtype type) const {
  return parts.offsets(element_bytes_ / size_of(type));
}

window split_storage::own(dtype type, layout where) const {
  const index_t first = parts.slices[group->rank()].begin * parts.where.strides[parts.axis];
  where.offset -= (first - parts.margin()) * (element_bytes_ / size_of(type));
  return {own_.owner, own_.base, type, where};
}

std::optional<partition> partition_for(const rank_group* group, dtype type, const shape& extents,
                                       spread wanted) {
  if (group == nullptr || group->ranks() == 1 || wanted.kind == spread_kind::whole ||
      extents.rank == 0 || extents.size() == 0)
    return std::nullopt;
  int axis = 0;
  if (wanted.kind == spread_kind::split) {
    axis = axis_number("split", wanted.axis, extents.rank);
  } else if (extents.size() == 1 || extents.size() * size_of(type) < group->large_bytes) {
    return std::nullopt;
  } else {
    while (extents[axis] == 1) ++axis;
  }
  return partition{with_outermost(extents, axis), axis,
                   distribution::even_cuts(extents[axis], group->ranks())};
}

window allocate_split(const placement& where, dtype type, partition chosen) {
  const auto owner = std::make_shared<split_storage>(where, type, std::move(chosen));
  if (captured_work* const capture = captured_work::in_progress()) capture->note_new(*owner);
  return {owner, owner->memory(), type, owner->parts.where};
}

window allocate_spread(const placement& where, dtype type, const shape& extents,
                       storage_order order, spread wanted) {
  if (std::optional<partition> parts = partition_for(where.group, type, extents, wanted))
    return allocate_split(where, type, std::move(*parts));
  if (wanted.kind != spread_kind::split)
    return allocate_on(where, type, packed_layout(extents, order));
  // One rank's part is all of it, and a program must find it as it would on several.
  window whole = allocate_on(
      where, type, with_outermost(extents, axis_number("split", wanted.axis, extents.rank)));
  whole.owner->is_laid_out_to_split = true;
  return whole;
}

rank_group* group_of_result(std::span<const recording::operand> operands, rank_group* current) {
  bool is_own = own_work::is_in_progress();
  for (const recording::operand& operand : operands) {
    if (!operand.elements.owner) continue;
    current = operand.elements.owner->group;
    if (is_split(operand.elements)) return current;
    is_own = is_own || current == nullptr;
  }
  return is_own ? nullptr : current;
}

std::optional<partition> partition_of_result(const rank_group* group, dtype type,
                                             const shape& extents,
                                             std::span<const recording::operand> operands) {
  if (group == nullptr) return std::nullopt;
  for (const recording::operand& operand : operands) {
    const split_storage* const split = split_storage::of(operand.elements);
    if (split != nullptr && operand.elements.where == split->parts.where &&
        split->parts.where.extents == extents)
      return split->parts;
  }
  return partition_for(group, type, extents);
}

window own_part(const window& elements) {
  const split_storage* const split = split_storage::of(elements);
  if (split == nullptr) return elements;
  const box part = own_box("local", elements).first;
  window own = split->own(elements.type, distribution::restricted(elements.where, part));
  if (part.extents.size() == 0) own.where.offset = 0;
  // The view keeps the whole tensor, whose stores would otherwise be dropped as dead.
  own.owner = {elements.owner, own.owner.get()};
  return own;
}

index_range own_range(const window& elements) {
  const auto [part, axis] = own_box("local_range", elements);
  return {part.along(axis).begin, part.along(axis).end};
}

void refuse_split_data(const window& elements) {
  throw argument_error(fmt::format(
      "data: this tensor of {} is split among ranks, so it has no address; take this rank's part "
      "with gx::local, or make it with gx::replicated",
      to_string(elements.where.extents)));
}

}  // namespace gx::detail
