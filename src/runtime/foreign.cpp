#include <gx/core/error.hpp>
#include <gx/detail/foreign.hpp>

#include <dlfcn.h>

#include "runtime/capture.hpp"

namespace gx::detail {
namespace {

class adopted_storage final : public storage {
 public:
  adopted_storage(const placement& where, std::shared_ptr<void> owner)
      : storage(where), owner_(std::move(owner)) {}
  adopted_storage(const adopted_storage&) = delete;
  adopted_storage& operator=(const adopted_storage&) = delete;

  // The owner knows nothing of gx's streams, and may hand the memory out again at once.
  ~adopted_storage() {
    try {
      const stream_pointer queue = device().open_stream(nullptr);
      begin_write(queue);
      device().synchronize(*queue);
    } catch (const std::exception&) {
      return;  // The driver has shut down, so nothing is running.
    }
  }

 private:
  std::shared_ptr<void> owner_;
};

}  // namespace

window adopt_memory(const void* pointer, dtype type, const layout& where,
                    std::shared_ptr<void> owner) {
  window result = wrap_memory(pointer, type, where);
  result.owner = std::make_shared<adopted_storage>(placement_for(nullptr), std::move(owner));
  return result;
}

void wait_for(const window& elements) {
  captured_work::refuse("handing a tensor to another library",
                        "do that before or after the capture");
  if (!elements.owner) return;
  const placement where = placement_for(&elements.owner->device());
  elements.owner->order_after_all_uses(where.queue);
  where.device->synchronize(*where.queue);
  report_index_faults(*where.device);
}

void on_device_of(const window& elements, const std::function<void(int, void*)>& work) {
  captured_work::refuse("a factorisation",
                        "compute it before the capture, and solve with its triangles inside");
  const placement where = placement_for(&elements.owner->device());
  where.device->run_foreign(*where.queue,
                            [&] { work(where.device->ordinal(), where.queue->handle); });
}

context context_of(const window& elements) {
  return context_for(elements.owner ? &elements.owner->device() : nullptr);
}

void* open_toolkit_library(const char* file, int cuda_major) {
  for (const std::filesystem::path& folder : jit::toolkit_folders(cuda_major)) {
    if (void* const library = dlopen((folder / file).c_str(), RTLD_LAZY | RTLD_LOCAL))
      return library;
  }
  return nullptr;
}

}  // namespace gx::detail
