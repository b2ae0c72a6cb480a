#include "cost/estimate.hpp"
#include "fusion/rewrite/rules.hpp"

namespace gx::detail::fusion {
namespace {

// The factors of a product and of the products that only it uses, and their time as written.
struct chain {
  std::vector<ir::value> factors;
  double nanoseconds = 0;
};

// The classic dynamic programme, over matrices with perhaps a vector at either end.
class chain_orderer {
 public:
  chain_orderer(rewriting& state, const ir::node& product) : state_(state), product_(product) {}

  std::optional<ir::value> reordered() {
    constexpr int max_factors = 32;
    int room = max_factors - 2;
    const chain written = joined(product_, room);
    factors_ = written.factors;
    const std::size_t count = factors_.size();
    if (count < 3) return std::nullopt;
    for (const ir::value factor : factors_) {
      const shape& extents = state_[factor].extents;
      const bool is_first = sides_.empty();
      if (is_first) sides_.push_back(extents.rank == 1 ? 1 : extents[0]);
      sides_.push_back(extents.rank == 1 && !is_first ? 1 : extents[extents.rank - 1]);
    }
    best_.assign(count, std::vector<grouping>(count));
    for (std::size_t length = 1; length < count; ++length) {
      for (std::size_t first = 0; first + length < count; ++first) solve(first, first + length);
    }
    // Equal times differ by the rounding of their sums.
    if (best_[0].back().nanoseconds >= written.nanoseconds * (1 - 1e-12)) return std::nullopt;
    return emit(0, count - 1);
  }

 private:
  struct grouping {
    double nanoseconds = 0;
    std::size_t middle = 0;  // the last factor of the left part
  };

  double time_of(index_t rows, index_t columns, index_t depth) const {
    return time_for(cost::product_of(double(rows), double(columns), double(depth), product_.type,
                                     state_.target),
                    state_.target)
        .nanoseconds;
  }

  // No factors if a batch or the place of a vector forbids regrouping.
  chain joined(const ir::node& item, int& room) const {
    const shape& left = state_[item.operands[0]].extents;
    const shape& right = state_[item.operands[1]].extents;
    if (left.rank > 2 || right.rank > 2) return {};
    chain whole{{},
                time_of(left.rank == 1 ? 1 : left[0], right.rank == 1 ? 1 : right[1], right[0])};
    for (const int side : {0, 1}) {
      const ir::value operand = item.operands[side];
      chain part;
      if (state_[operand].does == item.does && state_.has_one_user(operand) && room-- > 0)
        part = joined(state_[operand], room);
      // A vector is a row or a column by its place, so it must stay at its end.
      if (part.factors.empty() ||
          state_[side == 0 ? part.factors.back() : part.factors.front()].extents.rank == 1)
        part = {{operand}};
      whole.factors.insert(whole.factors.end(), part.factors.begin(), part.factors.end());
      whole.nanoseconds += part.nanoseconds;
    }
    return whole;
  }

  void solve(std::size_t first, std::size_t last) {
    grouping& best = best_[first][last];
    for (std::size_t middle = first; middle < last; ++middle) {
      const double time = best_[first][middle].nanoseconds + best_[middle + 1][last].nanoseconds +
                          time_of(sides_[first], sides_[last + 1], sides_[middle + 1]);
      if (middle == first || time <= best.nanoseconds) best = {time, middle};
    }
  }

  ir::value emit(std::size_t first, std::size_t last) {
    if (first == last) return factors_[first];
    const std::size_t middle = best_[first][last].middle;
    ir::node item = product_;
    item.operands = {emit(first, middle), emit(middle + 1, last)};
    item.extents =
        product_shape(state_[item.operands[0]].extents, state_[item.operands[1]].extents);
    return state_.built.add(item);
  }

  rewriting& state_;
  const ir::node& product_;
  std::vector<ir::value> factors_;
  std::vector<index_t> sides_;
  std::vector<std::vector<grouping>> best_;  // for each first and last factor
};

}  // namespace

std::optional<ir::value> order_product_chain(rewriting& state, const ir::node& item) {
  // Regrouping changes which values are rounded, so the narrow types stay as written.
  const auto* const multiplying = item.does.get<ir::product>();
  if (multiplying == nullptr || multiplying->operand_type != item.type || !is_floating(item.type))
    return std::nullopt;
  return chain_orderer(state, item).reordered();
}

}  // namespace gx::detail::fusion
