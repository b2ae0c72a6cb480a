// Eigen, DLPack and large transfers. ways_in/own_kernels.cu has CUDA's types and its mdspan.
#include <gx/distribution.hpp>
#include <gx/dlpack.hpp>
#include <gx/eigen.hpp>
#include <gx/mdspan.hpp>

#include <Eigen/Householder>
#include <numeric>

#include "support/support.hpp"

namespace gx::testing {
namespace {

TEST(WithEigen, CopiesInBothDirections) {
  const Eigen::MatrixXd m{{1, 2, 3}, {4, 5, 6}};
  const matrix<double> a = from_eigen(m);
  EXPECT_TRUE(holds(a, {1, 2, 3, 4, 5, 6}));
  EXPECT_EQ(context_of(a).name(), current_context().name());
  EXPECT_TRUE(holds(from_eigen(m.row(1)), {4, 5, 6}));
  EXPECT_TRUE(holds(from_eigen(m.rightCols(2).transpose()), {2, 5, 3, 6}));
  EXPECT_TRUE(holds(from_eigen(m.array() + 1), {2, 3, 4, 5, 6, 7}));
  EXPECT_EQ(from_eigen(Eigen::MatrixXd(0, 3)).cols(), 3);
  EXPECT_EQ(to_eigen(2 * a), Eigen::MatrixXd(2 * m));
  EXPECT_EQ(to_eigen(a.col(2)), Eigen::VectorXd(m.col(2)));
}

TEST(WithEigen, CopiesIndexedAndRearrangedViews) {
  Eigen::MatrixXd m{{1, 2, 3}, {4, 5, 6}, {7, 8, 9}};
  const auto outer = Eigen::seq(0, 2, 2);
  const auto every = Eigen::seq(0, 2);
  EXPECT_TRUE(holds(from_eigen(m(outer, Eigen::all)), {1, 2, 3, 7, 8, 9}));
  EXPECT_TRUE(holds(from_eigen(std::as_const(m)(every, outer)), {1, 3, 4, 6, 7, 9}));
  EXPECT_TRUE(holds(from_eigen(m(outer, every).transpose()), {1, 7, 2, 8, 3, 9}));
  EXPECT_TRUE(holds(from_eigen(m(outer, outer).array()), {1, 3, 7, 9}));
  EXPECT_TRUE(holds(from_eigen(m(1, outer)), {4, 6}));
  EXPECT_TRUE(holds(from_eigen(m(Eigen::seq(2, 0, -2), 1)), {8, 2}));
  EXPECT_TRUE(holds(from_eigen(m(std::vector{2, 2}, std::array{1, 0})), {8, 7, 8, 7}));
  EXPECT_TRUE(holds(from_eigen(m.topRows(2).reverse()), {6, 5, 4, 3, 2, 1}));
  EXPECT_TRUE(holds(from_eigen(m.topRows(2).rowwise().reverse()), {3, 2, 1, 6, 5, 4}));
  EXPECT_TRUE(holds(from_eigen(m.leftCols(2).reshaped(2, 3)), {1, 7, 5, 4, 2, 8}));
  EXPECT_TRUE(holds(from_eigen(m.diagonal(1)), {2, 6}));
  EXPECT_TRUE(holds(from_eigen(m.row(2).tail(2)), {8, 9}));
  EXPECT_TRUE(holds(from_eigen(m.col(0).head(1).replicate(1, 2)), {1, 1}));
  EXPECT_TRUE(holds(from_eigen(m.colwise().sum()), {12, 15, 18}));
  EXPECT_TRUE(holds(from_eigen(m * m.col(0)), {30, 66, 102}));
  EXPECT_TRUE(holds(from_eigen(m.row(0).array() > 1), {0, 1, 1}));
}

TEST(WithEigen, CopiesMapsAndOtherElements) {
  const std::array<float, 8> memory{0, 1, 2, 3, 4, 5, 6, 7};
  using strides = Eigen::Stride<Eigen::Dynamic, Eigen::Dynamic>;
  using map = Eigen::Map<const Eigen::ArrayXXf, 0, strides>;
  EXPECT_TRUE(holds(from_eigen(map(memory.data(), 2, 2, strides(5, 2))), {0, 5, 2, 7}));
  const Eigen::Matrix<int, 2, 2, Eigen::RowMajor> by_rows{{1, 2}, {3, 4}};
  EXPECT_EQ(from_eigen(by_rows).stride(1), 1);
  EXPECT_EQ(from_eigen(by_rows.transpose()).stride(0), 1);
  EXPECT_TRUE(holds(from_eigen(Eigen::Ref<const Eigen::MatrixXi>(by_rows)), {1, 2, 3, 4}));
  Eigen::Vector2cd z(std::complex(1.0, 2.0), std::complex(3.0, 4.0));
  EXPECT_TRUE(holds(from_eigen(z.imag()), {2, 4}));
  EXPECT_TRUE(holds(imag(from_eigen(z.adjoint())), {-2, -4}));
  const matrix<float16> halves = from_eigen(by_rows.cast<Eigen::half>());
  const matrix<bfloat16> brains = from_eigen(by_rows.cast<Eigen::bfloat16>());
  EXPECT_TRUE(holds(halves + brains, {2, 4, 6, 8}));
}

TEST(WithEigen, CopiesSpecialMatricesInFull) {
  const Eigen::MatrixXd m{{1, 2}, {3, 4}};
  EXPECT_TRUE(holds(from_eigen(m.triangularView<Eigen::Upper>()), {1, 2, 0, 4}));
  EXPECT_TRUE(holds(from_eigen(m.triangularView<Eigen::UnitLower>().transpose()), {1, 3, 0, 1}));
  EXPECT_TRUE(holds(from_eigen(m.selfadjointView<Eigen::Lower>()), {1, 3, 3, 4}));
  EXPECT_TRUE(holds(from_eigen(m.col(1).asDiagonal()), {2, 0, 0, 4}));
  EXPECT_TRUE(holds(from_eigen(Eigen::DiagonalMatrix<float, 2>(5, 6)), {5, 0, 0, 6}));
  const Eigen::PermutationMatrix<3> cycle(Eigen::Vector3i(1, 2, 0));
  EXPECT_TRUE(holds(from_eigen(cycle), {0, 0, 1, 1, 0, 0, 0, 1, 0}));
  const Eigen::MatrixXd normal{{1}, {1}};
  const Eigen::VectorXd scale = Eigen::VectorXd::Ones(1);
  EXPECT_TRUE(holds(from_eigen(Eigen::householderSequence(normal, scale)), {0, -1, -1, 0}));

  const Eigen::SparseMatrix<double> s = m.sparseView();
  EXPECT_TRUE(holds(from_eigen(s.selfadjointView<Eigen::Upper>()).to_dense(), {1, 2, 2, 4}));
  EXPECT_TRUE(holds(from_eigen(s.triangularView<Eigen::Lower>()).to_dense(), {1, 0, 3, 4}));
  EXPECT_TRUE(holds(from_eigen(s * s.transpose()).to_dense(), {5, 11, 11, 25}));
  EXPECT_TRUE(holds(from_eigen(s.col(1)).to_dense(), {2, 4}));
  EXPECT_TRUE(holds(from_eigen(Eigen::SparseVector<double>(s.col(0))).to_dense(), {1, 3}));
}

TEST(WithEigen, SharesMemoryOnTheHost) {
  if (has_real_gpu()) {
    const vector<float> elsewhere(3);
    EXPECT_TRUE(throws<argument_error>([&] { as_eigen(elsewhere); }, {"to_eigen"}));
  }
  const context_scope scope(context::host());
  Eigen::MatrixXd m = Eigen::MatrixXd::Zero(2, 3);
  wrap(m.rightCols(2)) = counting<double>(2, 2);
  EXPECT_EQ(m, (Eigen::MatrixXd{{0, 0, 1}, {0, 2, 3}}));
  wrap(m.row(1).tail(2)) = 7;
  EXPECT_EQ(m, (Eigen::MatrixXd{{0, 0, 1}, {0, 7, 7}}));
  matrix<double> a = counting<double>(2, 3);
  as_eigen(a)(0, 2) = 9;
  as_eigen(a.col(0))(1) = 8;
  EXPECT_TRUE(holds(a, {0, 1, 9, 8, 4, 5}));
}

TEST(WithEigen, CopiesSparseMatrices) {
  Eigen::SparseMatrix<double> s(2, 3);
  s.insert(1, 0) = 4;
  s.insert(0, 2) = 5;
  const csr_matrix<double> ours = from_eigen(s);
  EXPECT_TRUE(holds(ours.to_dense(), {0, 0, 5, 4, 0, 0}));
  EXPECT_EQ(Eigen::MatrixXd(to_eigen(ours.t())), Eigen::MatrixXd(s.transpose()));
}

TEST(WithMpi, TakesOnlyElementsThatAreSideBySide) {
  const context_scope scope(context::host());
  matrix<float> a(3, 4);
  EXPECT_EQ(mpi_data(a.row(1)), a.data() + 4);
  EXPECT_EQ(mpi_data(a.t()), a.data());
  EXPECT_TRUE(throws<argument_error>([&] { mpi_data(a.col(1)); }, {"side by side"}));
  EXPECT_TRUE(throws<argument_error>([&] { mpi_data(a.block(0, 0, 2, 2)); }, {"side by side"}));
}

TEST(DlPack, SharesElementsAndKeepsThemAlive) {
  const std::int64_t before = stats().bytes_in_use;
  DLManagedTensor* exported = nullptr;
  {
    matrix<float> a = counting<float>(3, 4);
    exported = to_dlpack(a.t()(range(1, 3), all));
    EXPECT_EQ(exported->dl_tensor.data, a.data() + 1);
  }
  const DLTensor& described = exported->dl_tensor;
  EXPECT_EQ(described.device.device_type, has_real_gpu() ? kDLCUDA : kDLCPU);
  EXPECT_EQ(std::vector(described.shape, described.shape + described.ndim),
            (std::vector<index_t>{2, 3}));
  EXPECT_EQ(described.dtype.code, kDLFloat);
  EXPECT_TRUE(
      throws<argument_error>([&] { from_dlpack<double, 2>(exported); }, {"32 bits", "double"}));
  EXPECT_TRUE(throws<shape_error>([&] { from_dlpack<float, 1>(exported); }, {"rank is 2"}));
  EXPECT_TRUE(holds(from_dlpack<float, 2>(exported) + 1, {2, 6, 10, 3, 7, 11}));
  EXPECT_EQ(stats().bytes_in_use, before);
}

// As DLPack 1.0 declares it.
struct versioned {
  struct {
    std::uint32_t major, minor;
  } version;
  void* manager_ctx;
  void (*deleter)(versioned*);
  std::uint64_t flags;
  DLTensor dl_tensor;
};

TEST(DlPack, TakesAnotherLibrarysTensor) {
  std::array<int, 5> memory{9, 1, 2, 3, 4};
  std::array<index_t, 2> extents{2, 2};
  int deletions = 0;
  versioned given{
      {1, 0},
      &deletions,
      [](versioned* self) { ++*static_cast<int*>(self->manager_ctx); },
      1,
      {memory.data(), {kDLCPU, 0}, 2, {kDLInt, 32, 1}, extents.data(), nullptr, sizeof(int)}};
  EXPECT_TRUE(throws<argument_error>([&] { from_dlpack<int, 2>(&given); }, {"read-only"}));
  {
    const auto row = from_dlpack<const int, 2>(&given).row(1);
    EXPECT_EQ(row.to_host(), (std::vector{3, 4}));
    auto* const again = to_dlpack<versioned>(row);
    EXPECT_EQ(again->flags, 1);
    again->deleter(again);
    EXPECT_EQ(deletions, 0);
  }
  EXPECT_EQ(deletions, 1);
  given.dl_tensor.device.device_type = kDLVulkan;
  EXPECT_THROW((from_dlpack<const int, 2>(&given)), argument_error);
}

struct every_other {
  static constexpr std::size_t rank() { return 1; }
  static constexpr bool is_strided() { return true; }
  static std::size_t extent(std::size_t /*axis*/) { return 2; }
  static std::size_t stride(std::size_t /*axis*/) { return 2; }
  const double* data_handle() const { return first; }

  const double* first;
};

TEST(Mdspan, AnyTypeOfThatShapeIsWrapped) {
  const vector<double> x{1, 2, 3};
  EXPECT_TRUE(holds(wrap(every_other{x.data()}), {1, 3}));
}

TEST(Transfers, OfManyBuffersArriveWhole) {
  std::vector<int> host(9'000'001);
  std::iota(host.begin(), host.end(), 0);
  vector<int> x(host);
  EXPECT_EQ(sum(x != arange<int>(x.size())).item(), 0);
  x += 1;
  std::iota(host.begin(), host.end(), 1);
  EXPECT_TRUE(x.to_host() == host);
}

}  // namespace
}  // namespace gx::testing
