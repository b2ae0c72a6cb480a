// The family for sorting: the values are stored, and then merged in runs of twice the length.
#include <fmt/format.h>

#include <bit>

#include "fusion/plan/axes.hpp"
#include "ops/codegen/functor.hpp"
#include "ops/families.hpp"

namespace gx::detail::ops {
namespace {

constexpr int threads = 256;

fusion::step storing(fusion::step work, const std::vector<fusion::store>& stores) {
  work.kind = fusion::map_term{};
  work.stores = stores;
  order_axes(work);
  return work;
}

void add_arrays(argument_block& arguments, const std::vector<fusion::store>& stores, use how) {
  arguments.add_operand(stores.front().to, 0, how);
  arguments.add_operand(stores.back().to, 0, how);
}

// The passes go back and forth between the step's temporaries and twins of them, and end in the
// first.
void merge_sort(emitter& out, const fusion::step& work, bool descends, int passes) {
  std::vector<fusion::store> from = work.stores;
  std::vector<fusion::store> to = work.stores;
  for (fusion::store& twin : passes % 2 == 0 ? to : from)
    twin.to.buffer = out.memory.add_temporary(twin.to.type, packed_layout(work.extents));
  out.lower(storing(work, from), "stores what is to be sorted; ");
  for (int pass = 0; pass < passes; ++pass, std::swap(from, to)) {
    command merging{
        .shape = {checked_block_count(divide_up(work.extents.size(), threads)), threads},
        .summary = fmt::format("merges runs of {}", index_t{1} << pass)};
    add_arrays(merging.arguments, from, use::read);
    add_arrays(merging.arguments, to, use::write);
    for (const index_t number : {work.extents.size(), work.columns(),
                                 from[0].to.strides[work.column_axis()], index_t{1} << pass})
      merging.arguments.add(number);
    generate_kernel(
        merging,
        {"merge",
         {"ops/sort/merge.cuh"},
         fmt::format(
             "  using key = {};\n  static constexpr bool descends = {}, has_indices = {};\n",
             device_type_name(from[0].to.type), descends, from.size() > 1),
         "merge_kernel<config>"});
    out.add(std::move(merging));
  }
}

}  // namespace

candidates offer(const ir::sort& kind, const request& wanted) {
  constexpr double for_indices = 100, for_a_probe = 20;  // instructions
  const fusion::step& work = wanted.work();
  const auto passes = int(std::bit_width(std::uint64_t(work.columns() - 1)));
  double bytes = 0;
  for (const fusion::store& result : work.stores) bytes += 2 * bytes_of(result.to, work.extents);
  const double instructions =
      double(work.extents.size()) * (for_indices + for_a_probe * passes / 2);
  const cost::estimate pass =
      time_for(cost::pass_over(bytes, instructions, wanted.target), wanted.target);
  return {{wanted.time_of(storing(work, work.stores)) + passes * pass,
           [&work, kind, passes](emitter& out) { merge_sort(out, work, kind.descends, passes); }}};
}

}  // namespace gx::detail::ops
