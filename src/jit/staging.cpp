#include "jit/staging.hpp"

#include <omp.h>

#include <algorithm>
#include <cstring>

namespace gx::detail::jit {
namespace {

CUdeviceptr address_of(const void* pointer) { return reinterpret_cast<CUdeviceptr>(pointer); }

void copy_in_parallel(void* to, const void* from, std::size_t bytes) {
  constexpr int max_threads = 8;  // which are enough to keep up with PCIe
  constexpr std::size_t part = 256 << 10;
#pragma omp parallel for num_threads(std::min(max_threads, omp_get_max_threads()))
  for (std::size_t done = 0; done < bytes; done += part) {
    std::memcpy(static_cast<std::byte*>(to) + done, static_cast<const std::byte*>(from) + done,
                std::min(part, bytes - done));
  }
}

}  // namespace

bool staging::has_buffers() {
  for (buffer& each : buffers_) {
    if (each.moved == nullptr) GX_DRIVER(cuEventCreate, &each.moved, CU_EVENT_DISABLE_TIMING);
    if (each.memory == nullptr &&
        driver().call_cuMemHostAlloc(&each.memory, buffer_bytes, 0) != CUDA_SUCCESS)
      return false;
  }
  return true;
}

bool staging::upload(std::byte* to, const std::byte* from, std::size_t bytes, CUstream queue) {
  const std::unique_lock lock(mutex_, std::try_to_lock);
  if (!lock || !has_buffers()) return false;
  for (std::size_t done = 0; done < bytes; done += buffer_bytes) {
    const buffer& own = buffer_at(done);
    const std::size_t count = std::min(buffer_bytes, bytes - done);
    GX_DRIVER(cuEventSynchronize, own.moved);
    copy_in_parallel(own.memory, from + done, count);
    GX_DRIVER(cuMemcpyAsync, address_of(to + done), address_of(own.memory), count, queue);
    GX_DRIVER(cuEventRecord, own.moved, queue);
  }
  return true;
}

bool staging::download(std::byte* to, const std::byte* from, std::size_t bytes, CUstream queue) {
  const std::unique_lock lock(mutex_, std::try_to_lock);
  if (!lock || !has_buffers()) return false;
  const auto request = [&](std::size_t first) {
    if (first >= bytes) return;
    const buffer& own = buffer_at(first);
    GX_DRIVER(cuEventSynchronize, own.moved);  // Another stream's upload may still be reading it.
    GX_DRIVER(cuMemcpyAsync, address_of(own.memory), address_of(from + first),
              std::min(buffer_bytes, bytes - first), queue);
    GX_DRIVER(cuEventRecord, own.moved, queue);
  };
  request(0);
  for (std::size_t done = 0; done < bytes; done += buffer_bytes) {
    request(done + buffer_bytes);
    GX_DRIVER(cuEventSynchronize, buffer_at(done).moved);
    copy_in_parallel(to + done, buffer_at(done).memory, std::min(buffer_bytes, bytes - done));
  }
  return true;
}

}  // namespace gx::detail::jit
