// Turns a scalar function into the loops of loops.hpp.
#pragma once

#include <gx/core/complex_functions.hpp>

#include <utility>

#include "host/loops/loops.hpp"

namespace gx::detail::host {

template <class T>
struct math_type {
  using type = T;
};
template <class T>
struct math_type<std::complex<T>> {
  using type = math::complex<T>;
};
// The type that the scalar functions take.
template <class T>
using math_t = typename math_type<T>::type;

// One library serves old and new processors: a loop that gains from wider vectors and from FMA is
// compiled twice.
#if defined(__x86_64__)
#define GX_WIDE_VECTORS __attribute__((target("avx2,fma")))
inline bool has_wide_vectors() {
  return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
}
#else
#define GX_WIDE_VECTORS
inline bool has_wide_vectors() { return false; }
#endif

template <class Function, class... Operands>
class loop_of {
 public:
  template <bool GainsFromWidth>
  static loop choose() {
    if constexpr (GainsFromWidth) {
      if (has_wide_vectors()) return wide;
    }
    return plain;
  }

 private:
  using result_type = std::invoke_result_t<Function, Operands...>;

  [[gnu::always_inline]] static void over(int count, result_type* result,
                                          const Operands*... operands) {
#pragma omp simd
    for (int i = 0; i < count; ++i) result[i] = Function{}(operands[i]...);
  }
  template <std::size_t... Position>
  [[gnu::always_inline]] static void run(void* result, const void* const* operands, int count,
                                         std::index_sequence<Position...> /*positions*/) {
    over(count, static_cast<result_type*>(result),
         static_cast<const Operands*>(operands[Position])...);
  }

  [[gnu::flatten]] static void plain(void* result, const void* const* operands, int count) {
    run(result, operands, count, std::index_sequence_for<Operands...>{});
  }
  [[gnu::flatten]] GX_WIDE_VECTORS static void wide(void* result, const void* const* operands,
                                                    int count) {
    run(result, operands, count, std::index_sequence_for<Operands...>{});
  }
};

}  // namespace gx::detail::host
