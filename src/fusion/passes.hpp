// The planner's passes after the rewrites, in the order in which make_plan runs them.
#pragma once

#include "fusion/rules/grouping.hpp"

namespace gx::detail::fusion {

// Pushes views down into the strides of reads, makes conversions explicit, and stores the values
// that no kernel can take as formulas: operands of products, and parts of oversized graphs.
graph build_graph(const ir::dag& source, const options& chosen);

// Decides what fuses (see grouping.hpp), and writes each group out as a step: loads, a program, and
// stores.
plan make_steps(graph& values, const ir::dag& source, const options& chosen);

// Moves the step that computes a product's operand into that product's loads, where that pays.
void fuse_operands(plan& result, const options& chosen);

// Here comes order_axes, for each step: see plan/axes.hpp.

// Moves costly work on the results of a reduction, such as a reciprocal, from the large step that
// uses them to the reduction's own. A softmax of doubles on chip gets one exponential for each.
void finish_reductions_once(plan& result);

// Moves elementwise work on a broadcast into a small step of its own, where that pays. A host's
// blocks already share such work.
void store_broadcast_work(plan& result, const options& chosen);

// Lets the steps that fill a temporary write to the output that it would be copied to.
void forward_results(plan& result, const ir::dag& source, const options& chosen);

// Where writing an output could change what is still to be read, copies whichever is smaller.
void protect_overlapping_inputs(plan& result, const ir::dag& source);

// Computes one triangle of a matrix times its own transpose and mirrors it, where that pays.
void halve_symmetric_products(plan& result, const options& chosen);

}  // namespace gx::detail::fusion
