#include "fusion/plan/demand.hpp"

#include <algorithm>
#include <map>

namespace gx::detail::fusion {
namespace {

// Of distinct elements.
double count_of(const access& elements, const shape& extents) {
  double count = 1;
  for (int axis = 0; axis < extents.rank; ++axis)
    count *= elements.strides[axis] == 0 ? 1 : double(extents[axis]);
  const auto [first, last] = span_of({extents, elements.strides});  // for sliding windows
  return std::min(count, double(last - first + 1));
}

// For each array that is read, or written. The windows of one array count once.
std::map<std::pair<int, bool>, double> traffic_of(const step& work, const buffer_table& memory) {
  std::map<std::pair<int, bool>, double> traffic;
  const auto add = [&](const access& elements, bool writes) {
    if (!elements.touches_memory()) return;
    const int array = memory.buffers[elements.buffer].first_neighbour.value_or(elements.buffer);
    double& bytes = traffic[{array, writes}];
    const double own = bytes_of(elements, work.extents) / (work.mask ? 2 : 1);
    bytes = writes ? bytes + own : std::max(bytes, own);
  };
  for (const access& load : work.loads) add(load, false);
  for (const store& result : work.stores) add(result.to, true);
  if (const auto* const term = work.kind.get<elimination_term>()) {
    const shape extents{3, {work.batches(), work.rows(), term->columns}};
    traffic[{work.stores[0].to.buffer, true}] = bytes_of(work.stores[0].to, extents);
    if (term->right_sides)
      traffic[{term->right_sides->buffer, false}] += bytes_of(*term->right_sides, extents);
  }
  if (work.scores() != nullptr) {
    const step& weights = *work.scores();
    shape extents = work.extents;
    extents[work.row_axis()] = weights.columns();
    traffic.merge(traffic_of(weights, memory));
    if (const auto* const term = work.kind.get<chained_term>())
      traffic[{term->right.buffer, false}] += bytes_of(term->right, extents);
    if (const product_term* const first = weights.product()) {
      for (const access& each : {first->left.elements, first->right.elements})
        traffic[{each.buffer, false}] +=
            count_of(each, weights.extents) * double(first->depth) * size_of(each.type);
    }
  }
  return traffic;
}

// Of large operands that a map broadcasts a few times along an outer axis. They count twice,
// because the cache has let go of some by then.
double bytes_read_again(const step& work) {
  constexpr double min_count = 1 << 20, max_repeats = 8;
  const auto size = double(work.extents.size());
  double bytes = 0;
  for (const access& load : work.loads) {
    if (!load.touches_memory() || size < min_count || load.strides[work.column_axis()] == 0)
      continue;
    const bool is_broadcast =
        std::count(load.strides.begin(), load.strides.begin() + work.extents.rank, 0) > 0;
    const double count = is_broadcast ? count_of(load, work.extents) : size;
    if (max_repeats * count >= size) bytes += 2 * (size - count) * size_of(load.type);
  }
  return bytes;
}

bool fits(const std::map<std::pair<int, bool>, double>& traffic, const cost::machine& target) {
  double total = 0;
  for (const auto& [array, bytes] : traffic) total += bytes;
  return total <= double(target.cache_bytes);
}

}  // namespace

int program_cost(const step& work) {
  // What follows the reductions is done once for each result, unless elements meet those again.
  const auto* const term = work.kind.get<reduce_term>();
  const bool ends_apart = term != nullptr && !term->reducing.is_resident;
  const std::vector<int> phases = ends_apart ? phases_of(work) : std::vector<int>();
  int cost = 0, for_a_result = 0;
  for (const instruction& item : work.program) {
    int& total = ends_apart && phases[&item - work.program.data()] > 0 ? for_a_result : cost;
    if (item.kind == instruction_kind::load) ++total;
    if (item.kind == instruction_kind::reduce)
      total += 3 * properties_of(reduction(item.source)).state_values;
    if (item.kind == instruction_kind::apply)
      total += cost::instructions_for(item.code, work.program[item.operands.back()].type);
  }
  if (for_a_result == 0) return cost;
  return cost + int(for_a_result * work.kept_count() / std::max<index_t>(work.extents.size(), 1));
}

double bytes_of(const access& elements, const shape& extents) {
  const int size = size_of(elements.type);
  index_t spacing = 0;
  for (const index_t stride : elements.strides) {
    if (stride != 0)
      spacing = spacing == 0 ? std::abs(stride) : std::min(spacing, std::abs(stride));
  }
  return count_of(elements, extents) *
         double(std::clamp<index_t>(spacing * size, size, cost::sector_bytes));
}

cost::demand demand_of(const step& work, const buffer_table& memory, const cost::machine& target,
                       const step* previous) {
  const double elements = double(work.extents.size()) / (work.mask ? 2 : 1);
  cost::demand asked =
      cost::pass_over(0, elements * double(program_cost(work) + work.stores.size()), target);
  auto earlier =
      previous != nullptr ? traffic_of(*previous, memory) : decltype(traffic_of(work, memory)){};
  if (!fits(earlier, target)) earlier.clear();
  for (const auto& [array, bytes] : traffic_of(work, memory)) {
    const auto [number, writes] = array;
    const bool is_cached =
        !writes && (earlier.contains({number, false}) || earlier.contains({number, true}));
    (is_cached ? asked.cached_bytes : asked.memory_bytes) += bytes;
  }
  if (work.kind.is<map_term>()) asked.cached_bytes += bytes_read_again(work);
  for (const instruction& item : work.program) {
    if (item.kind != instruction_kind::apply || item.code != operation::fetch) continue;
    asked.memory_bytes += elements * size_of(item.type);
    asked.cached_bytes += elements * cost::sector_bytes / 2;  // as no fetch is a pack
  }
  // At best everything is requested at once, which takes one latency.
  asked.bytes_in_flight = std::max(asked.memory_bytes + asked.cached_bytes, 1.0);
  return asked;
}

roofline roofline_of(const step& work, const buffer_table& memory, const cost::machine& target) {
  const cost::demand program = demand_of(work, memory, target);
  roofline least{program.memory_bytes};
  double multiplying = 0;
  const auto multiply = [&](double depth, dtype type, double faster_rate = 0) {
    const cost::demand asked =
        cost::product_of(double(work.extents.size()), 1, depth, type, target);
    least.operations = 2 * asked.multiply_adds * asked.blocks;
    multiplying = asked.multiply_adds / std::max(asked.multiply_add_rate, faster_rate);
  };
  if (const product_term* const term = work.product()) {
    for (const factor* operand : {&term->left, &term->right})
      least.bytes += count_of(operand->elements, work.extents) * double(term->depth) *
                     size_of(operand->elements.type);
    // Floats take six products of 16-bit pieces, or one of tf32 at half the rate.
    const double in_pieces =
        std::max(target.rate.mma, target.rate.wgmma) / (term->allowed == precision::tf32 ? 2 : 6);
    multiply(double(term->depth) / (work.mask || term->has_triangular() ? 2 : 1), term->type(),
             real_type(term->type()) == dtype::float32 ? in_pieces : 0);
  } else if (const step* const scores = work.scores()) {
    const auto* const chain = work.kind.get<chained_term>();
    const double first = scores->product() ? double(scores->product()->depth) : 0;
    const dtype type = chain != nullptr ? chain->right.type : scores->product()->type();
    multiply(double(scores->columns()) * (int(chain != nullptr) + first / double(work.columns())),
             type, type == dtype::float32 ? std::max(target.rate.mma, target.rate.wgmma) / 6 : 0);
  } else if (const sparse_term* const sparse = work.sparse()) {
    const auto entries = double(sparse->blocks.count) * sparse->block * sparse->block;
    least.bytes += entries * size_of(sparse->blocks.first.type) +
                   double(sparse->columns.count) * size_of(sparse->columns.first.type) +
                   double(work.extents.size()) * size_of(sparse->type());
  } else if (const solve_term* const solve = work.solve()) {
    const double depth = std::min(double(solve->bandwidth + 1), double(work.rows()) / 2);
    least.bytes += least.bytes + depth * double(work.rows()) * size_of(solve->matrix.type);
    multiply(depth, solve->matrix.type);
  } else if (const auto* const factoring = work.kind.get<factor_term>()) {
    multiply(factoring->depth(work.rows()), work.stores[0].to.type);
  } else if (const auto* const fourier = work.kind.get<fourier_term>()) {
    least.bytes += fourier->source_bytes();
    least.operations = fourier->operations();
  } else if (const auto* const sweep = work.kind.get<sweep_term>()) {
    least.bytes *= 2;
    for (const sweep_stage& stage : sweep->stages)
      least.operations += double(sweep->rounds) * double(stage.box.size()) *
                          double(program_cost(*stage.work) - std::ssize(stage.reads));
    multiplying = least.operations / target.multiprocessors / target.rate.instructions;
  }
  least.nanoseconds = std::max({least.bytes / target.rate.memory_bytes, multiplying,
                                program.instructions / target.rate.instructions});
  return least;
}

}  // namespace gx::detail::fusion
