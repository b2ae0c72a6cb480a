// Elementwise statements that repeat, in a list or from one replay to the next, and which may
// therefore run as a sweep.
#pragma once

#include "fusion/loops/statement_loop.hpp"
#include "runtime/capture/storage_lives.hpp"
#include "runtime/execution/execution.hpp"

namespace gx::detail {

class repeated_round {
 public:
  // The loop from `begin` that covers the most statements, if any has two rounds.
  static std::optional<repeated_round> starting_at(std::span<const saved_statement> statements,
                                                   const storage_lives& lives, std::size_t begin);
  // The whole list as the round, if it can be one.
  static std::optional<repeated_round> of_all(std::span<const saved_statement> statements,
                                              const storage_lives& lives);

  index_t rounds() const { return rounds_; }
  std::size_t covered() const { return rounds_ * loop_.statements.size(); }

  // Whether that is possible, and clearly faster. Only a round that is the whole list may run
  // another number of times.
  bool is_worth_sweeping(backend& device, index_t count) const;
  // False, with nothing done, if the memory does not suffice.
  bool sweep(backend& device, index_t count, bool has_waited) const;

 private:
  class matcher;

  plan_cache::key key_for(index_t count) const;

  fusion::statement_loop loop_;
  index_t rounds_ = 1;
  std::vector<ir::dag> alone_;  // as each statement would be planned by itself
  std::vector<recording::operand> arrays_;
  std::vector<host_value> scalars_;
};

}  // namespace gx::detail
