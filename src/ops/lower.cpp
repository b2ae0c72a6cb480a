#include "ops/lower.hpp"

#include <algorithm>

#include "fusion/combined/sequence.hpp"
#include "ops/control/shared_launch.hpp"

namespace gx::detail::ops {
namespace {

const fusion::step* largest_product(const fusion::plan& source) {
  const auto size = [](const fusion::step& work) {
    return work.product() ? double(work.extents.size()) * double(work.product()->depth) : 0;
  };
  const auto found =
      std::max_element(source.steps.begin(), source.steps.end(),
                       [&](const auto& a, const auto& b) { return size(a) < size(b); });
  return found != source.steps.end() && found->product() ? &*found : nullptr;
}

// The threads of one block wait for each other far sooner than the blocks of a cluster do.
int blocks_to_share(const fusion::plan& source, const cost::machine& target) {
  constexpr index_t max_for_one_block = 2048;
  if (source.steps.size() < 2 || !is_small(source)) return 0;
  const auto fits = [](const fusion::step& work) {
    return work.extents.size() <= max_for_one_block;
  };
  return std::ranges::all_of(source.steps, fits) ? 1 : target.max_cluster_size();
}

class lowering final : public emitter {
 public:
  lowering(const fusion::plan& source, const cost::machine& device, const algorithm_choice& choice,
           gpu_plan& result)
      : emitter(result.memory, device),
        choice_(choice),
        largest_(largest_product(source)),
        steps_(result.steps) {
    const std::span<const fusion::step> all = source.steps;
    preferred_blocks = blocks_to_share(source, target);
    for (std::size_t next = 0; next < all.size();
         next = source.is_group ? all.size() : steps_.size()) {
      // The buffers of several statements may be the same memory, so no kernel may join their
      // steps.
      const std::size_t visible = source.starts.empty() ? all.size() - next : 1;
      const candidate best = choose({memory, target, all.subspan(next, visible),
                                     next > 0 ? &all[next - 1] : nullptr, source.is_group});
      steps_.push_back({.time = best.time});
      best.emit(*this);
    }
  }

  void add(command next) override {
    next.shape.starts_early &= target.has_early_start();
    steps_.back().commands.push_back(guard_ ? guarded(std::move(next), *guard_) : std::move(next));
  }

  void lower(const fusion::step& work, std::string_view purpose) override {
    const std::size_t first = steps_.back().commands.size();
    choose({memory, target, {&work, 1}}).emit(*this);
    steps_.back().commands[first].summary.insert(0, purpose);
  }

  void begin_next_step() override { steps_.emplace_back(); }

  void only_if(const guard& condition, const std::function<void()>& add_them) override {
    const cost::machine whole = std::exchange(target, under_a_guard(target));
    guard_ = condition;
    add_them();
    guard_.reset();
    target = whole;
  }

  void side_by_side(command first, const std::function<void()>& add_others) override {
    std::vector<command>& commands = steps_.back().commands;
    const auto taken = int(first.shape.blocks);
    add(std::move(first));
    const std::size_t count = commands.size();
    target.multiprocessors -= taken;
    add_others();
    target.multiprocessors += taken;
    commands[count - 1].companions = int(commands.size() - count);
  }

 private:
  bool is_like_the_largest(const fusion::step& work) const {
    return largest_ != nullptr && work.product() && work.extents == largest_->extents &&
           work.product()->depth == largest_->product()->depth;
  }

  // Every family has a candidate for the step alone that needs no workspace.
  candidate choose(const request& wanted) const {
    const candidates all = candidates_for(wanted);
    for (const candidate& each : all) {
      if (!each.name.empty() && each.name == choice_.preferred &&
          (!wanted.work().product() || is_like_the_largest(wanted.work())))
        return each;
    }
    const auto first_that = [&](bool covers_next_step) {
      return std::find_if(all.begin(), all.end(), [&](const candidate& each) {
        return each.covers_next_step == covers_next_step &&
               each.workspace_bytes <= choice_.max_workspace_bytes;
      });
    };
    const auto alone = first_that(false);
    const auto both = first_that(true);
    const bool joins =
        both != all.end() &&
        both->time < alone->time + time_of(wanted.steps[1], memory, target, &wanted.work());
    return joins ? *both : *alone;
  }

  const algorithm_choice& choice_;
  const fusion::step* largest_;
  std::vector<lowered_step>& steps_;
  std::optional<guard> guard_;
};

}  // namespace

gpu_plan lower(const fusion::plan& source, const cost::machine& target,
               const algorithm_choice& choice) {
  gpu_plan result{source.memory};
  const lowering done(source, target, choice, result);
  share_launches(result, source, target);
  place_temporaries(result);
  return result;
}

void place_temporaries(gpu_plan& lowered) {
  std::vector<std::vector<fusion::buffer_use>> uses;
  for (const lowered_step& step : lowered.steps) {
    for (auto next = step.commands.begin(); next != step.commands.end();) {
      const command& first = *next++;
      uses.push_back(first.uses());
      if (first.companions == 0) continue;
      for (int i = 0; i < first.companions; ++i) uses.push_back(next++->uses());
      uses.push_back(first.uses());  // It may outlast them.
    }
  }
  place_temporaries(lowered.memory, uses);
}

std::vector<std::string> algorithm_names(const fusion::plan& source, const cost::machine& target) {
  std::vector<std::string> names;
  const fusion::step* const largest = largest_product(source);
  if (largest == nullptr) return names;
  for (const candidate& each : candidates_for({source.memory, target, {largest, 1}})) {
    if (!each.name.empty()) names.push_back(each.name);
  }
  return names;
}

}  // namespace gx::detail::ops
