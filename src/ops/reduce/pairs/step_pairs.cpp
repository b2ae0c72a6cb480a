#include "ops/reduce/pairs/step_pairs.hpp"

#include <algorithm>

#include "ops/codegen/functor.hpp"

namespace gx::detail::ops {
namespace {

bool passes_on_only_own_rows(const fusion::buffer_table& memory, const fusion::step& first,
                             const fusion::step& second) {
  for (const fusion::store& result : first.stores) {
    // An output could be an input of the second step under another name.
    if (memory.buffers[result.to.buffer].role != fusion::buffer_role::temporary) return false;
    for (const fusion::access& load : second.loads) {
      if (load.buffer == result.to.buffer && load != result.to) return false;
    }
  }
  return true;
}

bool share_a_matrix(const fusion::buffer_table& memory, const fusion::step& first,
                    const fusion::step& second) {
  return std::any_of(second.loads.begin(), second.loads.end(), [&](const fusion::access& load) {
    return load.touches_memory() && load.strides[0] != 0 && load.strides[1] != 0 &&
           source_in(memory, first, load) >= 0;
  });
}

bool arguments_fit(const fusion::step& first, const fusion::step& second) {
  constexpr std::size_t room_for_the_kernel = 64;
  argument_block arguments;
  for (const fusion::step* work : {&first, &second}) add_fused_arguments(arguments, *work);
  return arguments.bytes() + room_for_the_kernel <= argument_block::max_bytes;
}

}  // namespace

bool only_reduces(const fusion::step& work, int axis) {
  return work.kind.is<fusion::reduce_term>() && !work.reducing()->is_resident && !work.mask &&
         work.extents.rank == 2 && work.is_reduced(axis) && !work.is_reduced(1 - axis) &&
         std::all_of(work.stores.begin(), work.stores.end(),
                     [](const fusion::store& result) { return result.is_reduced; });
}

int source_in(const fusion::buffer_table& memory, const fusion::step& work,
              const fusion::access& elements) {
  std::vector<fusion::access> known = work.loads;
  for (const fusion::store& result : work.stores) known.push_back(result.to);
  const auto found = std::find_if(known.begin(), known.end(), [&](const fusion::access& each) {
    return memory.are_same(each, elements);
  });
  return found == known.end() ? -1 : int(found - known.begin());
}

bool can_share_a_pass(const fusion::buffer_table& memory, const fusion::step& first,
                      const fusion::step& second) {
  return only_reduces(first, 1) && first.extents == second.extents &&
         passes_on_only_own_rows(memory, first, second) && share_a_matrix(memory, first, second) &&
         arguments_fit(first, second);
}

bool can_run_side_by_side(const fusion::buffer_table& memory, const fusion::step& first,
                          const fusion::step& second) {
  const auto is_read = [&](const fusion::store& result) {
    return std::ranges::count(second.loads, result.to.buffer, &fusion::access::buffer) > 0;
  };
  return first.extents == second.extents && std::ranges::none_of(first.stores, is_read) &&
         share_a_matrix(memory, first, second) && arguments_fit(first, second);
}

cost::demand demand_of_pair(const request& wanted) {
  fusion::step both = wanted.steps[1];
  both.loads.insert(both.loads.end(), wanted.work().loads.begin(), wanted.work().loads.end());
  cost::demand asked = demand_of(both, wanted.memory, wanted.target, wanted.previous);
  asked.instructions += wanted.demand().instructions;
  return asked;
}

}  // namespace gx::detail::ops
