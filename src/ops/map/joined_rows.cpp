// Maps that join pieces of short rows, which would share sectors if each were written alone.
#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "fusion/parts/pieces.hpp"
#include "ops/crossings.hpp"
#include "ops/map/map.hpp"
#include "ops/reduce/reduction.hpp"

namespace gx::detail::ops {
namespace {

struct joined_shape {
  static constexpr int threads = 256;

  std::vector<fusion::row_piece> pieces;
  fusion::access to;
  index_t rows = 0, row_length = 0;
  int tile_size = 0;  // at most

  index_t tile_rows() const { return index_t(std::bit_floor(std::size_t(tile_size / row_length))); }

  argument_block arguments() const {
    argument_block all;
    all.add_operand(to, 0, use::write);
    for (const index_t value : {rows, row_length, tile_rows()}) all.add(value);
    for (const auto& [work, first, length] : pieces) {
      add_fused_arguments(all, work);
      for (const index_t value : {first, length, divide_up(index_t{1} << 31, length)})
        all.add(value);
    }
    all.add_zeros(argument_block::end_of_a_tuple);
    return all;
  }
};

command joined_rows_command(const fusion::buffer_table& memory, const joined_shape& joined) {
  constexpr int threads = joined_shape::threads;
  command result{.shape = {checked_block_count(divide_up(joined.rows, joined.tile_rows())), threads,
                           joined.tile_size * size_of(joined.to.type) * 9 / 8},
                 .arguments = joined.arguments(),
                 .summary = fmt::format("joined rows, {} a block", joined.tile_rows())};
  skeleton chosen{.family = "joined_rows",
                  .headers = headers_for(joined.to.type, "ops/map/joined_rows.cuh"),
                  .instantiation = fmt::format("joined_rows_kernel<config, {}>",
                                               device_type_name(joined.to.type))};
  std::vector<std::string> types;
  for (const auto& [work, first, length] : joined.pieces) {
    const index_t size = joined.tile_rows() * length;
    int width = pack_width(memory, work);
    while (width > 1 && size / width < threads) width /= 2;
    const std::string name = fmt::format("piece{}", types.size());
    chosen.preamble += functor_source(name, memory, {&work, 1}, {1, width});
    types.push_back(fmt::format("joined_piece<{}, {}, {}>", name,
                                divide_up<index_t>(size / width, threads), width));
  }
  chosen.config = fmt::format("  static constexpr int threads = {}, shared_bytes = {};\n{}",
                              threads, result.shape.shared_bytes, tuple_member("piece", types));
  generate_kernel(result, chosen);
  for (const fusion::row_piece& piece : joined.pieces) add_definitions(result.kernel, piece.work);
  return result;
}

}  // namespace

std::optional<candidate> joined_rows(const request& wanted) {
  constexpr std::size_t max_pieces = 16;
  constexpr int max_share = 32, max_share_bytes = 64;  // of a thread
  constexpr index_t min_tile_rows = 16;  // so that every tile starts with a whole pack
  joined_shape joined{fusion::pieces_of_rows(wanted.work())};
  // The gathers of a mere roll waste nothing, and are faster.
  const auto spares_reads = [&](const fusion::row_piece& piece) {
    return reads_of(piece.work) < reads_of(wanted.work());
  };
  if (std::ranges::none_of(joined.pieces, spares_reads) || joined.pieces.size() > max_pieces)
    return std::nullopt;
  joined.to = wanted.work().stores[0].to;
  int share = std::min(max_share, max_share_bytes / size_of(joined.to.type));
  cost::demand asked = cost::pass_over(0, 0, wanted.target);
  for (const auto& [work, first, length] : joined.pieces) {
    share = std::min(share, int(std::bit_floor(unsigned(most_elements_per_thread(work)))));
    joined.row_length += length;
    cost::demand own = demand_of(work, wanted.memory, wanted.target, wanted.previous);
    add_crossings(own, work, work.row_axis(), 32);
    asked.memory_bytes += own.memory_bytes;
    asked.cached_bytes += own.cached_bytes / 2;  // as measured, with so many loads in flight
    // Each element is also given its place in the tile.
    asked.instructions += own.instructions + 8 * double(work.extents.size()) / own.blocks;
  }
  joined.rows = wanted.work().extents.size() / joined.row_length;
  joined.tile_size = share * joined_shape::threads;
  if (joined.tile_rows() < min_tile_rows ||
      wanted.memory.alignment_of(joined.to) < fusion::max_alignment ||
      joined.arguments().bytes() > argument_block::max_bytes)
    return std::nullopt;
  // What several pieces read comes from memory once.
  asked.memory_bytes = std::min(asked.memory_bytes, wanted.demand().memory_bytes);
  return candidate{time_for(asked, wanted.target),
                   [joined](emitter& out) { out.add(joined_rows_command(out.memory, joined)); }};
}

}  // namespace gx::detail::ops
