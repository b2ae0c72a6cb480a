#include "fusion/parts/chain_steps.hpp"

#include <numeric>

#include "fusion/parts/pieces.hpp"
#include "fusion/plan/axes.hpp"
#include "fusion/plan/layouts.hpp"

namespace gx::detail::fusion {
namespace {

step slice_of(const step& whole, int axis, index_t first, index_t last) {
  step work = box_of(whole, axis, first, last);
  const auto shared = std::make_shared<const step>(box_of(*whole.scores(), axis, first, last));
  if (auto* const term = work.kind.get<chained_term>()) {
    if (axis != work.row_axis()) term->right.offset += first * term->right.strides[axis];
    term->weights = shared;
  } else {
    work.kind = best_term{shared};
  }
  return work;
}

// `last` must begin with the loads of `work`.
void append_epilogue(step& last, const step& work, int product) {
  std::vector<int> place;
  for (instruction item : work.program) {
    for (int& operand : item.operands) operand = place[operand];
    place.push_back(item.kind == instruction_kind::product ? product : last.append(item));
  }
  for (const store& each : work.stores)
    last.stores.push_back({each.to, place[each.value], last.reducing() != nullptr});
}

step with_slice_axis(step work, index_t slices) {
  std::vector<int> order(work.extents.rank + 1);
  std::iota(order.begin(), order.end(), new_axis);
  select_axes(work, order);
  work.extents[0] = slices;
  return work;
}

// Brings the slices' sums and totals to the largest of their shifts, and adds them up.
step merging_step(const step& work, const weights_form& form, const std::vector<store>& parts) {
  constexpr dtype type = dtype::float32;
  const access kept{counter_buffer, dtype::int64, 0, kept_layout(work.extents, 1).strides};
  step last{
      .extents = work.extents, .kind = reduce_term{{kept, form.has_exponent}}, .loads = work.loads};
  const auto reduced = [&](reduction kind, int value) {
    return last.append({instruction_kind::reduce, type, {}, int(kind), {value}});
  };
  std::optional<int> power;
  if (form.has_exponent) {
    const int shift = last.load(parts[1].to);
    power = last.apply(
        operation::exp, type,
        {last.apply(operation::subtract, type, {shift, reduced(reduction::max, shift)})});
  }
  const auto sum_of = [&](const store& part) {
    const int own = last.load(part.to);
    return reduced(reduction::sum, power ? last.apply(operation::mul, type, {*power, own}) : own);
  };
  int product = sum_of(parts[0]);
  if (form.is_normalised)
    product = last.apply(operation::divide, type, {product, sum_of(parts[2])});
  append_epilogue(last, work, product);
  order_axes(last);
  return last;
}

class unchainer {
 public:
  unchainer(const step& work, buffer_table& memory)
      : work_(work),
        term_(*work.kind.get<chained_term>()),
        extents_(term_.weights->extents),
        rows_(kept_layout(extents_, 1U << work.column_axis())),
        memory_(memory) {}

  std::vector<step> steps() && {
    const bool is_plain = !term_.form.has_exponent && !term_.form.is_normalised;
    step first = *term_.weights;
    for (store& each : first.stores) {
      if (is_plain) each.value = first.convert(each.value, term_.right.type);
      each.to = temporary(first.program[each.value].type);
    }
    made_.push_back(first);
    is_plain ? multiply(first.stores[0].to, std::nullopt) : weigh(first.stores);
    for (step& each : made_) order_axes(each);
    return std::move(made_);
  }

 private:
  // With aligned rows, which the fastest products ask for.
  access temporary(dtype type) {
    const layout where = padded_layout(extents_, max_alignment / size_of(type));
    return {memory_.add_temporary(type, where), type, 0, normalized(where).strides};
  }

