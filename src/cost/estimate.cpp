#include "cost/estimate.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace gx::detail::cost {

estimate time_for(const demand& work, const machine& device) {
  const int places = device.multiprocessors / work.cluster_size;
  const double rounds = std::max<double>(std::ceil(work.blocks / places), work.resident);
  const double multiplying = work.multiply_adds / work.multiply_add_rate;
  const double other = work.instructions / device.rate.instructions;
  // Blocks that share a multiprocessor hide each other's starts, and as much of their other work as
  // fits beside a main loop.
  const double hidden = std::min(other, multiplying);
  const double computing =
      rounds * (multiplying + (work.start_nanoseconds + hidden) / work.resident + other - hidden);

  // Too few loads in flight cannot keep the memory busy.
  const double supplied = work.bytes_in_flight / device.latency_nanoseconds;
  const double from_memory =
      std::max(work.memory_bytes / device.rate.memory_bytes,
               (work.memory_bytes + work.cached_bytes / 2) / supplied);  // a hit takes half as long
  const double from_cache = (work.memory_bytes + work.cached_bytes) / device.rate.cache_bytes;
  const double moving = std::max(from_memory, from_cache);

  const bound moving_limit = from_cache > from_memory ? bound::cache
                             : from_memory > work.memory_bytes / device.rate.memory_bytes
                                 ? bound::latency
                                 : bound::memory;
  const auto [share, limit] = std::max<std::pair<double, bound>>(
      {{device.launch_nanoseconds, bound::launch},
       {work.serial_nanoseconds, bound::latency},
       {moving, moving_limit},
       {computing, multiplying > other ? bound::multiply_adds : bound::instructions}});
  // The longer of computing and moving hides most of the shorter.
  constexpr double exposed_share = 0.1;
  return {device.launch_nanoseconds + std::max(computing, moving) +
              exposed_share * std::min(computing, moving) + work.serial_nanoseconds,
          limit, share};
}

demand pass_over(double bytes, double instructions, const machine& device) {
  demand work{.memory_bytes = bytes, .instructions = instructions};
  work.spread_over(device.multiprocessors);
  return work;
}

demand product_of(double rows, double columns, double depth, dtype type, const machine& device) {
  const rates& rate = device.rate;
  const int bytes = size_of(real_type(type));
  demand work = pass_over((rows * columns + (rows + columns) * depth) * size_of(type), 0, device);
  work.multiply_adds = rows * columns * depth * (is_complex(type) ? 4 : 1) / work.blocks;
  // A CPU's BLAS keeps two vector units busy from registers, which no interpreted program does.
  const double plain = rate.instructions * (device.is_gpu() ? 1 : 4);
  work.multiply_add_rate =
      std::max({bytes == 8 ? plain / rate.floats_per_double : plain, rate.fp64_tensor,
                bytes <= 2 ? 2 * std::max(rate.mma, rate.wgmma) / bytes : 0});
  return work;
}

int instructions_for(operation code, dtype operand) {
  const int words = is_floating(operand) ? std::max(size_of(operand) / 4, 1) : 1;
  return properties_of(code).cost * words * (is_complex(operand) ? 2 : 1);
}

std::string to_string(const estimate& time) {
  constexpr std::array limits{"launches",  "latency",      "memory",
                              "the cache", "instructions", "multiply-adds"};
  const double microseconds = time.nanoseconds / 1000;
  return fmt::format("{:.{}f} us, bound by {}", microseconds, microseconds < 100 ? 1 : 0,
                     limits[int(time.limit)]);
}

}  // namespace gx::detail::cost
