#include <fmt/format.h>
#include <fmt/ranges.h>

#include "ir/dag.hpp"

namespace gx::detail::ir {
namespace {

constexpr std::array part_names{"lower", "upper"};

// The index of each of the source's axes, in terms of the view's own i0, i1 and so on.
std::string to_text(const index_map& map, int source_rank) {
  std::vector<std::string> indices;
  for (const auto& [follows, start, step] : std::span(map.sources).first(source_rank)) {
    std::string text = step == 1 ? "" : fmt::format("{} ", step);
    text += fmt::format(fmt::runtime(start == 0 ? "i{}" : "i{} + {}"), follows, start);
    indices.push_back(step == 0 ? std::to_string(start) : text);
  }
  if (map.sliding_axis >= 0) indices[map.sliding_axis] += fmt::format(" + i{}", source_rank);
  return fmt::format("view[{}]", fmt::join(indices, ", "));
}

}  // namespace

std::string text_of(std::int64_t number) { return std::to_string(number); }
std::string text_of(dtype type) { return std::string(name_of(type)); }
std::string text_of(operation code) { return std::string(properties_of(code).name); }
std::string text_of(reduction kind) { return std::string(properties_of(kind).name); }

std::string text_of(scatter_rule rule) {
  return std::array{"binned_add", "add", "maximum", "minimum", "replace", "append"}[int(rule)];
}

std::string text_of(elimination_goal goal) {
  return std::array{"solutions", "pivots", "cholesky_factor"}[int(goal)];
}

std::string text_of(fourier_kind kind) {
  return std::array{"forward", "backward", "from_real", "to_real"}[int(kind)];
}

std::string text_of(precision allowed) {
  return std::array{"full", "tf32", "fast_accumulate", "native"}[int(allowed)];
}

std::string text_of(structure form) {
  constexpr std::array kinds{"triangular", "symmetric", "hermitian"};
  return fmt::format("{}{} {}", form.diagonal == unit_diagonal ? "unit " : "",
                     part_names[int(form.part)], kinds[int(form.kind)]);
}

std::string with_attributes(std::string_view name, std::string_view attribute_names,
                            const std::vector<std::string>& values) {
  std::string text(name);
  char separator = '{';
  for (const std::string& each : values) {
    const std::size_t length = std::min(attribute_names.find(','), attribute_names.size());
    text += fmt::format("{}{}={}", separator, attribute_names.substr(0, length), each);
    attribute_names.remove_prefix(std::min(length + 1, attribute_names.size()));
    separator = ',';
  }
  return values.empty() ? text : text + '}';
}

std::string to_text(const layout& where) {
  if (where.extents.rank == 0) return fmt::format("offset {}", where.offset);
  return fmt::format("{} strides {}{}", to_string(where.extents),
                     fmt::join(std::span(where.strides).first(where.extents.rank), ","),
                     where.offset == 0 ? "" : fmt::format(" offset {}", where.offset));
}

std::string to_text(const dag& source) {
  std::string text;
  for (const node& item : source.nodes) {
    std::string what = text_of(item.does);
    if (const auto* applying = item.does.get<elementwise>()) what = text_of(applying->code);
    if (const auto* calling = item.does.get<call>())
      what = "call " + source.functions[calling->function]->name;
    if (const auto* viewing = item.does.get<view>())
      what = to_text(source.maps[viewing->map], source[item.operands[0]].extents.rank);
    text += fmt::format("%{}: {} {} = {}{}{}\n", &item - source.nodes.data(), name_of(item.type),
                        to_string(item.extents), what, item.operands.empty() ? "" : " %",
                        fmt::join(item.operands, ", %"));
  }
  for (const store& effect : source.stores) {
    text +=
        fmt::format("store %{} as {} {}{}\n", effect.source, name_of(effect.array.type),
                    to_text(effect.array.where),
                    effect.part ? fmt::format(", {} triangle", part_names[int(*effect.part)]) : "");
  }
  return text;
}

}  // namespace gx::detail::ir
