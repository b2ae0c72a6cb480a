// The end of a product of floats that were each split into three bfloat16 pieces.
//
// The operands were scaled up first, so that even subnormals have exact pieces. Whatever else the
// pieces cannot express makes a sum infinite or NaN: an infinity or a NaN among the operands, or an
// overflow of the scaled values. A warp that finds such a sum computes it again from the floats
// themselves, by plain FMAs. If the operands account for it, only the stretches of the depth that
// hold their infinities and NaN can matter, and if those are all NaN, the sum is right already.
//
// Every float product compiles this and few run it, so it is written for little code.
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
    for (int i = 0; i < count; ++i) {
      if (stretches != every_stretch && math::isfinite(sums[i])) own[i] = sums[i];
    }
    // The parts take turns at the front of the sums, so only `count` of those need a test.
    GX_UNROLL
    for (int i = 0; i < Size; ++i) sums[i] = i < Size - count ? sums[i + count] : own[i % count];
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
      const float value = select(values, i);
      if (math::isfinite(value)) continue;
      stretches |= uint64(1) << (place(i) - int(depth.first)) / stretch_length(depth);
      has_any = true;
      has_nan |= math::isnan(value);
    }
    if (in_any_lane(has_nan)) return worst::nan;
  }
  return in_any_lane(has_any) ? worst::infinity : worst::finite;
}

// The sums of a warp that are not finite, until a row of the operand accounts for them.
template <int Size>
class unexplained_sums {
  static_assert(Size <= 64);

 public:
  GX_INLINE explicit unexplained_sums(const array<float, Size>& sums) {
    GX_UNROLL
    for (int i = 0; i < Size; ++i)
      (i / 2 % 2 == 0 ? upper_ : lower_) |= uint32(!math::isfinite(sums[i])) << (i / 4 * 2 + i % 2);
  }

  // A row of the operand spoils all of its sums, so each lane's first one is enough to look at.
  GX_INLINE bool may_fill_row(int row) const {
    return !in_any_lane(lane_ / 4 == row % 8 && ((row < 8 ? upper_ : lower_) & 1) == 0);
  }
  GX_INLINE bool has_any_in_column(int column) const {
    return in_any_lane(lane_ % 4 == column / 2 % 4 &&
                       ((upper_ | lower_) >> (column / 8 * 2 + column % 2) & 1) != 0);
  }
  GX_INLINE bool has_any() const { return in_any_lane((upper_ | lower_) != 0); }
  GX_INLINE void explain_row(int row) {
    if (row == lane_ / 4) upper_ = 0;
    if (row == lane_ / 4 + 8) lower_ = 0;
  }

 private:
  int lane_ = uint32(thread_index()) % warp_size;
  uint32 upper_ = 0, lower_ = 0;  // a bit for each of this thread's columns
};

// Those that decide a warp's sums that are not finite. One loop takes its rows, then its columns.
template <class Config, class Fused, int Size>
GX_INLINE uint64 stretches_to_redo(const product_arguments<Config, Fused>& all,
                                   const position<Fused>& tile, int warp,
                                   const array<float, Size>& sums) {
  unexplained_sums<Size> unexplained(sums);
  uint64 stretches = 0;
  bool has_infinity = false;
  bool has_finite_row = false;  // which shows every column that is not finite
  GX_NO_UNROLL
  for (int line = 0; line < 16 + 2 * Size; ++line) {
    const bool is_row = line < 16;
    const bool may_be_hidden = !is_row && has_infinity && !has_finite_row;
    if (line == 16 && !may_be_hidden && !unexplained.has_any()) break;
    const int outer = is_row ? tile.row + 16 * warp + line : tile.column + line - 16;
    const bool is_suspect =
        is_row ? unexplained.may_fill_row(line) : unexplained.has_any_in_column(line - 16);
    const worst found = is_suspect || may_be_hidden
                            ? inspect(all, tile, is_row ? 0 : 1, outer, stretches)
                            : worst::finite;
    has_infinity |= found == worst::infinity;
    if (is_row) {
      has_finite_row |= found == worst::finite;
      if (found != worst::finite) unexplained.explain_row(line);
    } else if (is_suspect && found == worst::finite) {
      return every_stretch;
    }
  }
  const int lane = uint32(thread_index()) % warp_size;
  GX_NO_UNROLL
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
