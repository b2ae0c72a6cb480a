// Sparse matrices, and their products in expressions.
#pragma once

#include <gx/sparse/matrices.hpp>
#include <gx/sparse/products.hpp>
