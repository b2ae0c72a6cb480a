// The table of elementwise operations. A row here and a function of the same name in
// scalar_functions.hpp make an operation: everything else is derived from the two.
#pragma once

#include <gx/core/dtype.hpp>

// clang-format off
// name, arity, typing, domain, cost (roughly, instructions in float)

// Each of these rows is also a public function.
#define GX_NAMED_OPERATIONS(X)                     \
  X(mul,            2, promoted,  any,          1) \
  X(fma,            3, promoted,  any,          1) \
  X(mod,            2, promoted,  ordered,     40) \
  X(floor_divide,   2, promoted,  ordered,     50) \
  X(pow,            2, promoted,  numeric,     80) \
  X(maximum,        2, promoted,  not_complex,  1) \
  X(minimum,        2, promoted,  not_complex,  1) \
  X(clamp,          3, promoted,  not_complex,  2) \
  X(where,          3, selection, any,          1) \
  X(abs,            1, component, any,          1) \
  X(real,           1, component, any,          0) \
  X(imag,           1, component, any,          0) \
  X(conj,           1, promoted,  any,          1) \
  X(sign,           1, promoted,  numeric,      4) \
  X(signbit,        1, predicate, not_complex,  1) \
  X(copysign,       2, floating,  not_complex,  1) \
  X(nextafter,      2, floating,  not_complex, 15) \
  X(logical_xor,    2, logical,   any,          1) \
  X(reciprocal,     1, floating,  any,         10) \
  X(square,         1, promoted,  any,          1) \
  X(floor,          1, promoted,  not_complex,  2) \
  X(ceil,           1, promoted,  not_complex,  2) \
  X(trunc,          1, promoted,  not_complex,  2) \
  X(round,          1, promoted,  any,          2) \
  X(isnan,          1, predicate, any,          1) \
  X(isinf,          1, predicate, any,          1) \
  X(isfinite,       1, predicate, any,          1) \
  X(sqrt,           1, floating,  any,         10) \
  X(rsqrt,          1, floating,  any,          4) \
  X(cbrt,           1, floating,  not_complex, 20) \
  X(hypot,          2, floating,  not_complex, 25) \
  X(exp,            1, floating,  any,         10) \
  X(exp2,           1, floating,  not_complex,  4) \
  X(expm1,          1, floating,  any,         25) \
  X(log,            1, floating,  any,         25) \
  X(log2,           1, floating,  any,         25) \
  X(log10,          1, floating,  any,         25) \
  X(log1p,          1, floating,  any,         30) \
  X(logaddexp,      2, floating,  not_complex, 45) \
  X(erf,            1, floating,  not_complex, 25) \
  X(erfc,           1, floating,  not_complex, 45) \
  X(sin,            1, floating,  any,         80) \
  X(cos,            1, floating,  any,         80) \
  X(tan,            1, floating,  any,         80) \
  X(asin,           1, floating,  any,         25) \
  X(acos,           1, floating,  any,         25) \
  X(atan,           1, floating,  any,         25) \
  X(atan2,          2, floating,  not_complex, 50) \
  X(sinh,           1, floating,  any,         30) \
  X(cosh,           1, floating,  any,         20) \
  X(tanh,           1, floating,  any,         18) \
  X(asinh,          1, floating,  any,         50) \
  X(acosh,          1, floating,  any,         50) \
  X(atanh,          1, floating,  any,         40) \
  X(relu,           1, promoted,  not_complex,  1) \
  X(sigmoid,        1, floating,  not_complex, 15) \
  X(silu,           1, floating,  not_complex, 16) \
  X(gelu,           1, floating,  not_complex, 13) \
  X(gelu_tanh,      1, floating,  not_complex, 19)

