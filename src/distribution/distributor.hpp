// Works from the destinations to the arrays. Each rule is asked for a region of its value, and asks
// for regions of its operands in turn. Whatever a rank then lacks of an array, it is sent.
#pragma once

#include <functional>
#include <map>

#include "distribution/builder.hpp"
#include "distribution/homes.hpp"

namespace gx::detail::distribution {

class distributor {
 public:
  explicit distributor(const problem& given);
  plan run() &&;

 private:
  // A value in memory. No two ranks have the same elements.
  struct held {
    std::optional<place> own;
    region boxes;
    dtype type{};
    int round = 0;
  };
  // What a reduction carries along, with extent 1 along the reduced axes. The last is its result.
  using state = std::vector<piece>;

  const std::optional<box>& own(const region& boxes) const { return boxes[given_.rank]; }
  shape own_extents(const region& boxes) const { return own(boxes).value_or(box{}).extents; }

  // distributor.cpp: where a value is computed.
  void store(std::size_t number);
  std::vector<region> interior_and_edges(ir::value id, const region& wanted) const;
  piece part(ir::value id, const region& wanted);
  bool is_worth_moving(ir::value id, const region& wanted) const;
  piece moved_from_home(ir::value id, const region& wanted);
  piece computed(ir::value id, const region& wanted);
  piece by_rule(ir::value id, const region& wanted);
  region operand_region(const ir::node& item, std::size_t operand, const region& wanted) const;
  piece linked(ir::value id, const region& wanted);
  // Null unless the region takes all of one of the axes, and so more of an array than a rank can
  // afford.
  const pull* pull_to_ring(ir::value id, const region& wanted, axis_set axes) const;
  // Gives each rank every panel of the parts in turn, starting with its own. `step` returns the
  // round in which it computes, during which the next panel travels.
  void ring(const cuts& parts, const std::function<int(const cuts& panels)>& step);

  // rules/moves.cpp: messages.
  piece read(const place& whole, const region& wanted);
  place fetch_from_array(const place& wanted, int reader, int round);
  void exchange_halos();
  std::array<place, 2> copies_with_halos(const place& whole, interval needs);
  held hold(piece source, const region& boxes, dtype type);
  piece fetch(const held& source, const region& wanted, const std::string& purpose = {});
  std::string purpose_of(const shape& extents, const region& wanted) const;
  // Each rank with a share has a value of `extents`, which is 1 along the axis. This lines them up
  // along it, in the order of the shares.
  piece lined_up(piece source, dtype type, const shape& extents, int axis, const cuts& shares,
                 const region& wanted);

  // rules/rearrangements.cpp
  piece view(const ir::node& item, const index_map& map, const region& wanted);
  piece reshape(const ir::node& item, const region& wanted);
  piece roll(ir::value id, int axis, const region& wanted);
  piece concat(const ir::node& item, int axis, const region& wanted);
  piece shifted_part(ir::value id, int axis, index_t start, const region& wanted);

  // rules/reductions.cpp
  piece reduce(ir::value id, const region& wanted);
  state state_over(const ir::node& item, const region& terms);
  state state_of(const ir::node& item, const region& terms);
  state merged(const ir::reduce& reducing, const state& lined, int axis);
  piece scan(ir::value id, const region& wanted);
  // Of values that each rank with a share has all of.
  piece combined(ir::value id, piece partial, dtype type, reduction kind, const region& wanted);

  // rules/products.cpp
  piece product(ir::value id, const region& wanted);
  piece product_over(const ir::node& item, const region& wanted, const cuts& depths);
  piece sparse_product(const ir::node& item, const region& wanted);
  piece with_ghosts(ir::value id, const ghost_counts& ghosts, piece sent);

  // rules/indexing.cpp
  piece take(ir::value id, const region& wanted);
  piece scatter(ir::value id, const region& wanted);
  piece filtered_scatter(const ir::node& item, const region& wanted);
  routing routing_for(const ir::node& item, const ir::node& indexed, int axis, const cuts& parts,
                      piece indices);

  const problem& given_;
  const homed_statement source_;
  const bool has_costly_nodes_ = std::ranges::any_of(source_.dag.nodes, is_costly);
  builder local_;

  std::vector<std::vector<std::pair<region, piece>>> computed_;
  std::vector<ir::value> to_forget_;  // as their latest entries in computed_ were made
  std::map<ir::value, piece> computed_at_home_;
  std::multimap<ir::value, held> held_;
  // For a storage and a type: one of its arrays, and the offsets that each rank reads in place.
  std::map<std::pair<int, dtype>, std::pair<int, cuts>> halos_;
  int earliest_round_ = 0;
  // For explain.
  int open_rings_ = 0;
  const ir::node* gathering_ = nullptr;
};

}  // namespace gx::detail::distribution
