// What each reduction carries along, for the device and the host alike. A reducer lifts an element
// to a state, combines two states in any grouping, and finishes a state into the result.
#pragma once

#include <gx/core/scalar_functions.hpp>

namespace gx::detail::math {

// Above every number, or for an integer the highest.
template <class T>
GX_FUNCTION T highest() {
  if constexpr (is_real<T>) {
    return T(bit_cast<float>(0x7f800000U));
  } else if constexpr (lacks_sign<T>) {
    return T(-1);
  } else {
    return T(~uint64(0) >> (65 - 8 * sizeof(T)));
  }
}

template <class T>
GX_FUNCTION T lowest() {
  if constexpr (lacks_sign<T>) {
    return T(0);
  } else {
    return T(-highest<T>() - T(!is_real<T>));
  }
}

template <class T>
struct plain_reducer {
  using state = T;
  static GX_FUNCTION T lift(T x) { return x; }
  static GX_FUNCTION T finish(T x) { return x; }
};

template <class T>
struct sum_reducer : plain_reducer<T> {
  static GX_FUNCTION T identity() { return T{}; }
  static GX_FUNCTION T combine(T a, T b) { return add(a, b); }
};

template <class T>
struct prod_reducer : plain_reducer<T> {
  static GX_FUNCTION T identity() { return cast<T>(1); }
  static GX_FUNCTION T combine(T a, T b) { return mul(a, b); }
};

template <class T>
struct min_reducer : plain_reducer<T> {
  static GX_FUNCTION T identity() { return highest<T>(); }
  static GX_FUNCTION T combine(T a, T b) { return minimum(a, b); }
};

template <class T>
struct max_reducer : plain_reducer<T> {
  static GX_FUNCTION T identity() { return lowest<T>(); }
  static GX_FUNCTION T combine(T a, T b) { return maximum(a, b); }
};

// Composes the maps y -> a y + b, each held as the complex number a + i b. The order matters, so
// only scans take it.
template <class Map>
struct recurrence_reducer : plain_reducer<Map> {
  static GX_FUNCTION Map identity() { return {1, 0}; }
  static GX_FUNCTION Map combine(Map first, Map then) {
    // A product of factors may overflow, and must then leave a zero alone.
    return {first.real == 0 ? first.real : first.real * then.real,
            first.imag == 0 ? then.imag : fma(then.real, first.imag, then.imag)};
  }
};

// The same bits whichever of the two comes first: +0 is above -0, and there is one NaN.
template <bool Largest, class T>
GX_FUNCTION T extreme_of(T a, T b) {
  if constexpr (is_real<T>) {
    if (isnan(a) || isnan(b)) return not_a_number<T>();
    if (a == b) return signbit(a) == Largest ? b : a;
  }
  return (a < b) == Largest ? b : a;
}

// NaN wins, and a tie goes to the first index.
template <class T, class Index, bool Largest>
struct position_reducer {
  struct state {
    T value;
    Index index;
  };

  static GX_FUNCTION state identity() {
    return {Largest ? lowest<T>() : highest<T>(), highest<Index>()};
  }
  static GX_FUNCTION state lift(T x, Index index) { return {x, index}; }
  static GX_FUNCTION state combine(state a, state b) {
    // Without short cuts, so that this compiles to predicates instead of branches.
    const int b_is_first = b.index < a.index;
    const int better = int(Largest ? b.value > a.value : b.value < a.value) |
                       (int(b.value == a.value) & b_is_first);
    const int by_nan = int(isnan(b.value)) & (int(!isnan(a.value)) | b_is_first);
    return (better | by_nan) != 0 ? b : a;
  }
  static GX_FUNCTION Index finish(state best) { return best.index; }
};

template <class T, class Index>
using argmin_reducer = position_reducer<T, Index, false>;
template <class T, class Index>
using argmax_reducer = position_reducer<T, Index, true>;

// The sum of squared deviations from the mean, in one pass and without cancellation (Chan, Golub
// and LeVeque). The mean is kept halved, so that the distance between two cannot overflow.
template <class T>
struct deviations_reducer {
  struct state {
    T count, half_mean, squares;
  };

