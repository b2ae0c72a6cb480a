#include <gx/core/scalar_functions.hpp>

#include <omp.h>

#include <algorithm>

#include "host/steps/lines.hpp"

namespace gx::detail::host {
namespace {

template <class T>
void sort_lines(bool descends, const fusion::step& work, const bindings& bound) {
  using compared = type_of<compute_type(dtype_of<T>)>;
  using entry = std::pair<T, index_t>;
  const index_t lines = work.batches() * work.rows();
  const int threads =
      work.extents.size() < (1 << 14) ? 1 : int(std::min<index_t>(lines, omp_get_max_threads()));
  // Made out here, because an exception must not leave a parallel region.
  std::vector<std::vector<entry>> spaces(threads, std::vector<entry>(work.columns()));
#pragma omp parallel for num_threads(threads)
  for (index_t line = 0; line < lines; ++line) {
    const region where{line / work.rows(), line % work.rows()};
    const strided_matrix keys = locate(work, work.stores.front().to, where, bound.buffers);
    const strided_matrix indices = locate(work, work.stores.back().to, where, bound.buffers);
    const auto key = [&](index_t i) -> T& { return *reinterpret_cast<T*>(keys.from(0, i).data); };
    const auto index = [&](index_t i) -> index_t& {
      return *reinterpret_cast<index_t*>(indices.from(0, i).data);
    };
    const bool has_indices = work.stores.size() > 1;
    std::vector<entry>& entries = spaces[omp_get_thread_num()];
    for (index_t i = 0; i < work.columns(); ++i) entries[i] = {key(i), has_indices ? index(i) : 0};
    std::stable_sort(entries.begin(), entries.end(), [&](const entry& a, const entry& b) {
      return math::sorts_before<compared>(a.first, b.first, descends);
    });
    for (index_t i = 0; i < work.columns(); ++i) {
      key(i) = entries[i].first;
      if (has_indices) index(i) = entries[i].second;
    }
  }
}

}  // namespace

void transform_lines(const ir::sort& kind, const fusion::step& work, const bindings& bound) {
  visit_dtype(work.stores[0].to.type, [&]<class T>(std::type_identity<T>) {
    if constexpr (!is_complex(dtype_of<T>)) sort_lines<T>(kind.descends, work, bound);
  });
}

}  // namespace gx::detail::host
