// An entry is a line with the value's checksum, the whole key, and the value. Holding the key
// makes a collision of file names a miss instead of a wrong kernel.
#include "jit/disk_cache.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>

#include <algorithm>
#include <fstream>
#include <sstream>

#include "core/fingerprint.hpp"
#include "core/process/atomic_file.hpp"
#include "core/process/environment.hpp"

namespace gx::detail::jit {
namespace {

std::string first_line(const std::string& key, std::string_view value) {
  return fmt::format("gx kernel {:016x} {:016x}\n", key.size(), fingerprint(value));
}

}  // namespace

std::filesystem::path default_cache_folder() {
  if (const auto chosen = environment_variable("GX_CACHE_DIR")) return *chosen;
  if (const auto caches = environment_variable("XDG_CACHE_HOME")) return *caches + "/gx";
  if (const auto home = environment_variable("HOME")) return *home + "/.cache/gx";
  return {};
}

const disk_cache& default_disk_cache() {
  static const disk_cache& cache = immortal<disk_cache>(default_cache_folder());
  return cache;
}

std::filesystem::path disk_cache::file_for(const std::string& key) const {
  return folder_ / fmt::format("{:016x}.kernel", fingerprint(key));
}

std::vector<disk_cache::entry> disk_cache::entries() const {
  std::vector<entry> found;
  std::error_code failure;
  for (std::filesystem::directory_iterator next(folder_, failure), end; !failure && next != end;
       next.increment(failure)) {
    // A writer that was killed leaves a longer name.
    const std::string name = next->path().filename();
    constexpr std::size_t digits = 16;
    if (name.find_first_not_of("0123456789abcdef") != digits) continue;
    const std::string_view rest = std::string_view(name).substr(digits);
    if (rest != ".kernel" && !(rest.starts_with(".kernel.") && rest.ends_with(".partial")))
      continue;
    std::error_code gone;
    const auto bytes = std::int64_t(next->file_size(gone));
    if (!gone) found.push_back({next->path(), bytes, next->last_write_time(gone)});
  }
  return found;
}

std::optional<std::string> disk_cache::find(const std::string& key) const {
  if (folder_.empty()) return std::nullopt;
  std::ostringstream contents;
  contents << std::ifstream(file_for(key), std::ios::binary).rdbuf();
  const std::string entry = contents.str();
  const std::size_t value_start = first_line(key, {}).size() + key.size();
  if (entry.size() < value_start) return std::nullopt;
  std::string value = entry.substr(value_start);
  if (!entry.starts_with(first_line(key, value) + key)) return std::nullopt;
  // Clusters seldom record the time of access. This fails harmlessly on another user's entry.
  utimensat(AT_FDCWD, file_for(key).c_str(), nullptr, 0);
  return value;
}

void disk_cache::evict() const {
  const std::int64_t slack = max_bytes_ / 16;
  unchecked_bytes_ = slack;
  std::vector<entry> all = entries();
  std::sort(all.begin(), all.end(),
            [](const entry& a, const entry& b) { return a.last_use > b.last_use; });
  std::int64_t kept = slack;
  for (const entry& item : all) {
    std::error_code ignored;
    kept += item.bytes;
    if (kept > max_bytes_) remove(item.path, ignored);
  }
}

void disk_cache::insert(const std::string& key, const std::string& value) const {
  if (folder_.empty()) return;
  try {
    std::filesystem::create_directories(folder_);
    replace_file(file_for(key), {first_line(key, value), key, value}, false);
    unchecked_bytes_ -= std::int64_t(key.size() + value.size());
    if (unchecked_bytes_ < 0) evict();
  } catch (const std::system_error& failure) {
    if (is_logged(log_topic::compile)) {
      log_line(
          fmt::format("cannot write to the cache in {}: {}", folder_.string(), failure.what()));
    }
  }
}

}  // namespace gx::detail::jit
