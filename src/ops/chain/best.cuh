// The smallest scores of each row, in place of a second product. The four lanes that share a row
// keep its list between them. Few scores beat the last on the list, and only those cost more than a
// comparison. The epilogue gets each as a complex number: the score, and its column.
//
// Config: as for weights.cuh, and kept, the length of one lane's part of a list.
#pragma once

#include <gx/core/complex_functions.hpp>

#include "ops/chain/weights.cuh"

namespace gx::detail::device {

template <class Config, class Weights, class Fused>
struct selecting_tiles : chained_tiles<Config, Weights, Fused> {
  using base = chained_tiles<Config, Weights, Fused>;
  using base::keys;
  using typename base::key_tile, typename base::scores;
  static constexpr int kept = Config::kept, in_row = keys / 4;

  // In a scrambled order, because in a sorted row every score would be the best so far.
  class key_walk {
   public:
    GX_INLINE key_walk(const fused_arguments<Weights>& all, const position<Weights>& /*first*/)
        : columns_(all.columns()), count_(divide_up(columns_, keys)), left_(count_) {
      for (stride_ = int(0.618F * float(count_)); !is_coprime();) ++stride_;
    }

    GX_INLINE bool has_tile() const { return left_ > 0; }

    GX_INLINE key_tile take() {
      const int first = next_ * keys;
      next_ += stride_ - (next_ + stride_ >= count_ ? count_ : 0);
      --left_;
      return {first, first + keys <= columns_};
    }

   private:
    GX_INLINE bool is_coprime() const {
      int a = count_;
      for (int b = stride_; b != 0;) {
        const int rest = a % b;
        a = b;
        b = rest;
      }
      return a == 1;
    }

    int columns_, count_, left_, stride_, next_ = 0;
  };

  // Integers in the order of the floats, with NaN last.
  static constexpr int infinity_rank = 0x7f800000, last_rank = 0x7fffffff;
  static GX_INLINE int rank_of(float value) {
    const int bits = bit_cast<int>(canonical(value));
    return bits < 0 ? -(bits & last_rank) : bits;
  }
  static GX_INLINE float value_of(int rank) {
    return bit_cast<float>(rank < 0 ? uint32(-rank) | 1U << 31 : rank);
  }

  // An entry is a rank and then a column, so ties go to the lower one.
  struct list {
    static constexpr int64 empty = ~uint64(0) >> 1;
    array<int64, kept> entries;

    GX_INLINE list() {
      GX_UNROLL
      for (int64& each : entries.items) each = empty;
    }

    // A bit for each of this lane's scores that may beat the last entry.
    GX_INLINE uint32 contenders(const array<float, in_row>& values, int first_column) const {
      const int64 last = shuffle(entries[kept - 1], uint32(thread_index()) % warp_size | 3);
      const int limit = int(last >> 32) - int(uint32(first_column) > uint32(last));
      const float bound = value_of(math::minimum(limit, infinity_rank));
      uint32 bits = 0;
      GX_UNROLL
      for (int i = 0; i < in_row; ++i) {
        if (values[i] <= bound) bits |= 1U << i;
      }
      return limit == last_rank ? ~0U >> (32 - in_row) : bits;
    }

    GX_INLINE void insert(int64 entry) {
      const int lane = uint32(thread_index()) % warp_size;
      const int64 earlier = shuffle(entries[kept - 1], (lane - 1) & (warp_size - 1));
      GX_UNROLL
      for (int i = kept - 1; i >= 0; --i) {
        const int64 before = i > 0 ? entries[i - 1] : lane % 4 > 0 ? earlier : entry;
        if (entry < entries[i]) entries[i] = math::maximum(before, entry);
      }
    }

    GX_INLINE void take(const array<float, in_row>& values, int first_column, int columns) {
      const int lane = uint32(thread_index()) % warp_size;
      uint32 waiting = contenders(values, first_column);
      for (uint32 lanes = 0; (lanes = lanes_where(waiting != 0)) != 0;) {
        const int sender = (lane & ~3) + lowest_bit((lanes >> (lane & ~3) & 15) | 8);
        const int own = waiting != 0 ? lowest_bit(waiting) : 0;
        const int column = first_column + own / 2 * 8 + lane % 4 * 2 + own % 2;
        const int64 entry = int64(uint64(rank_of(select(values, own))) << 32 | uint32(column));
        insert(shuffle(waiting != 0 && column < columns ? entry : empty, sender));
        if (lane == sender) waiting &= waiting - 1;
      }
    }
  };

  struct row_state {
    list lists[2];

    template <class Preloaded>
    GX_INLINE void weigh(const fused_arguments<Weights>& all, const typename base::share& where,
                         const Preloaded& preloaded, key_tile tile, const scores& own) {
      const auto values = base::template values_of<true>(all, where, preloaded, own);
      GX_UNROLL
      for (int row = 0; row < 2; ++row) {
        array<float, in_row> of_row;
        GX_UNROLL
        for (int i = 0; i < in_row; ++i) of_row[i] = values[0][i / 2 * 4 + 2 * row + i % 2];
        lists[row].take(of_row, tile.first, all.columns());
      }
    }

    GX_INLINE void finish(const fused_arguments<Fused>& all, position<Fused> first, int warp,
                          const typename base::sums& /*none*/) const {
      const int lane = uint32(thread_index()) % warp_size;
      first.row += 16 * warp + lane / 4;
      GX_NO_UNROLL
      for (int i = 0; i < kept; ++i) {
        first.column = lane % 4 * kept + i;
        array<math::complex<double>, 2> found;
        GX_UNROLL
        for (int row = 0; row < 2; ++row) {
          const int64 entry = select(lists[row].entries, i);
          found[row] = {value_of(int(entry >> 32)), double(uint32(entry))};
        }
        run_patch(all, patch<Fused, 2, 1, 1>{first, 8, 0}, found);
      }
    }
  };
};

}  // namespace gx::detail::device
