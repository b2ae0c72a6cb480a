// An IR under construction, together with the arrays and the scalars that its leaves stand for.
#pragma once

#include <gx/detail/recording.hpp>

#include <map>

#include "ir/dag.hpp"
#include "runtime/memory/hold.hpp"

namespace gx::detail {

// A recording that is kept in a gx::expr refers to others as its parts, so that reusing a
// subexpression costs nothing. One that is about to run has them copied in, each once.
class recording {
 public:
  enum class purpose : std::uint8_t { keep, run };

  struct operand {
    window elements;
    std::uint64_t version;
  };

  explicit recording(purpose use) : purpose_(use) {}
  ~recording();
  recording(const recording&) = delete;
  recording& operator=(const recording&) = delete;

  value_id add_input(const window& elements, std::uint64_t version);
  value_id add_scalar(const host_value& value);
  value_id add_part(const std::shared_ptr<const recording>& added, bool live);
  // Those of its parts too.
  void hold_operands();
  // Lets go of everything, but keeps its capacity.
  void clear();

  ir::dag dag;
  std::vector<operand> operands;
  std::vector<host_value> scalars;
  value_id result = 0;  // of a recording that is kept

 private:
  struct part {
    std::shared_ptr<const recording> contents;
    bool live;
  };
  using part_key = std::pair<const recording*, bool>;

  value_id copy_in(const recording& source, bool live);

  purpose purpose_;
  // Part i is the input -1 - i. Mutable only so that the destructor can take a chain apart.
  mutable std::vector<part> parts_;
  std::map<part_key, value_id> copied_;
  std::vector<value_id> renumbered_;  // for copy_in
  hold_list holds_;
};

// The scalar that, once the device is known, becomes the address of an index_fault.
inline constexpr host_value fault_address{.type = dtype::int64, .identity = ~std::uint64_t{0}};

}  // namespace gx::detail
