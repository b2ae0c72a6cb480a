// Compiled kernels and the outcomes of tuning on disk, shared by any number of processes. Nothing
// here can fail: an entry that cannot be read or written is a miss.
#pragma once

#include <atomic>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace gx::detail::jit {

// GX_CACHE_DIR, else gx under XDG_CACHE_HOME or ~/.cache. Empty if there is no home.
std::filesystem::path default_cache_folder();

class disk_cache {
 public:
  // An empty folder turns the cache off. When it is full, the entries used longest ago go.
  explicit disk_cache(std::filesystem::path folder, std::int64_t max_bytes = 1 << 30)
      : folder_(std::move(folder)), max_bytes_(max_bytes) {}

  std::optional<std::string> find(const std::string& key) const;
  void insert(const std::string& key, const std::string& value) const;

  struct entry {
    std::filesystem::path path;
    std::int64_t bytes;
    std::filesystem::file_time_type last_use;
  };
  // The folder may hold other people's files, which are not among these.
  std::vector<entry> entries() const;

 private:
  std::filesystem::path file_for(const std::string& key) const;
  void evict() const;

  std::filesystem::path folder_;
  std::int64_t max_bytes_;
  // What this process may still write before it measures the folder again.
  mutable std::atomic<std::int64_t> unchecked_bytes_ = 0;
};

// In the default folder.
const disk_cache& default_disk_cache();

}  // namespace gx::detail::jit
