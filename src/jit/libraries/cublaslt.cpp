// Products by cuBLASLt.
#include <gx/core/error.hpp>

#include <fmt/format.h>

#include <map>
#include <mutex>

#include "core/process/counters.hpp"
#include "core/process/environment.hpp"
#include "jit/libraries/call_by_name.hpp"
#include "jit/libraries/library_plan.hpp"
#include "jit/toolkit.hpp"

namespace gx::detail::jit {
namespace {
namespace lt {

// As in cublasLt.h, cublas_api.h and library_types.h.
constexpr int allocation_failed = 3, not_supported = 15;
constexpr int transposes_first = 3, transposes_second = 4;
constexpr int batch_count = 5, batch_stride = 6;
constexpr int max_workspace = 1, reduction_schemes = 3, first_alignment = 5;
constexpr std::uint32_t in_the_type_of_the_sums = 2;
constexpr int in_float = 68, in_double = 70, in_int32 = 72, in_tf32 = 77;

struct heuristic {
  std::array<std::uint64_t, 8> algorithm;
  std::size_t workspace_bytes;
  std::array<int, 6> others;
};

int code_of(dtype type) {
  switch (type) {
    case dtype::float32: return 0;
    case dtype::float64: return 1;
    case dtype::float16: return 2;
    case dtype::int8: return 3;
    case dtype::complex64: return 4;
    case dtype::complex128: return 5;
    case dtype::int32: return 10;
    case dtype::bfloat16: return 14;
    case dtype::fp8_e4m3: return 28;
    case dtype::fp8_e5m2: return 29;
    default: throw error(fmt::format("cuBLASLt was given {}, which is a bug in gx", name_of(type)));
  }
}

void* function(const char* name) {
  static void* const library = open_toolkit_library(
      "cuBLASLt", {{13, "libcublasLt.so.13", {}}, {12, "libcublasLt.so.12", {}}});
  return function_named(library, "cuBLASLt", name);
}

int status_of(const char* name, auto... arguments) { return call_at(function(name), arguments...); }

void check(const char* name, int status) { check_status(name, status, allocation_failed); }

void call(const char* name, auto... arguments) { check(name, status_of(name, arguments...)); }

// One of the library's descriptors, whose functions all begin with the same words.
class descriptor {
 public:
  explicit descriptor(std::string family, auto... arguments) : family_(std::move(family)) {
    void* made = nullptr;
    call((family_ + "Create").c_str(), &made, arguments...);
    handle_ = {made, [name = family_ + "Destroy"](void* old) { status_of(name.c_str(), old); }};
  }

  void set(int attribute, auto value) const {
    call((family_ + "SetAttribute").c_str(), get(), attribute, &value, sizeof(value));
  }
  void* get() const { return handle_.get(); }

 private:
  std::string family_;
  std::shared_ptr<void> handle_;
};

// Threads may share it. It belongs to the CUDA context that is current when it is made.
void* handle_for(gpu& device) {
  static std::mutex mutex;
  static auto& all = immortal<std::map<gpu*, void*>>();
  const std::lock_guard lock(mutex);
  void*& handle = all[&device];
  if (handle == nullptr) call("cublasLtCreate", &handle);
  return handle;
}

}  // namespace lt

// The library is column-major, so it is given the transposed product, right' * left'.
class product_plan final : public library_plan {
 public:
  product_plan(gpu& device, const gemm_shape& sizes)
      : device_(device),
        handle_(lt::handle_for(device)),
        sums_(size_of(sizes.result.type) == 2 ? dtype::float32 : sizes.result.type),
        operation_("cublasLtMatmulDesc", arithmetic(sizes), lt::code_of(sums_)),
        layouts_{layout_of(sizes.right, sizes.depth, sizes.columns, sizes.batches),
                 layout_of(sizes.left, sizes.rows, sizes.depth, sizes.batches),
                 layout_of(sizes.result, sizes.rows, sizes.columns, sizes.batches)} {
    operation_.set(lt::transposes_first, int(sizes.right.is_transposed));
    operation_.set(lt::transposes_second, int(sizes.left.is_transposed));
  }

