// An operation's attributes as words, for keys and hashes, and as text.
#pragma once

#include <gx/core/operations.hpp>
#include <gx/core/precision.hpp>
#include <gx/core/reductions.hpp>
#include <gx/core/structure.hpp>

#include <optional>
#include <string>
#include <vector>

#include "core/fourier.hpp"
#include "core/variants.hpp"

// Within a struct: its name, and then the members that are its attributes.
#define GX_OPERATION(self, ...)                                     \
  static constexpr std::string_view name = #self;                   \
  static constexpr const char* attribute_names = "" #__VA_ARGS__;   \
  auto with_attributes(auto use) const { return use(__VA_ARGS__); } \
  bool operator==(const self&) const = default;

namespace gx::detail::ir {

// What a scatter does with an element's terms. Only `binned_add`, which makes a math::binned_sum of
// them, sees them all at once, and the next three take them in any order. With `append`, a vector's
// terms whose indices are in range fill the result in their order, whatever those indices are.
enum class scatter_rule : std::uint8_t { binned_add, add, maximum, minimum, replace, append };

// What an elimination finds. The pivots are those of LU, each negated if its row was swapped.
enum class elimination_goal : std::uint8_t { solutions, pivots, cholesky_factor };
inline constexpr std::int64_t max_elimination_order = 128;

template <class T>
std::int64_t word_of(const T& attribute) {
  if constexpr (requires { attribute.has_value(); }) {
    return attribute ? 1 + word_of(*attribute) : 0;
  } else if constexpr (std::is_same_v<T, structure>) {
    return int(attribute.kind) | int(attribute.part) << 8 | int(attribute.diagonal) << 16;
  } else {
    return std::int64_t(attribute);
  }
}

// Calls `use` with a word for each attribute of whichever operation is held.
template <class... Kinds>
void for_each_word(const choice<Kinds...>& held, auto use) {
  held.visit([&](const auto& kind) {
    kind.with_attributes([&](const auto&... attribute) { (use(word_of(attribute)), ...); });
  });
}

std::string text_of(std::int64_t number);
std::string text_of(dtype type);
std::string text_of(operation code);
std::string text_of(reduction kind);
std::string text_of(scatter_rule rule);
std::string text_of(elimination_goal goal);
std::string text_of(fourier_kind kind);
std::string text_of(precision allowed);
std::string text_of(structure form);

template <class T>
std::string text_of(const std::optional<T>& attribute) {
  return attribute ? text_of(*attribute) : "none";
}

// Pairs "a, b" with the values, as in "name{a=1, b=2}".
std::string with_attributes(std::string_view name, std::string_view attribute_names,
                            const std::vector<std::string>& values);

template <class... Kinds>
std::string text_of(const choice<Kinds...>& held) {
  return held.visit([](const auto& kind) {
    return kind.with_attributes([&](const auto&... attribute) {
      return with_attributes(kind.name, kind.attribute_names, {text_of(attribute)...});
    });
  });
}

}  // namespace gx::detail::ir
