// One launch of one kernel, complete but for the addresses and the scalars of a particular run.
#pragma once

#include <gx/core/host_value.hpp>

#include "fusion/plan.hpp"
#include "jit/gpu.hpp"
#include "ops/source.hpp"

namespace gx::detail::ops {

// The bytes of a kernel's one parameter. Every field of it is made of 8-byte words, so appending
// them in order gives the device's layout.
class argument_block {
 public:
  static constexpr std::size_t max_bytes = 4096;

  struct tensor_map {
    std::size_t word;
    int buffer;
    index_t byte_offset;
    jit::tensor_map_shape shape;
  };

  void add(std::int64_t value) { words_.push_back(value); }
  // An operand_argument: where `elements` starts, and its first `rank` strides.
  void add_operand(const fusion::access& elements, int rank);
  void add_scalar(int number);
  void add_tensor_map(const fusion::access& elements, const jit::tensor_map_shape& shape);
  void add_zeros(std::size_t bytes) { words_.resize(words_.size() + bytes / 8); }

  std::size_t bytes() const { return 8 * words_.size(); }
  // The caller encodes these, because that takes the driver.
  std::span<const tensor_map> tensor_maps() const { return maps_; }
  void fill(std::int64_t* out, std::span<void* const> buffers,
            std::span<const host_value> scalars) const;

 private:
  struct patch {
    std::size_t word;
    int source;
  };

  std::vector<std::int64_t> words_;
  std::vector<patch> addresses_;
  std::vector<patch> scalars_;
  std::vector<tensor_map> maps_;
};

struct launch {
  kernel_source kernel;
  jit::launch_shape shape;
  argument_block arguments;
  std::string summary;  // for explain
};

index_t tile_count(const fusion::step& work, int tile_rows, int tile_columns);

// Refuses more blocks than a grid can have.
std::uint32_t checked_block_count(index_t blocks);

}  // namespace gx::detail::ops
