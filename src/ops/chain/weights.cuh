// What the kernels for chained products share (after Dao's FlashAttention). A block takes some rows
// and goes along their keys a tile at a time. Each warp has 16 rows, whose scores, weights and sums
// stay in registers, in the arrangement of the tensor cores' accumulators.
//
// `Weights` is the functor of the values that fusion/plan/weights_form.hpp describes. It returns
// them twice: as they are, and as they are where every mask chooses the scores.
//
// Floats are sums of bfloat16 pieces, of which the products that matter are taken.
//
// Config:
//   rows, keys, columns            of a tile; multiples of 16. No columns without a second product.
//   steps                          of 16 along the scores' depth; 0 if there is no first product
//   score_type, weight_type        that the two products multiply
//   score_pieces, weight_pieces, value_pieces
//   has_exponent, has_factor, is_normalised, has_summand, is_sliced
//   has_fours                      whether the packs of `Weights` are four wide, and not two
//   masks                          has facts(arguments, position, rows, keys), if `has_masks`
#pragma once

#include "ops/chain/bounds.cuh"

namespace gx::detail::device {

template <class Config, class Weights, class Fused>
struct chained_tiles {
  static constexpr int keys = Config::keys, pieces = Config::weight_pieces;
  static constexpr int forms = Weights::output_count / 2;
  static constexpr bool has_scores = Config::steps > 0, has_values = Config::columns > 0;
  // Tensor cores truncate, so long sums of pieces are added up outside them.
  static constexpr bool promotes = pieces > 1;
  using scores = array<float, keys / 2>;
  using sums = array<float, larger<Config::columns / 2, 1>>;
  using packed_weights = array<array<uint32, keys / 4>, pieces>;

  struct functors {
    fused_arguments<Weights> weights;
    fused_arguments<Fused> fused;

    GX_INLINE uint32 row_tiles() const { return divide_up<uint32>(fused.rows(), Config::rows); }
  };

  // The last rows come first, since a causal mask leaves them the most to do.
  template <class Functor>
  static GX_INLINE position<Functor> origin_of(const fused_arguments<Functor>& all, uint32 number) {
    const uint32 down = divide_up<uint32>(all.rows(), Config::rows);
    position<Functor> first{
        {}, typename Functor::index(down - 1 - number % down) * Config::rows, 0};
    if (Functor::rank > 2) first.set_batch(all, number / down);
    return first;
  }

  // Calls function(i, j) for the pairs of pieces that matter, the smallest first.
  template <int Left, int Right = Left, class Function>
  static GX_INLINE void for_each_pair(Function function) {
    GX_UNROLL
    for (int order = Left - 1; order >= 0; --order) {
      GX_UNROLL
      for (int i = 0; i <= order; ++i) {
        if (order - i < Right) function(i, order - i);
      }
    }
  }

  struct key_tile {
    int first;
    bool is_plain;  // whether it is whole, and every mask chooses the scores
  };

  // The tiles of keys that are not masked out, and always at least one. A whole warp takes part,
  // and looks at 32 of them at a time.
  class key_walk {
   public:
    GX_INLINE key_walk(const fused_arguments<Weights>& all, const position<Weights>& first)
        : all_(all), first_(first), end_(all.columns()) {
      if constexpr (Config::is_sliced) {
        const int length = divide_up<uint32>(divide_up<uint32>(end_, keys), all.extents[0]) * keys;
        first_.column = first.batch[0] * length;
        end_ = math::minimum<int>(end_, first_.column + length);
      }
      const int begin = first_.column;
      look_further();
      if (left_ == 0) start_ = begin, left_ = 1, plain_ = 0;
    }

    GX_INLINE bool has_tile() const { return left_ != 0; }

    GX_INLINE key_tile take() {
      const int bit = lowest_bit(left_);
      const key_tile taken{start_ + bit * keys, (plain_ >> bit & 1) != 0};
      left_ &= left_ - 1;
      look_further();
      return taken;
    }

   private:
    GX_INLINE void look_further() {
      for (; left_ == 0 && first_.column < end_; first_.column += warp_size * keys) {
        position<Weights> own = first_;
        own.column += uint32(thread_index()) % warp_size * keys;
        bounds::tile_facts facts{false, true};
        if constexpr (Config::has_masks)
          facts = Config::masks::facts(all_, own, Config::rows, keys);
        start_ = first_.column;
        left_ = lanes_where(own.column < end_ && !facts.is_void);
        plain_ = lanes_where(own.column + keys <= end_ && facts.is_plain);
      }
    }

    const fused_arguments<Weights>& all_;
    position<Weights> first_;
    int end_, start_ = 0;
    uint32 left_ = 0, plain_ = 0;
  };

  // A patch counts along its rows, and an accumulator down its columns in pairs.
  template <int Runs>
  static GX_INLINE int in_patch(int element) {
    return (element / 2 % 2 * Runs + element / 4) * 2 + element % 2;
  }

