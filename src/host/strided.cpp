#include "host/strided.hpp"

#include <algorithm>
#include <cstring>

namespace gx::detail::host {
namespace {

template <int Bytes>
struct element {
  std::array<std::byte, Bytes> bytes;
};

// In whole vectors, as far as those go.
template <int Bytes>
void fill(element<Bytes>* target, const element<Bytes>* source, index_t count) {
  constexpr index_t lanes = 64 / Bytes;
  const element<Bytes> value = *source;
  index_t done = 0;
  if (count >= lanes) {
    std::array<element<Bytes>, lanes> line;
    for (index_t i = 0; i < lanes; ++i) std::memcpy(&line[i], &value, Bytes);
    for (; done + lanes <= count; done += lanes)
      std::memcpy(target + done, line.data(), sizeof(line));
  }
  for (; done < count; ++done) target[done] = value;
}

template <int Bytes>
void copy_elements(const strided_matrix& to, const strided_matrix& from, index_t rows,
                   index_t columns) {
  const index_t to_step = to.column_stride, from_step = from.column_stride;
  const index_t to_pitch = to.row_stride, from_pitch = from.row_stride;
  auto* target = reinterpret_cast<element<Bytes>*>(to.data);
  const auto* source = reinterpret_cast<const element<Bytes>*>(from.data);
  for (index_t row = 0; row < rows; ++row, target += to_pitch, source += from_pitch) {
    if (to_step == 1 && from_step == 1) {
      std::memmove(target, source, std::size_t(columns) * Bytes);
    } else if (to_step == 1 && from_step == 0) {
      fill<Bytes>(target, source, columns);
    } else {
#pragma GCC unroll 4
      for (index_t i = 0; i < columns; ++i) target[i * to_step] = source[i * from_step];
    }
  }
}

// Starting a row takes longer than moving a few elements, as long as the rows stay in the cache.
bool goes_by_columns(index_t rows, index_t columns) {
  return rows > columns && (columns == 1 || (columns <= 4 && rows <= 4096));
}

void with_size(int bytes, auto use) {
  switch (bytes) {
    case 1: return use(std::integral_constant<int, 1>{});
    case 2: return use(std::integral_constant<int, 2>{});
    case 4: return use(std::integral_constant<int, 4>{});
    case 8: return use(std::integral_constant<int, 8>{});
    default: return use(std::integral_constant<int, 16>{});
  }
}

}  // namespace

index_t offset_of(const fusion::step& work, const fusion::access& elements, const region& where) {
  index_t offset = elements.offset + where.row * elements.strides[work.row_axis()] +
                   where.column * elements.strides[work.column_axis()];
  index_t batch = where.batch;
  for (int axis = work.row_axis() - 1; axis >= 0 && batch > 0; --axis) {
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
  if (goes_by_columns(rows, columns)) {
    return copy({to.data, to.element_bytes, to.column_stride, to.row_stride},
                {from.data, from.element_bytes, from.column_stride, from.row_stride}, columns,
                rows);
  }
  with_size(to.element_bytes, [&](auto bytes) { copy_elements<bytes>(to, from, rows, columns); });
}

void copy_at(void* to, const strided_matrix& from, const index_t* distances, index_t count) {
  with_size(from.element_bytes, [=](auto bytes) {
    const auto* const source = reinterpret_cast<const element<bytes>*>(from.data);
    for (index_t i = 0; i < count; ++i)
      static_cast<element<bytes>*>(to)[i] = source[i * from.column_stride + distances[i]];
  });
}

void copy_rows_at(const strided_matrix& to, const strided_matrix& from, const index_t* distances,
                  index_t rows, index_t columns) {
  if (!goes_by_columns(rows, columns)) {
    for (index_t row = 0; row < rows; ++row) {
      strided_matrix moved = from.from(row, 0);
      moved.data += distances[row] * from.element_bytes;
      copy(to.from(row, 0), moved, 1, columns);
    }
    return;
  }
  with_size(from.element_bytes, [=](auto bytes) {
    for (index_t column = 0; column < columns; ++column) {
      auto* const target = reinterpret_cast<element<bytes>*>(to.from(0, column).data);
      const auto* const source = reinterpret_cast<const element<bytes>*>(from.from(0, column).data);
      for (index_t row = 0; row < rows; ++row)
        target[row * to.row_stride] = source[row * from.row_stride + distances[row]];
    }
  });
}

}  // namespace gx::detail::host
