// The kernels that only large steps get, against the host. The elements are small integers, so
// results are exact in any order.
#include "support/printed_ir.hpp"

namespace gx::testing {
namespace {

template <class T = float>
auto small_integers(auto... extents) {
  return eval(cast<T>(rng((extents + ...)).template integers<int>({extents...}, -3, 4)));
}

// `make` returns a formula of new tensors. Its plan for a GPU must mention the kernel.
template <class T, int Rank>
void check(const std::string& kernel, const std::function<expr<T, Rank>()>& make) {
  EXPECT_TRUE(plan_mentions(make(), kernel)) << explain(make(), target("sm_90"));
  if (!runs_kernels()) return;
  const std::vector<double> found = values(make());
  const context_scope scope(context::host());
  EXPECT_TRUE(same(found, values(make()))) << kernel;
}

TEST(Sliding, Convolutions) {
  check<float, 1>("sliding", [] { return convolve(small_integers(300011), small_integers(37)); });
  check<float, 2>("sliding", [] {
    return relu(convolve(small_integers(900, 333), small_integers(5, 6), convolve_mode::same)) +
           small_integers(333);
  });
}

TEST(Sliding, OtherReducersTypesAndSpacings) {
  check<index_t, 2>("sliding", [] {
    const auto windows = sliding_window(small_integers<double>(7, 9000), 20, axis(1));
    return argmax(windows, axis(2));
  });
  check<float, 1>("sliding", [] {
    const auto x = sliding_window(small_integers<bfloat16>(50000), 24, axis(0));
    const auto y = sliding_window(small_integers(50001)(range(1, end)), 24, axis(0));
    return max(abs(x - y) - as_col(small_integers(49977)), axis(1));
  });
  check<float, 3>("sliding", [] {
    return convolve(small_integers(1200, 500, 3), small_integers(3, 7, 1), convolve_mode::valid);
  });
}

TEST(Segments, OfLongLinesThatRunDownwards) {
  check<bfloat16, 2>("segments",
                     [] { return cumsum(small_integers<bfloat16>(40003, 1008), axis(0)); });
  check<float16, 3>("segments", [] {
    return cumprod(sign(small_integers<float16>(2, 20001, 1008) + 0.5F), axis(1));
  });
  check<double, 3>("a block for each tile",
                   [] { return cumsum(small_integers<double>(2, 700001, 3), axis(1)); });
  check<float, 2>("a block for each tile", [] {
    return recurrence(sign(small_integers(70001, 64)), small_integers(70001, 1), axis(0));
  });
}

TEST(Segments, OfShortRowsAreTakenInTurns) {
  check<float, 3>("teams of 8;", [] { return cumsum(small_integers(3001, 401, 3), axis(1)); });
  check<float16, 3>("running sums", [] {
    return cumprod(sign(small_integers<float16>(5, 9001, 6) + 0.5F), axis(1));
  });
}

TEST(Segments, AreNotNeededForLinesThatASmallTeamHolds) {
  check<bfloat16, 2>("teams of 4;",
                     [] { return cumsum(small_integers<bfloat16>(62001, 68), axis(1)); });
  check<float, 3>("teams of 1;", [] {
    return cumsum(small_integers(37001, 38, 3) + small_integers(38, 1), axis(2));
  });
}

TEST(UnalignedRows, OfSmallElementsMoveInPacks) {
  const auto sum_of = []<class T>(T /*type*/) {
    const auto x = small_integers<T>(301, 3511), wider = small_integers<T>(301, 3514);
    expr<T, 2> all_three = x + 2 * wider(all, range(1, end - 2)) + small_integers<T>(3511);
    EXPECT_NE(explain(all_three, target("sm_90")).source().find("stride::shifted>"),
              std::string::npos);
    return all_three;
  };
  check<bfloat16, 2>("linear", [&] { return sum_of(bfloat16{}); });
  check<std::int8_t, 2>("linear", [&] { return sum_of(std::int8_t{}); });
  check<float16, 1>("streaming", [&] { return max(sum_of(float16{}), axis(1)); });
}

// The product of two arrays, whose second has axis i as its axis places[i] in memory.
expr<float, 3> crossed(const std::array<index_t, 3>& extents, const std::array<int, 3>& places) {
  std::array<index_t, 3> stored{};
  for (int axis = 0; axis < 3; ++axis) stored[places[axis]] = extents[axis];
  const auto other = small_integers(stored[0], stored[1], stored[2]);
  return mul(small_integers(extents[0], extents[1], extents[2]),
             permute(other, places[0], places[1], places[2]));
}
constexpr const char* in_one_pass = "transposing and reducing";

TEST(CrossedOperands, AreSummedInOnePass) {
  check<float, 0>(in_one_pass, [] { return sum(crossed({3, 901, 803}, {0, 2, 1})); });
}

TEST(CrossedOperands, AreReducedAlongAnyAxis) {
  check<float, 2>(in_one_pass, [] { return max(crossed({901, 3, 803}, {2, 1, 0}), axis(1)); });
  check<index_t, 2>(in_one_pass, [] {
    return argmax(crossed({1, 3001, 2803}, {0, 2, 1}), axis(1));
  });
  check<float, 2>(in_one_pass, [] { return sum(crossed({1, 3, 700001}, {0, 2, 1}), axis(1)); });
  // These tiles have a layer for each index of the short axis.
  check<float, 0>(in_one_pass, [] { return sum(crossed({7, 401, 803}, {2, 0, 1})); });
  check<float, 2>(in_one_pass, [] { return min(crossed({9, 304, 4001}, {2, 1, 0}), axis(1)); });
  check<float, 2>(in_one_pass, [] { return sum(crossed({4001, 403, 5}, {2, 1, 0}), axis(0)); });
}

TEST(CrossedOperands, OfShortRowsLeaveTheirResultsToBeMovedLater) {
  check<bfloat16, 2>("transposes", [] {
    return sum(permute(small_integers<bfloat16>(45001, 48, 2), 1, 0, 2), axis(2));
  });
  // One kept axis is too long to lie inside the other.
  check<float, 2>("teams of 1;", [] { return max(crossed({500001, 9, 2}, {1, 0, 2}), axis(2)); });
  check<float, 3>("on chip", [] {
    const auto x = permute(small_integers(5, 300007, 3), 1, 0, 2);
    return x - max(x, axis(2), keepdims);
  });
}

TEST(ResidentColumns, OfAnyLengthTakeSeveralRounds) {
  for (const index_t length : {33, 307}) {
    const auto twice_centred = [=]<class T>(T /*type*/) {
      const auto x = small_integers<T>(3, length, 1400000 / length / 4 * 4 + 4);
      const auto below = x - max(x, axis(1), keepdims);
      return below - min(below + x, axis(1), keepdims);
    };
    check<float16, 3>("columns on chip", [&] { return twice_centred(float16{}); });
    if (length <= 256) check<double, 3>("columns on chip", [&] { return twice_centred(0.0); });
  }
}

TEST(ResidentColumns, OfShortRows) {
  for (const std::pair<index_t, index_t> sizes : {std::pair{19, 3}, {400, 3}, {500, 6}}) {
    check<float, 3>("columns on chip", [=] {
      const auto [length, width] = sizes;
      const auto x = small_integers(4200000 / length / width + 1, length, width);
      return x - sum(x, axis(1), keepdims);
    });
  }
}

// A line with k zeros, and otherwise minus infinity, has 1 / k at those.
TEST(ResidentColumns, AndRowsShareTheExponentialsOfASoftmax) {
  const auto counts = []<class T>(T /*type*/, int along) {
    const auto x = small_integers<T>(2100, 50, 40);
    const auto shares = softmax(cast<T>(where(x == 3, 0.F, -float(infinity))), axis(along));
    return round(where(shares == 0, 0.F, 1 / cast<float>(shares)));
  };
  check<float, 3>("columns on chip", [&] { return counts(float{}, 1); });
  check<float, 3>("rows on chip", [&] { return counts(bfloat16{}, 2); });
}

TEST(CrossedOperands, AreTransposedBeforeTheirRowsAreTaken) {
  const auto places = [] { return eval(mod(7 * arange<index_t>(17), 15)); };
  check<float, 2>("copy -> temporary",
                  [&] { return 2 * take(small_integers(250001, 15).t(), places(), axis(0)); });
  // A reduction can follow the source's own order.
  const auto total = sum(take(small_integers(250001, 15).t(), places(), axis(0)));
  EXPECT_FALSE(plan_mentions(total, "copy -> temporary"));
}

TEST(SmallOperands, AreRearrangedForALargeMap) {
  check<float16, 3>("rearranges", [] {
    return mod(small_integers<float16>(601, 1103, 18), 2) + small_integers<float16>(1103, 1);
  });
  check<float, 3>("rearranges",
                  [] { return small_integers(401, 120, 186) - small_integers(186, 120).t(); });
}

TEST(ShortColumns, AreReducedSeveralByEachThread) {
  check<index_t, 2>("teams of 1;", [] { return argmin(small_integers(3, 2, 190001), axis(1)); });
}

TEST(WideStencils, StoreRowsThatDoNotSuitTheirPacks) {
  const auto star = []<class T>(T /*type*/, index_t radius) {
    const auto u = small_integers<T>(37, 122, 760);
    const auto at = [&](index_t i, index_t j, index_t k) {
      const auto along = [&](index_t shift) { return range(radius + shift, end - radius + shift); };
      return u(along(i), along(j), along(k));
    };
    expr<T, 3> total = at(0, 0, 0);
    for (index_t d = 1; d <= radius; ++d)
      total = total + at(d, 0, 0) - at(-d, 0, 0) + 2 * at(0, d, 0) - at(0, -d, 0) - at(0, 0, d) +
              2 * at(0, 0, -d);
    EXPECT_NE(explain(total, target("sm_90")).source().find("deals_results = true"),
              std::string::npos);
    return total;
  };
  check<float, 3>("shifted windows", [&] { return star(float{}, 1); });
  check<float16, 3>("shifted windows", [&] { return star(float16{}, 3); });
}

TEST(Sweeps, OfManyLongRows) {
  for (const index_t columns : {20011, 32768}) {
    check<float, 2>("one block for each row", [=] {
      const auto x = small_integers(index_t{1500}, columns);
      return x - sum(x, axis(1), keepdims);
    });
  }
}

TEST(Segments, OfShortRowsThatTheNextBatchContinues) {
  check<float, 3>("running sums", [] {
    return cumsum(small_integers(3001, 205, 2) + small_integers(205, 1), axis(0));
  });
}

TEST(Pieces, OfShortRowsAreJoinedOnChip) {
  check<bfloat16, 2>("joined rows", [] {
    const index_t rows = 1100003;
    return concat(small_integers<bfloat16>(4, rows).t(), 2 * small_integers<bfloat16>(rows, 4),
                  -small_integers<bfloat16>(rows + 1, 4)(range(1, end), all), axis(1));
  });
}

TEST(Pieces, OfAnyLengthsAndTypesAreJoinedOnChip) {
  check<float, 3>("joined rows", [] {
    const index_t rows = 300007;
    return concat(small_integers<int8_t>(rows, 2, 5) * 0.5F, ones<float>({rows, 1, 5}),
                  small_integers(rows, 4, 7)(all, range(1, end), range(1, 6)), axis(1));
  });
  check<int8_t, 3>("joined rows", [] {
    return concat(small_integers<int8_t>(3002, 2401, 3), small_integers<int8_t>(3002, 2401, 1),
                  axis(2));
  });
}

TEST(Pieces, OfComplexNumbersAreJoinedOnChip) {
  const matrix<std::complex<double>> z = small_integers(400001, 5) * std::complex(1.0, 2.0);
  const auto left = z(all, range(0, 3)), right = z(all, range(3, 5));
  EXPECT_TRUE(plan_mentions(concat(conj(right), left, axis(1)), "joined rows"));
  EXPECT_FALSE(plan_mentions(roll(z, 2, axis(1)), "joined rows"));
  if (!runs_kernels()) return;
  const matrix<std::complex<double>> joined = concat(conj(right), left, axis(1));
  EXPECT_EQ(max(abs(joined(all, range(0, 2)) - conj(right))).item(), 0);
  EXPECT_EQ(max(abs(joined(all, range(2, 5)) - left)).item(), 0);
}

TEST(Pieces, SpareTheLoadsThatAChoiceByPlaceRulesOut) {
  check<float, 3>("a piece", [] {
    return stack(small_integers(2100, 1704), small_integers(1704, 2100).t(),
                 small_integers(2100, 1704), axis(1));
  });
}

// Squares would give each matrix a block, and leave nearly all of its threads idle.
TEST(Transposes, OfSmallMatricesWhoseRowsLieApart) {
  {
    const context_scope scope(context::host());
    const tensor<bfloat16, 4> x(80000, 6, 7, 34, uninitialized), y(80000, 7, 34, 6, uninitialized);
    const auto both = tanh(x) + x(all, range(0, 1), range(0, 1), all) + permute(y, 0, 3, 1, 2);
    for (const char* squares : {"4x4 elements a thread", "8x8 elements a thread"})
      EXPECT_FALSE(plan_mentions(softmax(both, axis(0)), squares));
  }
  check<double, 4>("18x18x1",
                   [] { return permute(small_integers<double>(18, 101, 18, 18), 3, 1, 2, 0) + 1; });
  check<float, 2>("elements a block",
                  [] { return small_integers(1001, 803, 2)(all, all, 1).t() + 1; });
  check<bfloat16, 4>("elements a block", [] {
    return permute(small_integers<bfloat16>(3001, 7, 34, 6), 0, 3, 1, 2) +
           small_integers<bfloat16>(3001, 6, 7, 34);
  });
}

// The lines are no multiple of what a team takes in one round.
TEST(Streaming, CoversLinesEvenly) {
  check<float, 1>("streaming", [] { return sum(small_integers(50021, 168), axis(1)); });
  check<index_t, 2>("streaming", [] { return argmax(small_integers(1301, 5, 1303), axis(1)); });
  check<float, 2>("streaming", [] { return max(small_integers(301, 145, 201), axis(1)); });
}

TEST(Gathers, FromATransposedArray) {
  check<float, 3>("transposing", [] {
    return take(permute(small_integers(203, 30, 101), 2, 1, 0), small_integers<int>(40) + 3,
                axis(1));
  });
  check<bfloat16, 4>("elements a block", [] {
    const auto source = permute(small_integers<bfloat16>(7, 130, 101, 7), 0, 3, 1, 2);
    return take(source, small_integers<int>(9) + 3, axis(0));
  });
}

}  // namespace
}  // namespace gx::testing
