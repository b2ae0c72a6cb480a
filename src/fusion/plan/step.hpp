// One fused piece of work, in the form in which any back end can run it.
#pragma once

#include <algorithm>
#include <memory>
#include <optional>
#include <utility>

#include "fusion/plan/buffers.hpp"
#include "fusion/plan/grid.hpp"
#include "fusion/plan/weights_form.hpp"

namespace gx::detail::fusion {

enum class instruction_kind : std::uint8_t {
  load,     // `source` indexes step::loads
  scalar,   // `source` numbers the host scalar
  product,  // the element of the step's product_term or sparse_term
  apply,    // `code` on earlier instructions
  reduce,   // `source` is the reduction, of a value and, if it finds one, an index
};

struct instruction {
  instruction_kind kind{};
  dtype type{};
  operation code{};
  int source = 0;
  std::vector<int> operands;
  std::shared_ptr<const user_function> function;  // of a call

  std::string_view operation_name() const {
    return function ? function->name : properties_of(code).name;
  }
};

struct store {
  access to;
  int value = 0;            // an instruction of the same type
  bool is_reduced = false;  // constant along the step's reduced axes, and written once for them
};

// How the reductions of a step run. In a finished plan, the kept axes come before the reduced ones,
// except that the columns may be either. If there is a product, the columns are reduced.
struct reduction_axes {
  // Numbers the results in row-major order, so its stride is 0 along the reduced axes.
  access kept;
  // Whether results meet single elements again. Then only the columns or only the rows are reduced,
  // and a line along those is short enough to stay in registers.
  bool is_resident = false;
};

// A line that is not contiguous is held together with its neighbours.
inline constexpr index_t max_resident_across = 512;

// Whether another axis is contiguous, and this one is not.
inline bool runs_across(const per_axis& strides, int axis) {
  return std::abs(strides[axis]) > 1 && std::count(strides.begin(), strides.end(), 1) > 0;
}

struct step;

// The array that a structured matrix is made from.
struct stored_triangle {
  structure form;
  access elements;  // with two strides
  bool is_conjugated = false;

  // Of the transposed matrix.
  stored_triangle transposed() const;
};

// Stores what its program computes.
struct map_term {
  // Set if the step writes out a structured matrix for a product.
  std::optional<stored_triangle> triangle;
};

// The same, with reductions in the program.
struct reduce_term {
  reduction_axes reducing;
};

// One operand of a product: at an index and a k, it is elements[index + k * depth_stride].
struct factor {
  access elements;
  index_t depth_stride = 0;
  bool is_conjugated = false;
  // An operand that is computed as it is loaded has no buffer, but an elementwise step over its
  // rows or columns and the depth, with one store that has no buffer either. The product has
  // no batches.
  std::shared_ptr<const step> formula;
  // What the formula amounts to, if it is a structured matrix. The axes are outer and depth.
  std::optional<stored_triangle> triangle;

  bool is_triangular() const {
    return triangle && triangle->form.kind == structure_kind::triangular;
  }
};

// The sum, over k below `depth`, of left times right. `left` is constant along the step's last
// axis, and `right` along the one before.
struct product_term {
  factor left;
  factor right;
  index_t depth = 0;
  precision allowed = precision::full;
  std::optional<reduction_axes> reducing;  // of the epilogue

  // The right operand's type can differ only within the 8-bit integers, or the fp8 types.
  dtype type() const { return left.elements.type; }
  bool has_triangular() const { return left.is_triangular() || right.is_triangular(); }
  bool has_formula() const { return left.formula || right.formula; }
};

// A product whose left operand, the weights, is computed on the way and is never whole in memory.
// Its depth is called the keys. The step reduces nothing.
struct chained_term {
  weights_form form;
  // A map or a product over the batches, the rows and the keys. Its stores have no buffers, and
  // give the values of the form.
  std::shared_ptr<const step> weights;
  access right;  // over the batches, the keys and the columns. The weights are rounded to its type.
  precision allowed = precision::full;
  dtype widened_from{};  // The elements of `right` are exactly numbers of this type.
  // Whether the first axis divides the keys. The three stores then receive each slice's sums, the
  // shift of its exponents and the total of its weights.
  bool is_sliced = false;
};

// The smallest of each row's scores, in order and with NaN last, as many as the step has columns.
// The program gets each in place of a product, as a complex double: the score, and its key.
struct best_term {
  std::shared_ptr<const step> scores;  // as a chained_term's weights, with one store
};

// A contiguous array.
struct sparse_array {
  access first;
  index_t count = 0;
};

// A matrix of square blocks in compressed rows, times a dense one. The step has the two axes of the
// product, and if it reduces, then along both.
struct sparse_term {
  sparse_array offsets, columns;
  sparse_array tiles, pieces;  // see core/sparse_schedule.hpp
  sparse_array order;          // if the matrix is transposed: the block of each entry
  sparse_array blocks;         // with three strides
  access dense;                // with two, and of the product's type
  int block = 1;
  bool is_conjugated = false;
  std::optional<reduction_axes> reducing;

  dtype type() const { return dense.type; }
  bool is_transposed() const { return order.count > 0; }
};

// Replaces the elements of a step's one store by the solution for them as the right side. The step
// has no program, and its store is contiguous along the columns.
struct solve_term {
  access matrix;  // square, with as many rows as the step
  structure form;
  bool is_conjugated = false;
  index_t bandwidth = 0;  // the diagonals beside the main one that count
};

// The step has the three axes of a batch of matrices, which the value of its first store gives. The
// stores receive the two results of ir::eliminate instead of their values.
struct elimination_term {
  ir::elimination_goal goal{};
  index_t columns = 0;  // of the first result
  std::optional<access> right_sides;
};

enum class factorisation : std::uint8_t { cholesky, lu };

// Factors the square matrix of the step's first store in place. The second receives LAPACK's
// `info`, and the third the pivots of LU. The step has no program, and is planned only for a GPU.
struct factor_term {
  factorisation goal{};

