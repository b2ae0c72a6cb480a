// A matrix placed within a larger buffer of guards, in one of the layouts that kernels tell apart.
#pragma once

#include <random>

#include "support/support.hpp"

namespace gx::testing {

enum class placing { rows, columns, misaligned_rows, misaligned_columns, strided, reversed };

inline constexpr std::array all_placings{
    placing::rows,    placing::columns, placing::misaligned_rows, placing::misaligned_columns,
    placing::strided, placing::reversed};

template <class T>
using wide_t = std::conditional_t<detail::is_std_complex<T>, std::complex<double>, double>;

// Normally distributed, or for integers of any value.
template <class T>
T random_value(std::mt19937& engine) {
  std::normal_distribution<double> normal;
  if constexpr (std::is_same_v<T, bool>) {
    return engine() % 64 == 0;
  } else if constexpr (std::is_integral_v<T>) {
    return sizeof(T) == 1 ? T(engine()) : T(engine() % 2001) - 1000;
  } else if constexpr (detail::is_std_complex<T>) {
    return T(std::complex<double>{normal(engine), normal(engine)});
  } else {
    return T(normal(engine));
  }
}

// A complex number gives two.
inline void append(std::vector<double>& values, double value) { values.push_back(value); }
inline void append(std::vector<double>& values, std::complex<double> value) {
  values.insert(values.end(), {value.real(), value.imag()});
}

// The guards are NaN or 77, so reading one spoils a result, and guards_are_intact() notices a
// write. The buffer ends with the last element, so that a memory checker sees any access beyond it.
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
    host_.assign(std::max(offset(rows - 1, cols - 1), first_) + 1,
                 T(std::is_integral_v<T> ? 77 : nan));
    is_guard_.assign(host_.size(), true);
    for (index_t i = 0; i < rows; ++i) {
      for (index_t j = 0; j < cols; ++j) {
        host_[offset(i, j)] = random_value<T>(engine);
        is_guard_[offset(i, j)] = false;
      }
    }
    buffer_ = vector<T>(host_);
  }

  matrix_view<T> view() {
    if (detail::window whole = detail::access::window_of(buffer_); is_split(whole)) {
      whole.where = {{2, {rows_, cols_}}, {row_stride_, col_stride_}, first_};
      return detail::access::make<matrix_view<T>>(whole);
    }
    return wrap(buffer_.data() + first_, {rows_, cols_}, {row_stride_, col_stride_});
  }
  // As it was made.
  wide_t<T> operator()(index_t i, index_t j) const { return host_[offset(i, j)]; }
  void restore() { buffer_.copy_from(host_); }

  // Read without any kernel.
  std::vector<double> current_values() const {
    const std::vector<T> now = buffer_.to_host();
    std::vector<double> all;
    for (index_t i = 0; i < rows_ * cols_; ++i)
      append(all, wide_t<T>(now[offset(i / cols_, i % cols_)]));
    return all;
  }

  bool guards_are_intact() const {
    const std::vector<T> now = buffer_.to_host();
    for (std::size_t i = 0; i < now.size(); ++i) {
      const wide_t<T> value = now[i];
      if (is_guard_[i] && !std::isnan(std::real(value)) && value != wide_t<T>(host_[i]))
        return false;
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
  std::vector<bool> is_guard_;
  vector<T> buffer_;
};

// The most that rounding to T changes a value, relatively.
template <class T>
double unit_roundoff() {
  return double(std::numeric_limits<T>::epsilon()) / 2;
}

}  // namespace gx::testing
