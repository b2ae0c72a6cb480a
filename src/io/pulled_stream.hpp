// A std::istream over a library's function for reading.
#pragma once

#include <array>
#include <functional>
#include <istream>
#include <limits>

namespace gx::detail {

class pulled_stream : private std::streambuf, public std::istream {
 public:
  // Fills the start of a buffer, and returns how much. It gives 0 at the end, and throws on
  // failure.
  using reader = std::function<std::size_t(char* buffer, std::size_t capacity)>;

  explicit pulled_stream(reader pull) : std::istream(this), pull_(std::move(pull)) {
    exceptions(badbit);  // which passes on the reader's own
  }

  // Compressed data is checked only at its end.
  void finish() { ignore(std::numeric_limits<std::streamsize>::max()); }

 private:
  using traits = std::char_traits<char>;

  traits::int_type underflow() override {
    const std::size_t count = pull_(buffer_.data(), buffer_.size());
    setg(buffer_.data(), buffer_.data(), buffer_.data() + count);
    return count == 0 ? traits::eof() : traits::to_int_type(buffer_[0]);
  }

  reader pull_;
  std::array<char, 1 << 15> buffer_{};
};

}  // namespace gx::detail
