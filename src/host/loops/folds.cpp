#include "host/loops/folds.hpp"

#include <gx/core/error.hpp>
#include <gx/core/reducers.hpp>

#include <algorithm>
#include <string>

#include "host/loops/exponentials.hpp"
#include "host/loops/loop_template.hpp"

namespace gx::detail::host {
namespace {

constexpr index_t lanes = 32;

// Separate lanes let the loop vectorise, and make the sums shorter and so more accurate.
template <class Reducer, class Term>
auto in_lanes(index_t count, Term term) {
  auto total = Reducer::identity();
  index_t done = 0;
  if (count >= lanes) {
    std::array<decltype(total), lanes> partial;
    partial.fill(total);
    for (; done + lanes <= count; done += lanes) {
#pragma omp simd
      for (index_t i = 0; i < lanes; ++i) partial[i] = Reducer::combine(partial[i], term(done + i));
    }
    const auto halve = [&](index_t half) {
#pragma omp simd
      for (index_t i = 0; i < half; ++i)
        partial[i] = Reducer::combine(partial[i], partial[half + i]);
    };
    halve(lanes / 2);
    halve(lanes / 4);
    for (index_t i = 0; i < lanes / 4; ++i) total = Reducer::combine(total, partial[i]);
  }
  for (; done < count; ++done) total = Reducer::combine(total, term(done));
  return total;
}

template <class T>
T sum_of(index_t count, auto term) {
  return in_lanes<math::sum_reducer<T>>(count, term);
}

// The state of a run of elements. Most reducers have a way in plain passes, as those vectorise.
template <class Reducer, class T>
auto state_of(Reducer /*reducer*/, const T* values, const void* /*indices*/, index_t count) {
  return in_lanes<Reducer>(count, [=](index_t i) { return Reducer::lift(values[i]); });
}

template <class T, class Index, bool Largest>
auto state_of(math::position_reducer<T, Index, Largest> reducer, const T* values,
              const void* indices, index_t count) {
  const T best = state_of(std::conditional_t<Largest, math::max_reducer<T>, math::min_reducer<T>>{},
                          values, indices, count);
  const bool is_nan = math::isnan(best);
  const auto* const places = static_cast<const Index*>(indices);
  return reducer.lift(
      best, in_lanes<math::min_reducer<Index>>(count, [=](index_t i) {
        const Index place = places[i];
        return (int(values[i] == best) | (int(is_nan) & int(math::isnan(values[i])))) != 0
                   ? place
                   : math::highest<Index>();
      }));
}

template <class T>
auto state_of(math::norm_reducer<T> reducer, const T* values, const void* /*indices*/,
              index_t count) {
  // Beside a sum in the middle of the range, no square has overflowed and none that underflows
  // counts.
  const T plain = sum_of<T>(count, [=](index_t i) { return values[i] * values[i]; });
  using state = typename decltype(reducer)::state;
  if (plain > reducer.small_limit && plain < reducer.large_limit) return state{0, plain, 0};
  return in_lanes<decltype(reducer)>(count, [=](index_t i) { return reducer.lift(values[i]); });
}

template <class T>
auto state_of(math::deviations_reducer<T> reducer, const T* values, const void* /*indices*/,
              index_t count) {
  const T start = values[0] / 2, share = 1 / T(count);
  const T shift = sum_of<T>(count, [=](index_t i) { return (values[i] / 2 - start) * share; });
  const T squares =
      sum_of<T>(count, [=](index_t i) { return math::square(values[i] / 2 - start - shift); });
  return typename decltype(reducer)::state{T(count), start + shift, 4 * squares};
}

template <class T>
auto state_of(math::exponentials_reducer<T> reducer, const T* values, const void* indices,
              index_t count) {
  const T largest = state_of(math::max_reducer<T>{}, values, indices, count);
  const auto term = [=](index_t i) {
    if constexpr (std::is_same_v<T, float>) {
      return vectorised::exp(values[i] - largest);
    } else {
      return vectorised::exp_of_negative(values[i] - largest);
    }
  };
  // Beside an infinity the sum no longer matters, as long as it is a number.
  return
      typename decltype(reducer)::state{largest, math::isinf(largest) ? 1 : sum_of<T>(count, term)};
}

template <class T>
auto state_of(math::normaliser_reducer<T> /*reducer*/, const T* values, const void* indices,
              index_t count) {
  return state_of(math::exponentials_reducer<T>{}, values, indices, count);
}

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

