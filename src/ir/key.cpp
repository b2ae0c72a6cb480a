#include "ir/dag.hpp"

namespace gx::detail::ir {
namespace {

constexpr std::size_t max_words_per_item = 3 * max_rank + 1;

std::int64_t pair_of(std::int64_t low, std::int64_t high) { return low | high << 32; }

[[gnu::noinline]] std::int64_t* with_the_rest(const node& item, std::int64_t* next) {
  for_each_word(item.does, [&](std::int64_t word) { *next++ = word; });
  for (int axis = 0; axis < item.extents.rank; ++axis) *next++ = item.extents[axis];
  return next;
}

}  // namespace

// Every warm assignment comes through here, so it leaves out what the rest implies.
void make_key(const dag& source, std::vector<std::int64_t>& key) {
  const std::size_t items =
      source.nodes.size() + source.maps.size() + source.inputs.size() + source.stores.size();
  key.resize(2 + items * max_words_per_item + source.overlaps.size() + source.functions.size());
  std::int64_t* next = key.data();
  const auto add = [&next](auto... words) { ((*next++ = std::int64_t(words)), ...); };
  const auto add_array = [&](const array_facts& array, std::int64_t first, std::int64_t second) {
    const layout& where = array.where;
    add(pair_of(int(array.type) | where.extents.rank << 5 | array.phase << 9 |
                    int(array.distance != 0) << 13 | first << 14,
                second));
    if (array.distance != 0) add(array.distance);
    for (int axis = 0; axis < where.extents.rank; ++axis)
      add(where.extents[axis], where.strides[axis]);
  };

  add(pair_of(std::ssize(source.nodes), std::ssize(source.stores)));
  for (const node& item : source.nodes) {
    const std::size_t count = item.operands.size();
    add(pair_of(
        int(item.does.index()) | int(item.type) << 8 | item.extents.rank << 16 | int(count) << 24,
        count % 2 == 0 ? 0 : item.operands.back()));
    for (std::size_t i = 1; i < count; i += 2) add(pair_of(item.operands[i - 1], item.operands[i]));
    if (const auto* const applying = item.does.get<elementwise>()) {
      add(pair_of(int(applying->code), int(applying->operand_type)));
    } else if (const auto* const array = item.does.get<input>()) {
      add(array->array);
    } else {
      next = with_the_rest(item, next);
    }
  }
  for (const index_map& map : source.maps) {
    for (const auto& [follows, start, step] : map.sources) add(follows, start, step);
    add(map.sliding_axis);
  }
  for (const array_facts& array : source.inputs)
    add_array(array, array.first_neighbour, array.first_twin);
  for (const store& effect : source.stores)
    add_array(effect.array, word_of(effect.part), effect.source);
  for (const auto& function : source.functions) add(function->serial);
  for (const overlap relation : source.overlaps) add(relation);
  key.resize(std::size_t(next - key.data()));
}

}  // namespace gx::detail::ir
