#include "ops/lower.hpp"

#include <algorithm>
#include <utility>

#include "fusion/passes.hpp"
#include "fusion/plan/solve_steps.hpp"
#include "ops/contraction/gemm_loops.hpp"
#include "ops/contraction/gemm_steps.hpp"
#include "ops/map/map.hpp"
#include "ops/reduce/chained_reduction.hpp"
#include "ops/reduce/trailing_pass.hpp"
#include "ops/scan/scan.hpp"
#include "ops/solve/solve.hpp"
#include "ops/sparse/sparse.hpp"

namespace gx::detail::ops {
namespace {

const fusion::step* largest_product(const fusion::plan& source) {
  const auto size = [](const fusion::step& work) {
    return work.product ? double(work.extents.size()) * double(work.product->depth) : 0;
  };
  const auto found =
      std::max_element(source.steps.begin(), source.steps.end(),
                       [&](const auto& a, const auto& b) { return size(a) < size(b); });
  return found != source.steps.end() && found->product ? &*found : nullptr;
}

launch product_launch(const gemm_job& job) {
  const main_loop loop = job.algorithm.loop;
  launch result = uses_wgmma(loop)          ? wgmma_launch(job)
                  : loop == main_loop::tiny ? tiny_launch(job)
                                            : pipelined_launch(job);
  result.summary = job.algorithm.name();
  return result;
}

class lowering {
 public:
  lowering(const fusion::plan& source, const architecture& target, const algorithm_choice& choice)
      : target_(target),
        choice_(choice),
        largest_(largest_product(source)),
        result_{{.buffers = source.buffers, .is_group = source.is_group}} {
    if (source.is_group) {
      lower_group(source.steps);
    } else {
      lower_steps(source.steps);
    }
    fusion::place_temporaries(result_.expanded);
  }

  gpu_plan take() && { return std::move(result_); }

 private:
  struct made_copy {
    gemm_operand source;
    operand_copy form;
    int buffer;
  };

  void lower_steps(std::span<const fusion::step> steps) {
    for (std::size_t i = 0; i < steps.size(); ++i) {
      result_.launches.emplace_back();
      if (i + 1 < steps.size() &&
          (lower_chain(steps[i], steps[i + 1]) || lower_trailing(steps[i], steps[i + 1]))) {
        ++i;
      } else {
        lower_step(steps[i]);
      }
    }
  }

  // These two return whether the steps can share their kernel.
  bool lower_chain(const fusion::step& first, const fusion::step& second) {
    const index_t blocks = chained_blocks(result_.expanded, first, second, target_);
    if (blocks == 0) return false;
    const partial_states partials = partial_states::allocate(result_.expanded, second, blocks);
    add(first, chained_launch(result_.expanded, first, second, partials));
    result_.expanded.steps.back().stores.push_back({partials.buffer});
    result_.launches.emplace_back();
    add(second, finishing_launch(result_.expanded, second, partials));
    result_.expanded.steps.back().loads.push_back(partials.buffer);
    return true;
  }

  bool lower_trailing(const fusion::step& first, const fusion::step& second) {
    const index_t parts = trailing_parts(result_.expanded, first, second);
    if (parts == 0) return false;
    const fusion::access counters = cleared_counters(1 + first.rows());
    const partial_states partials = partial_states::allocate(result_.expanded, first, parts);
    result_.launches.emplace_back();
    add(second, trailing_launch(result_.expanded, first, second, target_, partials, counters));
    std::vector<fusion::store>& stores = result_.expanded.steps.back().stores;
    stores.insert(stores.end(), first.stores.begin(), first.stores.end());
    stores.insert(stores.end(), {{partials.buffer}, {counters}});
    return true;
  }

  void lower_step(const fusion::step& work, std::string_view purpose = {}) {
    const std::size_t first = result_.launches.back().size();
    if (work.product) {
      lower_product(work);
    } else if (work.sparse) {
      lower_sparse(work);
    } else if (work.solve) {
      lower_solve(work);
    } else if (work.reducing) {
      lower_reduction(work);
    } else if (work.scans) {
      lower_scan(work);
    } else {
      add(work, elementwise_launch(result_.expanded, work));
    }
    result_.launches.back()[first].summary.insert(0, purpose);
  }

