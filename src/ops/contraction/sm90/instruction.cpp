#include "ops/contraction/sm90/instruction.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <vector>

namespace gx::detail::ops {
namespace {

std::string_view instruction_type(dtype type) {
  switch (type) {
    case dtype::float16: return "f16";
    case dtype::bfloat16: return "bf16";
    case dtype::float32: return "tf32";
    case dtype::fp8_e4m3: return "e4m3";
    case dtype::fp8_e5m2: return "e5m2";
    case dtype::int8: return "s8";
    default: return "u8";
  }
}

}  // namespace

std::string wgmma_function(std::string_view name, const wgmma_form& form) {
  const bool in_halves = form.partial == "uint32", in_registers = form.left_is_in_registers;
  const int count = form.columns / (in_halves ? 4 : 2);
  std::vector<std::string> registers;
  std::vector<std::string> constraints;
  for (int i = 0; i < count; ++i) {
    registers.push_back(fmt::format("%{}", i));
    constraints.push_back(fmt::format("\"+{}\"(sums[{}])", form.partial == "float" ? 'f' : 'r', i));
  }
  std::string flags = is_floating(form.left) ? ", 1, 1" : "";  // neither operand is negated
  if (size_of(form.left) == 2 && !in_registers)
    flags += fmt::format(", {:d}", form.transposes_left);
  if (size_of(form.left) == 2) flags += fmt::format(", {:d}", form.transposes_right);
  const std::string shape = fmt::format("m64n{}k{}.{}.{}.{}", form.columns, 32 / size_of(form.left),
                                        !is_floating(form.left) ? "s32"
                                        : in_halves             ? "f16"
                                                                : "f32",
                                        instruction_type(form.left), instruction_type(form.right));
  const int first = count + 2;  // of the left operand
  return fmt::format(
      R"(  static GX_INLINE void {name}({partial} (&sums)[{count}], {left_type} left, uint64 right, bool add) {{
    asm volatile("{{ .reg .pred add; setp.ne.u32 add, %{add}, 0;"
        "wgmma.mma_async.sync.aligned.{shape} {{{registers}}},"
        "{left}, %{count}, add{flags}; }}"
        : {constraints}
        : "l"(right), "r"(uint32(add)), {left_constraints});
  }}
)",
      fmt::arg("name", name), fmt::arg("partial", form.partial), fmt::arg("count", count),
      fmt::arg("add", count + 1), fmt::arg("shape", shape), fmt::arg("flags", flags),
      fmt::arg("left_type", in_registers ? "const uint32*" : "uint64"),
      fmt::arg("left", in_registers ? fmt::format("{{%{}, %{}, %{}, %{}}}", first, first + 1,
                                                  first + 2, first + 3)
                                    : fmt::format("%{}", first)),
      fmt::arg("left_constraints", in_registers
                                       ? R"("r"(left[0]), "r"(left[1]), "r"(left[2]), "r"(left[3]))"
                                       : R"("l"(left))"),
      fmt::arg("registers", fmt::join(registers, ", ")),
      fmt::arg("constraints", fmt::join(constraints, ", ")));
}

}  // namespace gx::detail::ops
