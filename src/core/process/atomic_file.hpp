// Writing a file so that a reader sees the old one or the whole new one.
#pragma once

#include <filesystem>
#include <initializer_list>
#include <string_view>

namespace gx::detail {

// A new file beside `path`, which is removed unless it is published. Failures throw
// std::system_error.
class partial_file {
 public:
  // Opens the file that another process has made, and leaves its fate to that.
  struct another_writer {
    std::string name;
  };

  explicit partial_file(const std::filesystem::path& path);
  explicit partial_file(const another_writer& shared);
  ~partial_file();
  partial_file(const partial_file&) = delete;
  partial_file& operator=(const partial_file&) = delete;

  const std::string& name() const { return name_; }
  void write(std::size_t offset, std::string_view bytes) const;
  // `durable` also waits for the disk, so that a crash of the machine cannot lose both files.
  void close(bool durable);
  void publish();

 private:
  std::filesystem::path target_;  // empty if there is nothing to remove
  std::string name_;
  int file_ = -1;
};

void replace_file(const std::filesystem::path& path, std::initializer_list<std::string_view> parts,
                  bool durable);

}  // namespace gx::detail