  void add(const fusion::step& work, launch next) {
    result_.expanded.steps.push_back(work);
    add_launch(std::move(next));
  }

  void add_launch(launch next) {
    next.shape.starts_early &= target_.has_early_start();
    result_.launches.back().push_back(std::move(next));
  }

  // One that needs no workspace is always among them.
  gemm_algorithm choose(const gemm_problem& problem) const {
    const std::vector<gemm_algorithm> all = gemm_algorithms(problem);
    const bool is_largest = largest_ != nullptr && problem.first().extents == largest_->extents &&
                            problem.product().depth == largest_->product->depth;
    for (const gemm_algorithm& candidate : all) {
      if (is_largest && !choice_.preferred.empty() && candidate.name() == choice_.preferred)
        return candidate;
    }
    return *std::find_if(all.begin(), all.end(), [&](const gemm_algorithm& candidate) {
      return candidate.workspace_bytes <= choice_.max_workspace_bytes;
    });
  }

  void lower_group(std::span<const fusion::step> members) {
    const gemm_problem problem{result_.expanded, members, target_};
    const gemm_algorithm algorithm = choose(problem);
    const int table = result_.expanded.add_temporary(dtype::uint8, {});
    launch multiplying = product_launch({problem, algorithm, members.front(), {}, table});
    result_.expanded.buffers[table].bytes = multiplying.table->bytes();
    result_.launches.emplace_back();
    add({.stores = {{{table}}}}, std::move(multiplying));
  }

  void lower_product(fusion::step work) {
    const std::optional<side> triangle = triangle_beside_vector(work);
    for (const fusion::step& writing : write_out_structures(result_.expanded, work, triangle))
      lower_step(writing, "writes out an operand; ");
    if (triangle) {
      const int sums = add_slice_buffer(result_.expanded, work, triangle_slices(work));
      add({.product = work.product, .stores = {{{sums}}}},
          triangle_vector_launch(result_.expanded, work, *triangle, sums));
      return sum_slices(work, triangle_slices(work), sums);
    }
    const gemm_algorithm algorithm = choose({result_.expanded, {&work, 1}, target_});
    latest_copies_ = {};
    for (const fusion::step& panel : cut_into_panels(work, algorithm.panel))
      lower_panel(panel,
                  algorithm.tail && panel.extents != algorithm.panel ? *algorithm.tail : algorithm);
  }

  void lower_panel(const fusion::step& panel, const gemm_algorithm& algorithm) {
    fusion::step ready = panel;
    for (const side which : both_sides) {
      if (const std::optional<operand_copy>& form = algorithm.copies[int(which)])
        read_copy(ready, which, *form, copy_of(operand_of(panel, which), *form, which));
    }
    if (algorithm.slices == 1) return multiply(ready, panel, algorithm);

    const int sums = add_slice_buffer(result_.expanded, panel, algorithm.slices);
    multiply(storing_slices(ready, algorithm.slices, sums),
             storing_slices(panel, algorithm.slices, sums), algorithm);
    sum_slices(panel, algorithm.slices, sums);
  }

  void sum_slices(const fusion::step& work, index_t slices, int buffer) {
    std::string_view purpose = "adds up the slices; ";
    for (const fusion::step& rest : summing_steps(result_.expanded, work, slices, buffer))
      lower_step(rest, std::exchange(purpose, {}));
  }

  // Neighbouring panels share an operand, and so do the two sides of A * A.t().
  int copy_of(const gemm_operand& operand, const operand_copy& form, side which) {
    std::optional<made_copy>& own = latest_copies_[int(which)];
    for (const std::optional<made_copy>& made : latest_copies_) {
      if (made && result_.expanded.are_same(made->source.elements, operand.elements) &&
          made->source.extents == operand.extents && made->form == form)
        return made->buffer;
    }
    const fusion::step copying = copying_step(result_.expanded, operand, form);
    lower_step(copying, form.pieces > 1 ? "splits an operand; " : "copies an operand; ");
    own = {operand, form, copying.stores[0].to.buffer};
    if (form.zeros(operand.extents) > 0)
      lower_step(padding_step(operand.extents, form, own->buffer), "pads the copy; ");
    return own->buffer;
  }

