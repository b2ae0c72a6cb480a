#include "runtime/distributed/shared_plan.hpp"

#include <bit>
#include <boost/container_hash/hash.hpp>
#include <map>

#include "core/process/environment.hpp"
#include "distribution/homes.hpp"
#include "runtime/distributed/sparse_share.hpp"

namespace gx::detail {
namespace {

using distribution::given_array, distribution::interval, distribution::problem;

// Without the facts that differ between ranks, such as addresses and the serials of functions.
std::uint64_t fingerprint_of(const problem& given) {
  std::size_t seed = 0;
  const auto add = [&](const auto&... words) { (boost::hash_combine(seed, words), ...); };
  for (const ir::node& item : given.source.nodes) {
    add(item.does.index(), item.type, item.extents.extents,
        boost::hash_range(item.operands.begin(), item.operands.end()));
    if (!item.does.is<ir::input>()) for_each_word(item.does, add);
    if (item.does.is<ir::roll>()) add(shift_of(given, given.source, item));
  }
  for (const index_map& map : given.source.maps) {
    for (const auto& [follows, start, step] : map.sources) add(follows, start, step);
  }
  for (const given_array& array : given.arrays) {
    for (const interval& part : array.parts) add(part.end);
    if (!array.parts.empty()) add(array.where.strides, array.where.offset);
  }
  return seed;
}

// For each array, the first that may share its memory. Wrapped memory may overlap any of its kind.
std::vector<int> storages_of(const std::vector<window>& arrays) {
  std::map<const storage*, int> first_arrays;
  std::vector<int> numbers;
  for (const window& array : arrays) {
    const auto own = int(numbers.size());
    const bool is_wrapped = array.owner && array.owner->memory() == nullptr;
    numbers.push_back(
        array.owner
            ? first_arrays.try_emplace(is_wrapped ? nullptr : array.owner.get(), own).first->second
            : own);
  }
  return numbers;
}

bool is_new_tensor(const window& array) { return !array.owner && array.where.extents.size() > 0; }

std::vector<given_array> described(const std::vector<window>& arrays, const rank_group& group,
                                   const plan_arguments& arguments) {
  const std::vector<int> storages = storages_of(arrays);
  auto next_sparse_array = int(arguments.operands.size() + arguments.targets.size());
  std::vector<given_array> all;
  for (const window& elements : arrays) {
    given_array& array =
        all.emplace_back(given_array{storages[all.size()], elements.type, elements.where});
    if (const split_storage* const split = split_storage::of(elements)) {
      array.parts = split->offsets(elements.type);
      array.margin = split->margin(elements.type);
      if (!split->sparse) continue;
      array.sparse = &split->sparse->split;
      array.first_sparse_array = next_sparse_array;
      next_sparse_array += distribution::sparse_split::arrays;
      continue;
    }
    array.where.offset = 0;
    if (!is_new_tensor(elements)) continue;
    if (const auto parts = partition_of_result(&group, elements.type, elements.where.extents,
                                               arguments.operands)) {
      array.where = parts->where;
      array.parts = parts->offsets();
    }
  }
  return all;
}

}  // namespace

std::vector<window> arrays_of(const plan_arguments& arguments) {
  std::vector<window> arrays;
  for (const recording::operand& operand : arguments.operands) arrays.push_back(operand.elements);
  for (const window* target : arguments.targets) arrays.push_back(*target);
  for (std::size_t number = 0, given = arrays.size(); number < given; ++number) {
    if (const split_storage* const split = split_storage::of(arrays[number]);
        split != nullptr && split->sparse)
      arrays.insert(arrays.end(), split->sparse->arrays.begin(), split->sparse->arrays.end());
  }
  return arrays;
}

std::shared_ptr<const shared_plan> shared_plan_for(const rank_group& group, const ir::dag& source,
                                                   plan_cache::key key,
                                                   const plan_arguments& arguments) {
  const std::vector<window> arrays = arrays_of(arguments);
  problem asked{source, {}, arguments.scalars, group.rank(), group.ranks(), group.large_bytes};
  key.push_back(std::bit_cast<std::int64_t>(&group));
  std::ranges::copy(storages_of(arrays), std::back_inserter(key));
  for (const window& array : arrays) {
    const split_storage* const split = split_storage::of(array);
    key.push_back(split != nullptr ? array.where.offset : -1);
    if (split != nullptr)
      key.insert(key.end(),
                 {std::int64_t(split->fingerprint), split->sparse ? split->sparse->serial : 0});
  }
  for (const ir::node& item : source.nodes) {
    if (item.does.is<ir::roll>()) key.push_back(shift_of(asked, source, item));
  }

  static auto& known = immortal<basic_plan_cache<shared_plan>>();
  const bool is_only_explained = std::ranges::any_of(arrays, is_new_tensor);
  if (auto found = is_only_explained ? nullptr : known.find(key)) return found;
  asked.arrays = described(arrays, group, arguments);
  auto made =
      std::make_shared<const shared_plan>(shared_plan{distribute(asked), fingerprint_of(asked)});
  if (!is_only_explained) known.insert(key, made);
  return made;
}

}  // namespace gx::detail
