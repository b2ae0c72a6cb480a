// A file that is ready to be written.
#pragma once

#include <string>

namespace gx::detail {

struct file_contents {
  std::string header;
  std::string body;
};

}  // namespace gx::detail
