// Which statements of a list use each storage, and whether anything else can.
#pragma once

#include <unordered_map>

#include "runtime/capture/saved_statement.hpp"

namespace gx::detail {

struct storage_life {
  std::size_t number = 0;  // in the order of first use
  std::size_t first_use = 0, uses_end = 0, readers_end = 0;
  bool outlives = true;

  bool is_within(std::size_t begin, std::size_t end) const {
    return !outlives && first_use >= begin && uses_end <= end;
  }
  bool may_be_read_from(std::size_t first) const { return outlives || readers_end > first; }
};

class storage_lives {
 public:
  storage_lives(std::span<const saved_statement> statements, const outliving_test& may_outlive) {
    std::unordered_map<const storage*, long> other_owners;
    for (std::size_t number = 0; number < statements.size(); ++number) {
      const auto note = [&](const window& elements) -> storage_life& {
        const storage* const memory = elements.owner.get();
        --other_owners.try_emplace(memory, elements.owner.use_count()).first->second;
        storage_life& life =
            lives_.try_emplace(memory, storage_life{lives_.size(), number}).first->second;
        life.uses_end = number + 1;
        return life;
      };
      for (const recording::operand& operand : statements[number].operands)
        note(operand.elements).readers_end = number + 1;
      for (const window& target : statements[number].targets) note(target);
    }
    for (auto& [memory, life] : lives_)
      life.outlives = other_owners[memory] > 0 || may_outlive(memory);
  }

  const storage_life& of(const window& elements) const { return lives_.at(elements.owner.get()); }

 private:
  std::unordered_map<const storage*, storage_life> lives_;
};

}  // namespace gx::detail
