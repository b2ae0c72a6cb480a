// The one model of time. Whoever has a choice describes each option as a demand, and compares.
#pragma once

#include <gx/core/operations.hpp>
#include <gx/core/shape.hpp>

#include <limits>

#include "cost/machine.hpp"

namespace gx::detail::cost {

// What one launch asks of a machine.
struct demand {
  double memory_bytes = 0;
  double cached_bytes = 0;  // further bytes, which the last-level cache supplies
  // What all the threads together have requested and not yet received.
  double bytes_in_flight = std::numeric_limits<double>::infinity();

  // The arithmetic comes in equal blocks. Each runs on `cluster_size` multiprocessors, and it takes
  // `resident` of them at once on each to reach the rates.
  double blocks = 1;
  int cluster_size = 1;
  int resident = 1;
  // On each multiprocessor of a block.
  double instructions = 0;
  double multiply_adds = 0;
  double multiply_add_rate = 1;  // that the main loop reaches, in a nanosecond
  double start_nanoseconds = 0;  // to fill and drain a pipeline

  double serial_nanoseconds = 0;  // which nothing hides

  // Shares out the same instructions among so many blocks.
  void spread_over(double count) {
    instructions *= blocks / count;
    blocks = count;
  }
};

enum class bound : std::uint8_t { launch, latency, memory, cache, instructions, multiply_adds };

struct estimate {
  double nanoseconds = 0;
  bound limit = bound::launch;  // what takes the largest share
  double largest_share = 0;     // in nanoseconds

  friend estimate operator+(const estimate& a, const estimate& b) {
    estimate both = a.largest_share >= b.largest_share ? a : b;
    both.nanoseconds = a.nanoseconds + b.nanoseconds;
    if (a.limit == b.limit) both.largest_share = a.largest_share + b.largest_share;
    return both;
  }
  friend estimate operator*(double times, const estimate& each) {
    return {times * each.nanoseconds, each.limit, times * each.largest_share};
  }
  estimate& operator+=(const estimate& later) { return *this = *this + later; }
  friend bool operator<(const estimate& a, const estimate& b) {
    return a.nanoseconds < b.nanoseconds;
  }
};

estimate time_for(const demand& work, const machine& device);

// For choices that come before there is a kernel to describe: a pass that fills the machine, and a
// product by the best means that it has.
demand pass_over(double bytes, double instructions, const machine& device);
demand product_of(double rows, double columns, double depth, dtype type, const machine& device);

// Roughly, for one element.
int instructions_for(operation code, dtype operand);

// Such as "12.3 us, bound by memory".
std::string to_string(const estimate& time);

}  // namespace gx::detail::cost