  void multiply(const fusion::step& work, const fusion::step& uncopied,
                const gemm_algorithm& algorithm) {
    partial_states partials;
    if (work.reducing) {
      partials = partial_states::allocate(
          result_.expanded, work,
          uses_wgmma(algorithm.loop) ? wgmma_states_per_result(work, algorithm, target_)
                                     : pipelined_states_per_result(work, algorithm.tile, target_));
    }
    launch multiplying =
        product_launch({{result_.expanded, {&work, 1}, target_}, algorithm, uncopied, partials});
    add_and_finish(work, std::move(multiplying), partials);
    // Floats outlive their pieces, because the kernel may fall back on them.
    if (algorithm.loop != main_loop::split_float) return;
    for (const fusion::access& read : operand_reads(uncopied))
      result_.expanded.steps.back().loads.push_back(read);
  }

  void lower_sparse(const fusion::step& work) {
    const std::optional<fusion::access> piece_sums = allocate_piece_sums(result_.expanded, work);
    if (piece_sums)
      add({.sparse = work.sparse, .stores = {{*piece_sums}}},
          sparse_pieces_launch(result_.expanded, work, *piece_sums));
    partial_states partials;
    launch multiplying = sparse_launch(result_.expanded, work, target_, piece_sums, partials);
    add_and_finish(work, std::move(multiplying), partials);
    if (piece_sums) result_.expanded.steps.back().loads.push_back(*piece_sums);
  }

  void lower_solve(const fusion::step& work) {
    const int order = block_solve_order(work, target_);
    if (work.columns() > 1 || work.rows() <= order) {
      bool is_first = true;
      for (const fusion::step& part : fusion::blocked_solve(work, order)) {
        part.solve ? add(part, block_solve_launch(part, target_, std::exchange(is_first, false)))
                   : lower_product(part);
      }
      return;
    }
    const fusion::access counters = cleared_counters(2);
    add(work, chained_solve_launch(work, target_, counters.buffer));
    result_.expanded.steps.back().loads.push_back(counters);
  }

  // By which the blocks of one kernel signal each other.
  fusion::access cleared_counters(index_t count) {
    const shape extents{1, {count}};
    const fusion::access counters{
        result_.expanded.add_temporary(dtype::int32, packed_layout(extents)), dtype::int32, 0, {1}};
    lower_step(fusion::clearing_step(extents, counters), "clears the counters; ");
    return counters;
  }

  void lower_reduction(const fusion::step& work) {
    const index_t splits = reduction_splits(result_.expanded, work, target_);
    const partial_states partials =
        splits > 1 ? partial_states::allocate(result_.expanded, work, splits) : partial_states{};
    add_and_finish(work, reduction_launch(result_.expanded, work, partials), partials);
  }

  void lower_scan(const fusion::step& work) {
    const partial_states totals = scan_totals(result_.expanded, work, target_);
    add(work, scan_launch(result_.expanded, work, totals, totals.per_result > 0));
    if (totals.per_result > 0)
      add_second(scan_launch(result_.expanded, work, totals, false), totals);
  }

  void add_and_finish(const fusion::step& work, launch first, const partial_states& partials) {
    add(work, std::move(first));
    if (partials.per_result > 0)
      add_second(finishing_launch(result_.expanded, work, partials), partials);
  }

  // What passes between a step's two kernels counts as one more store, which lasts through both.
  void add_second(launch second, const partial_states& passed) {
    result_.expanded.steps.back().stores.push_back({passed.buffer});
    add_launch(std::move(second));
  }

  const architecture& target_;
  const algorithm_choice& choice_;
  const fusion::step* largest_;
  gpu_plan result_;
  std::array<std::optional<made_copy>, 2> latest_copies_;  // for each side
};

}  // namespace

gpu_plan lower(const fusion::plan& source, const architecture& target,
               const algorithm_choice& choice) {
  return lowering(source, target, choice).take();
}

std::vector<std::string> algorithm_names(const fusion::plan& source, const architecture& target) {
  std::vector<std::string> names;
  const fusion::step* const largest = largest_product(source);
  if (largest == nullptr || triangle_beside_vector(*largest)) return names;
  fusion::plan whole{source.buffers};
  fusion::step work = *largest;
  write_out_structures(whole, work);
  for (const gemm_algorithm& algorithm : gemm_algorithms({whole, {&work, 1}, target}))
    names.push_back(algorithm.name());
  return names;
}

}  // namespace gx::detail::ops
