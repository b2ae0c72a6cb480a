// The end of a product of floats that were each split into three bfloat16 pieces.
//
// The operands were scaled up first, so that even subnormals have exact pieces. Whatever else the
// pieces cannot express makes a sum infinite or NaN: an infinity or a NaN among the operands, or an
// overflow of the scaled values. A warp that finds such a sum computes its rows again from the
// floats themselves, by plain FMAs, unless NaN in the operands accounts for them all.
#pragma once

#include "ops/contraction/sm90/arguments.cuh"

namespace gx::detail::device::hopper {

// `first` is this thread's first element. Element i lies i / 2 % 2 * 8 rows and i / 4 * 8 + i % 2
// columns from there.
template <class Config, class Fused, int Size>
GX_INLINE void multiply_unsplit(const product_arguments<Config, Fused>& all,
                                const position<Fused>& first, array<float, Size>& sums) {
  constexpr int rank = Fused::rank;
  const auto depth = all.depth.template of<Config>(first);
  // What lies past an edge is never stored, so the last line stands in for it.
  const auto line = [&](const operand_argument<rank>& source, int outer, int extent) {
    return static_cast<const float*>(source.origin) + first.batch_offset(source) +
           math::minimum(outer, extent - 1) * source.strides[rank - 2];
  };
  const float* const rows[2] = {line(all.unsplit[0], first.row, all.fused.rows()),
                                line(all.unsplit[0], first.row + 8, all.fused.rows())};
  // A few columns at a time, which bounds the code and the registers for addresses.
  constexpr int count = 16;
  GX_NO_UNROLL
  for (int part = 0; part < Size / count; ++part) {
    const float* columns[count / 2];
    GX_UNROLL
    for (int j = 0; j < count / 2; ++j) {
      columns[j] = line(all.unsplit[1], first.column + 2 * count * part + j / 2 * 8 + j % 2,
                        all.fused.columns());
    }
    array<float, count> own{};
    GX_UNROLL_BY(2)
    for (int k = depth.first; k < int(depth.last); ++k) {
      const int64 left = k * all.unsplit[0].strides[rank - 1];
      const int64 right = k * all.unsplit[1].strides[rank - 1];
      GX_UNROLL
      for (int i = 0; i < count; ++i)
        own[i] = math::fma(rows[i / 2 % 2][left], columns[i / 4 * 2 + i % 2][right], own[i]);
    }
    GX_UNROLL
    for (int i = 0; i < Size; ++i) {
      if (i / count == part) sums[i] = own[i % count];
    }
  }
}

template <class Config, int Size>
GX_INLINE array<float, Size> unscaled(array<float, Size> sums) {
  GX_UNROLL
  for (float& sum : sums.items) sum *= Config::unscale;
  return sums;
}

// Whether a row of the left operand, or a column of the right one, has a NaN. The whole warp looks.
template <class Config, class Fused>
GX_INLINE bool has_nan(const product_arguments<Config, Fused>& all, const position<Fused>& tile,
                       int side, int outer) {
  constexpr int rank = Fused::rank;
  constexpr int in_flight = 8;
  const auto depth = all.depth.template of<Config>(tile);
  const operand_argument<rank>& source = all.unsplit[side];
  if (outer >= all.fused.extents[rank - 2 + side]) return true;  // What it spoils is never stored.
  const float* const line = static_cast<const float*>(source.origin) + tile.batch_offset(source) +
                            outer * source.strides[rank - 2];
  GX_NO_UNROLL
  for (int start = depth.first; start < int(depth.last); start += in_flight * warp_size) {
    bool found = false;
    GX_UNROLL
    for (int i = 0; i < in_flight; ++i) {
      const int k = start + i * warp_size + int(uint32(thread_index()) % warp_size);
      found |= math::isnan(line[math::minimum<int>(k, depth.last - 1) * source.strides[rank - 1]]);
    }
    if (in_any_lane(found)) return true;
  }
  return false;
}

// Whether each of a warp's sums that is not finite lies in such a row or column, and so is right.
template <class Config, class Fused, int Size>
GX_INLINE bool is_due_to_nan(const product_arguments<Config, Fused>& all,
                             const position<Fused>& tile, int warp,
                             const array<float, Size>& sums) {
  static_assert(Size <= 128);
  const int lane = uint32(thread_index()) % warp_size;
  uint64 upper = 0, lower = 0;  // a bit for each of this thread's columns
  GX_UNROLL
  for (int i = 0; i < Size; ++i)
    (i / 2 % 2 == 0 ? upper : lower) |= uint64(!math::isfinite(sums[i])) << (i / 4 * 2 + i % 2);
  GX_NO_UNROLL
  for (int row = 0; row < 16; ++row) {
    const bool is_own = lane / 4 == row % 8;
    if (in_any_lane(is_own && (row < 8 ? upper : lower) != 0) &&
        has_nan(all, tile, 0, tile.row + 16 * warp + row) && is_own) {
      upper = row < 8 ? 0 : upper;
      lower = row < 8 ? lower : 0;
    }
  }
  GX_NO_UNROLL
  for (int column = 0; column < 2 * Size; ++column) {
    const bool is_bad = ((upper | lower) >> (column / 8 * 2 + column % 2) & 1) != 0;
    if (in_any_lane(lane % 4 == column / 2 % 4 && is_bad) &&
        !has_nan(all, tile, 1, tile.column + column))
      return false;
  }
  return true;
}

// `warp` counts the consumers' warps.
template <class Config, class Fused, int Size>
GX_INLINE void redo_unless_finite(const product_arguments<Config, Fused>& all, position<Fused> tile,
                                  int warp, array<float, Size>& sums) {
  array<float, 4> totals{};
  GX_UNROLL
  for (int i = 0; i < Size; ++i) totals[i % 4] += sums[i];
  if (!in_any_lane(!math::isfinite(totals[0] + totals[1] + totals[2] + totals[3]))) return;
  if (is_due_to_nan(all, tile, warp, sums)) return;
  const int lane = uint32(thread_index()) % warp_size;
  tile.row += 16 * warp + lane / 4;
  tile.column += lane % 4 * 2;
  multiply_unsplit(all, tile, sums);
}

}  // namespace gx::detail::device::hopper
