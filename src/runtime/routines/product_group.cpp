#include <gx/core/error.hpp>
#include <gx/detail/expression_interface.hpp>
#include <gx/detail/product_group.hpp>

#include <fmt/format.h>

#include <algorithm>

#include "fusion/combined/product_group.hpp"
#include "runtime/execution/execution.hpp"
#include "runtime/memory/overlap.hpp"
#include "runtime/recording/term.hpp"

namespace gx::detail {
namespace {

using fusion::coefficient_source;

// The results of a group, in the order of their addresses, so that thousands can be checked.
class result_index {
 public:
  result_index(std::string_view name, std::span<const grouped_product> members) {
    for (const grouped_product& member : members) {
      check_writable(member.result.where);
      const byte_range bytes = bytes_of(member.result);
      entries_.push_back({bytes.begin, bytes.begin + bytes.length, &member.result});
    }
    std::sort(entries_.begin(), entries_.end(),
              [](const entry& a, const entry& b) { return a.begin < b.begin; });
    for (std::size_t i = 1; i < entries_.size(); ++i) {
      entries_[i].reach = std::max(entries_[i].reach, entries_[i - 1].reach);
      if (!overlaps(*entries_[i].elements, i)) continue;
      throw argument_error(
          fmt::format("{}: two of the Cs overlap; give each elements of its own", name));
    }
  }

  bool overlaps(const window& other) const {
    const byte_range bytes = bytes_of(other);
    const auto after = std::partition_point(
        entries_.begin(), entries_.end(),
        [&](const entry& each) { return each.begin < bytes.begin + bytes.length; });
    return overlaps(other, std::size_t(after - entries_.begin()));
  }

 private:
  struct entry {
    index_t begin;
    index_t reach;  // the furthest end of this and all before it
    const window* elements;
  };

  bool overlaps(const window& other, std::size_t count) const {
    const index_t begin = bytes_of(other).begin;
    for (; count > 0 && entries_[count - 1].reach > begin; --count) {
      if (may_overlap(*entries_[count - 1].elements, other)) return true;
    }
    return false;
  }

  std::vector<entry> entries_;
};

// The kernels need a depth, so a product that adds nothing gets zeros to multiply.
void multiply_zeros(grouped_product& member) {
  const shape& extents = member.result.where.extents;
  const index_t length = round_up(std::max(extents[0], extents[1]), fusion::max_alignment);
  window zeros = allocate_beside(member.result, member.left.type, {1, {length}});
  assign(zeros, formula_of(scalar_node<bool>(false)));
  member.left = member.right = zeros;
  member.left.where = {{2, {extents[0], 1}}, {1, length}};
  member.right.where = {{2, {1, extents[1]}}, {length, 1}};
}

}  // namespace

void multiply_group(std::string_view name, const group_coefficient& alpha,
                    std::vector<grouped_product> members, const group_coefficient& beta) {
  std::vector<recording::operand> operands{{alpha.on_device}, {beta.on_device}};
  backend* device = nullptr;
  for (const recording::operand& factor : operands) include_device(device, factor.elements);
  for (const auto& [left, right, result] : members) {
    for (const window* array : {&left, &right, &result}) include_device(device, *array);
  }

  const result_index results(name, members);
  // Among ranks, each computes the whole group.
  std::vector<std::pair<window, window>> split_results;
  for (grouped_product& member : members) {
    const window result = member.result;
    for (window* array : {&member.left, &member.right, &member.result}) {
      if (is_split(*array)) *array = terms::evaluate_whole(*array, array->type);
    }
    if (is_split(result)) split_results.emplace_back(result, member.result);
  }
  std::vector<fusion::group_member> facts;
  std::vector<const window*> targets;
  for (grouped_product& member : members) {
    if (alpha.is_zero || member.left.where.extents[1] == 0) multiply_zeros(member);
    operands.push_back({member.left});
    operands.push_back({member.right});
    targets.push_back(&member.result);
  }
  for (recording::operand& operand : operands) {
    if (operand.elements.owner && results.overlaps(operand.elements))
      operand.elements = clone(operand.elements);
  }
  for (std::size_t i = 0; i < members.size(); ++i) {
    facts.push_back({facts_of(operands[2 + 2 * i].elements), facts_of(operands[3 + 2 * i].elements),
                     facts_of(*targets[i])});
  }

  const auto source_of = [](const group_coefficient& factor) {
    return factor.on_device.owner ? coefficient_source::device : coefficient_source::host;
  };
  fusion::plan plan = fusion::make_group_plan(
      facts, alpha.value.type, source_of(alpha),
      beta.is_zero ? coefficient_source::none : source_of(beta), current_precision());
  execute(*device, device->prepare(std::move(plan), {}),
          {operands, targets, std::array{alpha.value, beta.value}});
  for (const auto& [result, whole] : split_results) terms::write(result, whole);
}

}  // namespace gx::detail
