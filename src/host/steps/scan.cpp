#include "host/steps/lines.hpp"

#include <gx/core/reducers.hpp>

#include "host/loops/loop_template.hpp"

namespace gx::detail::host {
namespace {

// In pieces, so that small elements are not lost beside a large total.
template <class Reducer, class T>
void scan_line(T* line, index_t length, index_t stride) {
  constexpr index_t piece = 1024;
  T carried = Reducer::identity();
  for (index_t first = 0; first < length; first += piece) {
    T own = Reducer::identity();
    for (index_t i = first; i < std::min(first + piece, length); ++i) {
      own = Reducer::combine(own, line[i * stride]);
      line[i * stride] = Reducer::combine(carried, own);
    }
    carried = Reducer::combine(carried, own);
  }
}

template <class Reducer>
void scan_lines(const fusion::step& work, const bindings& bound) {
#pragma omp parallel for if (work.extents.size() > (1 << 18))
  for (index_t line = 0; line < work.batches() * work.rows(); ++line) {
    const strided_matrix at =
        locate(work, work.stores[0].to, {line / work.rows(), line % work.rows()}, bound.buffers);
    scan_line<Reducer>(reinterpret_cast<typename Reducer::state*>(at.data), work.columns(),
                       at.column_stride);
  }
}

}  // namespace

void transform_lines(const ir::scan& kind, const fusion::step& work, const bindings& bound) {
  visit_dtype(work.stores[0].to.type, [&]<class Element>(std::type_identity<Element>) {
    using T = math_t<Element>;
    if constexpr (compute_type(total_type(dtype_of<Element>)) == dtype_of<Element>) {
      if (kind.kind == reduction::sum) return scan_lines<math::sum_reducer<T>>(work, bound);
      if (kind.kind == reduction::prod) return scan_lines<math::prod_reducer<T>>(work, bound);
    }
    if constexpr (is_complex(dtype_of<Element>))
      scan_lines<math::recurrence_reducer<T>>(work, bound);
  });
}

}  // namespace gx::detail::host
