// Two products with one left operand in one kernel, as in a gated unit. Each tile has the same
// columns of both right operands side by side, so the first product never reaches memory.
#include <algorithm>

#include "ops/contraction/gemm_estimate.hpp"
#include "ops/contraction/gemm_loops.hpp"

namespace gx::detail::ops {
namespace {

bool is_plain_product(const request& wanted, const fusion::step& work) {
  const fusion::product_term* const term = work.product();
  return term != nullptr && !term->has_formula() && !term->left.triangle && !term->right.triangle &&
         !term->reducing && !work.mask && size_of(term->type()) == 2 &&
         std::ranges::none_of(both_sides, [&](side which) {
           return wgmma_copy(main_loop::wgmma, {wanted.memory, {&work, 1}, wanted.target}, which)
               .has_value();
         });
}

bool are_twins(const request& wanted, const fusion::step& first, const fusion::step& second) {
  if (!is_plain_product(wanted, first) || !is_plain_product(wanted, second)) return false;
  const fusion::product_term &a = *first.product(), &b = *second.product();
  return first.extents == second.extents && a.depth == b.depth && a.allowed == b.allowed &&
         wanted.memory.are_same(a.left.elements, b.left.elements) &&
         a.left.depth_stride == b.left.depth_stride &&
         operand_of(first, side::right).depth_is_inner() ==
             operand_of(second, side::right).depth_is_inner();
}

// Whether the second step alone needs the first's result, at its own index, and can begin to write
// before the first has read everything.
bool feeds_only_the_next(const request& wanted) {
  const fusion::step &first = wanted.steps[0], &second = wanted.steps[1];
  const fusion::access& passed = first.stores[0].to;
  const auto count_uses = [&](const fusion::step& work) {
    return std::ranges::count(uses_of(work), passed.buffer, &fusion::buffer_use::buffer);
  };
  const auto is_overwritten = [&](const fusion::buffer_use& use) {
    return wanted.memory.buffers[use.buffer].is_overwritten;
  };
  return first.stores.size() == 1 &&
         wanted.memory.buffers[passed.buffer].role == fusion::buffer_role::temporary &&
         count_uses(second) == 1 && std::ranges::count(second.loads, passed) == 1 &&
         std::ranges::none_of(wanted.steps.subspan(2), count_uses) &&
         std::ranges::none_of(uses_of(first), is_overwritten);
}

// The second step, with the first's program in place of the load of its result. The first's sums
// are the last load, which the kernel never takes from memory.
fusion::step joined(const fusion::step& first, const fusion::step& second) {
  const fusion::store& passed = first.stores[0];
  fusion::step both{.extents = second.extents, .kind = second.kind};
  const auto append_program = [&](const fusion::step& part, std::optional<int> result) {
    std::vector<int> place;
    for (fusion::instruction item : part.program) {
      for (int& operand : item.operands) operand = place[operand];
      if (item.kind != fusion::instruction_kind::load) {
        place.push_back(both.append(item));
      } else if (const fusion::access& load = part.loads[item.source]; load == passed.to) {
        place.push_back(*result);
      } else {
        place.push_back(both.load(load));
      }
    }
    return place;
  };
  const int result = append_program(first, std::nullopt)[passed.value];
  const std::size_t first_length = both.program.size();
  const std::vector<int> place = append_program(second, result);
  for (const fusion::store& each : second.stores)
    both.stores.push_back({each.to, place[each.value]});
  for (fusion::instruction& item : std::span(both.program).first(first_length)) {
    if (item.kind == fusion::instruction_kind::product)
      item = {fusion::instruction_kind::load, item.type, {}, int(both.loads.size())};
  }
  both.loads.push_back({first.product()->right.elements.buffer,
                        ir::accumulator_type(first.product()->type()), 0, passed.to.strides});
  return both;
}

}  // namespace

candidates twin_products(const request& wanted) {
  if (wanted.is_group || wanted.steps.size() < 2 || !wanted.target.has_wgmma() ||
      !are_twins(wanted, wanted.steps[0], wanted.steps[1]) || !feeds_only_the_next(wanted))
    return {};
  const fusion::step& first = wanted.work();
  const fusion::step both = joined(first, wanted.steps[1]);
  candidates found;
  for (const gemm_tile& tile :
       wgmma_tiles(main_loop::wgmma, {wanted.memory, {&both, 1}, wanted.target})) {
    if (tile.columns % 128 != 0) continue;
    const gemm_algorithm algorithm{main_loop::wgmma, tile};
    const auto emit = [&first, both, algorithm](emitter& out) {
      command multiplying =
          wgmma_command({{out.memory, {&both, 1}, out.target}, algorithm, both, {}, 0, &first});
      multiplying.summary = "one kernel for this product and the next, " + algorithm.name();
      out.add(std::move(multiplying));
      out.begin_next_step();
    };
    // As one product of twice the columns, which has each epilogue for half of them.
    cost::estimate time;
    for (fusion::step doubled : wanted.steps.first(2)) {
      doubled.extents[doubled.column_axis()] *= 2;
      time += 0.5 * multiplying_time(algorithm, {wanted.memory, {&doubled, 1}, wanted.target});
    }
    found.push_back({.time = time, .emit = emit, .covers_next_step = true});
  }
  return found;
}

}  // namespace gx::detail::ops
