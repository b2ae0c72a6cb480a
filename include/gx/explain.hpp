// What an expression would run, and why.
#pragma once

#include <gx/capture.hpp>
#include <gx/results.hpp>

#include <string>

namespace gx {

/// A GPU architecture to plan for, such as "sm_90". No such GPU need be present.
class target {
 public:
  explicit target(std::string_view architecture);

  const std::string& name() const { return name_; }

 private:
  std::string name_;
};

class plan_report;

namespace detail {
struct report_state;
plan_report explain(std::span<const typed_formula> sources, const target* architecture);
plan_report explain(const captured_step& step, const target* architecture);
}  // namespace detail

/// Describes the evaluation of an expression into a new tensor, or some statements. Nothing is run.
class plan_report {
 public:
  // A move copies, so that no report is ever empty.
  plan_report(const plan_report&) = default;
  plan_report& operator=(const plan_report&) = default;
  ~plan_report() = default;

  /// The number of fused groups.
  std::size_t steps() const;
  /// Device memory needed besides the operands and the result.
  std::size_t temporary_bytes() const;
  /// Self-contained CUDA C++ for every kernel. Empty for a plan for the host.
  std::string source() const;
  /// The steps and their operations, for Graphviz.
  std::string dot() const;
  /// Compiles every kernel with NVRTC, or throws compile_error.
  void compile() const;

  friend std::ostream& operator<<(std::ostream& stream, const plan_report& report);

 private:
  friend plan_report detail::explain(std::span<const detail::typed_formula>, const target*);
  friend plan_report detail::explain(const captured_step&, const target*);

  using plan_list = std::vector<std::shared_ptr<const detail::report_state>>;

  explicit plan_report(plan_list plans) : plans_(std::move(plans)) {}

  plan_list plans_;  // one for each statement
};

/// For the device on which the results would be computed.
template <class... Nodes>
plan_report explain(const detail::result_list<Nodes...>& sources) {
  return detail::explain(sources.formulas(), nullptr);
}

template <class... Nodes>
plan_report explain(const detail::result_list<Nodes...>& sources, const target& architecture) {
  return detail::explain(sources.formulas(), &architecture);
}

template <expression E>
plan_report explain(const E& source) {
  return explain(results(source));
}

template <expression E>
plan_report explain(const E& source, const target& architecture) {
  return explain(results(source), architecture);
}

/// Of a captured step, or of the statements that a lambda would give gx::capture.
inline plan_report explain(const captured_step& step) { return detail::explain(step, nullptr); }
inline plan_report explain(const captured_step& step, const target& architecture) {
  return detail::explain(step, &architecture);
}

template <std::invocable Body>
requires(!expression<Body> && !std::same_as<Body, captured_step>) plan_report
    explain(Body body, const std::same_as<target> auto&... architecture) {
  return explain(capture(body), architecture...);
}

}  // namespace gx
