#include "jit/cufft.hpp"

#include <gx/core/error.hpp>

#include <fmt/format.h>

#include <map>

#include "core/environment.hpp"
#include "jit/call_by_name.hpp"
#include "jit/toolkit.hpp"

namespace gx::detail::jit {
namespace {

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
  const int status = status_of(name, arguments...);
  if (status == 0) return;
  const std::string message = fmt::format("{} failed with status {}", name, status);
  if (status == allocation_failed) throw out_of_memory(message + ", for want of memory");
  throw device_error(message);
}

}  // namespace

fourier_plan& fourier_plan::of(gpu& device, const fourier_shape& sizes) {
  struct all_plans {
    std::mutex mutex;
    std::map<std::pair<gpu*, fourier_shape>, fourier_plan> plans;
  };
  static auto& all = immortal<all_plans>();
  const std::lock_guard lock(all.mutex);
  return all.plans.try_emplace({&device, sizes}, device, sizes).first->second;
}

fourier_plan::fourier_plan(gpu& device, const fourier_shape& sizes)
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
      call("cufftMakePlanMany64", handle_, sizes.rank, lengths.data(), nullptr, 1LL, 1LL, nullptr,
           1LL, 1LL, transform_types[sizes.is_double][int(sizes.kind)],
           static_cast<long long>(sizes.batches), &workspace_bytes_);
    } catch (const error&) {
      status_of("cufftDestroy", handle_);
      throw;
    }
  });
}

void fourier_plan::run(void* source, void* result, void* workspace, stream& queue) {
  const std::lock_guard lock(mutex_);
  device_.run_foreign(queue, [&] {
    call("cufftSetStream", handle_, queue.handle);
    call("cufftSetWorkArea", handle_, workspace);
    call("cufftXtExec", handle_, source, result, direction_);
  });
}

}  // namespace gx::detail::jit
