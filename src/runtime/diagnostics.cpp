#include <gx/core/error.hpp>
#include <gx/detail/diagnostics.hpp>
#include <gx/version.hpp>

#include <fmt/format.h>
#include <unistd.h>

#include "core/process/counters.hpp"
#include "core/process/environment.hpp"
#include "jit/disk_cache.hpp"
#include "runtime/context.hpp"

namespace gx::detail {
namespace {

template <class Describe>
std::string or_why_not(Describe describe) {
  try {
    return describe();
  } catch (const error& reason) {
    return fmt::format("none, because {}", reason.what());
  }
}

std::string describe_device() {
  const std::optional<std::string> named = environment_variable("GX_DEVICE");
  if (named) return fmt::format("{}, because GX_DEVICE is {}", current_context().name(), *named);
  const std::optional<std::string> reason = why_no_gpu();
  return reason ? fmt::format("host, because {}", *reason) : context::gpu(0).name();
}

std::string describe_cache() {
  const std::filesystem::path folder = jit::default_cache_folder();
  if (folder.empty()) return "none, because GX_CACHE_DIR, XDG_CACHE_HOME and HOME are all unset";
  std::int64_t bytes = 0;
  const std::vector<jit::disk_cache::entry> entries = jit::default_disk_cache().entries();
  for (const jit::disk_cache::entry& item : entries) bytes += item.bytes;
  std::filesystem::path existing = absolute(folder);
  while (::access(existing.c_str(), F_OK) != 0 && existing.has_relative_path())
    existing = existing.parent_path();
  return fmt::format(
      "{}, {} entries, {:.1f} MB{}", folder.string(), entries.size(), 1e-6 * double(bytes),
      ::access(existing.c_str(), W_OK | X_OK) == 0 ? "" : ", and it cannot be written");
}

}  // namespace

system_description describe_system() {
  bool has_device = false;
  const std::string device = or_why_not([&] {
    std::string found = describe_device();
    has_device = true;
    return found;
  });
  std::string text = fmt::format("gx      {}.{}.{}\ndevice  {}\n", GX_VERSION_MAJOR,
                                 GX_VERSION_MINOR, GX_VERSION_PATCH, device);
  for (int ordinal = 0; ordinal < gpu_count(); ++ordinal) {
    text += fmt::format("gpu:{:<4}{}\n", ordinal, or_why_not([&] {
                          const jit::gpu_facts& facts = jit::gpu::open(ordinal).facts();
                          return fmt::format(
                              "{}, sm_{}, {} multiprocessors, {:.1f} GB, doubles at 1/{}",
                              facts.name, facts.capability, facts.multiprocessors,
                              1e-9 * double(facts.memory_bytes), facts.floats_per_double);
                        }));
  }
  const auto describe_compiler = [] {
    return fmt::format("{}, {}", jit::compiler_version(), jit::compiler_file());
  };
  text += fmt::format("driver  {}\nNVRTC   {}\ncache   {}\n", or_why_not(jit::describe_driver),
                      or_why_not(describe_compiler), describe_cache());
  return {text, has_device};
}

double estimated_seconds() { return 1e-9 * double(counters.estimated_nanoseconds.get()); }

std::size_t clear_disk_cache() {
  std::size_t removed = 0;
  for (const jit::disk_cache::entry& item : jit::default_disk_cache().entries()) {
    std::error_code failure;
    removed += std::size_t(remove(item.path, failure));
    if (failure)
      throw io_error(fmt::format("cannot remove {}: {}", item.path.string(), failure.message()));
  }
  return removed;
}

}  // namespace gx::detail
