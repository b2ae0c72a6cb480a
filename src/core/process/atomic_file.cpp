#include "core/process/atomic_file.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <random>
#include <utility>

namespace gx::detail {
namespace {

void require(bool has_succeeded) {
  if (!has_succeeded) throw std::system_error(errno, std::generic_category());
}

}  // namespace

// Resolving links replaces the file that they lead to, as writing in place would.
partial_file::partial_file(const std::filesystem::path& path)
    : target_(std::filesystem::weakly_canonical(path)) {
  // Process numbers repeat across the machines that share a file system.
  std::random_device entropy;
  name_ = fmt::format("{}.{:08x}{:08x}.partial", target_.string(), entropy(), entropy());
  file_ = open(name_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  require(file_ >= 0);
  if (struct stat old = {}; stat(target_.c_str(), &old) == 0) fchmod(file_, old.st_mode & 0777);
}

partial_file::partial_file(const another_writer& shared)
    : name_(shared.name), file_(open(name_.c_str(), O_WRONLY | O_CLOEXEC)) {
  require(file_ >= 0);
}

partial_file::~partial_file() {
  if (file_ >= 0) ::close(file_);
  if (!target_.empty()) unlink(name_.c_str());
}

void partial_file::write(std::size_t offset, std::string_view bytes) const {
  for (std::size_t done = 0; done < bytes.size();) {
    const ssize_t written = pwrite(file_, &bytes[done], bytes.size() - done, off_t(offset + done));
    require(written >= 0 || errno == EINTR);
    done += std::size_t(std::max<ssize_t>(written, 0));
  }
}

void partial_file::close(bool durable) {
  require(!durable || fsync(file_) == 0);
  require(::close(std::exchange(file_, -1)) == 0);
}

void partial_file::publish() {
  require(rename(name_.c_str(), target_.c_str()) == 0);
  target_.clear();
}

void replace_file(const std::filesystem::path& path, std::initializer_list<std::string_view> parts,
                  bool durable) {
  partial_file file(path);
  std::size_t offset = 0;
  for (const std::string_view part : parts)
    file.write(std::exchange(offset, offset + part.size()), part);
  file.close(durable);
  file.publish();
}

}  // namespace gx::detail
