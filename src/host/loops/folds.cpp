#include "host/loops/folds.hpp"

#include <gx/core/error.hpp>
#include <gx/core/reducers.hpp>

#include <algorithm>
#include <string>

#include "host/loops/loop_template.hpp"

namespace gx::detail::host {
namespace {

template <class Reducer, class T, class Index = void>
struct folder {
  using state = typename Reducer::state;

  static state lifted(const void* values, const void* indices, index_t i) {
    if constexpr (std::is_void_v<Index>) {
      return Reducer::lift(static_cast<const T*>(values)[i]);
    } else {
      return Reducer::lift(static_cast<const T*>(values)[i], static_cast<const Index*>(indices)[i]);
    }
  }

  static void reset(void* states, index_t count) {
    std::fill_n(static_cast<state*>(states), count, Reducer::identity());
  }

  // Separate lanes let the loop vectorise, and make the sums shorter and so more accurate.
  static state fold_run(const void* values, const void* indices, index_t first, index_t last) {
    constexpr int lanes = 8;
    state total = Reducer::identity();
    if (last - first >= 2 * lanes) {
      std::array<state, lanes> partial;
      partial.fill(total);
      for (; first + lanes <= last; first += lanes) {
        for (int i = 0; i < lanes; ++i)
          partial[i] = Reducer::combine(partial[i], lifted(values, indices, first + i));
      }
      for (const state& lane : partial) total = Reducer::combine(total, lane);
    }
    for (; first < last; ++first) total = Reducer::combine(total, lifted(values, indices, first));
    return total;
  }

  static void fold(void* states, index_t row_step, index_t column_step, const void* values,
                   const void* indices, index_t rows, index_t columns) {
    if (row_step == 0 && column_step == 0) columns *= std::exchange(rows, 1);
    for (index_t row = 0; row < rows; ++row) {
      state* const own = static_cast<state*>(states) + row * row_step;
      if (column_step == 0) {
        *own =
            Reducer::combine(*own, fold_run(values, indices, row * columns, (row + 1) * columns));
      } else {
        for (index_t i = 0; i < columns; ++i)
          own[i] = Reducer::combine(own[i], lifted(values, indices, row * columns + i));
      }
    }
  }

  static void merge(void* into, const void* more, index_t count) {
    auto* const own = static_cast<state*>(into);
    std::transform(own, own + count, static_cast<const state*>(more), own, Reducer::combine);
  }

  static void finish(void* results, const void* states, index_t count) {
    const auto* const own = static_cast<const state*>(states);
    std::transform(own, own + count, static_cast<decltype(Reducer::finish(*own))*>(results),
                   Reducer::finish);
  }

  static constexpr fold_loops loops{sizeof(state), reset, fold, merge, finish};
};

template <template <class, class> class Reducer, class T>
fold_loops with_index(dtype index) {
  return index == dtype::int32 ? folder<Reducer<T, std::int32_t>, T, std::int32_t>::loops
                               : folder<Reducer<T, std::int64_t>, T, std::int64_t>::loops;
}

}  // namespace

fold_loops folds_for(reduction kind, dtype value, dtype result) {
  return visit_dtype(value, [&]<class Element>(std::type_identity<Element>) -> fold_loops {
    using T = math_t<Element>;
    if constexpr (!is_small_float<T>) {
      if (kind == reduction::sum) return folder<math::sum_reducer<T>, T>::loops;
      if (kind == reduction::prod) return folder<math::prod_reducer<T>, T>::loops;
    }
    if constexpr (std::is_arithmetic_v<T>) {
      if (kind == reduction::min) return folder<math::min_reducer<T>, T>::loops;
      if (kind == reduction::max) return folder<math::max_reducer<T>, T>::loops;
      if (kind == reduction::argmin) return with_index<math::argmin_reducer, T>(result);
      if (kind == reduction::argmax) return with_index<math::argmax_reducer, T>(result);
    }
    if constexpr (std::is_floating_point_v<T>) {
      if (kind == reduction::deviations) return folder<math::deviations_reducer<T>, T>::loops;
      if (kind == reduction::norm) return folder<math::norm_reducer<T>, T>::loops;
      if (kind == reduction::exponentials) return folder<math::exponentials_reducer<T>, T>::loops;
      if (kind == reduction::normaliser) return folder<math::normaliser_reducer<T>, T>::loops;
    }
    throw argument_error(std::string(properties_of(kind).name) + " does not take " +
                         std::string(name_of(value)));
  });
}

}  // namespace gx::detail::host
