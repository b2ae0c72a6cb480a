#include "fusion/parts/solve_steps.hpp"

namespace gx::detail::fusion {
namespace {

struct row_range {
  index_t first;
  index_t count;
};

access shifted(access elements, index_t row, index_t column) {
  elements.offset += row * elements.strides[0] + column * elements.strides[1];
  return elements;
}

step subtraction(const step& whole, row_range unsolved, row_range solved) {
  const access matrix = shifted(whole.solve()->matrix, unsolved.first, solved.first);
  const access known = shifted(whole.stores[0].to, solved.first, 0);
  const access rest = shifted(whole.stores[0].to, unsolved.first, 0);
  step work{.extents = {2, {unsolved.count, whole.columns()}}};
  work.kind = product_term{
      {{matrix.buffer, matrix.type, matrix.offset, {matrix.strides[0], 0}},
       matrix.strides[1],
       whole.solve()->is_conjugated},
      {{known.buffer, known.type, known.offset, {0, known.strides[1]}}, known.strides[0]},
      solved.count};
  const int before = work.load(rest);
  const int product = work.append({instruction_kind::product, rest.type});
  work.stores = {{rest, work.apply(operation::subtract, rest.type, {before, product})}};
  return work;
}

void add_steps(std::vector<step>& steps, const step& whole, row_range rows, index_t order) {
  if (rows.count <= order) {
    step& part = steps.emplace_back(whole);
    part.extents[0] = rows.count;
    access& matrix = part.kind.get<solve_term>()->matrix;
    matrix = shifted(matrix, rows.first, rows.first);
    part.stores[0].to = shifted(part.stores[0].to, rows.first, 0);
    return;
  }
  row_range earlier{rows.first, round_up(rows.count / 2, order)};
  row_range later{rows.first + earlier.count, rows.count - earlier.count};
  if (whole.solve()->form.part == upper) std::swap(earlier, later);
  add_steps(steps, whole, earlier, order);
  steps.push_back(subtraction(whole, later, earlier));
  add_steps(steps, whole, later, order);
}

}  // namespace

std::vector<step> blocked_solve(const step& work, index_t order) {
  std::vector<step> steps;
  const bool is_banded = work.solve()->bandwidth < work.rows() - 1;
  add_steps(steps, work, {0, work.rows()}, is_banded ? work.rows() : order);
  return steps;
}

step as_lower_solve(step work) {
  if (work.solve()->form.part == lower) return work;
  const index_t last = work.rows() - 1;
  solve_term& term = *work.kind.get<solve_term>();
  access& matrix = term.matrix;
  access& unknowns = work.stores[0].to;
  matrix = shifted(matrix, last, last);
  unknowns = shifted(unknowns, last, 0);
  for (index_t* stride : {&matrix.strides[0], &matrix.strides[1], &unknowns.strides[0]})
    *stride = -*stride;
  term.form.part = lower;
  return work;
}

}  // namespace gx::detail::fusion
