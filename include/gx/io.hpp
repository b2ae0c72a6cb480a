// Loading and saving .npy, .npz, .safetensors, Matrix Market files and tables of text.
#pragma once

#include <gx/compound_assignment.hpp>
#include <gx/expr.hpp>
#include <gx/sparse/matrices.hpp>
#include <gx/tensor.hpp>

#include <string>

namespace gx {

/// How a table of numbers is written, as for numpy.loadtxt.
struct text_format {
  /// Between the numbers of a line. A space stands for any run of blanks, and 0 for what the file's
  /// ending suggests: a comma for .csv, a tab for .tsv, and otherwise blanks. A comma gives way to
  /// semicolons in the first row, or to tabs if that has no commas.
  char separator = 0;
  /// So many lines at the start, such as titles, are not read.
  index_t skip_lines = 0;
};

/// One array of a .npz or .safetensors file. A formula is computed at once.
class named_array {
 public:
  template <expression E>
  named_array(std::string name, const E& source)
      : name_(std::move(name)), window_(detail::materialized(source)) {}

  const std::string& name() const { return name_; }

 private:
  friend detail::access;

  std::string name_;
  detail::window window_;
};

/// The names of the arrays in a .npz or .safetensors file.
std::vector<std::string> names_in(const std::string& path);

/// As .npz or .safetensors: `gx::save(path, {{"weights", W}, {"bias", b}})`.
void save(const std::string& path, const std::vector<named_array>& arrays);

namespace detail {

window load_member(const std::string& path, const std::string& name, dtype type, int rank);
window load_table(const std::string& path, const text_format& format, dtype type, int rank);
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

/// One array of a .npz or .safetensors file.
template <class Tensor, std::convertible_to<std::string> Name>
requires detail::is_tensor<Tensor> Tensor load(const std::string& path, const Name& name) {
  return detail::access::make<Tensor>(
      detail::load_member(path, name, detail::element_dtype<Tensor>(), Tensor::rank));
}

/// A table of text, whatever the file's ending.
template <class Tensor>
requires detail::is_tensor<Tensor> Tensor load(const std::string& path, const text_format& format) {
  return detail::access::make<Tensor>(
      detail::load_table(path, format, detail::element_dtype<Tensor>(), Tensor::rank));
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
