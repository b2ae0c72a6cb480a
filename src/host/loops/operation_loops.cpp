#include <gx/core/error.hpp>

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
    constexpr bool is_inline = properties.cost < 15 && kind_of(type) == number_kind::real;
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

loop vectorised_loop(operation code) {
  switch (code) {
    case operation::exp: return loop_of<call_vectorised<vectorised::exp>, float>::choose<true>();
    case operation::sigmoid:
      return loop_of<call_vectorised<vectorised::sigmoid>, float>::choose<true>();
    case operation::silu: return loop_of<call_vectorised<vectorised::silu>, float>::choose<true>();
    case operation::tanh: return loop_of<call_vectorised<vectorised::tanh>, float>::choose<true>();
    default: return nullptr;
  }
}

}  // namespace

loop operation_loop(operation code, dtype operand) {
  if (const loop quicker = operand == dtype::float32 ? vectorised_loop(code) : nullptr)
    return quicker;
#define GX_ROW(name, ...) loop_for<operation::name, call_##name>,
  static constexpr std::array finders{GX_OPERATIONS(GX_ROW)};
#undef GX_ROW
  return finders.at(std::size_t(code))(operand);
}

}  // namespace gx::detail::host
