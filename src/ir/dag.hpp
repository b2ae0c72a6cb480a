// What the planner is given: operations in the order in which they were written, and the facts
// about their arrays that a plan may depend on. No address and no value is among those.
#pragma once

#include <gx/core/index_map.hpp>
#include <gx/core/operations.hpp>
#include <gx/core/precision.hpp>
#include <gx/core/reductions.hpp>
#include <gx/core/remark.hpp>
#include <gx/core/structure.hpp>
#include <gx/core/user_function.hpp>

#include <bitset>
#include <memory>
#include <vector>

namespace gx::detail::fusion {

enum class entry_kind : std::uint8_t {
  input,        // `payload` indexes tape::inputs
  scalar,       // `payload` numbers the host scalar
  counter,      //
  elementwise,  // the operands broadcast
  view,         // `payload` indexes tape::maps
  reshape,      //
  product,      // `payload` is the precision
  reduction,    // `payload` is a reduction_payload
  take,         // of an array, at indices, with the address for faults; `payload` is the axis,
  // and `code` is fetch for the elements or add for their addresses
  scan,            // running sums; `payload` is the axis
  structure,       // `payload` is a structure_payload
  solve,           // of a matrix and a right side; the same
  bundle,          // no value: only more operands for its user
  call,            // with bundles of operands that broadcast; `payload` indexes tape::functions
  sparse_product,  // of two bundles of inputs, and a dense operand; `payload` says if it conjugates
};

struct structure_payload {
  structure form;
  std::optional<index_t> bandwidth;  // below 2^26, or the band would not fit any memory
  bool is_conjugated = false;

  int packed() const {
    return int(form.kind) | int(form.part) << 2 | int(form.diagonal) << 3 |
           int(is_conjugated) << 4 | int(bandwidth.value_or(-1) + 1) << 5;
  }
  static structure_payload of(int payload) {
    return {{structure_kind(payload & 3), triangle_part(payload >> 2 & 1),
             diagonal_kind(payload >> 3 & 1)},
            payload >> 5 == 0 ? std::nullopt : std::optional<index_t>((payload >> 5) - 1),
            (payload >> 4 & 1) != 0};
  }
};

struct reduction_payload {
  reduction kind;
  axis_set axes;

  int packed() const { return int(kind) | int(axes) << 8; }
  static reduction_payload of(int payload) {
    return {reduction(payload & 0xff), axis_set(payload >> 8)};
  }
};

struct entry {
  entry_kind kind{};
  operation code{};
  dtype type{};  // of a leaf; otherwise, what the operands are converted to
  std::uint8_t arity = 0;
  int payload = 0;
  std::array<int, max_arity> operands{};  // earlier entries
  shape extents;

  std::span<const int> used() const { return {operands.data(), arity}; }
  std::span<int> used() { return {operands.data(), arity}; }
  bool operator==(const entry&) const = default;
};

// No kernel cares about more.
inline constexpr int max_alignment = 16;

struct array_facts {
  dtype type{};
  layout where;       // with offset 0
  int alignment = 0;  // of the first element, in bytes
  // Of an input: the first one that starts at the same address, as a matrix and its transpose do.
  int first_twin = 0;
};

enum class overlap : std::uint8_t {
  none,
  same_start,  // the first elements coincide and have one size, so strides decide the rest
  possible,
};

using remark_set = std::bitset<remark_texts.size()>;

struct tape {
  struct output {
    array_facts array;
    int value = 0;
    std::optional<triangle_part> part;  // if only that is written
  };

  std::vector<entry> entries;
  std::vector<index_map> maps;
  std::vector<std::shared_ptr<const user_function>> functions;
  std::vector<array_facts> inputs;
  std::vector<output> outputs;
  std::vector<overlap> overlaps;  // for each output, of each input
  remark_set remarks;

  overlap overlap_of(std::size_t input, std::size_t output) const {
    return overlaps[output * inputs.size() + input];
  }
};

// Two tapes have the same plan if they give the same words.
void make_key(const tape& source, std::vector<std::int64_t>& key);

}  // namespace gx::detail::fusion
