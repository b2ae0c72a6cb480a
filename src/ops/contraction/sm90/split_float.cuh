// The end of a product of floats that were each split into three bfloat16 pieces.
//
// The operands were scaled up first, so that even subnormals have exact pieces. Whatever else the
// pieces cannot express makes a sum infinite or NaN: an infinity or a NaN among the operands, or an
// overflow of the scaled values. A warp that finds such a sum computes its rows again from the
// floats themselves, by plain FMAs.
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

// `warp` counts the consumers' warps.
template <class Config, class Fused, int Size>
GX_INLINE void redo_unless_finite(const product_arguments<Config, Fused>& all, position<Fused> tile,
                                  int warp, array<float, Size>& sums) {
  array<float, 4> totals{};
  GX_UNROLL
  for (int i = 0; i < Size; ++i) totals[i % 4] += sums[i];
  if (!in_any_lane(!math::isfinite(totals[0] + totals[1] + totals[2] + totals[3]))) return;
  const int lane = uint32(thread_index()) % warp_size;
  tile.row += 16 * warp + lane / 4;
  tile.column += lane % 4 * 2;
  multiply_unsplit(all, tile, sums);
}

}  // namespace gx::detail::device::hopper
