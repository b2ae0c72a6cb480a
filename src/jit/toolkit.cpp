#include "jit/toolkit.hpp"

#include <gx/core/error.hpp>

#include <dlfcn.h>
#include <fmt/format.h>
#include <link.h>

#include <algorithm>

#include "core/process/environment.hpp"
#include "jit/driver.hpp"

namespace gx::detail::jit {
namespace {

using std::filesystem::path;

bool is_file(const path& file) {
  std::error_code ignored;
  return is_regular_file(file, ignored);
}

// Sorted, so that every run finds the same library. None if the folder cannot be read.
std::vector<path> entries_of(const path& folder) {
  std::vector<path> entries;
  std::error_code failure;
  for (std::filesystem::directory_iterator next(folder, failure), end; !failure && next != end;
       next.increment(failure))
    entries.push_back(next->path());
  std::sort(entries.begin(), entries.end());
  return entries;
}

// The folders of libraries under a toolkit, an environment of conda's or Python's, or a folder that
// pip filled. For CUDA 12 pip makes one for each library, such as nvidia/cuda_nvrtc/lib, and for
// CUDA 13 it makes nvidia/cu13/lib.
std::vector<path> folders_under(const path& given) {
  const path root = given.has_filename() ? given : given.parent_path();
  std::vector<path> folders{root / "lib64", root / "lib", root / "lib" / GX_MULTIARCH};
  std::vector<path> from_pip{root / "nvidia"};
  for (const path& candidate : {root, root.parent_path()}) {
    if (candidate.filename() == "nvidia") from_pip.push_back(candidate);
  }
  for (const path& python : entries_of(root / "lib")) {
    if (!python.filename().string().starts_with("python")) continue;
    from_pip.push_back(python / "site-packages/nvidia");
    from_pip.push_back(python / "dist-packages/nvidia");
  }
  for (const path& nvidia : from_pip) {
    for (const path& package : entries_of(nvidia)) folders.push_back(package / "lib");
  }
  return folders;
}

// The best first. The empty one stands for the loader's own path.
std::vector<path> roots() {
  std::vector<path> found;
  const auto add_variable = [&](const char* name, const char* rest = "") {
    if (const auto value = environment_variable(name)) found.emplace_back(*value + rest);
  };
  add_variable("CUDA_HOME");
  add_variable("CUDA_PATH");
  found.insert(found.end(), {"", GX_CUDA_ROOT, "/usr/local/cuda"});
  add_variable("VIRTUAL_ENV");
  add_variable("CONDA_PREFIX");
  add_variable("HOME", "/.local");
  found.emplace_back("/usr/local");
  return found;
}

void* open(const path& file, int flags = 0) {
  return dlopen(file.c_str(), RTLD_LAZY | RTLD_LOCAL | flags);
}

// Null if it is not there. If it is there and does not load, `failures` is told why.
void* open_among(const std::vector<path>& folders, const toolkit_library& wanted,
                 std::string& failures) {
  const auto holder_of = [&](const std::string& file) {
    return std::find_if(folders.begin(), folders.end(),
                        [&](const path& folder) { return is_file(folder / file); });
  };
  const auto home = holder_of(wanted.file);
  if (home == folders.end()) return nullptr;
  // Left to the loader, these would be missing, or another toolkit's from LD_LIBRARY_PATH.
  for (const std::string& file : wanted.dependencies) {
    const auto holder = is_file(*home / file) ? home : holder_of(file);
    if (holder != folders.end() && open(file, RTLD_NOLOAD) == nullptr) open(*holder / file);
  }
  void* const library = open(*home / wanted.file);
  if (library == nullptr) failures += fmt::format("; {}", dlerror());
  return library;
}

}  // namespace

void* open_toolkit_library(std::string_view name, const std::vector<toolkit_library>& versions) {
  // A driver runs code from its own major version of CUDA and from older ones.
  const std::optional<int> driver_major = driver_major_version();
  std::string failures;
  for (const path& root : roots()) {
    const std::vector<path> folders = root.empty() ? std::vector<path>{} : folders_under(root);
    for (const toolkit_library& wanted : versions) {
      if (driver_major && *driver_major < wanted.cuda_major) continue;
      void* const library =
          root.empty() ? open(wanted.file) : open_among(folders, wanted, failures);
      if (library != nullptr) return library;
    }
  }
  throw device_error(fmt::format(
      "{} was not found for {}; install it with apt, pip or conda, and set CUDA_HOME to the "
      "toolkit or the environment that has it{}",
      name,
      driver_major == 12 ? "CUDA 12, which is the newest that the driver runs" : "CUDA 12 or 13",
      failures));
}

path path_of_library(void* library) {
  const link_map* loaded = nullptr;
  dlinfo(library, RTLD_DI_LINKMAP, static_cast<void*>(&loaded));
  return loaded->l_name;
}

}  // namespace gx::detail::jit
