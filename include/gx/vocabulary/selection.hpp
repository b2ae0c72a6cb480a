// Results whose sizes depend on the data. These run at once, and wait for the device.
#pragma once

#include <gx/vocabulary/order.hpp>

namespace gx {

template <class T>
struct unique_counts_result {
  vector<T> values;
  vector<index_t> counts;
};

template <class T, int Rank>
struct unique_inverse_result {
  vector<T> values;
  /// For each element, its place among the values.
  tensor<index_t, Rank> inverse_indices;
};

template <class T, int Rank>
struct unique_all_result {
  vector<T> values;
  /// Where each value comes first, in row-major order.
  vector<index_t> indices;
  tensor<index_t, Rank> inverse_indices;
  vector<index_t> counts;
};

namespace detail {
namespace vocabulary {

struct unique_parts {
  window values, indices, inverse_indices, counts;
};

window extract(operand mask, operand source);
std::vector<window> nonzero(operand mask);
// The indices of either kind come only with the inverse.
unique_parts unique(operand source, bool wants_inverse, bool wants_counts);

}  // namespace vocabulary

template <expression E>
vocabulary::unique_parts unique_parts_of(const E& source, bool wants_inverse, bool wants_counts) {
  return vocabulary::unique(blas_argument(source), wants_inverse, wants_counts);
}

}  // namespace detail

/// NumPy's `source[mask]`. The mask has the extents of the source's first axes, which become one.
template <expression Mask, expression E>
tensor<typename E::value_type, E::rank - Mask::rank + 1> extract(const Mask& mask,
                                                                 const E& source) {
  return detail::as_tensor{
      detail::vocabulary::extract(detail::blas_argument(mask), detail::blas_argument(source))};
}

/// The indices of the elements that are not zero, in row-major order, as a vector for each axis.
template <expression Mask>
std::array<vector<index_t>, Mask::rank> nonzero(const Mask& mask) {
  static_assert(Mask::rank > 0, "a scalar has no indices");
  const auto found = detail::vocabulary::nonzero(detail::blas_argument(mask));
  std::array<vector<index_t>, Mask::rank> indices;
  for (std::size_t i = 0; i < indices.size(); ++i)
    indices[i] = detail::access::make<vector<index_t>>(found[i]);
  return indices;
}

/// The distinct elements, ascending. Each NaN is distinct, and the two zeros are not.
template <expression E>
vector<typename E::value_type> unique_values(const E& source) {
  return detail::as_tensor{detail::unique_parts_of(source, false, false).values};
}

template <expression E>
unique_counts_result<typename E::value_type> unique_counts(const E& source) {
  using detail::as_tensor;
  const auto found = detail::unique_parts_of(source, false, true);
  return {as_tensor{found.values}, as_tensor{found.counts}};
}

template <expression E>
unique_inverse_result<typename E::value_type, E::rank> unique_inverse(const E& source) {
  using detail::as_tensor;
  const auto found = detail::unique_parts_of(source, true, false);
  return {as_tensor{found.values}, as_tensor{found.inverse_indices}};
}

template <expression E>
unique_all_result<typename E::value_type, E::rank> unique_all(const E& source) {
  using detail::as_tensor;
  const auto found = detail::unique_parts_of(source, true, true);
  return {as_tensor{found.values}, as_tensor{found.indices}, as_tensor{found.inverse_indices},
          as_tensor{found.counts}};
}

}  // namespace gx
