// gx::load and gx::save: which format a file has, and errors that name it.
#include <gx/core/error.hpp>
#include <gx/io.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <fstream>

#include "core/atomic_file.hpp"
#include "io/foreign_formats.hpp"
#include "io/matrix_market.hpp"
#include "io/npy.hpp"
#include "io/npy_header.hpp"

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

template <class FromNpy, class FromText>
auto load_file(const std::string& path, FromNpy from_npy, FromText from_text) {
  const auto failure = [&](std::string_view cause) {
    return io_error(fmt::format("cannot load {}: {}", path, cause));
  };
  std::ifstream file(path, std::ios::binary);
  if (!file) throw failure(std::strerror(errno));
  try {
    const int first = file.peek();
    if (file.bad()) throw io_error(std::strerror(errno));
    if (first == npy::first_byte) return from_npy(file);
    const std::string start = start_of(file);
    refuse_foreign_format(start, ending_of(path));
    if (ending_of(path).starts_with(".np")) npy::refuse_other_file();
    return from_text(whole_text(start, file));
  } catch (const io_error& cause) {
    throw failure(cause.what());
  } catch (const shape_error& cause) {
    throw failure(cause.what());
  } catch (const out_of_memory& cause) {
    throw out_of_memory(fmt::format("cannot load {}: {}", path, cause.what()));
  } catch (const std::bad_alloc&) {
    throw out_of_memory(fmt::format("cannot load {}: {}", path, too_large));
  }
}

template <class AsNpy, class AsText>
void save_file(const std::string& path, AsNpy as_npy, AsText as_text) {
  const auto failure = [&](std::string_view cause) {
    return io_error(fmt::format("cannot save {}: {}", path, cause));
  };
  const std::string ending = ending_of(path);
  if (ending != ".npy" && ending != ".mtx")
    throw failure("the name's ending chooses the format; use .npy or .mtx");
  try {
    const file_contents contents = ending == ".npy" ? as_npy() : as_text();
    replace_file(path, {contents.header, contents.body}, true);
  } catch (const std::system_error& cause) {
    throw failure(cause.code().message());
  } catch (const io_error& cause) {
    throw failure(cause.what());
  } catch (const std::bad_alloc&) {
    throw out_of_memory(fmt::format("cannot save {}: {}", path, too_large));
  }
}

}  // namespace

window load_array(const std::string& path, dtype type, int rank) {
  return load_file(
      path, [&](std::istream& file) { return npy::read(file, type, rank); },
      [&](std::string_view text) { return matrix_market::read_dense(text, type, rank); });
}

sparse_matrix load_sparse(const std::string& path, const sparse_format& format) {
  return load_file(
      path,
      [&](std::istream& file) {
        return sparse_matrix::from_dense(format, npy::read(file, format.value_type, 2));
      },
      [&](std::string_view text) { return matrix_market::read_sparse(text, format); });
}

void save_array(const std::string& path, const window& source) {
  save_file(
      path, [&] { return npy::format(source); }, [&] { return matrix_market::format(source); });
}

void save_sparse(const std::string& path, const sparse_matrix& source) {
  save_file(
      path, [&] { return npy::format(source.to_dense()); },
      [&] { return matrix_market::format(source); });
}

}  // namespace gx::detail
