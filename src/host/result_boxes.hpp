// A step with many results of reductions, cut along its kept axes. The states and results of one
// box stay in the cache, where those of all would take several times the destination's memory.
#pragma once

#include <optional>

#include "fusion/plan/step.hpp"

namespace gx::detail::host {

class result_boxes {
 public:
  // Nothing if the step is of another kind, or has few results.
  static std::optional<result_boxes> of(const fusion::step& work);

  index_t count() const;
  fusion::step box(index_t number) const;

 private:
  explicit result_boxes(const fusion::step& work);

  fusion::step whole_;
  per_axis lengths_{};  // of a box
};

}  // namespace gx::detail::host
