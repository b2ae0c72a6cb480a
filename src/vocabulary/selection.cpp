#include <gx/vocabulary/selection.hpp>

#include "vocabulary/compose.hpp"

namespace gx::detail::vocabulary {
namespace {

using namespace terms;

// The elements of a mask that are true, counted.
class compaction {
 public:
  // A formula is computed only once, and counted as it is stored.
  compaction(const term& mask, bool is_in_memory) : mask_(cast(dtype::boolean, flattened(mask))) {
    const term count = reduce(reduction::sum, cast(dtype::int64, mask_), 0);
    if (is_in_memory) {
      counted_ = evaluate(count);
    } else {
      const auto [stored, total] = evaluate_both(mask_, count);
      mask_ = stored;
      counted_ = total;
    }
    count_ = download<index_t>(counted_)[0];
  }

  index_t count() const { return count_; }
  // For each element, how many up to it are true, less one.
  term numbers() const { return scan(reduction::sum, mask_, 0) - 1; }

  // The slices along the first axis at which it is true.
  window of(const term& source) const {
    const context_scope scope(context_of(counted_));  // for formulas without operands
    shape extents = source.extents();
    extents[0] = count_;
    if (extents.size() == 0) return allocate_beside(counted_, source.type(), extents);
    if (source.rank() > 1) return evaluate(terms::take(source, of(arange(source.extent(0)))));
    return evaluate(terms::scatter(source, cast(dtype::int64, mask_) - 1, 0, extents,
                                   ir::scatter_rule::append, bad_index::is_passed_over));
  }

 private:
  term mask_;
  window counted_;
  index_t count_ = 0;
};

}  // namespace

window extract(operand given_mask, operand given_source) {
  const term mask = given_mask, source = given_source;
  shape slices{1, {mask.size()}};
  bool fits = mask.rank() <= source.rank();
  for (int axis = 0; fits && axis < source.rank(); ++axis) {
    if (axis >= mask.rank()) slices.append(source.extent(axis));
    fits = axis >= mask.rank() || mask.extent(axis) == source.extent(axis);
  }
  if (!fits) {
    throw shape_error(fmt::format("extract: the mask is {}; it must have the first extents of {}",
                                  to_string(mask.extents()), to_string(source.extents())));
  }
  const context_scope scope(given_source.elements.owner ? context_of(given_source.elements)
                                                        : current_context());
  return compaction(mask, !given_mask.formula).of(reshape(source, slices));
}

std::vector<window> nonzero(operand given_mask) {
  const term mask = given_mask;
  const window flat = compaction(mask, !given_mask.formula).of(arange(mask.size()));
  if (mask.rank() == 1) return {flat};
  const per_axis strides = packed_layout(mask.extents()).strides;
  std::vector<window> indices;
  for (int axis = 0; axis < mask.rank(); ++axis) {
    indices.push_back(evaluate(
        of(operation::mod, of(operation::floor_divide, flat, strides[axis]), mask.extent(axis))));
  }
  return indices;
}

unique_parts unique(operand given_source, bool wants_inverse, bool wants_counts) {
  const term source = given_source;
  const index_t size = source.size();
  // Rounded first, so that the values which are returned are distinct.
  const term keys = flattened(rounded(source));
  window sorted, order;
  if (wants_inverse) {
    const auto [values, indices] = terms::sort(keys, 0);
    std::tie(sorted, order) = std::tuple_cat(evaluate_both(values, indices));
  } else {
    sorted = evaluate(sorted_values(keys, 0));
  }
  const index_t lead = std::min<index_t>(size, 1);
  const term differs = term(sorted).slice(0, lead, size) != term(sorted).slice(0, 0, size - lead);
  const context_scope scope(context_of(sorted));
  const compaction firsts(concat(number_of(true).broadcast({1, {lead}}), differs, 0), false);

  unique_parts found{.values = firsts.of(sorted)};
  if (wants_inverse) {
    found.indices = firsts.of(order);
    found.inverse_indices = evaluate(reshape(
        terms::scatter(firsts.numbers(), order, 0, shape{1, {size}}, ir::scatter_rule::replace),
        source.extents()));
  }
  if (wants_counts) {
    const term starts = firsts.of(arange(size));
    const term ends =
        concat(starts.slice(0, lead, firsts.count()), term(size).broadcast({1, {lead}}), 0);
    found.counts = evaluate(ends - starts);
  }
  return found;
}

}  // namespace gx::detail::vocabulary
