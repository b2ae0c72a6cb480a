// Numbers in text, whatever the locale.
#pragma once

#include <charconv>
#include <clocale>
#include <cmath>
#include <cstdint>
#include <cstdlib>
#include <optional>
#include <string>

namespace gx::detail {

template <class Number>
std::errc parse(std::string_view word, Number& value) {
  if (word.size() > 1 && word[0] == '+' && word[1] != '-') word.remove_prefix(1);
  const auto [end, status] = std::from_chars(word.data(), word.data() + word.size(), value);
  return end == word.data() + word.size() ? status : std::errc::invalid_argument;
}

inline std::optional<double> to_real(std::string_view word) {
  double value = 0;
  const std::errc status = parse(word, value);
  if (status == std::errc{}) return value;
  if (status != std::errc::result_out_of_range) return std::nullopt;
  // Unlike from_chars, this rounds to an infinity or a zero.
  static auto* const classic = newlocale(LC_ALL_MASK, "C", nullptr);
  return strtod_l(std::string(word).c_str(), nullptr, classic);
}

// MATLAB and NumPy write whole numbers as 3.000e+00 unless they are told otherwise.
inline std::optional<std::int64_t> to_integer(std::string_view word) {
  if (std::int64_t value = 0; parse(word, value) == std::errc{}) return value;
  double number = 0;
  if (parse(word, number) == std::errc{} && std::abs(number) < 0x1p53 &&
      number == std::trunc(number))
    return std::int64_t(number);
  return std::nullopt;
}

}  // namespace gx::detail
