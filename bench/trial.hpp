// Rows whose rivals are in Python. Both sides make the same data, and run.py compares checksums.
#pragma once

#include <gx/gx.hpp>

#include "comparison.hpp"

namespace bench {

using gx::axis, gx::bfloat16, gx::index_t, gx::keepdims, gx::range;

template <class T = float>
auto data(int seed, auto... extents) {
  const auto angles = mod(square(gx::arange<double>((index_t(extents) * ...))), 1000003.0) + seed;
  return gx::eval(gx::cast<T>(reshape(sin(angles), {extents...})));
}

inline gx::vector<index_t> indices(index_t count, index_t limit) {
  return mod(mod(gx::arange<index_t>(count) * 48271, 2147483647), limit);
}

// Later elements weigh more, so that the order counts.
inline double checksum(const gx::expr<double, 1>& sizes) {
  const auto places = gx::arange<double>(sizes.size()) / double(sizes.size());
  return sum(where(isnan(sizes), 0, sizes) % (0.01 + square(places)));
}

struct trial {
  benchmark::State& state;
  stopwatch seconds;
  bool is_on_host = false;

  index_t size(index_t on_gpu, index_t on_host) const { return is_on_host ? on_host : on_gpu; }
  index_t million() const { return size(1 << 20, 1 << 16); }

  void run(const auto& result, const call& work, double operations = 0) const {
    work(0);
    state.counters["checksum"] = checksum(gx::cast<double>(reshape(abs(result), {-1})));
    report(state, {.gx = work, .operations = operations}, seconds);
  }
  template <class Formula>
  void assign(const Formula& formula, double operations = 0) const {
    gx::tensor<typename Formula::value_type, Formula::rank> result = formula;
    run(
        result, [&](int) { result = formula; }, operations);
  }
  // For what runs at once, and gives a new tensor.
  void repeat(const auto& make) const {
    auto result = make();
    run(result, [&](int) { result = make(); });
  }
};

using row = std::pair<std::string, std::function<void(const trial&)>>;

inline void add_rows(const std::string& prefix, const std::vector<row>& rows, bool on_host,
                     stopwatch seconds) {
  const std::string start = (on_host ? "host/" : "") + prefix;
  for (const auto& [name, body] : rows) {
    add(start + name, [=, body = body](benchmark::State& state) {
      const gx::context_scope scope(on_host ? gx::context::host() : gx::current_context());
      body({state, seconds, on_host});
    });
  }
}

}  // namespace bench
