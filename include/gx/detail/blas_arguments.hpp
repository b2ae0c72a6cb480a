// How the typed BLAS functions hand their arguments to the compiled library.
#pragma once

#include <gx/elementwise.hpp>
#include <gx/tensor.hpp>

namespace gx::detail::blas {

// Refers to any expression for the length of a call.
struct input {
  formula source;
  dtype type;
  shape extents;
};

template <class Node>
input refer_to(const Node& source) {
  return {formula_of(source), element_dtype<Node>(), source.extents()};
}

// An alpha or a beta.
struct coefficient {
  host_value value;  // Its type counts for one on the device too.
  bool is_zero = false;
  window on_device;  // if it has an owner

  bool is_on_device() const { return on_device.owner != nullptr; }
};

template <class Scalar>
concept scalar_argument = host_scalar<Scalar> ||(expression<Scalar>&& rank_of<Scalar> == 0);

template <class T, scalar_argument Scalar>
coefficient coefficient_of(const Scalar& source) {
  check_conversion<T, Scalar>();
  if constexpr (host_scalar<Scalar>) {
    const T converted = convert_scalar<T>(source);
    return {make_host_value(dtype_of<T>, &converted), converted == T(0), {}};
  } else if constexpr (std::is_same_v<value_t<Scalar>, T>) {
    return {{.type = dtype_of<T>}, false, materialized(source)};
  } else {
    return coefficient_of<T>(cast<T>(source));
  }
}

template <class E, int Rank>
concept of_rank = expression<E> && rank_of<E>
== Rank;

template <class E, int Rank>
concept writable = in_memory<E> && rank_of<E>
== Rank && !std::is_const_v<std::remove_pointer_t<decltype(std::declval<E&>().data())>>;

}  // namespace gx::detail::blas
