// How much accuracy a matrix product may trade for speed.
#pragma once

#include <cstdint>

namespace gx {

/// The relaxed settings are permissions: a product may still be computed in full.
enum class precision : std::uint8_t {
  full,             ///< As accurate as a chain of FMAs.
  tf32,             ///< float operands may be rounded to 11 significant bits.
  fast_accumulate,  ///< float16 and fp8 may be summed in less than float.
  native,           ///< As `full`, but doubles are never multiplied as integers.
};

}  // namespace gx
