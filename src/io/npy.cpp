#include "io/npy.hpp"

#include <gx/core/error.hpp>
#include <gx/detail/node.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <istream>
#include <numeric>

#include "core/process/atomic_file.hpp"
#include "runtime/distributed/files.hpp"

namespace gx::detail {
namespace {

static_assert(std::endian::native == std::endian::little);

// Calls `visitor` with the std::type_identity of a file's elements.
template <class Visitor>
void visit_stored_type(const npy::header& described, Visitor visitor) {
  const auto among = [&]<class... T>(std::type_identity<T>... candidates) {
    ((int(sizeof(T)) == described.element_bytes ? visitor(candidates) : void()), ...);
  };
  using std::type_identity;
  switch (described.kind) {
    case 'V':
      if (described.small_float == dtype::fp8_e5m2) return visitor(type_identity<fp8_e5m2>{});
      return among(type_identity<fp8_e4m3>{}, type_identity<bfloat16>{});
    case 'i':
      return among(type_identity<std::int8_t>{}, type_identity<std::int16_t>{},
                   type_identity<std::int32_t>{}, type_identity<std::int64_t>{});
    case 'f':
      return among(type_identity<fp8_e5m2>{},  // as ml_dtypes describes it
                   type_identity<float16>{}, type_identity<float>{}, type_identity<double>{});
    case 'c':
      return among(type_identity<std::complex<float>>{}, type_identity<std::complex<double>>{});
    default:
      return among(type_identity<std::uint8_t>{}, type_identity<std::uint16_t>{},
                   type_identity<std::uint32_t>{}, type_identity<std::uint64_t>{});
  }
}

template <class To, class From>
To convert_element(const From& value) {
  if constexpr (kind_of(dtype_of<To>) == number_kind::integer) {
    if (!std::in_range<To>(value)) {
      throw io_error(fmt::format("its value {} does not fit {}; load it as a wider type", value,
                                 name_of(dtype_of<To>)));
    }
  }
  return convert_scalar<To>(value);
}

// numpy.save leaves only the size of most of ml_dtypes' types, so the caller must know the rest.
void check_untyped(const npy::header& described, dtype type) {
  // It writes its fp8_e5m2 as <f1, so that is one thing that <V1 is not.
  const bool fits =
      described.element_bytes == 2
          ? type == dtype::bfloat16
          : type == dtype::fp8_e4m3 || (type == dtype::fp8_e5m2 && !described.names_an_order);
  if (fits) return;
  const bool is_wide = described.element_bytes == 2;
  throw io_error(fmt::format(
      "its '{}' elements have no stated type, which is how numpy.save writes {}; if that is what "
      "they are, load them as gx::{}, and write gx::cast<T>(e)",
      described.description(), is_wide ? "bfloat16" : "float8_e4m3fn",
      is_wide ? "bfloat16" : "fp8_e4m3"));
}

std::vector<std::byte> convert(std::vector<std::byte> stored, const npy::header& described,
                               dtype type) {
  if (described.kind == 'V' && !described.small_float) return stored;
  const std::size_t count = stored.size() / described.element_bytes;
  visit_stored_type(described, [&]<class From>(std::type_identity<From>) {
    visit_dtype(type, [&]<class To>(std::type_identity<To>) {
      if constexpr (!is_assignable(dtype_of<To>, element_dtype<From>())) {
        throw io_error(
            fmt::format("its '{}' elements would lose a part as {}; load them as they are, and "
                        "write gx::cast<T>(e)",
                        described.description(), name_of(type)));
      } else if constexpr (!std::is_same_v<To, From>) {
        std::vector<std::byte> converted(count * sizeof(To));
        const auto* const first = reinterpret_cast<const From*>(stored.data());
        std::transform(first, first + count, reinterpret_cast<To*>(converted.data()),
                       convert_element<To, From>);
        stored = std::move(converted);
      }
    });
  });
  return stored;
}

// Reads in growing pieces, so that a header that promises too much costs no more than the file.
std::vector<std::byte> read_bytes(std::istream& file, const npy::header& described,
                                  const shape& extents) {
  const std::size_t wanted = std::size_t(extents.size()) * described.element_bytes;
  std::vector<std::byte> bytes;
  while (bytes.size() < wanted) {
    const std::size_t have = bytes.size();
    const auto available =
        std::size_t(std::max<std::streamsize>(file.rdbuf()->in_avail(), 1 << 16));
    bytes.resize(std::min(wanted, have + std::max(have, available)));
    if (!file.read(reinterpret_cast<char*>(&bytes[have]), std::streamsize(bytes.size() - have))) {
      throw io_error(fmt::format("it is cut short: {} '{}' elements take {} bytes, and it has {}",
                                 to_string(extents), described.description(), wanted,
                                 have + std::size_t(file.gcount())));
    }
  }
  const int word = described.kind == 'c' ? described.element_bytes / 2 : described.element_bytes;
  for (auto next = bytes.begin(); described.big_endian && next != bytes.end(); next += word)
    std::reverse(next, next + word);
  return bytes;
}

// False if the stream cannot tell, as a pipe cannot.
bool has_bytes(std::istream& file, index_t count) {
  const std::streampos start = file.tellg();
  if (start < 0) return false;
  const std::streamoff rest = file.seekg(0, std::ios::end).tellg() - start;
  return file.seekg(start) && rest >= count;
}

// The header, and the elements in a type that NumPy has.
std::pair<std::string, window> to_store(const window& source) {
  const auto& [rank, extents] = source.where.extents;
  const npy::header described =
      npy::header_for(source.type, {extents.begin(), extents.begin() + rank});
  if (described.small_float) return to_store(evaluate(formula_of(source), dtype::float32));
  return {format_header(described), source};
}

}  // namespace

npy::header npy::header_for(dtype type, std::vector<index_t> extents) {
  constexpr std::string_view kinds = "bifc";
  const bool is_foreign = compute_type(type) != type && type != dtype::float16;
  return {.kind = is_foreign          ? 'V'
                  : is_unsigned(type) ? 'u'
                                      : kinds[std::size_t(kind_of(type))],
          .element_bytes = size_of(type),
          .extents = std::move(extents),
          .small_float = is_foreign ? std::optional(type) : std::nullopt};
}

shape npy::checked_shape(const header& described, int rank) {
  if (std::ssize(described.extents) == rank) return make_shape("header", described.extents);
  throw io_error(
      fmt::format("its rank is {}, and the tensor's is {}; load it as a gx::tensor<T, {}>",
                  described.extents.size(), rank, described.extents.size()));
}

window npy::read(std::istream& file, dtype type, int rank) {
  return read_elements(file, read_header(file), type, rank);
}

window npy::read_elements(std::istream& file, const header& described, dtype type, int rank) {
  const shape extents = checked_shape(described, rank);
  if (described.kind == 'V' && !described.small_float) check_untyped(described, type);
  if (would_be_split(type, extents) && has_bytes(file, extents.size() * described.element_bytes)) {
    const std::streampos start = file.tellg();
    return read_by_parts(type, extents, described.fortran_order, [&](index_t first, index_t count) {
      file.seekg(start + first * described.element_bytes);
      return convert(read_bytes(file, described, {1, {count}}), described, type);
    });
  }
  const std::vector<std::byte> elements =
      convert(read_bytes(file, described, extents), described, type);

  // The tensor takes the file's order, so the bytes go in as they are.
  window result = allocate(type, extents, described.fortran_order ? col_major : row_major);
  std::vector<index_t> axes(extents.rank);
  std::iota(axes.begin(), axes.end(), 0);
  if (described.fortran_order) std::ranges::reverse(axes);
  copy_from_host(result.mapped(permute_map(extents, axes)), elements.data(),
                 std::size_t(extents.size()));
  return result;
}

file_contents npy::format(const window& source) {
  const auto [header, stored] = to_store(source);
  file_contents file{header, std::string(stored.size_in_bytes(), '\0')};
  copy_to_host(stored, file.body.data(), std::size_t(stored.where.extents.size()));
  return file;
}

void npy::save(const std::string& path, const window& source) {
  const auto [header, stored] = to_store(source);
  if (is_split(stored)) return replace_file_by_parts(path, header, stored);
  const file_contents file = format(stored);
  replace_file(path, {file.header, file.body}, true);
}

}  // namespace gx::detail
