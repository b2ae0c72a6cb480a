// The weights are taken apart into factors. Those that need no reduction along their own row can be
// computed tile by tile. Of the others, exp(s - max(s)) can be kept up to date as the maximum
// rises, and a divisor that sums the row can wait until the end. Any other ends the attempt.
#include "fusion/graph/chains.hpp"

#include <algorithm>
#include <map>

#include "fusion/graph/gathers.hpp"
#include "fusion/graph/product_operands.hpp"

namespace gx::detail::fusion {
namespace {

struct fraction {
  std::vector<node_id> above, below;
};

class weights_analysis {
 public:
  weights_analysis(graph& values, const chain_operands& given, std::optional<node_id> scores)
      : graph_(values),
        extents_(given.extents),
        last_(extents_.rank - 1),
        type_(compute_type(given.type)),
        scores_(scores) {}

  weights_form form;
  std::vector<node_id> parts;
  product_operand outside;  // with the factors that are the same along a row

  bool take_apart(node_id weights) {
    fraction whole = factors_of(weights);
    std::optional<node_id> power = take_waiting(whole.above);
    const std::optional<node_id> divisor = take_waiting(whole.below);
    std::optional<node_id> exponent = power ? shifted_exponent(*power) : std::nullopt;
    if (power && !exponent) return false;
    fraction summand;
    if (divisor && !take_divisor(*divisor, whole, power, exponent, summand)) return false;
    if (waits(whole) || waits(summand)) return false;
    if (exponent || divisor) move_outside(whole);

    const std::optional<node_id> factor = product_of(whole), term = product_of(summand);
    form = {exponent.has_value(), factor.has_value(), divisor.has_value(), term.has_value()};
    for (const std::optional<node_id>& part : {exponent, factor, term}) {
      if (part) parts.push_back(graph_.convert(*part, type_));
    }
    return exponent || (factor && divisor.has_value() == term.has_value());
  }

 private:
  bool comes_from_scores(node_id id) {
    if (!scores_ || id < graph_[*scores_].operands[0]) return false;
    if (const auto found = comes_from_scores_.find(id); found != comes_from_scores_.end())
      return found->second;
    return comes_from_scores_[id] = id == graph_[*scores_].operands[0] ||
                                    std::ranges::any_of(graph_[id].operands, [&](node_id each) {
                                      return comes_from_scores(each);
                                    });
  }

  // Whether it needs more of the scores than the one at its own index.
  bool waits(node_id value) {
    return std::ranges::any_of(graph_.values_under({value}), [&](node_id id) {
      return graph_[id].is<read_value>() && id != scores_ && comes_from_scores(id);
    });
  }
  bool waits(const fraction& factors) {
    const auto test = [&](node_id each) { return waits(each); };
    return std::ranges::any_of(factors.above, test) || std::ranges::any_of(factors.below, test);
  }

  // Roundings on the way are left out.
  void split(node_id value, bool is_below, bool goes_on, fraction& factors) {
    const node top = graph_[value];
    const bool rounds = top.applies(operation::cast) &&
                        kind_of(graph_[top.operands[0]].type) == number_kind::real &&
                        kind_of(top.type) == number_kind::real;
    const bool divides = top.applies(operation::divide) || top.applies(operation::reciprocal);
    if (!(rounds || divides || top.applies(operation::mul)) || !(goes_on || waits(value)))
      return (is_below ? factors.below : factors.above).push_back(value);
    for (std::size_t i = 0; i < top.operands.size(); ++i)
      split(top.operands[i], is_below != (divides && i + 1 == top.operands.size()), false, factors);
  }
  fraction factors_of(node_id value) {
    fraction factors;
    split(value, false, graph_[value].applies(operation::cast) && size_of(graph_[value].type) == 2,
          factors);
    return factors;
  }

  std::optional<node_id> take_waiting(std::vector<node_id>& factors) {
    const auto found = std::ranges::find_if(factors, [&](node_id each) { return waits(each); });
    if (found == factors.end()) return std::nullopt;
    const node_id taken = *found;
    factors.erase(found);
    return taken;
  }

