// The end of a product of floats that were each split into three bfloat16 pieces.
//
// The operands were scaled up first, so that even subnormals have exact pieces. Whatever else the
// pieces cannot express makes a sum infinite or NaN: an infinity or a NaN among the operands, or an
// overflow of the scaled values. A warp that finds such a sum computes it again from the floats
// themselves, by plain FMAs. If the operands account for it, only the stretches of the depth that
// hold their infinities and NaN can matter, and if those are all NaN, the sum is right already.
#pragma once

#include "ops/contraction/sm90/arguments.cuh"

namespace gx::detail::device::hopper {

// The depth is cut into 64 stretches.
inline constexpr uint64 every_stretch = ~uint64(0);

template <class Depth>
GX_INLINE int stretch_length(const Depth& depth) {
  return divide_up<int>(depth.last - depth.first, 64);
}

// `first` is this thread's first element. Element i lies i / 2 % 2 * 8 rows and i / 4 * 8 + i % 2
// columns from there.
template <class Config, class Fused, int Size>
GX_INLINE void multiply_unsplit(const product_arguments<Config, Fused>& all,
                                const position<Fused>& first, uint64 stretches,
                                array<float, Size>& sums) {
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
    uint64 wanted = stretches;
    GX_NO_UNROLL
    for (int start = depth.first; start < int(depth.last);
         start += stretch_length(depth), wanted >>= 1) {
      const int end =
          (wanted & 1) != 0 ? math::minimum<int>(start + stretch_length(depth), depth.last) : start;
      GX_UNROLL_BY(2)
      for (int k = start; k < end; ++k) {
        const int64 left = k * all.unsplit[0].strides[rank - 1];
        const int64 right = k * all.unsplit[1].strides[rank - 1];
        GX_UNROLL
        for (int i = 0; i < count; ++i)
          own[i] = math::fma(rows[i / 2 % 2][left], columns[i / 4 * 2 + i % 2][right], own[i]);
      }
    }
    GX_UNROLL
    for (int i = 0; i < Size; ++i) {
      if (i / count == part && (stretches == every_stretch || !math::isfinite(sums[i])))
        sums[i] = own[i % count];
    }
  }
}

template <class Config, int Size>
GX_INLINE array<float, Size> unscaled(array<float, Size> sums) {
  GX_UNROLL
  for (float& sum : sums.items) sum *= Config::unscale;
  return sums;
}

enum class worst { finite, infinity, nan };

// Looks along a row of the left operand or a column of the right one, as far as its first NaN. The
// whole warp takes part, and each lane adds the stretches in which it finds something.
template <class Config, class Fused>
GX_INLINE worst inspect(const product_arguments<Config, Fused>& all, const position<Fused>& tile,
                        int side, int outer, uint64& stretches) {
  constexpr int rank = Fused::rank;
  constexpr int in_flight = 8;
  const auto depth = all.depth.template of<Config>(tile);
  const operand_argument<rank>& source = all.unsplit[side];
  if (outer >= all.fused.extents[rank - 2 + side]) return worst::nan;  // It is never stored.
  const float* const line = static_cast<const float*>(source.origin) + tile.batch_offset(source) +
                            outer * source.strides[rank - 2];
  const int lane = uint32(thread_index()) % warp_size;
  bool has_any = false;
  GX_NO_UNROLL
  for (int start = depth.first; start < int(depth.last); start += in_flight * warp_size) {
    const auto place = [&](int i) {
      return math::minimum<int>(start + i * warp_size + lane, depth.last - 1);
    };
    array<float, in_flight> values;
    GX_UNROLL
    for (int i = 0; i < in_flight; ++i) values[i] = line[place(i) * source.strides[rank - 1]];
    bool has_nan = false;
    GX_NO_UNROLL
    for (int i = 0; i < in_flight; ++i) {
      if (math::isfinite(select(values, i))) continue;
      stretches |= uint64(1) << (place(i) - int(depth.first)) / stretch_length(depth);
      has_any = true;
      has_nan |= math::isnan(select(values, i));
    }
    if (in_any_lane(has_nan)) return worst::nan;
  }
  return in_any_lane(has_any) ? worst::infinity : worst::finite;
}

// Those that decide a warp's sums that are not finite.
template <class Config, class Fused, int Size>
GX_INLINE uint64 stretches_to_redo(const product_arguments<Config, Fused>& all,
                                   const position<Fused>& tile, int warp,
                                   const array<float, Size>& sums) {
  static_assert(Size <= 128);
  const int lane = uint32(thread_index()) % warp_size;
  uint64 upper = 0, lower = 0;  // a bit for each of this thread's columns that is still unexplained
  GX_UNROLL
  for (int i = 0; i < Size; ++i)
    (i / 2 % 2 == 0 ? upper : lower) |= uint64(!math::isfinite(sums[i])) << (i / 4 * 2 + i % 2);
  uint64 stretches = 0;
  bool has_infinity = false;
  bool has_finite_row = false;  // which shows every column that is not finite
  GX_NO_UNROLL
  for (int row = 0; row < 16; ++row) {
    // A row of the operand spoils all of its sums.
    const bool is_own = lane / 4 == row % 8;
    const bool is_spoilt = !in_any_lane(is_own && ((row < 8 ? upper : lower) & 1) == 0);
    const worst found =
        is_spoilt ? inspect(all, tile, 0, tile.row + 16 * warp + row, stretches) : worst::finite;
    has_infinity |= found == worst::infinity;
    has_finite_row |= found == worst::finite;
    if (found == worst::finite || !is_own) continue;
    upper = row < 8 ? 0 : upper;
    lower = row < 8 ? lower : 0;
  }
  GX_NO_UNROLL
  for (int column = 0; column < 2 * Size; ++column) {
    const bool is_unexplained = in_any_lane(
        lane % 4 == column / 2 % 4 && ((upper | lower) >> (column / 8 * 2 + column % 2) & 1) != 0);
    if (!is_unexplained && (has_finite_row || !has_infinity)) continue;
    const worst found = inspect(all, tile, 1, tile.column + column, stretches);
    if (is_unexplained && found == worst::finite) return every_stretch;
    has_infinity |= found == worst::infinity;
  }
  GX_UNROLL
  for (int bit = 1; bit < warp_size; bit *= 2) stretches |= shuffle(stretches, lane ^ bit);
  return has_infinity ? stretches : 0;
}

// `warp` counts the consumers' warps.
template <class Config, class Fused, int Size>
GX_INLINE void redo_unless_finite(const product_arguments<Config, Fused>& all, position<Fused> tile,
                                  int warp, array<float, Size>& sums) {
  array<float, 4> totals{};
  GX_UNROLL
  for (int i = 0; i < Size; ++i) totals[i % 4] += sums[i];
  if (!in_any_lane(!math::isfinite(totals[0] + totals[1] + totals[2] + totals[3]))) return;
  const uint64 stretches = stretches_to_redo(all, tile, warp, sums);
  if (stretches == 0) return;
  const int lane = uint32(thread_index()) % warp_size;
  tile.row += 16 * warp + lane / 4;
  tile.column += lane % 4 * 2;
  multiply_unsplit(all, tile, stretches, sums);
}

}  // namespace gx::detail::device::hopper
