// The members that tensors, views and formulas have in common.
#pragma once

#include <gx/detail/host_range.hpp>
#include <gx/detail/node.hpp>

namespace gx::detail {

template <class T>
concept subscript_argument = any_subscript<T> || expression<T>;

template <class T>
inline constexpr bool removes_axis = single_index<T> || (expression<T> && rank_of<T> == 0);

template <subscript_argument T>
subscript read_subscript(const T& given) {
  if constexpr (any_subscript<T>) {
    return to_subscript(given);
  } else if constexpr (of_integers<T> && T::rank == 0) {
    return to_subscript(given.item());
  } else {
    constexpr bool is_mask = element_dtype<T>() == dtype::boolean;
    static_assert(!is_mask,
                  "a mask is no subscript: write extract(mask, x), or x = where(mask, value, x)");
    static_assert(is_mask, "only one integer is a subscript: write take(x, indices, gx::axis(0))");
    return {};
  }
}

}  // namespace gx::detail

namespace gx::detail::isolated {

/// Slices of tensors and views are views. Slices of formulas are formulas.
template <class Derived, class T, int Rank>
class expression_interface : public expression_marker, public access::lookup_anchor {
  static_assert(element<T>,
                "the element type must be bool, an integer of <cstdint> from int8_t to uint64_t, "
                "float, double, a std::complex of those two, or one of gx's small floats");
  static_assert(Rank >= 0 && Rank <= max_rank, "gx supports ranks from 0 to 8");

 public:
  using value_type = T;
  static constexpr int rank = Rank;

  index_t size() const { return own_shape().size(); }
  index_t extent(index_t axis) const { return own_shape()[axis_number("extent", axis, Rank)]; }
  std::array<index_t, Rank> shape() const {
    std::array<index_t, Rank> lengths{};
    for (int axis = 0; axis < Rank; ++axis) lengths[std::size_t(axis)] = own_shape()[axis];
    return lengths;
  }
  /// The extents of the last two axes. A vector counts as one column.
  index_t rows() const requires(Rank >= 1) { return own_shape()[Rank == 1 ? 0 : Rank - 2]; }
  index_t cols() const requires(Rank >= 1) { return Rank == 1 ? 1 : own_shape()[Rank - 1]; }

  /// Axes without a subscript are kept whole. A subscript that is a formula of one integer, such
  /// as `argmax(x)`, is read on the host, which waits for the device.
  template <subscript_argument... Subscripts>
  auto operator()(const Subscripts&... subscripts) const {
    static_assert(sizeof...(Subscripts) <= Rank, "there are more subscripts than axes");
    std::array<subscript, max_rank> chosen{read_subscript(subscripts)...};
    for (int axis = sizeof...(Subscripts); axis < Rank; ++axis)
      chosen[std::size_t(axis)] = to_subscript(all);
    return detail::mapped<Rank - (0 + ... + int(removes_axis<Subscripts>))>(
        self(), slice_map(own_shape(), chosen));
  }
  auto row(index_t index) const requires(Rank == 2) { return (*this)(index, all); }
  auto col(index_t index) const requires(Rank == 2) { return (*this)(all, index); }
  auto row(from_end place) const requires(Rank == 2) { return (*this)(place, all); }
  auto col(from_end place) const requires(Rank == 2) { return (*this)(all, place); }
  auto block(index_t row, index_t col, index_t rows, index_t cols) const requires(Rank == 2) {
    return detail::mapped<2>(self(), block_map(own_shape(), row, col, rows, cols));
  }
  /// Of the last two axes. A positive offset lies above the main diagonal.
  auto diagonal(index_t offset = 0) const requires(Rank >= 2) {
    return detail::mapped<Rank - 1>(self(), diagonal_map(own_shape(), offset));
  }
  /// Swaps the last two axes, and never conjugates.
  auto t() const { return detail::mapped<Rank>(self(), transpose_map(own_shape())); }

  /// These wait for the device. Elements arrive in row-major order, whatever the layout.
  std::vector<T> to_host() const {
    std::vector<T> host(static_cast<std::size_t>(size()));
    copy_to(host);
    return host;
  }
  void copy_to(host_range auto&& host) const {
    // As in an assignment, a formula of small floats is rounded only to the type that receives it.
    using wanted = host_element_t<decltype(host)>;
    using sent =
        std::conditional_t<in_memory<Derived> || std::is_same_v<wanted, T>, T, compute_t<T>>;
    detail::write_range<sent>(detail::materialized<sent>(self()), host);
  }
  T item() const { return only_element<T>(); }
  operator compute_t<T>() const requires(Rank == 0) {
    return only_element<std::conditional_t<in_memory<Derived>, T, compute_t<T>>>();
  }

  // Mistakes, each with its remedy.
  template <class Subscript>
  compute_t<T>& operator[](const Subscript& /*subscript*/) const {
    static_assert(never<Subscript>, "subscripts go in parentheses: write x(0), or A(i, j)");
    __builtin_unreachable();
  }
  template <std::same_as<bool> Condition>
  requires(Rank > 0) explicit operator Condition() const {
    static_assert(never<Condition>,
                  "a condition needs one value: write all_of(A == B), any_of(e) or allclose(A, B)");
    return false;
  }

  friend std::ostream& operator<<(std::ostream& stream, const Derived& printed) {
    if constexpr (in_memory<Derived>) {
      detail::print(stream, access::window_of(printed));
    } else {
      detail::print(stream, {formula_of(detail::to_node(printed)), dtype_of<T>},
                    access::shape_of(printed));
    }
    return stream;
  }

 private:
  template <class Sent>
  Sent only_element() const {
    Sent value{};
    copy_to_host(detail::materialized<Sent>(self()), &value, 1);
    return value;
  }
  const Derived& self() const { return static_cast<const Derived&>(*this); }
  const detail::shape& own_shape() const { return access::shape_of(self()); }
};

}  // namespace gx::detail::isolated
