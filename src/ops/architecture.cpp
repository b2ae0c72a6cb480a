#include "ops/architecture.hpp"

#include <gx/core/error.hpp>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <vector>

namespace gx::detail::ops {
namespace {

constexpr int kibibyte = 1024;

// T4, A100, A10, Orin, L40, H100, B200, B300, RTX 5090, GB10.
constexpr std::array<architecture, 10> known{{{75, 40, 64 * kibibyte},
                                              {80, 108, 163 * kibibyte},
                                              {86, 72, 99 * kibibyte},
                                              {87, 16, 163 * kibibyte},
                                              {89, 142, 99 * kibibyte},
                                              {90, 132, 227 * kibibyte},
                                              {100, 148, 227 * kibibyte},
                                              {103, 148, 227 * kibibyte},
                                              {120, 170, 99 * kibibyte},
                                              {121, 48, 99 * kibibyte}}};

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
  const architecture actual{facts.capability, facts.multiprocessors, facts.shared_bytes_per_block};
  if (actual.capability < known.front().capability) {
    throw device_error(fmt::format("{} is {}, and gx needs {} or later", facts.name, actual.name(),
                                   known.front().name()));
  }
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
  return {wanted.capability, actual.multiprocessors,
          std::min(wanted.shared_bytes_per_block, actual.shared_bytes_per_block),
          wanted.capability == actual.capability};
}

}  // namespace gx::detail::ops
