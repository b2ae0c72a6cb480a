// One launch of one kernel, complete but for the addresses and the scalars of a particular run. A
// buffer reaches a kernel only through its arguments, so those also say what it reads and writes.
#pragma once

#include <gx/core/host_value.hpp>

#include "core/library_work.hpp"
#include "cost/machine.hpp"
#include "fusion/plan/step.hpp"
#include "jit/gpu.hpp"
#include "ops/codegen/source.hpp"

namespace gx::detail::ops {

enum class use : std::uint8_t { read, write };

// The bytes of a kernel's one parameter. Every field of it is made of 8-byte words, so appending
// them in order gives the device's layout.
class argument_block {
 public:
  static constexpr std::size_t max_bytes = 4096;
  static constexpr std::size_t end_of_a_tuple = 8;  // the bytes of the device's empty tuple<>

  void add(std::int64_t value) { words_.push_back(value); }
  // An operand_argument: where `elements` starts, and its first `rank` strides.
  void add_operand(const fusion::access& elements, int rank, use how = use::read);
  void add_scalar(int number);
  void add_tensor_map(const fusion::access& elements, const jit::tensor_map_shape& shape, use how);
  // Of a block without tensor maps.
  void append(const argument_block& more);
  void add_zeros(std::size_t bytes) { words_.resize(words_.size() + bytes / 8); }

  std::size_t bytes() const { return 8 * words_.size(); }
  const std::vector<fusion::buffer_use>& uses() const { return uses_; }
  // The device encodes the tensor maps, and may be null if there are none.
  void fill(std::int64_t* out, std::span<void* const> buffers, std::span<const host_value> scalars,
            jit::gpu* device) const;

 private:
  struct patch {
    std::size_t word;
    int source;
  };

  struct tensor_map {
    std::size_t word;
    int buffer;
    index_t byte_offset;
    jit::tensor_map_shape shape;
  };

  std::vector<std::int64_t> words_;
  std::vector<fusion::buffer_use> uses_;
  std::vector<patch> addresses_;
  std::vector<patch> scalars_;
  std::vector<tensor_map> maps_;
};

// The arguments of each member of a group, and then where each one's tiles start. They go to a
// buffer before the launch.
struct argument_table {
  int buffer = 0;
  std::vector<argument_block> members;
  std::vector<std::int64_t> first_tiles;

  std::size_t member_bytes() const { return members.size() * members.front().bytes(); }
  std::size_t bytes() const { return member_bytes() + 8 * first_tiles.size(); }
  std::vector<std::int64_t> filled(std::span<void* const> buffers,
                                   std::span<const host_value> scalars, jit::gpu* device) const;
};

// In place of a kernel. The arguments are the addresses of the work's arrays.
struct library_call {
  library_work work;
  int workspace = 0;  // whose size only the library knows
};

struct command {
  kernel_source kernel;
  jit::launch_shape shape;
  argument_block arguments;
  std::string summary;  // for explain
  std::optional<argument_table> table;
  std::optional<library_call> library;
  // So many of the next commands do not depend on this one, and run beside it on another stream.
  int companions = 0;

  // The writes first, because a kernel may read back what it has written.
  std::vector<fusion::buffer_use> uses() const;
};

// The last of the arrays is the result. This adds the workspace.
command library_command(fusion::buffer_table& memory, const library_work& work,
                        std::span<const fusion::access> arrays, std::string summary);

// The least that is at least `value`, up to `limit`.
int power_of_two(index_t value, int limit);

index_t tile_count(const fusion::step& work, int tile_rows, int tile_columns);

// A kernel that starts early takes whichever places come free first, which can put several of its
// blocks on one multiprocessor and none on another. Asking for more shared memory forbids that.
void spread_blocks(jit::launch_shape& shape, const cost::machine& target);

// Refuses more blocks than a grid can have.
std::uint32_t checked_block_count(index_t blocks);

}  // namespace gx::detail::ops
