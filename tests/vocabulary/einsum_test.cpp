// tests/oracle compares random subscripts with NumPy. These are about plans, types and errors.
#include "support/support.hpp"

namespace gx::testing {
namespace {

TEST(Einsum, KnowsItsRankAndTypeWhenCompiling) {
  const matrix<std::int8_t> a{{100, 2}, {3, 100}};
  static_assert(std::is_same_v<decltype(einsum<"ii">(a)), expr<std::int8_t, 0>>);
  static_assert(std::is_same_v<decltype(einsum<"...j, jk">(a, a)), expr<int, 2>>);
  EXPECT_TRUE(holds(einsum<"ij,ij->">(a, a), {20013}));
  EXPECT_TRUE(holds(einsum<"ij,kl->lj">(a, a), {10609, 10506, 10506, 10404}));
  EXPECT_TRUE(holds(einsum<"ij,j->i">(a > 50, a.row(0) < 50), {0, 1}));
  EXPECT_TRUE(holds(tensordot(a, a), {20013}));
  EXPECT_TRUE(holds(tensordot<0>(a.row(0), a.row(1)), {300, 10000, 6, 200}));
}

TEST(Einsum, ChoosesItsOrder) {
  const matrix<float> a(256, 256);
  const tensor<float, 4> integrals(16, 16, 16, 16);
  const matrix<float> c(16, 16);
  EXPECT_LE(explain(einsum<"ij,kl,jk,l->i">(a, a, a, a.row(0))).temporary_bytes(), 4096);
  EXPECT_LE(explain(einsum<"pi,qj,pqrs,rk,sl->ijkl">(c, c, integrals, c, c)).temporary_bytes(),
            3 * sizeof(float) * integrals.size());
}

TEST(Einsum, TakesAnEpilogueAndCopiesNoOperandWithLongRows) {
  const tensor<float, 3> t(8, 32, 128);
  const matrix<float> m(16, 32);
  EXPECT_EQ(explain(relu(einsum<"akc,bk->abc">(t, m) + 1)).steps(), 1);
  EXPECT_EQ(explain(relu(einsum<"abk,kc->abc">(t, matrix<float>(128, 64)) + 1)).steps(), 1);
}

TEST(Einsum, OfManyOperands) {
  const matrix<int> f{{1, 1}, {1, 0}};
  EXPECT_TRUE(holds(einsum<"ab,bc,cd,de,ef,fg,gh,hi,ij,jk,kl">(f, f, f, f, f, f, f, f, f, f, f),
                    {144, 89, 89, 55}));
}

TEST(Einsum, ShowsWhereSubscriptsAreWrong) {
  const matrix<float> a(2, 3);
  const auto refuses = [&](std::string_view subscripts, std::string_view reason,
                           std::size_t place) {
    const std::string mark = "\n  " + std::string(place, ' ') + '^';
    return throws<argument_error>([&] { einsum<2>(subscripts, a, a); }, {reason, mark});
  };
  EXPECT_TRUE(refuses("ij,k1->ik", "are letters", 4));
  EXPECT_TRUE(refuses("ij,kj-ik", "are letters", 5));
  EXPECT_TRUE(refuses("i......,kj", "are letters", 4));
  EXPECT_TRUE(refuses("ij->ij", "for each operand", 2));
  EXPECT_TRUE(refuses("ij,kj,k", "for each operand", 5));
  EXPECT_TRUE(refuses("ij,kjl->ik", "for each axis", 3));
  EXPECT_TRUE(refuses("ij,kj->ii", "only once", 8));
  EXPECT_TRUE(refuses("ij,kj->zk", "some operand", 7));
  EXPECT_TRUE(refuses("...j,kj->k", "needs ...", 10));
  EXPECT_TRUE(throws<argument_error>([&] { einsum<2>("ij,ij->i", a, a); }, {"einsum<1>"}));
  EXPECT_TRUE(
      throws<shape_error>([&] { einsum<"ij,jk">(a, a); }, {"j has extent 3 in operand 1 and 2"}));
}

}  // namespace
}  // namespace gx::testing
