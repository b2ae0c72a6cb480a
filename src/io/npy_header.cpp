#include "io/npy_header.hpp"

#include <gx/core/error.hpp>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <istream>
#include <set>
#include <utility>

#include "io/quoted.hpp"

namespace gx::detail::npy {
namespace {

constexpr std::string_view magic = "\x93NUMPY";
constexpr std::size_t max_header_bytes = std::size_t{1} << 20;

std::string read_bytes(std::istream& file, std::size_t count) {
  std::string bytes(count, '\0');
  if (!file.read(bytes.data(), std::streamsize(count)))
    throw io_error("the file ends within its header");
  return bytes;
}

// Reads the Python literal of a dictionary.
class parser {
 public:
  explicit parser(std::string_view text) : whole_(text), rest_(text) {}

  header parse() {
    header result;
    std::set<std::string_view> seen;
    expect("{");
    while (!accept("}")) {
      const std::string_view key = quoted();
      expect(":");
      if (key == "descr") {
        parse_type(result);
      } else if (key == "fortran_order") {
        result.fortran_order = accept("True");
        if (!result.fortran_order) expect("False");
      } else if (key == "shape") {
        result.extents = parse_extents();
      } else {
        fail("descr, fortran_order or shape");
      }
      seen.insert(key);
      if (!accept(",") && !rest_.starts_with('}')) fail("a comma");
    }
    if (seen.size() != 3) throw io_error("the header lacks one of descr, fortran_order and shape");
    return result;
  }

 private:
  [[noreturn]] void fail(std::string_view wanted) const {
    throw io_error(fmt::format("the header is malformed: expected {} at its byte {}", wanted,
                               whole_.size() - rest_.size()));
  }

  bool accept(std::string_view token) {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size()));
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  void expect(std::string_view token) {
    if (!accept(token)) fail(token);
  }

  std::string_view quoted() {
    const char quote = accept("'") ? '\'' : '"';
    if (quote == '"') expect("\"");
    const std::size_t length = rest_.find(quote);
    if (length == std::string_view::npos) fail("a closing quote");
    const std::string_view text = rest_.substr(0, length);
    rest_.remove_prefix(length + 1);
    return text;
  }

  void parse_type(header& result) {
    if (accept("["))
      throw io_error("it holds a structured array; save each field as an array of its own");
    const std::string_view text = quoted();
    std::string_view code = text;
    result.big_endian = code.starts_with('>');
    result.names_an_order = result.big_endian || code.starts_with('<');
    if (code.find_first_of("<>|=") == 0) code.remove_prefix(1);
    if (code == "?") code = "b1";
    constexpr std::array known{"b1", "i1", "i2", "i4", "i8", "u1",  "u2", "u4", "u8",
                               "f1", "f2", "f4", "f8", "c8", "c16", "V1", "V2"};
    if (std::find(known.begin(), known.end(), code) == known.end()) {
      throw io_error(fmt::format("its elements are {}, and gx reads only numbers: {}",
                                 detail::quoted(text), fmt::join(known, ", ")));
    }
    result.kind = code[0];
    std::from_chars(code.data() + 1, code.data() + code.size(), result.element_bytes);
  }

  std::vector<index_t> parse_extents() {
    std::vector<index_t> extents;
    expect("(");
    while (!accept(")")) {
      index_t extent = 0;
      const auto [end, status] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), extent);
      if (status != std::errc{} || extent < 0) fail("an extent from 0 to 2^63");
      rest_.remove_prefix(std::size_t(end - rest_.data()));
      extents.push_back(extent);
      accept("L");  // from Python 2
      if (!accept(",") && !rest_.starts_with(')')) fail("a comma");
    }
    return extents;
  }

  std::string_view whole_;
  std::string_view rest_;
};

}  // namespace

std::string header::description() const {
  const char order = big_endian ? '>' : '<';
  return fmt::format("{}{}{}", element_bytes == 1 && !names_an_order ? '|' : order, kind,
                     element_bytes);
}

void refuse_other_file() {
  throw io_error("it is no .npy file; write one with numpy.save or gx::save");
}

header read_header(std::istream& file) {
  std::string start(magic.size(), '\0');
  file.read(start.data(), std::streamsize(start.size()));
  if (start != magic) refuse_other_file();
  const int version = static_cast<unsigned char>(read_bytes(file, 2)[0]);
  if (version < 1 || version > 3)
    throw io_error(fmt::format("it has version {} of the format, and gx reads 1 to 3", version));

  std::size_t length = 0;
  int shift = 0;
  for (const char byte : read_bytes(file, version == 1 ? 2 : 4)) {
    length |= std::size_t{static_cast<unsigned char>(byte)} << std::exchange(shift, shift + 8);
  }
  if (length > max_header_bytes) {
    throw io_error(
        fmt::format("its header claims {} bytes, and the limit is {}", length, max_header_bytes));
  }
  return parser(read_bytes(file, length)).parse();
}

std::string format_header(const header& described) {
  std::string text =
      fmt::format("{{'descr': '{}', 'fortran_order': {}, 'shape': ({}{}), }}",
                  described.description(), described.fortran_order ? "True" : "False",
                  fmt::join(described.extents, ", "), described.extents.size() == 1 ? "," : "");
  // Padded so that the elements start at a multiple of 64 bytes.
  const std::size_t before = magic.size() + 4;
  text.resize(round_up(before + text.size() + 1, 64) - before - 1, ' ');
  text += '\n';
  return std::string(magic) + std::string{1, 0, char(text.size() & 0xff), char(text.size() >> 8)} +
         text;
}

}  // namespace gx::detail::npy
