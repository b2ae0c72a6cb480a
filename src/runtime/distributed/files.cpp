#include "runtime/distributed/files.hpp"

#include <gx/core/error.hpp>
#include <gx/distribution.hpp>

#include <numeric>

#include "core/process/atomic_file.hpp"
#include "runtime/capture/capture.hpp"
#include "runtime/capture/statement_queue.hpp"
#include "runtime/distributed/split_storage.hpp"
#include "runtime/recording/term.hpp"

namespace gx::detail {
namespace {

// A packed tensor's elements on this rank, and the place of the first.
std::pair<window, index_t> own_run(window packed) {
  packed.where = {{1, {packed.where.extents.size()}}, {1}, packed.where.offset};
  return {own_part(packed), own_range(packed).begin};
}

window copy_by_rows(const window& source) {
  window copy = allocate_spread(placement_beside(source), source.type, source.where.extents);
  terms::write(copy, source);
  return copy;
}

}  // namespace

bool would_be_split(dtype type, const shape& extents) {
  return partition_for(placement_for(nullptr).group, type, extents).has_value();
}

window read_by_parts(dtype type, const shape& extents, bool is_reversed, const part_reader& read) {
  std::vector<index_t> order(extents.rank);
  std::iota(order.begin(), order.end(), 0);
  if (is_reversed) std::ranges::reverse(order);
  const window stored = allocate(type, permute_map(extents, order).extents, row_major);
  stored.owner->group->on_every_rank<io_error>([&] {
    const auto [own, first] = own_run(stored);
    const index_t count = own.where.extents.size();
    // In pieces, so that the host needs little memory beside the tensor's.
    constexpr index_t max_elements = 1 << 20;
    for (index_t done = 0; done < count; done += max_elements) {
      window piece = own;
      piece.where.extents[0] = std::min(max_elements, count - done);
      piece.where.offset += done;
      copy_from_host(piece, read(first + done, piece.where.extents[0]).data(),
                     piece.where.extents[0]);
    }
  });
  return is_reversed ? copy_by_rows(stored.mapped(permute_map(stored.where.extents, order)))
                     : stored;
}

void replace_file_by_parts(const std::filesystem::path& path, std::string_view header,
                           const window& source) {
  captured_work::refuse("saving a tensor", "do that after the capture");
  const rank_group& group = *source.owner->group;
  window packed = source;
  if (!is_packed(source.where)) {
    packed = allocate_spread(placement_beside(source), source.type, source.where.extents, row_major,
                             {spread_kind::split});
    terms::write(packed, source);
  }
  statement_queue::flush();
  std::optional<partial_file> file;
  group.on_every_rank<io_error>([&] {
    if (group.rank() == 0) file.emplace(path).write(0, header);
  });
  const std::string name = group.from_every_rank(file ? file->name() : "")[0];
  group.on_every_rank<io_error>([&] {
    if (!file) file.emplace(partial_file::another_writer{name});
    const auto [own, first] = own_run(packed);
    std::string bytes(own.size_in_bytes(), '\0');
    copy_to_host(own, bytes.data(), std::size_t(own.where.extents.size()));
    file->write(header.size() + std::size_t(first) * size_of(source.type), bytes);
    file->close(true);
  });
  group.on_every_rank<io_error>([&] {
    if (group.rank() == 0) file->publish();
  });
}

}  // namespace gx::detail
