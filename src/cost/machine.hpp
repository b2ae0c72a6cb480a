// What the planner and the choice of a kernel know about a GPU, or about the host.
#pragma once

#include <gx/core/shape.hpp>

#include <string>

#include "jit/gpu.hpp"

namespace gx::detail::cost {

// The least that a GPU's caches move.
inline constexpr index_t sector_bytes = 32;

// In each nanosecond. These belong to the device, whichever architecture's instructions it is
// given.
struct rates {
  // On one multiprocessor.
  double instructions = 0;  // counting each lane's
  double floats_per_double = 0;
  double mma = 0;          // multiply-adds of 16-bit floats
  double wgmma = 0;        // the same
  double fp64_tensor = 0;  // multiply-adds; 0 if there are too few to be worth using
  // On the whole device, as far as a kernel reaches them.
  double memory_bytes = 0;
  double cache_bytes = 0;
  double library = 0;  // as `mma`, by cuBLASLt with the card's best instructions
};

// As GX_CUBLASLT.
enum class library_use : std::uint8_t { where_faster, always, never };

struct machine {
  int capability = 0;  // 90 for sm_90, and 0 for the host
  int multiprocessors = 0;
  int shared_bytes_per_block = 0;
  std::int64_t cache_bytes = 0;  // of the last level
  rates rate;
  double launch_nanoseconds = 2500;
  double latency_nanoseconds = 1000;  // of memory, under load
  // False if the kernels are to run on a newer GPU, through PTX.
  bool native = true;
  library_use cublaslt = library_use::where_faster;

  bool is_gpu() const { return capability != 0; }
  std::string name() const { return "sm_" + std::to_string(capability); }
  // For NVRTC.
  std::string compile_target() const;

  machine without_cublaslt() const {
    machine alone = *this;
    alone.cublaslt = library_use::never;
    return alone;
  }

  bool has_async_copy() const { return capability >= 80; }
  // And tf32.
  bool has_bfloat16_tensor_cores() const { return capability >= 80; }
  bool has_fp8_tensor_cores() const { return capability >= 89; }
  bool has_early_start() const { return capability >= 90; }
  bool has_clusters() const { return capability >= 90; }
  int max_cluster_size() const { return has_clusters() ? 8 : 1; }
  bool has_vector_atomics() const { return capability >= 90; }
  // sm_90a runs nowhere else, even through PTX.
  bool has_wgmma() const { return capability == 90 && native; }
  // Whether gx has no loop for the best instructions of the tensor cores.
  bool has_faster_library() const { return rate.library > rate.mma && rate.wgmma == 0; }
  bool has_fp64_tensor_cores() const { return rate.fp64_tensor > 0; }
  bool has_fp64_as_fast_as_fp32() const { return rate.fp64_tensor >= rate.instructions; }
};

// One nominal CPU for every host, so that a plan, and so its bits, do not depend on the cores.
const machine& host_machine();

// The best-known GPU of an architecture such as "sm_90". `who` asked for it, in the error.
machine named_machine(std::string_view who, std::string_view name);

// A GPU as it is, or restricted to an older architecture's kernels: the one named, or else the
// newest that the compiler knows. That never makes it seem faster than it is.
machine machine_of(const jit::gpu_facts& facts, std::string_view older,
                   std::span<const int> compilable);

}  // namespace gx::detail::cost
