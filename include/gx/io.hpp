// Loading and saving NumPy's .npy and Matrix Market's .mtx files.
#pragma once

#include <gx/compound_assignment.hpp>
#include <gx/expr.hpp>
#include <gx/sparse/matrices.hpp>
#include <gx/tensor.hpp>

#include <string>

namespace gx {
namespace detail {

window load_array(const std::string& path, dtype type, int rank);
void save_array(const std::string& path, const window& source);
sparse_matrix load_sparse(const std::string& path, const sparse_format& format);
void save_sparse(const std::string& path, const sparse_matrix& source);

}  // namespace detail

/// Onto the current context's device. The ranks must agree, and the elements are converted as by
/// assignment. A std::filesystem::path converts to the argument.
template <class Tensor>
requires detail::is_tensor<Tensor> Tensor load(const std::string& path) {
  return detail::access::make<Tensor>(
      detail::load_array(path, detail::element_dtype<Tensor>(), Tensor::rank));
}

/// A csr_matrix, or with a block size, a bsr_matrix.
template <detail::sparse_operand Sparse, std::integral... BlockSize>
Sparse load(const std::string& path, BlockSize... block_size) {
  return detail::access::make<Sparse>(
      detail::load_sparse(path, detail::access::format_of<Sparse>(block_size...)));
}

/// The name's ending chooses the format. Replaces the file only once the new one is complete.
/// bfloat16 and fp8, which NumPy lacks, are saved as float.
template <expression E>
void save(const std::string& path, const E& source) {
  using T = typename E::value_type;
  if constexpr (detail::is_small_float<T> && !std::is_same_v<T, float16>) {
    save(path, cast<float>(cast<T>(source)));
  } else {
    detail::save_array(path, detail::materialized(source));
  }
}

/// As .npy, it is written out with its zeros.
template <class T>
void save(const std::string& path, const sparse_view<T>& source) {
  detail::save_sparse(path, detail::access::parts_of(source));
}

}  // namespace gx