  [[gnu::flatten]] static void fold(void* states, index_t row_step, index_t column_step,
                                    const void* values, const void* indices, index_t rows,
                                    index_t columns) {
    if (row_step == 0 && column_step == 0) columns *= std::exchange(rows, 1);
    for (index_t row = 0; row < rows; ++row) {
      state* const own = static_cast<state*>(states) + row * row_step;
      if (column_step == 0) {
        const void* places = nullptr;
        if constexpr (!std::is_void_v<Index>)
          places = static_cast<const Index*>(indices) + row * columns;
        *own = Reducer::combine(
            *own,
            state_of(Reducer{}, static_cast<const T*>(values) + row * columns, places, columns));
      } else {
#pragma omp simd
        for (index_t i = 0; i < columns; ++i)
          own[i] = Reducer::combine(own[i], lifted(values, indices, row * columns + i));
      }
    }
  }

  [[gnu::flatten]] GX_WIDE_VECTORS static void fold_widely(void* states, index_t row_step,
                                                           index_t column_step, const void* values,
                                                           const void* indices, index_t rows,
                                                           index_t columns) {
    fold(states, row_step, column_step, values, indices, rows, columns);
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

  static fold_loops loops() {
    fold_loops all{sizeof(state), reset, fold, merge, finish};
    if constexpr (std::is_floating_point_v<T>) all.fold = has_wide_vectors() ? fold_widely : fold;
    return all;
  }
};

template <class T>
[[gnu::flatten]] void fold_products(void* states, index_t row_step, index_t column_step,
                                    const void* values, const strided_matrix& factors, index_t rows,
                                    index_t columns) {
  for (index_t row = 0; row < rows; ++row) {
    T* const sums = static_cast<T*>(states) + row * row_step;
    const T* const own = static_cast<const T*>(values) + row * columns;
    const auto add = [&](auto term) {
      if (column_step == 0) {
        *sums += sum_of<T>(columns, term);
      } else {
        // The processor's own prefetching stops at the end of each page.
        constexpr index_t run = 256 / sizeof(T), line = 64 / sizeof(T), ahead = 2048 / sizeof(T);
        index_t done = 0;
        for (; done + run <= columns; done += run) {
          for (index_t i = 0; i < run; i += line) __builtin_prefetch(own + done + i + ahead);
#pragma omp simd
          for (index_t i = done; i < done + run; ++i) sums[i] += term(i);
        }
#pragma omp simd
        for (index_t i = done; i < columns; ++i) sums[i] += term(i);
      }
    };
    const auto* const by = reinterpret_cast<const T*>(factors.from(row, 0).data);
    factors.column_stride == 0 ? add([own, factor = *by](index_t i) { return own[i] * factor; })
                               : add([=](index_t i) { return own[i] * by[i]; });
  }
}

template <class T>
[[gnu::flatten]] GX_WIDE_VECTORS void fold_products_widely(void* states, index_t row_step,
                                                           index_t column_step, const void* values,
                                                           const strided_matrix& factors,
                                                           index_t rows, index_t columns) {
  fold_products<T>(states, row_step, column_step, values, factors, rows, columns);
}

template <template <class, class> class Reducer, class T>
fold_loops with_index(dtype index) {
  return index == dtype::int32 ? folder<Reducer<T, std::int32_t>, T, std::int32_t>::loops()
                               : folder<Reducer<T, std::int64_t>, T, std::int64_t>::loops();
}

}  // namespace

product_fold product_fold_for(dtype type) {
  if (type == dtype::float32)
    return has_wide_vectors() ? fold_products_widely<float> : fold_products<float>;
  if (type == dtype::float64)
    return has_wide_vectors() ? fold_products_widely<double> : fold_products<double>;
  return nullptr;
}

fold_loops folds_for(reduction kind, dtype value, dtype result) {
  return visit_dtype(value, [&]<class Element>(std::type_identity<Element>) -> fold_loops {
    using T = math_t<Element>;
    if constexpr (!is_small_float<T>) {
      if (kind == reduction::sum) return folder<math::sum_reducer<T>, T>::loops();
      if (kind == reduction::prod) return folder<math::prod_reducer<T>, T>::loops();
    }
    if constexpr (std::is_arithmetic_v<T>) {
      if (kind == reduction::min) return folder<math::min_reducer<T>, T>::loops();
      if (kind == reduction::max) return folder<math::max_reducer<T>, T>::loops();
      if (kind == reduction::argmin) return with_index<math::argmin_reducer, T>(result);
      if (kind == reduction::argmax) return with_index<math::argmax_reducer, T>(result);
    }
    if constexpr (std::is_floating_point_v<T>) {
      if (kind == reduction::deviations) return folder<math::deviations_reducer<T>, T>::loops();
      if (kind == reduction::norm) return folder<math::norm_reducer<T>, T>::loops();
      if (kind == reduction::exponentials) return folder<math::exponentials_reducer<T>, T>::loops();
      if (kind == reduction::normaliser) return folder<math::normaliser_reducer<T>, T>::loops();
    }
    throw argument_error(std::string(properties_of(kind).name) + " does not take " +
                         std::string(name_of(value)));
  });
}

}  // namespace gx::detail::host