  // The first that the library suggests, so that every run gives the same bits.
  bool find_algorithm(const gemm_shape& sizes) {
    const lt::descriptor wishes("cublasLtMatmulPreference");
    wishes.set(lt::max_workspace, std::uint64_t{gemm_shape::max_workspace_bytes});
    // The other schemes of split-K round each slice's sums to the type of the result.
    wishes.set(lt::reduction_schemes, lt::in_the_type_of_the_sums);
    int attribute = lt::first_alignment;
    for (const library_matrix& each : {sizes.right, sizes.left, sizes.result, sizes.result})
      wishes.set(attribute++, std::uint32_t(each.alignment));
    constexpr const char* name = "cublasLtMatmulAlgoGetHeuristic";
    int count = 0;
    const int status =
        lt::status_of(name, handle_, operation_.get(), layouts_[0].get(), layouts_[1].get(),
                      layouts_[2].get(), layouts_[2].get(), wishes.get(), 1, &chosen_, &count);
    if (status != lt::not_supported) lt::check(name, status);
    return status == 0 && count > 0;
  }

  std::size_t workspace_bytes() const override { return chosen_.workspace_bytes; }

  void run(std::span<void* const> arrays, stream& queue) override {
    static constexpr std::array<double, 2> zero{};
    static void* const multiply = lt::function("cublasLtMatmul");
    device_.run_foreign(queue, [&] {
      const int status =
          call_at(multiply, handle_, operation_.get(), one(), arrays[1], layouts_[0].get(),
                  arrays[0], layouts_[1].get(), zero.data(), arrays[2], layouts_[2].get(),
                  arrays[2], layouts_[2].get(), chosen_.algorithm.data(), arrays[3],
                  chosen_.workspace_bytes, queue.handle);
      lt::check("cublasLtMatmul", status);
    });
    if (queue.latest_work != nullptr) counters.launches.add();
  }

 private:
  int arithmetic(const gemm_shape& sizes) const {
    if (sums_ == dtype::int32) return lt::in_int32;
    if (real_type(sums_) == dtype::float64) return lt::in_double;
    return sizes.allows_tf32 ? lt::in_tf32 : lt::in_float;
  }

  static lt::descriptor layout_of(const library_matrix& matrix, index_t rows, index_t columns,
                                  index_t batches) {
    if (matrix.is_transposed) std::swap(rows, columns);
    lt::descriptor layout("cublasLtMatrixLayout", lt::code_of(matrix.type), columns, rows,
                          matrix.leading_dimension);
    layout.set(lt::batch_count, int(batches));
    layout.set(lt::batch_stride, matrix.batch_stride);
    return layout;
  }

  // In the type of the sums, with an imaginary part.
  const void* one() const {
    static constexpr std::array<double, 2> in_double{1, 0};
    static constexpr std::array<float, 2> in_float{1, 0};
    static constexpr std::int32_t in_int32 = 1;
    if (sums_ == dtype::int32) return &in_int32;
    return real_type(sums_) == dtype::float64 ? static_cast<const void*>(&in_double) : &in_float;
  }

  gpu& device_;
  void* handle_;
  dtype sums_;
  lt::descriptor operation_;
  std::array<lt::descriptor, 3> layouts_;
  lt::heuristic chosen_{};
};

}  // namespace

std::shared_ptr<library_plan> plan_in_library(gpu& device, const gemm_shape& sizes) {
  std::shared_ptr<product_plan> plan;
  stream none;
  device.run_foreign(none, [&] {
    plan = std::make_shared<product_plan>(device, sizes);
    if (!plan->find_algorithm(sizes)) plan.reset();
  });
  return plan;
}

}  // namespace gx::detail::jit
