// Sparse matrices, their algebra, their products in expressions, and iterative solvers.
#pragma once

#include <gx/compound_assignment.hpp>
#include <gx/sparse/algebra.hpp>
#include <gx/sparse/matrices.hpp>
#include <gx/sparse/products.hpp>
#include <gx/sparse/solvers.hpp>
