// Eigen, DLPack and large transfers. ways_in/own_kernels.cu has CUDA's types and its mdspan.
#include <gx/dlpack.hpp>
#include <gx/eigen.hpp>
#include <gx/mdspan.hpp>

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

TEST(WithEigen, SharesMemoryOnTheHost) {
  if (has_real_gpu()) {
    const vector<float> elsewhere(3);
    EXPECT_TRUE(throws<argument_error>([&] { as_eigen(elsewhere); }, {"to_eigen"}));
  }
  const context_scope scope(context::host());
  Eigen::MatrixXd m = Eigen::MatrixXd::Zero(2, 3);
  wrap(m.rightCols(2)) = counting<double>(2, 2);
  EXPECT_EQ(m, (Eigen::MatrixXd{{0, 0, 1}, {0, 2, 3}}));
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
