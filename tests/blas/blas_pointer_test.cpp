// Levels 2 and 3 in the pointer form, on sizes across the edges of tiles and blocks. NaN lies in
// every element that must not be read, and guards around those that are written.
#include "support/blas_model.hpp"

namespace gx::testing {
namespace {

using detail::dtype;

// Each test goes through 24 variants of the options and sizes.
struct variant {
  storage_order order;
  triangle_part part;
  op transposes;
  diagonal_kind diagonal;
  matrix_side side;
  index_t m, n, k, incx, incy, padding;

  explicit variant(int number)
      : order(storage_order(number % 2)),
        part(triangle_part(number / 2 % 2)),
        transposes(op(number / 8)),
        diagonal(diagonal_kind(number / 4 % 2)),
        side(matrix_side((number + number / 2 + number / 4) % 2)),
        m(std::array{1, 33, 129, 70, 264}[number % 5]),
        n(std::array{300, 2, 64, 131, 17, 256, 5}[number % 7]),
        k(std::array{3, 40, 1, 150, 0}[(number + number / 5) % 5]),
        incx(std::array{1, -2, 1}[number % 3]),
        incy(std::array{1, 1, -1, 3}[number / 3 % 4]),
        padding(number % 3 == 2 ? 3 : 0) {}

  scheme matrix(index_t rows, index_t cols) const {
    return scheme::whole(order, rows, cols, padding);
  }
  // One that has these extents after the operation.
  scheme operand(op applied, index_t rows, index_t cols) const {
    return applied == op::none ? matrix(rows, cols) : matrix(cols, rows);
  }
  scheme half_band(index_t size) const {
    return scheme::banded(order, size, size, part == lower ? k : 0, part == lower ? 0 : k);
  }
};

class BlasPointers : public ::testing::TestWithParam<dtype> {
 protected:
  static void for_each_variant(const std::function<void(const variant&)>& check) {
    for (int number = 0; number < 24; ++number) {
      SCOPED_TRACE("variant " + std::to_string(number));
      check(variant(number));
    }
  }

  static blas_array array(scheme where, role use = role::read) {
    return {GetParam(), std::move(where), use};
  }
  static blas_array x_of(const variant& v, index_t size, role use = role::read) {
    return array(scheme::strided(size, v.incx), use);
  }
  static blas_array y_of(const variant& v, index_t size, role use = role::read) {
    return array(scheme::strided(size, v.incy), use);
  }

  // The residual of a solve is within a few roundings for each term.
  static void expect_solved(const dense& first, const dense& second, const dense& right_side) {
    const double roundoff = real_type(GetParam()) == dtype::float32 ? 0x1p-24 : 0x1p-53;
    const dense residual = (first * second + -1.0 * right_side).magnitudes();
    const dense size = first.magnitudes() * second.magnitudes();
    for (std::size_t i = 0; i < size.elements.size(); ++i)
      ASSERT_LE(residual.elements[i].real(),
                double(2 * first.cols + 8) * roundoff * size.elements[i].real())
          << i;
  }

