// The family for triangular solves.
#include <fmt/format.h>

#include "fusion/parts/solve_steps.hpp"
#include "ops/codegen/functor.hpp"
#include "ops/families.hpp"
#include "ops/solve/substitution.hpp"

namespace gx::detail::ops {
namespace {

argument_block solve_arguments(const fusion::step& work) {
  const fusion::step turned = fusion::as_lower_solve(work);
  argument_block arguments;
  arguments.add_operand(turned.solve()->matrix, 2);
  arguments.add_operand(turned.stores[0].to, 2, use::write);
  for (const index_t value : {work.rows(), work.columns(), work.solve()->bandwidth})
    arguments.add(value);
  return arguments;
}

void generate_solver(command& result, const fusion::step& work, const solver_shape& chosen,
                     std::string_view kernel) {
  const fusion::solve_term& term = *work.solve();
  generate_kernel(result, {kernel, headers_for(term.matrix.type, "ops/solve/triangular_solve.cuh"),
                           triangle_config(term, chosen, result.shape.threads),
                           fmt::format("{}_kernel<config>", kernel)});
}

// The most rows that one block solves. Larger blocks need fewer launches, but leave less of the
// arithmetic to the faster products. That pays until the columns need several waves.
int block_solve_order(const fusion::step& work, const cost::machine& target) {
  constexpr int small = 64, needed_bytes = 96 << 10, columns_in_a_wave = 48;
  const bool has_room =
      size_of(work.solve()->matrix.type) <= 8 && target.shared_bytes_per_block >= needed_bytes;
  const bool pays =
      work.rows() > small && work.columns() <= columns_in_a_wave * target.multiprocessors;
  return has_room && pays ? 2 * small : small;
}

// The kernel reads the matrix before it waits, so the first of a solve does not start early.
command block_solve_command(const fusion::step& work, const cost::machine& target, bool is_first) {
  constexpr int warps = 8;
  const dtype type = work.solve()->matrix.type;
  const int order = block_solve_order(work, target);
  // Reading the triangle takes longer than the arithmetic. So once every multiprocessor has a
  // block, a warp's reads serve several teams, and a team's several columns.
  const solver_shape chosen = work.columns() > 2 * warps * target.multiprocessors
                                  ? solver_shape{order, 8, 2, 2 * warps}
                                  : solver_shape{order, 32, 1, warps};
  command result{
      .shape = {checked_block_count(divide_up(work.columns(), chosen.teams * chosen.columns)),
                32 * warps, triangle_elements(order) * size_of(type)},
      .arguments = solve_arguments(work),
      .summary = fmt::format("substitution in {} rows", work.rows())};
  result.shape.starts_early = !is_first;
  generate_solver(result, work, chosen, "block_solve");
  spread_blocks(result.shape, target);
  return result;
}

// For one column. The buffer holds two 32-bit zeros.
command chained_solve_command(const fusion::step& work, const cost::machine& target, int counters) {
  const dtype type = work.solve()->matrix.type;
  const int order = block_solve_order(work, target);
  const int warps = order / 8;
  const int peers = work.solve()->matrix.has_contiguous_rows() ? 1 : warps;
  command result{.shape = {checked_block_count(divide_up(work.rows(), order)), 32 * warps,
                           (triangle_elements(order) + peers * order) * size_of(type) + 16},
                 .arguments = solve_arguments(work),
                 .summary = fmt::format("substitution by a chain of blocks of {} rows", order)};
  result.arguments.add_operand({counters, dtype::int32}, 0, use::write);
  generate_solver(result, work, {order, 32, 1, 1}, "chained_solve");
  return result;
}

// Each row waits for those before it.
cost::estimate substitution_time(const fusion::step& work, double row_nanoseconds,
                                 const request& wanted) {
  const double diagonals = std::min(double(work.solve()->bandwidth + 1), double(work.rows()) / 2);
  cost::demand asked = demand_of(work, wanted.memory, wanted.target);
  asked.memory_bytes += double(work.rows()) * diagonals * size_of(work.solve()->matrix.type);
  asked.serial_nanoseconds = double(work.rows()) * row_nanoseconds;
  return time_for(asked, wanted.target);
}

}  // namespace

candidates offer(const fusion::solve_term& /*kind*/, const request& wanted) {
  constexpr double chained_row_nanoseconds = 28, blocked_row_nanoseconds = 120;
  const fusion::step& work = wanted.work();
  const int order = block_solve_order(work, wanted.target);
  if (work.columns() == 1 && work.rows() > order) {
    return {{time_for({}, wanted.target) + substitution_time(work, chained_row_nanoseconds, wanted),
             [&work](emitter& out) {
               out.add(chained_solve_command(work, out.target, out.cleared_counters(2).buffer));
             }}};
  }
  std::vector<fusion::step> parts = fusion::blocked_solve(work, order);
  cost::estimate time;
  for (const fusion::step& part : parts)
    time += part.solve() ? substitution_time(part, blocked_row_nanoseconds, wanted)
                         : wanted.time_of(part);
  return {{time, [parts = std::move(parts)](emitter& out) {
             for (const fusion::step& part : parts) {
               part.solve() ? out.add(block_solve_command(part, out.target, &part == parts.data()))
                            : out.lower(part);
             }
           }}};
}

}  // namespace gx::detail::ops