// These are spelled as operators, and from `precedes` on are the library's own.
#define GX_UNNAMED_OPERATIONS(X)                   \
  X(add,            2, promoted,  any,          1) \
  X(subtract,       2, promoted,  numeric,      1) \
  X(divide,         2, floating,  any,         10) \
  X(negate,         1, promoted,  numeric,      1) \
  X(equal,          2, predicate, any,          1) \
  X(not_equal,      2, predicate, any,          1) \
  X(less,           2, predicate, not_complex,  1) \
  X(less_equal,     2, predicate, not_complex,  1) \
  X(greater,        2, predicate, not_complex,  1) \
  X(greater_equal,  2, predicate, not_complex,  1) \
  X(logical_and,    2, logical,   any,          1) \
  X(logical_or,     2, logical,   any,          1) \
  X(logical_not,    1, logical,   any,          1) \
  X(bitwise_and,    2, promoted,  integral,     1) \
  X(bitwise_or,     2, promoted,  integral,     1) \
  X(bitwise_xor,    2, promoted,  integral,     1) \
  X(bitwise_not,    1, promoted,  integral,     1) \
  X(shift_left,     2, promoted,  integers,     2) \
  X(shift_right,    2, promoted,  integers,     2) \
  X(precedes,       2, predicate, not_complex,  3) \
  X(with_imag,      2, promoted,  any,          0) \
  X(multiply_high,  2, promoted,  bits,         4) \
  X(checked_index,  3, promoted,  bits,         3) \
  X(random_bits,    3, promoted,  bits,        60)
// clang-format on

#define GX_OPERATIONS(X) GX_NAMED_OPERATIONS(X) GX_UNNAMED_OPERATIONS(X)

namespace gx::detail {

#define GX_ROW(name, ...) name,
// The last three are no rows, because their result type is an argument instead of a rule.
enum class operation : std::uint8_t { GX_OPERATIONS(GX_ROW) cast, fetch, call };
#undef GX_ROW

// How the operands are converted, starting from their promoted type, and what comes out.
enum class typing : std::uint8_t {
  promoted,   // as they are
  floating,   // integers become double
  component,  // the result of a complex operand is real
  predicate,  // the result is bool
  logical,    // operands and result are bool
  selection,  // the first operand is bool and takes no part in the promotion
};

enum class domain : std::uint8_t {
  any,
  numeric,      // all but bool
  not_complex,  // all but complex
  ordered,      // integer and real
  integral,     // bool and integer
  integers,     // integer
  bits,         // int64
};

inline constexpr int max_arity = 3;

struct operation_properties {
  std::string_view name;
  int arity;
  typing rule;
  domain accepts;
  int cost;
};

#define GX_ROW(name, arity, rule, accepts, cost) \
  operation_properties{#name, arity, typing::rule, domain::accepts, cost},
inline constexpr std::array operation_table{
    GX_OPERATIONS(GX_ROW) operation_properties{"cast", 1, typing::promoted, domain::any, 1},
    operation_properties{"fetch", 2, typing::promoted, domain::bits, 4},
    operation_properties{"call", 0, typing::promoted, domain::any, 30}};
#undef GX_ROW

constexpr const operation_properties& properties_of(operation code) {
  return operation_table[std::size_t(code)];
}

constexpr dtype operand_type(operation code, dtype promoted) {
  switch (properties_of(code).rule) {
    case typing::floating: return floating_type(promoted);
    case typing::logical: return dtype::boolean;
    default: return promoted;
  }
}

constexpr dtype result_type(operation code, dtype operand) {
  switch (properties_of(code).rule) {
    case typing::component: return real_type(operand);
    case typing::predicate: return dtype::boolean;
    default: return operand;
  }
}

constexpr bool is_condition(operation code, int position) {
  return properties_of(code).rule == typing::selection && position == 0;
}

constexpr bool accepts(operation code, dtype operand) {
  switch (properties_of(code).accepts) {
    case domain::numeric: return operand != dtype::boolean;
    case domain::not_complex: return !is_complex(operand);
    case domain::ordered: return operand != dtype::boolean && !is_complex(operand);
    case domain::integral: return !is_floating(operand);
    case domain::integers: return kind_of(operand) == number_kind::integer;
    case domain::bits: return operand == dtype::int64;
    default: return true;
  }
}

}  // namespace gx::detail
