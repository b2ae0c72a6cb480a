// Matrices in host memory with any strides, and copies between them.
#pragma once

#include <span>

#include "fusion/plan/step.hpp"

namespace gx::detail::host {

// Rows and columns of one batch of a step.
struct region {
  index_t batch = 0;
  index_t row = 0;
  index_t column = 0;
  index_t rows = 0;
  index_t columns = 0;

  index_t size() const { return rows * columns; }
};

struct strided_matrix {
  std::byte* data = nullptr;
  int element_bytes = 0;
  index_t row_stride = 0;
  index_t column_stride = 0;

  strided_matrix from(index_t row, index_t column) const {
    return {data + (row * row_stride + column * column_stride) * element_bytes, element_bytes,
            row_stride, column_stride};
  }
  bool is_contiguous(index_t rows, index_t columns) const {
    return (columns == 1 || column_stride == 1) && (rows == 1 || row_stride == columns);
  }
};

// The offset in elements of the region's first index.
index_t offset_of(const fusion::step& work, const fusion::access& elements, const region& where);

// The columns of a region in which the step's mask lets anything be stored.
region unmasked(const fusion::step& work, region where);

strided_matrix locate(const fusion::step& work, const fusion::access& elements, const region& where,
                      std::span<void* const> buffers);

void copy(const strided_matrix& to, const strided_matrix& from, index_t rows, index_t columns);

// Neighbours from one row, each moved by its own distance.
void copy_at(void* to, const strided_matrix& from, const index_t* distances, index_t count);

// Whole rows, each moved by its own distance.
void copy_rows_at(const strided_matrix& to, const strided_matrix& from, const index_t* distances,
                  index_t rows, index_t columns);

}  // namespace gx::detail::host
