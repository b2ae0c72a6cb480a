// Large copies between pageable memory and a GPU. The driver stages those too, but with one thread.
#pragma once

#include <array>
#include <cstddef>
#include <mutex>

#include "jit/driver.hpp"

namespace gx::detail::jit {

// Threads fill or empty one pinned buffer while the GPU moves the other. The GPU's context must be
// current, and the caller waits for the stream afterwards.
class staging {
 public:
  static constexpr std::size_t min_bytes = std::size_t{16} << 20;

  // These do nothing and return false if the buffers are in use, or the system will not pin them.
  bool upload(std::byte* to, const std::byte* from, std::size_t bytes, CUstream queue);
  bool download(std::byte* to, const std::byte* from, std::size_t bytes, CUstream queue);

 private:
  static constexpr std::size_t buffer_bytes = std::size_t{8} << 20;

  struct buffer {
    void* memory = nullptr;
    CUevent moved = nullptr;  // after the GPU's latest use
  };

  bool has_buffers();
  buffer& buffer_at(std::size_t offset) { return buffers_[offset / buffer_bytes % 2]; }

  std::mutex mutex_;
  std::array<buffer, 2> buffers_;
};

}  // namespace gx::detail::jit
