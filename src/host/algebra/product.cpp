// What the BLAS can read and write where it lies goes to it whole. Anything else passes through
// panels of bounded size, converted to the type of the sum.
#include "host/algebra/product.hpp"

#include <algorithm>
#include <limits>

#include "core/process/fork_guard.hpp"
#include "host/algebra/system_blas.hpp"
#include "host/loops/loop_template.hpp"

namespace gx::detail::host {
namespace {

constexpr index_t max_blas_extent = std::numeric_limits<int>::max();

struct blas_matrix {
  std::byte* data;
  bool transposed;
  int pitch;
};

// Of a row-major matrix or its transpose.
std::optional<blas_matrix> as_blas(const strided_matrix& matrix, index_t rows, index_t columns) {
  const auto pitch = [](index_t lines, index_t line_stride, index_t length, index_t stride) {
    const index_t distance = lines == 1 ? length : line_stride;
    const bool valid =
        (length == 1 || stride == 1) && distance >= length && distance <= max_blas_extent;
    return valid ? int(distance) : 0;
  };
  if (const int found = pitch(rows, matrix.row_stride, columns, matrix.column_stride)) {
    return blas_matrix{matrix.data, false, found};
  }
  if (const int found = pitch(columns, matrix.column_stride, rows, matrix.row_stride)) {
    return blas_matrix{matrix.data, true, found};
  }
  return std::nullopt;
}

struct panel_product {
  int rows, columns, depth;
  blas_matrix left, right, sum;
  bool adds;
};

// The operands are never transposed, because without a BLAS they always pass through panels.
template <class T>
[[gnu::always_inline]] inline void multiply_row(const panel_product& p, index_t row) {
  const auto* const left = reinterpret_cast<const T*>(p.left.data);
  const auto* const right = reinterpret_cast<const T*>(p.right.data);
  T* const sums = reinterpret_cast<T*>(p.sum.data) + row * p.sum.pitch;
  if (!p.adds) std::fill_n(sums, p.columns, T{});
  for (index_t k = 0; k < p.depth; ++k) {
    const T factor = left[row * p.left.pitch + k];
    for (index_t j = 0; j < p.columns; ++j)
      sums[j] = math::fma(factor, right[k * p.right.pitch + j], sums[j]);
  }
}

template <class T>
[[gnu::flatten]] GX_WIDE_VECTORS void multiply_row_widely(const panel_product& p, index_t row) {
  multiply_row<T>(p, row);
}

template <class T>
void multiply_by_loops(const panel_product& p) {
  const bool is_wide = has_wide_vectors();
#pragma omp parallel for if (index_t{p.rows} * p.columns * p.depth > (1 << 20))
  for (index_t row = 0; row < p.rows; ++row)
    is_wide ? multiply_row_widely<T>(p, row) : multiply_row<T>(p, row);
}

// In the order of memory. None as soon as any element has an imaginary part.
template <class Real>
std::vector<Real> real_left_operand(const panel_product& p) {
  const auto [lines, length] =
      p.left.transposed ? std::pair(p.depth, p.rows) : std::pair(p.rows, p.depth);
  std::vector<Real> parts;
  for (index_t line = 0; line < lines; ++line) {
    const std::span numbers(
        reinterpret_cast<const std::complex<Real>*>(p.left.data) + line * p.left.pitch, length);
    if (std::ranges::any_of(numbers, [](const auto& z) { return z.imag() != 0; })) return {};
    parts.reserve(index_t{lines} * length);
    for (const std::complex<Real>& z : numbers) parts.push_back(z.real());
  }
  return parts;
}

void multiply(dtype type, gemm_function* gemm, const panel_product& p) {
  visit_dtype(type, [&]<class T>(std::type_identity<T>) {
    // To a real matrix, rows of complex numbers are real rows of twice the length: half the work.
    if constexpr (is_complex(dtype_of<T>)) {
      constexpr int min_columns = 64, max_pitch = max_blas_extent / 2;
      std::vector<typename T::value_type> parts;
      if (gemm != nullptr && !p.right.transposed && p.columns >= min_columns &&
          std::max(p.right.pitch, p.sum.pitch) <= max_pitch)
        parts = real_left_operand<typename T::value_type>(p);
      if (!parts.empty()) {
        const blas_matrix left{reinterpret_cast<std::byte*>(parts.data()), p.left.transposed,
                               p.left.transposed ? p.rows : p.depth};
        return multiply(real_type(type), system_gemm(real_type(type)),
                        {p.rows,
                         2 * p.columns,
                         p.depth,
                         left,
                         {p.right.data, false, 2 * p.right.pitch},
                         {p.sum.data, false, 2 * p.sum.pitch},
                         p.adds});
      }
    }
    if constexpr (ir::accumulator_type(dtype_of<T>) == dtype_of<T>) {
      if (gemm == nullptr) return multiply_by_loops<math_t<T>>(p);
      const T one = 1;
      const T kept = p.adds ? 1 : 0;
      const fork_guard no_fork;
      // Fortran is column-major, so it is given the transposed product.
      gemm(p.right.transposed ? "T" : "N", p.left.transposed ? "T" : "N", &p.columns, &p.rows,
           &p.depth, &one, p.right.data, &p.right.pitch, p.left.data, &p.left.pitch, &kept,
           p.sum.data, &p.sum.pitch, 1, 1);
    }
  });
}

// One of the three matrices of a product, where it lies or through a panel.
class matrix_port {
 public:
  matrix_port(dtype stored, dtype summed, bool direct, bool conjugates = false)
      : convert_(conjugates ? operation_loop(operation::conj, stored) : cast_loop(summed, stored)),
        summed_(summed),
        direct_(direct) {}