  // What is reduced, if the value is such a reduction of its own whole row.
  std::optional<node_id> reduced_by(reduction kind, node_id value) {
    if (!graph_.reads<reduction_array>(value)) return std::nullopt;
    const node array = graph_.array_of(value);
    const auto reshape = [&](const layout& where) { return reshaped_layout(where, extents_); };
    const layout rows = kept_layout(extents_, 1U << last_);
    if (array.does.get<reduction_array>()->kind != kind || graph_[value].where != rows ||
        array.where.extents.size() != extents_.size())
      return std::nullopt;
    const std::optional<layout> own = reshape(array.where);
    return own && normalized(*own) == rows ? graph_.moved(array.operands[0], reshape)
                                           : std::nullopt;
  }

  // The s of exp(s - max(s)).
  std::optional<node_id> shifted_exponent(node_id value) {
    if (!graph_[value].applies(operation::exp)) return std::nullopt;
    const node difference = graph_[graph_[value].operands[0]];
    if (!difference.applies(operation::subtract)) return std::nullopt;
    const node_id exponent = difference.operands[0];
    if (reduced_by(reduction::max, difference.operands[1]) != exponent || waits(exponent))
      return std::nullopt;
    return exponent;
  }

  // Finds what the divisor sums besides the power. A power that was not shifted may as well be.
  bool take_divisor(node_id divisor, fraction& whole, std::optional<node_id> power,
                    std::optional<node_id>& exponent, fraction& summand) {
    if (exponent && reduced_by(reduction::normaliser, divisor) == exponent) return true;
    const std::optional<node_id> summed = reduced_by(reduction::sum, divisor);
    if (!summed) return false;
    summand = factors_of(*summed);
    if (power) return take_waiting(summand.above) == power;
    if (const auto same = std::ranges::find(whole.above, *summed);
        same != whole.above.end() && graph_[*summed].applies(operation::exp)) {
      exponent = graph_[*summed].operands[0];
      whole.above.erase(same);
      summand = {};
    }
    return true;
  }

  void move_outside(fraction& factors) {
    for (const auto& [list, code] : {std::pair(&factors.above, operation::mul),
                                     std::pair(&factors.below, operation::divide)}) {
      std::erase_if(*list, [&, code = code](node_id each) {
        if (!is_constant_along(graph_, each, last_)) return false;
        outside.scalings.push_back({code, graph_.convert(each, type_)});
        return true;
      });
    }
  }

  std::optional<node_id> product_of(const fraction& factors) {
    std::optional<node_id> whole;
    for (node_id each : factors.above) {
      each = graph_.convert(each, type_);
      whole = whole ? graph_.apply(operation::mul, type_, {*whole, each}) : each;
    }
    for (node_id each : factors.below) {
      each = graph_.convert(each, type_);
      whole = whole ? graph_.apply(operation::divide, type_, {*whole, each})
                    : graph_.apply(operation::reciprocal, type_, {each});
    }
    return whole;
  }

