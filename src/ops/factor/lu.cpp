// LU with look-ahead: the next panel is updated first, and factored beside the update of the rest.
#include <fmt/format.h>

#include "fusion/plan/axes.hpp"
#include "ops/codegen/functor.hpp"
#include "ops/factor/panels.hpp"
#include "ops/solve/substitution.hpp"

namespace gx::detail::ops {
namespace {

class lu_emitter {
 public:
  lu_emitter(emitter& out, const fusion::step& work)
      : out_(out),
        matrix_(work.stores[0].to),
        failure_(work.stores[1].to),
        pivots_(work.stores[2].to),
        order_(work.rows()),
        moves_(out.memory.add_temporary(dtype::int32,
                                        packed_layout({1, {2 * round_up(order_, panel_width)}}))) {}

  void factor() {
    out_.add(panel(0));
    index_t first = 0;
    for (; first + panel_width < order_; first += panel_width) {
      const index_t next = first + panel_width, others = std::min(next + panel_width, order_);
      update(first, next, others, 0);
      out_.side_by_side(panel(next), [&] { update(first, others, order_, first); });
    }
    update(first, order_, order_, first);
  }

 private:
  index_t width_of(index_t first) const { return std::min(order_ - first, panel_width); }
  fusion::access moves_of(index_t first) const { return {moves_, dtype::int32, 2 * first}; }

  command panel(index_t first) const {
    constexpr int threads = 512, shared_bytes = 26 << 10;
    constexpr int held_bytes = (128 << 10) / threads;  // half of a thread's registers
    const index_t rows = order_ - first;
    const auto blocks =
        int(std::min<index_t>(divide_up(rows, threads), out_.target.max_cluster_size()));
    const int own_rows = power_of_two(divide_up(rows, blocks * threads), held_bytes);
    const int strip = std::min(held_bytes / own_rows / size_of(matrix_.type), 16);
    command result{.shape = {std::uint32_t(blocks), threads, shared_bytes, blocks},
                   .summary = fmt::format("factors a panel of {} x {}", rows, width_of(first))};
    for (const fusion::access& each :
         {matrix_.from(first, first), moves_of(first), pivots_, failure_})
      result.arguments.add_operand(each, 0, use::write);
    for (const index_t each : {matrix_.strides[1], rows, width_of(first), first})
      result.arguments.add(each);
    generate_kernel(result,
                    {"lu_panel",
                     {"ops/factor/lu_panel.cuh"},
                     fmt::format("  using element = {};\n"
                                 "  static constexpr int threads = {}, shared_bytes = {};\n"
                                 "  static constexpr int width = {}, strip = {}, rows = {};\n",
                                 device_type_name(matrix_.type), threads, shared_bytes, panel_width,
                                 strip, own_rows),
                     "lu_panel_kernel<config>"});
    spread_blocks(result.shape, out_.target);
    return result;
  }

  // Applies a panel to the columns from `begin` to `end`, and its interchanges to the first `left`.
  void update(index_t first, index_t begin, index_t end, index_t left) {
    if (begin < end || left > 0) out_.add(rows_of_u(first, begin, end, left));
    if (begin == end) return;
    const index_t below = first + panel_width;
    fusion::step work = subtraction_step({2, {order_ - below, end - begin}}, panel_width,
                                         matrix_.from(below, begin), matrix_.from(below, first),
                                         matrix_.from(first, begin));
    order_axes(work);
    out_.lower(work, "updates later columns; ");
  }

  command rows_of_u(index_t first, index_t begin, index_t end, index_t left) const {
    constexpr int warps = 8;
    // Few columns wait for the substitution, and many for the loads of the triangle.
    const int columns = end - begin + left > panel_width ? 4 : 1;
    const index_t blocks =
        divide_up(end - begin, warps * columns) + divide_up(left, warps * columns);
    command result{.shape = {checked_block_count(blocks), 32 * warps,
                             triangle_elements(panel_width) * size_of(matrix_.type)},
                   .summary = "interchanges rows, and solves for those of U"};
    result.arguments.add_operand(matrix_.from(first, first), 2);
    result.arguments.add_operand(matrix_.from(first, begin), 2, use::write);
    for (const index_t each : {width_of(first), end - begin, panel_width})
      result.arguments.add(each);
    result.arguments.add_operand(moves_of(first), 0);
    result.arguments.add_operand(matrix_.from(first, 0), 0, use::write);
    result.arguments.add(left);
    generate_kernel(result,
                    {"lu_rows",
                     {"ops/factor/lu_rows.cuh"},
                     triangle_config({matrix_, {.diagonal = unit_diagonal}},
                                     {panel_width, 32, columns, warps}, result.shape.threads),
                     "lu_rows_kernel<config>"});
    return result;
  }

  emitter& out_;
  fusion::access matrix_, failure_, pivots_;
  index_t order_;
  int moves_;  // a row_moves for each panel
};

}  // namespace

void emit_lu(emitter& out, const fusion::step& work) { lu_emitter(out, work).factor(); }

}  // namespace gx::detail::ops
