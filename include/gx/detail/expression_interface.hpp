// The members that tensors, views and formulas have in common.
#pragma once

#include <gx/detail/host_range.hpp>
#include <gx/detail/node.hpp>

namespace gx::detail::isolated {

/// Slices of tensors and views are views. Slices of formulas are formulas.
template <class Derived, class T, int Rank>
class expression_interface : public expression_marker, public access::lookup_anchor {
  static_assert(element<T>,
                "the element type must be bool, int8_t, uint8_t, int32_t, int64_t, float, double, "
                "a std::complex of those two, or one of gx's small floats");
  static_assert(Rank >= 0 && Rank <= max_rank, "gx supports ranks from 0 to 6");

 public:
  using value_type = T;
  static constexpr int rank = Rank;

  index_t size() const { return own_shape().size(); }
  index_t extent(index_t axis) const {
    check_axis("extent", axis, Rank);
    return own_shape()[static_cast<int>(axis)];
  }
  /// The extents of the last two axes. A vector counts as one column.
  index_t rows() const requires(Rank >= 1) { return own_shape()[Rank == 1 ? 0 : Rank - 2]; }
  index_t cols() const requires(Rank >= 1) { return Rank == 1 ? 1 : own_shape()[Rank - 1]; }

  template <any_subscript... Subscripts>
  auto operator()(Subscripts... subscripts) const {
    static_assert(sizeof...(Subscripts) == Rank,
                  "give one subscript for each axis; gx::all keeps a whole axis");
    const std::array<subscript, Rank> chosen{to_subscript(subscripts)...};
    return detail::mapped<(0 + ... + !single_index<Subscripts>)>(self(),
                                                                 slice_map(own_shape(), chosen));
  }
  auto row(index_t index) const requires(Rank == 2) { return (*this)(index, all); }
  auto col(index_t index) const requires(Rank == 2) { return (*this)(all, index); }
  auto block(index_t row, index_t col, index_t rows, index_t cols) const requires(Rank == 2) {
    return detail::mapped<2>(self(), block_map(own_shape(), row, col, rows, cols));
  }
  /// A positive offset lies above the main diagonal.
  auto diagonal(index_t offset = 0) const requires(Rank == 2) {
    return detail::mapped<1>(self(), diagonal_map(own_shape(), offset));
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
  const shape& own_shape() const { return access::shape_of(self()); }
};

}  // namespace gx::detail::isolated
