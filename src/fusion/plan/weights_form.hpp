// The weights of a chained product, as they follow from up to three values at each index:
//
//   power   = exp(exponent - the largest exponent of the row)
//   weights = power * factor / the row's sum of (power * summand)
//
// Whatever is absent counts as 1.
#pragma once

#include "ir/attributes.hpp"

namespace gx::detail::fusion {

struct weights_form {
  bool has_exponent = false;
  bool has_factor = false;
  bool is_normalised = false;  // whether there is a sum to divide by
  bool has_summand = false;

  // The values that are present are listed in the order above.
  int factor_place() const { return int(has_exponent); }
  int summand_place() const { return factor_place() + int(has_factor); }
  int count() const { return summand_place() + int(has_summand); }

  explicit operator std::int64_t() const {
    return int(has_exponent) | int(has_factor) << 1 | int(is_normalised) << 2 |
           int(has_summand) << 3;
  }
  friend std::string text_of(const weights_form& form) {
    return std::string(!form.has_exponent ? "formula"
                       : form.has_factor  ? "power times factor"
                                          : "power") +
           (form.is_normalised ? " over its sum" : "");
  }
  bool operator==(const weights_form&) const = default;
};

// Whether one block can hold rows of the queries or of the result that are so long.
constexpr bool fits_chained_kernel(dtype type, index_t length) {
  return (type == dtype::float16 || type == dtype::bfloat16 || type == dtype::float32) &&
         length * size_of(type) <= 512;
}

}  // namespace gx::detail::fusion
