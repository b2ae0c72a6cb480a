// Each result first takes in every product and reduction that it can. Groups that can run side by
// side are then merged. A product or reduction that would still be computed twice is marked to be
// stored, and the groups are formed again. Computing it twice is never an option, whatever the
// cost: two kernels could give one subexpression two values.
#include "fusion/rules/grouping.hpp"

#include <range/v3/view/reverse.hpp>

#include <algorithm>
#include <map>
#include <set>

#include "fusion/graph/chains.hpp"
#include "fusion/rules/product_fusion.hpp"
#include "fusion/rules/reduction_fusion.hpp"
#include "fusion/rules/sparse_fusion.hpp"

namespace gx::detail::fusion {
namespace {

namespace reasons {
constexpr std::string_view shared = "it is used in more than one place or position";
constexpr std::string_view no_slice = "the product is broadcast, reshaped or cut diagonally";
constexpr std::string_view second = "a kernel has one product, and its user has a larger one";
constexpr std::string_view rows = "its user's reductions need more than one pass over the product";
constexpr std::string_view reduction =
    "its user runs along other axes, or its rows do not fit on chip";
constexpr std::string_view sparse =
    "its user takes only a part of the sparse product, or reduces along one axis";
constexpr std::string_view chain = "a chained product takes only elementwise work on all of it";
constexpr std::string_view alone =
    "a scan, a sort, a scatter or an elimination takes a step of its own";
constexpr std::string_view solve = "a solve works in place on its right side";
constexpr std::string_view fourier = "a Fourier transform reads and writes memory";
constexpr std::string_view unfused = "GX_FUSION is off";
}  // namespace reasons

class grouper {
 public:
  grouper(graph& values, const ir::dag& source, const options& chosen)
      : graph_(values), dag_(source), options_(chosen) {
    const std::vector<bool> live = graph_.live_nodes();
    for (node_id id = graph_.size() - 1; id >= 0; --id) {
      if (live[id] && graph_[id].is<stored_array>() &&
          graph_.has_costly_read(graph_[id].operands[0]))
        stored_as_[graph_[id].operands[0]] = id;
    }
  }

  std::vector<group> run() {
    while (true) {
      std::vector<group> groups = merged(one_for_each_result());
      if (!mark_repeated_work(groups)) return groups;
    }
  }

 private:
  // Operands come before their users.
  std::vector<group> one_for_each_result() {
    std::vector<group> groups;
    std::map<node_id, std::string_view> pending;
    const auto add = [&](group made, std::string_view reason) {
      group& work = groups.emplace_back(std::move(made));
      work.reason = reason;
      for (const node_id read : reads_from_memory(work)) {
        if (const node_id array = graph_[read].operands[0]; is_computed(array))
          pending.try_emplace(array, why_stored(read, work));
      }
    };
    for (std::size_t index = graph_.outputs.size(); index-- > 0;) {
      const layout& where = dag_.stores[index].array.where;
      if (where.extents.size() > 0)
        add(grow({graph_.outputs[index], std::nullopt, index, where}), {});
    }
    while (!pending.empty()) {
      const auto [array, reason] = *pending.rbegin();
      add(group_for(array), reason);
      pending.erase(array);
    }
    std::reverse(groups.begin(), groups.end());
    return groups;
  }

  bool is_computed(node_id array) const { return !graph_[array].is<ir::input, ir::iota>(); }
  bool is_alone(node_id array) const {
    return graph_[array].is_line_operation() || graph_[array].is<scatter_array, eliminated_array>();
  }

  group group_for(node_id array) {
    const node source = graph_[array];
    if (is_alone(array)) {
      group work{.extents = squeezed(source.where).extents, .is_alone = true};
      // What a scatter starts from is not among its step's values, and nor are right sides.
      const std::size_t count = source.is<scatter_array>()      ? 2
                                : source.is<eliminated_array>() ? 1
                                                                : source.operands.size();
      for (const node_id operand : std::span(source.operands).first(count))
        work.results.push_back(prepared({operand, array, work.results.size(), source.where}));
      return work;
    }
    const layout where = graph_.storage_layout(array);
    const node_id read = graph_.read(array, where);
    return grow({graph_.is_costly_read(read) ? read : source.operands[0], array, 0, where});
  }

