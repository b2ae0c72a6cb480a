// A scratch folder into which the libraries of fake_toolkits.cmake are installed.
#pragma once

#include <cstdlib>
#include <filesystem>
#include <stdexcept>
#include <string>

namespace gx::testing {

class fake_toolkit {
 public:
  // With a cache of its own, so that every kernel is compiled and no other test meets the result.
  fake_toolkit() {
    std::string name = std::filesystem::temp_directory_path() / "gx-toolkit-XXXXXX";
    if (mkdtemp(name.data()) == nullptr) throw std::runtime_error("cannot make " + name);
    root = name;
    setenv("GX_CACHE_DIR", (root / "cache").c_str(), 1);
    for (const char* variable : {"CUDA_HOME", "CUDA_PATH", "GX_ARCH", "GX_DEVICE"})
      unsetenv(variable);
  }
  ~fake_toolkit() {
    std::error_code ignored;
    remove_all(root, ignored);
  }
  fake_toolkit(const fake_toolkit&) = delete;
  fake_toolkit& operator=(const fake_toolkit&) = delete;

  void add(const std::string& folder, const std::string& file) const {
    create_directories(root / folder);
    copy_file(std::filesystem::path(GX_FAKE_TOOLKITS) / file, root / folder / file);
  }

  void add_nvrtc(const std::string& folder, int major) const {
    add(folder, "libnvrtc.so." + std::to_string(major));
    add(folder, "libnvrtc-builtins.so." + std::to_string(major) + ".77");
  }

  void name_in(const char* variable, const std::string& folder) const {
    setenv(variable, (root / folder).c_str(), 1);
  }

  std::filesystem::path root;
};

}  // namespace gx::testing
