#include "ops/family.hpp"

#include <algorithm>
#include <numeric>

#include "fusion/parts/pieces.hpp"
#include "fusion/plan/demand.hpp"
#include "ops/families.hpp"
#include "ops/map/map.hpp"

namespace gx::detail::ops {
namespace {

// Pieces whose rows end within a sector each write a part of it. Once the cache has let go of such
// a sector, the next part costs as much as hundreds of bytes.
cost::estimate time_for_shared_sectors(const fusion::step& piece, const request& whole) {
  constexpr double bytes_for_a_row = 350;
  const fusion::access& written = piece.stores[0].to;
  const index_t size = size_of(written.type);
  // The piece writes runs of so many elements, which start so far apart.
  index_t run = 1, pitch = 0;
  per_axis strides = written.strides;
  for (index_t* next = nullptr; (next = std::ranges::find(strides, run)) != strides.end();
       *next = 0)
    run *= piece.extents[int(next - strides.begin())];
  for (const index_t stride : strides) pitch = std::gcd(pitch, stride);
  const bool has_whole_sectors = (run | pitch | written.offset) * size % cost::sector_bytes == 0;
  if (piece.stores[0].is_reduced || has_whole_sectors ||
      2 * whole.work().extents.size() * size <= whole.target.cache_bytes)
    return {};
  const index_t rows =
      piece.extents.size() / std::max(run, cost::sector_bytes / size / std::max(pitch, run));
  const double time = double(rows) * bytes_for_a_row / whole.target.rate.memory_bytes;
  return {time, cost::bound::memory, time};
}

void add_pieces(candidates& found, const request& wanted) {
  const std::vector<fusion::step> pieces = fusion::pieces_of(wanted.work());
  if (pieces.empty()) return;
  cost::estimate time, for_sectors;
  for (const fusion::step& piece : pieces) {
    time += wanted.time_of(piece);
    for_sectors += time_for_shared_sectors(piece, wanted);
  }
  found.push_back({time + for_sectors, [pieces](emitter& out) {
                     for (const fusion::step& piece : pieces) out.lower(piece, "a piece; ");
                   }});
  if (4 * for_sectors < time) return;  // The pieces share few sectors.
  if (std::optional<candidate> joined = joined_rows(wanted)) found.push_back(std::move(*joined));
}

}  // namespace

cost::demand request::demand() const { return demand_of(work(), memory, target, previous); }

cost::estimate request::time_of(const fusion::step& other) const {
  return ops::time_of(other, memory, target, nullptr);
}

fusion::access emitter::cleared_counters(index_t count) {
  const shape extents{1, {count}};
  const fusion::access counters{
      memory.add_temporary(dtype::int32, packed_layout(extents)), dtype::int32, 0, {1}};
  lower(fusion::clearing_step(extents, counters), "clears the counters; ");
  return counters;
}

candidate in_steps(const request& wanted, const fusion::buffer_table& memory,
                   std::span<const fusion::step> steps, std::function<void(emitter&)> emit) {
  candidate all{.emit = std::move(emit)};
  for (const fusion::step& each : steps) all.time += time_of(each, memory, wanted.target, nullptr);
  for (const fusion::buffer& added :
       std::span(memory.buffers).subspan(wanted.memory.buffers.size()))
    all.workspace_bytes += added.bytes;
  return all;
}

candidates candidates_for(const request& wanted) {
  candidates found =
      wanted.work().kind.visit([&](const auto& kind) { return offer(kind, wanted); });
  add_pieces(found, wanted);
  std::stable_sort(found.begin(), found.end(),
                   [](const candidate& a, const candidate& b) { return a.time < b.time; });
  return found;
}

cost::estimate time_of(const fusion::step& work, const fusion::buffer_table& memory,
                       const cost::machine& target, const fusion::step* previous) {
  return candidates_for({memory, target, {&work, 1}, previous}).front().time;
}

}  // namespace gx::detail::ops
