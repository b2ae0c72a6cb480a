#include "ops/contraction/residues/moduli.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>
#include <vector>

namespace gx::detail::ops {
namespace {

__extension__ using huge = unsigned __int128;

// Three doubles of 37 bits each, the highest first, whose sums of small multiples are exact.
std::string pieces_text(huge number) {
  constexpr int bits = 37;
  const auto piece = [&](int place) {
    return std::ldexp(double(number >> place * bits & ((huge{1} << bits) - 1)), place * bits);
  };
  return fmt::format("{{{:a}, {:a}, {:a}}}", piece(2), piece(1), piece(0));
}

}  // namespace

// By the Chinese remainder theorem. A modulus's weight leaves 1 when divided by it, and 0 when
// divided by any other.
std::string moduli_config() {
  huge all = 1;
  for (const int modulus : moduli) all *= modulus;
  std::vector<std::string> weights;
  for (const int modulus : moduli) {
    huge weight = all / modulus;
    while (weight % modulus != 1) weight += all / modulus;
    weights.push_back(pieces_text(weight));
  }
  return fmt::format(R"(  static constexpr int count = {};
  static GX_INLINE constexpr array<double, count> moduli() {{ return {{{{{}}}}}; }}
  static GX_INLINE constexpr array<double, 3> their_product() {{ return {{{}}}; }}
  static GX_INLINE constexpr array<array<double, 3>, count> weights() {{
    return {{{{{{{}}}}}}};
  }}
)",
                     moduli.size(), fmt::join(moduli, ", "), pieces_text(all),
                     fmt::join(weights, "},\n             {"));
}

}  // namespace gx::detail::ops
