// The rules for the type and the extents of each operation.
#include <gx/core/error.hpp>

#include <fmt/format.h>

#include <algorithm>

#include "ir/dag.hpp"

namespace gx::detail::ir {
namespace {

class node_rules {
 public:
  node_rules(const dag& whole, const node& item) : whole_(whole), item_(item) {}

  bool operator()(const input& leaf) const {
    return std::size_t(leaf.array) < whole_.inputs.size() && takes(0) &&
           gives(whole_.inputs[leaf.array].type, whole_.inputs[leaf.array].where.extents);
  }
  bool operator()(const scalar& /*leaf*/) const { return takes(0) && item_.extents.rank == 0; }
  bool operator()(const constant& /*leaf*/) const { return takes(0) && gives(dtype::int64, {}); }
  bool operator()(const iota& /*leaf*/) const { return takes(0) && item_.type == dtype::int64; }
  bool operator()(const elementwise& applying) const {
    const auto [code, type] = applying;
    return takes(properties_of(code).arity) && accepts(code, type) &&
           (code == operation::cast || compute_type(type) == type) && broadcasts() &&
           item_.type == result_type(code, type);
  }
  bool operator()(const call& calling) const {
    const user_function& function = *whole_.functions.at(calling.function);
    return takes(function.parameter_types.size()) && broadcasts() &&
           item_.type == function.result_type;
  }
  bool operator()(const view& viewing) const {
    return takes(1) && gives(operand(0).type, whole_.maps.at(viewing.map).extents);
  }
  bool operator()(const reshape& /*reshaping*/) const {
    return takes(1) && item_.type == operand(0).type &&
           item_.extents.size() == operand(0).extents.size();
  }
  bool operator()(const take& taking) const {
    return takes(3) && is_indexed(taking.axis) &&
           gives(operand(0).type, operand(1).extents.rank != 1
                                      ? operand(1).extents
                                      : with_extent(operand(0), taking.axis, operand(1)));
  }
  bool operator()(const roll& rolling) const {
    return takes(2) && rolling.axis < item_.extents.rank &&
           operand(1).does.is<scalar, constant>() && gives(operand(0).type, operand(0).extents);
  }
  bool operator()(const concat& joining) const {
    if (!takes(2) || joining.axis >= item_.extents.rank) return false;
    shape extents = operand(0).extents;
    extents[joining.axis] += operand(1).extents[joining.axis];
    return gives(compute_type(item_.type), extents);
  }
  bool operator()(const structured& /*filling*/) const {
    return takes(1) && item_.extents.rank == 2 &&
           gives(compute_type(operand(0).type), operand(0).extents);
  }
  bool operator()(const product& multiplying) const {
    return takes(2) && multiplying.allowed &&
           gives(product_result_type(multiplying.operand_type),
                 product_shape(operand(0).extents, operand(1).extents));
  }
  bool operator()(const sparse_product& /*multiplying*/) const {
    return takes(7) && is_floating(item_.type) && item_.extents.rank == operand(6).extents.rank;
  }
  bool operator()(const reduce& reducing) const {
    if (!takes(1) || reducing.axes >> operand(0).extents.rank != 0) return false;
    shape kept = operand(0).extents;
    for (int axis = 0; axis < kept.rank; ++axis) {
      if (contains(reducing.axes, axis)) kept[axis] = 1;
    }
    return item_.extents.size() == kept.size() &&
           item_.type ==
               (properties_of(reducing.kind).finds_index ? dtype::int64 : reducing.operand_type);
  }
  bool operator()(const solve& /*solving*/) const {
    return takes(2) && operand(0).extents == shape{2, {item_.extents[0], item_.extents[0]}} &&
           is_floating(item_.type) && item_.extents == operand(1).extents;
  }
  bool operator()(const eliminate& eliminating) const {
    const bool solves = eliminating.goal == elimination_goal::solutions;
    const index_t count = item_.extents[0], order = item_.extents[1];
    const index_t columns = eliminating.goal == elimination_goal::pivots ? 1 : order;
    return takes(solves ? 2 : 1) && operand(0).extents == shape{3, {count, order, order}} &&
           item_.extents.size() > 0 && order <= max_elimination_order && is_floating(item_.type) &&
           item_.extents == (solves ? operand(1).extents : shape{3, {count, order, columns}});
  }
  bool operator()(const best& /*finding*/) const {
    return takes(3) && gives(operand(0).type, operand(1).extents) &&
           operand(2).extents.rank == item_.extents.rank;
  }
  bool operator()(const scatter& scattering) const {
    const bool starts_well =
        takes(4) ? operand(3).does.is<input>() && gives(operand(3).type, operand(3).extents)
                 : takes(3);
    return starts_well && is_indexed(scattering.axis) &&
           operand(0).extents == with_extent(item_, scattering.axis, operand(1));
  }
  bool operator()(const fourier& transforming) const {
    const auto [kind, rank] = transforming;
    if (!takes(1) || rank < 1 || rank > std::min(item_.extents.rank, max_fourier_rank))
      return false;
    const bool gives_reals = kind == fourier_kind::to_real;
    shape spectrum = gives_reals ? item_.extents : operand(0).extents;
    if (kind >= fourier_kind::from_real)
      spectrum[spectrum.rank - 1] = spectrum[spectrum.rank - 1] / 2 + 1;
    return is_complex(item_.type) != gives_reals && is_floating(item_.type) &&
           spectrum == (gives_reals ? operand(0).extents : item_.extents);
  }
  bool operator()(const line_operation auto& along) const {
    return !takes(0) && along.axis >= 0 && along.axis < item_.extents.rank &&
           std::all_of(item_.operands.begin(), item_.operands.end(),
                       [&](value id) { return whole_[id].extents == item_.extents; });
  }
  bool operator()(const result& further) const {
    if (takes(1) && operand(0).does.is<eliminate>())
      return further.number == 1 && gives(dtype::int32, {1, {operand(0).extents[0]}});
    return takes(1) && further.number > 0 && further.number < std::ssize(operand(0).operands) &&
           gives(whole_[operand(0).operands[further.number]].type, operand(0).extents);
  }

