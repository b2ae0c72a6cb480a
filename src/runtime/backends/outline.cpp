#include <fmt/format.h>

#include "fusion/parts/pieces.hpp"
#include "fusion/plan/describe.hpp"
#include "runtime/backends/backend.hpp"

namespace gx::detail {

std::vector<step_outline> outline_of(const fusion::plan& source, const cost::machine& target) {
  std::vector<step_outline> steps;
  if (source.is_group)
    steps.push_back({fmt::format("a group of {} products", source.steps.size())});
  for (const fusion::step& work : source.steps) {
    if (!source.is_group) steps.push_back({fusion::describe(source, work)});
    // A concat reads each part only for its own indices.
    const std::vector<fusion::step> pieces = fusion::pieces_of(work);
    for (const fusion::step& piece : pieces.empty() ? std::span(&work, 1) : std::span(pieces)) {
      const auto [bytes, operations, nanoseconds] =
          fusion::roofline_of(piece, source.memory, target);
      fusion::roofline& total = steps.back().least;
      total = {total.bytes + bytes, total.operations + operations, total.nanoseconds + nanoseconds};
    }
  }
  return steps;
}

}  // namespace gx::detail
