#include "fusion/tape.hpp"

namespace gx::detail::fusion {
namespace {

void append(std::vector<std::int64_t>& key, const per_axis& values, int rank) {
  for (int axis = 0; axis < rank; ++axis) key.push_back(values[axis]);
}

void append(std::vector<std::int64_t>& key, const array_facts& array) {
  const int rank = array.where.extents.rank;
  key.push_back(int(array.type) | rank << 8 | array.alignment << 16);
  append(key, array.where.extents.extents, rank);
  append(key, array.where.strides, rank);
}

std::int64_t pair_of(std::int64_t low, std::int64_t high) { return low | high << 32; }

}  // namespace

void append_key(const tape& source, std::vector<std::int64_t>& key) {
  key.push_back(pair_of(std::ssize(source.entries), std::ssize(source.inputs)));
  key.push_back(std::ssize(source.outputs));
  for (const entry& item : source.entries) {
    const int what = int(item.kind) | int(item.code) << 8 | int(item.type) << 16 |
                     item.extents.rank << 24;
    key.push_back(pair_of(what, item.payload));
    for (const int operand : item.used()) key.push_back(operand);
    append(key, item.extents.extents, item.extents.rank);
  }
  for (const index_map& map : source.maps) {
    for (const auto& [follows, start, step] : map.sources) key.insert(key.end(), {follows, start, step});
  }
  for (const array_facts& input : source.inputs) append(key, input);
  for (const tape::output& output : source.outputs) {
    append(key, output.array);
    key.push_back(output.value);
  }
  for (const overlap relation : source.overlaps) key.push_back(int(relation));
}

}  // namespace gx::detail::fusion
