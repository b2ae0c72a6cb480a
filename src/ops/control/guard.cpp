#include "ops/control/guard.hpp"

#include <fmt/format.h>

#include "ops/codegen/functor.hpp"

namespace gx::detail::ops {

command guarded(command inner, const guard& condition) {
  constexpr std::size_t padding = 48;  // as in guard.cuh
  inner.arguments.add_operand(condition.flag, 0);
  inner.arguments.add(index_t(condition.wanted));
  inner.arguments.add_zeros(padding);
  const kernel_source own = std::move(inner.kernel);
  const std::string family = own.name.substr(3, own.name.rfind('_') - 3) + "_if";
  skeleton chosen{.family = family, .instantiation = "guarded<inner::kernel>"};
  chosen.include("inner", own);
  chosen.headers.emplace_back("ops/control/guard.cuh");
  const int launched_bytes = std::exchange(inner.shape.shared_bytes, own.shared_bytes);
  generate_kernel(inner, chosen);
  inner.shape.shared_bytes = launched_bytes;
  return inner;
}

}  // namespace gx::detail::ops
