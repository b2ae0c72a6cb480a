// Where the time of some work goes.
#pragma once

#include <concepts>
#include <iosfwd>

namespace gx {
namespace detail {
// Without a stream, it prints to standard output.
void profile(void* body, void (*call)(void* body), std::ostream* out);
}  // namespace detail

/// Runs `body`, and prints each step that this thread ran in it: its formula, its kernels, its
/// time, its rate and its share of the roofline. Each kernel runs alone, so the body takes longer.
template <std::invocable Body>
void profile(Body body, std::ostream& out) {
  detail::profile(
      &body, [](void* erased) { (*static_cast<Body*>(erased))(); }, &out);
}

/// Prints to standard output.
template <std::invocable Body>
void profile(Body body) {
  detail::profile(
      &body, [](void* erased) { (*static_cast<Body*>(erased))(); }, nullptr);
}

}  // namespace gx
