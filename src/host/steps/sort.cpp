// A stable radix sort from the highest digit, so that all passes but the first stay in the cache.
#include <omp.h>

#include <algorithm>
#include <bit>
#include <memory>
#include <numeric>
#include <variant>

#include "core/process/team.hpp"
#include "host/steps/lines.hpp"

namespace gx::detail::host {
namespace {

// Unsigned, and in the order of math::sorts_before.
template <class T>
auto radix_key(T value, bool descends) {
  using key = std::conditional_t<sizeof(T) == 8, std::uint64_t, std::uint32_t>;
  constexpr key sign = key{1} << (8 * sizeof(key) - 1);
  const key turned = descends ? ~key{0} : 0;
  if constexpr (std::is_floating_point_v<T>) {
    const auto bits = std::bit_cast<key>(value + T(0));  // which has one zero
    return value != value ? ~key{0} : bits ^ (key(0 - bits / sign) | sign) ^ turned;
  } else {
    return key(key(value) ^ (std::is_signed_v<T> ? sign : 0) ^ turned);
  }
}

template <class Entry, class KeyOf>
struct radix_sorter {
  static constexpr std::size_t max_counted = 12;
  static constexpr int max_digit_bits = 11;
  KeyOf key_of;

  // Each entry goes after as many as precede it. Counting those takes no branch.
  void place_by_counting(std::span<const Entry> from, Entry* to) const {
    std::array<decltype(key_of(from[0])), max_counted> keys;
    std::ranges::transform(from, keys.begin(), key_of);
    std::array<std::uint8_t, max_counted> places{};
    for (std::size_t i = 1; i < from.size(); ++i) {
      std::uint8_t before = 0;
      for (std::size_t j = 0; j < i; ++j) {
        const auto overtakes = std::uint8_t(keys[i] < keys[j]);
        places[j] += overtakes;
        before += 1 - overtakes;
      }
      places[i] = before;
    }
    for (std::size_t i = 0; i < from.size(); ++i) to[places[i]] = from[i];
  }

  // The result goes to `sorted`, which is where either the entries or as many spare ones are.
  void sort(std::span<Entry> entries, Entry* spare, Entry* sorted, int threads = 1) const {
    const auto finish_from = [&](const Entry* done) {
      if (done != sorted) std::copy_n(done, entries.size(), sorted);
    };
    if (entries.size() <= max_counted) {
      place_by_counting(entries, spare);
      return finish_from(spare);
    }
    auto least = key_of(entries[0]), most = least;
    for (const Entry& each : entries) {
      least = std::min(least, key_of(each));
      most = std::max(most, key_of(each));
    }
    if (least == most) return finish_from(entries.data());
    const int bits = std::min(int(std::bit_width(entries.size())) - 1, max_digit_bits);
    const int shift = std::max(int(std::bit_width(most - least)) - bits, 0);
    const auto digit_of = [=, *this](const Entry& each) { return (key_of(each) - least) >> shift; };
    const auto digits = std::size_t((most - least) >> shift) + 1;
    std::array<std::size_t, 1 << max_digit_bits> ends;
    std::fill_n(ends.begin(), digits, 0);
    for (const Entry& each : entries) ++ends[digit_of(each)];
    std::exclusive_scan(ends.begin(), ends.begin() + digits, ends.begin(), std::size_t{0});
    for (const Entry& each : entries) spare[ends[digit_of(each)]++] = each;
    if (shift == 0) return finish_from(spare);

    const auto sort_bucket = [&](std::size_t digit) {
      const std::size_t first = digit == 0 ? 0 : ends[digit - 1], count = ends[digit] - first;
      if (count > 0) sort({spare + first, count}, &entries[first], sorted + first);
    };
    if (threads > 1) return run_in_team(threads, digits, sort_bucket);
    for (std::size_t digit = 0; digit < digits; ++digit) sort_bucket(digit);
  }
};

template <class T, bool HasIndex>
struct sort_entry {
  T value;
  [[no_unique_address]] std::conditional_t<HasIndex, index_t, std::monostate> index;
};

template <class T, bool HasIndex>
void sort_lines(bool descends, const fusion::step& work, const bindings& bound) {
  using entry = sort_entry<T, HasIndex>;
  const auto key_of = [descends](const entry& each) {
    return radix_key<type_of<compute_type(dtype_of<T>)>>(each.value, descends);
  };
  const index_t lines = work.batches() * work.rows(), length = work.columns();
  const int threads = work.extents.size() < (1 << 14) ? 1 : omp_get_max_threads();
  const index_t shares = lines < threads ? 1 : threads;  // Or the threads share each line.
  const auto sort_share = [&](index_t share) {
    const auto room = std::make_unique_for_overwrite<entry[]>(2 * length);
    const std::span entries(room.get(), length);
    for (index_t line = lines * share / shares; line < lines * (share + 1) / shares; ++line) {
      const region where{line / work.rows(), line % work.rows()};
      const strided_matrix values = locate(work, work.stores.front().to, where, bound.buffers);
      const strided_matrix indices = locate(work, work.stores.back().to, where, bound.buffers);
      const auto for_each_field = [&](auto move) {
        for (index_t i = 0; i < length; ++i) {
          move(entries[i].value, *reinterpret_cast<T*>(values.from(0, i).data));
          if constexpr (HasIndex)
            move(entries[i].index, *reinterpret_cast<index_t*>(indices.from(0, i).data));
        }
      };
      for_each_field([](auto& field, const auto& element) { field = element; });
      radix_sorter<entry, decltype(key_of)>{key_of}.sort(entries, &room[length], room.get(),
                                                         threads / int(shares));
      for_each_field([](const auto& field, auto& element) { element = field; });
    }
  };
  shares == 1 ? sort_share(0) : run_in_team(shares, shares, sort_share);
}

}  // namespace

void transform_lines(const ir::sort& kind, const fusion::step& work, const bindings& bound) {
  visit_dtype(work.stores[0].to.type, [&]<class T>(std::type_identity<T>) {
    if constexpr (!is_complex(dtype_of<T>))
      (work.stores.size() > 1 ? sort_lines<T, true> : sort_lines<T, false>)(kind.descends, work,
                                                                            bound);
  });
}

}  // namespace gx::detail::host
