// Scalings keep the pattern. Sums and products list their terms, and assemble those, or on the
// host merge rows.
#include <gx/core/error.hpp>
#include <gx/vocabulary/selection.hpp>

#include <fmt/format.h>

#include <algorithm>

#include "runtime/capture/capture.hpp"
#include "sparse/algebra/assembly.hpp"
#include "sparse/algebra/merged_rows.hpp"

namespace gx::detail {
namespace {

using namespace terms;

// For formulas without operands.
context context_of(const sparse_matrix& source) {
  return source.pattern ? detail::context_of(source.pattern->offsets) : current_context();
}

sparse_matrix with_values(const sparse_matrix& source, const term& values, dtype type) {
  if (!source.pattern) return {{}, {.type = type, .where = {{1}}}};
  const sparse_pattern* const origin = source.pattern->origin;
  const window stored = (origin != nullptr ? *origin : *source.pattern).new_values(type);
  write(stored, values);
  return {source.pattern, stored};
}

bool merges_rows(const sparse_format& format, const sparse_matrix& a, const sparse_matrix& b) {
  return format.block == 1 && a.pattern && b.pattern && is_on_one_host(a.pattern->offsets) &&
         is_on_one_host(b.pattern->offsets);
}

sparse_matrix added(const sparse_format& format, const sparse_matrix& a, const sparse_matrix& b,
                    bool subtracts) {
  if (a.extents() != b.extents()) {
    throw shape_error(fmt::format(
        "{}: cannot combine sparse matrices of {} and {}; they must have one shape",
        subtracts ? "subtract" : "add", to_string(a.extents()), to_string(b.extents())));
  }
  const context_scope scope(context_of(a));
  if (a.pattern != b.pattern && merges_rows(format, a, b))
    return merged_sum(format, a, b, subtracts);
  const element_list first = element_list_of(a), second = element_list_of(b);
  const term others = subtracts ? of(operation::negate, second.values) : second.values;
  if (a.pattern == b.pattern)
    return with_values(a, first.values + others, format.value_type).in_format(format);
  summed_blocks blocks =
      summed(format, a.extents(),
             {concat(first.rows, second.rows, 0), concat(first.columns, second.columns, 0),
              concat(first.values, others, 0)});
  blocks.places = {};
  return matrix_of(format, a.extents(), blocks);
}

window joined(const std::vector<summed_blocks>& parts, window summed_blocks::*member) {
  if (parts.size() == 1) return parts[0].*member;
  index_t length = 0;
  for (const summed_blocks& part : parts) length += (part.*member).where.extents[0];
  window whole = allocate((parts[0].*member).type, {1, {length}}, row_major);
  window next = whole;
  for (const summed_blocks& part : parts) {
    next.where.extents = (part.*member).where.extents;
    write(next, part.*member);
    next.where.offset += next.where.extents[0];
  }
  return whole;
}

}  // namespace

sparse_matrix sparse_matrix::in_format(const sparse_format& format) const {
  const bool has_it = pattern && pattern->origin == nullptr && !is_conjugated &&
                      block() == format.block && pattern->offsets.type == format.index_type;
  if (!has_it) return converted(format);
  return values.type == format.value_type ? *this : with_values(*this, values, format.value_type);
}

sparse_matrix sparse_matrix::scaled(dtype type, const blas_argument& factors, int axis) const {
  const element_list list = element_list_of(*this);
  const term given = factors;
  const term each = given.rank() == 0 ? given : take(given, axis == 0 ? list.rows : list.columns);
  return with_values(*this, mul(each, list.values), type);
}

sparse_matrix sparse_matrix::without_zeros(const sparse_format& format) const {
  sparse_matrix converted = in_format(format);
  if (captured_work::in_progress() != nullptr) return converted;  // which could not count them
  const context_scope scope(context_of(*this));
  const element_list list = element_list_of(converted);
  const window kept =
      vocabulary::nonzero(blas_argument(evaluate(cast(dtype::boolean, list.values))))[0];
  if (kept.where.extents[0] == list.values.size()) return converted;
  summed_blocks blocks =
      summed(format, extents(),
             {take(list.rows, kept), take(list.columns, kept), take(list.values, kept)});
  blocks.places = {};
  return matrix_of(format, extents(), blocks);
}

sparse_matrix sparse_matrix::sum(const sparse_format& format, const sparse_matrix& a,
                                 const sparse_matrix& b) {
  return added(format, a, b, false);
}

sparse_matrix sparse_matrix::difference(const sparse_format& format, const sparse_matrix& a,
                                        const sparse_matrix& b) {
  return added(format, a, b, true);
}

// Each entry of `a` multiplies a row of `b`. Rows go in batches, which bounds the list of terms.
sparse_matrix sparse_matrix::product(const sparse_format& format, const sparse_matrix& a,
                                     const sparse_matrix& b) {
  const shape extents = product_shape(a.extents(), b.extents());
  check_sparse_extents(format, extents[0], extents[1]);
  const context_scope scope(context_of(a));
  if (merges_rows(format, a, b)) return merged_product(format, a, b);
  const auto by_rows = [&](const sparse_matrix& source) {
    return source.in_format({format.name, source.values.type,
                             source.pattern ? source.pattern->offsets.type : format.index_type});
  };
  const sparse_matrix left = by_rows(a), right = by_rows(b);
  const element_list factors = element_list_of(left);
  const window rows = evaluate(factors.rows);
  const term offsets = cast(dtype::int64, right.pattern->offsets);
  const term lengths = take(offsets, factors.columns + 1) - take(offsets, factors.columns);
  const window first_terms =
      evaluate(concat(term(index_t{0}).broadcast({1, {1}}), scan(reduction::sum, lengths, 0), 0));
  const std::vector<index_t> entries = download_indices(left.pattern->offsets);
  const std::vector<index_t> terms_before =
      download_indices(evaluate(take(first_terms, left.pattern->offsets)));

  constexpr index_t max_terms = 1 << 22;
  std::vector<summed_blocks> parts;
  for (index_t row = 0, end = 0; row < extents[0] || parts.empty(); row = end) {
    const index_t fitting = std::ranges::upper_bound(terms_before, terms_before[row] + max_terms) -
                            terms_before.begin() - 1;
    end = std::min(std::max(fitting, row + 1), extents[0]);
    const index_t count = terms_before[end] - terms_before[row];
    const term starts =
        term(first_terms).slice(0, entries[row], entries[end] + 1) - terms_before[row];
    const window entry = evaluate(runs_of_items(starts, count) + entries[row]);
    const window other = evaluate(arange(count) + terms_before[row] - take(first_terms, entry) +
                                  take(offsets, take(factors.columns, entry)));
    parts.push_back(
        summed(format, extents,
               {take(rows, entry), cast(dtype::int64, take(right.pattern->indices, other)),
                mul(take(left.values, entry), take(right.values, other))}));
    parts.back().places = {};
  }
  return matrix_of(format, extents,
                   {joined(parts, &summed_blocks::keys), joined(parts, &summed_blocks::values)});
}

}  // namespace gx::detail
