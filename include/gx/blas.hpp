// The BLAS, by the reference's names without the type letter. Each routine has two forms:
//   - the view form takes the reference's arguments, less sizes, strides and transposes;
//   - the pointer form takes CBLAS's arguments, in CBLAS's order.
// What a zero alpha or beta multiplies has no effect, even if it is NaN.
#pragma once

#include <gx/blas/level1.hpp>
#include <gx/blas/level2.hpp>
#include <gx/blas/level3.hpp>
#include <gx/compound_assignment.hpp>
#include <gx/structure.hpp>
