#include "fusion/plan.hpp"

#include "fusion/passes.hpp"

#include <numeric>

namespace gx::detail::fusion {

int plan::add_temporary(dtype type, const layout& where) {
  const bool first = buffers.empty() || buffers.back().role != buffer_role::temporary;
  const auto bytes = std::size_t(span_of(where).last + 1) * size_of(type);
  buffers.push_back(
      {buffer_role::temporary, first ? 0 : buffers.back().index + 1, max_alignment, bytes});
  return int(buffers.size()) - 1;
}

int plan::alignment_of(const access& elements) const {
  if (elements.buffer == counter_buffer) return max_alignment;
  return int(std::gcd<index_t>(buffers[elements.buffer].alignment,
                               elements.offset * size_of(elements.type)));
}

step copy_step(const shape& extents, const access& from, const access& to,
               std::string_view reason) {
  return {.extents = extents,
          .loads = {from},
          .program = {{instruction_kind::load, from.type}},
          .stores = {{to, 0}},
          .reason = reason};
}

plan make_plan(const tape& source, const options& chosen) {
  tape operations = merge_equal_entries(source);
  if (chosen.fuse) operations = contract_multiply_adds(operations);
  plan result = partition(build_graph(operations, chosen), operations);
  for (step& work : result.steps) order_axes(work);
  protect_overlapping_inputs(result, operations);
  place_temporaries(result);
  return result;
}

}  // namespace gx::detail::fusion
