// Sparse matrices, and their products in expressions.
#pragma once

#include <gx/compound_assignment.hpp>
#include <gx/sparse/matrices.hpp>
#include <gx/sparse/products.hpp>
