// Making windows, and moving their elements to and from the host and other devices.
#include <gx/core/error.hpp>
#include <gx/distribution.hpp>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "runtime/capture/capture.hpp"
#include "runtime/capture/statement_queue.hpp"
#include "runtime/distributed/split_storage.hpp"

namespace gx::detail {
namespace {

void check_count(std::string_view operation, const window& elements, std::size_t count) {
  if (std::size_t(elements.where.extents.size()) == count) return;
  throw shape_error(fmt::format(
      "{}: the tensor of {} has {} elements, and the host side has {}; they must agree", operation,
      to_string(elements.where.extents), elements.where.extents.size(), count));
}

storage_order order_of_copy(const window& source) {
  return !is_packed(source.where) && is_packed(source.where, col_major) ? col_major : row_major;
}

// Among the same ranks, it lies as its source does.
window copied_to(const placement& where, const window& source) {
  const shape& extents = source.where.extents;
  const bool stays = where.group == source.owner->group;
  const std::optional<partition> parts =
      !stays             ? partition_for(where.group, source.type, extents)
      : is_split(source) ? partition_of_result(where.group, source.type, extents,
                                               std::array{recording::operand{source}})
                         : std::nullopt;
  window result =
      parts ? allocate_split(where, source.type, *parts)
            : allocate_on(where, source.type, packed_layout(extents, order_of_copy(source)));
  assign(result, formula_of(source));
  return result;
}

// The same memory as one row.
window flattened(window elements) {
  elements.where = {{1, {elements.where.extents.size()}}, {1}, elements.where.offset};
  return elements;
}

void upload(const placement& where, const window& packed, const void* host) {
  packed.owner->begin_write(where.queue);
  if (is_split(packed)) {
    const window whole = flattened(packed), own = own_part(whole);
    if (own.size_in_bytes() > 0)
      upload(where, own,
             static_cast<const std::byte*>(host) + own_range(whole).begin * size_of(packed.type));
    return;
  }
  where.device->copy(packed.data(), host, packed.size_in_bytes(), *where.queue);
}

void check_span(const layout& where, dtype type) {
  index_t reach = 0;
  for (int axis = 0; axis < where.extents.rank; ++axis) {
    constexpr index_t limit = index_t{1} << 58;
    const index_t stride = where.strides[axis];
    const index_t steps = std::max<index_t>(where.extents[axis] - 1, 1);
    if (stride < -limit || stride > limit || std::abs(stride) > (limit - reach) / steps) {
      throw argument_error(
          fmt::format("wrap: the strides ({}) take {} {} beyond any address",
                      fmt::join(std::span(where.strides).first(where.extents.rank), ", "),
                      to_string(where.extents), name_of(type)));
    }
    reach += std::abs(stride) * steps;
  }
}

}  // namespace

formula formula_of(const window& source) {
  return {&source, [](const void* erased, recording& out) {
            const auto& elements = *static_cast<const window*>(erased);
            return record_input(out, elements, version_of(elements));
          }};
}

window allocate(dtype type, const shape& extents, storage_order order, spread wanted) {
  return allocate_spread(placement_for(nullptr), type, extents, order, wanted);
}

window allocate_beside(const window& model, dtype type, const shape& extents) {
  return allocate_on(placement_beside(model), type, packed_layout(extents));
}

window host_zeros(dtype type, const shape& extents) {
  window result =
      allocate_on(context_access::state_of(context::host()).where, type, packed_layout(extents));
  std::fill_n(result.base, result.size_in_bytes(), std::byte{});
  return result;
}

window wrap_memory(const void* pointer, dtype type, const layout& where) {
  check_span(where, type);
  const placement current = placement_for(nullptr);
  if (where.extents.size() > 0) {
    const int alignment = size_of(real_type(type));
    if (pointer == nullptr || reinterpret_cast<std::uintptr_t>(pointer) % alignment != 0) {
      throw argument_error(
          fmt::format("wrap: {} is no address for {} {}; it must be a multiple of {}, and not null",
                      pointer, to_string(where.extents), name_of(type), alignment));
    }
    if (!current.device->can_reach(pointer)) {
      throw argument_error(
          fmt::format("wrap: {} cannot reach the memory at {}; wrap it under a context of its own "
                      "device, or copy "
                      "it into a tensor",
                      current.device->name(), pointer));
    }
    current.device->record_work(*current.queue);  // which may be writing the memory
  }
  return {std::make_shared<storage>(current), static_cast<std::byte*>(const_cast<void*>(pointer)),
          type, where};
}

layout matrix_layout(const shape& extents, storage_order order, index_t leading_dimension) {
  const bool by_rows = order == row_major;
  if (leading_dimension < extents[by_rows ? 1 : 0]) {
    throw argument_error(fmt::format(
        "wrap: the leading dimension {} is too small for a {} matrix of {}; it must be at least {}",
        leading_dimension, by_rows ? "row-major" : "column-major", to_string(extents),
        extents[by_rows ? 1 : 0]));
  }
  return {extents, by_rows ? per_axis{leading_dimension, 1} : per_axis{1, leading_dimension}};
}

window clone(const window& source) {
  return source.owner ? copied_to(placement_beside(source), source) : source;
}

window transfer(const window& source, const context& destination) {
  const placement& to = context_access::state_of(destination).where;
  const bool changes_ranks =
      is_split(source) && to.group != nullptr && to.group != source.owner->group;
  if (source.owner && &source.owner->device() == to.device && !changes_ranks) {
    const context_scope scope(destination);
    return copied_to(to, source);
  }
  window result = allocate_spread(to, source.type, source.where.extents, order_of_copy(source));
  const auto count = std::size_t(source.where.extents.size());
  if (count == 0) return result;
  // A packed source travels in its own order, whichever that is.
  const window ordered = !is_packed(result.where) ? flattened(source) : source;
  if (!to.device->machine().is_gpu() && !is_split(result)) {
    copy_to_host(ordered, result.data(), count);
  } else {
    const auto staged = std::make_unique_for_overwrite<std::byte[]>(source.size_in_bytes());
    copy_to_host(ordered, staged.get(), count);
    upload(to, result, staged.get());
  }
  return result;
}

void copy_from_host(const window& destination, const void* host, std::size_t count) {
  check_count("copy_from", destination, count);
  if (count == 0) return;
  // A capture keeps the staged values, and replays the assignment.
  if (destination.owner && is_packed(destination.where) &&
      captured_work::in_progress() == nullptr) {
    statement_queue::flush();
    return upload(placement_beside(destination), destination, host);
  }
  const placement where = placement_beside(destination);
  const window staged =
      allocate_spread(where, destination.type, destination.where.extents, row_major,
                      {is_split(destination) ? spread_kind::by_size : spread_kind::whole});
  upload(where, staged, host);
  assign(destination, formula_of(staged));
}

void copy_to_host(const window& source, void* host, std::size_t count) {
  captured_work::refuse("reading a value on the host",
                        "keep it in a gx::scalar, and read that afterwards");
  const without_queue at_once;
  check_count("reading on the host", source, count);
  if (count == 0) return;
  window packed = source;
  if (!source.owner || !is_packed(source.where) || is_split(source)) {
    packed = allocate_beside(source, source.type, source.where.extents);
    assign(packed, formula_of(source));
  }
  const placement where = placement_beside(packed);
  packed.owner->begin_read(where.queue);
  where.device->copy(host, packed.data(), packed.size_in_bytes(), *where.queue);
  report_index_faults(*where.device);
}

std::uint64_t version_of(const window& source) {
  return source.owner ? source.owner->version() : 0;
}

}  // namespace gx::detail
