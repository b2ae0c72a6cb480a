// The inside of gx::context.
#pragma once

#include <gx/context.hpp>

#include <atomic>

#include "runtime/backends/backend.hpp"

namespace gx::detail {

struct rank_group;

// A device and one of its streams.
struct placement {
  backend* device = nullptr;
  stream_pointer queue;
  rank_group* group = nullptr;  // that shares what is made here
};

struct context_state {
  placement where;
  std::atomic<precision> default_precision = precision::full;
};

struct context_access {
  static context make(backend& device, void* stream_handle = nullptr);
  static context make(const placement& where);
  static const context_state& state_of(const context& source) { return *source.state_; }
  static identity identity_of(const context& source) { return source.state_; }
};

// Where work on a device's tensors runs: in the current context if that is on the same device, and
// otherwise on the device's default stream. With no device, in the current context.
placement placement_for(backend* device);
context context_for(backend* device);
// Of the current context, if that is on the device.
identity context_identity(const backend& device);

// To be called after a wait for the device: see index_faults.
void report_index_faults(backend& device);

// The current context, unless that would have to be started.
std::optional<context> started_context();

// Starts the GPU, or says why it cannot be used.
std::optional<std::string> why_no_gpu(int ordinal = 0);

// That of the current context. Does not start a device.
precision current_precision();

}  // namespace gx::detail
