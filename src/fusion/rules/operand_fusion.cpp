#include <algorithm>

#include "fusion/passes.hpp"
#include "fusion/plan/axes.hpp"

namespace gx::detail::fusion {
namespace {

// Storing an operand costs a write and a read of it. Computing it in the loads costs its inputs and
// its operations once for each tile along the product's other side, and slower loads. So that pays
// for cheap formulas while the other side is one tile.
bool pays(const step& formula, index_t other_side, const step& user) {
  constexpr index_t max_other_side = 64;
  constexpr std::size_t max_loads = 3;
  constexpr int max_cost = 32;
  constexpr std::size_t max_user_arguments = 32;  // leaves room in the launch's 4 KB
  int cost = 0;
  for (const instruction& item : formula.program) {
    cost += item.kind == instruction_kind::apply ? properties_of(item.code).cost : 1;
  }
  // TMA, which feeds the tensor cores of the narrow types, cannot compute.
  const bool has_wide_type = size_of(user.product->type()) >= 4;
  return has_wide_type && other_side <= max_other_side && formula.loads.size() <= max_loads &&
         cost <= max_cost && user.loads.size() + user.stores.size() <= max_user_arguments &&
         user.program.size() <= 4 * max_user_arguments;
}

// The step with the axes (outer, depth), if it is elementwise and writes just that operand.
std::optional<step> as_formula(step producer, const access& operand, index_t outer,
                               index_t outer_stride, index_t depth, index_t depth_stride) {
  if (producer.product || producer.sparse || producer.reducing || producer.scans ||
      producer.solve || producer.stores.size() != 1 || producer.extents.rank != 2 ||
      operand.offset != 0) {
    return std::nullopt;
  }
  if (producer.stores[0].to.strides[0] != outer_stride) {
    select_axes(producer, {1, 0});
    if (producer.triangle) producer.triangle = producer.triangle->transposed();
  }
  const bool matches = producer.extents == shape{2, {outer, depth}} &&
                       producer.stores[0].to.strides == per_axis{outer_stride, depth_stride};
  return matches ? std::optional(producer) : std::nullopt;
}

}  // namespace

void fuse_operands(plan& result) {
  std::vector<int> uses(result.buffers.size());
  std::vector<step*> writer(result.buffers.size());
  for (step& work : result.steps) {
    for_each_access(work, [&](const access& elements) {
      if (elements.buffer != counter_buffer) ++uses[elements.buffer];
    });
    if (work.solve) ++uses[work.solve->matrix.buffer];
    if (work.sparse) ++uses[work.sparse->dense.buffer];
    for (const store& written : work.stores) writer[written.to.buffer] = &work;
  }
  for (step& work : result.steps) {
    if (!work.product || work.extents.rank != 2) continue;
    product_term& term = *work.product;
    const auto try_side = [&](factor& operand, int axis) {
      access& elements = operand.elements;
      step* const producer = writer[elements.buffer];
      if (producer == nullptr || uses[elements.buffer] != 2 || operand.is_conjugated) return;
      auto found = as_formula(*producer, elements, work.extents[axis], elements.strides[axis],
                              term.depth, operand.depth_stride);
      // The back ends have their own ways with structured matrices.
      if (!found || !(found->triangle || pays(*found, work.extents[1 - axis], work))) return;
      operand.triangle = found->triangle;
      found->stores[0].to.buffer = elements.buffer = counter_buffer;
      operand.formula = std::make_shared<const step>(std::move(*found));
      producer->stores.clear();
    };
    try_side(term.left, 0);
    try_side(term.right, 1);
  }
  std::erase_if(result.steps, [](const step& work) { return work.stores.empty(); });
}

}  // namespace gx::detail::fusion
