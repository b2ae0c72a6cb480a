// Compiled kernels and the outcomes of tuning on disk, shared by any number of processes. Nothing
// here can fail: an entry that cannot be read or written is a miss.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace gx::detail::jit {

// GX_CACHE_DIR, else gx under XDG_CACHE_HOME or ~/.cache. Empty if there is no home.
std::filesystem::path default_cache_folder();

class disk_cache {
 public:
  // An empty folder turns the cache off.
  explicit disk_cache(std::filesystem::path folder) : folder_(std::move(folder)) {}

  std::optional<std::string> find(const std::string& key) const;
  void insert(const std::string& key, const std::string& value) const;

  struct entry {
    std::filesystem::path path;
    std::uintmax_t bytes;
    std::filesystem::file_time_type last_use;
  };
  // The folder may hold other people's files, which are not among these.
  std::vector<entry> entries() const;

 private:
  std::filesystem::path file_for(const std::string& key) const;

  std::filesystem::path folder_;
};

// In the default folder.
const disk_cache& default_disk_cache();

}  // namespace gx::detail::jit
