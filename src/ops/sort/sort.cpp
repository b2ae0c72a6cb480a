// The family for sorting. A block computes and sorts the lines that fit its shared memory. Longer
// ones are sorted in such runs, which further passes merge in pairs, or else by radix.
#include "ops/sort/sort.hpp"

#include <fmt/format.h>

#include <bit>
#include <limits>

#include "fusion/plan/axes.hpp"
#include "fusion/plan/layouts.hpp"
#include "ops/codegen/functor.hpp"
#include "ops/crossings.hpp"
#include "ops/families.hpp"

namespace gx::detail::ops {
namespace {

constexpr int threads = 256;  // as in merging.cuh

class sorter {
 public:
  sorter(fusion::step work, bool descends) : work_(std::move(work)), descends_(descends) {}

  cost::estimate time(const request& wanted) const {
    constexpr double in_registers = 100, for_a_merge = 60;  // instructions for each element
    const auto elements = double(work_.extents.size());
    cost::demand first = wanted.demand();
    const int merges = std::max(std::countr_zero(unsigned(run())) - 4, 0);
    first.instructions +=
        cost::pass_over(0, elements * (in_registers + for_a_merge * merges), wanted.target)
            .instructions;
    const double bytes = 2 * elements * (size_of(stored_type()) + (has_indices() ? 4 : 0));
    const cost::demand pass = cost::pass_over(bytes, 1.5 * elements * for_a_merge, wanted.target);
    return time_for(first, wanted.target) +
           passes() * (time_for(pass, wanted.target) + 4 * time_for({}, wanted.target));
  }

  void emit(emitter& out) const {
    std::vector<fusion::store> from = passes() > 0 ? temporaries(out) : work_.stores;
    out.add(sort_tiles(out, from));
    if (passes() == 0) return;
    std::vector<fusion::store> to = passes() > 1 ? temporaries(out) : work_.stores;
    const fusion::access splits{
        out.memory.add_temporary(dtype::int64, packed_layout({1, {tiles()}})), dtype::int64};
    for (int pass = 0; pass < passes(); ++pass, std::swap(from, to)) {
      if (pass + 1 == passes()) to = work_.stores;
      for (const bool merges : {false, true}) out.add(on_long_runs(merges, pass, from, to, splits));
    }
  }

 private:
  dtype stored_type() const { return work_.stores[0].to.type; }
  // Narrower types are widened once, and not for each comparison.
  dtype key_type() const {
    if (size_of(stored_type()) >= 4) return stored_type();
    return is_floating(stored_type()) ? dtype::float32 : dtype::int32;
  }
  bool has_indices() const { return work_.stores.size() > 1; }
  int items() const { return 64 / size_of(key_type()); }
  int tile() const { return threads * items(); }
  int run() const { return power_of_two(work_.columns(), tile()); }
  int passes() const { return int(std::bit_width(std::uint64_t(work_.columns() - 1) / tile())); }
  index_t lines() const { return work_.batches() * work_.rows(); }
  index_t tiles() const { return lines() * divide_up<index_t>(work_.columns(), tile()); }
  int shared_bytes() const {
    return (tile() + threads + 8) * (size_of(key_type()) + (has_indices() ? 2 : 0));
  }

  std::string config() const {
    return fmt::format(
        "  using key = {};\n  static constexpr int items = {};\n"
        "  static constexpr bool descends = {}, has_indices = {};\n",
        device_type_name(key_type()), items(), descends_, has_indices());
  }

  std::vector<fusion::store> temporaries(emitter& out) const {
    return sorting_temporaries(out.memory, work_, true);
  }

