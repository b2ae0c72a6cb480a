// The indices of a roll or a concat are linear in stretches. Within one, its gathers are plain
// loads.
#pragma once

#include "fusion/plan/step.hpp"

namespace gx::detail::fusion {

// The same work on the indices from `first` up to `last` of one axis.
step box_of(step work, int axis, index_t first, index_t last);

// Steps that do the same work between them, each on a box of the indices and with fewer gathers, or
// fewer loads. Empty if there are none such, or too many.
std::vector<step> pieces_of(const step& work);

// How many elements it loads or gathers at each index.
std::ptrdiff_t reads_of(const step& work);

// A piece that gives `length` elements of each row, from `first` on. Its step stores them packed.
struct row_piece {
  step work;
  index_t first, length;
};

// Of a map that fills one packed array, if its pieces meet along one axis. A row is all that lies
// within the axes before that one. Otherwise empty.
std::vector<row_piece> pieces_of_rows(const step& work);

}  // namespace gx::detail::fusion
