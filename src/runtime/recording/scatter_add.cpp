#include <gx/indexing.hpp>
#include <gx/scatter.hpp>

#include <fmt/format.h>

#include "runtime/recording/term.hpp"

namespace gx::detail {

using terms::term;

void add_at_indices(const window& destination, const blas_argument& indices,
                    const blas_argument& source, index_t along, bool in_any_order) {
  const dtype type = destination.type;
  const index_t count = indices.elements.where.extents[0];
  const shape extents = taken_shape("scatter_add", destination.where.extents, along, count);
  const index_map spread = broadcast_map(source.elements.where.extents, extents);
  if (extents.size() == 0) return;
  const term slices = cast(compute_type(type), term(source)).mapped(spread);
  const bool has_atomics = !is_complex(type) && size_of(type) >= 4;
  const bool is_binned = is_floating(type) && !(has_atomics && in_any_order);
  if (constexpr index_t max_binned = (index_t{1} << 31) - 1; is_binned && count > max_binned) {
    throw shape_error(
        fmt::format("scatter_add: {} indices are more than the {} of one call; add them in parts",
                    count, max_binned));
  }
  const term sums = is_binned || has_atomics
                        ? scatter(slices, indices, int(along), destination, is_binned)
                        : term(destination) + scatter(cast(dtype::int64, slices), indices,
                                                      int(along), destination.where.extents);
  assign(destination, sums.as_formula(type).source);
}

}  // namespace gx::detail
