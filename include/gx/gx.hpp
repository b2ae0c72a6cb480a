// gx: fused tensor expressions for the GPU. This header brings in all of it.
#pragma once

#include <gx/version.hpp>

// Under an older standard, the rest would bury that header's message in errors.
#if __cplusplus >= 202002L
#include <gx/blas.hpp>
#include <gx/capture.hpp>
#include <gx/compound_assignment.hpp>
#include <gx/context.hpp>
#include <gx/elementwise.hpp>
#include <gx/explain.hpp>
#include <gx/expr.hpp>
#include <gx/function.hpp>
#include <gx/indexing.hpp>
#include <gx/io.hpp>
#include <gx/linalg.hpp>
#include <gx/prepare.hpp>
#include <gx/product.hpp>
#include <gx/profile.hpp>
#include <gx/rearrange.hpp>
#include <gx/reduce.hpp>
#include <gx/results.hpp>
#include <gx/scatter.hpp>
#include <gx/sort.hpp>
#include <gx/sources.hpp>
#include <gx/sparse.hpp>
#include <gx/structure.hpp>
#include <gx/tensor.hpp>
#include <gx/view.hpp>
#include <gx/vocabulary/assembly.hpp>
#include <gx/vocabulary/einsum.hpp>
#include <gx/vocabulary/fft.hpp>
#include <gx/vocabulary/matrices.hpp>
#include <gx/vocabulary/neighbours.hpp>
#include <gx/vocabulary/order.hpp>
#include <gx/vocabulary/selection.hpp>
#include <gx/vocabulary/statistics.hpp>
#include <gx/wrap.hpp>
#endif
