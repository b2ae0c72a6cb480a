// The element types as run-time values, and the rules that combine them.
#pragma once

#include <gx/core/small_floats.hpp>

#include <array>
#include <complex>
#include <cstdint>
#include <string_view>
#include <type_traits>

// name, C++ type, kind, name in messages
#define GX_ELEMENT_TYPES(X)                                    \
  X(boolean, bool, boolean, "bool")                            \
  X(int8, std::int8_t, integer, "int8")                        \
  X(uint8, std::uint8_t, integer, "uint8")                     \
  X(int16, std::int16_t, integer, "int16")                     \
  X(uint16, std::uint16_t, integer, "uint16")                  \
  X(int32, std::int32_t, integer, "int32")                     \
  X(uint32, std::uint32_t, integer, "uint32")                  \
  X(int64, std::int64_t, integer, "int64")                     \
  X(uint64, std::uint64_t, integer, "uint64")                  \
  X(fp8_e4m3, gx::fp8_e4m3, real, "fp8_e4m3")                  \
  X(fp8_e5m2, gx::fp8_e5m2, real, "fp8_e5m2")                  \
  X(float16, gx::float16, real, "float16")                     \
  X(bfloat16, gx::bfloat16, real, "bfloat16")                  \
  X(float32, float, real, "float")                             \
  X(float64, double, real, "double")                           \
  X(complex64, std::complex<float>, complex, "complex<float>") \
  X(complex128, std::complex<double>, complex, "complex<double>")

namespace gx::detail {

enum class number_kind : std::uint8_t { boolean, integer, real, complex };

#define GX_ROW(name, type, kind, text) name,
enum class dtype : std::uint8_t { GX_ELEMENT_TYPES(GX_ROW) };
#undef GX_ROW

struct dtype_properties {
  std::string_view name;
  int size;
  number_kind kind;
};

#define GX_ROW(name, type, kind, text) dtype_properties{text, sizeof(type), number_kind::kind},
inline constexpr std::array dtype_table{GX_ELEMENT_TYPES(GX_ROW)};
#undef GX_ROW

constexpr std::string_view name_of(dtype type) { return dtype_table[std::size_t(type)].name; }
constexpr int size_of(dtype type) { return dtype_table[std::size_t(type)].size; }
constexpr number_kind kind_of(dtype type) { return dtype_table[std::size_t(type)].kind; }
constexpr bool is_floating(dtype type) { return kind_of(type) >= number_kind::real; }
constexpr bool is_complex(dtype type) { return kind_of(type) == number_kind::complex; }
constexpr bool is_unsigned(dtype type) {
  return type == dtype::uint8 || type == dtype::uint16 || type == dtype::uint32 ||
         type == dtype::uint64;
}

template <class T>
struct dtype_constant {};
template <dtype Type>
struct element_type;

#define GX_ROW(name, cpp_type, kind, text)      \
  template <>                                   \
  struct dtype_constant<cpp_type> {             \
    static constexpr dtype value = dtype::name; \
  };                                            \
  template <>                                   \
  struct element_type<dtype::name> {            \
    using type = cpp_type;                      \
  };
GX_ELEMENT_TYPES(GX_ROW)
#undef GX_ROW

template <class T>
concept element = requires {
  dtype_constant<T>::value;
};
template <class T>
inline constexpr dtype dtype_of = dtype_constant<T>::value;
template <dtype Type>
using type_of = typename element_type<Type>::type;

// Calls `visitor` with the std::type_identity of the element type.
template <class Visitor>
decltype(auto) visit_dtype(dtype type, Visitor&& visitor) {
  switch (type) {
#define GX_ROW(name, cpp_type, kind, text) \
  case dtype::name: return visitor(std::type_identity<cpp_type>{});
    GX_ELEMENT_TYPES(GX_ROW)
#undef GX_ROW
  }
  __builtin_unreachable();
}
#undef GX_ELEMENT_TYPES

// Floats under 32 bits are computed in float.
constexpr dtype compute_type(dtype type) {
  return kind_of(type) == number_kind::real && size_of(type) < 4 ? dtype::float32 : type;
}

constexpr dtype real_type(dtype type) {
  if (type == dtype::complex64) return dtype::float32;
  return type == dtype::complex128 ? dtype::float64 : type;
}

constexpr dtype floating_type(dtype type) { return is_floating(type) ? type : dtype::float64; }

// The higher kind wins, and floats keep the wider precision.
constexpr dtype promote(dtype a, dtype b) {
  if (a == b) return a;
  if (a > b) return promote(b, a);
  if (a == dtype::float64 && b == dtype::complex64) return dtype::complex128;
  if (kind_of(a) != kind_of(b)) return b;
  if (is_floating(a)) return size_of(a) == size_of(b) ? dtype::float32 : b;
  if (is_unsigned(a) || !is_unsigned(b)) return b;
  return size_of(b) < 4 ? dtype::int32 : size_of(b) == 4 ? dtype::int64 : dtype::float64;
}

// A host scalar adopts the tensor's width, unless it is of a higher kind.
constexpr dtype promote_with_scalar(dtype tensor, number_kind scalar) {
  if (scalar <= kind_of(tensor)) return tensor;
  if (scalar == number_kind::integer) return dtype::int64;
  const dtype real = floating_type(tensor);
  return scalar == number_kind::real ? real : promote(real, dtype::complex64);
}

// The element type of a matrix product whose operands have type `operand`.
constexpr dtype product_type(dtype operand) {
  if (kind_of(operand) != number_kind::integer)
    return is_floating(operand) && size_of(operand) == 1 ? dtype::float32 : operand;
  return size_of(operand) < 4 ? dtype::int32 : operand == dtype::uint32 ? dtype::int64 : operand;
}

// That of a sum, a product or a running one.
constexpr dtype total_type(dtype operand) {
  return is_floating(operand) || operand == dtype::uint64 ? operand : dtype::int64;
}

// Assignment converts, but never drops a fraction or an imaginary part unasked.
constexpr bool is_assignable(dtype to, dtype from) {
  return !is_floating(from) || kind_of(from) <= kind_of(to);
}

}  // namespace gx::detail
