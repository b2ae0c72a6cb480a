// Kernels trust a pattern, so every way of making one comes through here.
#include <gx/core/error.hpp>

#include <fmt/format.h>
#include <unistd.h>

#include <limits>

#include "sparse/pattern.hpp"

namespace gx::detail {

void check_index_fits(const sparse_format& format, index_t count, std::string_view what) {
  if (format.index_type == dtype::int64 || count <= std::numeric_limits<std::int32_t>::max())
    return;
  throw argument_error(fmt::format(
      "{}: {} {} are too many for 32-bit indices; give it int64_t as its second template argument",
      format.name, count, what));
}

void check_sparse_extents(const sparse_format& format, index_t rows, index_t columns) {
  constexpr index_t max_block = 1 << 15;  // so that offsets within a block are ints
  if (format.block < 1 || format.block > max_block) {
    throw argument_error(fmt::format("{}: the block size is {}; it must be from 1 to {}",
                                     format.name, format.block, max_block));
  }
  for (const auto& [count, what] : {std::pair{rows, "rows"}, std::pair{columns, "columns"}}) {
    if (count < 0)
      throw shape_error(fmt::format("{}: it cannot have {} {}", format.name, count, what));
    if (count % format.block != 0) {
      throw shape_error(
          fmt::format("{}: the block size {} does not divide the {} {}; pad the matrix, or choose "
                      "another size",
                      format.name, format.block, count, what));
    }
    check_index_fits(format, count / format.block, what);
  }
  // A system that overcommits would grant the offsets and their copies, and kill the process later.
  constexpr index_t bytes_per_row = 24;
  const index_t memory = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  if (rows / format.block > memory / bytes_per_row) {
    throw out_of_memory(
        fmt::format("{}: {} rows take {} bytes each to set up, and the host has {} bytes in all",
                    format.name, rows / format.block, bytes_per_row, memory));
  }
}

void check_pattern(const sparse_format& format, const host_pattern& source, std::size_t values) {
  check_sparse_extents(format, source.rows, source.columns);
  const std::string_view kind = format.block > 1 ? "block " : "";
  const index_t rows = source.rows / format.block;
  const index_t columns = source.columns / format.block;
  const index_t entries = std::ssize(source.indices);
  check_index_fits(format, entries, "entries");
  if (std::ssize(source.offsets) != rows + 1) {
    throw shape_error(fmt::format("{}: there are {} row offsets, and {} {}rows need {}",
                                  format.name, source.offsets.size(), rows, kind, rows + 1));
  }
  const index_t per_entry = format.block * format.block;
  if (index_t(values) / per_entry != entries || index_t(values) % per_entry != 0) {
    throw shape_error(fmt::format("{}: there are {} values for {} {}columns; each needs {}",
                                  format.name, values, entries, kind, per_entry));
  }
  if (source.offsets.front() != 0) {
    throw argument_error(fmt::format("{}: {}row 0 starts at {}; offsets and columns count from 0",
                                     format.name, kind, source.offsets.front()));
  }
  for (index_t row = 0; row < rows; ++row) {
    const index_t first = source.offsets[row];
    const index_t end = source.offsets[row + 1];
    if (end < first || end > entries || (row == rows - 1 && end != entries)) {
      throw argument_error(fmt::format(
          "{}: {}row {} runs from {} to {}; the offsets must never fall, and end at the {} entries",
          format.name, kind, row, first, end, entries));
    }
    for (index_t entry = first; entry < end; ++entry) {
      const index_t column = source.indices[entry];
      if (column >= 0 && column < columns) continue;
      throw argument_error(fmt::format(
          "{0}: entry {1}, in {2}row {3}, has the {2}column {4}; it must be from 0 and below {5}",
          format.name, entry, kind, row, column, columns));
    }
  }
  if (rows == 0 && entries > 0)
    throw argument_error(fmt::format("{}: there are {} entries and no row", format.name, entries));
}

}  // namespace gx::detail