  bool is_direct() const { return direct_; }

  strided_matrix panel(index_t rows, index_t columns) {
    panel_.resize(std::max(panel_.size(), std::size_t(rows * columns * size_of(summed_))));
    return {panel_.data(), size_of(summed_), columns, 1};
  }

  blas_matrix read(const strided_matrix& source, index_t rows, index_t columns) {
    if (direct_) return *as_blas(source, rows, columns);
    const strided_matrix packed = panel(rows, columns);
    std::vector<std::byte> line(std::size_t(columns * source.element_bytes));
    const void* const operand = line.data();
    for (index_t row = 0; row < rows; ++row) {
      copy({line.data(), source.element_bytes, columns, 1}, source.from(row, 0), 1, columns);
      convert_(packed.from(row, 0).data, &operand, int(columns));
    }
    return *as_blas(packed, rows, columns);
  }

 private:
  loop convert_;
  dtype summed_;
  bool direct_;
  std::vector<std::byte> panel_;
};

class product_runner {
 public:
  product_runner(const fusion::step& work, const bindings& bound, const epilogue_function& epilogue)
      : epilogue_(epilogue),
        bound_(bound),
        work_(work),
        term_(*work_.product()),
        summed_(ir::accumulator_type(term_.type())),
        gemm_(bound.rounds_alike && is_small() ? nullptr : system_gemm(summed_)),
        left_(operand_port(term_.left, term_.left.formula ? strided_matrix{} : left_at({}),
                           work_.rows(), term_.depth)),
        right_(operand_port(term_.right, term_.right.formula ? strided_matrix{} : right_at({}),
                            term_.depth, work_.columns())),
        sum_(summed_, summed_, can_sum_in_place()) {}

  void run() {
    const auto extent = [](const matrix_port& a, const matrix_port& b) {
      return a.is_direct() && b.is_direct() ? max_blas_extent : panel_extent;
    };
    const index_t rows = extent(left_, sum_);
    const index_t columns = extent(right_, sum_);
    for (index_t batch = 0; batch < work_.batches(); ++batch) {
      for (index_t row = 0; row < work_.rows(); row += rows) {
        for (index_t column = 0; column < work_.columns(); column += columns) {
          run_region({batch, row, column, std::min(rows, work_.rows() - row),
                      std::min(columns, work_.columns() - column)},
                     extent(left_, right_));
        }
      }
    }
  }

 private:
  bool is_small() const {
    constexpr index_t max_extent = 32;
    return std::max({work_.rows(), work_.columns(), term_.depth}) <= max_extent;
  }

  strided_matrix left_at(const region& where) const {
    strided_matrix matrix = locate(work_, term_.left.elements, where, bound_.buffers);
    matrix.column_stride = term_.left.depth_stride;
    return matrix;
  }

