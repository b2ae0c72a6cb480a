#include "io/matrix_market/text_lines.hpp"

#include <gx/core/error.hpp>

#include <fmt/format.h>

#include <algorithm>

#include "io/numbers.hpp"

namespace gx::detail::matrix_market {
namespace {

bool is_blank(char letter) { return letter == ' ' || letter == '\t'; }
bool ends_line(char letter) { return letter == '\n' || letter == '\r'; }
bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }

// Fortran writes 1.0D+05, and leaves the letter out of a long exponent: 1.0-300.
std::string from_fortran(std::string_view word) {
  std::string text(word);
  const std::size_t sign = text.find_first_of("+-", 1);
  if (const std::size_t letter = text.find_first_of("dD"); letter != std::string::npos) {
    text[letter] = 'e';
  } else if (sign != std::string::npos && is_digit(text[sign - 1]) && text.size() - sign == 4) {
    text.insert(text.begin() + std::ptrdiff_t(sign), 'e');
  }
  return text;
}

}  // namespace

text_lines::text_lines(std::string_view text) : next_(text.data()), end_(next_ + text.size()) {
  if (constexpr std::string_view mark = "\xef\xbb\xbf"; text.starts_with(mark))
    next_ += mark.size();
}

bool text_lines::find_content(bool skips_comments) {
  while (next_ != end_) {
    if (*next_ == '%' && skips_comments) {
      next_ = std::find_if(next_, end_, ends_line);
    } else if (is_blank(*next_) || ends_line(*next_)) {
      const char letter = *next_++;
      // The last line's ending starts no other.
      if (next_ != end_ && (letter == '\n' || (letter == '\r' && *next_ != '\n'))) ++line_;
    } else {
      return true;
    }
  }
  return false;
}

std::string_view text_lines::word() {
  while (next_ != end_ && is_blank(*next_)) ++next_;
  const char* const first = next_;
  while (next_ != end_ && !is_blank(*next_) && !ends_line(*next_)) ++next_;
  return {first, next_};
}

std::string_view text_lines::required_word(std::string_view what) {
  const std::string_view found = word();
  if (found.empty()) fail(fmt::format("{} is missing", what));
  return found;
}

index_t text_lines::integer(std::string_view what) {
  const std::string_view found = required_word(what);
  if (const std::optional<index_t> value = to_integer(found)) return *value;
  index_t unused = 0;
  fail(fmt::format("{} {} {}", what, quoted(found),
                   parse(found, unused) == std::errc::result_out_of_range
                       ? "does not fit 64 bits"
                       : "is not a whole number"));
}

double text_lines::real(std::string_view what) {
  const std::string_view found = required_word(what);
  if (const std::optional<double> value = to_real(found)) return *value;
  if (const std::optional<double> value = to_real(from_fortran(found))) return *value;
  fail(fmt::format("{} {} is not a number", what, quoted(found)));
}

bool text_lines::skip_line() {
  const std::string_view more = word();
  next_ = std::find_if(next_, end_, ends_line);
  return !more.empty() && more[0] != '%';
}

void text_lines::end_line(std::string_view after) {
  const std::string_view more = word();
  if (more.empty()) return;
  if (more[0] != '%')
    fail(fmt::format("{} follows {}, which should end the line", quoted(more), after));
  next_ = more.data();
}

void text_lines::fail(std::string_view cause) const {
  throw io_error(fmt::format("line {}: {}", line_, cause));
}

}  // namespace gx::detail::matrix_market
