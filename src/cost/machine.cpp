#include "cost/machine.hpp"

#include <gx/core/error.hpp>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <vector>

namespace gx::detail::cost {
namespace {

constexpr int kib = 1 << 10;
constexpr int mib = 1 << 20;

// The H100's row is measured. The others are rough, from their makers' peak figures.
// clang-format off
constexpr std::array<machine, 10> known{{
//   sm  count  shared     cache      instructions, floats per double, mma, wgmma, fp64, memory, cache
    {75,   40,  64 * kib,   4 * mib, {100, 32,  700,    0,   0,  270, 1100}},   // T4
    {80,  108, 163 * kib,  40 * mib, { 90,  2, 1300,    0,  90, 1700, 4000}},   // A100
    {86,   72,  99 * kib,   6 * mib, {215, 64,  800,    0,   0,  500, 1800}},   // A10
    {87,   16, 163 * kib,   4 * mib, {165, 64, 1200,    0,   0,  170,  500}},   // Orin
    {89,  142,  99 * kib,  96 * mib, {315, 64,  600,    0,   0,  730, 4000}},   // L40
    {90,  132, 227 * kib,  50 * mib, {220,  2, 1750, 3300, 250, 2800, 5500}},   // H100
    {100, 148, 227 * kib, 126 * mib, {240,  2, 1900,    0, 125, 6700, 12000}},  // B200
    {103, 148, 227 * kib, 126 * mib, {240, 64, 1900,    0,   0, 6700, 12000}},  // B300
    {120, 170,  99 * kib,  96 * mib, {305, 64,  600,    0,   0, 1500, 6000}},   // RTX 5090
    {121,  48,  99 * kib,  24 * mib, {305, 64,  900,    0,   0,  230, 1700}}}}; // GB10
// clang-format on

// Whole words, so that "H20" is found in "NVIDIA H20-3e" and not in "NVIDIA H200".
bool is_model(std::string name, std::string_view model) {
  std::replace(name.begin(), name.end(), '-', ' ');
  return fmt::format(" {} ", name).find(fmt::format(" {} ", model)) != std::string::npos;
}

// The row of its architecture, or of the last one before it, with what the device says of itself.
machine described(const jit::gpu_facts& facts) {
  machine found = *std::find_if(known.rbegin(), known.rend() - 1, [&](const machine& row) {
    return row.capability <= facts.capability;
  });
  found.capability = facts.capability;
  found.multiprocessors = facts.multiprocessors;
  found.shared_bytes_per_block = facts.shared_bytes_per_block;
  rates& rate = found.rate;
  if (facts.floats_per_double > 0) rate.floats_per_double = facts.floats_per_double;
  // Both are sm_90 with 1 TFLOP/s in double, which no attribute is documented to show. The H20 also
  // has 148 TFLOP/s in float16 beside 44 in float, where the H100 has 989 beside 67.
  if (is_model(facts.name, "H20") || is_model(facts.name, "H800")) rate.floats_per_double = 64;
  if (is_model(facts.name, "H20")) {
    rate.mma *= 0.23;
    rate.wgmma *= 0.23;
  }
  // The GPUs that are made for doubles report 2, and the others 32 or 64.
  rate.fp64_tensor =
      rate.floats_per_double > 4 ? 0 : std::max(rate.fp64_tensor, rate.instructions / 2);
  return found;
}

}  // namespace

std::string machine::compile_target() const {
  if (!native) return fmt::format("compute_{}", capability);
  return has_wgmma() ? name() + "a" : name();
}

const machine& host_machine() {
  static constexpr machine eight_cores{0, 8, 0, 16 * mib, {8, 2, 0, 0, 0, 30, 200}, 300, 100};
  return eight_cores;
}

machine named_machine(std::string_view who, std::string_view name) {
  std::vector<std::string> names;
  for (const machine& row : known) {
    if (name == row.name() || name == row.compile_target()) return row;
    names.push_back(row.name());
  }
  throw argument_error(fmt::format("{}: \"{}\" is no architecture that gx knows; use one of {}",
                                   who, name, fmt::join(names, ", ")));
}

machine machine_of(const jit::gpu_facts& facts, std::string_view older,
                   std::span<const int> compilable) {
  machine actual = described(facts);
  const auto can_use = [&](const machine& row) {
    return row.capability <= actual.capability &&
           std::find(compilable.begin(), compilable.end(), row.capability) != compilable.end();
  };
  const auto newest = std::find_if(known.rbegin(), known.rend(), can_use);
  if (older.empty() && (can_use(actual) || newest == known.rend())) return actual;
  const machine wanted = older.empty() ? *newest : named_machine("GX_ARCH", older);
  if (wanted.capability > actual.capability) {
    throw argument_error(
        fmt::format("GX_ARCH: {} is {} and cannot run {}; name an older architecture", facts.name,
                    actual.name(), older));
  }
  // An architecture's kernels use the fp64 tensor cores only if its own GPUs do.
  if (!wanted.has_fp64_tensor_cores()) actual.rate.fp64_tensor = 0;
  actual.shared_bytes_per_block =
      std::min(wanted.shared_bytes_per_block, actual.shared_bytes_per_block);
  actual.native = wanted.capability == actual.capability;
  actual.capability = wanted.capability;
  return actual;
}

}  // namespace gx::detail::cost
