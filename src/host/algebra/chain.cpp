#include "host/algebra/chain.hpp"

#include <gx/core/scalar_functions.hpp>

#include <algorithm>

#include "fusion/parts/chain_steps.hpp"
#include "fusion/plan/axes.hpp"
#include "fusion/plan/layouts.hpp"
#include "host/step_runner.hpp"

namespace gx::detail::host {
namespace {

constexpr index_t panel_scores = 1 << 23;  // large, for the BLAS and gx take turns with the cores

// The plan's buffers, and after them those of one panel.
class scratch {
 public:
  explicit scratch(const bindings& bound) : bound_(bound) {}

  fusion::buffer_table& start_panel() {
    memory_.buffers.assign(bound_.buffers.size(), {});
    return memory_;
  }

  template <class T>
  T* data(const fusion::access& elements) {
    return static_cast<T*>(addresses()[elements.buffer]);
  }

  void run(const fusion::step& work) {
    const std::vector<void*> buffers = addresses();
    step_runner(work, int(buffers.size())).run({buffers, bound_.scalars});
  }

 private:
  std::vector<void*> addresses() {
    std::vector<void*> buffers(bound_.buffers.begin(), bound_.buffers.end());
    spaces_.resize(memory_.buffers.size() - buffers.size());
    for (std::vector<std::byte>& each : spaces_) {
      each.resize(std::max(each.size(), memory_.buffers[buffers.size()].bytes));
      buffers.push_back(each.data());
    }
    return buffers;
  }

  const bindings& bound_;
  fusion::buffer_table memory_;
  std::vector<std::vector<std::byte>> spaces_;
};

// Each is a score and its column. A heap keeps the worst of them in front.
template <class T>
void find_smallest(std::span<const T> scores, std::span<std::complex<double>> best) {
  const auto comes_first = [](std::complex<double> a, std::complex<double> b) {
    return math::precedes(a.real(), b.real()) ||
           (!math::precedes(b.real(), a.real()) && a.imag() < b.imag());
  };
  for (std::size_t i = 0; i < best.size(); ++i) best[i] = {scores[i], double(i)};
  std::ranges::make_heap(best, comes_first);
  for (std::size_t i = best.size(); i < scores.size(); ++i) {
    if (!math::precedes<double>(scores[i], best[0].real())) continue;
    std::ranges::pop_heap(best, comes_first);
    best.back() = {scores[i], double(i)};
    std::ranges::push_heap(best, comes_first);
  }
  std::ranges::sort_heap(best, comes_first);
}

template <class T>
void find_in_panel(const fusion::step& panel, scratch& space) {
  fusion::buffer_table& memory = space.start_panel();
  const auto temporary = [&](dtype type, const shape& extents) {
    const layout where = fusion::normalized(packed_layout(extents));
    return fusion::access{memory.add_temporary(type, where), type, 0, where.strides};
  };
  fusion::step scoring = *panel.scores();
  const fusion::access scores = scoring.stores[0].to = temporary(dtype_of<T>, scoring.extents);
  const fusion::access best = temporary(dtype::complex128, panel.extents);
  const auto keys = std::size_t(scoring.columns()), count = std::size_t(panel.columns());
  order_axes(scoring);
  space.run(scoring);
  const T* const from = space.data<T>(scores);
  auto* const to = space.data<std::complex<double>>(best);
#pragma omp parallel for
  for (index_t line = 0; line < panel.batches() * panel.rows(); ++line)
    find_smallest<T>({from + line * keys, keys}, {to + line * count, count});
  fusion::step rest = epilogue_of(panel, best);
  order_axes(rest);
  space.run(rest);
}

}  // namespace

void run_chain(const fusion::step& work, const bindings& bound) {
  scratch space(bound);
  for_each_panel(work, panel_scores, [&](const fusion::step& panel) {
    for (const fusion::step& next : unchained(panel, space.start_panel())) space.run(next);
  });
}

void run_best(const fusion::step& work, const bindings& bound) {
  scratch space(bound);
  const bool is_double = work.scores()->stores[0].to.type == dtype::float64;
  for_each_panel(work, panel_scores, [&](const fusion::step& panel) {
    is_double ? find_in_panel<double>(panel, space) : find_in_panel<float>(panel, space);
  });
}

}  // namespace gx::detail::host
