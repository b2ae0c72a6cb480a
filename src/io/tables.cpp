#include "io/tables.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "io/numbers.hpp"
#include "io/quoted.hpp"

namespace gx::detail::table {
namespace {

constexpr std::string_view blanks = " \t";

std::string_view trimmed(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(blanks), text.size()));
  return text.substr(0, text.find_last_not_of(blanks) + 1);
}

// Lines end in LF, CRLF or CR.
std::string_view take_line(std::string_view& text) {
  const auto* const last =
      std::ranges::find_if(text, [](char c) { return c == '\n' || c == '\r'; });
  const std::string_view line(text.begin(), last);
  text.remove_prefix(line.size());
  text.remove_prefix(text.starts_with("\r\n") ? 2 : std::size_t(!text.empty()));
  return line;
}

// Spreadsheets write failed cells as #DIV/0!, #NAME? or #N/A, and old C libraries infinity
// as 1.#INF. Taken for comments, these would drop numbers unnoticed.
std::string_view without_comment(std::string_view line) {
  const std::size_t mark = line.find('#');
  if (mark == std::string_view::npos) return line;
  const std::string_view before = line.substr(0, mark), after = line.substr(mark + 1);
  const std::string_view word = after.substr(0, after.find_first_of(" \t,;|\""));
  const bool is_capital = std::ranges::none_of(word, [](char c) { return c >= 'a' && c <= 'z'; });
  const bool is_cell = word == "N/A" || word == "NV" || before.ends_with('.') ||
                       (word.size() > 3 && (word.ends_with('!') || word.ends_with('?')));
  return is_cell && is_capital && !word.empty() ? line : before;
}

// Where the comma is the decimal mark, spreadsheets save CSV with semicolons. Others use tabs.
char separator_of_csv(std::string_view first_row) {
  const auto has = [&](char c) { return trimmed(first_row).find(c) != std::string_view::npos; };
  if (has(';')) return ';';
  return has('\t') && !has(',') ? '\t' : ',';
}

// Spreadsheets quote cells, and fill rows up with empty ones.
void split(std::string_view line, char separator, std::vector<std::string_view>& cells) {
  cells.clear();
  while (!(line = separator == ' ' ? trimmed(line) : line).empty()) {
    const std::size_t length = separator == ' ' ? line.find_first_of(blanks) : line.find(separator);
    const std::string_view cell = trimmed(line.substr(0, length));
    const bool is_quoted = cell.size() > 1 && cell.starts_with('"') && cell.ends_with('"');
    cells.push_back(is_quoted ? trimmed(cell.substr(1, cell.size() - 2)) : cell);
    line.remove_prefix(length == std::string_view::npos ? line.size() : length + 1);
  }
  while (!cells.empty() && cells.back().empty()) cells.pop_back();
}

// Appends the bytes of one element, or returns false.
using cell_reader = bool (*)(std::string_view cell, std::string& bytes);

template <class T>
bool read_cell(std::string_view cell, std::string& bytes) {
  T value{};
  if constexpr (is_floating(dtype_of<T>)) {
    const std::optional<double> number = to_real(cell);
    if (!number) return false;
    value = convert_scalar<T>(*number);
  } else if (const std::optional<index_t> number = to_integer(cell)) {
    value = T(*number);
    if (index_t(value) != *number || (*number < 0 && is_unsigned(dtype_of<T>))) return false;
  } else if constexpr (std::is_same_v<T, std::uint64_t>) {
    if (parse(cell, value) != std::errc{}) return false;
  } else {
    return false;
  }
  bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
  return true;
}

std::string fault_of(std::string_view cell, dtype type, bool may_be_title, char separator) {
  if (cell.empty()) return "it is empty; write nan for a missing number";
  if (to_real(cell))
    return fmt::format("{} does not fit {}; load it as a wider type", quoted(cell), name_of(type));
  std::string_view remedy =
      "write it with a decimal point, and no units or separators, or nan if it is missing";
  if (cell.find('#') != std::string_view::npos) {
    remedy = "write nan or inf in its place, or if it starts a comment, put a space after the #";
  } else if (may_be_title && std::ranges::any_of(cell, [](unsigned char c) {
               return c >= 'A' && c != '|' && c != 'e' && c != 'E';
             })) {
    remedy = "if the line is a title, pass over it with gx::text_format{.skip_lines = n}";
  } else if (cell.find_first_of(separator == ';' ? "\t|" : ";\t|, ") != std::string_view::npos) {
    remedy = "name the separator, as in gx::text_format{.separator = ';'}, and use decimal points";
  }
  return fmt::format("{} is not a number; {}", quoted(cell), remedy);
}

}  // namespace

window read(std::string_view text, char separator, index_t skip_lines, dtype type, int rank) {
  if (constexpr std::string_view mark = "\xef\xbb\xbf"; text.starts_with(mark))
    text.remove_prefix(mark.size());
  const cell_reader read_one =
      visit_dtype(type, []<class T>(std::type_identity<T>) { return &read_cell<T>; });
  std::string bytes;
  std::vector<std::string_view> cells;
  index_t rows = 0, columns = 0;
  for (index_t number = 1; !text.empty(); ++number) {
    const std::string_view line = without_comment(take_line(text));
    if (number <= skip_lines) continue;
    if (rows == 0 && separator == ',') separator = separator_of_csv(line);
    split(line, separator, cells);
    if (cells.empty()) continue;
    const bool may_be_title = rows == 0 && std::ranges::none_of(cells, [](std::string_view cell) {
                                return to_real(cell).has_value();
                              });
    for (std::size_t i = 0; i < cells.size(); ++i) {
      if (read_one(cells[i], bytes)) continue;
      throw io_error(fmt::format("line {}, column {}: {}", number, i + 1,
                                 fault_of(cells[i], type, may_be_title, separator)));
    }
    if (rows++ == 0) columns = std::ssize(cells);
    if (std::ssize(cells) != columns) {
      throw io_error(fmt::format("line {}: it has {} numbers, and the lines before it have {}",
                                 number, cells.size(), columns));
    }
  }
  const shape extents = rank == 2 ? shape{2, {rows, columns}} : shape{1, {rows * columns}};
  if (rank != extents.rank || (rank == 1 && std::min(rows, columns) > 1)) {
    throw io_error(fmt::format(
        "it holds a table of {} x {}, and the tensor's rank is {}; load it as a gx::matrix<T>",
        rows, columns, rank));
  }
  window result = allocate(type, extents, row_major);
  copy_from_host(result, bytes.data(), std::size_t(extents.size()));
  return result;
}

file_contents format(const window& source, char separator) {
  const shape& extents = source.where.extents;
  if (extents.rank > 2 || is_complex(source.type))
    throw io_error("a table holds a vector or a matrix of real numbers; use .npy");
  const std::size_t columns = extents.rank == 2 ? extents[1] : 1;
  file_contents file;
  const auto add_all = [&]<class T>(std::type_identity<T>) {
    const std::vector<T> values = download<T>(evaluate(formula_of(source), dtype_of<T>));
    for (std::size_t i = 0; i < values.size(); ++i) {
      fmt::format_to(std::back_inserter(file.body), "{}{}", values[i],
                     (i + 1) % columns == 0 ? '\n' : separator);
    }
  };
  // The shortest digits that give the same double back.
  if (is_floating(source.type)) {
    add_all(std::type_identity<double>());
  } else if (source.type == dtype::uint64) {
    add_all(std::type_identity<std::uint64_t>());
  } else {
    add_all(std::type_identity<index_t>());
  }
  return file;
}

}  // namespace gx::detail::table
