// The BLAS, on gx's tensors and views.
#pragma once

#include <gx/blas/gemm.hpp>
