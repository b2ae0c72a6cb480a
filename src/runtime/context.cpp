#include "runtime/context.hpp"

#include <gx/core/error.hpp>
#include <gx/detail/offload.hpp>
#include <gx/distribution.hpp>

#include <fmt/format.h>

#include <charconv>
#include <map>

#include "core/process/counters.hpp"
#include "core/process/environment.hpp"
#include "runtime/capture/statement_queue.hpp"

namespace gx {
namespace detail {
namespace {

thread_local const context* scoped_context = nullptr;
std::atomic<const context*> started_default = nullptr;

context named_context(std::string_view name) {
  if (name == "host") return context::host();
  if (name == "gpu") return context::gpu(0);
  if (name == "mpi" || name == "mpi:host" || name == "mpi:gpu")
    return distributed_context(nullptr, nullptr);
  if (name.starts_with("gpu:")) {
    int ordinal = 0;
    const auto [end, status] = std::from_chars(name.data() + 4, name.data() + name.size(), ordinal);
    if (status == std::errc{} && end == name.data() + name.size()) return context::gpu(ordinal);
  }
  throw_bad_variable("GX_DEVICE", name,
                     "host, gpu or gpu:N, or on many ranks mpi, mpi:host or mpi:gpu");
}

context choose_default() {
  if (const auto name = environment_variable("GX_DEVICE")) return named_context(*name);
  const std::optional<std::string> reason = why_no_gpu();
  if (!reason) return context::gpu(0);
  log_line(
      fmt::format("running on the host, because {}. Set GX_DEVICE=host to silence this.", *reason));
  return context::host();
}

const context& started_default_context() {
  static const context* const chosen = started_default = &immortal<context>(choose_default());
  return *chosen;
}

const context& current() {
  return scoped_context != nullptr ? *scoped_context : started_default_context();
}

const context* current_if_started() {
  return scoped_context != nullptr ? scoped_context : started_default.load();
}

// The current context if it serves that device, or if no device is given.
const context* current_on(const backend* device) {
  if (device == nullptr) return &current();
  const context* const found = current_if_started();
  return found != nullptr && context_access::state_of(*found).where.device == device ? found
                                                                                     : nullptr;
}

}  // namespace

std::optional<std::string> why_no_gpu(int ordinal) {
  try {
    context::gpu(ordinal);
    return std::nullopt;
  } catch (const device_error& reason) {
    return reason.what();
  } catch (const compile_error& reason) {
    return reason.what();
  }
}

context default_context() { return started_default_context(); }

std::optional<context> started_context() {
  const context* const found = current_if_started();
  return found != nullptr ? std::optional(*found) : std::nullopt;
}

backend_options backend_options::from_environment() {
  const std::string fusion = environment_variable("GX_FUSION").value_or("on");
  if (fusion != "on" && fusion != "off") throw_bad_variable("GX_FUSION", fusion, "on or off");
  const std::string library = environment_variable("GX_CUBLASLT").value_or("auto");
  if (library != "auto" && library != "always" && library != "never")
    throw_bad_variable("GX_CUBLASLT", library, "auto, always or never");
  return {.fuse = fusion == "on",
          .older_architecture = environment_variable("GX_ARCH").value_or(""),
          .cublaslt = library == "auto"     ? cost::library_use::where_faster
                      : library == "always" ? cost::library_use::always
                                            : cost::library_use::never};
}

identity context_identity(const backend& device) {
  const context* const found = current_on(&device);
  return found != nullptr ? context_access::identity_of(*found) : identity();
}

void report_index_faults(backend& device) { device.faults().report(context_identity(device)); }

context context_access::make(backend& device, void* stream_handle) {
  return make({&device, device.open_stream(stream_handle)});
}

context context_access::make(const placement& where) {
  auto state = std::make_shared<context_state>();
  state->where = where;
  return context(std::move(state));
}

placement placement_for(backend* device) {
  if (const context* const found = current_on(device))
    return context_access::state_of(*found).where;
  return {device, device->open_stream(nullptr)};
}

context context_for(backend* device) {
  const context* const found = current_on(device);
  return found != nullptr ? *found : context_access::make(*device);
}

precision current_precision() {
  const context* const found = current_if_started();
  return found == nullptr ? precision::full : found->precision();
}

}  // namespace detail

int gpu_count() { return detail::jit::gpu::count(); }
int context::ordinal() const { return state_->where.device->ordinal(); }
void* context::stream() const { return state_->where.queue->handle; }

context context::gpu(int ordinal, void* stream) {
  static std::mutex mutex;
  static auto& devices = detail::immortal<std::map<int, std::unique_ptr<detail::backend>>>();
  const std::lock_guard lock(mutex);
  auto& device = devices[ordinal];
  if (!device)
    device = detail::make_gpu_backend(ordinal, detail::backend_options::from_environment());
  return detail::context_access::make(*device, stream);
}

context context::host() {
  static detail::backend* const device =
      detail::make_host_backend(detail::backend_options::from_environment()).release();
  return detail::context_access::make(*device);
}

std::string context::name() const { return state_->where.device->name(); }
bool context::is_gpu() const { return state_->where.device->machine().is_gpu(); }
void context::synchronize() const {
  detail::statement_queue::flush();
  state_->where.device->synchronize(*state_->where.queue);
  state_->where.device->faults().report(state_);
}
void context::record_work() const {
  detail::statement_queue::flush();
  state_->where.device->record_work(*state_->where.queue);
}
void context::set_precision(gx::precision value) const { state_->default_precision = value; }
precision context::precision() const { return state_->default_precision; }

context_scope::context_scope(const context& chosen)
    : chosen_(chosen), previous_(std::exchange(detail::scoped_context, &chosen_)) {}
context_scope::~context_scope() { detail::scoped_context = previous_; }

context current_context() { return detail::current(); }
void synchronize() { detail::current().synchronize(); }

statistics stats() {
  const auto& all = detail::counters;
  return {all.launches.get(),        all.syncs.get(),        all.compiles.get(),
          all.disk_cache_hits.get(), all.bytes_in_use.get(), all.peak_bytes.get(),
          all.bytes_sent.get()};
}

void reset_stats() {
  auto& all = detail::counters;
  for (detail::counter* events :
       {&all.launches, &all.syncs, &all.compiles, &all.disk_cache_hits, &all.bytes_sent})
    events->set(0);
  all.peak_bytes.set(all.bytes_in_use.get());
}

}  // namespace gx
