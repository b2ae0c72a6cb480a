// What every routine does around its expression: checks, coefficients and the assignment.
#pragma once

#include "blas/term.hpp"

namespace gx::detail::blas {

// An alpha or a beta, in the type of the computation.
struct scale {
  term value;
  std::optional<host_value> on_host;
  // These are known only on the host.
  bool is_zero = false;
  bool is_one = false;

  scale conjugated() const { return {conj(value), on_host, is_zero, is_one}; }
  // value * other, but zero where the value is, whatever the other.
  term times(const term& other) const;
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

// alpha * value + beta * old, leaving out what a zero on the host multiplies.
term combination(const scale& alpha, const term& value, const scale& beta, const term& old);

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
