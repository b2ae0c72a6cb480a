// Each reducer as loops over arrays of its states.
#pragma once

#include <gx/core/reductions.hpp>
#include <gx/core/shape.hpp>

#include "host/strided.hpp"

namespace gx::detail::host {

struct fold_loops {
  std::size_t state_bytes;
  void (*reset)(void* states, index_t count);
  // Adds a contiguous block of values, and perhaps their indices. The state for row r and column c
  // is number r * row_step + c * column_step, and column_step is 0 or 1.
  void (*fold)(void* states, index_t row_step, index_t column_step, const void* values,
               const void* indices, index_t rows, index_t columns);
  void (*merge)(void* into, const void* more, index_t count);
  void (*finish)(void* results, const void* states, index_t count);
};

// Like `fold`, for a sum of the values times factors, which need not vary along both axes.
using product_fold = void (*)(void* states, index_t row_step, index_t column_step,
                              const void* values, const strided_matrix& factors, index_t rows,
                              index_t columns);
// Null unless the type is float or double.
product_fold product_fold_for(dtype type);

fold_loops folds_for(reduction kind, dtype value, dtype result);

}  // namespace gx::detail::host
