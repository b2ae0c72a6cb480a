#include <gx/capture.hpp>
#include <gx/context.hpp>
#include <gx/core/error.hpp>
#include <gx/detail/expression_interface.hpp>

#include <fmt/format.h>

#include "sparse/triplets.hpp"

namespace gx::detail {
namespace {

sparse_matrix compressed(const sparse_format& format, const shape& extents, const triplets& list,
                         const window& model) {
  return compress(format, extents, list.rows, list.columns, list.values.data(), model);
}

// Where a matrix lives, even if it has no values.
window device_of(const sparse_matrix& source) {
  return source.pattern ? source.pattern->offsets : window{};
}

bool have_one_pattern(const sparse_matrix& a, const sparse_matrix& b) noexcept {
  if (a.pattern == b.pattern) return true;
  if (!a.pattern || !b.pattern || a.extents() != b.extents() || a.block() != b.block())
    return false;
  try {
    const capture_pause pause;
    return download_indices(a.pattern->offsets) == download_indices(b.pattern->offsets) &&
           download_indices(a.pattern->indices) == download_indices(b.pattern->indices);
  } catch (const std::exception&) {
    return false;  // An assignment may not throw. The holders will.
  }
}

}  // namespace

void sparse_matrix::take_over(const sparse_matrix& other) noexcept {
  if (is_held(values) && have_one_pattern(*this, other) && copy_if_held(values, other.values))
    return;
  replace_storage(values, other.values);
  *this = other;
}

sparse_matrix sparse_matrix::from_arrays(const sparse_format& format, index_t rows, index_t columns,
                                         std::span<const index_t> offsets,
                                         std::span<const index_t> indices, host_elements values) {
  const host_pattern source{rows, columns, format.block, offsets, indices};
  check_pattern(format, source, values.count);
  const auto pattern = std::make_shared<sparse_pattern>(source, format.index_type, window{});
  return {pattern, pattern->uploaded_values(format.value_type, values.first)};
}

sparse_matrix sparse_matrix::from_triplets(const sparse_format& format, index_t rows,
                                           index_t columns, std::span<const index_t> row_indices,
                                           std::span<const index_t> column_indices,
                                           host_elements values) {
  if (row_indices.size() != values.count || column_indices.size() != values.count) {
    throw shape_error(
        fmt::format("{}: there are {} rows, {} columns and {} values; a triplet has one of each",
                    format.name, row_indices.size(), column_indices.size(), values.count));
  }
  return compress(format, {2, {rows, columns}}, row_indices, column_indices, values.first, {});
}

sparse_matrix sparse_matrix::from_dense(const sparse_format& format, const window& dense) {
  return compressed(format, dense.where.extents, triplets_of(dense, format.value_type), dense);
}

sparse_matrix sparse_matrix::wrap(const sparse_format& format, index_t rows, index_t columns,
                                  const window& offsets, const window& indices,
                                  const window& values) {
  for (const auto& [array, name] : {std::pair{&offsets, "row offsets"},
                                    std::pair{&indices, "columns"}, std::pair{&values, "values"}}) {
    if (is_packed(array->where)) continue;
    throw argument_error(fmt::format("{}: the {} have the stride {}; wrap contiguous arrays",
                                     format.name, name, array->where.strides[0]));
  }
  const std::vector<index_t> host_offsets = download_indices(offsets);
  const std::vector<index_t> host_indices = download_indices(indices);
  const host_pattern source{rows, columns, format.block, host_offsets, host_indices};
  check_pattern(format, source, std::size_t(values.where.extents[0]));
  return {std::make_shared<sparse_pattern>(source, format.index_type, offsets,
                                           std::span<const index_t>(), &offsets, &indices),
          values};
}

shape sparse_matrix::extents() const {
  return pattern ? shape{2, {pattern->rows, pattern->columns}} : shape{2};
}

index_t sparse_matrix::block() const { return pattern ? pattern->block : 1; }

window sparse_matrix::offsets(dtype index_type) const {
  constexpr index_t zero = 0;
  return pattern ? pattern->offsets : upload_elements({}, index_type, {1, {1}}, &zero);
}

window sparse_matrix::indices(dtype index_type) const {
  return pattern ? pattern->indices : window{.type = index_type, .where = {{1}}};
}

sparse_matrix sparse_matrix::transposed() const {
  if (!pattern) return *this;
  // The two patterns live and die together.
  return {{pattern, &pattern->transposed()}, values, is_conjugated};
}

sparse_matrix sparse_matrix::converted(const sparse_format& format) const {
  return compressed(format, extents(), triplets_of(*this, format.value_type), device_of(*this));
}

sparse_matrix sparse_matrix::transferred(const context& destination) const {
  if (!pattern) return *this;
  pattern->check_unchanged();
  const std::vector<index_t> host_offsets = download_indices(pattern->offsets);
  const std::vector<index_t> host_indices = download_indices(pattern->indices);
  const window moved = transfer(values, destination);
  const context_scope scope(destination);
  const auto copy = std::make_shared<sparse_pattern>(
      host_pattern{pattern->rows, pattern->columns, block(), host_offsets, host_indices},
      pattern->offsets.type, window{});
  return {copy, is_split(moved) ? copy->values_from(moved) : moved};
}

window sparse_matrix::to_dense() const {
  return expand(values.type, extents(), triplets_of(*this, values.type), device_of(*this));
}

window sparse_matrix::diagonal() const {
  if (!pattern) return values;
  const sparse_pattern& selector = pattern->diagonal_selector();
  const window ones = selector.new_values(values.type);
  assign(ones, formula_of(scalar_node<bool>(true)));
  const auto record = [&](recording& out) {
    value_id stored = record_input(out, values, version_of(values));
    if (is_conjugated)
      stored =
          record_elementwise(out, operation::conj, values.type, values.where.extents, {stored});
    return sparse_matrix{{pattern, &selector}, ones}.record_product(
        out, version_of(ones), values.type, {1, {selector.rows}}, stored);
  };
  return evaluate(formula_from(record), values.type);
}

shape sparse_matrix::product_extents(const shape& dense, bool dense_is_left) const {
  return dense_is_left ? product_shape(dense, extents()) : product_shape(extents(), dense);
}

value_id sparse_matrix::record_product(recording& out, std::uint64_t version, dtype type,
                                       const shape& result, value_id dense) const {
  if (!pattern) return record_elementwise(out, operation::cast, type, result, {dense});
  (pattern->origin != nullptr ? pattern->origin : pattern.get())->check_unchanged();
  const auto input = [&](const window& array) {
    return record_input(out, array, version_of(array));
  };
  const index_t side = block();
  window blocks = values;
  blocks.where = {
      {3, {pattern->indices.where.extents[0], side, side}},
      pattern->origin != nullptr ? per_axis{side * side, 1, side} : per_axis{side * side, side, 1},
      values.where.offset};
  return record_sparse_product(
      out, type, is_conjugated, result,
      {record_input(out, pattern->offsets, pattern->offsets_version),
       record_input(out, pattern->indices, pattern->indices_version), input(pattern->tiles),
       input(pattern->pieces), input(pattern->order), record_input(out, blocks, version), dense});
}

}  // namespace gx::detail
