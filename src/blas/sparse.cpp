#include <gx/sparse/products.hpp>

#include "blas/routine.hpp"

namespace gx::detail {

void update_with_product(const coefficient& alpha, const blas_argument& product,
                         const coefficient& beta, const window& result) {
  const blas::routine call("spmv", {product.elements.type, result.type});
  const shape& extents = product.elements.where.extents;
  call.require(extents == result.where.extents, {{"S x", extents}, {"y", result.where.extents}},
               "they must agree");
  call.assign(result, combination(call.scale_of(alpha), std::identity{}, product,
                                  call.scale_of(beta), result));
}

}  // namespace gx::detail
