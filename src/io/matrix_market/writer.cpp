// Numbers are written with the fewest digits that give the same double back.
#include <gx/core/error.hpp>
#include <gx/detail/recording.hpp>

#include <fmt/compile.h>

#include "io/matrix_market/files.hpp"
#include "sparse/triplets.hpp"

namespace gx::detail::matrix_market {
namespace {

std::string banner(std::string_view layout, dtype type) {
  return fmt::format("%%MatrixMarket matrix {} {} general\n", layout,
                     is_complex(type)    ? "complex"
                     : is_floating(type) ? "real"
                                         : "integer");
}

dtype widened(dtype type) {
  return is_complex(type) ? dtype::complex128 : is_floating(type) ? dtype::float64 : dtype::int64;
}

// Of one of the widened types.
void append_value(std::string& text, dtype type, const std::byte* values, std::size_t index) {
  const auto out = std::back_inserter(text);
  const auto* const parts = reinterpret_cast<const double*>(values);
  if (type == dtype::int64) {
    fmt::format_to(out, FMT_COMPILE("{}\n"), reinterpret_cast<const index_t*>(values)[index]);
  } else if (type == dtype::float64) {
    fmt::format_to(out, FMT_COMPILE("{}\n"), parts[index]);
  } else {
    fmt::format_to(out, FMT_COMPILE("{} {}\n"), parts[2 * index], parts[2 * index + 1]);
  }
}

}  // namespace

file_contents format(const window& source) {
  const shape& extents = source.where.extents;
  if (extents.rank != 1 && extents.rank != 2) {
    throw io_error(fmt::format(
        "a .mtx file holds a vector or a matrix, and this tensor's rank is {}; save it as .npy",
        extents.rank));
  }
  const dtype type = widened(source.type);
  const window by_columns = extents.rank == 1 ? source : source.mapped(transpose_map(extents));
  const auto count = std::size_t(extents.size());
  std::vector<std::byte> values(count * size_of(type));
  copy_to_host(evaluate(formula_of(by_columns), type), values.data(), count);

  file_contents file{banner("array", type) +
                     fmt::format("{} {}\n", extents[0], extents.rank == 1 ? 1 : extents[1])};
  for (std::size_t i = 0; i < count; ++i) append_value(file.body, type, values.data(), i);
  return file;
}

file_contents format(const sparse_matrix& source) {
  const dtype type = widened(source.values.type);
  const triplets list = triplets_of(source, type);
  const shape extents = source.extents();
  file_contents file{banner("coordinate", type) +
                     fmt::format("{} {} {}\n", extents[0], extents[1], list.rows.size())};
  for (std::size_t i = 0; i < list.rows.size(); ++i) {
    fmt::format_to(std::back_inserter(file.body), FMT_COMPILE("{} {} "), list.rows[i] + 1,
                   list.columns[i] + 1);
    append_value(file.body, type, list.values.data(), i);
  }
  return file;
}

}  // namespace gx::detail::matrix_market
