// The planner's passes, in the order in which make_plan runs them. All are pure.
#pragma once

#include "fusion/plan/plan.hpp"
#include "fusion/rules/grouping.hpp"

namespace gx::detail::fusion {

// Turns the recorded tree into a DAG, so that later passes see how often each value is used.
tape merge_equal_entries(const tape& source);

// Regroups (a * b) * c as a * (b * c), and the reverse, where that takes fewer operations.
tape order_product_chains(const tape& source);

// Rewrites a * b + c as one FMA where nothing else uses a * b. The compilers are told not to
// contract, because they would give one subexpression different values in different places.
tape contract_multiply_adds(const tape& source);

// Pushes views down into the strides of reads, makes conversions explicit, and stores the values
// that no kernel can take as formulas: operands of products, and parts of oversized graphs.
graph build_graph(const tape& source, const options& chosen);

// Here comes form_groups, which decides what fuses: see grouping.hpp.

// Writes each group out as a step: loads, a program, and stores.
plan make_steps(const graph& values, const std::vector<group>& groups, const tape& source);

// Moves the step that computes a product's operand into that product's loads, where that pays.
void fuse_operands(plan& result);

// Orders a step's axes so that it writes contiguously, and merges those that all accesses allow.
// Kernels then depend on far fewer layouts than users have.
void order_axes(step& work);

// Sends an output through a temporary if writing it could change what is still to be read.
void protect_overlapping_inputs(plan& result, const tape& source);

// Packs the temporaries into one allocation, in which those not alive together share space.
void place_temporaries(plan& result);

}  // namespace gx::detail::fusion
