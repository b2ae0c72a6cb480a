#include "host/strided.hpp"

#include <algorithm>
#include <cstring>

namespace gx::detail::host {
namespace {

template <int Bytes>
void copy_elements(const strided_matrix& to, const strided_matrix& from, index_t rows,
                   index_t columns) {
  const index_t to_step = to.column_stride * Bytes;
  const index_t from_step = from.column_stride * Bytes;
  for (index_t row = 0; row < rows; ++row) {
    std::byte* const target = to.from(row, 0).data;
    const std::byte* const source = from.from(row, 0).data;
    if (to_step == Bytes && from_step == Bytes) {
      std::memmove(target, source, std::size_t(columns) * Bytes);
    } else {
      for (index_t i = 0; i < columns; ++i)
        std::memmove(target + i * to_step, source + i * from_step, Bytes);
    }
  }
}

}  // namespace

index_t offset_of(const fusion::step& work, const fusion::access& elements, const region& where) {
  index_t offset = elements.offset + where.row * elements.strides[work.row_axis()] +
                   where.column * elements.strides[work.column_axis()];
  index_t batch = where.batch;
  for (int axis = work.row_axis() - 1; axis >= 0; --axis) {
    offset += batch % work.extents[axis] * elements.strides[axis];
    batch /= work.extents[axis];
  }
  return offset;
}

region unmasked(const fusion::step& work, region where) {
  if (!work.mask) return where;
  // The mask changes by one from column to column. This is its highest value in the first.
  const index_t highest =
      offset_of(work, *work.mask, where) +
      std::max<index_t>((where.rows - 1) * work.mask->strides[work.row_axis()], 0);
  if (work.mask->strides[work.column_axis()] < 0) {
    where.columns = std::clamp<index_t>(highest + 1, 0, where.columns);
  } else {
    const index_t skipped = std::clamp<index_t>(-highest, 0, where.columns);
    where.column += skipped;
    where.columns -= skipped;
  }
  return where;
}

strided_matrix locate(const fusion::step& work, const fusion::access& elements, const region& where,
                      std::span<void* const> buffers) {
  const int size = size_of(elements.type);
  return {
      static_cast<std::byte*>(buffers[elements.buffer]) + offset_of(work, elements, where) * size,
      size, elements.strides[work.row_axis()], elements.strides[work.column_axis()]};
}

void copy(const strided_matrix& to, const strided_matrix& from, index_t rows, index_t columns) {
  switch (to.element_bytes) {
    case 1: return copy_elements<1>(to, from, rows, columns);
    case 2: return copy_elements<2>(to, from, rows, columns);
    case 4: return copy_elements<4>(to, from, rows, columns);
    case 8: return copy_elements<8>(to, from, rows, columns);
    default: return copy_elements<16>(to, from, rows, columns);
  }
}

}  // namespace gx::detail::host
