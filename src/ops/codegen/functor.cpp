#include "ops/codegen/functor.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "core/fingerprint.hpp"
#include "ops/codegen/user_functions.hpp"

namespace gx::detail::ops {
namespace {

using fusion::instruction;
using fusion::instruction_kind;

bool moves_in_packs(const fusion::buffer_table& memory, const fusion::step& work,
                    const fusion::access& elements, int axis, const pack_widths& widths) {
  const int width = axis == work.row_axis() ? widths.rows : widths.columns;
  if (width == 1) return false;
  return widths.skewed_by ? relative_phase(memory, work, *widths.skewed_by, elements, width) == 0
                          : is_packable(memory, elements, axis, width);
}

// What holds for each of the accesses.
std::string_view stride_class(const fusion::buffer_table& memory, const fusion::step& work,
                              std::span<const fusion::access> all, int axis,
                              const pack_widths& widths) {
  bool is_zero = true;
  bool is_unit = true;
  bool is_packed = true;
  bool is_shifted = widths.may_shift && axis == work.column_axis();
  for (const fusion::access& elements : all) {
    is_zero &= elements.strides[axis] == 0;
    is_unit &= elements.strides[axis] == 1;
    is_packed &= moves_in_packs(memory, work, elements, axis, widths);
    is_shifted &= gains_by_shifting(work, elements, widths.columns);
  }
  if (is_zero || !is_unit) return is_zero ? "zero" : "any";
  return is_packed ? "packed" : is_shifted ? "shifted" : "unit";
}

// Every operand that moves in skewed packs has the same skew, so the first will do.
int skewing_operand(const fusion::buffer_table& memory, const fusion::step& work,
                    const pack_widths& widths) {
  if (!widths.skewed_by) return -1;
  std::vector<fusion::access> all = work.loads;
  for (const fusion::store& result : work.stores) all.push_back(result.to);
  const auto first = std::find_if(all.begin(), all.end(), [&](const fusion::access& elements) {
    return moves_in_packs(memory, work, elements, work.column_axis(), widths);
  });
  return first == all.end() ? -1 : int(first - all.begin());
}

template <class Access>
std::string operand_type(const fusion::buffer_table& memory, std::span<const fusion::step> steps,
                         const pack_widths& widths, Access access_of) {
  std::vector<fusion::access> all(steps.size());
  std::transform(steps.begin(), steps.end(), all.begin(), access_of);
  // Whether an address is 0 depends on both axes, whatever its strides.
  if (all[0].is_address) return "operand<int64, stride::any, stride::any, finds::address>";
  return fmt::format("operand<{}, stride::{}, stride::{}{}>", device_type_name(all[0].type),
                     stride_class(memory, steps[0], all, steps[0].row_axis(), widths),
                     stride_class(memory, steps[0], all, steps[0].column_axis(), widths),
                     all[0].buffer == fusion::counter_buffer ? ", finds::offset" : "");
}

// A last rounding to a small float is left to the skeleton, which does two at a time.
int returned_value(const fusion::step& work, const fusion::store& result) {
  const instruction& last = work.program[result.value];
  const bool rounds = last.kind == instruction_kind::apply && last.code == operation::cast &&
                      work.program[last.operands[0]].type == compute_type(last.type);
  return rounds ? last.operands[0] : result.value;
}

std::string reducer_type(const fusion::step& work, const instruction& item) {
  std::vector<std::string_view> types;
  types.reserve(item.operands.size());
  for (const int operand : item.operands)
    types.push_back(device_type_name(work.program[operand].type));
  return fmt::format("math::{}_reducer<{}>", properties_of(reduction(item.source)).name,
                     fmt::join(types, ", "));
}

std::string callee(const instruction& item) {
  if (item.function) return device_name(*item.function);
  return fmt::format(
      "math::{}{}", item.operation_name(),
      item.code >= operation::cast ? fmt::format("<{}>", device_type_name(item.type)) : "");
}

std::string reduction_members(const fusion::step& work) {
  std::vector<std::string> reducers;
  std::vector<int> rounds;
  const std::vector<int> phases = fusion::phases_of(work);
  for (std::size_t i = 0; i < work.program.size(); ++i) {
    if (work.program[i].kind != instruction_kind::reduce) continue;
    reducers.push_back(reducer_type(work, work.program[i]));
    rounds.push_back(phases[i]);
  }
  unsigned axes = 0;
  std::uint64_t outputs = 0;
  for (int axis = 0; axis < work.extents.rank; ++axis)
    axes |= unsigned(work.is_reduced(axis)) << axis;
  for (std::size_t i = 0; i < work.stores.size(); ++i)
    outputs |= std::uint64_t(work.stores[i].is_reduced) << i;
  return fmt::format(R"(  static constexpr int reduction_count = {}, reduced_axes = {:#b};
  static constexpr uint64 reduced_outputs = {:#b};
  using reducers = tuple<{}>;
  using phases = {};
)",
                     reducers.size(), axes, outputs, fmt::join(reducers, ", "), constants(rounds));
}

bool uses_complex(const fusion::step& work) {
  if (const auto* term = work.product()) {
    for (const auto& formula : {term->left.formula, term->right.formula}) {
      if (formula && uses_complex(*formula)) return true;
    }
  }
  return std::any_of(work.program.begin(), work.program.end(),
                     [](const instruction& item) { return is_complex(item.type); });
}

// The first few operations, so that a profile shows which expression ran.
std::string name_hint(const fusion::step& work) {
  constexpr std::size_t max_length = 24;
  std::string hint;
  for (const instruction& item : work.program) {
    if (item.kind == instruction_kind::apply && item.code != operation::cast &&
        hint.size() < max_length) {
      hint += fmt::format("_{}", item.operation_name());
    }
  }
  return hint;
}

}  // namespace

std::string_view device_type_name(dtype type) {
  if (!is_complex(type)) return name_of(type);
  return type == dtype::complex64 ? "math::complex<float>" : "math::complex<double>";
}

std::string scan_reducer(const fusion::step& work) {
  const auto* const scanning = work.kind.get<ir::scan>();
  if (scanning == nullptr) return "void";
  return fmt::format("math::{}_reducer<{}>", properties_of(scanning->kind).name,
                     device_type_name(compute_type(work.stores[0].to.type)));
}

std::vector<std::string_view> headers_for(dtype type, std::string_view skeleton) {
  if (!is_complex(type)) return {skeleton};
  return {"gx/core/complex_functions.hpp", skeleton};
}

std::string constants(const std::vector<int>& values) {
  if (values.empty()) return "tuple<>";
  return fmt::format("tuple<constant<{}>>", fmt::join(values, ">, constant<"));
}

std::string tuple_member(std::string_view name, const std::vector<std::string>& types) {
  return fmt::format("  using {0}s = tuple<{1}>;\n  static constexpr int {0}_count = {2};\n", name,
                     fmt::join(types, ", "), types.size());
}

bool is_light(const fusion::step& work) {
  constexpr int max_light_cost = 40;
  return program_cost(work) <= max_light_cost;
}

int most_elements_per_thread(const fusion::step& work) {
  constexpr int max_instructions = 1024;
  constexpr int max_loaded_bytes = 384;
  int bytes = 0;
  for (const fusion::access& load : work.loads) bytes += size_of(load.type);
  return std::max(4, std::min(max_loaded_bytes / std::max(bytes, 1),
                              max_instructions / std::max(program_cost(work), 1)));
}

bool fits_32_bits(const fusion::step& work) {
  constexpr index_t limit = index_t{1} << 30;
  index_t largest = work.extents.size();
  fusion::for_each_access(work, [&](const fusion::access& elements) {
    const auto [first, last] = span_of({work.extents, elements.strides});
    largest = std::max(largest, last - first);
  });
  if (const auto* product = work.product()) {
    largest = std::max({largest, product->depth, std::abs(product->left.depth_stride),
                        std::abs(product->right.depth_stride)});
  }
  return largest <= limit;
}

std::vector<int> scalars_of(const fusion::step& work) {
  std::vector<int> numbers;
  for (const instruction& item : work.program) {
    if (item.kind == instruction_kind::scalar) numbers.push_back(item.source);
  }
  return numbers;
}

std::string apply_function(const fusion::step& work) {
  std::vector<std::string> parameters{"const scalar_argument* scalars"};
  if (work.reducing()) parameters.emplace_back("const Results& reduced");
  for (std::size_t i = 0; i < work.loads.size(); ++i) {
    parameters.push_back(fmt::format("{} input{}", device_type_name(work.loads[i].type), i));
  }

  if (work.product()) {
    parameters.push_back(fmt::format(
        "{} product = {{}}", device_type_name(ir::accumulator_type(work.product()->type()))));
  } else if (work.scores() != nullptr) {
    parameters.emplace_back(work.kind.is<fusion::best_term>() ? "math::complex<double> product"
                                                              : "float product");
  } else if (work.sparse()) {
    parameters.push_back(fmt::format("{} product = {{}}", device_type_name(work.sparse()->type())));
  }

  std::vector<std::string> names;
  std::vector<std::string> states;
  std::string statements;
  int scalars = 0;
  for (const instruction& item : work.program) {
    const std::string_view type = device_type_name(item.type);
    std::vector<std::string_view> operands;
    operands.reserve(item.operands.size());
    for (const int operand : item.operands) operands.emplace_back(names[operand]);
    if (item.kind == instruction_kind::load) {
      names.push_back(fmt::format("input{}", item.source));
    } else if (item.kind == instruction_kind::product) {
      names.emplace_back("product");
    } else if (item.kind == instruction_kind::scalar) {
      names.push_back(fmt::format("scalars[{}].as<{}>()", scalars++, type));
    } else if (item.kind == instruction_kind::reduce) {
      states.push_back(
          fmt::format("{}::lift({})", reducer_type(work, item), fmt::join(operands, ", ")));
      names.push_back(fmt::format("get<{}>(reduced)", states.size() - 1));
    } else {
      // Not const: in a template, NVRTC follows every path back through constant integers.
      statements += fmt::format("    [[maybe_unused]] {} value{} = {}({});\n", type, names.size(),
                                callee(item), fmt::join(operands, ", "));
      names.push_back(fmt::format("value{}", names.size()));
    }
  }

  std::vector<std::string_view> results;
  for (const fusion::store& result : work.stores)
    results.emplace_back(names[returned_value(work, result)]);
  results.insert(results.end(), states.begin(), states.end());
  return fmt::format("{}  static GX_INLINE auto apply({}) {{\n{}    return tuple_of({});\n  }}\n",
                     work.reducing() ? "  template <class Results>\n" : "",
                     fmt::join(parameters, ", "), statements, fmt::join(results, ", "));
}

std::string functor_source(std::string_view name, const fusion::buffer_table& memory,
                           std::span<const fusion::step> steps, const pack_widths& widths) {
  const fusion::step& work = steps.front();
  std::vector<std::string> inputs(work.loads.size());
  std::vector<std::string> outputs(work.stores.size());
  for (std::size_t i = 0; i < inputs.size(); ++i)
    inputs[i] =
        operand_type(memory, steps, widths, [&](const auto& each) { return each.loads[i]; });
  for (std::size_t i = 0; i < outputs.size(); ++i)
    outputs[i] =
        operand_type(memory, steps, widths, [&](const auto& each) { return each.stores[i].to; });
  const bool is_small = std::all_of(steps.begin(), steps.end(), fits_32_bits);
  return fmt::format(R"(struct {} {{
  using index = {};
  static constexpr int rank = {}, input_count = {}, output_count = {}, scalar_count = {}, skewed_by = {};
  static constexpr bool is_light = {}, has_mask = {};
  using inputs = tuple<{}>;
  using outputs = tuple<{}>;
{}
{}}};
)",
                     name, is_small ? "int" : "int64", work.extents.rank, inputs.size(),
                     outputs.size(), scalars_of(work).size(), skewing_operand(memory, work, widths),
                     is_light(work), work.mask.has_value(),
                     fmt::join(inputs, ",\n                       "),
                     fmt::join(outputs, ",\n                        "), reduction_members(work),
                     apply_function(work));
}

