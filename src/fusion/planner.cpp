#include "fusion/planner.hpp"

#include <range/v3/range/conversion.hpp>
#include <range/v3/view/transform.hpp>

#include "fusion/passes.hpp"
#include "fusion/plan/axes.hpp"
#include "fusion/plan/describe.hpp"
#include "fusion/rewrite/rules.hpp"

namespace gx::detail::fusion {
namespace {

struct named_rule {
  std::string_view name;
  std::optional<ir::value> (*apply)(rewriting&, const ir::node&);
};

// Each is a pass of its own, so it sees the uses that those before it have left.
constexpr std::array rules{named_rule{"scale_by_diagonal", scale_by_diagonal},
                           named_rule{"sum_diagonal_of_product", sum_diagonal_of_product},
                           named_rule{"deepen_summed_product", deepen_summed_product},
                           named_rule{"fold_batch_of_vectors", fold_batch_of_vectors},
                           named_rule{"fold_sharers_of_matrices", fold_sharers_of_matrices},
                           named_rule{"order_product_chain", order_product_chain},
                           named_rule{"join_summed_products", join_summed_products},
                           named_rule{"normalise_before_product", normalise_before_product},
                           named_rule{"multiply_parts_apart", multiply_parts_apart},
                           named_rule{"sum_shallow_product", sum_shallow_product},
                           named_rule{"contract_multiply_add", contract_multiply_add}};

struct pass_observer {
  const options& chosen;

  template <class State>
  void operator()(std::string_view pass, const State& state) const {
    if (chosen.observe) chosen.observe(pass, to_text(state));
    if constexpr (std::is_same_v<State, ir::dag>) verify(state);
  }
};

// Also returns the rewritten IR.
std::pair<plan, ir::dag> first_passes(const ir::dag& source, const options& chosen) {
  const pass_observer after{chosen};
  after("record", source);
  ir::dag operations = merge_equal_nodes(source, chosen.target);
  after("merge_equal_nodes", operations);
  for (const auto& [name, apply] : std::span(rules).first(chosen.fuse ? rules.size() : 0)) {
    operations = rewrite(operations, chosen.target, apply);
    after(name, operations);
  }

  graph values = build_graph(operations, chosen);
  after("build_graph", values);
  plan result = make_steps(values, operations, chosen);
  after("make_steps", result);
  return {std::move(result), std::move(operations)};
}

}  // namespace

plan make_draft(const ir::dag& source, const options& chosen) {
  return first_passes(source, chosen).first;
}

plan make_plan(const ir::dag& source, const options& chosen) {
  const pass_observer after{chosen};
  auto [result, operations] = first_passes(source, chosen);
  if (chosen.fuse) fuse_operands(result, chosen);
  after("fuse_operands", result);
  for (step& work : result.steps) order_axes(work);
  after("order_axes", result);
  if (chosen.fuse && chosen.target.is_gpu()) finish_reductions_once(result);
  after("finish_reductions_once", result);
  if (chosen.fuse && chosen.target.is_gpu()) store_broadcast_work(result, chosen);
  after("store_broadcast_work", result);
  if (chosen.fuse) forward_results(result, operations, chosen);
  after("forward_results", result);
  protect_overlapping_inputs(result, operations);
  after("protect_overlapping_inputs", result);
  if (chosen.fuse) halve_symmetric_products(result, chosen);
  after("halve_symmetric_products", result);
  place_temporaries(result.memory,
                    result.steps | ranges::views::transform(uses_of) | ranges::to_vector);
  return std::move(result);
}

}  // namespace gx::detail::fusion
