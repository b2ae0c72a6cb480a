#include <gx/core/host_value.hpp>

#include <atomic>
#include <cstring>

namespace gx::detail {

host_value make_host_value(dtype type, const void* value) {
  static std::atomic<std::uint64_t> identities = 0;
  host_value result{.type = type, .identity = identities.fetch_add(1, std::memory_order_relaxed)};
  std::memcpy(result.bytes.data(), value, size_of(type));
  return result;
}

}  // namespace gx::detail
