#include "ops/codegen/user_functions.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "core/fingerprint.hpp"

namespace gx::detail::ops {
namespace {

std::string type_name(dtype type) {
  const bool is_alias = kind_of(type) == number_kind::integer;
  return fmt::format("{}{}", is_alias ? "gx::detail::" : "", name_of(type));
}

std::string declaration(const user_function& function, std::string_view name) {
  std::vector<std::string> parameters;
  for (std::size_t i = 0; i < function.parameter_names.size(); ++i)
    parameters.push_back(type_name(function.parameter_types[i]) + ' ' +
                         function.parameter_names[i]);
  return fmt::format("{} {}({})", type_name(function.result_type), name,
                     fmt::join(parameters, ", "));
}

}  // namespace

std::vector<const user_function*> functions_of(const fusion::step& work) {
  std::vector<const user_function*> found;
  for (const fusion::instruction& item : work.program) {
    if (item.function) found.push_back(item.function.get());
  }
  if (!work.product()) return found;
  for (const auto& formula : {work.product()->left.formula, work.product()->right.formula}) {
    if (!formula) continue;
    for (const user_function* function : functions_of(*formula)) found.push_back(function);
  }
  return found;
}

std::string device_name(const user_function& function) {
  return fmt::format("gx_{}_{:016x}", function.name,
                     fingerprint(declaration(function, "") + function.body));
}

std::string definition_of(const user_function& function) {
  const std::string name = device_name(function);
  // Only the user's lines are numbered from 1. A missing return would otherwise be a mere warning.
  return fmt::format(R"(
#ifndef {0}_is_defined
#define {0}_is_defined
#pragma nv_diag_error implicit_return_from_non_void_function
#line 1 "{1}"
GX_INLINE {2} {{ {3}
}}
#pragma nv_diag_default implicit_return_from_non_void_function
#line 1 "generated"
#endif
)",
                     name, function.name, declaration(function, name), function.body);
}

}  // namespace gx::detail::ops
