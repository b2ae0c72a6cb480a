#include <gx/core/error.hpp>

#include <cstring>
#include <string>

#include "host/loops/exponentials.hpp"
#include "host/loops/loop_template.hpp"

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

// The next two have a rare case that keeps the compiler from vector code, so they first look
// whether a block has it.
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

loop vectorised_loop(operation code) {
  switch (code) {
    case operation::exp: return loop_of<call_vectorised<vectorised::exp>, float>::choose<true>();
    case operation::sigmoid:
      return loop_of<call_vectorised<vectorised::sigmoid>, float>::choose<true>();
    case operation::silu: return loop_of<call_vectorised<vectorised::silu>, float>::choose<true>();
    case operation::tanh: return loop_of<call_vectorised<vectorised::tanh>, float>::choose<true>();
    case operation::pow: return power_loop<float>;
    default: return nullptr;
  }
}

}  // namespace

loop operation_loop(operation code, dtype operand) {
  if (const loop quicker = operand == dtype::float32 ? vectorised_loop(code) : nullptr)
    return quicker;
  if (code == operation::pow && operand == dtype::float64) return power_loop<double>;
  if (code == operation::checked_index) return checking_loop;
#define GX_ROW(name, ...) loop_for<operation::name, call_##name>,
  static constexpr std::array finders{GX_OPERATIONS(GX_ROW)};
#undef GX_ROW
  return finders.at(std::size_t(code))(operand);
}

}  // namespace gx::detail::host
