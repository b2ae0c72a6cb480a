// On one thread, which is faster than several with atomics.
#include "host/steps/scatter.hpp"

#include <gx/core/binned_sum.hpp>
#include <gx/core/reducers.hpp>

#include "host/loops/loop_template.hpp"

namespace gx::detail::host {
namespace {

// Calls add(block, terms, distances) for each block.
template <class T>
void for_each_block(const interpreter& program, const bindings& bound, auto add) {
  const fusion::step& work = program.step();
  const block_grid grid =
      program.grid_for({.rows = work.rows(), .columns = work.columns()}, work.batches());
  interpreter::worker values(program, bound, grid);
  for (index_t number = 0; number < grid.count(); ++number) {
    const region block = grid.block(number);
    values.compute(block, {});
    add(block, static_cast<const T*>(values.of(work.stores[0].value)),
        static_cast<const int64*>(values.of(work.stores[1].value)));
  }
}

template <class T>
void combine_in_order(const interpreter& program, const bindings& bound, auto combine) {
  const fusion::step& work = program.step();
  for_each_block<T>(
      program, bound, [&](const region& block, const T* terms, const int64* distances) {
        const strided_matrix starts = locate(work, work.stores[0].to, block, bound.buffers);
        // Copies, which no store to a target can change.
        const index_t columns = block.columns, step = starts.column_stride;
        for (index_t row = 0; row < block.rows; ++row, terms += columns, distances += columns) {
          T* const start = reinterpret_cast<T*>(starts.from(row, 0).data);
          for (index_t i = 0; i < columns; ++i) {
            if (distances[i] < 0) continue;
            T& target = start[i * step + distances[i]];
            target = combine(target, terms[i]);
          }
        }
      });
}

template <class T>
void append(const fusion::scatter_term& kind, const interpreter& program, const bindings& bound) {
  const fusion::step& work = program.step();
  T* const places = reinterpret_cast<T*>(locate(work, work.stores[0].to, {}, bound.buffers).data);
  index_t count = 0;
  for_each_block<T>(program, bound,
                    [&](const region& block, const T* terms, const int64* distances) {
                      // A term that is dropped is overwritten, which spares a branch.
                      index_t next = count;
                      for (index_t i = 0; i < block.size() && next < kind.size; ++i) {
                        places[next] = terms[i];
                        next += index_t(distances[i] >= 0);
                      }
                      count = next;
                    });
}

// Only the slices that are named have sums.
template <class Element, class T>
void add_binned(const fusion::scatter_term& kind, const interpreter& program,
                const bindings& bound) {
  const fusion::step& work = program.step();
  const index_t slice = work.batches() * work.columns();
  std::vector<std::uint32_t> number_of(kind.length);  // counting from 1
  std::vector<index_t> named;
  std::vector<math::binned_sum<T>> sums;
  sums.reserve(std::min(kind.length, work.rows()) * slice);
  for_each_block<T>(
      program, bound, [&](const region& block, const T* terms, const int64* distances) {
        for (index_t first = 0; first < block.size(); first += block.columns) {
          if (distances[first] < 0) continue;
          std::uint32_t& number = number_of[distances[first] / kind.stride];
          if (number == 0) {
            named.push_back(distances[first]);
            number = named.size();
            sums.resize(number * slice);
          }
          math::binned_sum<T>* const own =
              &sums[(number - 1) * slice + block.batch * work.columns() + block.column];
          for (index_t i = 0; i < block.columns; ++i)
            own[i].add(math::binned_sum<T>::of(terms[first + i]));
        }
      });
  for (index_t batch = 0; batch < work.batches(); ++batch) {
    const strided_matrix start = locate(work, work.stores[0].to, {batch}, bound.buffers);
    for (index_t number = 0; number < std::ssize(named); ++number) {
      for (index_t i = 0; i < work.columns(); ++i)
        accumulate(reinterpret_cast<Element*>(start.from(0, i).data)[named[number]],
                   sums[number * slice + batch * work.columns() + i]);
    }
  }
}

}  // namespace

void run_scatter(const fusion::scatter_term& kind, const interpreter& program,
                 const bindings& bound) {
  visit_dtype(program.step().stores[0].to.type, [&]<class Element>(std::type_identity<Element>) {
    using T = math_t<type_of<compute_type(dtype_of<Element>)>>;
    using enum ir::scatter_rule;
    if (kind.rule == ir::scatter_rule::append) return host::append<Element>(kind, program, bound);
    if (kind.rule == replace)
      return combine_in_order<Element>(program, bound, [](Element, Element term) { return term; });
    if constexpr (is_floating(dtype_of<Element>)) {
      if (kind.rule == binned_add) return add_binned<math_t<Element>, T>(kind, program, bound);
    }
    if constexpr (std::is_arithmetic_v<Element> && sizeof(Element) >= 4) {
      if (kind.rule == add)
        return combine_in_order<T>(program, bound, [](T a, T b) { return math::add(a, b); });
      combine_in_order<T>(
          program, bound,
          kind.rule == maximum ? math::extreme_of<true, T> : math::extreme_of<false, T>);
    }
  });
}

}  // namespace gx::detail::host
