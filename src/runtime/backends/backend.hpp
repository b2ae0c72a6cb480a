// What the runtime asks of a device. Tensors belong to one backend, which outlives them all.
#pragma once

#include <gx/detail/recording.hpp>

#include "fusion/plan/demand.hpp"
#include "fusion/plan/plan.hpp"
#include "jit/gpu.hpp"
#include "ops/lower.hpp"
#include "runtime/backends/index_faults.hpp"
#include "runtime/execution/plan_cache.hpp"

namespace gx::detail {

using jit::stream;
using jit::stream_work;
using stream_pointer = std::shared_ptr<stream>;

// What a profile says of a step.
struct step_outline {
  std::string formula;
  fusion::roofline least;
  std::vector<std::string> kernels;
};

// A plan in the form in which its backend runs it.
class executable {
 public:
  explicit executable(fusion::buffer_table table) : memory(std::move(table)) {}
  virtual ~executable() = default;

  virtual void run(std::span<void* const> buffers, std::span<const host_value> scalars,
                   stream& queue) const = 0;
  // Waits for each kernel, and returns the nanoseconds of each.
  virtual std::vector<double> run_timed(std::span<void* const> buffers,
                                        std::span<const host_value> scalars,
                                        stream& queue) const = 0;
  // For a group, once before the runs on these buffers. It may not be recorded in a graph.
  virtual void send_tables(std::span<void* const> /*buffers*/,
                           std::span<const host_value> /*scalars*/, stream& /*queue*/) const {}
  // If not, it may wait or allocate, which no graph can hold.
  virtual bool only_launches() const { return true; }

  // Which buffers run() takes, and where the temporaries lie.
  fusion::buffer_table memory;
  bool keeps_tables = false;               // among its temporaries, from one run to the next
  std::int64_t estimated_nanoseconds = 0;  // on a GPU
  std::vector<step_outline> outline;
  std::optional<fusion::plan> source;  // for explain, if no one DAG stands behind it
};

struct backend_options {
  bool fuse = true;
  std::string older_architecture;  // as GX_ARCH
  cost::library_use cublaslt = cost::library_use::where_faster;

  static backend_options from_environment();
};

class backend {
 public:
  explicit backend(backend_options options) : options_(std::move(options)) {}
  virtual ~backend() = default;

  const backend_options& options() const { return options_; }
  plan_cache& plans() { return plans_; }

  virtual std::string name() const = 0;
  // What devices that are equally fast share. Empty if tuning is not worth remembering.
  virtual std::string model() const { return {}; }
  // CUDA's number for the GPU, or -1.
  virtual int ordinal() const { return -1; }
  virtual const cost::machine& machine() const = 0;
  // For a GPU. Unlike ops::lower, it gives libraries the workspaces that they ask for.
  virtual ops::gpu_plan lower(const fusion::plan& source, const ops::algorithm_choice& choice) {
    return ops::lower(source, machine(), choice);
  }
  virtual std::unique_ptr<executable> prepare(fusion::plan source,
                                              const ops::algorithm_choice& choice) = 0;

  virtual index_faults& faults() = 0;

  // See jit::gpu for what these promise.
  virtual stream_pointer open_stream(void* handle) = 0;
  virtual void order(stream& later, stream& earlier) = 0;
  virtual void synchronize(stream& queue) = 0;
  virtual void* allocate(std::size_t bytes, stream& queue) = 0;
  // For the temporaries of one assignment, which go back by release_now.
  virtual void* allocate_briefly(std::size_t bytes, stream& queue) {
    return allocate(bytes, queue);
  }
  virtual void release(void* memory, std::span<const stream_pointer> users) noexcept = 0;
  virtual void release_now(void* memory, stream& queue) noexcept = 0;
  virtual bool can_reach(const void* pointer) = 0;
  virtual void copy(void* to, const void* from, std::size_t bytes, stream& queue) = 0;
  virtual void upload(void* to, const void* from, std::size_t bytes, stream& queue) = 0;
  virtual stream_work make_graph(stream_work work) = 0;
  // Repeats the work until the flag is true after it, or it has counted `rounds_left` down to 0.
  // Empty if the device cannot do that by itself.
  virtual stream_work make_loop(const stream_work& /*work*/, void* /*is_done*/,
                                void* /*rounds_left*/) {
    return {};
  }
  virtual void run_foreign(stream& /*queue*/, const std::function<void()>& work) { work(); }
  // Counts what the caller has added to the stream as gx's own work.
  void record_work(stream& queue) {
    run_foreign(queue, [] {});
  }

 private:
  backend_options options_;
  plan_cache plans_;
};

// Without its kernels. A group's members count as one step.
std::vector<step_outline> outline_of(const fusion::plan& source, const cost::machine& target);

std::unique_ptr<backend> make_host_backend(backend_options options);
std::unique_ptr<backend> make_gpu_backend(int ordinal, backend_options options);

}  // namespace gx::detail