  // A thread's share of the warp's rows.
  template <int Runs, class Functor>
  static GX_INLINE patch<Functor, 2, Runs, 2> share_of(position<Functor> first, int warp,
                                                       int column) {
    const int lane = uint32(thread_index()) % warp_size;
    first.row += 16 * warp + lane / 4;
    first.column = column + lane % 4 * 2;
    return {first, 8, 8};
  }

  template <class Combine>
  static GX_INLINE float across_row(float own, Combine combine) {
    const int lane = uint32(thread_index()) % warp_size;
    own = combine(own, shuffle(own, lane ^ 1));
    return combine(own, shuffle(own, lane ^ 2));
  }

  using share = patch<Weights, 2, keys / 8, 2>;
  template <int Input>
  static constexpr bool is_in_memory =
      type_at<Input, typename Weights::inputs>::what == finds::element;

  // A load takes a turn of the cache for each of its warp's eight rows, however little it wants of
  // them. So two lanes each load a run of four, and trade a half of it.
  template <int Input, class Operand = type_at<Input, typename Weights::inputs>>
  static constexpr bool comes_in_fours = Config::has_fours&& Operand::along_columns ==
                                             stride::packed&& Operand::along_rows != stride::zero &&
                                         sizeof(typename Operand::type) <= 4;

  template <class T>
  static GX_INLINE array<T, keys / 2> traded(const array<T, keys / 2>& loaded) {
    const int lane = uint32(thread_index()) % warp_size;
    const bool is_odd = lane % 2 != 0;
    using pair = chunk<2 * sizeof(T)>;
    auto pairs = bit_cast<array<pair, keys / 4>>(loaded);
    GX_UNROLL
    for (int i = 0; i < keys / 4; i += 2) {
      const pair first = pairs[i], second = pairs[i + 1];
      const pair theirs = shuffle(is_odd ? pair(first) : pair(second), lane ^ 1);
      pairs[i] = is_odd ? pair(theirs) : pair(first);
      pairs[i + 1] = is_odd ? pair(second) : pair(theirs);
    }
    return bit_cast<array<T, keys / 2>>(pairs);
  }

  // Starts the loads of a thread's share, so that they arrive while its scores are multiplied.
  static GX_INLINE auto preload(const fused_arguments<Weights>& all, const share& where) {
    const auto preload_one = [&](auto input) {
      if constexpr (comes_in_fours<input.value>) {
        patch<Weights, 2, keys / 16, 4> fours{where.first, 8, 16};
        fours.first.column += thread_index() % 2 * 6;
        return load<input.value>(all, fours);
      } else if constexpr (is_in_memory<input.value>) {
        return load<input.value>(all, where);
      } else {
        return tuple<>{};
      }
    };
    return with_indices<Weights::input_count>(
        [&](auto... input) { return tuple_of(preload_one(input)...); });
  }

  template <bool IsPlain, class Preloaded>
  static GX_INLINE array<scores, forms> values_of(const fused_arguments<Weights>& all,
                                                  const share& where, const Preloaded& preloaded,
                                                  const scores& products) {
    scores in_order;
    GX_UNROLL
    for (int i = 0; i < keys / 2; ++i) in_order[in_patch<keys / 8>(i)] = products[i];
    const auto input_of = [&](auto input) {
      if constexpr (comes_in_fours<input.value>) {
        return traded(get<input.value>(preloaded));
      } else if constexpr (is_in_memory<input.value>) {
        return get<input.value>(preloaded);
      } else {
        return load<input.value>(all, where);
      }
    };
    const auto evaluated = with_indices<Weights::input_count>([&](auto... input) {
      if constexpr (has_scores) {
        return evaluate<keys / 2, false>(all, input_of(input)..., in_order);
      } else {
        return evaluate<keys / 2, false>(all, input_of(input)...);
      }
    });
    array<scores, forms> values;
    for_each_index<forms>([&](auto form) {
      const float nothing = form.value == 0 && Config::has_exponent ? math::lowest<float>() : 0;
      GX_UNROLL
      for (int i = 0; i < keys / 2; ++i) {
        const int own = in_patch<keys / 8>(i);
        values[form.value][i] =
            IsPlain || where.columns_to(own) < all.columns() - where.first.column
                ? get<form.value + (IsPlain ? forms : 0)>(evaluated)[own]
                : nothing;
      }
    });
    return values;
  }

  // What a thread keeps of its two rows.
  struct row_state {
    // That the exponents are taken from. If the sum is divided out again it need not be the
    // largest, so it stays until one is well above it, and the sums are seldom rescaled.
    array<float, 2> shift{math::lowest<float>(), math::lowest<float>()};
    array<float, 2> total{}, rescaling{1, 1};

