// The conversions that happen without a cast.
#pragma once

#include <gx/detail/concepts.hpp>

#include <string>
#include <utility>

namespace gx::detail {

[[noreturn]] void throw_scalar_out_of_range(const std::string& value, dtype type);

template <class To, class From>
constexpr void check_conversion() {
  static_assert(is_assignable(element_dtype<To>(), element_dtype<From>()),
                "this would drop a fraction or an imaginary part: write gx::cast<T>(e) or real(e)");
}

template <class T, host_scalar Scalar>
T convert_scalar(const Scalar& value) {
  if constexpr (std::is_same_v<T, bool>) {
    return value != Scalar(0);
  } else if constexpr (is_std_complex<T> && !is_std_complex<Scalar>) {
    return static_cast<typename T::value_type>(value);
  } else {
    if constexpr (kind_of(element_dtype<T>()) == number_kind::integer &&
                  std::is_integral_v<Scalar>) {
      if (!std::in_range<T>(+value)) {
        throw_scalar_out_of_range(std::to_string(+value), [] {
          if constexpr (element<T>) return dtype_of<T>;
          return element_dtype<T>();
        }());
      }
    }
    return static_cast<T>(value);
  }
}

}  // namespace gx::detail
