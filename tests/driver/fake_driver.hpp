// A stand-in for libcuda.so.1. It runs no kernel, but knows what waits for what, notices misuse,
// and fails on request.
#pragma once

#include <cstddef>

namespace gx::testing::fake_driver {

inline constexpr std::size_t memory_bytes = 64 << 20;

// What the driver says of its one GPU. By default, that is an A100's numbers.
struct model {
  const char* name = "Fake";
  int capability = 80;
  int multiprocessors = 108;
  int shared_kibibytes = 163;
  int floats_per_double = 2;
};
// Before gx first looks.
void install(const model& gpu);
// Of CUDA. By default, that of the headers.
int major_version();
void set_major_version(int major);

// Of the caller's own.
void* new_stream();
void destroy_stream(void* handle);

// Work is numbered in the order in which it was added, to whichever stream.
enum class work { allocation, release, launch, copy };
int latest(work kind);
int add_own_kernel(void* stream);
// Whether `second` cannot start before `first` is done.
bool is_ordered(int first, int second);

// Makes one call fail, after so many more have succeeded. Those that releasing needs are spared.
void fail_after(int calls);
// Whether that has happened. It will not any more.
bool has_failed();

// Allocations, streams, events, graphs and captures.
int open_objects();
// Uses of what is gone, and frees of what was never there.
int misuses();

}  // namespace gx::testing::fake_driver
