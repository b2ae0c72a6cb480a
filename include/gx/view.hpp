// Strided windows onto the elements of a tensor, or onto the caller's memory.
#pragma once

#include <gx/context.hpp>
#include <gx/detail/expression_interface.hpp>

namespace gx {

/// Shares ownership of its storage. Like a pointer, a const view still writes: `view<const T>`
/// does not.
template <class T, int Rank>
class view : public detail::expression_interface<view<T, Rank>, std::remove_const_t<T>, Rank> {
  using element = std::remove_const_t<T>;
  static constexpr bool writable = !std::is_const_v<T>;

 public:
  view(const view&) = default;
  view(view&&) noexcept = default;
  ~view() = default;

  /// From a tensor, or from a view that may write to one that may not.
  template <detail::in_memory E>
  requires(detail::rank_of<E> == Rank && !std::is_same_v<std::remove_cvref_t<E>, view> &&
           std::is_convertible_v<decltype(std::declval<E&>().data()), T*>)
      view(E&& source)  // NOLINT(bugprone-forwarding-reference-overload): excluded above
      : window_(detail::access::window_of(source)) {}

  /// `v = w` could mean rebinding or writing, and std::swap would lose data: write `v.assign(w)`.
  view& operator=(const view&) & = delete;
  view& operator=(view&&) & = delete;

  /// These write the elements, broadcasting the right side.
  view& operator=(const view& source) && { return assign(source); }
  template <detail::expression_or_scalar E>
  view& operator=(const E& source) && {
    return assign(source);
  }
  template <detail::expression_or_scalar E>
  view& operator=(const E& source) & {
    static_assert(!detail::is_view<E>,
                  "to copy one view's elements into another, write v.assign(w)");
    return assign(source);
  }

  template <detail::expression_or_scalar E>
  view& assign(const E& source) {
    std::as_const(*this).assign(source);
    return *this;
  }
  template <detail::expression_or_scalar E>
  const view& assign(const E& source) const {
    static_assert(writable, "cannot write through a view of const elements");
    detail::check_conversion<element, E>();
    if constexpr (expression<E>) {
      detail::assign(window_, detail::formula_of(detail::to_node(source)));
    } else {
      detail::assign(window_, detail::formula_of(detail::scalar_node<element>(source)));
    }
    return *this;
  }
  void fill(const element& value) const { assign(value); }
  /// From a sized range in row-major order. Waits for the device.
  void copy_from(detail::host_range auto&& host) const {
    static_assert(writable, "cannot write through a view of const elements");
    detail::read_range<element>(window_, host);
  }

  /// A copy on another context's device.
  tensor<element, Rank> to(const context& destination) const {
    return detail::access::make<tensor<element, Rank>>(detail::transfer(window_, destination));
  }

  /// The first element, in the device's memory.
  T* data() const { return static_cast<T*>(detail::checked_data(window_)); }
  /// In elements.
  index_t stride(index_t axis) const {
    return window_.where.strides[std::size_t(detail::axis_number("stride", axis, Rank))];
  }

 private:
  friend detail::access;

  view(detail::access /*key*/, detail::window elements) : window_(std::move(elements)) {}
  const detail::shape& extents() const { return window_.where.extents; }

  detail::window window_;
};

/// Where work on a tensor or a view would run now: on its device, and on the current stream if that
/// is the same device's.
template <detail::in_memory E>
context context_of(const E& source) {
  return detail::context_of(detail::access::window_of(source));
}

template <class T>
using vector_view = view<T, 1>;
template <class T>
using matrix_view = view<T, 2>;

}  // namespace gx