  strided_matrix right_at(const region& where) const {
    strided_matrix matrix = locate(work_, term_.right.elements, where, bound_.buffers);
    matrix.row_stride = term_.right.depth_stride;
    return matrix;
  }

  matrix_port operand_port(const fusion::factor& operand, const strided_matrix& matrix,
                           index_t rows, index_t columns) const {
    const dtype stored = operand.elements.type;
    return {stored, summed_,
            matrix.data != nullptr && stored == summed_ && gemm_ != nullptr &&
                !operand.is_conjugated && as_blas(matrix, rows, columns),
            operand.is_conjugated};
  }

  // Not if the epilogue still has to read what the destination holds.
  bool can_sum_in_place() const {
    if (work_.reducing() || work_.mask || work_.stores.size() != 1) return false;
    const fusion::access& output = work_.stores[0].to;
    const strided_matrix result = locate(work_, output, {}, bound_.buffers);
    const auto form = as_blas(result, work_.rows(), work_.columns());
    return output.type == summed_ && form && !form->transposed &&
           std::none_of(work_.loads.begin(), work_.loads.end(), [&](const fusion::access& load) {
             return load.touches_memory() &&
                    locate(work_, load, {}, bound_.buffers).data == result.data;
           });
  }

  // Fills a panel with part of an operand's formula.
  blas_matrix compute(fusion::step formula, matrix_port& port, const region& part,
                      bool is_right) const {
    const strided_matrix panel =
        is_right ? port.panel(part.columns, part.rows) : port.panel(part.rows, part.columns);
    const per_axis strides = is_right ? per_axis{1, part.rows} : per_axis{part.columns, 1};
    std::vector<void*> buffers(bound_.buffers.begin(), bound_.buffers.end());
    formula.stores[0].to = {int(buffers.size()), summed_,
                            -part.row * strides[0] - part.column * strides[1], strides};
    formula.stores[0].value = formula.convert(formula.stores[0].value, summed_);
    buffers.push_back(panel.data);
    formula.kind = term_;  // Like an epilogue, it runs between calls of the BLAS.
    interpreter(std::move(formula)).run({buffers, bound_.scalars}, part, 1, {});
    return {panel.data, false, int(panel.row_stride)};
  }

  void run_region(const region& where, index_t depth_step) {
    if (unmasked(work_, where).columns == 0) return;
    index_t first = 0;
    index_t last = term_.depth;
    const auto skip_zeros = [&](const fusion::factor& operand, index_t outer, index_t count) {
      if (!operand.is_triangular()) return;
      operand.triangle->form.part == lower ? last = outer + count : first = outer;
    };
    term_.left.is_triangular() ? skip_zeros(term_.left, where.row, where.rows)
                               : skip_zeros(term_.right, where.column, where.columns);
    const strided_matrix sums = sum_.is_direct()
                                    ? locate(work_, work_.stores[0].to, where, bound_.buffers)
                                    : sum_.panel(where.rows, where.columns);
    for (index_t k = first; k < last; k += depth_step) {
      const index_t depth = std::min(depth_step, last - k);
      multiply(summed_, gemm_,
               {int(where.rows), int(where.columns), int(depth),
                term_.left.formula ? compute(*term_.left.formula, left_,
                                             {0, where.row, k, where.rows, depth}, false)
                                   : left_.read(left_at(where).from(0, k), where.rows, depth),
                term_.right.formula ? compute(*term_.right.formula, right_,
                                              {0, where.column, k, where.columns, depth}, true)
                                    : right_.read(right_at(where).from(k, 0), depth, where.columns),
                *as_blas(sums, where.rows, where.columns), k > first});
    }
    if (!sum_.is_direct() || work_.program.size() > 1) epilogue_(where, sums);
  }

  const epilogue_function& epilogue_;
  const bindings& bound_;
  const fusion::step& work_;
  const fusion::product_term& term_;
  dtype summed_;
  gemm_function* gemm_;  // or null for plain loops
  matrix_port left_, right_, sum_;
};

}  // namespace

void run_product(const fusion::step& work, const bindings& bound,
                 const epilogue_function& epilogue) {
  product_runner(work, bound, epilogue).run();
}

}  // namespace gx::detail::host