void add_fused_arguments(argument_block& arguments, const fusion::step& work) {
  const int rank = work.extents.rank;
  for (int axis = 0; axis < rank; ++axis) arguments.add(work.extents[axis]);
  for (const fusion::access& load : work.loads) arguments.add_operand(load, rank);
  for (const fusion::store& result : work.stores)
    arguments.add_operand(result.to, rank, use::write);
  if (work.mask) arguments.add_operand(*work.mask, rank);
  const std::vector<int> scalars = scalars_of(work);
  for (const int number : scalars) arguments.add_scalar(number);
  if (scalars.empty()) arguments.add_zeros(sizeof(host_value::bytes));
}

namespace {

void assemble_kernel(command& result, const skeleton& chosen, const std::string& functor,
                     const std::string& hint) {
  std::string definitions = fmt::format(
      R"({}struct config {{
{}}};

{}
using kernel = {};
static_assert(kernel::threads == {} && kernel::shared_bytes == {} && sizeof(kernel::arguments) == {});
static_assert(sizeof(kernel::arguments) <= {});
)",
      chosen.preamble, chosen.config, functor, chosen.instantiation, result.shape.threads,
      result.shape.shared_bytes, result.arguments.bytes(), argument_block::max_bytes);
  if (result.table) {
    definitions += fmt::format("static_assert(sizeof(*kernel::arguments().members) == {});\n",
                               result.table->members.front().bytes());
  }

  kernel_source& kernel = result.kernel;
  kernel.name = fmt::format("gx_{}{}_{:016x}", chosen.family, hint, fingerprint(definitions));
  kernel.headers = chosen.headers;
  kernel.body = fmt::format(R"(
namespace gx::detail::device::{0}_parts {{

{1}
}}

GX_KERNEL({0}, gx::detail::device::{0}_parts::kernel)
)",
                            kernel.name, definitions);
  kernel.body.insert(0, kernel.functions = chosen.functions);
  kernel.definitions = std::move(definitions);
  kernel.shared_bytes = result.shape.shared_bytes;
  kernel.takes_a_place = chosen.takes_a_place;
}

}  // namespace

void skeleton::include(std::string_view space, const kernel_source& other) {
  headers.insert(headers.end(), other.headers.begin(), other.headers.end());
  functions += other.functions;
  preamble += fmt::format("namespace {} {{\n{}}}\n\n", space, other.definitions);
}

void generate_kernel(command& result, const skeleton& chosen) {
  assemble_kernel(result, chosen, "", "");
}

void generate_kernel(command& result, const fusion::buffer_table& memory,
                     std::span<const fusion::step> steps, const skeleton& chosen) {
  assemble_kernel(result, chosen, functor_source("fused", memory, steps, chosen.widths),
                  name_hint(steps.front()));
  add_definitions(result.kernel, steps.front());
}

void add_definitions(kernel_source& kernel, const fusion::step& work) {
  for (const user_function* function : functions_of(work)) {
    for (std::string* text : {&kernel.body, &kernel.functions})
      text->insert(0, definition_of(*function));
  }
  if (uses_complex(work))
    kernel.headers.insert(kernel.headers.begin(), "gx/core/complex_functions.hpp");
}

}  // namespace gx::detail::ops
