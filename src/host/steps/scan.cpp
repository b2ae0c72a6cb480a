#include "host/steps/lines.hpp"

#include "host/loops/loop_template.hpp"

namespace gx::detail::host {
namespace {

// In pieces, so that small elements are not lost beside a large total.
template <class T>
void scan_line(T* line, index_t length, index_t stride) {
  constexpr index_t piece = 1024;
  T carried{};
  for (index_t first = 0; first < length; first += piece) {
    T own{};
    for (index_t i = first; i < std::min(first + piece, length); ++i) {
      own = math::add(own, line[i * stride]);
      line[i * stride] = math::add(carried, own);
    }
    carried = math::add(carried, own);
  }
}

}  // namespace

void transform_lines(const ir::scan& /*kind*/, const fusion::step& work, const bindings& bound) {
  const fusion::access& stored = work.stores[0].to;
  visit_dtype(stored.type, [&]<class Element>(std::type_identity<Element>) {
    if constexpr (!is_small_float<Element>) {
#pragma omp parallel for if (work.extents.size() > (1 << 18))
      for (index_t line = 0; line < work.batches() * work.rows(); ++line) {
        const strided_matrix at =
            locate(work, stored, {line / work.rows(), line % work.rows()}, bound.buffers);
        scan_line(reinterpret_cast<math_t<Element>*>(at.data), work.columns(), at.column_stride);
      }
    }
  });
}

}  // namespace gx::detail::host
