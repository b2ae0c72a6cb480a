// One thread is faster than several with atomics, so threads share only what needs none.
#include "host/steps/scatter.hpp"

#include <gx/core/binned_sum.hpp>
#include <gx/core/reducers.hpp>

#include <omp.h>

#include "core/process/team.hpp"
#include "host/loops/loop_template.hpp"

namespace gx::detail::host {
namespace {

// Calls add(block, terms, distances) for each block, or for one of so many shares of them.
template <class T>
void for_each_block(const interpreter& program, const bindings& bound, auto add, index_t share = 0,
                    index_t shares = 1) {
  const fusion::step& work = program.step();
  const block_grid grid =
      program.grid_for({.rows = work.rows(), .columns = work.columns()}, work.batches());
  interpreter::worker values(program, bound, grid);
  for (index_t number = grid.count() * share / shares; number < grid.count() * (share + 1) / shares;
       ++number) {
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
T* first_target(const interpreter& program, const bindings& bound) {
  return reinterpret_cast<T*>(
      locate(program.step(), program.step().stores[0].to, {}, bound.buffers).data);
}

template <class T>
void append(const fusion::scatter_term& kind, const interpreter& program, const bindings& bound) {
  T* const places = first_target<T>(program, bound);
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

// The threads for a scatter of single elements in any order, or 0 if it is not worth them.
std::size_t threads_for(const fusion::scatter_term& kind, const fusion::step& work) {
  constexpr index_t min_terms = 1 << 16;
  const bool is_single = kind.size == kind.length && kind.stride == 1;
  return is_single ? std::min<index_t>(work.extents.size() / min_terms, omp_get_max_threads()) : 0;
}

// Each thread counts in bins of its own.
template <class T>
void add_privately(index_t length, std::size_t threads, const interpreter& program,
                   const bindings& bound) {
  std::vector<std::vector<T>> bins(threads, std::vector<T>(length + 1));
  run_in_team(threads, threads, [&](std::size_t thread) {
    T* const own = &bins[thread][1];  // A term that is dropped goes before the first.
    const auto add = [own](const region& block, const T* terms, const int64* distances) {
      for (index_t i = 0, count = block.size(); i < count; ++i)
        own[distances[i]] = math::add(own[distances[i]], terms[i]);
    };
    for_each_block<T>(program, bound, add, thread, threads);
  });
  T* const targets = first_target<T>(program, bound);
  for (const std::vector<T>& own : bins) {
    for (index_t i = 0; i < length; ++i) targets[i] = math::add(targets[i], own[i + 1]);
  }
}

// The terms are first dealt into buckets of targets whose sums fit the cache.
template <class Element, class T>
void add_by_buckets(index_t length, std::size_t threads, const interpreter& program,
                    const bindings& bound) {
  constexpr index_t width = 1 << 13;
  using bucket = std::vector<std::pair<std::uint32_t, T>>;
  const index_t count = divide_up(length, width);
  std::vector<std::vector<bucket>> dealt(threads, std::vector<bucket>(count));
  run_in_team(threads, threads, [&](std::size_t thread) {
    for (bucket& each : dealt[thread])
      each.reserve(program.step().extents.size() / threads / count * 9 / 8);
    const auto deal = [own = dealt[thread].data()](const region& block, const T* terms,
                                                   const int64* distances) {
      for (index_t i = 0, size = block.size(); i < size; ++i) {
        if (distances[i] >= 0)
          own[distances[i] / width].emplace_back(distances[i] % width, terms[i]);
      }
    };
    for_each_block<T>(program, bound, deal, thread, threads);
  });
  run_in_team(threads, threads, [&](std::size_t thread) {
    std::vector<math::binned_sum<T>> sums(width);
    std::vector<std::uint8_t> is_named(width);
    std::vector<std::uint32_t> named(width + 1);
    for (auto number = index_t(thread); number < count; number += index_t(threads)) {
      std::size_t found = 0;
      for (const std::vector<bucket>& buckets : dealt) {
        for (const auto& [place, term] : buckets[number]) {
          sums[place].add(math::binned_sum<T>::of(term));
          named[found] = place;
          found += 1 - std::exchange(is_named[place], 1);
        }
      }
      Element* const targets = first_target<Element>(program, bound) + number * width;
      for (const std::uint32_t place : std::span(named).first(found)) {
        accumulate(targets[place], std::exchange(sums[place], {}));
        is_named[place] = 0;
      }
    }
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
    const std::size_t threads = threads_for(kind, program.step());
    if constexpr (is_floating(dtype_of<Element>)) {
      if (kind.rule == binned_add && threads > 0)
        return add_by_buckets<math_t<Element>, T>(kind.length, threads, program, bound);
      if (kind.rule == binned_add) return add_binned<math_t<Element>, T>(kind, program, bound);
    }
    if constexpr (std::is_arithmetic_v<Element> && sizeof(Element) >= 4) {
      if constexpr (std::is_integral_v<T>) {
        if (kind.rule == add && threads > 1 &&
            16 * index_t(threads) * kind.length <= program.step().extents.size())
          return add_privately<T>(kind.length, threads, program, bound);
      }
      if (kind.rule == add)
        return combine_in_order<T>(program, bound, [](T a, T b) { return math::add(a, b); });
      combine_in_order<T>(
          program, bound,
          kind.rule == maximum ? math::extreme_of<true, T> : math::extreme_of<false, T>);
    }
  });
}

}  // namespace gx::detail::host
