// Moving elements between windows and any sized range in host memory.
#pragma once

#include <gx/detail/conversion.hpp>
#include <gx/detail/window.hpp>

namespace gx::detail {

template <class Range, class T>
concept contiguous_range_of = requires(Range& range) {
  { std::data(range) } -> std::convertible_to<T*>;
};

template <class Range>
using host_element_t = std::iter_value_t<decltype(std::begin(std::declval<Range&>()))>;

// In row-major order. The window's elements have type T.
template <class T>
std::vector<T> download(const window& source) {
  std::vector<T> values(static_cast<std::size_t>(source.where.extents.size()));
  copy_to_host(source, values.data(), values.size());
  return values;
}

template <class T, host_range Range>
void read_range(const window& destination, Range& host) {
  const auto count = static_cast<std::size_t>(std::size(host));
  if constexpr (contiguous_range_of<Range, const T>) {
    copy_from_host(destination, std::data(host), count);
  } else {
    check_conversion<T, host_element_t<Range>>();
    const auto staged = std::make_unique<T[]>(count);
    T* next = staged.get();
    for (auto&& value : host) *next++ = convert_scalar<T, host_element_t<Range>>(value);
    copy_from_host(destination, staged.get(), count);
  }
}

template <class T, host_range Range>
void write_range(const window& source, Range& host) {
  const auto count = static_cast<std::size_t>(std::size(host));
  if constexpr (contiguous_range_of<Range, T>) {
    copy_to_host(source, std::data(host), count);
  } else {
    using wanted = host_element_t<Range>;
    check_conversion<wanted, T>();
    const auto staged = std::make_unique<T[]>(count);
    copy_to_host(source, staged.get(), count);
    // A value that does not fit must leave the range as it was.
    for (std::size_t i = 0; i < count; ++i) convert_scalar<wanted>(staged[i]);
    const T* next = staged.get();
    for (auto&& value : host) value = convert_scalar<wanted>(*next++);
  }
}

}  // namespace gx::detail
