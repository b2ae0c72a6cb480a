// The moduli by which a product of large integers is found from products of bytes.
#pragma once

#include <array>
#include <string>

namespace gx::detail::ops {

// Pairwise coprime. Their product is above 2^110.
inline constexpr std::array moduli{256, 255, 253, 251, 247, 241, 239,
                                   233, 229, 227, 223, 217, 211, 199};

// What residues.cuh wants of them in its config.
std::string moduli_config();

}  // namespace gx::detail::ops
