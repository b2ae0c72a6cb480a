// How typed expressions reach the compiled library: they record themselves, operands first.
#pragma once

#include <gx/core/host_value.hpp>
#include <gx/core/operations.hpp>
#include <gx/core/precision.hpp>
#include <gx/core/reductions.hpp>
#include <gx/core/remark.hpp>
#include <gx/core/structure.hpp>
#include <gx/detail/window.hpp>

#include <optional>

namespace gx::detail {

class recording;
using value_id = int;

value_id record_input(recording& out, const window& source, std::uint64_t version);
value_id record_scalar(recording& out, const host_value& value);
// The operands are converted to `type` first. For a cast, that is all that happens.
value_id record_elementwise(recording& out, operation code, dtype type, const shape& extents,
                            std::initializer_list<value_id> operands);
value_id record_view(recording& out, const index_map& map, value_id operand);
value_id record_reshape(recording& out, const shape& extents, value_id operand);
value_id record_product(recording& out, dtype type, std::optional<precision> requested,
                        const shape& extents, value_id left, value_id right);
value_id record_reduction(recording& out, reduction kind, dtype type, axis_set axes,
                          const shape& extents, value_id operand);
value_id record_take(recording& out, int axis, const shape& extents, value_id source,
                     value_id indices);
value_id record_roll(recording& out, int axis, index_t shift, value_id source);
value_id record_concat(recording& out, dtype type, int axis, const shape& extents,
                       std::initializer_list<value_id> parts);
value_id record_scan(recording& out, reduction kind, dtype type, int axis, value_id operand);
value_id record_structure(recording& out, structure form, value_id source);
value_id record_solve(recording& out, structure form, dtype type, value_id matrix,
                      value_id right_side);
// The operands are those of ir::sparse_product.
value_id record_sparse_product(recording& out, dtype type, bool conjugates, const shape& extents,
                               std::initializer_list<value_id> operands);
value_id record_shared(recording& out, const std::shared_ptr<const recording>& part, bool live);
void record_remark(recording& out, remark kind);

// Refers to any expression for the length of a call.
struct formula {
  const void* expression;
  value_id (*record)(const void* expression, recording& out);
};

formula formula_of(const window& source);

// Refers to a function that records a value.
template <class Record>
formula formula_from(const Record& record) {
  return {&record, [](const void* erased, recording& out) -> value_id {
            return (*static_cast<const Record*>(erased))(out);
          }};
}

// A recording that outlives its expression, and that other recordings can refer to.
std::shared_ptr<const recording> share(formula source);
// The same, which also holds its tensors: see is_held.
std::shared_ptr<const recording> share_live(formula source);

// Into new row-major storage.
window evaluate(formula source, dtype type);

struct typed_formula {
  formula source;
  dtype type;
};

void print(std::ostream& stream, typed_formula printed, const shape& extents);

// A tensor gets new storage if its shape differs from the value's. A view's value is broadcast.
struct destination {
  window* elements;
  bool is_tensor;
  // If set, only this triangle of a square is written, and it is the only destination.
  std::optional<triangle_part> part = std::nullopt;
};

// As one plan, in which every source sees the old values.
void assign_all(std::span<const destination> destinations, std::span<const typed_formula> sources);
void assign(const window& view, formula source);
void assign_or_reallocate(window& tensor, formula source);

}  // namespace gx::detail
