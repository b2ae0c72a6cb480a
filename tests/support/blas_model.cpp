#include "support/blas_model.hpp"

#include <random>

namespace gx::testing {
namespace {

constexpr index_t first_element = 4;
constexpr double written_guard = 77;

// Calls visitor(T{}) for one of the four types of the BLAS.
template <class Visitor>
auto visit_blas_type(detail::dtype type, Visitor visitor) {
  switch (type) {
    case detail::dtype::float32: return visitor(float{});
    case detail::dtype::float64: return visitor(double{});
    case detail::dtype::complex64: return visitor(std::complex<float>{});
    default: return visitor(wide{});
  }
}

dense random_elements(detail::dtype type, const scheme& where, role use) {
  static std::mt19937 engine;
  return {where.rows, where.cols, [&](index_t i, index_t j) -> wide {
            const auto small = [] { return double(engine() % 5) - 2; };
            const wide value{small(), is_complex(type) ? small() : 0};
            if (!where.place(i, j)) return 0;
            if (use != role::triangle) return value;
            return i == j ? wide(1 + double(i % 2), value.imag()) : value / 256.0;
          }};
}

}  // namespace

dense::dense(index_t m, index_t n, const std::function<wide(index_t, index_t)>& element)
    : rows(m), cols(n) {
  for (index_t i = 0; i < m * n; ++i) elements.push_back(element(i / n, i % n));
}

dense dense::with(op transposes) const {
  if (transposes == op::none) return *this;
  return {cols, rows, [&](index_t i, index_t j) {
            return transposes == op::transpose ? (*this)(j, i) : std::conj((*this)(j, i));
          }};
}

dense dense::mirrored(triangle_part part, bool is_hermitian) const {
  const dense turned = with(is_hermitian ? op::conjugate_transpose : op::transpose);
  return {rows, cols, [&](index_t i, index_t j) {
            if (i == j && is_hermitian) return wide((*this)(i, j).real());
            return (i > j) == (part == lower) ? (*this)(i, j) : turned(i, j);
          }};
}

dense dense::with_diagonal(diagonal_kind diagonal) const {
  return {rows, cols, [&](index_t i, index_t j) {
            return i == j && diagonal == unit_diagonal ? 1 : (*this)(i, j);
          }};
}

dense dense::magnitudes() const {
  return {rows, cols, [&](index_t i, index_t j) { return std::abs((*this)(i, j)); }};
}

dense operator*(const dense& a, const dense& b) {
  return {a.rows, b.cols, [&](index_t i, index_t j) {
            wide sum;
            for (index_t k = 0; k < a.cols; ++k) sum += a(i, k) * b(k, j);
            return sum;
          }};
}

dense operator*(wide factor, const dense& a) {
  return {a.rows, a.cols, [&](index_t i, index_t j) { return factor * a(i, j); }};
}

dense operator+(const dense& a, const dense& b) {
  return {a.rows, a.cols, [&](index_t i, index_t j) { return a(i, j) + b(i, j); }};
}

scheme scheme::strided(index_t size, index_t increment) {
  return {size, 1, increment,
          [=](index_t i, index_t) { return (increment > 0 ? i : i + 1 - size) * increment; }};
}

scheme scheme::whole(storage_order order, index_t rows, index_t cols, index_t padding) {
  const index_t step = (order == row_major ? cols : rows) + padding;
  return {rows, cols, step,
          [=](index_t i, index_t j) { return order == row_major ? i * step + j : i + j * step; }};
}

scheme scheme::banded(storage_order order, index_t rows, index_t cols, index_t below,
                      index_t above) {
  const index_t step = below + above + 2;
  return {rows, cols, step,
          [=](index_t i, index_t j) -> std::optional<index_t> {
            if (i - j > below || j - i > above) return std::nullopt;
            return order == row_major ? i * step + below + j - i : j * step + above + i - j;
          },
          (order == row_major ? rows : cols) * step};
}

scheme scheme::packed(storage_order order, index_t size, triangle_part part) {
  const scheme all{size, size, 0, [=](index_t i, index_t j) {
                     if (order == row_major) std::swap(i, j);
                     return (part == upper) == (order == col_major)
                                ? i + j * (j + 1) / 2
                                : i + j * (2 * size - j - 1) / 2;
                   }};
  return all.only(part);
}

scheme scheme::only(triangle_part part, diagonal_kind diagonal) const {
  index_t length = least_length;
  for (index_t i = 0; i < rows; ++i) length = std::max(length, place(i, i).value_or(0) + 1);
  return {rows, cols, step,
          [=, all = place](index_t i, index_t j) {
            const index_t distance = part == lower ? i - j : j - i;
            return distance >= index_t(diagonal == unit_diagonal) ? all(i, j) : std::nullopt;
          },
          length};
}

blas_array::blas_array(detail::dtype type, scheme where, role use)
    : where_(std::move(where)), original_(random_elements(type, where_, use)) {
  const double guard = use == role::written ? written_guard : nan;
  std::vector<wide> host(first_element + where_.least_length, guard);
  is_guard_.assign(host.size(), true);
  for (index_t i = 0; i < where_.rows * where_.cols; ++i) {
    const std::optional<index_t> place = where_.place(i / where_.cols, i % where_.cols);
    if (!place) continue;
    const auto index = std::size_t(first_element + *place);
    host.resize(std::max(host.size(), index + 1), guard);
    is_guard_.resize(host.size(), true);
    host[index] = original_.elements[i];
    is_guard_[index] = false;
  }
  memory_ = visit_blas_type(type, [&]<class T>(T) {
    std::vector<T> narrow;
    narrow.reserve(host.size());
    for (const wide& value : host) {
      if constexpr (detail::is_std_complex<T>) {
        narrow.push_back(T(value));
      } else {
        narrow.push_back(T(value.real()));
      }
    }
    const vector<T> device(narrow);
    return detail::access::window_of(device);
  });
}

blas_array::operator detail::pointer() const {
  return visit_blas_type(memory_.type, [&]<class T>(T) {
    return detail::pointer(static_cast<T*>(memory_.data()) + first_element);
  });
}

std::vector<wide> blas_array::read_back() const {
  return visit_blas_type(memory_.type, [&]<class T>(T) {
    std::vector<T> host(is_guard_.size());
    detail::copy_to_host(memory_, host.data(), host.size());
    return std::vector<wide>(host.begin(), host.end());
  });
}

dense blas_array::current() const {
  const std::vector<wide> now = read_back();
  return {where_.rows, where_.cols, [&](index_t i, index_t j) {
            const std::optional<index_t> place = where_.place(i, j);
            return place ? now[first_element + *place] : 0;
          }};
}

bool blas_array::guards_are_intact() const {
  const std::vector<wide> now = read_back();
  for (std::size_t i = 0; i < now.size(); ++i) {
    if (is_guard_[i] && now[i] != written_guard) return false;
  }
  return true;
}

::testing::AssertionResult blas_array::holds(const dense& expected) const {
  const dense now = current();
  for (index_t i = 0; i < now.rows; ++i) {
    for (index_t j = 0; j < now.cols; ++j) {
      if (where_.place(i, j) && now(i, j) != expected(i, j)) {
        return ::testing::AssertionFailure() << "element " << i << ", " << j << " is " << now(i, j)
                                             << " instead of " << expected(i, j);
      }
    }
  }
  return guards_are_intact() ? ::testing::AssertionSuccess()
                             : ::testing::AssertionFailure() << "a guard was written";
}

}  // namespace gx::testing
