#include <gx/core/error.hpp>
#include <gx/detail/reshaped.hpp>

#include <fmt/format.h>

#include "runtime/recording/term.hpp"

namespace gx::detail {
namespace {

using terms::term;

term term_of(const window_or_formula& elements) {
  blas_argument erased(elements.place);
  erased.formula = elements.formula;
  return erased;
}

window_or_formula as_formula(const term& value) {
  return {{.type = value.type(), .where = {value.extents()}}, value.shared()};
}

}  // namespace

window_or_formula reshaped_elements(const window_or_formula& source, const shape& extents) {
  const std::optional<layout> where =
      source.formula ? std::nullopt : reshaped_layout(source.place.where, extents);
  if (!where) return as_formula(reshape(term_of(source), extents));
  return {{source.place.owner, source.place.base, source.place.type, *where}};
}

window_or_formula mapped_elements(const window_or_formula& source, const index_map& map) {
  if (source.formula) return as_formula(term_of(source).mapped(map));
  return {source.place.mapped(map)};
}

const window& writable_place(const window_or_formula& elements) {
  if (!elements.formula) return elements.place;
  throw argument_error(
      fmt::format("reshape: these {} elements are not evenly spaced in memory, so they can only be "
                  "read; reshape the right side instead",
                  to_string(elements.place.where.extents)));
}

}  // namespace gx::detail
