#include "cost/machine.hpp"

#include <gx/core/error.hpp>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <vector>

#include "cost/data_sheets.hpp"

namespace gx::detail::cost {
namespace {

constexpr int kib = 1 << 10;
constexpr int mib = 1 << 20;

// Every card is taken to reach the shares of its peaks that were measured on an H100.
machine machine_from(const data_sheet& sheet) {
  const auto on_each = [&](double teraflops, double share) {
    return std::round(share * 500 * teraflops / sheet.multiprocessors);
  };
  // From sm_90 on, the cards for data centres reach their peak only by newer instructions.
  constexpr double best_share = 0.8809;
  const double mma_share = sheet.capability == 90        ? 0.4671
                           : sheet.capability / 10 == 10 ? 0.25
                                                         : best_share;
  const double memory = 10 * std::round(0.0836 * sheet.gigabytes_per_second);
  // The cache has about twice the rate of the memory, as far as the multiprocessors can take that.
  const double cache = std::max(std::clamp(memory * 5500 / 2800, 27.0 * sheet.multiprocessors,
                                           5500.0 * sheet.multiprocessors / 132),
                                1.3 * memory);
  return {sheet.capability,
          sheet.multiprocessors,
          sheet.shared_kibibytes * kib,
          std::int64_t{sheet.cache_mebibytes} * mib,
          {.instructions = on_each(sheet.in_float, 0.867),
           .floats_per_double = std::round(sheet.in_float / sheet.in_double),
           .mma = on_each(sheet.tensor_half, mma_share),
           .wgmma = sheet.capability == 90 ? on_each(sheet.tensor_half, best_share) : 0,
           .fp64_tensor = on_each(sheet.tensor_double, 0.985),
           .memory_bytes = memory,
           .cache_bytes = cache,
           .library = on_each(sheet.tensor_half, best_share)}};
}

// One for each architecture, the oldest first.
std::vector<machine> known_architectures() {
  std::vector<machine> all;
  for (const data_sheet& sheet : data_sheets) {
    if (all.empty() || all.back().capability != sheet.capability)
      all.push_back(machine_from(sheet));
  }
  return all;
}

// Whole words, so that "H20" is found in "NVIDIA H20-3e" and not in "NVIDIA H200".
bool is_model(std::string name, std::string_view model) {
  std::replace(name.begin(), name.end(), '-', ' ');
  return fmt::format(" {} ", name).find(fmt::format(" {} ", model)) != std::string::npos;
}

// The card's own sheet, or else that of the nearest architecture. The name matters because no
// attribute is documented to show the rates of the tensor cores, which differ among the cards of
// one architecture.
data_sheet nearest_sheet(const jit::gpu_facts& facts) {
  data_sheet found = data_sheets.front();
  for (const data_sheet& sheet : data_sheets) {
    if (sheet.capability == facts.capability && is_model(facts.name, sheet.model)) return sheet;
    if (sheet.capability > found.capability && sheet.capability <= facts.capability) found = sheet;
  }
  // A GeForce card sums in float at half the rate of its professional twin.
  if (is_model(facts.name, "GeForce") && !found.model.starts_with("RTX")) found.tensor_half /= 2;
  return found;
}

// The variants of a model differ in clocks and memory, so whatever the device says of itself holds.
machine described(const jit::gpu_facts& facts) {
  data_sheet sheet = nearest_sheet(facts);
  const double pace = facts.megahertz > 0 ? double(facts.megahertz) / sheet.megahertz : 1;
  const double scale = pace * facts.multiprocessors / sheet.multiprocessors;
  for (double* rate : {&sheet.in_float, &sheet.in_double, &sheet.tensor_double, &sheet.tensor_half})
    *rate *= scale;
  sheet.multiprocessors = facts.multiprocessors;
  if (facts.gigabytes_per_second > 0) sheet.gigabytes_per_second = facts.gigabytes_per_second;
  machine found = machine_from(sheet);
  found.capability = facts.capability;
  found.shared_bytes_per_block = facts.shared_bytes_per_block;
  if (facts.cache_bytes > 0) found.cache_bytes = facts.cache_bytes;
  rates& rate = found.rate;
  // The driver may report the architecture's ratio for a card that has less.
  if (facts.floats_per_double > (is_model(facts.name, sheet.model) ? rate.floats_per_double : 0))
    rate.floats_per_double = facts.floats_per_double;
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
  for (const machine& row : known_architectures()) {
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
  const std::vector<machine> known = known_architectures();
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
  if (!older.empty() && !actual.native) actual.rate.library = 0;
  actual.capability = wanted.capability;
  return actual;
}

}  // namespace gx::detail::cost
