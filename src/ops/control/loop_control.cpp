#include "ops/control/loop_control.hpp"

#include "ops/codegen/functor.hpp"

namespace gx::detail::ops {

command loop_control(std::uint64_t condition, const cost::machine& target) {
  command result{.shape = {.threads = 1, .starts_early = target.has_early_start()}};
  result.arguments.add_operand({0, dtype::boolean}, 0);
  result.arguments.add_operand({1, dtype::int64}, 0, use::write);
  result.arguments.add(std::int64_t(condition));
  generate_kernel(result, {.family = "until",
                           .headers = {"ops/control/loop_control.cuh"},
                           .instantiation = "loop_control"});
  return result;
}

}  // namespace gx::detail::ops
