// gx::load and gx::save: which format a file has, and errors that name it.
#include <gx/core/error.hpp>
#include <gx/io.hpp>

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <zlib.h>

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <set>

#include "core/process/atomic_file.hpp"
#include "io/archives.hpp"
#include "io/foreign_formats.hpp"
#include "io/matrix_market/files.hpp"
#include "io/npy.hpp"
#include "io/pulled_stream.hpp"
#include "io/quoted.hpp"
#include "io/tables.hpp"

namespace gx::detail {
namespace {

constexpr std::string_view too_large = "the host has too little memory for a matrix of its size";

std::string ending_of(const std::string& path) {
  std::string ending = std::filesystem::path(path).extension();
  std::transform(ending.begin(), ending.end(), ending.begin(),
                 [](char letter) { return std::tolower(letter, std::locale::classic()); });
  return ending;
}

std::string start_of(std::istream& file) {
  std::string start(telling_bytes, '\0');
  file.read(start.data(), std::streamsize(start.size()));
  start.resize(std::size_t(file.gcount()));
  return start;
}

// Appends the rest of the file. Its size is only a hint, because it may be a pipe.
std::string whole_text(std::string text, std::istream& file) {
  while (file) {
    const std::size_t have = text.size();
    const auto available = std::size_t(std::max<std::streamsize>(file.rdbuf()->in_avail(), 0));
    text.resize(have + std::max<std::size_t>(available, 1 << 16));
    file.read(&text[have], std::streamsize(text.size() - have));
    text.resize(have + std::size_t(file.gcount()));
    if (file.peek() == std::istream::traits_type::eof()) break;
  }
  if (file.bad()) throw io_error(std::strerror(errno));
  return text;
}

// 0 if the ending is not a table's.
char separator_for(std::string_view ending) {
  return ending == ".csv" ? ',' : ending == ".tsv" ? '\t' : ending == ".txt" ? ' ' : '\0';
}

// Does the work, and names the file in its errors.
auto on_file(std::string_view verb, const std::string& path, auto work) {
  const auto message = [&](std::string_view cause) {
    return fmt::format("cannot {} {}: {}", verb, path, cause);
  };
  try {
    return work();
  } catch (const io_error& cause) {
    throw io_error(message(cause.what()));
  } catch (const shape_error& cause) {
    throw io_error(message(cause.what()));
  } catch (const std::system_error& cause) {
    throw io_error(message(cause.code().message()));
  } catch (const out_of_memory& cause) {
    throw out_of_memory(message(cause.what()));
  } catch (const std::bad_alloc&) {
    throw out_of_memory(message(too_large));
  }
}

std::ifstream opened(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  if (!file || (file.peek(), file.bad())) throw io_error(std::strerror(errno));
  return file;
}

// Calls read(stream, ending) on the file's contents, unpacked if they are gzip's.
auto read_contents(const std::string& path, auto read) {
  std::ifstream file = opened(path);
  if (file.peek() != 0x1f || !std::filesystem::is_regular_file(path))
    return read(file, ending_of(path));
  const std::unique_ptr<gzFile_s, decltype(&gzclose)> packed(gzopen(path.c_str(), "rb"), gzclose);
  if (!packed) throw io_error(std::strerror(errno));
  pulled_stream stream([&](char* buffer, std::size_t capacity) {
    const int count = gzread(packed.get(), buffer, unsigned(capacity));
    int status = Z_OK;
    gzerror(packed.get(), &status);
    if (status == Z_OK) return std::size_t(count);
    throw io_error(status == Z_BUF_ERROR ? "its gzip data is cut short"
                                         : "its gzip data is damaged");
  });
  auto result = read(
      stream,
      ending_of(ending_of(path) == ".gz" ? std::filesystem::path(path).stem().string() : path));
  stream.finish();
  return result;
}

// `from_text` also gets the separator, if the text is a table.
auto load_file(const std::string& path, auto from_npy, auto from_text) {
  return on_file("load", path, [&] {
    return read_contents(path, [&](std::istream& file, const std::string& ending) {
      if (file.peek() == npy::first_byte) return from_npy(file);
      const std::string start = start_of(file);
      refuse_foreign_format(start, ending);
      if (ending.starts_with(".np")) npy::refuse_other_file();
      return from_text(whole_text(start, file),
                       starts_as_matrix_market(start) ? '\0' : separator_for(ending));
    });
  });
}

// `dense` gives the elements.
void save_file(const std::string& path, auto dense, auto as_matrix_market) {
  on_file("save", path, [&] {
    const std::string ending = ending_of(path);
    const char separator = separator_for(ending);
    if (ending != ".npy" && ending != ".mtx" && separator == 0) {
      throw io_error(
          "the name's ending chooses the format; use .npy or .mtx, or .csv, .tsv or .txt, "
          "or for .npz and .safetensors give names, as in gx::save(path, {{\"A\", A}})");
    }
    if (ending == ".npy") return npy::save(path, dense());
    const file_contents contents =
        ending == ".mtx" ? as_matrix_market() : table::format(dense(), separator);
    replace_file(path, {contents.header, contents.body}, true);
  });
}

std::unique_ptr<archive> open_archive(const std::string& path) {
  std::ifstream file = opened(path);
  const std::string start = start_of(file);
  constexpr std::size_t json_start = 8;
  if (start.starts_with("PK\3\4") || start.starts_with("PK\5\6")) return open_npz(path);
  if (start.size() > json_start && start[json_start] == '{') return open_safetensors(path);
  if (start.starts_with(char(npy::first_byte)))
    throw io_error("it is a .npy file, whose one array has no name; load it without one");
  refuse_foreign_format(start, ending_of(path));
  throw io_error("it is neither a .npz nor a .safetensors file, or is cut short");
}

}  // namespace

window load_array(const std::string& path, dtype type, int rank) {
  return load_file(
      path, [&](std::istream& file) { return npy::read(file, type, rank); },
      [&](std::string_view text, char separator) {
        return separator != 0 ? table::read(text, separator, 0, type, rank)
                              : matrix_market::read_dense(text, type, rank);
      });
}

sparse_matrix load_sparse(const std::string& path, const sparse_format& format) {
  return load_file(
      path,
      [&](std::istream& file) {
        return sparse_matrix::from_dense(format, npy::read(file, format.value_type, 2));
      },
      [&](std::string_view text, char separator) {
        if (separator == 0) return matrix_market::read_sparse(text, format);
        return sparse_matrix::from_dense(format,
                                         table::read(text, separator, 0, format.value_type, 2));
      });
}

window load_table(const std::string& path, const text_format& format, dtype type, int rank) {
  if (format.skip_lines < 0) {
    throw argument_error(
        fmt::format("load: skip_lines is {}; it must not be negative", format.skip_lines));
  }
  return on_file("load", path, [&] {
    return read_contents(path, [&](std::istream& file, const std::string& ending) {
      const std::string start = start_of(file);
      refuse_foreign_format(start, ending);
      const char separator = format.separator != 0 ? format.separator : separator_for(ending);
      return table::read(whole_text(start, file), separator != 0 ? separator : ' ',
                         format.skip_lines, type, rank);
    });
  });
}

window load_member(const std::string& path, const std::string& name, dtype type, int rank) {
  return on_file(fmt::format("load {} from", detail::quoted(name)), path, [&] {
    const std::unique_ptr<archive> file = open_archive(path);
    std::vector<std::string> names = file->names();
    if (std::ranges::find(names, name) != names.end()) return file->read(name, type, rank);
    const std::size_t count = names.size();
    names.resize(std::min<std::size_t>(count, 5));
    for (std::string& shown : names) shown = detail::quoted(shown);
    throw io_error(fmt::format("it has no such array; gx::names_in lists its {}{}{}", count,
                               count > 0 ? ", which start with " : "", fmt::join(names, ", ")));
  });
}

void save_array(const std::string& path, const window& source) {
  save_file(
      path, [&] { return source; }, [&] { return matrix_market::format(source); });
}

void save_sparse(const std::string& path, const sparse_matrix& source) {
  save_file(
      path, [&] { return source.to_dense(); }, [&] { return matrix_market::format(source); });
}

}  // namespace gx::detail

std::vector<std::string> gx::names_in(const std::string& path) {
  return detail::on_file("load", path, [&] { return detail::open_archive(path)->names(); });
}

void gx::save(const std::string& path, const std::vector<named_array>& arrays) {
  using namespace detail;
  on_file("save", path, [&] {
    if (arrays.empty()) throw io_error("there are no arrays; give one or more");
    std::set<std::string_view> seen;
    for (const named_array& array : arrays) {
      if (array.name().find('\0') != std::string::npos || !seen.insert(array.name()).second)
        throw io_error(fmt::format("the name {} is given twice, or has a null character",
                                   detail::quoted(array.name())));
    }
    if (ending_of(path) == ".npz") return save_npz(path, arrays);
    if (ending_of(path) == ".safetensors") return save_safetensors(path, arrays);
    throw io_error(
        "the name's ending chooses the format; for named arrays, use .npz or .safetensors");
  });
}
