#include <gx/core/error.hpp>

#include <bit>
#include <cstring>
#include <string>

#include "host/loops/exponentials.hpp"
#include "host/loops/loop_template.hpp"
#include "host/loops/usual_cases.hpp"
#include "host/loops/usual_doubles.hpp"

namespace gx::detail::host {
namespace {

template <operation Code, class Function>
loop loop_for(dtype operand) {
  return visit_dtype(operand, []<class Element>(std::type_identity<Element>) -> loop {
    using T = math_t<Element>;
    constexpr dtype type = dtype_of<Element>;
    constexpr operation_properties properties = properties_of(Code);
    // The dearer functions are calls into the C library, which chooses its own instructions.
    constexpr bool is_inline =
        properties.cost < 15 && (kind_of(type) == number_kind::real || type == dtype::int64);
    if constexpr (compute_type(type) != type || operand_type(Code, type) != type ||
                  !accepts(Code, type)) {
      throw argument_error(std::string(properties_of(Code).name) + " does not take " +
                           std::string(name_of(type)));
    } else if constexpr (properties.arity == 1) {
      return loop_of<Function, T>::template choose<is_inline>();
    } else if constexpr (properties.arity == 2) {
      return loop_of<Function, T, T>::template choose<is_inline>();
    } else {
      return loop_of<Function, std::conditional_t<is_condition(Code, 0), bool, T>, T,
                     T>::template choose<is_inline>();
    }
  });
}

#define GX_ROW(name, ...)                                                       \
  struct call_##name {                                                          \
    auto operator()(auto... operands) const { return math::name(operands...); } \
  };
GX_OPERATIONS(GX_ROW)
#undef GX_ROW

template <float (*Function)(float)>
struct call_vectorised {
  float operator()(float x) const { return Function(x); }
};

// The compiler would give this a branch, which random data mispredicts.
struct select_bits {
  template <class Word>
  Word operator()(std::uint8_t condition, Word a, Word b) const {
    return Word(b ^ ((a ^ b) & -Word(condition != 0)));
  }
};

template <class Word>
loop selecting_loop() {
  return loop_of<select_bits, std::uint8_t, Word, Word>::template choose<true>();
}

// The next three have a rare case that keeps the compiler from vector code, so they first look
// whether a block has it.
template <class Function>
void usual_loop(void* result, const void* const* operands, int count) {
  using T = typename Function::operand;
  struct any_case {
    auto operator()(T x) const { return Function::is_usual(x) ? Function{}(x) : Function::rare(x); }
  };
  int usual = 0;
#pragma omp simd reduction(+ : usual)
  for (int i = 0; i < count; ++i)
    usual += int(Function::is_usual(static_cast<const T*>(operands[0])[i]));
  (usual == count ? loop_of<Function, T>::template choose<true>()
                  : loop_of<any_case, T>::template choose<true>())(result, operands, count);
}

template <class T>
void power_loop(void* result, const void* const* operands, int count) {
  const auto* const bases = static_cast<const T*>(operands[0]);
  const auto* const exponents = static_cast<const T*>(operands[1]);
  const T first = exponents[0];
  if ((first != 2 && first != 3) ||
      std::memcmp(exponents, exponents + 1, (count - 1) * sizeof(T)) != 0)
    return loop_for<operation::pow, call_pow>(dtype_of<T>)(result, operands, count);
#pragma omp simd
  for (int i = 0; i < count; ++i)
    static_cast<T*>(result)[i] = bases[i] * bases[i] * (first == 3 ? bases[i] : 1);
}

void checking_loop(void* result, const void* const* operands, int count) {
  const auto* const indices = static_cast<const std::uint64_t*>(operands[0]);
  const auto* const extents = static_cast<const std::uint64_t*>(operands[1]);
  std::uint64_t signs = 0;
#pragma omp simd reduction(| : signs)
  for (int i = 0; i < count; ++i) signs |= indices[i] | (extents[i] - 1 - indices[i]);
  if (std::int64_t(signs) < 0)
    return loop_for<operation::checked_index, call_checked_index>(dtype::int64)(result, operands,
                                                                                count);
  std::memmove(result, indices, count * sizeof *indices);
}

loop float_loop(operation code) {
  switch (code) {
    case operation::exp: return loop_of<call_vectorised<vectorised::exp>, float>::choose<true>();
    case operation::sigmoid:
      return loop_of<call_vectorised<vectorised::sigmoid>, float>::choose<true>();
    case operation::silu: return loop_of<call_vectorised<vectorised::silu>, float>::choose<true>();
    case operation::tanh: return loop_of<call_vectorised<vectorised::tanh>, float>::choose<true>();
    case operation::sin: return usual_loop<vectorised::sine<false>>;
    case operation::cos: return usual_loop<vectorised::sine<true>>;
    case operation::log: return usual_loop<vectorised::logarithm>;
    case operation::log1p: return usual_loop<vectorised::log_of_one_plus<float>>;
    case operation::pow: return power_loop<float>;
    default: return nullptr;
  }
}

loop double_loop(operation code) {
  switch (code) {
    case operation::exp: return usual_loop<vectorised::double_exp>;
    case operation::sigmoid: return usual_loop<vectorised::double_sigmoid<false>>;
    case operation::silu: return usual_loop<vectorised::double_sigmoid<true>>;
    case operation::tanh: return usual_loop<vectorised::double_tanh>;
    case operation::sin: return usual_loop<vectorised::double_sine<false>>;
    case operation::cos: return usual_loop<vectorised::double_sine<true>>;
    case operation::log: return usual_loop<vectorised::double_log>;
    case operation::log1p: return usual_loop<vectorised::log_of_one_plus<double>>;
    case operation::pow: return power_loop<double>;
    default: return nullptr;
  }
}

}  // namespace

loop operation_loop(operation code, dtype operand) {
  if (const loop quicker = operand == dtype::float32   ? float_loop(code)
                           : operand == dtype::float64 ? double_loop(code)
                                                       : nullptr)
    return quicker;
  if (code == operation::abs && is_complex(operand)) {
    return operand == dtype::complex64 ? usual_loop<vectorised::modulus<float>>
                                       : usual_loop<vectorised::modulus<double>>;
  }
  if (code == operation::random_bits)
    return loop_of<call_random_bits, std::int64_t, std::int64_t, std::int64_t>::choose<true>();
  if (code == operation::where && size_of(operand) <= 8) {
    return std::array{
        selecting_loop<std::uint8_t>, selecting_loop<std::uint16_t>, selecting_loop<std::uint32_t>,
        selecting_loop<std::uint64_t>}[std::countr_zero(unsigned(size_of(operand)))]();
  }
  if (code == operation::checked_index) return checking_loop;
#define GX_ROW(name, ...) loop_for<operation::name, call_##name>,
  static constexpr std::array finders{GX_OPERATIONS(GX_ROW)};
#undef GX_ROW
  return finders.at(std::size_t(code))(operand);
}

}  // namespace gx::detail::host
