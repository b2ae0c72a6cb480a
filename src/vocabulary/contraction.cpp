#include "vocabulary/contraction.hpp"

#include <gx/core/error.hpp>

#include <algorithm>
#include <bit>
#include <bitset>
#include <cmath>
#include <tuple>

namespace gx::detail::terms {
namespace {

using label_set = std::bitset<128>;

label_set set_of(std::string_view labels) {
  label_set found;
  for (const char label : labels) found.set(label);
  return found;
}

std::string those_in(std::string labels, const label_set& wanted) {
  std::erase_if(labels, [&](char label) { return !wanted[label]; });
  return labels;
}

// Its labels are distinct, none has extent 1, and they are in the order of its memory.
struct factor {
  term value;
  std::string labels;

  label_set set() const { return set_of(labels); }
};

class contraction {
 public:
  contraction(std::span<const labelled> operands, std::string result) : result_(std::move(result)) {
    extents_.fill(1);
    dtype common = operands[0].array.elements.type;
    for (const auto& [array, labels] : operands) {
      common = promote(common, array.elements.type);
      for (std::size_t axis = 0; axis < labels.size(); ++axis) {
        if (const index_t extent = array.elements.where.extents[int(axis)]; extent != 1)
          extents_[labels[axis]] = extent;
      }
    }
    type_ = operands.size() == 1 ? common : product_type(common);
    for (const labelled& operand : operands) factors_.push_back(simplified(operand, common));
  }

  term value() && {
    for (factor& each : factors_) each = summed(each, needed_beside(&each, &each));
    while (factors_.size() > max_searched) contract_cheapest_pair();
    const factor whole = in_best_order();
    return cast(type_, arranged(whole, result_));
  }

 private:
  static constexpr std::size_t max_searched = 8;  // The search takes 3^n steps.

  shape extents_of(std::string_view labels) const {
    if (labels.size() > max_rank) {
      throw shape_error(
          "einsum: a partial result would have more than 8 axes; merge some with reshape");
    }
    std::array<index_t, max_rank> extents{};
    std::transform(labels.begin(), labels.end(), extents.begin(),
                   [&](char label) { return extents_[label]; });
    return make_shape("einsum", std::span(extents).first(labels.size()));
  }
  double size_of(const label_set& labels) const {
    double size = 1;
    for (std::size_t label = 0; label < labels.size(); ++label)
      size *= labels[label] ? double(extents_[label]) : 1;
    return size;
  }

  // A view with these axes. Along those that the factor lacks, it has extent 1.
  term arranged(const factor& source, const std::string& labels) const {
    index_map map{extents_of(labels)};
    for (int axis = 0; axis < map.extents.rank; ++axis) {
      if (source.labels.find(labels[axis]) == std::string::npos) map.extents[axis] = 1;
    }
    for (int axis = 0; axis < source.value.rank(); ++axis) {
      if (source.value.extent(axis) != 1)
        map.sources[axis] = {int(labels.find(source.labels[axis])), 0, 1};
    }
    return source.value.mapped(map);
  }

  // A label that comes twice takes the diagonal.
  factor simplified(const labelled& operand, dtype type) const {
    const layout& where = operand.array.elements.where;
    const factor given{cast(type, term(operand.array)), operand.labels};
    std::string labels;
    decltype(extents_) strides{};
    for (int axis = 0; axis < where.extents.rank; ++axis) {
      strides[given.labels[axis]] += std::abs(where.strides[axis]);
      if (where.extents[axis] != 1 && labels.find(given.labels[axis]) == std::string::npos)
        labels += given.labels[axis];
    }
    const auto is_outer = [&](char a, char b) { return strides[a] > strides[b]; };
    std::stable_sort(labels.begin(), labels.end(), is_outer);
    return {arranged(given, labels), labels};
  }

  label_set needed_beside(const factor* a, const factor* b) const {
    label_set needed = set_of(result_);
    for (const factor& other : factors_) {
      if (&other != a && &other != b) needed |= other.set();
    }
    return needed;
  }

  factor summed(const factor& source, const label_set& kept) const {
    axis_set axes = 0;
    for (std::size_t axis = 0; axis < source.labels.size(); ++axis)
      axes |= axis_set(!kept[source.labels[axis]]) << axis;
    if (axes == 0) return source;
    const reduction kind = type_ == dtype::boolean ? reduction::max : reduction::sum;
    return {reduce_over(kind, cast(type_, source.value), axes), those_in(source.labels, kept)};
  }

  // The labels that become a matrix's rows or columns. If only the last few are neighbours in
  // memory and those fill a tile, the others can be batches, and the operand needs no copy.
  std::string merged_labels(const factor& operand, const std::string& own,
                            const std::string& depth) const {
    constexpr double tile = 64;
    std::string run = own;
    while (operand.labels.find(run) == std::string::npos) run.erase(0, 1);
    return operand.labels.find(depth) != std::string::npos && size_of(set_of(run)) >= tile ? run
                                                                                           : own;
  }

  // The most elements that neighbouring labels of the result have, among these labels.
  std::string run_in_result(const label_set& own, bool is_last) const {
    std::string run, best;
    for (const char label : result_) {
      run += label;
      if (!own[label]) run.clear();
      if (is_last || size_of(set_of(run)) >= size_of(set_of(best))) best = run;
    }
    return best;
  }

