// Calling a library that gx was built without the headers of.
#pragma once

#include <gx/core/error.hpp>

#include <dlfcn.h>
#include <fmt/format.h>

namespace gx::detail::jit {

// `title` is for the error.
inline void* function_named(void* library, std::string_view title, const char* name) {
  void* const address = dlsym(library, name);
  if (address == nullptr) throw device_error(fmt::format("this {} lacks {}", title, name));
  return address;
}

// The arguments must have the types of the function's parameters.
template <class Result = int, class... Arguments>
Result call_at(void* address, Arguments... arguments) {
  return reinterpret_cast<Result (*)(Arguments...)>(address)(arguments...);
}

template <class Result = int>
Result call_by_name(void* library, std::string_view title, const char* name, auto... arguments) {
  return call_at<Result>(function_named(library, title, name), arguments...);
}

// NVIDIA's libraries give 0 for success, and each has a status of its own for a lack of memory.
inline void check_status(std::string_view function, int status, int allocation_failed) {
  if (status == 0) return;
  const std::string message = fmt::format("{} failed with status {}", function, status);
  if (status == allocation_failed) throw out_of_memory(message + ", for want of memory");
  throw device_error(message);
}

}  // namespace gx::detail::jit
