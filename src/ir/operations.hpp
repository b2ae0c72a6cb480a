// The operations of the IR. Each has a name, and lists its attributes by name, from which its text,
// its hash and its part of the cache key all follow. verify.cpp has the rules for their types.
#pragma once

#include <gx/core/operations.hpp>
#include <gx/core/precision.hpp>
#include <gx/core/reductions.hpp>
#include <gx/core/shape.hpp>
#include <gx/core/structure.hpp>

#include "ir/attributes.hpp"

namespace gx::detail::ir {

// ---- Leaves

struct input {
  int array;  // among dag::inputs
  GX_OPERATION(input, array)
};

struct scalar {
  int number;  // among the host scalars of a run
  GX_OPERATION(scalar, number)
};

// An integer that the plan may depend on, which a scalar is not.
struct constant {
  index_t number;
  GX_OPERATION(constant, number)
};

// Each element's position in row-major order.
struct iota {
  GX_OPERATION(iota)
};

// ---- Element by element. The operands broadcast.

struct elementwise {
  operation code;
  dtype operand_type;  // to which the operands are converted; a cast does nothing else
  GX_OPERATION(elementwise, code, operand_type)
};

struct call {
  int function;  // among dag::functions
  GX_OPERATION(call, function)
};

// ---- The same elements in other places

struct view {
  int map;  // among dag::maps
  GX_OPERATION(view, map)
};

struct reshape {
  GX_OPERATION(reshape)
};

// Of a source, indices, and the address at which to report a bad one. A vector of indices picks
// slices. Any others have the result's extents and pick single elements, from a vector or from a
// source that broadcasts to them along its other axes.
struct take {
  int axis;
  bool is_in_range = false;  // by construction, so that no index needs a check
  GX_OPERATION(take, axis, is_in_range)
};

// Of a source, and a shift that is less than its extent and not negative.
struct roll {
  int axis;
  GX_OPERATION(roll, axis)
};

// Of two parts, neither of which has extent 0 along the axis.
struct concat {
  int axis;
  GX_OPERATION(concat, axis)
};

// The whole matrix that a stored triangle stands for.
struct structured {
  structure form;
  GX_OPERATION(structured, form)
};

// ---- Many elements for each result

struct product {
  dtype operand_type;
  std::optional<precision> allowed;  // left to the context until a statement runs
  GX_OPERATION(product, operand_type, allowed)
};

// Of the six arrays of fusion::sparse_term, in its order, and a dense operand.
struct sparse_product {
  bool is_conjugated;
  GX_OPERATION(sparse_product, is_conjugated)
};

struct reduce {
  reduction kind;
  axis_set axes;
  dtype operand_type;
  GX_OPERATION(reduce, kind, axes, operand_type)
};

// Of a triangular matrix and a right side. Only the diagonals within the bandwidth are read.
struct solve {
  structure form;
  std::optional<index_t> bandwidth;
  GX_OPERATION(solve, form, bandwidth)
};

// Of a batch of small square matrices along the first axis, and for solutions, their right sides.
// The pivots are one column. A second result has, for each matrix, the number of the first pivot
// that is zero or, for a Cholesky factor, not positive and finite, or else -1.
struct eliminate {
  elimination_goal goal;
  GX_OPERATION(eliminate, goal)
};

// Its first two operands, which are the best elements of each of the third's lines along the last
// axis, and their places. A planner that has a quicker way to those may leave them out.
struct best {
  bool descends;
  GX_OPERATION(best, descends)
};

// Zeros, each combined with the slices of terms whose indices name it. The operands are as take's,
// and with the address 0 a bad index is passed over. A fourth, which is an input, takes the place
// of the zeros.
struct scatter {
  int axis;
  scatter_rule rule;
  GX_OPERATION(scatter, axis, rule)
};

// Over the last `rank` axes, none of which has length 1. The operand is converted to the type that
// the kind takes.
struct fourier {
  fourier_kind kind;
  int rank;
  GX_OPERATION(fourier, kind, rank)
};

// ---- Line operations. Each turns its operands' lines along an axis into lines of as many results.

struct scan {
  int axis;
  reduction kind;  // sum, prod or recurrence
  GX_OPERATION(scan, axis, kind)
};

// Orders the first operand stably, with NaN last. A second operand holds each element's place
// in its line, and moves with it.
struct sort {
  int axis;
  bool descends;
  GX_OPERATION(sort, axis, descends)
};

// `Others` and then every line operation, which is also a kind of step.
template <class... Others>
using with_line_operations = choice<Others..., scan, sort>;

using any_line_operation = with_line_operations<>;

template <class T>
concept line_operation = std::is_same_v<T, std::remove_cvref_t<T>> &&
    std::is_constructible_v<any_line_operation, std::in_place_type_t<T>>;

// A further result of its operand, which itself stands for result 0.
struct result {
  int number;
  GX_OPERATION(result, number)
};

using any_operation =
    with_line_operations<input, scalar, constant, iota, elementwise, call, view, reshape, take,
                         roll, concat, structured, product, sparse_product, reduce, solve,
                         eliminate, best, scatter, fourier, result>;

// The type in which a product is summed.
constexpr dtype accumulator_type(dtype operand) {
  return operand == dtype::boolean ? dtype::int32 : compute_type(product_type(operand));
}

// That of a product's value.
constexpr dtype product_result_type(dtype operand) {
  return operand == dtype::boolean ? operand : accumulator_type(operand);
}

}  // namespace gx::detail::ir
