// What the planner's passes make of a formula, as text.
#pragma once

#include <map>

#include "runtime/execution/programs.hpp"
#include "runtime/execution/statement.hpp"
#include "support/support.hpp"

namespace gx::testing {

template <expression... Es>
detail::ir::dag ir_of(const Es&... formulas) {
  const auto all = results(formulas...);
  const auto sources = all.formulas();
  return detail::statement(sources).dag_for_new_tensors(sources);
}

// For an H100. The text starts with a line break, so that an expected one can start on its own
// line.
template <expression... Es>
std::string after(const std::string& pass, const Es&... formulas) {
  const detail::cost::machine target = detail::cost::named_machine("test", "sm_90");
  detail::fusion::options chosen = detail::planning_options(target, true);
  std::map<std::string_view, std::string> texts;
  chosen.observe = [&](std::string_view name, const std::string& text) { texts[name] = text; };
  make_plan(ir_of(formulas...), chosen);
  return '\n' + texts.at(pass);
}

::testing::AssertionResult plan_mentions(const auto& formula, std::string_view words,
                                         const char* architecture = "sm_90") {
  const std::string text = text_of(explain(formula, target(architecture)));
  return ::testing::AssertionResult(text.find(words) != std::string::npos) << text;
}

// Memory that nothing touches.
template <class T = float>
matrix<T> unfilled(index_t rows, index_t cols) {
  const context_scope scope(context::host());
  return matrix<T>(rows, cols, uninitialized);
}

}  // namespace gx::testing
