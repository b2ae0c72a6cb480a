// The plan for a group of products, C = alpha A B + beta C for each. Groups can have thousands of
// members and change with every call, so their steps are written directly.
#pragma once

#include "fusion/plan/plan.hpp"

namespace gx::detail::fusion {

struct group_member {
  ir::array_facts left, right, result;
};

enum class coefficient_source : std::uint8_t { none, host, device };

// The buffers are alpha and beta, then each member's operands, and then the results. The scalars
// are alpha and beta, of `type`. No member is empty or has a depth of 0.
plan make_group_plan(std::span<const group_member> members, dtype type, coefficient_source alpha,
                     coefficient_source beta, precision allowed);

}  // namespace gx::detail::fusion
