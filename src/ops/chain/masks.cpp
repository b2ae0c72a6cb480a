#include "ops/chain/masks.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "ops/codegen/functor.hpp"

namespace gx::detail::ops {
namespace {

using fusion::instruction;
using fusion::instruction_kind;

// Those of bounds.cuh.
bool has_bounds(operation code) {
  using enum operation;
  constexpr std::array known{
      cast,          negate,      floor,       add,        mul,   subtract,  fma,        divide,
      floor_divide,  maximum,     minimum,     abs,        exp,   less,      less_equal, greater,
      greater_equal, logical_not, logical_and, logical_or, equal, not_equal, where};
  return std::ranges::count(known, code) > 0;
}

struct origins {
  bool indices = false;
  bool data = false;  // the product, memory, or anything that has no bounds
};

// Positions and padding masks are such vectors. They count as indices.
bool is_index_vector(const fusion::step& work, const fusion::access& load) {
  return load.touches_memory() && !is_floating(load.type) &&
         (load.strides[work.row_axis()] == 0 || load.strides[work.column_axis()] == 0);
}

std::vector<origins> origins_of(const fusion::step& work) {
  std::vector<origins> all;
  for (const instruction& item : work.program) {
    origins own;
    if (item.kind == instruction_kind::load) {
      const bool counts = work.loads[item.source].buffer == fusion::counter_buffer;
      own = {counts && work.loads[item.source].strides != per_axis{}, !counts};
      if (is_index_vector(work, work.loads[item.source])) own = {.indices = true};
    }
    for (const int operand : item.operands)
      own = {own.indices || all[operand].indices, own.data || all[operand].data};
    own.data |= item.kind == instruction_kind::product || is_complex(item.type) ||
                (item.kind == instruction_kind::apply && !has_bounds(item.code));
    all.push_back(own);
  }
  return all;
}

std::string bounds_of(const fusion::step& work, const instruction& item, int& scalars) {
  if (item.kind == instruction_kind::scalar) {
    const int number = scalars++;
    if (!is_complex(item.type))
      return fmt::format("bounds::exactly(math::cast<double>(all.scalars[{}].as<{}>()))", number,
                         device_type_name(item.type));
  }
  if (item.kind == instruction_kind::load &&
      work.loads[item.source].buffer == fusion::counter_buffer)
    return fmt::format("bounds::counted(all, {}, first, rows, keys)", item.source);
  if (item.kind == instruction_kind::load && is_index_vector(work, work.loads[item.source])) {
    const bool is_of_rows = work.loads[item.source].strides[work.column_axis()] == 0;
    return fmt::format("bounds::of_{0}<{1}>(all, first, {0})", is_of_rows ? "rows" : "keys",
                       item.source);
  }
  if (item.kind != instruction_kind::apply || !has_bounds(item.code) || is_complex(item.type))
    return "bounds::unknown()";
  return fmt::format("bounds::{}(value{})",
                     item.code == operation::cast ? "cast" : item.operation_name(),
                     fmt::join(item.operands, ", value"));
}

std::string masks_source(const fusion::chained_term& term, const std::vector<std::string>& plain) {
  const fusion::step& work = *term.weights;
  std::string statements;
  int scalars = 0;
  for (std::size_t i = 0; i < work.program.size(); ++i) {
    const instruction& item = work.program[i];
    statements +=
        fmt::format("    [[maybe_unused]] const auto value{} = bounds::as<{}>({});\n", i,
                    device_type_name(real_type(item.type)), bounds_of(work, item, scalars));
  }
  std::vector<std::string> empty;
  for (const fusion::store& each : work.stores)
    empty.push_back(fmt::format("value{}.is(0)", each.value));
  if (term.form.has_exponent)
    empty = {fmt::format("value{}.is_minus_infinity()", work.stores[0].value)};
  return fmt::format(R"(struct tile_masks {{
  static GX_INLINE bounds::tile_facts facts(const fused_arguments<weights>& all,
                                            const position<weights>& first, int rows, int keys) {{
{}    return {{{}, {}}};
  }}
}};
)",
                     statements, fmt::join(empty, " && "), fmt::join(plain, " && "));
}

}  // namespace

// A mask is a `where` whose condition is of indices alone, and of whose sides one is data.
analysed_masks analyse_masks(const fusion::chained_term& term) {
  const fusion::step& given = *term.weights;
  const std::vector<origins> from = origins_of(given);
  analysed_masks found{given};
  std::vector<std::string> plain{"true"};
  std::vector<int> unmasked;  // for each instruction
  bool compares = false;
  for (std::size_t i = 0; i < given.program.size(); ++i) {
    instruction item = given.program[i];
    compares |= item.type == dtype::boolean && from[i].indices && !from[i].data;
    const std::vector<int> operands = item.operands;
    for (int& operand : item.operands) operand = unmasked[operand];
    if (item.kind == instruction_kind::apply && item.code == operation::where &&
        from[operands[0]].indices && !from[operands[0]].data &&
        from[operands[1]].data != from[operands[2]].data) {
      const bool takes_first = from[operands[1]].data;
      plain.push_back(fmt::format("value{}.{}", operands[0], takes_first ? "is_true()" : "is(0)"));
      unmasked.push_back(item.operands[takes_first ? 1 : 2]);
    } else {
      unmasked.push_back(item.operands == operands ? int(i) : found.weights.append(item));
    }
  }
  for (const fusion::store& each : given.stores)
    found.weights.stores.push_back({each.to, unmasked[each.value]});
  if (compares) found.source = masks_source(term, plain);
  return found;
}

analysed_masks without_masks(fusion::step scores) {
  scores.stores.push_back(scores.stores[0]);
  return {std::move(scores)};
}

}  // namespace gx::detail::ops
