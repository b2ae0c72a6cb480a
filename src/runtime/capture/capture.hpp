// The inside of gx::capture.
#pragma once

#include <gx/sources.hpp>

#include <functional>
#include <map>
#include <mutex>
#include <set>

#include "ir/dag.hpp"
#include "runtime/capture/repeated_round.hpp"
#include "runtime/capture/statement_list.hpp"
#include "runtime/execution/execution.hpp"
#include "runtime/recording/term.hpp"

namespace gx::detail {

// Assignments that are planned, compiled and have their memory, but have not run.
class captured_work {
 public:
  // That of this thread, if it is inside gx::capture.
  static captured_work* in_progress();
  // Throws inside gx::capture. `what` and `remedy` complete the message.
  static void refuse(std::string_view what, std::string_view remedy);
  static void refuse_factorisation();

  void add(backend& device, std::shared_ptr<const executable> program, std::vector<void*> buffers,
           std::vector<host_value> scalars);
  void add_together(backend& device, std::span<const saved_statement> statements,
                    const storage_lives& lives);
  // Of the assignment that was added last. A chosen algorithm or a grouped product has no source.
  void describe(const executable& program, const ir::dag& dag, const plan_arguments& arguments);
  // What that assignment stands for, so that step(n) can plan it again.
  void keep_statements(std::span<const saved_statement> statements);
  // The assignments run one after the other, so their temporaries share memory.
  std::shared_ptr<storage> arena_for(const placement& where, std::size_t bytes);
  std::vector<std::pair<const executable*, const ir::dag*>> sources() const;
  const backend* device() const { return device_; }
  void use(const std::shared_ptr<storage>& memory, bool writes);
  void keep(const fault_cell_pointer& cell) { fault_cells_.insert(cell); }
  fault_cell_pointer fault_cell_on(const backend& device) const {
    return device_ == &device && !fault_cells_.empty() ? *fault_cells_.begin() : nullptr;
  }

  void note_new(const storage& memory) { made_inside_.insert(&memory); }
  bool is_from_outside(const storage* memory) const;
  void note_rebinding(const storage* memory) noexcept {
    rebinds_outside_tensor_ |= is_from_outside(memory);
  }

  // The seed and the number of a generator's next draw: inside a capture, those of each replay.
  static std::pair<terms::term, terms::term> next_draw(const random_stream& stream);

  void record(void* body, void (*call)(void*), bool makes_graph);
  void replay();
  void replay(index_t count);
  index_t replay_until(const window& done, index_t limit);

 private:
  struct assignment {
    std::shared_ptr<const executable> program;
    std::vector<void*> buffers;
    std::vector<host_value> scalars;
  };

  struct generator {
    random_stream stream;
    generator_state start;  // when the body first drew
    window on_device;       // the same two numbers, for the replay at hand
    std::uint64_t draws_in_a_replay = 0;
  };

  void rewind_generators();
  // Returns how many replays are left to do.
  index_t sweep(index_t count) const;
  void record(const std::function<void()>& body, bool makes_graph);
  stream_work launches() const;
  bool only_launches() const;
  // These two are null if that is not possible.
  std::shared_ptr<captured_work> loop_until(const window& done);
  std::unique_ptr<captured_work> repeated(index_t count) const;

  backend* device_ = nullptr;
  std::vector<generator> generators_;
  std::vector<assignment> assignments_;
  std::map<const executable*, ir::dag> sources_;
  std::map<std::shared_ptr<storage>, bool> writes_to_;
  std::int64_t estimated_nanoseconds_ = 0;
  hold_list holds_;
  std::set<fault_cell_pointer> fault_cells_;
  std::set<const storage*> made_inside_;
  bool rebinds_outside_tensor_ = false;
  std::function<void(stream&)> graph_;
  std::shared_ptr<storage> arena_;
  std::size_t arena_bytes_ = 0;

  std::optional<repeated_round> as_a_round_;  // all of the assignments

  // A short step is also planned as several replays in one, when so many are first asked for.
  static constexpr std::size_t max_unrolled_statements = 16;
  std::vector<saved_statement> statements_;
  std::size_t assignments_with_statements_ = 0;
  std::once_flag has_tried_unrolling_;
  std::unique_ptr<captured_work> unrolled_;

  // The step as a loop on the device, for the latest flag.
  std::mutex loop_mutex_;
  window loop_flag_, rounds_left_;
  std::shared_ptr<captured_work> loop_;
};

// Where the calling thread's next assignment reports a bad index.
fault_cell_pointer fault_cell_for(backend& device);
// Work that reports to the cell is about to run for the calling thread, or to be captured.
void use_fault_cell(backend& device, const fault_cell_pointer& cell);

}  // namespace gx::detail
