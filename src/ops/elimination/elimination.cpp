// The family for batches of small factorisations.
#include <fmt/format.h>

#include <numeric>

#include "ops/codegen/functor.hpp"
#include "ops/families.hpp"
#include "ops/reduce/reduction.hpp"

namespace gx::detail::ops {
namespace {

constexpr int threads = 128;
constexpr index_t max_chunk = 8;

int team_for(const fusion::step& work) { return power_of_two(work.rows(), 32); }

command elimination_command(const fusion::buffer_table& memory,
                            const fusion::elimination_term& kind, const fusion::step& work) {
  const fusion::access& results = work.stores[0].to;
  const int width = pack_width(memory, work);
  const index_t chunk = std::min(kind.columns, max_chunk);
  const index_t stored_width =
      std::gcd(kind.columns, std::max(memory.alignment_of(results) / size_of(results.type), 1));
  command result{
      .shape = {checked_block_count(divide_up(work.batches() * team_for(work), threads)), threads},
      .summary = fmt::format("a matrix for each {} lanes", team_for(work))};
  add_fused_arguments(result.arguments, work);
  result.arguments.add_operand(kind.right_sides.value_or(fusion::access{fusion::counter_buffer}),
                               3);
  result.arguments.add(kind.columns);
  generate_kernel(
      result, memory, work,
      {"eliminate",
       {"ops/elimination/elimination.cuh"},
       fmt::format("  static constexpr elimination_goal goal = elimination_goal::{};\n"
                   "  static constexpr int threads = {}, order = {}, team = {}, width = {}, "
                   "chunk = {}, stored_width = {};\n",
                   text_of(kind.goal), threads, work.rows(), team_for(work), width, chunk,
                   stored_width),
       "elimination_kernel<config, fused>",
       {1, width}});
  return result;
}

}  // namespace

candidates offer(const fusion::elimination_term& kind, const request& wanted) {
  const fusion::step& work = wanted.work();
  // Each lane takes a shuffle for each word of each element, and one takes four instructions' time.
  const double for_an_element = 1 + size_of(work.stores[0].to.type);
  const auto order = double(work.rows());
  const double elements = order * (order / 2 + (kind.right_sides ? 2 * double(kind.columns) : 0));
  cost::demand asked = wanted.demand();
  asked.instructions += for_an_element * elements * double(work.batches()) *
                        double(round_up(work.rows(), team_for(work))) / asked.blocks;
  return {{time_for(asked, wanted.target),
           [&kind, &work](emitter& out) { out.add(elimination_command(out.memory, kind, work)); }}};
}

}  // namespace gx::detail::ops
