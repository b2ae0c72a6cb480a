// Fourier transforms by cuFFT.
#include <gx/core/error.hpp>

#include <fmt/format.h>

#include <map>
#include <mutex>

#include "core/process/environment.hpp"
#include "jit/libraries/call_by_name.hpp"
#include "jit/libraries/library_plan.hpp"
#include "jit/toolkit.hpp"

namespace gx::detail::jit {
namespace {
namespace cufft {

// As in cufft.h. The types are for float and for double, in the order of fourier_kind.
constexpr int forward = -1, inverse = 1, allocation_failed = 2;
constexpr int transform_types[2][4]{{0x29, 0x29, 0x2a, 0x2c}, {0x69, 0x69, 0x6a, 0x6c}};

template <class... Arguments>
int status_of(const char* name, Arguments... arguments) {
  static void* const library =
      open_toolkit_library("cuFFT, which Fourier transforms on a GPU need,",
                           {{13, "libcufft.so.12", {"libnvJitLink.so.13"}},
                            {12, "libcufft.so.11", {"libnvJitLink.so.12"}}});
  return call_by_name(library, "cuFFT", name, arguments...);
}

void call(const char* name, auto... arguments) {
  check_status(name, status_of(name, arguments...), allocation_failed);
}

class plan final : public library_plan {
 public:
  plan(gpu& device, const fourier_shape& sizes)
      : device_(device),
        direction_(sizes.kind == fourier_kind::forward || sizes.kind == fourier_kind::from_real
                       ? forward
                       : inverse) {
    std::array<long long, max_fourier_rank> lengths{};
    std::copy(sizes.lengths.begin(), sizes.lengths.end(), lengths.begin());
    stream none;
    device.run_foreign(none, [&] {
      call("cufftCreate", &handle_);
      try {
        call("cufftSetAutoAllocation", handle_, 0);
        // Without embeddings, the arrays are packed and the strides are not read.
        long long* const embedding = sizes.is_interleaved ? lengths.data() : nullptr;
        const auto batches = static_cast<long long>(sizes.batches);
        call("cufftMakePlanMany64", handle_, sizes.rank, lengths.data(), embedding, batches, 1LL,
             embedding, batches, 1LL, transform_types[sizes.is_double][int(sizes.kind)], batches,
             &workspace_bytes_);
      } catch (const error&) {
        status_of("cufftDestroy", handle_);
        throw;
      }
    });
  }

  std::size_t workspace_bytes() const override { return workspace_bytes_; }

  void run(std::span<void* const> arrays, stream& queue) override {
    const std::lock_guard lock(mutex_);
    device_.run_foreign(queue, [&] {
      call("cufftSetStream", handle_, queue.handle);
      call("cufftSetWorkArea", handle_, arrays[2]);
      call("cufftXtExec", handle_, arrays[0], arrays[1], direction_);
    });
  }

 private:
  gpu& device_;
  int direction_;
  int handle_ = 0;
  std::size_t workspace_bytes_ = 0;
  std::mutex mutex_;  // The handle holds the stream and the workspace of one call.
};

}  // namespace cufft
}  // namespace

// Made once and never destroyed, as a kernel is, because a graph may refer to its tables.
std::shared_ptr<library_plan> plan_in_library(gpu& device, const fourier_shape& sizes) {
  static std::mutex mutex;
  static auto& all =
      immortal<std::map<std::pair<gpu*, fourier_shape>, std::shared_ptr<library_plan>>>();
  const std::lock_guard lock(mutex);
  std::shared_ptr<library_plan>& known = all[{&device, sizes}];
  if (!known) known = std::make_shared<cufft::plan>(device, sizes);
  return known;
}

}  // namespace gx::detail::jit
