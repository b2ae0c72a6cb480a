// What the parameters of the BLAS functions accept. Arguments convert to these types on their own,
// so that every routine is compiled once, in the library.
#pragma once

#include <gx/core/structure.hpp>
#include <gx/expr.hpp>
#include <gx/tensor.hpp>

namespace gx {

/// Where the structured matrix of a product or a solve stands.
enum class matrix_side : std::uint8_t { left, right };
inline constexpr matrix_side left = matrix_side::left;
inline constexpr matrix_side right = matrix_side::right;

/// What is done to a matrix that is given by a pointer, or in banded or packed form.
enum class op : std::uint8_t { none, transpose, conjugate_transpose };

namespace detail {
namespace isolated {

// Any expression, with its type and rank as run-time values.
struct blas_argument {
  window elements;  // for a formula, only the type and the extents
  std::shared_ptr<const recording> formula;
  bool is_conjugated = false;

  explicit blas_argument(window source) : elements(std::move(source)) {}

  template <expression E>
  explicit blas_argument(const E& source) {
    if constexpr (in_memory<E>) {
      elements = access::window_of(source);
    } else {
      elements.type = element_dtype<E>();
      elements.where.extents = access::shape_of(source);
      formula = share(formula_of(to_node(source)));
    }
  }
};

}  // namespace isolated

template <class Range>
using member_t = std::remove_reference_t<decltype(*std::begin(std::declval<Range&>()))>;

namespace isolated {

// A tensor, a view or a formula of that rank.
template <int Rank>
struct input {
  template <expression E>
  requires(E::rank == Rank) input(const E& source) : value(source) {}
  explicit input(blas_argument source) : value(std::move(source)) {}

  blas_argument value;
};

// A tensor or a view that can be written. It may be a temporary view.
template <int Rank>
struct output {
  template <writable E>
  requires(rank_of<E> == Rank) output(E&& array)  // NOLINT(bugprone-forwarding-reference-overload)
      : value(access::window_of(array)) {}
  explicit output(window array) : value(std::move(array)) {}

  window value;
};

// A number on the host, or an expression of rank 0, for which nothing waits.
struct coefficient {
  template <host_scalar Scalar>
  coefficient(const Scalar& number) {
    using T = type_of<element_dtype<Scalar>()>;
    const T converted = static_cast<T>(number);
    on_host = make_host_value(dtype_of<T>, &converted);
  }
  template <expression E>
  requires(E::rank == 0) coefficient(const E& source) : on_device(source) {}

  host_value on_host;
  std::optional<blas_argument> on_device;
};

// A host range of matrices or of views of them.
template <bool Writable>
struct matrix_list {
  template <class Range>
  requires(in_memory<member_t<Range>>&& rank_of<member_t<Range>> == 2 &&
           (!Writable || writable<member_t<Range>>))
      matrix_list(Range&& range) {  // NOLINT(bugprone-forwarding-reference-overload)
    for (auto&& member : range) values.push_back(access::window_of(member));
  }

  std::vector<window> values;
};

// A pointer to elements that the current context's device can reach.
struct const_pointer {
  template <element T>
  const_pointer(const T* first) : address(first), type(dtype_of<T>) {}

  const void* address;
  dtype type;
};

struct pointer : const_pointer {
  template <element T>
  pointer(T* first) : const_pointer(first) {}
};

}  // namespace isolated

// The routines' definitions use this namespace.
namespace blas {
using detail::coefficient, detail::input, detail::output, detail::matrix_list, detail::pointer,
    detail::const_pointer;
}  // namespace blas

}  // namespace detail
}  // namespace gx
