#include "fusion/rewrite/rules.hpp"

namespace gx::detail::fusion {

std::optional<ir::value> contract_multiply_add(rewriting& state, const ir::node& item) {
  const auto is_in_own_type = [&](const ir::node& other, operation code) {
    return other.does == ir::any_operation(ir::elementwise{code, item.type});
  };
  const bool subtracts = is_in_own_type(item, operation::subtract);
  if (!(subtracts || is_in_own_type(item, operation::add)) ||
      kind_of(item.type) != number_kind::real)
    return std::nullopt;
  for (const int side : {0, 1}) {
    const ir::node& factors = state[item.operands[side]];
    if (!is_in_own_type(factors, operation::mul) || !state.has_one_user(item.operands[side]))
      continue;
    ir::operand_list operands{factors.operands[0], factors.operands[1], item.operands[1 - side]};
    if (subtracts) {
      ir::value& subtracted = operands[side == 0 ? 2 : 0];
      subtracted = state.built.add({ir::elementwise{operation::negate, item.type},
                                    item.type,
                                    state[subtracted].extents,
                                    {subtracted}});
    }
    return state.built.add(
        {ir::elementwise{operation::fma, item.type}, item.type, item.extents, operands});
  }
  return std::nullopt;
}

}  // namespace gx::detail::fusion
