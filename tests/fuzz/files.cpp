// For libFuzzer: any bytes, as a file, are read or refused with one of gx's errors.
#include <gx/gx.hpp>

#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>
#include <new>

namespace {

template <class Result>
void read_or_refuse(const std::string& path, const auto&... options) {
  try {
    gx::load<Result>(path, options...);
  } catch (const gx::io_error&) {
    return;
  } catch (const gx::out_of_memory&) {
    return;  // A short file of coordinates may stand for a huge matrix.
  }
}

}  // namespace

// The sanitizer's own `new` ends the process when memory is refused, where a program's throws.
void* operator new(std::size_t bytes) {
  if (void* const memory = std::malloc(bytes)) return memory;
  throw std::bad_alloc();
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, std::size_t /*bytes*/) noexcept { std::free(memory); }

// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" const char* __asan_default_options() {
  return "allocator_may_return_null=1:max_allocation_size_mb=64:alloc_dealloc_mismatch=0";
}

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* bytes, std::size_t size) {
  static const int file = memfd_create("input", 0);
  static const std::string path = "/proc/self/fd/" + std::to_string(file);
  const gx::context_scope scope(gx::context::host());
  if (ftruncate(file, 0) != 0 || pwrite(file, bytes, size, 0) != ssize_t(size)) std::abort();
  read_or_refuse<gx::vector<int>>(path);
  read_or_refuse<gx::matrix<std::complex<float>>>(path);
  read_or_refuse<gx::csr_matrix<double>>(path);
  read_or_refuse<gx::matrix<double>>(path, gx::text_format{','});
  read_or_refuse<gx::vector<std::uint64_t>>(path, gx::text_format{' ', 1});
  read_or_refuse<gx::matrix<float>>(path, "A");
  return 0;
}
