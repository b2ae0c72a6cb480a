// What the pieces of code in the manual take for granted. See scripts/check_docs.py.
#pragma once

#include <gx/distribution.hpp>
#include <gx/dlpack.hpp>
#include <gx/eigen.hpp>
#include <gx/gx.hpp>

#include <iostream>

// NOLINTBEGIN(readability-identifier-naming)
struct names_in_docs {
  gx::matrix<float> A, B, C, D, W, X, error;
  gx::vector<float> bias, f, p, q, r, x, y, row_scales, column_scales;
  gx::vector<int> i;
  gx::scalar<float> count, length;
  float alpha, beta, rate, scale_a, scale_b;
  float *a, *b, *c, *d, *e;
  int m, n, k, lda, ldb, ldc, ldd;
  void* stream;
};
// NOLINTEND(readability-identifier-naming)
