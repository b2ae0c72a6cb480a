#include "core/atomic_file.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <random>

namespace gx::detail {
namespace {

bool write_all(int file, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = write(file, bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) return false;
    bytes.remove_prefix(std::size_t(std::max<ssize_t>(written, 0)));
  }
  return true;
}

}  // namespace

void replace_file(const std::filesystem::path& path, std::initializer_list<std::string_view> parts,
                  bool durable) {
  // Resolving links replaces the file that they lead to, as writing in place would.
  const std::filesystem::path target = std::filesystem::weakly_canonical(path);
  // Process numbers repeat across the machines that share a file system.
  std::random_device entropy;
  const std::string partial =
      fmt::format("{}.{:08x}{:08x}.partial", target.string(), entropy(), entropy());
  const int file = open(partial.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  if (file < 0) throw std::system_error(errno, std::generic_category());

  int failure = 0;
  const auto attempt = [&](auto action) {
    if (failure == 0 && !action()) failure = errno;
  };
  if (struct stat old = {}; stat(target.c_str(), &old) == 0) fchmod(file, old.st_mode & 0777);
  for (const std::string_view part : parts) attempt([&] { return write_all(file, part); });
  attempt([&] { return !durable || fsync(file) == 0; });
  if (close(file) != 0 && failure == 0) failure = errno;
  attempt([&] { return rename(partial.c_str(), target.c_str()) == 0; });
  if (failure == 0) return;
  unlink(partial.c_str());
  throw std::system_error(failure, std::generic_category());
}

}  // namespace gx::detail
