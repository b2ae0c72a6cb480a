#include "ir/dag.hpp"

namespace gx::detail::fusion {
namespace {

constexpr std::size_t max_words_per_item = 3 * max_rank;

std::int64_t pair_of(std::int64_t low, std::int64_t high) { return low | high << 32; }

}  // namespace

// Every warm assignment comes through here, so it leaves out what the rest implies.
void make_key(const tape& source, std::vector<std::int64_t>& key) {
  const std::size_t items =
      source.entries.size() + source.maps.size() + source.inputs.size() + source.outputs.size();
  key.resize(2 + items * max_words_per_item + source.overlaps.size() + source.functions.size());
  std::int64_t* next = key.data();
  const auto add = [&](auto... words) { ((*next++ = std::int64_t(words)), ...); };
  const auto add_array = [&](const array_facts& array, int value) {
    const layout& where = array.where;
    add(pair_of(int(array.type) | where.extents.rank << 8 | array.alignment << 16, value));
    for (int axis = 0; axis < where.extents.rank; ++axis)
      add(where.extents[axis], where.strides[axis]);
  };

  add(pair_of(std::ssize(source.entries), std::ssize(source.outputs)));
  for (const entry& item : source.entries) {
    const int what =
        int(item.kind) | int(item.code) << 8 | int(item.type) << 16 | item.extents.rank << 24;
    add(pair_of(what, item.payload));
    if (item.arity > 0) add(pair_of(item.operands[0], item.operands[1]));
    if (item.arity > 2) add(item.operands[2]);
    if (item.kind == entry_kind::input || item.kind == entry_kind::elementwise) continue;
    for (int axis = 0; axis < item.extents.rank; ++axis) add(item.extents[axis]);
  }
  for (const index_map& map : source.maps) {
    for (const auto& [follows, start, step] : map.sources) add(follows, start, step);
  }
  for (const array_facts& input : source.inputs) add_array(input, input.first_twin);
  for (const tape::output& output : source.outputs) {
    add_array(output.array, output.value);
    add(output.part ? 1 + int(*output.part) : 0);
  }
  for (const auto& function : source.functions) add(function->serial);
  for (const overlap relation : source.overlaps) add(relation);
  key.resize(std::size_t(next - key.data()));
}

}  // namespace gx::detail::fusion
