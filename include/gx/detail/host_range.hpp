// Moving elements between windows and any sized range in host memory.
#pragma once

#include <gx/detail/concepts.hpp>
#include <gx/detail/window.hpp>

namespace gx::detail {

template <class Range, class T>
concept contiguous_range_of = requires(Range& range) {
  { std::data(range) } -> std::convertible_to<T*>;
};

template <class T, host_range Range>
void read_range(const window& destination, Range& host) {
  const auto count = static_cast<std::size_t>(std::size(host));
  if constexpr (contiguous_range_of<Range, const T>) {
    copy_from_host(destination, std::data(host), count);
  } else {
    check_conversion<T, std::iter_value_t<decltype(std::begin(host))>>();
    const auto staged = std::make_unique<T[]>(count);
    T* next = staged.get();
    for (auto&& value : host) *next++ = static_cast<T>(value);
    copy_from_host(destination, staged.get(), count);
  }
}

template <class T, host_range Range>
void write_range(const window& source, Range& host) {
  const auto count = static_cast<std::size_t>(std::size(host));
  if constexpr (contiguous_range_of<Range, T>) {
    copy_to_host(source, std::data(host), count);
  } else {
    const auto staged = std::make_unique<T[]>(count);
    copy_to_host(source, staged.get(), count);
    const T* next = staged.get();
    for (auto&& value : host) value = *next++;
  }
}

}  // namespace gx::detail
