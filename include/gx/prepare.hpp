// Planning an assignment once to run it often, with control over its algorithm and its memory.
#pragma once

#include <gx/results.hpp>

#include <limits>
#include <string>

namespace gx {

class prepared_plan;

namespace detail {
class prepared_state;
struct algorithm_state;
prepared_plan prepare_all(std::span<const destination> destinations,
                          std::span<const typed_formula> sources);
}  // namespace detail

/// One way to run a prepared plan. It belongs to that plan and to the plan's copies.
class algorithm {
 public:
  /// Of the kernel for the plan's largest product. Names may change between releases.
  const std::string& name() const;
  /// All the memory that the plan then needs besides its operands and results.
  std::size_t workspace_bytes() const;

 private:
  friend prepared_plan;

  explicit algorithm(std::shared_ptr<detail::algorithm_state> state) : state_(std::move(state)) {}
  detail::algorithm_state& state() const;

  std::shared_ptr<detail::algorithm_state> state_;
};

/// Keeps the storage of its operands and destinations alive, and is stale only once one of them has
/// been reallocated. Host scalars keep the values that they had. Copies refer to the same plan.
class prepared_plan {
 public:
  /// On the operands' current values, with the tuned algorithm if there is one.
  void run() const;
  /// With memory that gx allocates.
  void run(const algorithm& chosen) const;
  /// Allocates nothing. The workspace may hold anything and start anywhere, but must be contiguous.
  void run(const algorithm& chosen, const vector_view<std::uint8_t>& workspace) const;

  /// The best first. There are none only if the expression itself needs larger temporaries.
  std::vector<algorithm> algorithms(
      std::size_t max_workspace_bytes = std::numeric_limits<std::size_t>::max()) const;

  /// Times the most promising algorithms, without changing any operand or destination, and returns
  /// the fastest. From then on, every such assignment on this model of GPU uses it, in later
  /// processes too.
  algorithm tune() const;

 private:
  friend prepared_plan detail::prepare_all(std::span<const detail::destination>,
                                           std::span<const detail::typed_formula>);

  explicit prepared_plan(std::shared_ptr<detail::prepared_state> state)
      : state_(std::move(state)) {}
  detail::prepared_state& state() const;

  std::shared_ptr<detail::prepared_state> state_;
};

/// For `gx::tie(...) = gx::results(...)`. Nothing is computed, but a tensor of another shape gets
/// new storage, filled with zeros.
template <class... Arrays, class... Nodes>
prepared_plan prepare(detail::tied<Arrays...> destinations,
                      const detail::result_list<Nodes...>& sources) {
  return destinations.pass_to(detail::prepare_all, sources);
}

/// For `destination = source`.
template <detail::in_memory Destination, expression E>
prepared_plan prepare(Destination&& destination, const E& source) {
  return prepare(gx::tie(std::forward<Destination>(destination)), results(source));
}

}  // namespace gx
