#include "io/matrix_market/header.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <locale>
#include <vector>

namespace gx::detail::matrix_market {
namespace {

std::string lowered(std::string_view word) {
  std::string text(word);
  for (char& letter : text) letter = std::tolower(letter, std::locale::classic());
  return text;
}

template <class Meaning>
Meaning read_choice(text_lines& text, std::string_view what,
                    std::initializer_list<std::pair<std::string_view, Meaning>> choices) {
  const std::string_view word = text.word();
  std::vector<std::string_view> names;
  for (const auto& [name, meaning] : choices) {
    if (name == lowered(word)) return meaning;
    names.push_back(name);
  }
  text.fail(fmt::format("the banner's {} is {}; it must be one of {}", what,
                        word.empty() ? "missing" : quoted(word), fmt::join(names, ", ")));
}

header read_banner(text_lines& text) {
  if (!text.find_content(false)) text.fail("the file is empty");
  const std::string_view first = text.word();
  std::string name = lowered(first.substr(std::min(first.find_first_not_of('%'), first.size())));
  if (name.empty()) name = lowered(text.word());
  if (first[0] != '%' || name != "matrixmarket") {
    text.fail(
        fmt::format("it starts with {}, and not with the %%MatrixMarket of a .mtx file, nor as a "
                    ".npy file does",
                    quoted(first)));
  }
  header found;
  found.is_vector = read_choice<bool>(text, "object", {{"matrix", false}, {"vector", true}});
  found.is_array = read_choice<bool>(text, "format", {{"coordinate", false}, {"array", true}});
  found.values = read_choice<field>(text, "field",
                                    {{"real", field::real},
                                     {"double", field::real},
                                     {"complex", field::complex},
                                     {"integer", field::integer},
                                     {"unsigned-integer", field::integer},
                                     {"pattern", field::pattern}});
  found.mirror = read_choice<symmetry>(text, "symmetry",
                                       {{"general", symmetry::general},
                                        {"symmetric", symmetry::symmetric},
                                        {"skew-symmetric", symmetry::skew},
                                        {"hermitian", symmetry::hermitian}});
  text.skip_line();
  if (found.is_array && found.values == field::pattern)
    text.fail("an array has values, so its field cannot be pattern");
  if (found.is_vector && found.mirror != symmetry::general)
    text.fail("a vector has no symmetry; it must be general");
  return found;
}

}  // namespace

header read_header(text_lines& text) {
  header found = read_banner(text);
  if (!text.find_content()) text.fail("the file ends before the line with its size");
  std::string_view last;
  const auto count = [&](std::string_view what) {
    const index_t value = text.integer(last = what);
    if (value < 0) text.fail(fmt::format("{} is {}; it cannot be negative", what, value));
    return value;
  };
  found.rows = count("the number of rows");
  if (!found.is_vector) found.columns = count("the number of columns");
  if (!found.is_array) found.entries = count("the number of entries");
  text.end_line(last);
  if (found.mirror != symmetry::general && found.rows != found.columns) {
    text.fail(fmt::format("a matrix of {} x {} is not square, so its symmetry must be general",
                          found.rows, found.columns));
  }
  if (found.is_array && double(found.rows) * double(found.columns) > 0x1p58)
    text.fail(fmt::format("no file holds an array of {} x {}", found.rows, found.columns));
  return found;
}

}  // namespace gx::detail::matrix_market
