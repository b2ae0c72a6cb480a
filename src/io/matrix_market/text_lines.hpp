// The words and numbers of a Matrix Market file, line by line, whatever the locale.
#pragma once

#include <gx/core/shape.hpp>

#include <string_view>

#include "io/quoted.hpp"

namespace gx::detail::matrix_market {

// Lines end in LF, CRLF or CR. `what` names a word in errors.
class text_lines {
 public:
  explicit text_lines(std::string_view text);

  // Moves to the next word, past blank lines and, if asked, comments. False at the file's end.
  bool find_content(bool skips_comments = true);
  // Empty at the line's end.
  std::string_view word();
  index_t integer(std::string_view what);
  double real(std::string_view what);
  // Moves to the end of the line. Returns whether that passed more than blanks and a comment.
  bool skip_line();
  // Throws unless the rest of the line is blank or a comment.
  void end_line(std::string_view after);

  std::size_t bytes_left() const { return std::size_t(end_ - next_); }
  [[noreturn]] void fail(std::string_view cause) const;

 private:
  std::string_view required_word(std::string_view what);

  const char* next_;
  const char* end_;
  index_t line_ = 1;
};

}  // namespace gx::detail::matrix_market
