// A matrix placed within a larger buffer of guards, in one of the layouts that kernels tell apart.
#pragma once

#include <random>

#include "support/support.hpp"

namespace gx::testing {

enum class placing { rows, columns, misaligned_rows, misaligned_columns, strided, reversed };

inline constexpr std::array all_placings{
    placing::rows,    placing::columns, placing::misaligned_rows, placing::misaligned_columns,
    placing::strided, placing::reversed};

// The guards are NaN, so reading one spoils a result, and guards_are_intact() notices a write. The
// buffer ends with the last element, so that a memory checker sees any access beyond it.
template <class T>
class placed {
 public:
  placed(index_t rows, index_t cols, placing how, std::mt19937& engine) : rows_(rows), cols_(cols) {
    const auto aligned = [](index_t length) { return (length + 31) / 16 * 16; };
    switch (how) {
      case placing::rows: place(16, aligned(cols), 1); break;
      case placing::columns: place(16, 1, aligned(rows)); break;
      case placing::misaligned_rows: place(1, aligned(cols) + 1, 1); break;
      case placing::misaligned_columns: place(3, 1, aligned(rows) + 1); break;
      case placing::strided: place(2, 3 * cols + 2, 3); break;
      case placing::reversed: place(rows * aligned(cols), -aligned(cols), -1); break;
    }
    host_.assign(std::max(offset(rows - 1, cols - 1), first_) + 1, T(nan));
    std::normal_distribution<double> normal;
    for (index_t i = 0; i < rows; ++i) {
      for (index_t j = 0; j < cols; ++j) host_[offset(i, j)] = T(normal(engine));
    }
    buffer_ = vector<T>(host_);
  }

  matrix_view<T> view() {
    return wrap(buffer_.data() + first_, {rows_, cols_}, {row_stride_, col_stride_});
  }
  // As it was made.
  double operator()(index_t i, index_t j) const { return host_[offset(i, j)]; }

  // Read without any kernel.
  std::vector<double> current_values() const {
    const std::vector<T> now = buffer_.to_host();
    return tabulate(rows_, cols_, [&](index_t i, index_t j) { return now[offset(i, j)]; });
  }

  bool guards_are_intact() const {
    const std::vector<T> now = buffer_.to_host();
    for (std::size_t i = 0; i < now.size(); ++i) {
      if (std::isnan(double(host_[i])) && !std::isnan(double(now[i]))) return false;
    }
    return true;
  }

 private:
  void place(index_t first, index_t row_stride, index_t col_stride) {
    first_ = first;
    row_stride_ = row_stride;
    col_stride_ = col_stride;
  }
  index_t offset(index_t i, index_t j) const { return first_ + i * row_stride_ + j * col_stride_; }

  index_t rows_, cols_;
  index_t first_ = 0;
  index_t row_stride_ = 0;
  index_t col_stride_ = 0;
  std::vector<T> host_;
  vector<T> buffer_;
};

// The most that rounding to T changes a value, relatively.
template <class T>
double unit_roundoff() {
  return double(std::numeric_limits<T>::epsilon()) / 2;
}

}  // namespace gx::testing
