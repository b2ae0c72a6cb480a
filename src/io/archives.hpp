// Files of named arrays. Errors give only the cause: the caller knows the file's name.
#pragma once

#include <gx/io.hpp>

#include <memory>

namespace gx::detail {

class archive {
 public:
  virtual ~archive() = default;

  virtual std::vector<std::string> names() const = 0;
  // The name is one of those.
  virtual window read(const std::string& name, dtype type, int rank) = 0;
};

std::unique_ptr<archive> open_npz(const std::string& path);
std::unique_ptr<archive> open_safetensors(const std::string& path);

// There is at least one array, and the names differ.
void save_npz(const std::string& path, const std::vector<named_array>& arrays);
void save_safetensors(const std::string& path, const std::vector<named_array>& arrays);

}  // namespace gx::detail
