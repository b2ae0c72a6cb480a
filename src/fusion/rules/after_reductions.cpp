// Work that follows a reduction, and that each element would otherwise do again.
#include <algorithm>
#include <map>

#include "cost/estimate.hpp"
#include "fusion/passes.hpp"

namespace gx::detail::fusion {
namespace {

bool is_reduction(const instruction& item, reduction kind) {
  return item.kind == instruction_kind::reduce && item.source == int(kind);
}

bool applies(const instruction& item, operation code) {
  return item.kind == instruction_kind::apply && item.code == code;
}

// A softmax on chip can sum the exponentials that it needs anyway, at the price of a second round.
// Those of floats are cheaper than the round if a line takes many warps, or the step is small.
void share_exponentials(step& work) {
  constexpr index_t min_elements = 1 << 22, max_length = 2048;
  const bool suits_floats =
      work.extents.size() >= min_elements && work.extents.size() <= max_length * work.kept_count();
  std::vector<instruction>& program = work.program;
  bool has_changed = false;
  for (int power = 0; power < std::ssize(program); ++power) {
    if (!applies(program[power], operation::exp) ||
        !(suits_floats || program[power].type == dtype::float64))
      continue;
    const instruction& exponent = program[program[power].operands[0]];
    if (!applies(exponent, operation::subtract)) continue;
    const std::vector scores{exponent.operands[0]};
    const instruction& shift = program[exponent.operands[1]];
    if (!is_reduction(shift, reduction::max) || shift.operands != scores) continue;
    for (instruction& item : program) {
      if (!is_reduction(item, reduction::normaliser) || item.operands != scores) continue;
      item = {instruction_kind::reduce, item.type, {}, int(reduction::sum), {power}};
      has_changed = true;
    }
  }
  if (has_changed) work = pruned(work);  // which puts each operand before its user again
}

// A reduction's result in memory.
struct stored_result {
  step* reducing;
  store written;
};
using stored_results = std::map<int, stored_result>;  // by buffer

bool lie_alike(const access& a, const access& b) {
  return a.offset == b.offset && a.strides == b.strides;
}

// Hands a step's work on the results of one reduction back to the step that finds them.
class result_finisher {
 public:
  result_finisher(step& work, stored_results& results, buffer_table& memory)
      : work_(work), results_(results), memory_(memory) {
    for (const instruction& item : work.program) origins_.push_back(origin_of(item));
  }

  void run() {
    constexpr int min_cost = 8;  // or the further load would cost as much
    constexpr std::size_t max_arrays = 12;
    bool has_changed = false;
    for (std::size_t user = 0; user < origins_.size(); ++user) {
      for (const int value : work_.program[user].operands) {
        origin& own = origins_[value];
        if (!own.is_pure || !own.read || origins_[user].is_pure || own.cost < min_cost) continue;
        const step& reducing = *result_of(*own.read).reducing;
        if (std::max(reducing.stores.size(), work_.loads.size()) >= max_arrays) continue;
        hand_back(value);
        own = {};
        has_changed = true;
      }
    }
    if (has_changed) work_ = pruned(work_);
  }

 private:
  struct origin {
    bool is_pure = false;  // whether it needs only scalars, and results that lie as `read` does
    std::optional<access> read;
    int cost = 0;
  };

  const stored_result& result_of(const access& read) const { return results_.at(read.buffer); }

  bool match(const access& a, const access& b) const {
    return lie_alike(a, b) && result_of(a).reducing == result_of(b).reducing &&
           lie_alike(result_of(a).written.to, result_of(b).written.to);
  }

  origin origin_of(const instruction& item) const {
    if (item.kind == instruction_kind::load) {
      const access& read = work_.loads[item.source];
      return read.touches_memory() && results_.contains(read.buffer) ? origin{true, read}
                                                                     : origin{};
    }
    if (item.kind != instruction_kind::apply) return {item.kind == instruction_kind::scalar};
    constexpr int enough = 1 << 10;
    origin all{true, {}, cost::instructions_for(item.code, item.type)};
    for (const int operand : item.operands) {
      const origin& own = origins_[operand];
      if (!own.is_pure || (all.read && own.read && !match(*all.read, *own.read))) return {};
      if (own.read) all = {true, own.read, std::min(all.cost + own.cost, enough)};
    }
    return all;
  }

  int copy_to(step& reducing, int value, std::map<int, int>& copies) const {
    if (const auto found = copies.find(value); found != copies.end()) return found->second;
    instruction item = work_.program[value];
    if (item.kind == instruction_kind::load)
      return result_of(work_.loads[item.source]).written.value;
    for (int& operand : item.operands) operand = copy_to(reducing, operand, copies);
    return copies[value] = reducing.append(std::move(item));
  }

  void hand_back(int value) {
    access read = *origins_[value].read;
    auto [reducing, written] = result_of(read);
    const auto count = index_t(memory_.buffers[read.buffer].bytes) / size_of(read.type);
    std::map<int, int> copies;
    written.value = copy_to(*reducing, value, copies);
    read.type = written.to.type = work_.program[value].type;
    read.buffer = written.to.buffer = memory_.add_temporary(read.type, packed_layout({1, {count}}));
    reducing->stores.push_back(written);
    results_[read.buffer] = {reducing, written};
    work_.program[value] = {instruction_kind::load, read.type, {}, int(work_.loads.size())};
    work_.loads.push_back(read);
  }

  step& work_;
  stored_results& results_;
  buffer_table& memory_;
  std::vector<origin> origins_;  // of each instruction
};

}  // namespace

void finish_reductions_once(plan& result) {
  constexpr index_t min_elements = 1 << 20, min_repeats = 8;
  stored_results results;
  for (step& work : result.steps) {
    const auto* const term = work.kind.get<reduce_term>();
    if (term != nullptr && term->reducing.is_resident) share_exponentials(work);
    const bool is_large = work.extents.size() >= min_elements;
    if (is_large && !results.empty() && work.kind.is<map_term, reduce_term>())
      result_finisher(work, results, result.memory).run();
    for (const store& written : work.stores) {
      results.erase(written.to.buffer);
      if (is_large && work.kind.is<reduce_term>() && written.is_reduced &&
          min_repeats * work.kept_count() <= work.extents.size() &&
          result.memory.buffers[written.to.buffer].role == buffer_role::temporary)
        results[written.to.buffer] = {&work, written};
    }
  }
}

}  // namespace gx::detail::fusion
