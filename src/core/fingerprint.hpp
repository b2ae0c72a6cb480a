// A hash of text that is the same in every process and every build.
#pragma once

#include <boost/crc.hpp>

#include <cstdint>
#include <string_view>

namespace gx::detail {

// CRC-64/XZ.
inline std::uint64_t fingerprint(std::string_view text) {
  boost::crc_optimal<64, 0x42f0e1eba9ea3693, ~std::uint64_t{0}, ~std::uint64_t{0}, true, true> crc;
  crc.process_bytes(text.data(), text.size());
  return crc.checksum();
}

}  // namespace gx::detail
