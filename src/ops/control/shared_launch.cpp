#include "ops/control/shared_launch.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <bit>

#include "fusion/combined/sequence.hpp"
#include "ops/codegen/functor.hpp"

namespace gx::detail::ops {
namespace {

struct launch_member {
  command own;
  std::size_t step = 0;
  bool waits = false;  // for the members before it
};

// What the commands of one statement have used since they last waited.
class pending_uses {
 public:
  explicit pending_uses(const fusion::buffer_table& memory) : memory_(memory) {}

  // Returns whether the command must wait for them.
  bool add(const command& next) {
    const std::vector<fusion::buffer_use> own = next.uses();
    const bool waits = std::ranges::any_of(own, [&](const fusion::buffer_use& later) {
      return std::ranges::any_of(uses_, [&](const fusion::buffer_use& earlier) {
        return (earlier.writes || later.writes) && may_overlap(earlier.buffer, later.buffer);
      });
    });
    if (waits) clear();
    uses_.insert(uses_.end(), own.begin(), own.end());
    return waits;
  }

  void clear() { uses_.clear(); }

 private:
  bool may_overlap(int a, int b) const {
    return a == b || (memory_.buffers[a].role != fusion::buffer_role::temporary &&
                      memory_.buffers[b].role != fusion::buffer_role::temporary);
  }

  const fusion::buffer_table& memory_;
  std::vector<fusion::buffer_use> uses_;
};

class launch_group {
 public:
  explicit launch_group(const cost::machine& target) : target_(target) {}

  bool can_take(const launch_member& next) const {
    const auto can_share = [&](const command& each) {
      return each.kernel.takes_a_place && int(each.shape.blocks) <= target_.multiprocessors;
    };
    return can_share(members[0].own) && can_share(next.own) &&
           next.own.shape.threads == members[0].own.shape.threads &&
           source_bytes_ + next.own.kernel.definitions.size() <= max_source_bytes &&
           bytes_ + bytes_of(next) <= argument_block::max_bytes &&
           (!(has_barriers_ || next.waits) ||
            std::max(widest_, next.own.shape.blocks) <= std::uint32_t(target_.max_cluster_size()));
  }

  void add(launch_member next) {
    next.waits &= !members.empty();
    has_barriers_ |= next.waits;
    widest_ = std::max(widest_, next.own.shape.blocks);
    bytes_ += bytes_of(next);
    source_bytes_ += next.own.kernel.definitions.size();
    members.push_back(std::move(next));
  }

  // What the launch takes less than its members would.
  double nanoseconds_saved() const {
    const double for_a_barrier = target_.latency_nanoseconds / (widest_ > 1 ? 1 : 2);
    return double(members.size() - 1) * target_.launch_nanoseconds -
           double(std::ranges::count_if(members, &launch_member::waits)) * for_a_barrier;
  }

  command as_one() {
    if (members.size() == 1) return std::move(members[0].own);
    command result{.shape = shape(),
                   .summary = fmt::format("{} small kernels in one launch", members.size())};
    skeleton chosen{.family = "together", .instantiation = "shared_launch<config>"};
    std::vector<std::string> types;
    std::uint32_t next_block = 0;
    for (const auto& [own, step, waits] : members) {
      if (waits) next_block = 0;
      result.arguments.add(next_block % result.shape.blocks);
      result.arguments.add(own.shape.blocks);
      result.arguments.append(own.arguments);
      next_block += own.shape.blocks;
      chosen.include(fmt::format("member{}", types.size()), own.kernel);
      types.push_back(fmt::format("launch_member<member{}::kernel, {}>", types.size(), waits));
    }
    result.arguments.add_zeros(argument_block::end_of_a_tuple);
    chosen.headers.emplace_back("ops/control/shared_launch.cuh");
    chosen.config = fmt::format(
        "  static constexpr int threads = {}, shared_bytes = {};\n"
        "  static constexpr bool is_cluster = {};\n{}",
        result.shape.threads, result.shape.shared_bytes, result.shape.cluster_size > 1,
        tuple_member("member", types));
    generate_kernel(result, chosen);
    return result;
  }

  std::vector<launch_member> members;

 private:
  // Separate kernels compile side by side, and in less time together than one long one.
  static constexpr std::size_t max_source_bytes = 64 << 10;

  static std::size_t bytes_of(const launch_member& member) {
    return 16 + member.own.arguments.bytes();
  }

  jit::launch_shape shape() const {
    jit::launch_shape whole = members[0].own.shape;
    whole.blocks = 0;
    for (const launch_member& each : members) {
      whole.blocks += each.own.shape.blocks;
      whole.shared_bytes = std::max(whole.shared_bytes, each.own.shape.shared_bytes);
    }
    if (has_barriers_) whole.cluster_size = int(whole.blocks = std::bit_ceil(widest_));
    return whole;
  }

  const cost::machine& target_;
  bool has_barriers_ = false;
  std::uint32_t widest_ = 0;
  std::size_t bytes_ = argument_block::end_of_a_tuple;
  std::size_t source_bytes_ = 0;
};

}  // namespace

void share_launches(gpu_plan& lowered, const fusion::plan& source, const cost::machine& target) {
  std::vector<launch_group> groups;
  pending_uses pending(lowered.memory);
  int unshared = 0;  // of the next commands, because they are counted as companions
  for (std::size_t step = 0; step < lowered.steps.size(); ++step) {
    using enum fusion::step_start;
    fusion::step_start start = source.starts.empty() ? continues : source.starts[step];
    // A large step keeps its kernels and its time to itself.
    bool can_join = step > 0 && is_small(source.steps[step - 1]) && is_small(source.steps[step]);
    for (command& each : std::exchange(lowered.steps[step].commands, {})) {
      if (start != continues) pending.clear();
      const bool waits = pending.add(each) || start == after_others;
      const int companions = each.companions;
      launch_member next{std::move(each), step, waits};
      if (!can_join || unshared > 0 || !groups.back().can_take(next)) {
        groups.emplace_back(target);
        pending.clear();
        pending.add(next.own);
      }
      groups.back().add(std::move(next));
      unshared = companions > 0 ? companions + 1 : std::max(unshared - 1, 0);
      start = continues;
      can_join = true;
    }
  }
  std::size_t owner = 0;  // the latest step with a time of its own
  for (launch_group& group : groups) {
    if (const std::size_t first = group.members[0].step; lowered.steps[first].time.nanoseconds > 0)
      owner = first;
    lowered_step& whole = lowered.steps[owner];
    for (const launch_member& each : group.members) {
      if (each.step != owner) whole.time += std::exchange(lowered.steps[each.step].time, {});
    }
    whole.time.nanoseconds -= group.nanoseconds_saved();
    whole.commands.push_back(group.as_one());
  }
}

}  // namespace gx::detail::ops
