// The exceptions that gx throws.
#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>

namespace gx {

/// The base of every exception from gx.
class error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Shapes that do not go together.
class shape_error : public error {
 public:
  using error::error;
};

/// An index, axis, pointer, setting or mix of devices that makes no sense.
class argument_error : public error {
 public:
  using error::error;
};

/// An expression was evaluated after gx wrote to one of its operands.
class stale_expression : public error {
 public:
  using error::error;
};

/// The numbers rule out what was asked for.
class numerical_error : public error {
 public:
  explicit numerical_error(const std::string& message, std::int64_t pivot = -1)
      : error(message), pivot_(pivot) {}

  /// Where a factorisation broke down, counted from 0. Otherwise -1.
  std::int64_t pivot() const noexcept { return pivot_; }

 private:
  std::int64_t pivot_;
};

/// The GPU is missing, or its driver reported a failure.
class device_error : public error {
 public:
  using error::error;
};

/// An allocation does not fit on its device.
class out_of_memory : public error {
 public:
  using error::error;
};

/// NVRTC is missing, or rejected a kernel.
class compile_error : public error {
 public:
  using error::error;
};

/// A file cannot be read or written, or is malformed.
class io_error : public error {
 public:
  using error::error;
};

}  // namespace gx
