// The inside of gx::profile.
#pragma once

#include <map>

#include "runtime/backends/backend.hpp"

namespace gx::detail {

// In TFLOP/s or in GB/s, whichever says more.
std::string rate_of(const fusion::roofline& least, double nanoseconds);

class kernel_profile {
 public:
  // Of the calling thread, or null.
  static kernel_profile* in_progress();
  static kernel_profile of(const std::function<void()>& work);

  void run(const executable& program, std::span<void* const> buffers,
           std::span<const host_value> scalars, stream& queue);
  // The longest step first.
  std::string text() const;
  // Of all the calls together.
  fusion::roofline least() const;

 private:
  struct row {
    step_outline step;
    std::int64_t calls = 0;
    std::vector<double> nanoseconds;  // of each kernel, in all the calls

    double total() const;
  };

  // Steps that read alike share a row.
  std::map<std::tuple<std::string, std::vector<std::string>, double>, row> rows_;
};

}  // namespace gx::detail
