#include <algorithm>

#include "fusion/passes.hpp"
#include "fusion/plan/axes.hpp"
#include "fusion/plan/demand.hpp"

namespace gx::detail::fusion {
namespace {

// A formula's inputs wait in registers, and its arguments share the launch's 4 KB with its user's.
bool fits_the_loads(const step& formula, const step& user) {
  constexpr std::size_t max_loads = 3;
  constexpr int max_cost = 32;  // the main loop repeats it for each element that a thread loads
  constexpr std::size_t max_user_arguments = 32;
  return size_of(user.product()->type()) >= 2 && formula.loads.size() <= max_loads &&
         program_cost(formula) <= max_cost &&
         user.loads.size() + user.stores.size() <= max_user_arguments &&
         user.program.size() <= 4 * max_user_arguments;
}

// The step with the axes (outer, depth), if it is elementwise and writes just that operand.
std::optional<step> as_formula(step producer, const access& operand, index_t outer,
                               index_t outer_stride, index_t depth, index_t depth_stride) {
  if (!producer.kind.is<map_term>() || producer.stores.size() != 1 || producer.extents.rank != 2 ||
      operand.offset != 0) {
    return std::nullopt;
  }
  if (producer.stores[0].to.strides[0] != outer_stride) {
    select_axes(producer, {1, 0});
    auto& triangle = producer.kind.get<map_term>()->triangle;
    if (triangle) triangle = triangle->transposed();
  }
  const bool matches = producer.extents == shape{2, {outer, depth}} &&
                       producer.stores[0].to.strides == per_axis{outer_stride, depth_stride};
  return matches ? std::optional(producer) : std::nullopt;
}

}  // namespace

// Storing an operand costs a write and a read of it. Computing it in the loads costs its inputs and
// its operations once for each tile along the product's other side, and rules out the fastest
// loops.
void fuse_operands(plan& result, const options& chosen) {
  std::vector<int> uses(result.memory.buffers.size());
  std::vector<step*> writer(result.memory.buffers.size());
  for (step& work : result.steps) {
    for (const auto& [buffer, writes] : uses_of(work)) {
      ++uses[buffer];
      if (writes) writer[buffer] = &work;
    }
  }
  const auto time_of = [&](step work) {
    order_axes(work);
    return chosen.time_of(work, result.memory, chosen.target, nullptr);
  };
  for (step& work : result.steps) {
    if (work.product() == nullptr || work.extents.rank != 2) continue;
    for (const int axis : {0, 1}) {
      step fused = work;
      factor& operand = axis == 0 ? fused.product()->left : fused.product()->right;
      access& elements = operand.elements;
      step* const producer = writer[elements.buffer];
      if (producer == nullptr || uses[elements.buffer] != 2 || operand.is_conjugated) continue;
      auto formula = as_formula(*producer, elements, work.extents[axis], elements.strides[axis],
                                work.product()->depth, operand.depth_stride);
      if (!formula) continue;
      operand.triangle = formula->kind.get<map_term>()->triangle;
      formula->stores[0].to.buffer = elements.buffer = counter_buffer;
      operand.formula = std::make_shared<const step>(*formula);
      // The back ends have their own ways with structured matrices.
      if (!operand.triangle &&
          !(fits_the_loads(*formula, work) && time_of(fused) < time_of(*producer) + time_of(work)))
        continue;
      work = std::move(fused);
      producer->stores.clear();
    }
  }
  std::erase_if(result.steps, [](const step& work) { return work.stores.empty(); });
}

}  // namespace gx::detail::fusion