  graph& graph_;
  shape extents_;
  int last_;
  dtype type_;
  std::optional<node_id> scores_;
  std::map<node_id, bool> comes_from_scores_;
};

// The operands of a product with the weights' own batch axes, if the value reads all of it in
// order.
std::optional<chain_parts::product_reads> as_scores(graph& values, node_id read,
                                                    const shape& extents) {
  if (!values.reads<product_array>(read)) return std::nullopt;
  const node product = values.array_of(read);
  const shape& own = product.where.extents;
  if (values[read].where != normalized(packed_layout(extents)) || own.size() != extents.size() ||
      own[own.rank - 1] != extents[extents.rank - 1] ||
      own[own.rank - 2] != extents[extents.rank - 2] || kind_of(product.type) != number_kind::real)
    return std::nullopt;
  std::array<node_id, 2> operands{};
  for (const int side : {0, 1}) {
    shape wanted = extents;
    wanted[wanted.rank - 1 - side] =
        values[product.operands[side]].where.extents[own.rank - 1 - side];
    const std::optional<node_id> moved =
        values.moved(product.operands[side],
                     [&](const layout& where) { return reshaped_layout(where, wanted); });
    if (!moved || values.structures.contains(values[*moved].operands[0])) return std::nullopt;
    operands[side] = *moved;
  }
  return {{read, operands[0], operands[1]}};
}

std::optional<chain_parts::product_reads> scores_among(graph& values,
                                                       const std::vector<node_id>& all,
                                                       const shape& extents) {
  std::optional<chain_parts::product_reads> scores;
  for (auto id = all.begin(); id != all.end() && !scores; ++id)
    scores = as_scores(values, *id, extents);
  return scores;
}

// Whether its reads are so much smaller than the weights that they may as well be read again.
bool is_of_broadcasts(const graph& values, node_id weights, const shape& extents) {
  return values.work_of(weights).arrays > 0 &&
         std::ranges::all_of(values.values_under({weights}), [&](node_id id) {
           const per_axis& strides = values[id].where.strides;
           return !values[id].is<read_value>() || values.reads<ir::iota>(id) ||
                  strides[extents.rank - 1] == 0 || strides[extents.rank - 2] == 0;
         });
}

// Without a kernel, a chain goes in panels, which only saves memory.
bool pays(const graph& values, const chain_operands& given, const weights_form& form,
          const std::optional<chain_parts::product_reads>& scores, const cost::machine& target) {
  constexpr index_t min_softmax = 1 << 12, min_plain = 1 << 22, min_for_panels = 1 << 27;
  // Fewer rows would not repay the copies that split many floats into pieces.
  constexpr index_t min_rows = 64, max_keys_for_fewer_rows = 4096;
  const shape& extents = given.extents;
  const index_t keys = extents[extents.rank - 1];
  const index_t columns = values[given.right].where.extents[extents.rank - 1];
  const index_t depth = scores ? values[scores->left].where.extents[extents.rank - 1] : 0;
  if (extents.size() < (form.has_exponent ? min_softmax : min_plain) ||
      (!form.has_exponent && keys < 4 * (depth + columns)))
    return false;
  if (!target.is_gpu() || extents.size() >= min_for_panels) return true;
  return target.has_bfloat16_tensor_cores() && fits_chained_kernel(given.type, columns) &&
         (!scores || fits_chained_kernel(values[scores->left].type, depth)) &&
         (size_of(given.type) == 2 || extents[extents.rank - 2] >= min_rows ||
          keys <= max_keys_for_fewer_rows);
}

}  // namespace

chain_parts::chain_parts(const node& array) {
  const auto* const chain = array.does.get<chained_array>();
  auto first = array.operands.begin();
  if (chain != nullptr) right = *first++;
  const auto last = first + (chain != nullptr ? chain->form.count() : 1);
  values.assign(first, last);
  if (last != array.operands.end()) scores = {last[0], last[1], last[2]};
}

std::optional<node_id> chained(graph& values, const chain_operands& given,
                               const cost::machine& target) {
  constexpr std::size_t max_values = 160;  // each is repeated for dozens of elements
  const std::vector<node_id> all = values.values_under({given.weights});
  if (kind_of(given.type) != number_kind::real || size_of(given.type) < 2 ||
      all.size() > max_values)
    return std::nullopt;
  const auto scores = scores_among(values, all, given.extents);
  if (!scores && !is_of_broadcasts(values, given.weights, given.extents)) return std::nullopt;
  weights_analysis found(values, given, scores ? std::optional(scores->sums) : std::nullopt);
  if (!found.take_apart(given.weights) || !pays(values, given, found.form, scores, target))
    return std::nullopt;
  // Weights that are not yet divided by their sum might not fit a float16.
  if (given.type == dtype::float16 && found.form.is_normalised && !found.form.has_exponent)
    return std::nullopt;

  shape whole = given.extents;
  whole[whole.rank - 1] = values[given.right].where.extents[whole.rank - 1];
  node array{chained_array{found.form, given.allowed, given.widened_from},
             compute_type(given.type),
             {given.right},
             packed_layout(whole)};
  array.operands.insert(array.operands.end(), found.parts.begin(), found.parts.end());
  if (scores)
    array.operands.insert(array.operands.end(), {scores->sums, scores->left, scores->right});
  return found.outside.scaled(values, values.read(values.add(array), array.where), whole);
}

std::optional<node_id> best_of_scores(graph& values, node_id lines, const shape& extents,
                                      index_t count, bool descends, const cost::machine& target) {
  constexpr index_t min_scores = 1 << 20, min_rows = 256, max_extent = 1 << 30;
  constexpr index_t max_count = 64, max_values = 48, max_arrays = 6;  // that the registers hold
  if (extents.rank < 2 || extents.size() < min_scores || count == 0) return std::nullopt;
  // The other way may have stored them by now.
  if (values.reads<stored_array>(lines) &&
      values[lines].where == normalized(values.array_of(lines).where))
    lines = values.array_of(lines).operands[0];
  const std::vector<node_id> all = values.values_under({lines});
  const auto scores = scores_among(values, all, extents);
  const dtype type = compute_type(values[lines].type);
  const index_t keys = extents[extents.rank - 1], rows = extents.size() / keys;
  if (!scores || kind_of(type) != number_kind::real || 16 * count > keys) return std::nullopt;
  const node& queries = values[scores->left];
  if (target.is_gpu() &&
      !(target.has_bfloat16_tensor_cores() && type == dtype::float32 &&
        fits_chained_kernel(queries.type, queries.where.extents[extents.rank - 1]) &&
        count <= max_count && rows >= min_rows && std::max(rows, keys) < max_extent &&
        std::ssize(all) <= max_values && values.work_of(lines).arrays <= max_arrays))
    return std::nullopt;
  lines = values.convert(lines, type);
  if (descends) lines = values.apply(operation::negate, type, {lines});
  shape kept = extents;
  kept[kept.rank - 1] = count;
  const node array{best_array{},
                   dtype::complex128,
                   {lines, scores->sums, scores->left, scores->right},
                   packed_layout(kept)};
  return values.read(values.add(array), array.where);
}

std::vector<bool> single_rows_to_chain(const ir::dag& source, const cost::machine& target) {
  constexpr index_t min_keys = 1024, min_elements = 1 << 22;
  std::vector<bool> found(source.nodes.size());
  if (!target.is_gpu() || !target.has_bfloat16_tensor_cores()) return found;
  std::vector<int> scores_of(source.nodes.size(), -1);
  for (int id = 0; id < std::ssize(source.nodes); ++id) {
    const ir::node& item = source[id];
    if (item.does.is<ir::elementwise, ir::call, ir::reduce, ir::view>()) {
      for (const int operand : item.operands)
        scores_of[id] = std::max(scores_of[id], scores_of[operand]);
    }
    const auto* const multiplying = item.does.get<ir::product>();
    if (multiplying == nullptr || size_of(multiplying->operand_type) != 2) continue;
    const shape &left = source[item.operands[0]].extents, &right = source[item.operands[1]].extents;
    if (std::min(left.rank, right.rank) < 2 || left[left.rank - 2] != 1 ||
        right.size() < min_elements)
      continue;
    const index_t depth = right[right.rank - 2], columns = right[right.rank - 1];
    const int scores = scores_of[item.operands[0]];
    if (columns >= min_keys && fits_chained_kernel(multiplying->operand_type, depth))
      scores_of[id] = id;
    if (scores >= 0 && source[scores].extents == left && columns > 1 &&
        fits_chained_kernel(multiplying->operand_type, columns))
      found[scores] = found[id] = true;
  }
  return found;
}

bool shares_scores(const graph& values) {
  const std::vector<bool> live = values.live_nodes();
  std::map<node_id, int> users;  // of each first product
  for (node_id id = 0; id < values.size(); ++id) {
    if (!live[id] || !values[id].is_chain()) continue;
    if (const auto scores = chain_parts(values[id]).scores)
      users[values[scores->sums].operands[0]] = 0;
  }
  if (users.empty()) return false;
  const auto count_uses = [&](const std::vector<node_id>& roots) {
    for (const node_id id : values.values_under(roots)) {
      if (!values[id].is<read_value>()) continue;
      if (const auto found = users.find(values[id].operands[0]); found != users.end())
        ++found->second;
    }
  };
  count_uses(values.outputs);
  for (node_id id = 0; id < values.size(); ++id) {
    if (live[id] && !values[id].is<read_value, applied_value, ir::call>())
      count_uses(values[id].operands);
  }
  return std::ranges::any_of(users, [](const auto& each) { return each.second > 1; });
}

}  // namespace gx::detail::fusion
