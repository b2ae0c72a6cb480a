// The plans of small statements, one after the other, as one plan whose steps may share launches.
#pragma once

#include "fusion/plan/plan.hpp"

namespace gx::detail::fusion {

// Whether it is a map or a reduction whose time is mostly that of its launches.
bool is_small(const step& work);
bool is_small(const plan& source);

struct sequence_member {
  plan own;  // a small one
  int scalars = 0;
  bool waits = false;  // whether it must see all the members before it finished
};

// It takes the inputs of all the members in turn, and likewise their outputs and their scalars.
plan sequence_of(std::span<const sequence_member> members);

}  // namespace gx::detail::fusion
