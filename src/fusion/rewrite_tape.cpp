// The passes from tape to tape.
#include "fusion/hashing.hpp"
#include "fusion/passes.hpp"

#include <range/v3/view/enumerate.hpp>

#include <unordered_map>

namespace gx::detail::fusion {
namespace {

// Replaces each entry, with its operands renumbered, by what `emit` appends or finds.
template <class Emit>
tape rewrite(const tape& source, Emit emit) {
  tape result = source;
  result.entries.clear();
  std::vector<int> renumbered;
  for (const entry& original : source.entries) {
    entry item = original;
    for (int& operand : item.used()) operand = renumbered[operand];
    renumbered.push_back(emit(result, item, original));
  }
  for (tape::output& output : result.outputs) output.value = renumbered[output.value];
  return result;
}

int append(tape& result, const entry& item) {
  result.entries.push_back(item);
  return int(result.entries.size()) - 1;
}

struct tape_hash {
  std::size_t operator()(const entry& item) const {
    return hash_of(item.kind, item.code, item.payload, item.operands);
  }
  std::size_t operator()(const index_map& map) const {
    return hash_of(map.extents.extents, map.sources[0].start, map.sources[1].start);
  }
};

bool is(const entry& item, operation code) {
  return item.kind == entry_kind::elementwise && item.code == code;
}

}  // namespace

tape merge_equal_entries(const tape& source) {
  std::unordered_map<entry, int, tape_hash> seen;
  std::unordered_map<index_map, int, tape_hash> seen_maps;
  return rewrite(source, [&](tape& result, entry item, const entry& /*original*/) {
    if (item.kind == entry_kind::view) {
      item.payload = seen_maps.try_emplace(source.maps[item.payload], item.payload).first->second;
    }
    const auto [found, is_new] = seen.try_emplace(item, 0);
    if (is_new) found->second = append(result, item);
    return found->second;
  });
}

tape contract_multiply_adds(const tape& source) {
  std::vector<int> uses(source.entries.size());
  for (const entry& item : source.entries) {
    for (const int operand : item.used()) ++uses[operand];
  }
  for (const tape::output& output : source.outputs) ++uses[output.value];

  return rewrite(source, [&](tape& result, entry sum, const entry& original) {
    const bool subtracts = is(sum, operation::subtract);
    if (!(subtracts || is(sum, operation::add)) || kind_of(sum.type) != number_kind::real) {
      return append(result, sum);
    }
    const auto negated = [&](int operand) {
      return append(result, {entry_kind::elementwise,
                             operation::negate,
                             sum.type,
                             1,
                             0,
                             {operand},
                             result.entries[operand].extents});
    };
    for (const auto& [side, operand] : ranges::views::enumerate(original.used())) {
      const entry factors = result.entries[sum.operands[side]];
      if (!is(factors, operation::mul) || factors.type != sum.type || uses[operand] != 1) continue;
      sum.operands = {factors.operands[0], factors.operands[1], sum.operands[1 - side]};
      if (subtracts) {
        int& subtracted = sum.operands[side == 0 ? 2 : 0];
        subtracted = negated(subtracted);
      }
      sum.code = operation::fma;
      sum.arity = 3;
      break;
    }
    return append(result, sum);
  });
}

}  // namespace gx::detail::fusion
