// What a rank does for a statement on split tensors, from a cache if it has been asked before.
#pragma once

#include "runtime/distributed/split_storage.hpp"
#include "runtime/execution/execution.hpp"

namespace gx::detail {

struct shared_plan {
  distribution::plan steps;
  std::uint64_t fingerprint = 0;  // the same on ranks that run the same statement
};

// In the order of distribution::problem.
std::vector<window> arrays_of(const plan_arguments& arguments);

// `key` is that of the DAG. A target without an owner stands for a new tensor.
std::shared_ptr<const shared_plan> shared_plan_for(const rank_group& group, const ir::dag& source,
                                                   plan_cache::key key,
                                                   const plan_arguments& arguments);

}  // namespace gx::detail
