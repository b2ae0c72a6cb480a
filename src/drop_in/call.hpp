// What surrounds each call into the drop-in: where it runs, and how its errors are reported.
#pragma once

#include <cstdint>

#define GX_EXPORTED extern "C" [[gnu::visibility("default")]]

namespace gx::detail::drop_in {

enum class interface : std::uint8_t { fortran, column_major_c, row_major_c };

// `name` has the type letter, as in "dgemm". Nothing is thrown: a bad parameter goes to xerbla, and
// any other failure ends the program, because the BLAS has no way to report one.
void run(const char* name, interface caller, void* body, void (*call)(void*)) noexcept;

template <class Body>
void run(const char* name, interface caller, Body body) noexcept {
  run(name, caller, &body, [](void* erased) { (*static_cast<Body*>(erased))(); });
}

// Runs only the checks of a routine of level 2 or 3. Returns whether they pass, and reports
// nothing.
bool has_valid_arguments(void* body, void (*call)(void*)) noexcept;

// The system's routine of that name. Null if there is none, or if the user wants gx's own.
void* routine_for_the_host(const char* name) noexcept;

// Whether a call of at most so many multiply-adds might go to a GPU.
bool may_use_gpu(double multiply_adds) noexcept;

}  // namespace gx::detail::drop_in
