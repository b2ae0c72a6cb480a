#include "sparse/triplets.hpp"

#include <gx/core/error.hpp>
#include <gx/detail/host_range.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

namespace gx::detail {
namespace {

window converted(const window& source, dtype type) {
  return source.type == type ? source : evaluate(formula_of(source), type);
}

template <class T>
void append(triplets& list, index_t row, index_t column, const T& value) {
  list.rows.push_back(row);
  list.columns.push_back(column);
  const auto bytes = std::as_bytes(std::span(&value, 1));
  list.values.insert(list.values.end(), bytes.begin(), bytes.end());
}

struct numbered_column {
  index_t column;  // of blocks
  index_t number;  // among the triplets

  bool operator<(const numbered_column& other) const { return column < other.column; }
};

// Leaves where each row of blocks starts in `starts`.
std::vector<numbered_column> sort_triplets(const sparse_format& format, const shape& extents,
                                           std::span<const index_t> rows,
                                           std::span<const index_t> columns,
                                           std::vector<index_t>& starts) {
  const auto in_blocks = [&](index_t index) {
    return format.block == 1 ? index : index / format.block;
  };
  for (std::size_t i = 0; i < rows.size(); ++i) {
    if (rows[i] < 0 || rows[i] >= extents[0] || columns[i] < 0 || columns[i] >= extents[1]) {
      throw argument_error(fmt::format(
          "{}: triplet {} is at ({}, {}), outside the matrix of {}; indices count from 0",
          format.name, i, rows[i], columns[i], to_string(extents)));
    }
    ++starts[in_blocks(rows[i])];
  }
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  std::vector<numbered_column> sorted(rows.size());
  for (index_t i = std::ssize(rows) - 1; i >= 0; --i)
    sorted[--starts[in_blocks(rows[i])]] = {in_blocks(columns[i]), i};
  for (std::size_t row = 0; row + 1 < starts.size(); ++row)
    std::sort(sorted.begin() + starts[row], sorted.begin() + starts[row + 1]);
  return sorted;
}

}  // namespace

triplets triplets_of(const sparse_matrix& source, dtype type) {
  if (!source.pattern) return {};
  source.pattern->check_unchanged();
  const bool is_transposed = source.pattern->origin != nullptr;
  const sparse_pattern& stored = is_transposed ? *source.pattern->origin : *source.pattern;
  const std::vector<index_t> offsets = download_indices(stored.offsets);
  const std::vector<index_t> indices = download_indices(stored.indices);
  triplets list;
  visit_value_type(type, [&]<class T>(T /*zero*/) {
    const std::vector<T> values = download<T>(converted(source.values, dtype_of<T>));
    list.rows.reserve(values.size());
    list.columns.reserve(values.size());
    list.values.reserve(values.size() * sizeof(T));
    auto next = values.begin();
    for (index_t row = 0; row + 1 < std::ssize(offsets); ++row) {
      for (index_t entry = offsets[row]; entry < offsets[row + 1]; ++entry) {
        for (index_t i = 0; i < stored.block; ++i) {
          for (index_t j = 0; j < stored.block; ++j) {
            T value = *next++;
            if constexpr (is_std_complex<T>)
              value = source.is_conjugated ? std::conj(value) : value;
            append(list, row * stored.block + i, indices[entry] * stored.block + j, value);
          }
        }
      }
    }
  });
  if (is_transposed) std::swap(list.rows, list.columns);
  return list;
}

triplets triplets_of(const window& dense, dtype type) {
  triplets list;
  visit_value_type(type, [&]<class T>(T zero) {
    const std::vector<T> values = download<T>(converted(dense, dtype_of<T>));
    const index_t columns = dense.where.extents[1];
    for (index_t i = 0; i < std::ssize(values); ++i) {
      if (values[i] != zero) append(list, i / columns, i % columns, values[i]);
    }
  });
  return list;
}

placed_triplets::placed_triplets(const sparse_format& format, const shape& extents,
                                 std::span<const index_t> rows, std::span<const index_t> columns) {
  check_sparse_extents(format, extents[0], extents[1]);
  const index_t block = format.block;
  offsets.resize(extents[0] / block + 1);
  const std::vector<numbered_column> sorted =
      sort_triplets(format, extents, rows, columns, offsets);
  indices.reserve(sorted.size() / (block * block));
  places.resize(sorted.size());
  for (std::size_t row = 0, i = 0; row + 1 < offsets.size(); ++row) {
    offsets[row] = std::ssize(indices);
    for (; index_t(i) < offsets[row + 1]; ++i) {
      if (std::ssize(indices) == offsets[row] || indices.back() != sorted[i].column)
        indices.push_back(sorted[i].column);
      places[sorted[i].number] = std::ssize(indices) - 1;
    }
  }
  offsets.back() = std::ssize(indices);
  values = make_shape(format.name, std::array{std::ssize(indices), block, block}).size();
  check_index_fits(format, std::ssize(indices), "entries");
  for (std::size_t i = 0; block > 1 && i < places.size(); ++i)
    places[i] = (places[i] * block + rows[i] % block) * block + columns[i] % block;
}

sparse_matrix compress(const sparse_format& format, const shape& extents,
                       std::span<const index_t> rows, std::span<const index_t> columns,
                       const void* values, const window& model) {
  const placed_triplets placed(format, extents, rows, columns);
  const window sums = host_zeros(format.value_type, {1, {placed.values}});
  visit_value_type(format.value_type, [&]<class T>(T /*zero*/) {
    for (std::size_t i = 0; i < placed.places.size(); ++i)
      static_cast<T*>(sums.data())[placed.places[i]] += static_cast<const T*>(values)[i];
  });
  const auto made = std::make_shared<sparse_pattern>(
      host_pattern{extents[0], extents[1], format.block, placed.offsets, placed.indices},
      format.index_type, model);
  return {made, made->uploaded_values(format.value_type, sums.data())};
}

window expand(dtype type, const shape& extents, const triplets& source, const window& model) {
  const window sums = host_zeros(type, make_shape("to_dense", std::array{extents[0], extents[1]}));
  visit_value_type(type, [&]<class T>(T /*zero*/) {
    const auto* const values = reinterpret_cast<const T*>(source.values.data());
    for (std::size_t i = 0; i < source.rows.size(); ++i)
      static_cast<T*>(sums.data())[source.rows[i] * extents[1] + source.columns[i]] += values[i];
  });
  return upload_elements(model, type, extents, sums.data());
}

}  // namespace gx::detail
