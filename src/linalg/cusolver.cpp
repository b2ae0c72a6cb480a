// cuSOLVER is loaded on first use and called by name, so gx builds and starts without it.
#include <gx/core/error.hpp>
#include <gx/detail/foreign.hpp>

#include <fmt/format.h>

#include <map>
#include <mutex>

#include "core/process/environment.hpp"
#include "jit/libraries/call_by_name.hpp"
#include "linalg/routines.hpp"

namespace gx::detail::linalg {
namespace {

// As in its headers.
constexpr int fill_lower = 0, no_transpose = 0, with_vectors = 1, without_vectors = 0;
constexpr int allocation_failed = 2, invalid_value = 3;

void* library() {
  static void* const loaded = open_cusolver();
  return loaded;
}

void* plain(const window& array) { return array.data(); }
auto plain(auto value) { return value; }

int status_of(const std::string& name, const auto&... arguments) {
  return jit::call_by_name(library(), "cuSOLVER", ("cusolverDn" + name).c_str(),
                           plain(arguments)...);
}

void check(const std::string& name, int status) {
  jit::check_status("cusolverDn" + name, status, allocation_failed);
}

void call(const std::string& name, const auto&... arguments) {
  check(name, status_of(name, arguments...));
}

[[noreturn]] void refuse_size(std::string_view name, const window& matrix) {
  throw shape_error(
      fmt::format("a matrix of {} is too large for the 32-bit workspace of cuSOLVER's {}; try the "
                  "host, with .to(gx::context::host())",
                  to_string(matrix.where.extents), name));
}

// A handle is slow to make, and serves one thread at a time.
struct handle_pool {
  std::mutex mutex;
  std::multimap<int, void*> idle;  // by GPU
};

class cusolver final : public routines {
 public:
  cusolver(int ordinal, void* stream) : ordinal_(ordinal) {
    const std::lock_guard lock(pool().mutex);
    if (auto spare = pool().idle.extract(ordinal)) {
      handle_ = spare.mapped();
    } else {
      call("Create", &handle_);
    }
    call("SetStream", handle_, stream);
  }
  ~cusolver() override {
    const std::lock_guard lock(pool().mutex);
    pool().idle.emplace(ordinal_, handle_);
  }
  cusolver(const cusolver&) = delete;
  cusolver& operator=(const cusolver&) = delete;

  int potrf(const window& a) override {
    return run_with_workspace("potrf", a, fill_lower, rows(a), a, rows(a));
  }

  int getrf(const window& a, const window& pivots) override {
    const window space = workspace("getrf", a, rows(a), columns(a), a, rows(a));
    return run("getrf", a, rows(a), columns(a), a, rows(a), space, pivots);
  }

  int getrs(const window& a, const window& pivots, const window& b) override {
    return run("getrs", a, no_transpose, rows(a), columns(b), a, rows(a), pivots, b, rows(b));
  }

  int geqrf(const window& a, const window& tau) override {
    const window space = workspace("geqrf", a, rows(a), columns(a), a, rows(a));
    return run("geqrf", a, rows(a), columns(a), a, rows(a), tau, space, rows(space));
  }

  int orgqr(const window& a, const window& tau) override {
    return run_with_workspace(is_complex(a.type) ? "ungqr" : "orgqr", a, rows(a), columns(a),
                              rows(tau), a, rows(a), tau);
  }

  int syevd(const window& a, const window& w, bool wants_vectors) override {
    return run_with_workspace(is_complex(a.type) ? "heevd" : "syevd", a,
                              wants_vectors ? with_vectors : without_vectors, fill_lower, rows(a),
                              a, rows(a), w);
  }

  int gesvd(const window& a, const window& s, const window& u, const window& vh,
            bool wants_vectors) override {
    // Past this order, cuSOLVER has been reported to overflow and give wrong values without an
    // error.
    constexpr int max_order = 18'900;
    if (columns(a) > max_order) refuse_size("gesvd", a);
    const int m = rows(a);
    const int n = columns(a);
    const auto job = static_cast<signed char>(!wants_vectors ? 'N' : columns(u) == n ? 'S' : 'A');
    const window space = workspace("gesvd", a, m, n);
    const window unconverged = allocate_beside(a, s.type, {1, {n}});
    return run("gesvd", a, job, job, m, n, a, m, s, u, m, vh, n, space, rows(space), unconverged);
  }

 private:
  static handle_pool& pool() {
    static auto& all = immortal<handle_pool>();
    return all;
  }
  static std::string typed(std::string_view name, const window& model) {
    return fmt::format("{}{}", "SDCZ"[type_number(model)], name);
  }

  window workspace(std::string_view name, const window& model, const auto&... arguments) const {
    int length = 0;
    const std::string query = typed(name, model) + "_bufferSize";
    const int status = status_of(query, handle_, arguments..., &length);
    // The largest size differs between versions, which either refuse a larger one or overflow.
    if (status == invalid_value || length < 0) refuse_size(name, model);
    check(query, status);
    return allocate_beside(model, model.type, {1, {std::max(length, 1)}});
  }

  // Reading `info` waits for the routine, so its arrays and this handle are then free.
  int run(std::string_view name, const window& model, const auto&... arguments) const {
    const window info = allocate_beside(model, dtype::int32, {});
    call(typed(name, model), handle_, arguments..., info);
    int value = 0;
    copy_to_host(info, &value, 1);
    return value;
  }

  int run_with_workspace(std::string_view name, const window& model,
                         const auto&... arguments) const {
    const window space = workspace(name, model, arguments...);
    return run(name, model, arguments..., space, rows(space));
  }

  int ordinal_;
  void* handle_ = nullptr;
};

}  // namespace

std::unique_ptr<routines> cusolver_routines(int ordinal, void* stream) {
  return std::make_unique<cusolver>(ordinal, stream);
}

}  // namespace gx::detail::linalg
