// Tensors of which each rank holds a part. The split axis is outermost in memory, so a part is one
// run of the whole tensor's offsets, and has the whole tensor's strides.
#pragma once

#include "distribution/plan.hpp"
#include "runtime/distributed/rank_group.hpp"
#include "runtime/memory/storage.hpp"
#include "runtime/recording/recording.hpp"

namespace gx::detail {

struct sparse_share;

struct partition {
  layout where;
  int axis = 0;
  distribution::cuts slices;

  // Of each rank, if elements have that size.
  distribution::cuts offsets(index_t scale = 1) const;
  // Room for halos on either side of a part, in elements.
  index_t margin() const;
};

// Its addresses are no memory, but serve to tell which windows overlap.
class split_storage final : public storage {
 public:
  split_storage(const placement& where, dtype type, partition chosen);
  ~split_storage();
  split_storage(const split_storage&) = delete;
  split_storage& operator=(const split_storage&) = delete;

  // Null if the window is whole.
  static split_storage* of(const window& elements) {
    return is_split(elements) ? static_cast<split_storage*>(elements.owner.get()) : nullptr;
  }

  // The offsets of each rank, for a window of that type.
  distribution::cuts offsets(dtype type) const;
  index_t margin(dtype type) const { return parts.margin() * element_bytes_ / size_of(type); }
  // The same elements in this rank's memory, which must have them or room for them.
  window own(dtype type, layout where) const;
  storage& own_storage() const { return *own_.owner; }

  const partition parts;
  const std::uint64_t fingerprint;             // of the parts
  std::shared_ptr<const sparse_share> sparse;  // if these are a sparse matrix's offsets

 private:
  index_t element_bytes_;
  window own_;
};

// None if the tensor is to be whole on every rank.
std::optional<partition> partition_for(const rank_group* group, dtype type, const shape& extents,
                                       spread wanted = {});
window allocate_split(const placement& where, dtype type, partition chosen);
// Uninitialised. `order` counts only for a tensor that stays whole.
window allocate_spread(const placement& where, dtype type, const shape& extents,
                       storage_order order = row_major, spread wanted = {});

// The ranks among which a new tensor is shared, given what it is computed from. One that comes from
// a rank's own data is that rank's own.
rank_group* group_of_result(std::span<const recording::operand> operands, rank_group* current);
// Like an operand of its shape if there is one, so that nothing has to move.
std::optional<partition> partition_of_result(const rank_group* group, dtype type,
                                             const shape& extents,
                                             std::span<const recording::operand> operands);

}  // namespace gx::detail
