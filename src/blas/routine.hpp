// What every routine does around its expression: checks, coefficients and the assignment.
#pragma once

#include <functional>

#include "runtime/recording/term.hpp"

namespace gx::detail::blas {

using namespace terms;

// A product, a solve or the like, as a function of one operand.
using linear_map = std::function<term(const term&)>;

// An alpha or a beta, in the type of the computation.
struct scale {
  // An extreme one is so far from 1 that it may be there to bring a product back into range.
  enum class magnitude : std::uint8_t { ordinary, tiny, huge };

  term value;
  std::optional<host_value> on_host;
  // These are known only on the host.
  bool is_zero = false;
  bool is_one = false;
  magnitude size = magnitude::ordinary;

  scale conjugated() const { return {conj(value), on_host, is_zero, is_one, size}; }
  // Never for a type whose own range is narrow beside that of the computation.
  bool is_extreme_for(dtype operand) const {
    return size != magnitude::ordinary && operand >= dtype::bfloat16;
  }
  // value * other, but zero where the value is, whatever the other.
  term times(const term& other) const;
  // Both are value * map(operand). An ordinary value multiplies the result in the first, and the
  // operand in the second. An extreme one takes, for each element, an order that stays in range.
  term times_result(const linear_map& map, const term& operand) const;
  term times_operand(const linear_map& map, const term& operand) const;
};

class routine {
 public:
  // `types` are those of all the arrays.
  routine(std::string_view name, std::initializer_list<dtype> types);

  // Of the coefficients.
  dtype type() const { return type_; }

  scale scale_of(const coefficient& given) const { return scale_of(given, type_); }
  scale real_scale_of(const coefficient& given) const { return scale_of(given, real_type(type_)); }

  // Unless `holds`, throws shape_error with each array's name and shape, and the rule.
  void require(bool holds, std::initializer_list<std::pair<std::string_view, shape>> arrays,
               std::string_view rule) const;
  void check_fits(dtype destination, dtype value) const;

  // To all of the destination, or to one triangle.
  void assign(const window& destination, const term& value,
              std::optional<triangle_part> part = {}) const;
  // Both from the old values.
  void assign(const window& first, const term& to_first, const window& second,
              const term& to_second) const;

 private:
  scale scale_of(const coefficient& given, dtype type) const;

  std::string_view name_;
  dtype type_;
};

// alpha * map(operand) + beta * old, leaving out what a zero on the host multiplies.
term combination(const scale& alpha, const linear_map& map, const term& operand, const scale& beta,
                 const term& old);

// The maps that multiply their operand by a matrix.
inline linear_map times_from_left(const term& matrix) {
  return [matrix](const term& operand) { return matmul(matrix, operand); };
}
inline linear_map times_from_right(const term& matrix) {
  return [matrix](const term& operand) { return matmul(operand, matrix); };
}

// The real part of a square's diagonal, and the rest of it as it is.
term with_real_diagonal(const term& matrix);

template <class Array>
dtype type_of_array(const Array& array) {
  if constexpr (std::is_same_v<decltype(array.value), window>) {
    return array.value.type;
  } else {
    return array.value.elements.type;
  }
}

template <class... Arrays>
routine begin(std::string_view name, const Arrays&... arrays) {
  return {name, {type_of_array(arrays)...}};
}

}  // namespace gx::detail::blas
