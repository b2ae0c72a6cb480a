// Work on the results of a reduction is done once for each, and gives what it gave in place.
#include "support/printed_ir.hpp"

namespace gx::testing {
namespace {

template <class T>
void expect_as_on_the_host(const std::function<expr<T, 2>()>& make, double error) {
  const std::vector<double> found = values(make());
  const context_scope scope(context::host());
  EXPECT_TRUE(near(found, values(make()), error, error / 1000));
}

TEST(AfterReductions, CostlyWorkMovesToTheStepThatReduces) {
  const auto standardised = [] {
    const matrix<float> x = rng(1).uniform<float>({1100, 1001}) + arange<float>(1001) / 1000;
    return expr(x / sqrt(variance(x, axis(0)) + 1) + log(mean(x, axis(0))) + 5);
  };
  EXPECT_TRUE(plan_mentions(standardised(), "elements: divide, add, add -> result"));
  if (runs_kernels()) expect_as_on_the_host<float>(standardised, 1e-5);
}

TEST(AfterReductions, ASoftmaxOfDoublesSumsItsOwnExponentials) {
  const auto weights = [](int along) {
    matrix<double> x = 30 * rng(2).normal<double>({70, 90});
    x(3, 4) = infinity;
    x(5, 6) = -infinity;
    x.row(8) = -infinity;
    return expr(softmax(x, axis(along)));
  };
  for (const int along : {0, 1}) {
    EXPECT_TRUE(plan_mentions(weights(along), "exp, reduce<sum>"));
    if (runs_kernels()) expect_as_on_the_host<double>([&] { return weights(along); }, 1e-13);
  }
}

}  // namespace
}  // namespace gx::testing
