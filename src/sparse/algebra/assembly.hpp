// Matrices from lists of elements, which are sorted and added up on the device.
#pragma once

#include "runtime/recording/term.hpp"
#include "sparse/pattern.hpp"

namespace gx::detail {

// Vectors of one length.
struct element_list {
  terms::term rows, columns, values;
};

// Whether it lies in the memory of a host that works alone, without ranks.
bool is_on_one_host(const window& elements);

void refuse_new_pattern_in_capture();

// In the order of the values.
element_list element_list_of(const sparse_matrix& source);
// For each of `count` items, the run that it is in. The offsets have one more element than runs.
terms::term runs_of_items(const terms::term& offsets, index_t count);

// Blocks in the order of their keys, which are their places in row-major order.
struct summed_blocks {
  window keys, values;
  window places;  // among the values, of each element of the list
};

summed_blocks summed(const sparse_format& format, const shape& extents, const element_list& list);
sparse_matrix matrix_of(const sparse_format& format, const shape& extents,
                        const summed_blocks& blocks);

}  // namespace gx::detail