  std::vector<node_id> reads_from_memory(const group& work) const {
    std::vector<node_id> reads = graph_.values_under(work.roots());
    std::erase_if(
        reads, [&](node_id id) { return !graph_[id].is<read_value>() || id == work.product_read; });
    if (work.product_read) {
      const node& product = graph_.array_of(*work.product_read);
      const node_id scores =
          product.is_chain()
              ? chain_parts(product).scores.value_or(chain_parts::product_reads{-1}).sums
              : -1;
      for (const node_id id : graph_.values_under(product.operands)) {
        if (graph_[id].is<read_value>() && id != scores) reads.push_back(id);
      }
    }
    for (const result& written : work.results) {
      if (!written.array || !graph_[*written.array].is<solved_array, eliminated_array>()) continue;
      const std::vector<node_id>& operands = graph_[*written.array].operands;
      reads.insert(reads.end(), operands.begin() + 1, operands.end());
    }
    return reads;
  }

  std::string_view why_stored(node_id read, const group& user) const {
    const node_id array = graph_[read].operands[0];
    if (graph_[array].is<stored_array>()) return graph_.reason_for(array);
    if (graph_[array].is<solved_array>()) return reasons::solve;
    if (graph_[array].is<fourier_array>()) return reasons::fourier;
    if (is_alone(array) || user.is_alone) return reasons::alone;
    if (!options_.fuse) return reasons::unfused;
    if (must_store_.contains(array)) return reasons::shared;
    if (graph_[array].is<reduction_array>()) return reasons::reduction;
    if (graph_[array].is<sparse_product_array>() && !user.product_read) return reasons::sparse;
    if (graph_[array].is_chain()) return reasons::chain;
    if (!as_slice_of_product(graph_[read].where, graph_[array].where)) return reasons::no_slice;
    return user.product_read ? reasons::second : reasons::rows;
  }

  // Without the axes of extent 1.
  result prepared(result wanted) {
    // An epilogue that an earlier step stores anyway is read from there. Computing it again would
    // take a second temporary, for the bare product.
    const node_id whole = wanted.value;
    wanted.value = graph_.replaced(whole, [&](node_id id) {
      const auto found = stored_as_.find(id);
      if (id == whole || found == stored_as_.end() ||
          (wanted.array && found->second >= *wanted.array))
        return id;
      return graph_.read(found->second, graph_[found->second].where);
    });
    wanted.value = *graph_.moved(wanted.value, [](const layout& where) { return squeezed(where); });
    wanted.where = squeezed(wanted.where);
    return wanted;
  }

  group grow(const result& wanted) {
    const auto may_inline = [&](node_id array) {
      return array == wanted.array || !must_store_.contains(array);
    };
    group work{squeezed(wanted.where).extents, {prepared(wanted)}};
    if (!wanted.array && work.extents.rank == 2) work.part = dag_.stores[wanted.number].part;
    if (!work.part) inline_reductions(graph_, work, may_inline);
    if (!needs_resident_rows(graph_, work)) choose_product(work, may_inline);
    if (!work.product_read && !work.reduced_axes && !work.part) undo_reshape(work, may_inline);
    return work;
  }

  // Elementwise work on a reshaped product is its epilogue if all of it can take that shape.
  void undo_reshape(group& work, const std::function<bool(node_id)>& may_inline) {
    for (const node_id id : graph_.values_under(work.roots())) {
      if (!graph_.reads<product_array, chained_array>(id)) continue;
      const shape extents = squeezed(graph_.array_of(id).where).extents;
      if (extents.size() != work.extents.size()) continue;
      const auto reshape = [&](const layout& where) { return reshaped_layout(where, extents); };
      const std::optional<layout> where = reshape(work.results[0].where);
      const std::optional<node_id> value = graph_.moved(work.results[0].value, reshape);
      if (!where || !value) continue;
      group reshaped{extents, work.results};
      reshaped.results[0].value = *value;
      reshaped.results[0].where = *where;
      choose_product(reshaped, may_inline);
      if (!reshaped.product_read) continue;
      work = std::move(reshaped);
      return;
    }
  }

