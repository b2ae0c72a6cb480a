#include <algorithm>

#include "fusion/passes.hpp"
#include "fusion/plan/axes.hpp"

namespace gx::detail::fusion {
namespace {

constexpr std::string_view reason = "half of a symmetric product is a copy of the other half";

access transposed(access elements) {
  std::swap(elements.strides[0], elements.strides[1]);
  return elements;
}

bool is_symmetric(const step& work, const buffer_table& memory) {
  const product_term* const term = work.product();
  return term != nullptr && !term->reducing && !term->has_formula() && !work.mask &&
         work.extents.rank == 2 && work.rows() == work.columns() &&
         term->left.depth_stride == term->right.depth_stride &&
         memory.are_same(transposed(term->left.elements), term->right.elements);
}

std::vector<step> in_halves(const step& work, buffer_table& memory) {
  const product_term& term = *work.product();
  const bool is_hermitian = term.left.is_conjugated != term.right.is_conjugated;
  // An epilogue that reads nothing treats both halves alike.
  const bool keeps_epilogue =
      work.loads.empty() && work.stores.size() == 1 && (!is_hermitian || work.program.size() == 1);
  step half = work;
  if (!keeps_epilogue) {
    const dtype type = ir::accumulator_type(term.type());
    const layout where = packed_layout(work.extents);
    half.loads.clear();
    half.program = {{instruction_kind::product, type}};
    half.stores = {{{memory.add_temporary(type, where), type, 0, where.strides}, 0}};
  }
  half.mask = {counter_buffer, dtype::int64, 0, {1, -1}};
  half.reason = reason;

  const access sums = half.stores[0].to;
  step mirror =
      copy_step(work.extents, transposed(sums), sums, keeps_epilogue ? work.reason : reason);
  if (is_hermitian) mirror.stores[0].value = mirror.apply(operation::conj, sums.type, {0});
  mirror.mask = {counter_buffer, dtype::int64, -1, {-1, 1}};
  std::vector<step> steps{half, mirror};
  if (!keeps_epilogue) order_axes(steps.emplace_back(epilogue_of(work, sums)));
  return steps;
}

}  // namespace

void halve_symmetric_products(plan& result, const options& chosen) {
  for (auto work = result.steps.begin(); work != result.steps.end(); ++work) {
    if (!is_symmetric(*work, result.memory)) continue;
    buffer_table memory = result.memory;
    const std::vector<step> steps = in_halves(*work, memory);
    cost::estimate time;
    for (const step& each : steps) time += chosen.time_of(each, memory, chosen.target, nullptr);
    if (chosen.time_of(*work, memory, chosen.target, nullptr) < time) continue;
    result.memory = std::move(memory);
    work = result.steps.insert(result.steps.erase(work), steps.begin(), steps.end());
  }
}

}  // namespace gx::detail::fusion
