// The IR's text, its verifier and its key.
#include "runtime/recording/term.hpp"
#include "support/printed_ir.hpp"

namespace gx::testing {
namespace {

namespace ir = detail::ir;

std::vector<std::int64_t> key_of(const ir::dag& source) {
  std::vector<std::int64_t> key;
  make_key(source, key);
  return key;
}

TEST(Ir, PrintsTypesShapesAndNamedAttributes) {
  const matrix<bfloat16> a = unfilled<bfloat16>(4, 3);
  EXPECT_EQ(after("record", argmax(flip(relu(a * a.t()), axis(0)).col(2))), R"(
%0: bfloat16 4x3 = input{array=0}
%1: bfloat16 3x4 = input{array=1}
%2: float 4x4 = product{operand_type=bfloat16, allowed=full} %0, %1
%3: float 4x4 = relu %2
%4: float 4x4 = view[-1 i0 + 3, i1] %3
%5: float 4 = view[i0, 2] %4
%6: int64 scalar = reduce{kind=argmax, axes=1, operand_type=float} %5
store %6 as int64 offset 0
)");
}

TEST(Ir, IsTheSameFromAFormulaAndFromATerm) {
  const matrix<float16> a = unfilled<float16>(4, 4);
  const detail::window& twin = detail::access::window_of(a);
  const auto value = reduce(detail::reduction::sum, detail::terms::matmul(twin, twin) + twin, 1);
  const std::array sources{value.as_formula(value.type())};
  EXPECT_EQ(key_of(detail::statement(sources).dag_for_new_tensors(sources)),
            key_of(ir_of(sum(a * a + a, axis(1)))));
}

TEST(Ir, HasAKeyForEachAttributeAndNoneForValues) {
  const matrix<float> a = unfilled(4, 4), b = unfilled(4, 4);
  EXPECT_EQ(key_of(ir_of(2 * a)), key_of(ir_of(3 * b)));
  EXPECT_NE(key_of(ir_of(sum(a, axis(0)))), key_of(ir_of(sum(a, axis(1)))));
  EXPECT_NE(key_of(ir_of(sum(a))), key_of(ir_of(max(a))));
  EXPECT_NE(key_of(ir_of(a * b)), key_of(ir_of(matmul(a, b, precision::tf32))));
  EXPECT_NE(key_of(ir_of(symmetric(a, lower))), key_of(ir_of(symmetric(a, upper))));
  EXPECT_NE(key_of(ir_of(a - b)), key_of(ir_of(a - a)));
}

TEST(Ir, VerifierNamesTheNodeThatBreaksARule) {
  const matrix<float> a = unfilled(4, 3);
  const ir::dag sound = ir_of(sum(exp(a) * a.t(), axis(0)));
  verify(sound);
  const auto refuses = [&](std::string_view part, auto damage) {
    ir::dag broken = sound;
    damage(broken);
    return throws<error>([&] { verify(broken); }, {part});
  };
  EXPECT_TRUE(refuses("%1 breaks", [](ir::dag& all) { all.nodes[1].type = detail::dtype::int32; }));
  EXPECT_TRUE(refuses("%1 breaks", [](ir::dag& all) { all.nodes[1].operands = {3}; }));
  EXPECT_TRUE(refuses("%3 breaks", [](ir::dag& all) { all.nodes[3].extents[0] = 5; }));
  EXPECT_TRUE(refuses("%4 breaks", [](ir::dag& all) { all.nodes[4].operands.push_back(0); }));
  EXPECT_TRUE(refuses("store of %3", [](ir::dag& all) { all.stores[0].source = 3; }));
}

}  // namespace
}  // namespace gx::testing
