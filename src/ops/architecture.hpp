// What the choice of a kernel needs to know about a GPU.
#pragma once

#include <string>

#include "jit/gpu.hpp"

namespace gx::detail::ops {

struct architecture {
  int capability = 0;  // 90 for sm_90
  int multiprocessors = 0;
  int shared_bytes_per_block = 0;
  // False if the kernels are to run on a newer GPU, through PTX.
  bool native = true;

  std::string name() const { return "sm_" + std::to_string(capability); }
  // For NVRTC.
  std::string compile_target() const;

  bool has_async_copy() const { return capability >= 80; }
  // And tf32.
  bool has_bfloat16_tensor_cores() const { return capability >= 80; }
  bool has_fp8_tensor_cores() const { return capability >= 89; }
  bool has_early_start() const { return capability >= 90; }
  // sm_90a runs nowhere else, even through PTX.
  bool has_wgmma() const { return capability == 90 && native; }
  // The others have too few of them to beat their ordinary units.
  bool has_fp64_tensor_cores() const {
    return capability == 80 || capability == 90 || capability == 100;
  }
  bool has_fp64_as_fast_as_fp32() const { return capability == 80 || capability == 90; }
};

// The best-known GPU of an architecture such as "sm_90". `who` asked for it, in the error.
architecture named_architecture(std::string_view who, std::string_view name);

// A GPU as it is, or restricted to an older architecture's kernels: the one named, or else the
// newest that the compiler knows.
architecture architecture_of(const jit::gpu_facts& facts, std::string_view older,
                             std::span<const int> compilable);

}  // namespace gx::detail::ops
