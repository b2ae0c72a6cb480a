// Loading libgx_mpi, and giving each rank its device and its share of the node's cores.
#include <gx/core/error.hpp>
#include <gx/distribution.hpp>
#include <gx/version.hpp>

#include <dlfcn.h>
#include <fmt/format.h>
#include <omp.h>
#include <unistd.h>

#include <charconv>
#include <filesystem>
#include <map>

#include "core/process/environment.hpp"
#include "host/algebra/system_blas.hpp"
#include "runtime/distributed/rank_group.hpp"

namespace gx::detail {
namespace {

index_t number_in_variable(const char* name, index_t otherwise, std::string_view meaning) {
  const std::optional<std::string> text = environment_variable(name);
  if (!text) return otherwise;
  index_t number = 0;
  const char* const last = text->data() + text->size();
  const auto [end, status] = std::from_chars(text->data(), last, number);
  if (status != std::errc{} || end != last || number < 0) throw_bad_variable(name, *text, meaning);
  return number;
}

// It lies beside libgx. Open MPI's own plug-ins need its names to be global.
decltype(&gx_open_transport) load_transport() {
  Dl_info self{};
  dladdr(reinterpret_cast<void*>(&load_transport), &self);
  const std::filesystem::path path =
      std::filesystem::path(self.dli_fname)
          .replace_filename(fmt::format("libgx_mpi.so.{}.{}", GX_VERSION_MAJOR, GX_VERSION_MINOR));
  void* const library = dlopen(path.c_str(), RTLD_NOW | RTLD_GLOBAL);
  if (library == nullptr) {
    throw device_error(fmt::format(
        "gx cannot use MPI: {}; install an MPI, such as libopenmpi-dev, and build gx again",
        dlerror()));
  }
  return reinterpret_cast<decltype(&gx_open_transport)>(dlsym(library, "gx_open_transport"));
}

// Left alone, every rank would start a thread for each core that it may run on.
void share_cores(int ranks_on_node) {
  if (environment_variable("OMP_NUM_THREADS")) return;
  const int threads =
      std::clamp(int(sysconf(_SC_NPROCESSORS_ONLN)) / ranks_on_node, 1, omp_get_max_threads());
  omp_set_num_threads(threads);
  if (environment_variable("OPENBLAS_NUM_THREADS")) return;
  if (void* const routine = host::system_routine("openblas_set_num_threads"))
    reinterpret_cast<void (*)(int)>(routine)(threads);
}

// The launcher's own report of a crash would not say which rank's exception it was.
void name_rank_on_termination(const transport& link) {
  static const transport& named = link;
  static const std::terminate_handler previous = std::set_terminate([] {
    try {
      if (const std::exception_ptr thrown = std::current_exception())
        std::rethrow_exception(thrown);
    } catch (const std::exception& failure) {
      log_line(fmt::format("rank {} of {}: {}", named.rank, named.ranks, failure.what()));
    } catch (...) {
      log_line(fmt::format("rank {} of {}: an exception was not caught", named.rank, named.ranks));
    }
    previous();
  });
}

// Only if every rank has a GPU and NCCL. Each step is one that all ranks take, or none.
void link_gpus(rank_group& group, const backend& device) {
  const std::string setting = environment_variable("GX_NCCL").value_or("on");
  if (setting != "on" && setting != "off") throw_bad_variable("GX_NCCL", setting, "on or off");
  const bool is_wanted = device.ordinal() >= 0 && setting == "on";
  if (std::ranges::count(group.from_every_rank(is_wanted ? "yes" : ""), "yes") < group.ranks())
    return;
  jit::nccl_link::meeting_place place{};
  std::string failure = group.first_failure_of([&] {
    jit::nccl_link::load();
    if (group.rank() == 0) place = jit::nccl_link::new_meeting_place();
  });
  if (failure.empty()) {
    std::copy_n(group.all_gather(place).begin(), place.size(), place.begin());
    group.gpu_ordinal = device.ordinal();
    failure = group.first_failure_of([&] {
      group.gpus.emplace(jit::gpu::open(device.ordinal()), place, group.rank(), group.ranks());
    });
  }
  if (failure.empty()) return;
  group.gpus.reset();
  if (group.rank() == 0) {
    log_line(
        fmt::format("GPUs exchange data through the host's memory, because {}. Set GX_NCCL=off to "
                    "silence this.",
                    failure));
  }
}

rank_group& group_of(const int* communicator) {
  constexpr index_t usual_timeout = 1800, usual_large_bytes = 1 << 16;
  const index_t timeout =
      number_in_variable("GX_MPI_TIMEOUT", usual_timeout, "a number of seconds, or 0 for none");
  const index_t large_bytes =
      number_in_variable("GX_SPLIT_BYTES", usual_large_bytes, "a number of bytes");
  static const auto open = load_transport();
  static std::mutex mutex;
  static auto& groups = immortal<std::map<transport*, rank_group>>();
  const std::lock_guard lock(mutex);
  transport* const link = open({communicator, double(timeout)});
  if (link == nullptr)
    throw argument_error(
        "gx::distributed: MPI is not running; call it between MPI_Init and MPI_Finalize");
  if (groups.empty() && link->ranks > 1) {
    share_cores(link->ranks_on_node);
    name_rank_on_termination(*link);
  }
  return groups.try_emplace(link, rank_group{*link, large_bytes}).first->second;
}

context device_for(const rank_group& group) {
  const std::string name = environment_variable("GX_DEVICE").value_or("");
  if (name == "host" || name == "mpi:host") return context::host();
  const int ordinal = group.link.rank_on_node % std::max(gpu_count(), 1);
  const std::optional<std::string> reason =
      name.ends_with("gpu") ? std::nullopt : why_no_gpu(ordinal);
  if (!reason) return context::gpu(ordinal);
  if (group.link.rank_on_node == 0) {
    log_line(
        fmt::format("rank {} runs on the host, because {}. Set GX_DEVICE={}host to silence this.",
                    group.rank(), *reason, name == "mpi" ? "mpi:" : ""));
  }
  return context::host();
}

}  // namespace

context distributed_context(const int* communicator, const context* device) {
  rank_group& group = group_of(communicator);
  placement where = context_access::state_of(device != nullptr ? *device : device_for(group)).where;
  where.group = &group;
  if (!std::exchange(group.has_had_a_device, true) && group.ranks() > 1)
    link_gpus(group, *where.device);
  return context_access::make(where);
}

}  // namespace gx::detail

int gx::context::rank() const {
  return state_->where.group != nullptr ? state_->where.group->rank() : 0;
}

int gx::context::ranks() const {
  return state_->where.group != nullptr ? state_->where.group->ranks() : 1;
}