  access store_reduction(step& work, reduction kind, int value) {
    const dtype type = work.program[value].type;
    const access results{memory_.add_temporary(type, rows_), type, 0, rows_.strides};
    work.kind = reduce_term{{{counter_buffer, dtype::int64, 0, rows_.strides}}};
    work.stores.push_back(
        {results, work.append({instruction_kind::reduce, type, {}, int(kind), {value}}), true});
    return results;
  }

  void weigh(const std::vector<store>& values) {
    const weights_form& form = term_.form;
    const dtype type = values[0].to.type;
    step work{.extents = extents_};
    std::optional<int> power;
    if (form.has_exponent) {
      step& finding = made_.emplace_back(work);
      const access largest = store_reduction(finding, reduction::max, finding.load(values[0].to));
      const int exponent = work.load(values[0].to);
      power = work.apply(operation::exp, type,
                         {work.apply(operation::subtract, type, {exponent, work.load(largest)})});
    }
    const auto power_times = [&](bool is_present, int place) {
      if (!is_present) return *power;
      const int other = work.load(values[place].to);
      return power ? work.apply(operation::mul, type, {*power, other}) : other;
    };
    const access weights = temporary(term_.right.type);
    work.stores.push_back(
        {weights, work.convert(power_times(form.has_factor, form.factor_place()), weights.type)});
    std::optional<access> sums;
    if (form.is_normalised)
      sums = store_reduction(work, reduction::sum,
                             power_times(form.has_summand, form.summand_place()));
    made_.push_back(work);
    multiply(weights, sums);
  }

  void multiply(const access& weights, const std::optional<access>& sums) {
    product_term term{{weights}, {term_.right}, extents_[work_.column_axis()], term_.allowed};
    term.left.depth_stride = std::exchange(term.left.elements.strides[work_.column_axis()], 0);
    term.right.depth_stride = std::exchange(term.right.elements.strides[work_.row_axis()], 0);
    step& last =
        made_.emplace_back(step{.extents = work_.extents, .kind = term, .loads = work_.loads});
    const dtype type = compute_type(weights.type);
    int product = last.append({instruction_kind::product, type});
    if (sums) product = last.apply(operation::divide, type, {product, last.load(*sums)});
    append_epilogue(last, work_, product);
  }

  const step& work_;
  const chained_term& term_;
  shape extents_;
  layout rows_;
  buffer_table& memory_;
  std::vector<step> made_;
};

}  // namespace

void for_each_panel(const step& work, index_t weights,
                    const std::function<void(const step&)>& use) {
  constexpr index_t min_rows = 64;  // so that reading the right operand again is a small part
  const index_t lines = work.batches() * work.rows();
  const index_t most = std::max(weights / work.scores()->columns(), min_rows);
  if (lines <= most) return use(work);
  int axis = 0;
  while (work.extents[axis] == 1) ++axis;
  const index_t length = work.extents[axis];
  const index_t count =
      divide_up(length, divide_up(length, std::max<index_t>(most / (lines / length), 1)));
  for (index_t first = 0; first < length; first += count)
    for_each_panel(slice_of(work, axis, first, std::min(first + count, length)), weights, use);
}

std::array<step, 2> in_slices(const step& work, index_t slices, buffer_table& memory) {
  const step whole = with_slice_axis(work, slices);
  chained_term term = *work.kind.get<chained_term>();
  term.weights = std::make_shared<const step>(with_slice_axis(*term.weights, slices));
  std::shift_right(term.right.strides.begin(), term.right.strides.end(), 1);
  term.right.strides[0] = 0;
  term.is_sliced = true;
  step first{.extents = whole.extents,
             .kind = term,
             .program = {{instruction_kind::product, dtype::float32}}};
  const layout where = normalized(packed_layout(whole.extents));
  for (int part = 0; part < 3; ++part)
    first.stores.push_back(
        {{memory.add_temporary(dtype::float32, where), dtype::float32, 0, where.strides}});
  return {first, merging_step(whole, term.form, first.stores)};
}

std::vector<step> unchained(const step& work, buffer_table& memory) {
  return unchainer(work, memory).steps();
}

}  // namespace gx::detail::fusion
