#include <gx/vocabulary/einsum.hpp>

#include <map>

#include "vocabulary/compose.hpp"
#include "vocabulary/contraction.hpp"

namespace gx::detail::vocabulary {
namespace {

using namespace terms;

std::string text_of(const einsum_labels::list& term) {
  return {term.labels.data(), std::size_t(term.rank)};
}

// An extent of 1 broadcasts, but not within one operand.
void check_extents(std::string_view subscripts, std::span<const labelled> operands) {
  std::map<char, std::pair<index_t, std::size_t>> seen;  // the extent, and its operand
  for (std::size_t number = 0; number < operands.size(); ++number) {
    const auto& [array, labels] = operands[number];
    const shape& extents = array.elements.where.extents;
    for (int axis = 0; axis < extents.rank; ++axis) {
      const char label = labels[axis];
      std::pair other{extents[int(labels.find(label))], number};
      if (other.first == extents[axis] && extents[axis] != 1)
        other = seen.try_emplace(label, other).first->second;
      if (other.first == extents[axis]) continue;
      throw shape_error(fmt::format(
          "einsum: in \"{}\", {} has extent {} in operand {} and {} in operand {}, which is {}",
          subscripts, label < max_rank ? "an axis of ..." : std::string(1, label), other.first,
          other.second + 1, extents[axis], number + 1, to_string(extents)));
    }
  }
}

}  // namespace

composed einsum(std::string_view subscripts, std::span<const blas_argument> given_operands,
                int rank) {
  std::vector<int> ranks;
  for (const blas_argument& array : given_operands)
    ranks.push_back(array.elements.where.extents.rank);
  const einsum_labels labels(subscripts, ranks);
  if (labels.fault != subscript_fault::none) {
#define GX_TEXT(name, text) text,
    constexpr std::array texts{"", GX_SUBSCRIPT_FAULTS(GX_TEXT)};
#undef GX_TEXT
    throw argument_error(fmt::format("{}\n  {}\n  {:>{}}", texts[int(labels.fault)], subscripts,
                                     '^', labels.place + 1));
  }
  if (labels.result.rank != rank) {
    throw argument_error(fmt::format("einsum: \"{0}\" gives rank {1}, not {2}; write einsum<{1}>",
                                     subscripts, labels.result.rank, rank));
  }
  std::vector<labelled> operands;
  for (const blas_argument& array : given_operands)
    operands.push_back({array, text_of(labels.operands[operands.size()])});
  check_extents(subscripts, operands);
  return finished(contract(operands, text_of(labels.result)));
}

composed tensordot(operand a, operand b, std::span<const index_t> axes_of_a,
                   std::span<const index_t> axes_of_b) {
  const shape &left = a.elements.where.extents, &right = b.elements.where.extents;
  std::array<labelled, 2> operands{
      {{a, std::string("abcdefgh", left.rank)}, {b, std::string("ABCDEFGH", right.rank)}}};
  std::string result = operands[0].labels + operands[1].labels;
  to_axis_set("tensordot", axes_of_a, left.rank);
  to_axis_set("tensordot", axes_of_b, right.rank);
  for (std::size_t i = 0; i < axes_of_a.size(); ++i) {
    const int first = axis_number("tensordot", axes_of_a[i], left.rank);
    const int second = axis_number("tensordot", axes_of_b[i], right.rank);
    if (left[first] != right[second]) {
      throw shape_error(
          fmt::format("tensordot: axis {} of {} and axis {} of {} must be equally long",
                      axes_of_a[i], to_string(left), axes_of_b[i], to_string(right)));
    }
    std::erase(result, operands[0].labels[first]);
    std::erase(result, std::exchange(operands[1].labels[second], operands[0].labels[first]));
  }
  return finished(contract(operands, result));
}

}  // namespace gx::detail::vocabulary
