// What the choice of a kernel needs to know about a GPU.
#pragma once

#include <string>

#include "jit/gpu.hpp"

namespace gx::detail::ops {

// How a GPU's fp64 tensor cores compare with its ordinary units.
enum class fp64_tensor_rate : std::uint8_t { too_few, beats_doubles, matches_floats };

// These belong to the device, whichever architecture's instructions it is given.
struct device_rates {
  fp64_tensor_rate fp64_tensor = fp64_tensor_rate::too_few;
  // The other tensor cores against the float units, as a share of the same ratio on an H100.
  double tensor_share = 1;
};

struct architecture {
  int capability = 0;  // 90 for sm_90
  int multiprocessors = 0;
  int shared_bytes_per_block = 0;
  device_rates rates;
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
  // Enough of them to be worth using.
  bool has_fp64_tensor_cores() const { return rates.fp64_tensor != fp64_tensor_rate::too_few; }
  bool has_fp64_as_fast_as_fp32() const {
    return rates.fp64_tensor == fp64_tensor_rate::matches_floats;
  }
};

// The best-known GPU of an architecture such as "sm_90". `who` asked for it, in the error.
architecture named_architecture(std::string_view who, std::string_view name);

// A GPU as it is, or restricted to an older architecture's kernels: the one named, or else the
// newest that the compiler knows. That never makes it seem faster than it is.
architecture architecture_of(const jit::gpu_facts& facts, std::string_view older,
                             std::span<const int> compilable);

}  // namespace gx::detail::ops
