// A scalar function of the user's own, as the planner and the back ends see it.
#pragma once

#include <gx/core/dtype.hpp>

#include <string>
#include <vector>

namespace gx::detail {

struct user_function {
  static constexpr int max_parameters = 9;

  virtual ~user_function() = default;
  // For `count` contiguous values of each parameter.
  virtual void run_on_host(void* results, const void* const* operands, int count) const = 0;

  std::string name;
  std::vector<std::string> parameter_names;
  std::vector<dtype> parameter_types;
  dtype result_type{};
  std::string body;
  std::string origin;        // the file and the line
  std::uint64_t serial = 0;  // which no other function has, for the plan cache
};

}  // namespace gx::detail
