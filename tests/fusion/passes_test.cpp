// Each pass of the planner, by the text that it leaves.
#include "support/printed_ir.hpp"

namespace gx::testing {
namespace {

class Passes : public ::testing::Test {
 protected:
  const matrix<float> a = unfilled(4, 4), b = unfilled(4, 4);
};

TEST_F(Passes, MergeEqualNodes) {
  EXPECT_EQ(after("merge_equal_nodes", exp(a).t() / exp(a).t()), R"(
%0: float 4x4 = input{array=0}
%1: float 4x4 = exp %0
%2: float 4x4 = view[i1, i0] %1
%3: float 4x4 = divide %2, %2
store %3 as float 4x4 strides 4,1
)");
}

TEST_F(Passes, OrderAChainOfProducts) {
  EXPECT_EQ(after("order_product_chain", a * b * b.row(1)), R"(
%0: float 4x4 = input{array=0}
%1: float 4x4 = input{array=1}
%2: float 4 = input{array=2}
%3: float 4 = product{operand_type=float, allowed=full} %1, %2
%4: float 4 = product{operand_type=float, allowed=full} %0, %3
store %4 as float 4 strides 1
)");
}

TEST_F(Passes, KeepAProductThatHasAnotherUser) {
  const auto shared = a * b;
  EXPECT_EQ(after("order_product_chain", shared * b.row(1), shared),
            after("merge_equal_nodes", shared * b.row(1), shared));
}

TEST_F(Passes, ContractAMultiplyAndAnAdd) {
  EXPECT_EQ(after("contract_multiply_add", a - b % a), R"(
%0: float 4x4 = input{array=0}
%1: float 4x4 = input{array=1}
%2: float 4x4 = negate %1
%3: float 4x4 = fma %2, %0, %0
store %3 as float 4x4 strides 4,1
)");
  EXPECT_EQ(after("contract_multiply_add", a % b + a, a % b),
            after("merge_equal_nodes", a % b + a, a % b));
}

TEST_F(Passes, TurnViewsIntoStrides) {
  EXPECT_EQ(after("build_graph", exp(a).t().row(1)), R"(
%0: float = input{array=0}
%5: float = read_value{result=0, is_address=0} %0 at 4 strides 4 offset 1
%6: float = applied_value{code=exp} %5
outputs %6
)");
}

TEST_F(Passes, GiveAProductItsEpilogue) {
  EXPECT_EQ(after("make_steps", relu(a * b + a.row(0))), R"(
product 4x4, depth 4, of float; then add, relu -> result
  %0: float = product
  %1: float = load input 3 at 4x4 strides 0,1
  %2: float = add %0, %1
  %3: float = relu %2
  store %3 in result at 4x4 strides 4,1
)");
}

TEST_F(Passes, MoveAnOperandIntoTheLoads) {
  const auto formula = relu(unfilled(1 << 16, 256)) * unfilled(256, 32);
  EXPECT_EQ(after("make_steps", formula), R"(
elementwise on 16777216 elements: relu -> temporary 1
  %0: float = load input 1 at 65536x256 strides 256,1
  %1: float = relu %0
  store %1 in temporary 1 at 65536x256 strides 256,1
product 65536x32, depth 256, of float -> result
  %0: float = product
  store %0 in result at 65536x32 strides 32,1
)");
  EXPECT_EQ(after("fuse_operands", formula), R"(
an operand by relu as it is loaded; product 65536x32, depth 256, of float -> result
  %0: float = product
  store %0 in result at 65536x32 strides 32,1
)");
}

TEST_F(Passes, MergeAxesThatEveryAccessAllows) {
  EXPECT_EQ(after("order_axes", -a), R"(
elementwise on 16 elements: negate -> result
  %0: float = load input 1 at 1x16 strides 0,1
  %1: float = negate %0
  store %1 in result at 1x16 strides 0,1
)");
}

}  // namespace
}  // namespace gx::testing
