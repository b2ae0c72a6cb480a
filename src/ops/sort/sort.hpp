// What the ways of sorting share. Their steps run along the columns, the first store is the key,
// and any second one moves with it.
#pragma once

#include "ops/family.hpp"

namespace gx::detail::ops {

// New buffers for the step's stores, with contiguous lines. Places in a line, if that is what the
// second holds, are no wider than they must be.
std::vector<fusion::store> sorting_temporaries(fusion::buffer_table& memory,
                                               const fusion::step& work, bool holds_places);

// The same step with other stores, whose types may differ.
fusion::step storing_in(fusion::step work, const std::vector<fusion::store>& stores);

// A step that loads what another has stored.
fusion::step reloading(const fusion::step& work);

// Some bytes of the keys, from one of their bits up.
struct radix_order {
  bool descends = false;
  int lowest_bit = 0;
  int passes = 0;
  bool holds_places = false;
};

inline constexpr index_t max_radix_length = (index_t{1} << 30) - (1 << 16);

cost::estimate radix_sort_time(const request& wanted, const fusion::step& work,
                               const radix_order& order);
void emit_radix_sort(emitter& out, const fusion::step& work, const radix_order& order);

}  // namespace gx::detail::ops
