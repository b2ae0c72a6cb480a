#include "sparse/pattern.hpp"

#include <gx/capture.hpp>
#include <gx/core/error.hpp>
#include <gx/detail/host_range.hpp>

#include <algorithm>
#include <numeric>

#include "runtime/distributed/sparse_share.hpp"

namespace gx::detail {
namespace {

window filled(window destination, std::span<const index_t> indices) {
  if (destination.type == dtype::int64) {
    copy_from_host(destination, indices.data(), indices.size());
  } else {
    const std::vector<std::int32_t> narrowed(indices.begin(), indices.end());
    copy_from_host(destination, narrowed.data(), narrowed.size());
  }
  return destination;
}

// A counting sort, which keeps the entries of each column in the order of their rows.
std::unique_ptr<sparse_pattern> sorted_by_columns(const sparse_pattern& source) {
  check_sparse_extents({"transpose", {}, source.offsets.type, source.block}, source.columns,
                       source.rows);
  const std::vector<index_t> offsets = download_indices(source.offsets);
  const std::vector<index_t> indices = download_indices(source.indices);
  std::vector<index_t> starts(source.columns / source.block + 1);
  for (const index_t column : indices) ++starts[column];
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  std::vector<index_t> rows(indices.size());
  std::vector<index_t> order(indices.size());
  for (index_t row = std::ssize(offsets) - 2; row >= 0; --row) {
    for (index_t entry = offsets[row + 1] - 1; entry >= offsets[row]; --entry) {
      const index_t place = --starts[indices[entry]];
      rows[place] = row;
      order[place] = entry;
    }
  }
  auto result = std::make_unique<sparse_pattern>(
      host_pattern{source.columns, source.rows, source.block, starts, rows}, source.offsets.type,
      source.offsets, order);
  result->origin = &source;
  return result;
}

std::unique_ptr<sparse_pattern> selecting_the_diagonal(const sparse_pattern& source) {
  const std::vector<index_t> offsets = download_indices(source.offsets);
  const std::vector<index_t> indices = download_indices(source.indices);
  const index_t block = source.block;
  const index_t length = std::min(source.rows, source.columns);
  std::vector<index_t> starts{0};
  std::vector<index_t> places;
  for (index_t row = 0; row < length; ++row) {
    for (index_t entry = offsets[row / block]; entry < offsets[row / block + 1]; ++entry) {
      if (indices[entry] == row / block)
        places.push_back(entry * block * block + row % block * (block + 1));
    }
    starts.push_back(std::ssize(places));
  }
  return std::make_unique<sparse_pattern>(
      host_pattern{length, std::ssize(indices) * block * block, 1, starts, places}, dtype::int64,
      source.offsets);
}

}  // namespace

sparse_pattern::sparse_pattern(const host_pattern& source, dtype index_type, const window& model,
                               std::span<const index_t> value_order, const window* given_offsets,
                               const window* given_indices)
    : rows(source.rows), columns(source.columns), block(source.block) {
  // What is new needs no replaying, and a pattern must be complete before any kernel can read it.
  const capture_pause not_replayed;
  const auto uploaded = [&](const window& beside, std::span<const index_t> list) {
    return filled(allocate_beside(beside, index_type, {1, {std::ssize(list)}}), list);
  };
  const auto for_entries = [&](std::span<const index_t> list) {
    return filled(allocate_for_entries(offsets, index_type, std::ssize(list), 1), list);
  };
  const bool is_shared =
      given_offsets == nullptr && splits_pattern(model, std::ssize(source.indices) * block * block);
  offsets = is_shared ? filled(allocate_split_offsets(model, index_type, source, value_order),
                               source.offsets)
            : given_offsets != nullptr ? *given_offsets
                                       : uploaded(model, source.offsets);
  indices = given_indices != nullptr ? *given_indices : for_entries(source.indices);
  order = for_entries(value_order);
  offsets_version = version_of(offsets);
  indices_version = version_of(indices);
  // Each rank has a schedule for its own rows instead.
  const sparse_schedule schedule(is_shared ? source.offsets.first(1) : source.offsets);
  tiles = uploaded(offsets, schedule.tiles);
  pieces = uploaded(offsets, schedule.pieces);
}

window sparse_pattern::new_values(dtype type) const {
  return allocate_for_entries(offsets, type, indices.where.extents[0], block * block);
}

window sparse_pattern::values_from(const window& source) const {
  window values = new_values(source.type);
  assign(values, formula_of(source));
  return values;
}

window sparse_pattern::uploaded_values(dtype type, const void* host) const {
  const capture_pause not_replayed;
  window values = new_values(type);
  copy_from_host(values, host, std::size_t(values.where.extents.size()));
  return values;
}

void sparse_pattern::check_unchanged() const {
  if (version_of(offsets) == offsets_version && version_of(indices) == indices_version) return;
  throw stale_expression(
      "the tensor with this sparse matrix's offsets or columns was written after it was wrapped; "
      "wrap it again");
}

const sparse_pattern& sparse_pattern::transposed() const {
  if (origin != nullptr) return *origin;
  check_unchanged();
  const std::lock_guard lock(mutex_);
  if (!transposed_) {
    const capture_pause not_replayed;
    transposed_ = sorted_by_columns(*this);
  }
  return *transposed_;
}

const sparse_pattern& sparse_pattern::diagonal_selector() const {
  if (origin != nullptr) return origin->diagonal_selector();
  check_unchanged();
  const std::lock_guard lock(mutex_);
  if (!diagonal_selector_) {
    const capture_pause not_replayed;
    diagonal_selector_ = selecting_the_diagonal(*this);
  }
  return *diagonal_selector_;
}

std::vector<index_t> download_indices(const window& source) {
  if (source.type == dtype::int64) return download<index_t>(source);
  const std::vector<std::int32_t> narrow = download<std::int32_t>(source);
  return {narrow.begin(), narrow.end()};
}

window upload_elements(const window& model, dtype type, const shape& extents, const void* host) {
  const capture_pause not_replayed;
  window result = allocate_beside(model, type, extents);
  copy_from_host(result, host, std::size_t(extents.size()));
  return result;
}

}  // namespace gx::detail
