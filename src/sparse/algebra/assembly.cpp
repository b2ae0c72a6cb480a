#include "sparse/algebra/assembly.hpp"

#include <gx/core/error.hpp>

#include <fmt/format.h>

#include "runtime/capture/capture.hpp"
#include "runtime/capture/statement_queue.hpp"
#include "runtime/distributed/sparse_share.hpp"
#include "sparse/triplets.hpp"

namespace gx::detail {
namespace {

using namespace terms;

term quotient(const term& value, index_t divisor) {
  return divisor == 1 ? value : of(operation::floor_divide, value, divisor);
}

// For each index below `length`, how many of the given ones are no greater.
term counts_up_to(const term& indices, index_t length) {
  const term ones = term(index_t{1}).broadcast(indices.extents());
  return scan(reduction::sum,
              scatter(ones, indices, 0, shape{1, {length}}, ir::scatter_rule::add,
                      bad_index::is_passed_over),
              0);
}

term added_up(const term& values, const window& places, const shape& extents, dtype type) {
  return scatter(cast(type, values), places, 0, extents, ir::scatter_rule::binned_add,
                 bad_index::is_passed_over);
}

void check_lengths(const sparse_format& format, const element_list& list) {
  if (list.rows.size() != list.values.size() || list.columns.size() != list.values.size()) {
    throw shape_error(
        fmt::format("{}: there are {} rows, {} columns and {} values; a triplet has one of each",
                    format.name, list.rows.size(), list.columns.size(), list.values.size()));
  }
}

void check_inside(const sparse_format& format, const shape& extents, const element_list& list) {
  const index_t count = list.values.size();
  if (count == 0) return;
  const term is_outside = minimum(list.rows, list.columns) < index_t{0} ||
                          list.rows >= extents[0] || list.columns >= extents[1];
  const index_t first =
      read_integer(reduce(reduction::min, where(is_outside, arange(count), count), 0));
  if (first == count) return;
  throw argument_error(
      fmt::format("{}: triplet {} is at ({}, {}), outside the matrix of {}; indices count from 0",
                  format.name, first, read_integer(list.rows.at(0, first)),
                  read_integer(list.columns.at(0, first)), to_string(extents)));
}

// One thread's counting sort is faster than a general one.
sparse_matrix assembled_on_host(const sparse_format& format, const shape& extents,
                                const element_list& list) {
  refuse_new_pattern_in_capture();
  const without_queue at_once;
  const auto [rows, columns] = evaluate_both(list.rows, list.columns);
  const auto elements = [](const window& packed) {
    return std::span(static_cast<const index_t*>(packed.data()), packed.where.extents[0]);
  };
  const placed_triplets placed(format, extents, elements(rows), elements(columns));
  const auto pattern = std::make_shared<sparse_pattern>(
      host_pattern{extents[0], extents[1], format.block, placed.offsets, placed.indices},
      format.index_type, rows);
  pattern->triplet_places =
      upload_elements(rows, dtype::int64, rows.where.extents, placed.places.data());
  return {pattern, evaluate(added_up(list.values, pattern->triplet_places, {1, {placed.values}},
                                     format.value_type))};
}

}  // namespace

bool is_on_one_host(const window& elements) {
  const placement where = placement_beside(elements);
  return where.group == nullptr && !where.device->machine().is_gpu();
}

void refuse_new_pattern_in_capture() {
  captured_work::refuse("finding a sparse pattern",
                        "make the matrix first, and give it new values inside");
}

term runs_of_items(const term& offsets, index_t count) {
  return counts_up_to(offsets.slice(0, 1, offsets.size()), count);
}

element_list element_list_of(const sparse_matrix& source) {
  const term values = source.is_conjugated ? conj(source.values) : term(source.values);
  if (!source.pattern) return {arange(0), arange(0), values};
  const bool is_transposed = source.pattern->origin != nullptr;
  const sparse_pattern& stored = is_transposed ? *source.pattern->origin : *source.pattern;
  stored.check_unchanged();
  const index_t entries = stored.indices.where.extents[0], side = stored.block;
  const auto of_elements = [&](const term& of_blocks, int axis) {
    if (side == 1) return of_blocks;
    const term corners = mul(of_blocks, side).mapped(along_axis_map(entries, 3, 0));
    return flattened((corners + places(side, 3, axis)).broadcast({3, {entries, side, side}}));
  };
  const term rows = of_elements(runs_of_items(stored.offsets, entries), 1);
  const term columns = of_elements(cast(dtype::int64, stored.indices), 2);
  return is_transposed ? element_list{columns, rows, values} : element_list{rows, columns, values};
}

summed_blocks summed(const sparse_format& format, const shape& extents, const element_list& list) {
  refuse_new_pattern_in_capture();
  const index_t count = list.values.size(), side = format.block;
  if (index_t blocks = 0; __builtin_mul_overflow(extents[0] / side, extents[1] / side, &blocks)) {
    throw shape_error(
        fmt::format("{}: a matrix of {} has 2^63 places or more; make it from host ranges",
                    format.name, to_string(extents)));
  }
  if (count == 0)
    return {evaluate(list.rows), evaluate(list.values, format.value_type), evaluate(list.rows)};
  const sorted_terms found =
      sort(mul(quotient(list.rows, side), extents[1] / side) + quotient(list.columns, side), 0);
  const auto [keys, order] = evaluate_both(found.values, found.indices);
  const term is_new = concat(number_of(false).broadcast({1, {1}}),
                             term(keys).slice(0, 1, count) != term(keys).slice(0, 0, count - 1), 0);
  const window entries = evaluate(scan(reduction::sum, is_new, 0));
  const index_t distinct = read_integer(term(entries).at(0, count - 1)) + 1;
  const auto placed = [](const window& items, const window& at, index_t length) {
    return scatter(items, at, 0, shape{1, {length}}, ir::scatter_rule::replace,
                   bad_index::is_passed_over);
  };
  term within = placed(entries, order, count);
  if (side > 1)
    within = mul(mul(within, side) + of(operation::mod, list.rows, side), side) +
             of(operation::mod, list.columns, side);
  const window each = evaluate(within);
  const shape stored{1, {make_shape(format.name, std::array{distinct, side, side}).size()}};
  return {evaluate(placed(keys, entries, distinct)),
          evaluate(added_up(list.values, each, stored, format.value_type)), each};
}

// Only the offsets visit the host, which deals the rows out to warps.
sparse_matrix matrix_of(const sparse_format& format, const shape& extents,
                        const summed_blocks& blocks) {
  check_index_fits(format, blocks.keys.where.extents[0], "entries");
  const index_t width = std::max<index_t>(extents[1] / format.block, 1);
  const window offsets =
      evaluate(counts_up_to(quotient(blocks.keys, width) + 1, extents[0] / format.block + 1),
               format.index_type);
  const window indices = evaluate(of(operation::mod, blocks.keys, width), format.index_type);
  const bool is_shared = splits_pattern(offsets, blocks.values.where.extents[0]);
  const std::vector<index_t> host_offsets = download_indices(offsets);
  const std::vector<index_t> host_indices =
      is_shared ? download_indices(indices) : std::vector<index_t>();
  const auto pattern = std::make_shared<sparse_pattern>(
      host_pattern{extents[0], extents[1], format.block, host_offsets, host_indices},
      format.index_type, offsets, std::span<const index_t>(), is_shared ? nullptr : &offsets,
      is_shared ? nullptr : &indices);
  pattern->triplet_places = blocks.places;
  return {pattern, is_shared ? pattern->values_from(blocks.values) : blocks.values};
}

sparse_matrix sparse_matrix::from_device_triplets(const sparse_format& format, index_t rows,
                                                  index_t columns, const blas_argument& row_indices,
                                                  const blas_argument& column_indices,
                                                  const blas_argument& values) {
  check_sparse_extents(format, rows, columns);
  const auto stored = [](const blas_argument& indices) {
    return indices.formula ? evaluate(term(indices)) : indices.elements;
  };
  const window i = stored(row_indices), j = stored(column_indices);
  const shape extents{2, {rows, columns}};
  const element_list list{cast(dtype::int64, i), cast(dtype::int64, j), values};
  check_lengths(format, list);
  if (is_on_one_host(i) && is_on_one_host(j)) return assembled_on_host(format, extents, list);
  check_inside(format, extents, list);
  return matrix_of(format, extents, summed(format, extents, list));
}

sparse_matrix sparse_matrix::from_diagonal(const sparse_format& format,
                                           const blas_argument& diagonal) {
  const window values = evaluate(term(diagonal), format.value_type);
  const index_t order = values.where.extents[0];
  check_sparse_extents(format, order, order);
  const context_scope scope(context_of(values));
  return matrix_of(format, {2, {order, order}}, {evaluate(mul(arange(order), order + 1)), values});
}

void sparse_matrix::reassemble(const blas_argument& triplet_values) const {
  if (!pattern || !pattern->triplet_places.owner) {
    throw argument_error(
        "reassemble: this matrix has no triplets; make it with from_triplets of tensors, or write "
        "to "
        "its values()");
  }
  const window& each = pattern->triplet_places;
  if (triplet_values.elements.where.extents != each.where.extents) {
    throw shape_error(
        fmt::format("reassemble: there are {} values, and the matrix was made from {} triplets",
                    triplet_values.elements.where.extents[0], each.where.extents[0]));
  }
  write(values, added_up(triplet_values, each, values.where.extents, values.type));
}

}  // namespace gx::detail