    GX_INLINE void exponentiate(scores& exponents) {
      constexpr float to_base_2 = 1.44269504F, slack = Config::is_normalised ? 5 : 0;
      array<float, 2> base;
      GX_UNROLL
      for (int row = 0; row < 2; ++row) {
        array<float, 2> top{exponents[2 * row], exponents[2 * row + 1]};
        GX_UNROLL
        for (int i = 4; i < keys / 2; ++i) {
          if (i / 2 % 2 == row) top[i % 2] = math::maximum(top[i % 2], exponents[i]);
        }
        const float largest = across_row(math::maximum(top[0], top[1]),
                                         [](float a, float b) { return math::maximum(a, b); });
        const float old = shift[row];
        if (!(largest <= old + slack)) shift[row] = largest;
        base[row] = shift[row] == math::lowest<float>() ? 0 : shift[row];
        rescaling[row] = shift[row] == old ? 1 : math::quick_exp2((old - base[row]) * to_base_2);
      }
      // One FMA subtracts and scales, unless that would round too coarsely.
      if (promotes || in_any_lane(math::abs(base[0]) + math::abs(base[1]) > 512)) {
        GX_UNROLL
        for (int i = 0; i < keys / 2; ++i) exponents[i] -= base[i / 2 % 2];
        base = {};
      }
      GX_UNROLL
      for (int i = 0; i < keys / 2; ++i)
        exponents[i] =
            math::quick_exp2(math::fma(exponents[i], to_base_2, base[i / 2 % 2] * -to_base_2));
    }

    // Turns a tile's scores into its weights.
    template <class Preloaded>
    GX_INLINE void weigh(const fused_arguments<Weights>& all, const share& where,
                         const Preloaded& preloaded, key_tile tile, scores& own) {
      array<scores, forms> values = tile.is_plain ? values_of<true>(all, where, preloaded, own)
                                                  : values_of<false>(all, where, preloaded, own);
      if constexpr (Config::has_exponent) exponentiate(values[0]);
      const auto power_times = [&](bool is_present, int form, int i) {
        if (!is_present) return values[0][i];
        return Config::has_exponent ? values[0][i] * values[form][i] : values[form][i];
      };
      array<float, 4> added{total[0] * rescaling[0], 0, total[1] * rescaling[1], 0};
      GX_UNROLL
      for (int i = 0; i < keys / 2; ++i) {
        if (Config::is_normalised) added[i % 4] += power_times(Config::has_summand, forms - 1, i);
        own[i] = power_times(Config::has_factor, smaller<Config::has_exponent, forms - 1>, i);
      }
      total = {added[0] + added[1], added[2] + added[3]};
    }

    // Brings the sums of the earlier tiles to the latest shift.
    GX_INLINE void rescale(sums& earlier) const {
      if (Config::has_exponent && in_any_lane(rescaling[0] != 1 || rescaling[1] != 1)) {
        GX_UNROLL
        for (int i = 0; i < Config::columns / 2; ++i) earlier[i] *= rescaling[i / 2 % 2];
      }
    }

    // Runs the epilogue.
    GX_INLINE void finish(const fused_arguments<Fused>& all, const position<Fused>& first, int warp,
                          const sums& whole) const {
      array<float, 2> scale{1, 1};
      GX_UNROLL
      for (int row = 0; row < 2; ++row) {
        if (Config::is_normalised)
          scale[row] = across_row(total[row], [](float a, float b) { return a + b; });
        if (Config::has_exponent && !Config::is_sliced && !math::isfinite(shift[row]))
          scale[row] = math::not_a_number<float>();
      }
      // A softmax's sum is never far from 1, but the reciprocal of another might overflow.
      constexpr bool inverts = Config::has_exponent && !Config::has_summand;
      GX_UNROLL
      for (int column = 0; column < Config::columns; column += 16) {
        array<float, 8> part, shifts, totals;
        GX_UNROLL
        for (int i = 0; i < 8; ++i) {
          const float sum = whole[column / 2 + i], divisor = scale[i / 2 % 2];
          part[in_patch<2>(i)] = Config::is_sliced ? sum
                                 : inverts         ? sum * (1 / divisor)
                                                   : sum / divisor;
          shifts[in_patch<2>(i)] = shift[i / 2 % 2];
          totals[in_patch<2>(i)] = divisor;
        }
        const auto where = share_of<2>(first, warp, column);
        if constexpr (Config::is_sliced) {
          store<0>(all, where, part);
          store<1>(all, where, shifts);
          store<2>(all, where, totals);
        } else {
          run_patch(all, where, part);
        }
      }
    }
  };

  // As the left operand of the second product. Each piece is what the earlier ones leave, rounded.
  static GX_INLINE packed_weights pack(const scores& weights) {
    packed_weights packed;
    GX_UNROLL
    for (int i = 0; i < keys / 4; ++i) {
      float low = weights[2 * i], high = weights[2 * i + 1];
      GX_UNROLL
      for (int piece = 0; piece < pieces; ++piece) {
        const uint32 pair = packed[piece][i] = round_pair<typename Config::weight_type>(low, high);
        low -= bit_cast<float>(pair << 16);
        high -= bit_cast<float>(pair & 0xffff0000U);
      }
    }
    return packed;
  }
};

}  // namespace gx::detail::device
