#include "ops/codegen/packs.hpp"

#include <algorithm>
#include <numeric>

#include "fusion/plan/demand.hpp"

namespace gx::detail::ops {

int widest_pack(const fusion::step& work) {
  int largest = 1;
  fusion::for_each_access(work, [&](const fusion::access& elements) {
    const bool varies = elements.strides[work.column_axis()] != 0;
    if (varies && elements.touches_memory()) largest = std::max(largest, size_of(elements.type));
  });
  // A thread's fetches are single elements, which its neighbours' should continue.
  return std::min(fusion::max_alignment / largest, work.is_indexed() ? 4 : 16);
}

bool is_packable(const fusion::buffer_table& memory, const fusion::access& elements, int axis,
                 int width) {
  if (!elements.touches_memory() || elements.strides[axis] != 1) return false;
  index_t alignment = memory.alignment_of(elements);
  for (int other = 0; other < max_rank; ++other) {
    if (other != axis)
      alignment = std::gcd(alignment, elements.strides[other] * size_of(elements.type));
  }
  return alignment >= std::min(width * size_of(elements.type), fusion::max_alignment);
}

// Single elements of four bytes keep up with the memory, and smaller ones overload the nearest
// cache. A short operand has too many of its packs at its ends.
bool gains_by_shifting(const fusion::step& work, const fusion::access& load, int width) {
  constexpr index_t min_elements = 1 << 20;
  constexpr double min_bytes = 2048;
  return load.touches_memory() && size_of(load.type) <= 2 && !work.mask &&
         width * size_of(load.type) == fusion::max_alignment &&
         work.extents.size() >= min_elements && bytes_of(load, work.extents) >= min_bytes &&
         std::ranges::min(load.strides) >= 0;
}

std::optional<int> relative_phase(const fusion::buffer_table& memory, const fusion::step& work,
                                  const fusion::access& lead, const fusion::access& other,
                                  int width) {
  for (const fusion::access* elements : {&lead, &other}) {
    if (!elements->touches_memory() || elements->strides[work.column_axis()] != 1 ||
        memory.phase_of(*elements) % size_of(elements->type) != 0 ||
        *std::min_element(elements->strides.begin(), elements->strides.end()) < 0)
      return std::nullopt;
  }
  for (int axis = 0; axis < work.column_axis(); ++axis) {
    if ((lead.strides[axis] - other.strides[axis]) % width != 0) return std::nullopt;
  }
  return (memory.phase_of(other) / size_of(other.type) -
          memory.phase_of(lead) / size_of(lead.type)) &
         (width - 1);
}

std::optional<pack_widths> skewed_packs(const fusion::buffer_table& memory,
                                        const fusion::step& work, int width) {
  // Smaller steps are not worth a kernel of their own.
  constexpr index_t min_elements = 1 << 16;
  constexpr index_t min_packs = 6;
  if (work.mask || work.extents.size() < min_elements || work.columns() < min_packs * width)
    return std::nullopt;
  std::vector<fusion::access> aligned;
  for (const fusion::store& result : work.stores) {
    if (!result.is_reduced) aligned.push_back(result.to);
  }
  if (aligned.empty() && !work.loads.empty()) {
    const auto bytes = [&](const fusion::access& load) {
      return load.touches_memory() ? bytes_of(load, work.extents) : 0;
    };
    aligned.push_back(
        *std::max_element(work.loads.begin(), work.loads.end(),
                          [&](const auto& a, const auto& b) { return bytes(a) < bytes(b); }));
  }
  const auto agrees = [&](const fusion::access& each) {
    return relative_phase(memory, work, aligned[0], each, width) == 0;
  };
  if (aligned.empty() || !std::all_of(aligned.begin(), aligned.end(), agrees)) return std::nullopt;
  return pack_widths{1, width, aligned[0], true};
}

}  // namespace gx::detail::ops
