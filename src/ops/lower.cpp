#include "ops/lower.hpp"

#include <algorithm>

#include "fusion/passes.hpp"
#include "ops/elementwise.hpp"
#include "ops/gemm.hpp"
#include "ops/scan.hpp"

namespace gx::detail::ops {
namespace {

class lowering {
 public:
  lowering(const fusion::plan& source, const architecture& target, std::string_view preferred)
      : target_(target), preferred_(preferred), result_{{source.buffers}} {
    for (const fusion::step& work : source.steps) {
      result_.launches.emplace_back();
      if (work.product) {
        lower_product(work);
      } else if (work.reducing) {
        lower_reduction(work);
      } else if (work.scans) {
        lower_scan(work);
      } else {
        add(work, elementwise_launch(result_.expanded, work));
      }
    }
    fusion::place_temporaries(result_.expanded);
  }

  gpu_plan take() && { return std::move(result_); }

 private:
  void add(const fusion::step& work, launch next) {
    result_.expanded.steps.push_back(work);
    add_launch(std::move(next));
  }

  void add_launch(launch next) {
    next.shape.starts_early = target_.has_early_start();
    result_.launches.back().push_back(std::move(next));
  }

  // Copies an operand so that its lines start at multiples of 128 bytes, without transposing it.
  void pack(const gemm_operand& operand, fusion::access& elements, int outer_axis,
            index_t& depth_stride) {
    const dtype type = operand.elements.type;
    // TMA wants a contiguous axis, and an axis of extent 1 has no stride.
    const int inner =
        operand.extents[operand.inner_axis()] > 1 ? operand.inner_axis() : operand.line_axis();
    layout where{operand.extents};
    where.strides[inner] = 1;
    where.strides[1 - inner] =
        operand.extents[1 - inner] > 1 ? round_up(operand.extents[inner], 128 / size_of(type)) : 0;
    const fusion::access packed{result_.expanded.add_temporary(type, where), type, 0,
                                where.strides};

    fusion::step copy = fusion::copy_step(operand.extents, operand.elements, packed, {});
    fusion::order_axes(copy);
    launch copying = elementwise_launch(result_.expanded, copy);
    copying.summary = "aligns an operand; " + copying.summary;
    add(copy, std::move(copying));

    elements = {packed.buffer, type};
    elements.strides[outer_axis] = where.strides[operand.outer_axis()];
    depth_stride = where.strides[operand.depth_axis()];
  }

  void lower_product(fusion::step work) {
    const std::vector<gemm_algorithm> all = gemm_algorithms(result_.expanded, work, target_);
    const auto named = std::find_if(all.begin(), all.end(), [&](const gemm_algorithm& candidate) {
      return candidate.name() == preferred_;
    });
    const gemm_algorithm& algorithm = named != all.end() ? *named : all.front();
    fusion::product_term& product = *work.product;
    if (algorithm.packs_left)
      pack(left_operand(work), product.left, work.row_axis(), product.left_stride);
    if (algorithm.packs_right)
      pack(right_operand(work), product.right, work.column_axis(), product.right_stride);
    const bool is_wgmma = algorithm.loop == main_loop::wgmma;
    partial_states partials;
    if (work.reducing) {
      partials = partial_states::allocate(
          result_.expanded, work,
          is_wgmma ? wgmma_states_per_result(work, algorithm.tile)
                   : pipelined_states_per_result(work, algorithm.tile, target_));
    }
    launch multiplying = (is_wgmma ? wgmma_launch : pipelined_launch)(result_.expanded, work,
                                                                      algorithm, target_, partials);
    multiplying.summary = algorithm.name();
    add_and_finish(work, std::move(multiplying), partials);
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
  std::string_view preferred_;
  gpu_plan result_;
};

}  // namespace

gpu_plan lower(const fusion::plan& source, const architecture& target, std::string_view preferred) {
  return lowering(source, target, preferred).take();
}

}  // namespace gx::detail::ops
