// Forward substitution with a lower triangle in shared memory, by teams of lanes.
//
// Config: element, order, team, threads, unrolled, depth_is_inner (whether the rows are
// contiguous), is_conjugated, has_unit_diagonal.
#pragma once

#include "ops/device/fused.cuh"

namespace gx::detail::device {

struct solve_arguments {
  operand_argument<2> matrix;
  operand_argument<2> unknowns;  // which hold the right side at first
  int64 rows, columns;
  int64 bandwidth;  // how many elements left of the diagonal can be other than zero
};

template <class Config>
class shared_triangle {
  using T = typename Config::element;
  static constexpr int order = Config::order;

 public:
  // A team has one column of unknowns, and its member m the rows m, m + team, and so on.
  static constexpr int team = Config::team;
  using share = array<T, order / team>;
  // The columns, packed, and then the reciprocals of the diagonal.
  static constexpr int size = order * (order + 1) / 2 + order;

  // Zero outside the band and the matrix, and for a unit diagonal.
  static GX_INLINE T element(const solve_arguments& all, int64 row, int64 column) {
    const int64 distance = row - column;
    if (row >= all.rows || distance < int(Config::has_unit_diagonal) || distance > all.bandwidth)
      return T{};
    const T value = static_cast<const T*>(
        all.matrix.origin)[row * all.matrix.strides[0] + column * all.matrix.strides[1]];
    return Config::is_conjugated ? math::conj(value) : value;
  }

  // The whole block loads the triangle whose first row is `first`.
  GX_INLINE shared_triangle(const solve_arguments& all, int64 first)
      : memory_(reinterpret_cast<T*>(shared_memory())),
        rows_(math::minimum<int64>(all.rows - first, order)) {
    constexpr int in_flight = 16;
    const int thread = thread_index();
    GX_NO_UNROLL
    for (int start = 0; start < order * order; start += in_flight * Config::threads) {
      const auto row = [&](int i) {
        const uint32 number = start + i * Config::threads + thread;
        return Config::depth_is_inner ? number / order : number % order;
      };
      const auto column = [&](int i) {
        const uint32 number = start + i * Config::threads + thread;
        return Config::depth_is_inner ? number % order : number / order;
      };
      array<T, in_flight> held;
      GX_UNROLL
      for (int i = 0; i < in_flight; ++i) held[i] = element(all, first + row(i), first + column(i));
      GX_UNROLL
      for (int i = 0; i < in_flight; ++i) {
        if (row(i) >= column(i)) column_at(column(i))[row(i)] = held[i];
      }
    }
    synchronize_block();
    if (!Config::has_unit_diagonal && thread < order)
      reciprocals()[thread] = math::divide(math::cast<T>(1), column_at(thread)[thread]);
    synchronize_block();
  }

  // A division takes several times as long as a corrected product with the reciprocal, and each row
  // waits for the one before. The product goes wrong only where a reciprocal or a result is not
  // finite, and then all is done again with divisions.
  GX_INLINE void solve(share& x) const {
    const share right_side = x;
    substitute<false>(x);
    if constexpr (!Config::has_unit_diagonal) {
      bool is_finite = true;
      GX_UNROLL
      for (const T& unknown : x.items) is_finite &= math::isfinite(unknown);
      if (!in_any_lane(!is_finite)) return;
      x = right_side;
      substitute<true>(x);
    }
  }

 private:
  // Indexed by row, from the diagonal on.
  GX_INLINE T* column_at(int column) const {
    return memory_ + column * (2 * order - column - 1) / 2;
  }
  GX_INLINE T* reciprocals() const { return memory_ + (size - order); }

  template <bool Divides>
  static GX_INLINE T quotient(T value, T pivot, T reciprocal) {
    if constexpr (Config::has_unit_diagonal) {
      return value;
    } else if constexpr (Divides) {
      return math::divide(value, pivot);
    } else {
      const T rough = math::mul(value, reciprocal);
      return math::fma(math::fma(math::negate(pivot), rough, value), reciprocal, rough);
    }
  }

  template <bool Divides>
  GX_INLINE void substitute(share& x) const {
    constexpr int unrolled = Divides ? 1 : Config::unrolled;
    const int lane = uint32(thread_index()) % warp_size;
    const int member = lane % team;
    for_each_index<order / team>([&](auto group) {
      const int count = math::minimum(rows_ - group.value * team, team);
      T& own = x[group.value];
      GX_UNROLL_BY(unrolled)
      for (int owner = 0; owner < count; ++owner) {
        const int k = group.value * team + owner;
        const T* const column = column_at(k);
        const T known =
            quotient<Divides>(shuffle(own, lane - member + owner), column[k], reciprocals()[k]);
        const auto rest = [&](int i) {
          return math::fma(math::negate(column[i * team + member]), known, x[i]);
        };
        const T updated = rest(group.value);
        own = member > owner ? updated : member == owner ? known : own;
        GX_UNROLL
        for (int i = group.value + 1; i < order / team; ++i) x[i] = rest(i);
      }
    });
  }

  T* memory_;
  int rows_;
};

}  // namespace gx::detail::device
