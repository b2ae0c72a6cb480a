#include <gx/core/scalar_functions.hpp>

#include <omp.h>

#include <algorithm>
#include <bit>
#include <numeric>

#include "host/steps/lines.hpp"

namespace gx::detail::host {
namespace {

// Unsigned, and in the order of sorts_before.
template <class T>
auto radix_key(T value, bool descends) {
  using key = std::conditional_t<sizeof(T) == 8, std::uint64_t, std::uint32_t>;
  constexpr key sign = key{1} << (8 * sizeof(key) - 1);
  const key turned = descends ? ~key{0} : 0;
  if constexpr (std::is_floating_point_v<T>) {
    const auto bits = std::bit_cast<key>(value + T(0));  // which has one zero
    return value != value ? ~key{0} : bits ^ (bits >= sign ? ~key{0} : sign) ^ turned;
  } else {
    return key(key(value) ^ (std::is_signed_v<T> ? sign : 0) ^ turned);
  }
}

// From the lowest digit, and only over the bits in which the keys differ.
template <class Entry>
void radix_sort(std::span<Entry>& entries, std::span<Entry> spare, auto key_of) {
  constexpr int digit_bits = 11, digits = 1 << digit_bits;
  std::uint64_t differing = 0;
  for (const Entry& each : entries) differing |= key_of(each) ^ key_of(entries[0]);
  while (differing != 0) {
    const int shift = std::countr_zero(differing);
    const auto digit = [&](const Entry& each) { return key_of(each) >> shift & (digits - 1); };
    std::array<index_t, digits> places{};
    for (const Entry& each : entries) ++places[digit(each)];
    std::exclusive_scan(places.begin(), places.end(), places.begin(), index_t{0});
    for (const Entry& each : entries) spare[places[digit(each)]++] = each;
    std::swap(entries, spare);
    differing &= ~(std::uint64_t{digits - 1} << shift);
  }
}

template <class T>
void sort_lines(bool descends, const fusion::step& work, const bindings& bound) {
  using compared = type_of<compute_type(dtype_of<T>)>;
  using entry = std::pair<T, index_t>;
  const index_t lines = work.batches() * work.rows();
  const int threads =
      work.extents.size() < (1 << 14) ? 1 : int(std::min<index_t>(lines, omp_get_max_threads()));
  constexpr index_t min_length_for_radix = 512;
  const bool by_radix = work.columns() >= min_length_for_radix;
  // Made out here, because an exception must not leave a parallel region.
  std::vector<std::vector<entry>> spaces(threads);
  for (std::vector<entry>& space : spaces) space.resize((by_radix ? 2 : 1) * work.columns());
#pragma omp parallel for num_threads(threads)
  for (index_t line = 0; line < lines; ++line) {
    const region where{line / work.rows(), line % work.rows()};
    const strided_matrix keys = locate(work, work.stores.front().to, where, bound.buffers);
    const strided_matrix indices = locate(work, work.stores.back().to, where, bound.buffers);
    const auto key = [&](index_t i) -> T& { return *reinterpret_cast<T*>(keys.from(0, i).data); };
    const auto index = [&](index_t i) -> index_t& {
      return *reinterpret_cast<index_t*>(indices.from(0, i).data);
    };
    const bool has_indices = work.stores.size() > 1;
    const std::span<entry> space = spaces[omp_get_thread_num()];
    std::span<entry> entries = space.first(work.columns());
    for (index_t i = 0; i < work.columns(); ++i) entries[i] = {key(i), has_indices ? index(i) : 0};
    if (by_radix) {
      radix_sort(entries, space.last(work.columns()), [descends](const entry& each) {
        return radix_key<compared>(each.first, descends);
      });
    } else {
      std::stable_sort(entries.begin(), entries.end(), [&](const entry& a, const entry& b) {
        return math::sorts_before<compared>(a.first, b.first, descends);
      });
    }
    for (index_t i = 0; i < work.columns(); ++i) {
      key(i) = entries[i].first;
      if (has_indices) index(i) = entries[i].second;
    }
  }
}

}  // namespace

void transform_lines(const ir::sort& kind, const fusion::step& work, const bindings& bound) {
  visit_dtype(work.stores[0].to.type, [&]<class T>(std::type_identity<T>) {
    if constexpr (!is_complex(dtype_of<T>)) sort_lines<T>(kind.descends, work, bound);
  });
}

}  // namespace gx::detail::host
