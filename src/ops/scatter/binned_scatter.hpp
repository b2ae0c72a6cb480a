// The candidates for scatters that must give the same bits on every run.
#pragma once

#include "ops/family.hpp"

namespace gx::detail::ops {

candidate binned_scatter(const fusion::scatter_term& kind, const request& wanted);
std::optional<candidate> private_bins(const fusion::scatter_term& kind, const request& wanted);

}  // namespace gx::detail::ops