  // Rows and columns follow the operands' memory, unless the result is by far the largest. Then
  // they follow the result's, so that it need not be transposed.
  std::tuple<std::string, std::string, std::string> batches_rows_and_columns(
      const factor& a, const factor& b, const label_set& kept, const std::string& depth) const {
    constexpr double by_far = 16, least_side = 16, least_tile = 1024;
    std::string all = result_, rows = run_in_result(a.set() & ~b.set(), false),
                columns = run_in_result(b.set() & ~a.set(), true);
    const label_set made = (a.set() | b.set()) & kept;
    if ((made & ~set_of(result_)).any() ||
        size_of(made) < by_far * (size_of(a.set()) + size_of(b.set())) ||
        std::min(size_of(set_of(rows)), size_of(set_of(columns))) < least_side ||
        size_of(set_of(rows + columns)) < least_tile) {
      all = a.labels + those_in(b.labels, ~a.set());
      rows = merged_labels(a, those_in(a.labels, ~b.set()), depth);
      columns = merged_labels(b, those_in(b.labels, ~a.set()), depth);
    }
    return {those_in(all, made & ~set_of(rows + columns)), rows, columns};
  }

  // The summed labels, in the order of one operand's memory. An operand in which they do not follow
  // each other in that order needs a copy.
  static std::string depth_of(const factor& a, const factor& b, const label_set& kept) {
    const bool a_leads = a.value.size() >= b.value.size();
    const factor &larger = a_leads ? a : b, &smaller = a_leads ? b : a;
    const std::string first = those_in(larger.labels, ~kept);
    const std::string second = those_in(smaller.labels, ~kept);
    const bool is_copied_anyway = larger.labels.find(first) == std::string::npos;
    return is_copied_anyway && smaller.labels.find(second) != std::string::npos ? second : first;
  }

  factor as_matrix_product(const factor& a, const factor& b, const label_set& kept) const {
    const std::string depth = depth_of(a, b, kept);
    std::string batches, rows, columns;
    std::tie(batches, rows, columns) = batches_rows_and_columns(a, b, kept, depth);
    const auto matrices = [&](const factor& operand, const std::string& down,
                              const std::string& across) {
      const std::string own = those_in(batches, operand.set());
      shape extents = extents_of(batches);
      for (int axis = 0; axis < extents.rank; ++axis) {
        if (!operand.set()[batches[axis]]) extents[axis] = 1;
      }
      extents.append(extents_of(down).size());
      extents.append(extents_of(across).size());
      return reshape(arranged(operand, own + down + across), extents);
    };
    const std::string labels = batches + rows + columns;
    const shape extents = extents_of(labels);
    return {reshape(matmul(matrices(a, rows, depth), matrices(b, depth, columns)), extents),
            labels};
  }

  factor product_of(const factor& a, const factor& b, const label_set& kept) const {
    const label_set all = a.set() | b.set();
    // With no depth, or no rows or columns, nothing is used twice, and no layout needs a copy.
    if ((all & ~kept).none() || all == a.set() || all == b.set()) {
      const bool a_leads = a.value.size() >= b.value.size();
      const factor &first = a_leads ? a : b, &second = a_leads ? b : a;
      const std::string labels = first.labels + those_in(second.labels, ~first.set());
      return summed(
          {mul(cast(type_, arranged(a, labels)), cast(type_, arranged(b, labels))), labels}, kept);
    }
    // The columns should be what the result has last.
    const std::string free = those_in(result_, a.set() ^ b.set());
    return !free.empty() && a.set()[free.back()] ? as_matrix_product(b, a, kept)
                                                 : as_matrix_product(a, b, kept);
  }

  // In multiply-adds, of which a GPU does some tens in the time that it stores and loads an
  // element.
  double cost_of(const label_set& all, const label_set& kept) const {
    constexpr double for_an_element = 32, if_it_cannot_be_held = 1e30;
    return size_of(all) + for_an_element * size_of(all & kept) +
           ((all & kept).count() > max_rank ? if_it_cannot_be_held : 0);
  }

  void contract_cheapest_pair() {
    std::pair<factor*, factor*> best{&factors_[0], &factors_[1]};
    double least = HUGE_VAL;
    for (factor& a : factors_) {
      for (factor& b : std::span(factors_.data(), &a)) {
        const double cost = cost_of(a.set() | b.set(), needed_beside(&a, &b));
        if (cost < least) best = {&b, &a};
        least = std::min(least, cost);
      }
    }
    const auto [a, b] = best;
    *a = product_of(*a, *b, needed_beside(a, b));
    factors_.erase(factors_.begin() + (b - factors_.data()));
  }

  // Finds the best way to halve each subset of the factors, the small subsets first.
  factor in_best_order() const {
    struct subset {
      label_set labels;  // that the other factors or the result need
      double cost = 0;
      unsigned half = 0;
    };
    const unsigned all = (1U << factors_.size()) - 1;
    std::vector<subset> subsets(all + 1);
    for (unsigned members = 1; members <= all; ++members) {
      label_set inside, outside = set_of(result_);
      for (std::size_t i = 0; i < factors_.size(); ++i)
        (contains(members, int(i)) ? inside : outside) |= factors_[i].set();
      subset& own = subsets[members];
      own.labels = inside & outside;
      for (unsigned half = (members - 1) & members; half > 0; half = (half - 1) & members) {
        const subset &a = subsets[half], &b = subsets[members ^ half];
        const double cost = a.cost + b.cost + cost_of(a.labels | b.labels, own.labels);
        if (own.half == 0 || cost <= own.cost) own.cost = cost, own.half = half;
      }
    }
    const auto build = [&](const auto& self, unsigned members) -> factor {
      const auto& [labels, cost, half] = subsets[members];
      if (half == 0) return factors_[std::countr_zero(members)];
      return product_of(self(self, half), self(self, members ^ half), labels);
    };
    return build(build, all);
  }

  std::string result_;
  std::array<index_t, label_set().size()> extents_{};
  dtype type_{};
  std::vector<factor> factors_;
};

}  // namespace

term contract(std::span<const labelled> operands, const std::string& result) {
  return contraction(operands, result).value();
}

}  // namespace gx::detail::terms