  const bool is_complex_ = is_complex(GetParam());
  const wide alpha_value_{2, is_complex_ ? -1.0 : 0.0};
  const detail::coefficient alpha_ = is_complex_ ? detail::coefficient(alpha_value_) : 2;
  const op mirror_ = is_complex_ ? op::conjugate_transpose : op::transpose;
};

TEST_P(BlasPointers, GeneralTimesVector) {
  for_each_variant([&](const variant& v) {
    const bool is_plain = v.transposes == op::none;
    for (const bool is_banded : {false, true}) {
      const blas_array a =
          array(is_banded ? scheme::banded(v.order, v.m, v.n, v.k, 2) : v.matrix(v.m, v.n));
      const blas_array x = x_of(v, is_plain ? v.n : v.m),
                       y = y_of(v, is_plain ? v.m : v.n, role::written);
      is_banded ? blas::gbmv(v.order, v.transposes, v.m, v.n, v.k, 2, alpha_, a, a.step(), x,
                             v.incx, -1, y, v.incy)
                : blas::gemv(v.order, v.transposes, v.m, v.n, alpha_, a, a.step(), x, v.incx, -1, y,
                             v.incy);
      EXPECT_TRUE(y.holds(alpha_value_ * (a.original().with(v.transposes) * x.original()) +
                          -1.0 * y.original()))
          << is_banded;
    }
  });
}

TEST_P(BlasPointers, MirroredTimesVector) {
  for_each_variant([&](const variant& v) {
    const std::array schemes{v.matrix(v.n, v.n).only(v.part), v.half_band(v.n),
                             scheme::packed(v.order, v.n, v.part)};
    for (int which = 0; which < 3; ++which) {
      const blas_array a = array(schemes[which]), x = x_of(v, v.n), y = y_of(v, v.n, role::written);
      const bool is_hermitian = which > 0 || v.side == left;
      if (which == 0 && !is_hermitian)
        blas::symv(v.order, v.part, v.n, alpha_, a, a.step(), x, v.incx, 3, y, v.incy);
      if (which == 0 && is_hermitian)
        blas::hemv(v.order, v.part, v.n, alpha_, a, a.step(), x, v.incx, 3, y, v.incy);
      if (which == 1)
        blas::hbmv(v.order, v.part, v.n, v.k, alpha_, a, a.step(), x, v.incx, 3, y, v.incy);
      if (which == 2) blas::hpmv(v.order, v.part, v.n, alpha_, a, x, v.incx, 3, y, v.incy);
      EXPECT_TRUE(
          y.holds(alpha_value_ * (a.original().mirrored(v.part, is_hermitian) * x.original()) +
                  3.0 * y.original()))
          << which;
    }
  });
}

TEST_P(BlasPointers, TriangleTimesVector) {
  for_each_variant([&](const variant& v) {
    const std::array schemes{v.matrix(v.n, v.n), v.half_band(v.n),
                             scheme::packed(v.order, v.n, v.part)};
    for (int which = 0; which < 3; ++which) {
      const blas_array a = array(schemes[which].only(v.part, v.diagonal)),
                       x = x_of(v, v.n, role::written);
      if (which == 0)
        blas::trmv(v.order, v.part, v.transposes, v.diagonal, v.n, a, a.step(), x, v.incx);
      if (which == 1)
        blas::tbmv(v.order, v.part, v.transposes, v.diagonal, v.n, v.k, a, a.step(), x, v.incx);
      if (which == 2) blas::tpmv(v.order, v.part, v.transposes, v.diagonal, v.n, a, x, v.incx);
      EXPECT_TRUE(x.holds(a.original().with_diagonal(v.diagonal).with(v.transposes) * x.original()))
          << which;
    }
  });
}

TEST_P(BlasPointers, SolvesForAVector) {
  for_each_variant([&](const variant& v) {
    const std::array schemes{v.matrix(v.n, v.n), v.half_band(v.n),
                             scheme::packed(v.order, v.n, v.part)};
    for (int which = 0; which < 3; ++which) {
      SCOPED_TRACE(which);
      const blas_array a = array(schemes[which].only(v.part, v.diagonal), role::triangle),
                       x = x_of(v, v.n, role::written);
      if (which == 0)
        blas::trsv(v.order, v.part, v.transposes, v.diagonal, v.n, a, a.step(), x, v.incx);
      if (which == 1)
        blas::tbsv(v.order, v.part, v.transposes, v.diagonal, v.n, v.k, a, a.step(), x, v.incx);
      if (which == 2) blas::tpsv(v.order, v.part, v.transposes, v.diagonal, v.n, a, x, v.incx);
      expect_solved(a.original().with_diagonal(v.diagonal).with(v.transposes), x.current(),
                    x.original());
      EXPECT_TRUE(x.guards_are_intact());
    }
  });
}

TEST_P(BlasPointers, OuterProducts) {
  for_each_variant([&](const variant& v) {
    const blas_array x = x_of(v, v.n), y = y_of(v, v.n), other = y_of(v, v.m);
    const blas_array general = array(v.matrix(v.n, v.m), role::written);
    blas::gerc(v.order, v.n, v.m, alpha_, x, v.incx, other, v.incy, general, general.step());
    EXPECT_TRUE(general.holds(alpha_value_ * (x.original() * other.original().with(mirror_)) +
                              general.original()));

    const bool is_packed = v.side == left;
    const blas_array a =
        array(is_packed ? scheme::packed(v.order, v.n, v.part) : v.matrix(v.n, v.n).only(v.part),
              role::written);
    dense half = x.original() * x.original().with(mirror_);
    if (v.diagonal == unit_diagonal) {
      is_packed ? blas::hpr(v.order, v.part, v.n, 2, x, v.incx, a)
                : blas::her(v.order, v.part, v.n, 2, x, v.incx, a, a.step());
    } else {
      half = alpha_value_ * (x.original() * y.original().with(mirror_));
      is_packed ? blas::hpr2(v.order, v.part, v.n, alpha_, x, v.incx, y, v.incy, a)
                : blas::her2(v.order, v.part, v.n, alpha_, x, v.incx, y, v.incy, a, a.step());
    }
    EXPECT_TRUE(a.holds(half + half.with(mirror_) + a.original().mirrored(v.part, true)));
  });
}

TEST_P(BlasPointers, GeneralProducts) {
  for_each_variant([&](const variant& v) {
    const auto second = op((int(v.part) + int(v.diagonal) * 2) % 3);
    const blas_array a = array(v.operand(v.transposes, v.m, v.k + 1)),
                     b = array(v.operand(second, v.k + 1, v.n));
    const blas_array c = array(v.matrix(v.m, v.n), role::written);
    blas::gemm(v.order, v.transposes, second, v.m, v.n, v.k + 1, alpha_, a, a.step(), b, b.step(),
               -1, c, c.step());
    EXPECT_TRUE(
        c.holds(alpha_value_ * (a.original().with(v.transposes) * b.original().with(second)) +
                -1.0 * c.original()));
  });
}

TEST_P(BlasPointers, MirroredProducts) {
  for_each_variant([&](const variant& v) {
    const index_t size = v.side == left ? v.m : v.n;
    const blas_array a = array(v.matrix(size, size).only(v.part)), b = array(v.matrix(v.m, v.n));
    const blas_array c = array(v.matrix(v.m, v.n), role::written);
    const bool is_hermitian = v.transposes != op::none;
    is_hermitian ? blas::hemm(v.order, v.side, v.part, v.m, v.n, alpha_, a, a.step(), b, b.step(),
                              3, c, c.step())
                 : blas::symm(v.order, v.side, v.part, v.m, v.n, alpha_, a, a.step(), b, b.step(),
                              3, c, c.step());
    const dense whole = a.original().mirrored(v.part, is_hermitian);
    EXPECT_TRUE(
        c.holds(alpha_value_ * (v.side == left ? whole * b.original() : b.original() * whole) +
                3.0 * c.original()));
  });
}

TEST_P(BlasPointers, UpdatesOfATriangle) {
  for_each_variant([&](const variant& v) {
    const bool is_hermitian =
        v.transposes == op::none ? v.diagonal == unit_diagonal : v.transposes != op::transpose;
    const op mirror = is_hermitian ? op::conjugate_transpose : op::transpose;
    const index_t k = v.k + 1;
    const blas_array a = array(v.operand(v.transposes, v.n, k)),
                     b = array(v.operand(v.transposes, v.n, k));
    const blas_array c = array(v.matrix(v.n, v.n).only(v.part), role::written);
    const dense first = a.original().with(v.transposes);
    dense half = first * first.with(mirror);
    if (v.side == left) {
      is_hermitian
          ? blas::herk(v.order, v.part, v.transposes, v.n, k, 2, a, a.step(), -1, c, c.step())
          : blas::syrk(v.order, v.part, v.transposes, v.n, k, 2, a, a.step(), -1, c, c.step());
    } else {
      half = alpha_value_ * (first * b.original().with(v.transposes).with(mirror));
      is_hermitian ? blas::her2k(v.order, v.part, v.transposes, v.n, k, alpha_, a, a.step(), b,
                                 b.step(), -1, c, c.step())
                   : blas::syr2k(v.order, v.part, v.transposes, v.n, k, alpha_, a, a.step(), b,
                                 b.step(), -1, c, c.step());
    }
    EXPECT_TRUE(
        c.holds(half + half.with(mirror) + -1.0 * c.original().mirrored(v.part, is_hermitian)));
  });
}

TEST_P(BlasPointers, TriangularProducts) {
  for_each_variant([&](const variant& v) {
    const index_t size = v.side == left ? v.m : v.n;
    const blas_array a = array(v.matrix(size, size).only(v.part, v.diagonal)),
                     b = array(v.matrix(v.m, v.n), role::written);
    blas::trmm(v.order, v.side, v.part, v.transposes, v.diagonal, v.m, v.n, alpha_, a, a.step(), b,
               b.step());
    const dense whole = a.original().with_diagonal(v.diagonal).with(v.transposes);
    EXPECT_TRUE(
        b.holds(alpha_value_ * (v.side == left ? whole * b.original() : b.original() * whole)));
  });
}

TEST_P(BlasPointers, SolvesForAMatrix) {
  for_each_variant([&](const variant& v) {
    const index_t size = v.side == left ? v.m : v.n;
    const blas_array a = array(v.matrix(size, size).only(v.part, v.diagonal), role::triangle);
    const blas_array b = array(v.matrix(v.m, v.n), role::written);
    blas::trsm(v.order, v.side, v.part, v.transposes, v.diagonal, v.m, v.n, alpha_, a, a.step(), b,
               b.step());
    const dense whole = a.original().with_diagonal(v.diagonal).with(v.transposes);
    v.side == left ? expect_solved(whole, b.current(), alpha_value_ * b.original())
                   : expect_solved(b.current(), whole, alpha_value_ * b.original());
    EXPECT_TRUE(b.guards_are_intact());
  });
}

INSTANTIATE_TEST_SUITE_P(All, BlasPointers,
                         ::testing::Values(dtype::float32, dtype::float64, dtype::complex64,
                                           dtype::complex128),
                         [](const auto& each) { return std::string(1, "sdcz"[each.index]); });

}  // namespace
}  // namespace gx::testing
