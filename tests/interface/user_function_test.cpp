#include "support/support.hpp"

namespace gx::testing {
namespace {

function<float(float, float)> leaky() {
  return {"leaky", "x, slope", "return x > 0 ? x : slope * x;",
          [](float x, float slope) { return x > 0 ? x : slope * x; }};
}

TEST(UserFunction, FusesLikeABuiltInOne) {
  const auto f = leaky();
  const matrix<float> a{{1, -2}, {3, 4}};
  const vector<float> slopes{0.5, 0.25};
  EXPECT_TRUE(holds(f(a * a - 7, slopes) + 1, {-5, -3.25, 9, 4}));
  EXPECT_TRUE(holds(sum(f(cast<bfloat16>(a), 0.5)), {7}));
  EXPECT_TRUE(holds(f(a, 2) * a, {-11, -18, 15, 10}));
  const plan_report report = explain(f(a * a, 0.5));
  EXPECT_EQ(report.steps(), 1);
  EXPECT_NE(text_of(report).find("leaky"), std::string::npos);
}

TEST(UserFunction, TakesMixedTypesAndManyParameters) {
  const function<index_t(bool, int, double, float, float, float, std::uint8_t)> f(
      "mixed", "a,b,c, d, e, f, g",
      "if (a) return g;\nreturn b + 10 * floor(c) + d * e * f;  // a comment",
      [](bool a, int b, double c, float d, float e, float f, std::uint8_t g) {
        return a ? g : b + 10 * std::floor(c) + d * e * f;
      });
  const vector<int> i{0, 1, 2};
  const expr<index_t, 1> kept = f(i == 1, i, i + 0.5, 100, i, 2, 255);
  EXPECT_TRUE(holds(kept + kept, {0, 510, 844}));
}

TEST(UserFunction, OfOneNameAreToldApart) {
  const vector<float> x{1, 2};
  for (const int factor : {2, 3}) {
    const function<float(float)> scaled("scaled", "x", "return " + std::to_string(factor) + " * x;",
                                        [factor](float x) { return float(factor) * x; });
    const auto formula = leaky()(scaled(-x), 1);  // which outlives its first function
    EXPECT_TRUE(holds(formula, {-1.0 * factor, -2.0 * factor}));
  }
}

TEST(UserFunction, BadNamesAreRefused) {
  const auto make = [](const char* name, const char* parameters) {
    function<float(float)>(name, parameters, "return x;", [](float x) { return x; });
  };
  EXPECT_TRUE(throws<argument_error>([&] { make("my f", "x"); }, {"my f", "identifier"}));
  EXPECT_TRUE(
      throws<argument_error>([&] { make("f", "float x"); }, {"1 parameters", "without types"}));
  EXPECT_THROW(leaky()(vector<float>(2), vector<float>(3)), shape_error);
}

TEST(UserFunction, AMistakePointsAtTheUsersLine) {
  if (!has_nvrtc()) GTEST_SKIP() << "needs NVRTC";
  const vector<float> x(4);
  const auto expect_error = [&](const char* body, std::string_view place, std::string_view cause) {
    const auto same = [](float value) { return value; };
    const std::string origin = "user_function_test.cpp:" + std::to_string(__LINE__ + 1);
    const function<float(float)> f("mine", "x", body, same);
    EXPECT_TRUE(throws<compile_error>([&] { explain(f(x), target("sm_90")).compile(); },
                                      {origin, place, cause}));
    if (!has_real_gpu()) return;
    EXPECT_TRUE(throws<compile_error>([&] { eval(f(x)); }, {origin, place, cause}));
  };
  expect_error("float y = x;\nreturn expq(y);", "mine(2)", "expq");
  expect_error("x * 2;", "mine(2)", "missing return");
  expect_error("if (x > 0) {\nreturn x;", "mine(", "expected a \"}\"");
  EXPECT_NO_THROW(
      explain(results(leaky()(x, 1), leaky()(x(range(0, 2)), 1)), target("sm_75")).compile());
}

}  // namespace
}  // namespace gx::testing
