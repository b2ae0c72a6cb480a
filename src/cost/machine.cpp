#include "cost/machine.hpp"

#include <gx/core/error.hpp>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <vector>

namespace gx::detail::ops {
namespace {

using enum fp64_tensor_rate;

constexpr int kibibyte = 1024;

// T4, A100, A10, Orin, L40, H100, B200, B300, RTX 5090, GB10.
constexpr std::array<architecture, 10> known{{{75, 40, 64 * kibibyte},
                                              {80, 108, 163 * kibibyte, {matches_floats}},
                                              {86, 72, 99 * kibibyte},
                                              {87, 16, 163 * kibibyte},
                                              {89, 142, 99 * kibibyte},
                                              {90, 132, 227 * kibibyte, {matches_floats}},
                                              {100, 148, 227 * kibibyte, {beats_doubles}},
                                              {103, 148, 227 * kibibyte},
                                              {120, 170, 99 * kibibyte},
                                              {121, 48, 99 * kibibyte}}};

// Whole words, so that "H20" is found in "NVIDIA H20-3e" and not in "NVIDIA H200".
bool is_model(std::string name, std::string_view model) {
  std::replace(name.begin(), name.end(), '-', ' ');
  return fmt::format(" {} ", name).find(fmt::format(" {} ", model)) != std::string::npos;
}

device_rates rates_of(const jit::gpu_facts& facts) {
  // Both are sm_90 with 1 TFLOP/s in double, which no attribute is documented to show. The H20 also
  // has 148 TFLOP/s in float16 beside 44 in float, where the H100 has 989 beside 67.
  if (is_model(facts.name, "H20")) return {too_few, 0.23};
  if (is_model(facts.name, "H800")) return {too_few};
  // The GPUs that are made for doubles report 2, and the others 32 or 64.
  if (facts.floats_per_double > 4) return {too_few};
  for (const architecture& candidate : known) {
    if (candidate.capability == facts.capability) return candidate.rates;
  }
  return {facts.floats_per_double > 0 ? beats_doubles : too_few};
}

}  // namespace

std::string architecture::compile_target() const {
  if (!native) return fmt::format("compute_{}", capability);
  return has_wgmma() ? name() + "a" : name();
}

architecture named_architecture(std::string_view who, std::string_view name) {
  std::vector<std::string> names;
  for (const architecture& candidate : known) {
    if (name == candidate.name() || name == candidate.compile_target()) return candidate;
    names.push_back(candidate.name());
  }
  throw argument_error(fmt::format("{}: \"{}\" is no architecture that gx knows; use one of {}",
                                   who, name, fmt::join(names, ", ")));
}

architecture architecture_of(const jit::gpu_facts& facts, std::string_view older,
                             std::span<const int> compilable) {
  const architecture actual{facts.capability, facts.multiprocessors, facts.shared_bytes_per_block,
                            rates_of(facts)};
  const auto can_use = [&](const architecture& candidate) {
    return candidate.capability <= actual.capability &&
           std::find(compilable.begin(), compilable.end(), candidate.capability) !=
               compilable.end();
  };
  const auto newest = std::find_if(known.rbegin(), known.rend(), can_use);
  if (older.empty() && (can_use(actual) || newest == known.rend())) return actual;
  const architecture wanted = older.empty() ? *newest : named_architecture("GX_ARCH", older);
  if (wanted.capability > actual.capability) {
    throw argument_error(
        fmt::format("GX_ARCH: {} is {} and cannot run {}; name an older architecture", facts.name,
                    actual.name(), older));
  }
  // An architecture's kernels use the fp64 tensor cores only as far as its own GPUs do.
  const device_rates rates{std::min(wanted.rates.fp64_tensor, actual.rates.fp64_tensor),
                           actual.rates.tensor_share};
  return {wanted.capability, actual.multiprocessors,
          std::min(wanted.shared_bytes_per_block, actual.shared_bytes_per_block), rates,
          wanted.capability == actual.capability};
}

}  // namespace gx::detail::ops