 private:
  const node& operand(int place) const { return whole_[item_.operands[place]]; }
  bool takes(std::size_t count) const { return item_.operands.size() == count; }
  bool gives(dtype type, const shape& extents) const {
    return item_.type == type && item_.extents == extents;
  }
  bool broadcasts() const {
    shape extents;
    for (const value id : item_.operands)
      extents = broadcast_shapes("verify", extents, whole_[id].extents);
    return extents == item_.extents;
  }
  bool is_indexed(int axis) const {
    return axis >= 0 && axis < operand(0).extents.rank &&
           kind_of(operand(1).type) == number_kind::integer && operand(2).does.is<scalar>();
  }
  static shape with_extent(const node& array, int axis, const node& indices) {
    shape extents = array.extents;
    extents[axis] = indices.extents.size();
    return extents;
  }

  const dag& whole_;
  const node& item_;
};

}  // namespace

void verify(const dag& source) {
  const auto refuse = [&](const std::string& part) {
    throw error(
        fmt::format("gx made a faulty plan, which is a bug in gx: {} breaks its rules in\n{}", part,
                    to_text(source)));
  };
  for (std::size_t id = 0; id < source.nodes.size(); ++id) {
    const node& item = source.nodes[id];
    if (std::any_of(item.operands.begin(), item.operands.end(),
                    [&](value operand) { return std::size_t(operand) >= id; }) ||
        !item.does.visit(node_rules(source, item)))
      refuse(fmt::format("%{}", id));
  }
  for (const store& effect : source.stores) {
    if (source.nodes.at(effect.source).extents != effect.array.where.extents)
      refuse(fmt::format("the store of %{}", effect.source));
  }
}

}  // namespace gx::detail::ir
