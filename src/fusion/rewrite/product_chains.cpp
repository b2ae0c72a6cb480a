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

std::vector<int> count_uses(const tape& source) {
  std::vector<int> uses(source.entries.size());
  for (const entry& item : source.entries) {
    for (const int operand : item.used()) ++uses[operand];
  }
  for (const tape::output& output : source.outputs) ++uses[output.value];
  return uses;
}

// The classic dynamic programme, over matrices with perhaps a vector at either end.
class chain_orderer {
 public:
  chain_orderer(tape& result, const entry& product, std::vector<int> factors)
      : result_(result),
        product_(product),
        factors_(std::move(factors)),
        count_(factors_.size()),
        cost_(count_ * count_),
        split_(count_ * count_) {
    for (const int factor : factors_) {
      const shape& extents = result.entries[factor].extents;
      if (sides_.empty()) sides_.push_back(extents.rank == 1 ? 1 : double(extents[0]));
      sides_.push_back(extents.rank == 1 && sides_.size() > 1 ? 1
                                                              : double(extents[extents.rank - 1]));
    }
    for (std::size_t length = 1; length < count_; ++length) {
      for (std::size_t first = 0; first + length < count_; ++first) solve(first, first + length);
    }
  }

  double cost() const { return cost_[count_ - 1]; }

  int emit(std::size_t first, std::size_t last) {
    if (first == last) return factors_[first];
    const std::size_t middle = split_[first * count_ + last];
    entry item = product_;
    item.operands = {emit(first, middle), emit(middle + 1, last)};
    item.extents = product_shape(result_.entries[item.operands[0]].extents,
                                 result_.entries[item.operands[1]].extents);
    return append(result_, item);
  }

 private:
  void solve(std::size_t first, std::size_t last) {
    for (std::size_t middle = first; middle < last; ++middle) {
      const double cost = cost_[first * count_ + middle] + cost_[(middle + 1) * count_ + last] +
                          sides_[first] * sides_[middle + 1] * sides_[last + 1];
      if (middle > first && cost > cost_[first * count_ + last]) continue;
      cost_[first * count_ + last] = cost;
      split_[first * count_ + last] = middle;
    }
  }

  tape& result_;
  entry product_;
  std::vector<int> factors_;
  std::size_t count_;
  std::vector<double> sides_;
  std::vector<double> cost_;
  std::vector<std::size_t> split_;
};

// The factors of a product and of the products that only it uses, and the work as written.
struct chain {
  std::vector<int> factors;
  double cost = 0;
};

}  // namespace

tape order_product_chains(const tape& source) {
  constexpr std::size_t max_factors = 32;
  const std::vector<int> uses = count_uses(source);
  std::unordered_map<const entry*, chain> chains;
  return rewrite(source, [&](tape& result, const entry& item, const entry& original) {
    // Regrouping changes which values are rounded, so the narrow types stay as written.
    if (item.kind != entry_kind::product || !is_floating(item.type) ||
        compute_type(item.type) != item.type) {
      return append(result, item);
    }
    const shape& left = result.entries[item.operands[0]].extents;
    chain whole{{}, double(item.extents.size()) * double(left[left.rank - 1])};
    for (const int side : {0, 1}) {
      const entry& operand = source.entries[original.operands[side]];
      const auto inner = chains.find(&operand);
      const bool continues = inner != chains.end() && uses[original.operands[side]] == 1 &&
                             operand.type == item.type && operand.payload == item.payload &&
                             inner->second.factors.size() < max_factors;
      const chain part = continues ? inner->second : chain{{item.operands[side]}};
      whole.factors.insert(whole.factors.end(), part.factors.begin(), part.factors.end());
      whole.cost += part.cost;
    }
    // A vector is a row or a column by its place, so it must stay at its end.
    for (std::size_t i = 0; i < whole.factors.size(); ++i) {
      const int rank = result.entries[whole.factors[i]].extents.rank;
      if (rank > 2 || (rank == 1 && i > 0 && i + 1 < whole.factors.size()))
        return append(result, item);
    }
    const auto is_vector = [&](int value) { return result.entries[value].extents.rank == 1; };
    if (is_vector(item.operands[0]) > is_vector(whole.factors.front()) ||
        is_vector(item.operands[1]) > is_vector(whole.factors.back())) {
      return append(result, item);
    }
    chains[&original] = whole;
    chain_orderer orderer(result, item, whole.factors);
    return orderer.cost() < whole.cost ? orderer.emit(0, whole.factors.size() - 1)
                                       : append(result, item);
  });
}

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
  const std::vector<int> uses = count_uses(source);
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