  static GX_FUNCTION state identity() { return {0, 0, 0}; }
  static GX_FUNCTION state lift(T x) { return {1, x / 2, 0}; }
  static GX_FUNCTION state combine(state a, state b) {
    const T count = a.count + b.count;
    const T shift = b.half_mean - a.half_mean;
    const T moved = shift * weight(b.count, maximum(count, T(1)));
    return {count, a.half_mean + moved, fma(moved * (4 * a.count), shift, a.squares + b.squares)};
  }
  // NaN if the mean is infinite, whichever element came last.
  static GX_FUNCTION T finish(state all) { return all.squares + 0 * all.half_mean; }

  // Counts are in the range where the GPU's short division errs by 2 ulp at most. A weight of 1
  // must be exact, though: it copies a mean into an empty state.
  static GX_FUNCTION T weight(T part, T whole) {
#if GX_CUDA_ARCH
    if constexpr (is_same<T, float>) {
      float quotient;
      asm("div.approx.ftz.f32 %0, %1, %2;" : "=f"(quotient) : "f"(part), "f"(whole));
      return part == whole ? 1 : quotient;
    }
#endif
    return part / whole;
  }
};

// The Euclidean norm by Blue's method: very small and very large elements are squared at scales
// of their own, with room for sums of 2^50 terms.
template <class T>
struct norm_reducer {
  struct state {
    T small, medium, large;
  };

  static constexpr bool is_float = is_same<T, float>;
  static constexpr T small_limit = T(is_float ? 0x1p-55 : 0x1p-500);
  static constexpr T large_limit = T(is_float ? 0x1p36 : 0x1p480);
  static constexpr T scale = T(is_float ? 0x1p91 : 0x1p600);

  static GX_FUNCTION state identity() { return {0, 0, 0}; }
  static GX_FUNCTION state lift(T x) {
    const bool is_small = abs(x) < small_limit;
    const bool is_large = abs(x) > large_limit;
    const T squared = square(x * (is_small ? scale : is_large ? 1 / scale : 1));
    return {is_small ? squared : 0, is_small || is_large ? 0 : squared, is_large ? squared : 0};
  }
  static GX_FUNCTION state combine(state a, state b) {
    return {a.small + b.small, a.medium + b.medium, a.large + b.large};
  }
  static GX_FUNCTION T finish(state all) {
    if (all.small == 0 && all.large == 0) return sqrt(all.medium);
    const T lower = hypot(sqrt(all.small) / scale, sqrt(all.medium));
    return isnan(lower) ? lower : hypot(lower, sqrt(all.large) * scale);
  }
};

// The sum of exp(x - max(x)), in one pass: the sum is rescaled whenever the maximum rises.
template <class T>
struct exponentials_reducer {
  struct state {
    T largest, sum;
  };

  static GX_FUNCTION state identity() { return {lowest<T>(), 0}; }
  static GX_FUNCTION state lift(T x) { return {x, 1}; }
  static GX_FUNCTION state combine(state a, state b) {
    // Equal infinities are no distance apart.
    const T factor = decay(a.largest == b.largest ? T(0) : abs(a.largest - b.largest));
    const bool rises = b.largest > a.largest;
    return {rises ? b.largest : a.largest,
            fma(rises ? a.sum : b.sum, factor, rises ? b.sum : a.sum)};
  }
  static GX_FUNCTION T finish(state all) { return all.sum; }

  // exp(-distance). Rounding the exponent matters only where the factor is too small to.
  static GX_FUNCTION T decay(T distance) {
    if constexpr (is_same<T, float>) {
      return quick_exp2(distance * -1.44269504F);
    } else {
      return GX_MATH_LIBRARY::exp(-distance);  // which takes a little less arithmetic than gx's
    }
  }
};

// The same as a softmax divides by it: a row whose maximum is infinite has no distribution.
template <class T>
struct normaliser_reducer : exponentials_reducer<T> {
  static GX_FUNCTION T finish(typename exponentials_reducer<T>::state all) {
    return isfinite(all.largest) ? all.sum : not_a_number<T>();
  }
};

}  // namespace gx::detail::math