  // The others are stored. The longest has the most time in which to hide the epilogue.
  void choose_product(group& work, const std::function<bool(node_id)>& may_inline) const {
    double longest = 0;
    for (const node_id id : graph_.values_under(work.roots())) {
      if (!graph_.reads_product(id) || !may_inline(graph_[id].operands[0])) continue;
      const node& product = graph_.array_of(id);
      const std::optional<index_map> slice = as_slice_of_product(graph_[id].where, product.where);
      if (!slice) continue;
      if (product.is_chain()) {
        if (work.reduced_axes || work.part || !is_all_of_product(*slice, product.where)) continue;
        work.product_read = id;
        break;
      }
      const cost::demand multiplying =
          cost::product_of(double(work.extents.size()), 1, double(depth_of(graph_, product)),
                           graph_[product.operands.back()].type, options_.target);
      const double time = multiplying.multiply_adds / multiplying.multiply_add_rate;
      if (time < longest) continue;
      const bool fits =
          product.is<sparse_product_array>()
              ? can_take_sparse_product(*slice, product.where, work.reduced_axes)
              : !work.reduced_axes ||
                    epilogue_can_reduce(*slice, product.where.extents.rank, *work.reduced_axes);
      if (!fits) continue;
      longest = time;
      work.product_read = id;
    }
    if (work.product_read) work.inlined.push_back(graph_[*work.product_read].operands[0]);
  }

  std::optional<group> combined(group first, const group& second) const {
    const bool axes_agree =
        !first.reduced_axes || !second.reduced_axes || first.reduced_axes == second.reduced_axes;
    if (first.extents != second.extents || first.product_read != second.product_read || !axes_agree)
      return std::nullopt;
    if (first.is_alone || second.is_alone) return std::nullopt;
    if (!first.reduced_axes) first.reduced_axes = second.reduced_axes;
    if (first.reason.empty()) first.reason = second.reason;
    first.results.insert(first.results.end(), second.results.begin(), second.results.end());
    for (const node_id array : second.inlined) {
      if (std::find(first.inlined.begin(), first.inlined.end(), array) == first.inlined.end())
        first.inlined.push_back(array);
    }
    return is_feasible(graph_, first) ? std::optional(first) : std::nullopt;
  }

  // Each group runs as late as its users allow, which keeps temporaries short-lived. Groups that
  // are equally far from the outputs cannot depend on each other, so those may merge.
  std::vector<group> merged(const std::vector<group>& groups) const {
    std::unordered_map<node_id, std::size_t> distance_of;
    std::vector<std::vector<group>> by_distance;
    for (const group& work : groups | ranges::views::reverse) {
      const std::optional<node_id>& array = work.results[0].array;
      const std::size_t distance = array ? distance_of.at(*array) : 0;
      for (const node_id read : reads_from_memory(work)) {
        std::size_t& earlier = distance_of[graph_[read].operands[0]];
        earlier = std::max(earlier, distance + 1);
      }
      by_distance.resize(std::max(by_distance.size(), distance + 1));
      merge_into(by_distance[distance], work);
    }
    std::vector<group> ordered;
    for (const std::vector<group>& peers : by_distance)
      ordered.insert(ordered.end(), peers.begin(), peers.end());
    std::reverse(ordered.begin(), ordered.end());
    return ordered;
  }

  void merge_into(std::vector<group>& peers, const group& work) const {
    for (group& peer : peers) {
      if (std::optional<group> both = options_.fuse ? combined(work, peer) : std::nullopt) {
        peer = std::move(*both);
        return;
      }
    }
    peers.push_back(work);
  }

  // Returns whether it marked any.
  bool mark_repeated_work(const std::vector<group>& groups) {
    std::map<node_id, int> times;
    for (const group& work : groups) {
      for (const node_id array : work.inlined) ++times[array];
    }
    const std::size_t before = must_store_.size();
    for (const auto& [array, count] : times) {
      if (count > 1) must_store_.insert(array);
    }
    return must_store_.size() > before;
  }

  graph& graph_;
  const ir::dag& dag_;
  const options& options_;
  std::unordered_map<node_id, node_id> stored_as_;  // from a costly value to its first temporary
  std::set<node_id> must_store_;
};

}  // namespace

std::vector<node_id> group::roots() const {
  std::vector<node_id> values;
  values.reserve(results.size());
  for (const result& written : results) values.push_back(written.value);
  return values;
}

std::vector<group> form_groups(graph& values, const ir::dag& source, const options& chosen) {
  return grouper(values, source, chosen).run();
}

}  // namespace gx::detail::fusion
