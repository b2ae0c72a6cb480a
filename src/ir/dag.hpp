// What the planner is given: typed operations, the stores that are their only effect, and the facts
// about the arrays that a plan may depend on. No address and no value is among those.
#pragma once

#include <gx/core/index_map.hpp>
#include <gx/core/remark.hpp>
#include <gx/core/user_function.hpp>

#include <bitset>
#include <boost/container/static_vector.hpp>
#include <memory>

#include "ir/operations.hpp"

namespace gx::detail::ir {

// The number of the node that defines it.
using value = int;
using operand_list = boost::container::static_vector<value, user_function::max_parameters>;

struct node {
  any_operation does;
  dtype type{};  // as it is computed, so a small float only where it has been rounded
  shape extents;
  operand_list operands;  // earlier nodes

  bool operator==(const node&) const = default;
};

// No kernel cares about more.
inline constexpr int max_alignment = 16;

struct array_facts {
  dtype type{};
  layout where;   // with offset 0
  int phase = 0;  // how many bytes the first element lies past a multiple of max_alignment
  // Of an input: the first one that starts at the same address, as a matrix and its transpose do.
  int first_twin = 0;
  // The first that covers much the same memory, as the windows of a stencil do.
  int first_neighbour = 0;
  // In elements from that one, if this is the same array shifted by a few places. Otherwise 0.
  index_t distance = 0;
};

// Every store happens after every read.
struct store {
  array_facts array;
  value source = 0;
  std::optional<triangle_part> part;  // if only that is written
};

enum class overlap : std::uint8_t {
  none,
  same_start,  // the first elements coincide and have one size, so strides decide the rest
  possible,
};

using remark_set = std::bitset<remark_texts.size()>;

// To append and then fill in. Copying one is several times quicker than the string instruction with
// which the compiler would clear a new one.
extern const node blank_node;
extern const array_facts blank_facts;
extern const store blank_store;

struct dag {
  static constexpr std::size_t max_nodes = 1 << 18;

  std::vector<node> nodes;
  std::vector<index_map> maps;
  std::vector<std::shared_ptr<const user_function>> functions;
  std::vector<array_facts> inputs;
  std::vector<store> stores;
  std::vector<overlap> overlaps;  // for each store, of each input
  remark_set remarks;

  const node& operator[](value id) const { return nodes[id]; }
  overlap overlap_of(std::size_t input, std::size_t store) const {
    return overlaps[store * inputs.size() + input];
  }

  // Formulas, the BLAS and the rewrite rules all build with these.
  value add(const node& item);
  // The same for the commonest nodes of a warm assignment, where copying one would stall on the
  // stores that made it.
  template <class Operation>
  value emplace(Operation does, dtype type, const shape& extents,
                std::initializer_list<value> operands = {}) {
    check_room();
    node& item = nodes.emplace_back(blank_node);
    item.does.template emplace<Operation>(does);
    item.type = type;
    item.extents = extents;
    for (const value operand : operands) item.operands.push_back(operand);
    return value(nodes.size()) - 1;
  }
  value add_view(const index_map& map, value source);
  value add_call(const std::shared_ptr<const user_function>& function, const shape& extents,
                 const operand_list& operands);
  // A node of another DAG, whose operands have been renumbered for this one.
  value add_from(const dag& other, const node& item);
  // Keeps the capacity.
  void clear();

  void check_room() const;
};

// Two DAGs have the same plan if they give the same words.
void make_key(const dag& source, std::vector<std::int64_t>& key);

// Throws gx::error, with the DAG's text, at the first node or store that breaks a rule.
void verify(const dag& source);

// A line for each node, such as "%2: float 4x3 = reduce{kind=sum, axes=1, operand_type=float} %1".
std::string to_text(const dag& source);
// Such as "4x3 strides 3,1 offset 5".
std::string to_text(const layout& where);

}  // namespace gx::detail::ir
