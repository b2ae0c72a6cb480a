// Where each value of a statement is best computed, which follows from where its arrays lie.
#pragma once

#include <boost/container/small_vector.hpp>

#include "distribution/plan.hpp"

namespace gx::detail::distribution {

// Split arrays under a value, whose ranks change along one of its axes.
struct pull {
  int axis = 0;
  cuts parts;
  double bytes = 0;
  axis_set varies = 0;  // the axes along which those arrays are not broadcast
  cuts interior;        // where a rank needs nothing of the others
};

// How a value is made from operands that are split along an axis of which it needs more than a
// part.
enum class method : std::uint8_t {
  direct,    // There is no such axis, or the operands move.
  combined,  // Each rank does its part of the sum, the scan or the scatter, and those are combined.
  routed,    // Slices travel to or from the ranks that their indices name.
  filtered,  // Each rank has all of a scatter's few terms, and passes over those for the others.
  gathered,  // There is no rule, so each rank computes all of it.
};

struct home {
  std::vector<pull> pulls;  // the strongest first, which says where the value is at home
  method how = method::direct;
  cuts shares;               // unless direct: each rank's part of that axis
  int shared_axis = 0;       // of the first operand
  bool is_anchored = false;  // It is computed nowhere else.
  bool is_landmark = false;  // It is worked out first, which bounds the depth of the recursion.
  int depth = 0;             // of the formula, down to landmarks
};

// For each axis of an operand, the axis of the result that it runs along, or -1.
using axis_links = std::array<int, max_rank>;
axis_links links_of(const ir::dag& source, const ir::node& item, std::size_t operand);
// The axes along which a part of the result needs only the same part of its operands.
axis_set free_axes(const ir::dag& source, const ir::node& item);
int depth_axis(const ir::dag& source, const ir::node& product, std::size_t operand);

inline bool is_costly(const ir::node& item) {
  return item.does.is<ir::product, ir::sparse_product, ir::reduce, ir::solve, ir::eliminate,
                      ir::best, ir::scatter, ir::fourier, ir::scan, ir::sort, ir::result>();
}

inline double bytes_of(const ir::node& item) {
  return double(item.extents.size()) * size_of(item.type);
}

// The most bytes that any rank would have to receive to compute its box of a value.
double traffic(std::span<const pull> pulls, const shape& extents, const region& wanted);

// A statement in the form that the rules take, with the home of each value.
class homed_statement {
 public:
  explicit homed_statement(const problem& given);

  const ir::node& operator[](ir::value id) const { return dag[id]; }
  region region_at_home(ir::value id) const;
  // Null if there is none along any of the axes.
  const pull* strongest_pull(ir::value id, axis_set axes) const;

  ir::dag dag;                // without facts, and with stores of whole arrays
  std::vector<place> inputs;  // with their views applied
  std::vector<home> homes;
  // No more than this is brought to one rank at a time, where a rule can help it.
  double affordable_bytes = 0;

 private:
  // In simplify.cpp.
  ir::value add_simplified(const ir::node& item);
  ir::value add_input(const place& elements);
  ir::value add_view(const index_map& map, ir::value source);
  ir::value add_elementwise(operation code, dtype type, const shape& extents,
                            const ir::operand_list& operands);
  ir::value add_comparison_of_places(operation code, const shape& extents);
  ir::value add_structured(structure form, const ir::node& item);
  ir::value add_fourier(const ir::node& item);

  ir::value add(const ir::node& item);
  home home_of(const ir::node& item) const;
  std::vector<pull> linked_pulls(const ir::node& item) const;
  pull even_pull(const ir::node& item, axis_set axes) const;
  home combined_home(const ir::node& item, const pull& shared) const;
  home home_of_input(const place& elements) const;
  home home_of_view(const ir::node& item, const index_map& map) const;
  home home_of_reshape(const ir::node& item) const;
  home home_of_shift(const ir::node& item, int axis) const;
  home home_of_sum(const ir::node& item) const;
  home home_of_take(const ir::node& item, int axis) const;
  home home_of_scatter(const ir::node& item, ir::scatter scattering) const;
  home home_of_lines(const ir::node& item) const;

  const problem& given_;
};

// The distance of an ir::roll.
index_t shift_of(const problem& given, const ir::dag& source, const ir::node& roll);

// Runs of axes of two shapes of one size, which have the same elements.
struct axis_group {
  interval first, second;
};
boost::container::small_vector<axis_group, max_rank> groups_of(const shape& first,
                                                               const shape& second);
index_t size_of_axes(const shape& extents, interval axes);

}  // namespace gx::detail::distribution