  command sort_tiles(emitter& out, const std::vector<fusion::store>& stores) const {
    fusion::step work = work_;
    work.stores = stores;
    // A long formula would be compiled once for each of a thread's items.
    if (4 * most_elements_per_thread(work) < items()) {
      fusion::step storing = work;
      storing.kind = fusion::map_term{};
      storing.stores.resize(1);
      order_axes(storing);
      out.lower(storing, "stores what is to be sorted; ");
      work.loads.clear();
      work.program.clear();
      work.stores[0].value = work.load(stores[0].to);
    }
    // The kernel knows the places, so any value of the right type stands for them.
    if (has_indices()) work.stores[1].value = work.convert(work.stores[0].value, stores[1].to.type);
    const bool goes_down = fusion::runs_across(dominant_strides(work_), work.column_axis());
    const int lines = tile() / run();
    const int along = goes_down ? threads / std::min(lines, threads) : std::min(run(), threads);
    command result{
        .shape = {checked_block_count(tile_count(work, lines, run())), threads, shared_bytes()},
        .summary = fmt::format("sorts runs of {} in shared memory", run())};
    add_fused_arguments(result.arguments, work);
    generate_kernel(result, out.memory, work,
                    {"sort",
                     {"ops/sort/tiles.cuh"},
                     config() + fmt::format("  static constexpr int run = {}, along = {};\n"
                                            "  static constexpr bool goes_down = {};\n",
                                            run(), along, goes_down),
                     "sort_tiles_kernel<config, fused>"});
    return result;
  }

  command on_long_runs(bool merges, int pass, const std::vector<fusion::store>& from,
                       const std::vector<fusion::store>& to, const fusion::access& splits) const {
    const index_t sorted = index_t{tile()} << pass;
    command result{
        .shape = {checked_block_count(merges ? tiles() : divide_up<index_t>(tiles(), threads)),
                  threads, merges ? shared_bytes() : 0},
        .summary = fmt::format("{} runs of {}", merges ? "merges" : "divides", sorted)};
    for (const auto& [stores, how] : {std::pair(&from, use::read), std::pair(&to, use::write)}) {
      result.arguments.add_operand(stores->front().to, 0, how);
      result.arguments.add_operand(stores->back().to, 0, how);
    }
    result.arguments.add_operand(splits, 0, merges ? use::read : use::write);
    for (const index_t number :
         {lines(), work_.columns(), sorted, to[0].to.strides[work_.column_axis()]})
      result.arguments.add(number);
    generate_kernel(
        result,
        {merges ? "merge_runs" : "split_runs",
         {"ops/sort/long_runs.cuh"},
         config() +
             fmt::format("  using stored = {};\n  using from_index = {};\n  using to_index = {};\n",
                         device_type_name(stored_type()), device_type_name(from.back().to.type),
                         device_type_name((merges ? to : from).back().to.type)),
         merges ? "merge_runs_kernel<config>" : "split_runs_kernel<config>"});
    return result;
  }

  fusion::step work_;
  bool descends_;
};

}  // namespace

std::vector<fusion::store> sorting_temporaries(fusion::buffer_table& memory,
                                               const fusion::step& work, bool holds_places) {
  std::vector<fusion::store> stores = work.stores;
  if (holds_places && stores.size() > 1 && work.columns() <= std::numeric_limits<int>::max())
    stores[1].to.type = dtype::int32;
  const layout where = fusion::normalized(packed_layout(work.extents));
  for (fusion::store& each : stores)
    each.to = {memory.add_temporary(each.to.type, where), each.to.type, 0, where.strides};
  return stores;
}

fusion::step storing_in(fusion::step work, const std::vector<fusion::store>& stores) {
  for (std::size_t i = 0; i < stores.size(); ++i)
    work.stores[i] = {stores[i].to, work.convert(work.stores[i].value, stores[i].to.type)};
  return work;
}

fusion::step reloading(const fusion::step& work) {
  fusion::step next{.extents = work.extents, .kind = work.kind, .stores = work.stores};
  for (fusion::store& each : next.stores) each.value = next.load(each.to);
  return next;
}

candidates offer(const ir::sort& kind, const request& wanted) {
  constexpr index_t min_radix_length = 1 << 13;  // that fills a tile
  fusion::step work = wanted.work();
  merge_lines(work);
  const sorter merging(work, kind.descends);
  candidates found{{merging.time(wanted), [merging](emitter& out) { merging.emit(out); }}};
  if (work.columns() < min_radix_length || work.columns() > max_radix_length) return found;
  const radix_order order{kind.descends, 0, size_of(work.stores[0].to.type), true};
  found.push_back({radix_sort_time(wanted, work, order),
                   [work, order](emitter& out) { emit_radix_sort(out, work, order); }});
  if (const std::optional<candidate> copying =
          without_crossings(wanted, wanted.work().column_axis()))
    found.push_back(*copying);
  return found;
}

}  // namespace gx::detail::ops
