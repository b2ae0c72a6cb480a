#include "ops/contraction/gemm_loops.hpp"

#include <fmt/format.h>

#include "ops/codegen/functor.hpp"

namespace gx::detail::ops {

bool suits_tensor_cores(const fusion::product_term& product) {
  const bool is_tf32 = product.type() == dtype::float32 && product.allowed == precision::tf32;
  return product.has_formula() ? size_of(product.type()) == 2
                               : size_of(product.type()) <= 2 || is_tf32;
}

tensor_summation::tensor_summation(const fusion::product_term& product)
    : partial(device_type_name(ir::accumulator_type(product.type()))) {
  if (product.allowed != precision::fast_accumulate) {
    promotes = is_floating(product.type()) && size_of(product.type()) == 1;
  } else if (product.type() == dtype::float16) {
    partial = "uint32";
  }
}

operand_format operand_format::in_memory(const gemm_problem& problem, side which, dtype shared_type,
                                         int widest, bool transposes) {
  const gemm_operand first = operand_of(problem.first(), which);
  const dtype type = first.elements.type;
  const int inner = first.inner_axis();
  operand_format format{type, first.depth_is_inner(), true, first.is_conjugated, widest};
  format.asynchronous = problem.target.has_async_copy() && shared_type == type;
  bool packs = true;
  for (const fusion::step& work : problem.members) {
    const gemm_operand operand = operand_of(work, which);
    format.has_unit_stride &= operand.elements.strides[inner] == 1;
    format.asynchronous &= problem.memory.alignment_of(operand.elements) >= size_of(type);
    packs &= is_packable(problem.memory, operand.elements, inner, widest) &&
             operand.extents[inner] % widest == 0;
  }
  // An asynchronous copy cannot transpose a pack.
  if (!packs || (format.asynchronous && transposes && format.depth_is_inner)) format.width = 1;
  return format;
}

std::string operand_format::source(side which) const {
  return fmt::format(R"(  struct {} {{
    using element = {};
    using formula = {};
    static constexpr bool depth_is_inner = {}, has_unit_stride = {}, is_conjugated = {};
    static constexpr int width = {};
    static constexpr bool asynchronous = {};
  }};
)",
                     which == side::left ? "left" : "right", device_type_name(element), formula,
                     depth_is_inner, has_unit_stride, is_conjugated, width, asynchronous);
}

}  // namespace gx::detail::ops
