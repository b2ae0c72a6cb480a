// Loading and saving NumPy's .npy files.
#pragma once

#include <gx/expr.hpp>
#include <gx/tensor.hpp>

#include <string>

namespace gx {
namespace detail {

window load_array(const std::string& path, dtype type, int rank);
void save_array(const std::string& path, const window& source);

}  // namespace detail

/// Onto the current context's device. The ranks must agree, and the elements are converted as by
/// assignment. A std::filesystem::path converts to the argument.
template <class Tensor>
requires detail::is_tensor<Tensor> Tensor load(const std::string& path) {
  return detail::access::make<Tensor>(
      detail::load_array(path, detail::element_dtype<Tensor>(), Tensor::rank));
}

/// Replaces the file only once the new one is complete. bfloat16 and fp8, which NumPy lacks, are
/// saved as float.
template <expression E>
void save(const std::string& path, const E& source) {
  using T = typename E::value_type;
  if constexpr (detail::is_small_float<T> && !std::is_same_v<T, float16>) {
    save(path, cast<float>(cast<T>(source)));
  } else {
    detail::save_array(path, detail::materialized(source));
  }
}

}  // namespace gx
