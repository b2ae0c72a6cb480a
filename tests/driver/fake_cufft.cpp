// A stand-in for cuFFT, which writes down its calls. The compiler compares its declarations with
// the real header, and without that it is empty.
#include <fmt/format.h>
#include <fmt/ranges.h>

#if __has_include(<cufftXt.h>)
#include <cufftXt.h>

namespace {

std::string calls;

cufftResult note(const std::string& line) {
  calls += line + '\n';
  return CUFFT_SUCCESS;
}

std::string_view name_of(cufftType type) {
  switch (type) {
    case CUFFT_R2C: return "R2C";
    case CUFFT_C2R: return "C2R";
    case CUFFT_C2C: return "C2C";
    case CUFFT_D2Z: return "D2Z";
    case CUFFT_Z2D: return "Z2D";
    case CUFFT_Z2Z: return "Z2Z";
  }
  return "unknown";
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
extern "C" {

const char* fake_calls() { return calls.c_str(); }

cufftResult cufftCreate(cufftHandle* handle) {
  *handle = 1;
  return CUFFT_SUCCESS;
}
cufftResult cufftDestroy(cufftHandle /*handle*/) { return note("destroy"); }
cufftResult cufftSetAutoAllocation(cufftHandle /*handle*/, int allocates) {
  return allocates == 0 ? CUFFT_SUCCESS : CUFFT_INVALID_VALUE;
}
cufftResult cufftMakePlanMany64(cufftHandle /*handle*/, int rank, long long* lengths,
                                long long* source_embedding, long long /*stride*/,
                                long long /*distance*/, long long* result_embedding,
                                long long /*stride*/, long long /*distance*/, cufftType type,
                                long long batches, size_t* workspace) {
  if (source_embedding != nullptr || result_embedding != nullptr) return CUFFT_INVALID_VALUE;
  if (lengths[0] == 13) return CUFFT_ALLOC_FAILED;
  *workspace = 1 << 20;
  return note(fmt::format("plan {} of {} {}", batches, fmt::join(lengths, lengths + rank, "x"),
                          name_of(type)));
}
cufftResult cufftSetStream(cufftHandle /*handle*/, cudaStream_t stream) {
  return stream == nullptr ? CUFFT_SUCCESS : note("on a stream");
}
cufftResult cufftSetWorkArea(cufftHandle /*handle*/, void* area) {
  return area != nullptr ? CUFFT_SUCCESS : CUFFT_NO_WORKSPACE;
}
cufftResult cufftXtExec(cufftHandle /*handle*/, void* source, void* result, int direction) {
  return note(
      fmt::format("{} {} {}", direction == CUFFT_FORWARD ? "forward" : "inverse", source, result));
}
}
// NOLINTEND(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
#endif
