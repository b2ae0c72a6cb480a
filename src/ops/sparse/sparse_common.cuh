// What the kernels for sparse products share. core/sparse_schedule.hpp explains pieces and tiles.
//
// Config:
//   value, index, sum     the types of the matrix's elements, of its indices, and of the product
//   block, piece_entries, threads, state_bytes
//   is_transposed         whether the blocks are found through `order`, and read by columns
//   is_conjugated, has_pieces
//   is_vector             whether the dense operand is one contiguous column
#pragma once

#include "ops/reduce/reducing.cuh"

namespace gx::detail::device {

template <class Config>
struct sparse_arguments {
  using I = typename Config::index;
  using T = typename Config::sum;

  const I *offsets, *columns, *order;
  const typename Config::value* blocks;
  const I* schedule;  // the tiles or the pieces
  T* piece_sums;      // for each stretch of entries: a block's rows by the dense operand's columns
  operand_argument<2> dense;
  int64 dense_columns;
  int64 tasks;   // one warp's work each
  int64 rounds;  // the tasks that each warp takes in turn

  GX_INLINE const typename Config::value* block_at(int64 entry) const {
    return blocks +
           int64(Config::is_transposed ? order[entry] : entry) * (Config::block * Config::block);
  }
  GX_INLINE const T* dense_at(int64 row, int64 column) const {
    const auto* const origin = static_cast<const T*>(dense.origin);
    return origin + (Config::is_vector ? row : row * dense.strides[0] + column * dense.strides[1]);
  }
  static GX_INLINE T factor(typename Config::value stored) {
    return math::cast<T>(Config::is_conjugated ? math::conj(stored) : stored);
  }

  // A block's warps take neighbouring tasks, so that they share what they read of the dense
  // operand.
  GX_INLINE int64 task_of(int round) const {
    constexpr int warps = Config::threads / warp_size;
    return (block_index() * rounds + round) * warps + uint32(thread_index()) / warp_size;
  }

  // One team member's share of the pieces between a row's first entry and its rest.
  GX_INLINE T sum_of_pieces(I first, I rest, int64 within, int member, int team) const {
    T total{};
    if constexpr (Config::has_pieces) {
      const int64 stride = Config::block * dense_columns;
      const T* const sums = piece_sums + first / Config::piece_entries * stride + within;
      GX_UNROLL_BY(4)
      for (I piece = member; piece < (rest - first) / Config::piece_entries; piece += team)
        total = math::add(total, sums[piece * stride]);
    }
    return total;
  }
};

// Takes the elements of the product, one from a thread at a time, through the step's program.
template <class Config, class Fused>
class sparse_epilogue {
  using element = patch<Fused, 1, 1, 1>;
  static constexpr bool reduces = Fused::reduction_count > 0;

 public:
  static constexpr int shared_bytes = Config::threads / warp_size * Config::state_bytes;

  struct arguments {
    fused_arguments<Fused> fused;
    partial_states<Fused> partials;
  };

  GX_INLINE explicit sparse_epilogue(const arguments& all) : all_(all) {}

  // Loads the other inputs, which then arrive while `sum` runs. All lanes of a warp call this, but
  // only those that own their element have a true sum.
  template <class Sum>
  GX_INLINE void apply(typename Fused::index row, typename Fused::index column, bool is_owner,
                       Sum sum) {
    const element where{{{}, is_owner ? row : all_.fused.rows(), column}};
    const auto held = with_indices<Fused::input_count>(
        [&](auto... input) { return tuple_of(load<input.value>(all_.fused, where)...); });
    const everywhere<typename Config::sum> product{sum()};
    if (!is_owner) return;
    with_indices<Fused::input_count>([&](auto... input) {
      if constexpr (reduces) {
        const auto evaluated =
            evaluate<1>(all_.fused, no_results<Fused>(), get<input.value>(held)..., product);
        fold<1>(all_.fused, where, evaluated, &states_, [](int /*element*/) { return 0; });
        store_outputs<false>(all_.fused, where, evaluated);
      } else {
        store_outputs<false>(all_.fused, where,
                             evaluate<1>(all_.fused, get<input.value>(held)..., product));
      }
    });
  }

  // The whole block calls this.
  GX_INLINE void finish() {
    if constexpr (reduces) {
      static_assert(sizeof(states_) <= Config::state_bytes);
      combine_team<Fused, Config::threads>(states_);
      if (thread_index() == 0) all_.partials.states[block_index()] = states_;
    }
  }

 private:
  const arguments& all_;
  states_of<Fused> states_ = empty_states<Fused>();
};

}  // namespace gx::detail::device
