// A tape, together with the arrays and the scalars that its entries stand for.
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

  static constexpr std::size_t max_entries = 1 << 18;

  struct operand {
    window elements;
    std::uint64_t version;
  };

  explicit recording(purpose use) : purpose_(use) {}
  ~recording();
  recording(const recording&) = delete;
  recording& operator=(const recording&) = delete;

  value_id add(const fusion::entry& item);
  value_id add_input(const window& elements, std::uint64_t version);
  value_id add_scalar(const host_value& value);
  value_id add_view(const index_map& map, value_id source);
  // Returns its number in the tape.
  int add_function(const std::shared_ptr<const user_function>& function);
  value_id add_part(const std::shared_ptr<const recording>& added, bool live);
  // Those of its parts too.
  void hold_operands();

  const shape& extents_of(value_id value) const;
  // Lets go of everything, but keeps its capacity.
  void clear();

  fusion::tape tape;
  std::vector<operand> operands;
  std::vector<host_value> scalars;
  // Of a recording that is kept.
  value_id result = 0;
  shape result_extents;

 private:
  struct part {
    std::shared_ptr<const recording> contents;
    bool live;
  };
  using part_key = std::pair<const recording*, bool>;

  value_id copy_in(const recording& source, bool live);

  purpose purpose_;
  // Part i has the value -1 - i. Mutable only so that the destructor can take a chain apart.
  mutable std::vector<part> parts_;
  std::map<part_key, value_id> copied_;
  hold_list holds_;
};

// The entry's payload for a product that leaves its precision to the context.
inline constexpr int context_precision = -1;
// The identity of the scalar that, once the device is known, becomes the address of
// an index_fault.
inline constexpr std::uint64_t fault_address_identity = ~std::uint64_t{0};

}  // namespace gx::detail
