// Which operands can move in packs.
#pragma once

#include "fusion/plan/step.hpp"

namespace gx::detail::ops {

// How many neighbours a skeleton would move in one access, along each axis.
struct pack_widths {
  int rows = 1;
  int columns = 1;
  // If set, packs along the columns are skewed to start where this operand is aligned.
  std::optional<fusion::access> skewed_by;
  // Whether the skeleton can take inputs whose packs are cut from aligned ones.
  bool may_shift = false;

  // In a row of the step, at most.
  index_t packs_in(const fusion::step& work) const {
    return divide_up<index_t>(work.columns() + (skewed_by ? columns - 1 : 0), columns);
  }
};

// The most elements for which no access is wider than 16 bytes.
int widest_pack(const fusion::step& work);

// Whether `width` neighbours along `axis` are always one aligned access.
bool is_packable(const fusion::buffer_table& memory, const fusion::access& elements, int axis,
                 int width);

// Whether an input that is not aligned should still move in packs, which the thread then shifts.
bool gains_by_shifting(const fusion::step& work, const fusion::access& load, int width);

// By how many elements `other` lies past an aligned address wherever `lead` lies at one, if that is
// the same in each row. Both must run forwards, and be contiguous along the columns.
std::optional<int> relative_phase(const fusion::buffer_table& memory, const fusion::step& work,
                                  const fusion::access& lead, const fusion::access& other,
                                  int width);

// Skewed packs, if the step's rows are long enough for them and all that it stores along those rows
// can take them. Its first such store leads, or else its largest load.
std::optional<pack_widths> skewed_packs(const fusion::buffer_table& memory,
                                        const fusion::step& work, int width);

}  // namespace gx::detail::ops