  // Of a product with as many operations.
  double depth(index_t order) const { return double(order) / (goal == factorisation::lu ? 3 : 6); }
};

// Combines the value of the step's first store with its elements, each at the distance that the
// second gives. That one has no buffer, and a negative distance drops its term.
struct scatter_term {
  ir::scatter_rule rule{};         // If it is binned, the distance varies along the rows alone.
  index_t length = 0, stride = 0;  // of the buffer, along the axis of the distances
  index_t size = 0;                // of the buffer
};

// Fills the step's one store, which is packed, from a packed source. The step has no program.
struct fourier_term {
  fourier_shape sizes;
  access source;  // its first element

  double source_bytes() const {
    return double(sizes.lines() * sizes.source_length()) * size_of(source.type);
  }
  // By the usual count, which is 5 n log2 n for complex numbers.
  double operations() const;
};

// One statement of a sweep.
struct sweep_stage {
  std::shared_ptr<const step> work;  // a map, for its program
  grid_box box;
  std::vector<choice<grid_neighbour, int>> reads;  // for each load: a field, or an operand's number
  std::vector<int> writes;                         // for each store, its field

  std::vector<grid_neighbour> neighbours() const;
};

// Runs its stages in turn, for so many rounds. The step has the grid's extents and no program, and
// its stores only name the results. It is planned only for a GPU.
struct sweep_term {
  grid_point extents{};
  std::vector<grid_field> fields;
  std::vector<grid_operand> operands;
  std::vector<sweep_stage> stages;
  index_t rounds = 0;
  int scalars_per_round = 0;  // by which their numbers go up
};

// A line operation runs along the columns, on the values of the stores.
using step_kind = ir::with_line_operations<map_term, reduce_term, product_term, chained_term,
                                           best_term, sparse_term, solve_term, elimination_term,
                                           factor_term, scatter_term, fourier_term, sweep_term>;

// The program runs once for each index. In a finished plan the rank is at least 2, and the last two
// axes are called rows and columns.
struct step {
  shape extents;
  step_kind kind;
  // A counter. Nothing is stored where it is negative.
  std::optional<access> mask;
  std::vector<access> loads;
  std::vector<instruction> program;
  std::vector<store> stores;
  std::string_view reason;  // why this was not fused into a later step

  // These are null if the step is of another kind, or reduces nothing.
  const product_term* product() const { return kind.get<product_term>(); }
  product_term* product() { return kind.get<product_term>(); }
  const sparse_term* sparse() const { return kind.get<sparse_term>(); }
  const solve_term* solve() const { return kind.get<solve_term>(); }
  const step* scores() const;  // the inner step of a chained_term or a best_term
  const reduction_axes* reducing() const;
  reduction_axes* reducing() {
    return const_cast<reduction_axes*>(std::as_const(*this).reducing());
  }

  // These two keep the step's reductions.
  template <one_of<product_term, sparse_term> Term>
  void become(Term term) {
    term.reducing = reducing() != nullptr ? std::optional(*reducing()) : std::nullopt;
    kind = std::move(term);
  }
  void drop_product();

  int row_axis() const { return extents.rank - 2; }
  int column_axis() const { return extents.rank - 1; }
  index_t rows() const { return extents[row_axis()]; }
  index_t columns() const { return extents[column_axis()]; }
  index_t batches() const { return extents.size() / (rows() * columns()); }
  bool is_reduced(int axis) const {
    return reducing() != nullptr && reducing()->kept.strides[axis] == 0;
  }
  index_t kept_count() const;
  // Whether the program finds elements by indices that it computes, as `take` does.
  bool is_indexed() const;

  // Whether a load is contiguous along the axis, or nearly so, and not along the columns.
  bool crosses_along(const access& load, int axis) const;

  // These append to the program, and return the number of the value.
  int append(instruction next);
  int load(const access& elements);
  int apply(operation code, dtype type, std::vector<int> operands);
  int convert(int value, dtype type);
};

template <class Step, class Visitor>
void for_each_access(Step& work, Visitor visitor) {
  if (auto* const term = work.product()) {
    visitor(term->left.elements);
    visitor(term->right.elements);
  }
  if (auto* const axes = work.reducing()) visitor(axes->kept);
  if (work.mask) visitor(*work.mask);
  for (auto& load : work.loads) visitor(load);
  for (auto& result : work.stores) visitor(result.to);
}

// What the step's product, solve or transform reads, which has index spaces of its own.
std::vector<access> operand_reads(const step& work);

// Every buffer that the step reads or writes.
std::vector<buffer_use> uses_of(const step& work);

// For each instruction, how many rounds of reductions must be complete before it can run.
std::vector<int> phases_of(const step& work);

// Without the instructions and the loads that no store needs.
step pruned(const step& work);

// What follows the step's product, with that read from memory.
step epilogue_of(step work, const access& sums);
// A step that copies elements.
step copy_step(const shape& extents, const access& from, const access& to, std::string_view reason);
// A step that subtracts the product of two matrices from a third.
step subtraction_step(const shape& extents, index_t depth, const access& from, const access& left,
                      const access& right);
// A step that stores zeros.
step clearing_step(const shape& extents, const access& to);

}  // namespace gx::detail::fusion
