// The host's side of substitution.cuh.
#pragma once

#include <fmt/format.h>

#include "ops/codegen/functor.hpp"

namespace gx::detail::ops {

// In shared memory.
constexpr int triangle_elements(int order) { return order * (order + 1) / 2 + order; }

// How a block shares out the unknowns.
struct solver_shape {
  int order, team, columns, teams;
};

inline std::string triangle_config(const fusion::solve_term& term, const solver_shape& chosen,
                                   int threads) {
  return fmt::format(
      R"(  using element = {};
  static constexpr int order = {}, team = {}, columns = {}, teams = {};
  static constexpr int threads = {}, unrolled = {};
  static constexpr bool depth_is_inner = {}, is_conjugated = {}, has_unit_diagonal = {};
)",
      device_type_name(term.matrix.type), chosen.order, chosen.team, chosen.columns, chosen.teams,
      threads, chosen.team == 32 ? 8 : 2, term.matrix.has_contiguous_rows(), term.is_conjugated,
      term.form.diagonal == unit_diagonal);
}

}  // namespace gx::detail::ops
