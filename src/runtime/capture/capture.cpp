#include "runtime/capture/capture.hpp"

#include <gx/capture.hpp>
#include <gx/core/error.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "core/process/counters.hpp"
#include "runtime/capture/statement_queue.hpp"
#include "runtime/execution/profile.hpp"

namespace gx {
namespace detail {
namespace {

thread_local captured_work* recording_into = nullptr;

}  // namespace

captured_work* captured_work::in_progress() { return recording_into; }

void captured_work::refuse(std::string_view what, std::string_view remedy) {
  if (recording_into == nullptr) return;
  throw argument_error(fmt::format("capture: {} cannot be replayed; {}", what, remedy));
}

void captured_work::refuse_factorisation() {
  refuse("a factorisation", "compute it before the capture, and solve with its triangles inside");
}

void captured_work::add(backend& device, std::shared_ptr<const executable> program,
                        std::vector<void*> buffers, std::vector<host_value> scalars) {
  if (device_ != nullptr && device_ != &device) {
    refuse(fmt::format("work on both {} and {}", device_->name(), device.name()),
           "capture each device's part on its own");
  }
  device_ = &device;
  as_a_round_.reset();
  estimated_nanoseconds_ += program->estimated_nanoseconds;
  assignments_.push_back({std::move(program), std::move(buffers), std::move(scalars)});
}

void captured_work::add_together(backend& device, std::span<const saved_statement> statements,
                                 const storage_lives& lives) {
  const bool are_the_first = assignments_.empty();
  run_together(device, statements, lives);
  if (are_the_first && !assignments_.empty() && device.machine().is_gpu())
    as_a_round_ = repeated_round::of_all(statements, lives);
}

void captured_work::describe(const executable& program, const ir::dag& dag,
                             const plan_arguments& arguments) {
  sources_.try_emplace(&program, dag);
  if (statements_.size() >= max_unrolled_statements / 2) return;
  saved_statement saved{dag,
                        {arguments.operands.begin(), arguments.operands.end()},
                        {arguments.scalars.begin(), arguments.scalars.end()}};
  for (const window* target : arguments.targets) saved.targets.push_back(*target);
  keep_statements({&saved, 1});
}

void captured_work::keep_statements(std::span<const saved_statement> statements) {
  if (statements_.size() + statements.size() > max_unrolled_statements / 2) return;
  statements_.insert(statements_.end(), statements.begin(), statements.end());
  ++assignments_with_statements_;
}

std::shared_ptr<storage> captured_work::arena_for(const placement& where, std::size_t bytes) {
  if (bytes > arena_bytes_ || &arena_->device() != where.device) {
    arena_ = std::make_shared<storage>(where, bytes);
    arena_bytes_ = bytes;
  }
  return arena_;
}

std::vector<std::pair<const executable*, const ir::dag*>> captured_work::sources() const {
  std::vector<std::pair<const executable*, const ir::dag*>> all;
  for (const assignment& item : assignments_) {
    const auto found = sources_.find(item.program.get());
    all.emplace_back(item.program.get(), found == sources_.end() ? nullptr : &found->second);
  }
  return all;
}

void captured_work::use(const std::shared_ptr<storage>& memory, bool writes) {
  writes_to_[memory] |= writes;
}

bool captured_work::is_from_outside(const storage* memory) const {
  return memory != nullptr && !made_inside_.contains(memory);
}

std::pair<terms::term, terms::term> captured_work::next_draw(const random_stream& stream) {
  if (recording_into == nullptr) return {index_t(stream->seed), index_t(stream->draws)};
  std::vector<generator>& known = recording_into->generators_;
  auto own = std::find_if(known.begin(), known.end(),
                          [&](const generator& each) { return each.stream == stream; });
  if (own == known.end())
    own = known.insert(own, {stream, *stream, allocate_beside({}, dtype::int64, {1, {2}})});
  if (stream->seed != own->start.seed || stream->draws < own->start.draws)
    refuse("assigning to a generator between draws", "make a new one instead");
  const terms::term numbers = own->on_device;
  return {numbers.at(0, 0), numbers.at(0, 1) + index_t(stream->draws - own->start.draws)};
}

// The body has only been recorded, so it has drawn nothing yet. A generator that was made inside
// would start afresh each time.
void captured_work::rewind_generators() {
  for (generator& each : generators_) {
    if (each.stream.use_count() > 1 && each.stream->seed == each.start.seed)
      each.draws_in_a_replay = each.stream->draws - each.start.draws;
    *each.stream = each.start;
  }
}

void captured_work::record(void* body, void (*call)(void*), bool makes_graph) {
  refuse("a capture within a capture", "call the inner step here instead");
  {
    const without_queue after_earlier_work;
    const std::unique_ptr<captured_work, void (*)(captured_work*)> scope(
        recording_into = this, [](captured_work* work) {
          recording_into = nullptr;
          work->rewind_generators();
        });
    statement_queue::fill(body, call);
    if (rebinds_outside_tensor_)
      refuse("moving or swapping a tensor from outside",
             "assign it, as in gx::tie(a, b) = gx::results(b, a)");
  }
  if (assignments_.empty()) return;
  for (const auto& [memory, writes] : writes_to_) holds_.add(memory);
  graph_ = makes_graph && only_launches() ? device_->make_graph(launches()) : launches();
}

void captured_work::record(const std::function<void()>& body, bool makes_graph) {
  const capture_pause own_capture;
  record(
      const_cast<std::function<void()>*>(&body),
      [](void* erased) { (*static_cast<std::function<void()>*>(erased))(); }, makes_graph);
}

stream_work captured_work::launches() const {
  return [this](stream& queue) {
    for (const assignment& item : assignments_)
      item.program->run(item.buffers, item.scalars, queue);
  };
}

bool captured_work::only_launches() const {
  return std::ranges::all_of(assignments_,
                             [](const auto& item) { return item.program->only_launches(); });
}

void captured_work::replay() {
  holds_.check("captured step", "gx::capture");
  const without_queue in_order;
  for (const generator& each : generators_) {
    const auto [seed, draw] = next_draw(each.stream);
    write(each.on_device, where(terms::arange(2) == index_t{0}, seed, draw));
    each.stream->draws += each.draws_in_a_replay;
  }
  for (const fault_cell_pointer& cell : fault_cells_) use_fault_cell(*device_, cell);
  if (recording_into != nullptr) {
    for (const assignment& item : assignments_)
      recording_into->add(*device_, item.program, item.buffers, item.scalars);
    recording_into->sources_.insert(sources_.begin(), sources_.end());
    for (const auto& [memory, writes] : writes_to_) {
      recording_into->use(memory, writes);
      if (writes) memory->note_write();
    }
    return;
  }
  if (assignments_.empty()) return;
  const placement where = placement_for(device_);
  for (const auto& [memory, writes] : writes_to_)
    writes ? memory->begin_write(where.queue) : memory->begin_read(where.queue);
  counters.estimated_nanoseconds.add(estimated_nanoseconds_);
  kernel_profile* const profile = kernel_profile::in_progress();
  if (profile == nullptr) return graph_(*where.queue);
  for (const assignment& item : assignments_)
    profile->run(*item.program, item.buffers, item.scalars, *where.queue);
}

std::unique_ptr<captured_work> captured_work::repeated(index_t count) const {
  std::vector<saved_statement> all;
  for (; count > 0; --count) all.insert(all.end(), statements_.begin(), statements_.end());
  const auto body = [&] {
    const without_queue planned_here;
    run_together(*device_, all, {all, [](const storage* /*memory*/) { return true; }});
  };
  auto work = std::make_unique<captured_work>();
  work->fault_cells_ = fault_cells_;  // whose addresses are among the scalars
  work->arena_ = arena_;
  work->arena_bytes_ = arena_bytes_;
  try {
    work->record(body, true);
  } catch (const out_of_memory&) {
    return nullptr;
  }
  return work;
}

index_t captured_work::sweep(index_t count) const {
  constexpr index_t max_rounds = 256;  // for one plan, which has a command for each launch
  if (count < 2 || !as_a_round_ || !generators_.empty()) return count;
  holds_.check("captured step", "gx::capture");
  const without_queue in_order;
  for (index_t parts = divide_up(count, max_rounds); parts > 0; --parts) {
    const index_t rounds = count / parts;
    if (!as_a_round_->is_worth_sweeping(*device_, rounds) ||
        !as_a_round_->sweep(*device_, rounds, false))
      break;
    count -= rounds;
  }
  return count;
}

void captured_work::replay(index_t count) {
  count = sweep(count);
  const auto length =
      index_t(max_unrolled_statements / std::max<std::size_t>(statements_.size(), 1));
  if (count >= 2 * length && !statements_.empty() &&
      assignments_with_statements_ == assignments_.size() && generators_.empty() &&
      device_->options().fuse) {
    holds_.check("captured step", "gx::capture");
    std::call_once(has_tried_unrolling_, [&] { unrolled_ = repeated(length); });
    for (; unrolled_ && count >= length; count -= length) unrolled_->replay();
  }
  for (; count > 0; --count) replay();
}

std::shared_ptr<captured_work> captured_work::loop_until(const window& done) {
  if (assignments_.empty() || !device_->machine().is_gpu() || !only_launches() ||
      &done.owner->device() != device_ || kernel_profile::in_progress() != nullptr)
    return nullptr;
  const std::lock_guard lock(loop_mutex_);
  if (loop_flag_.data() == done.data()) return loop_;
  auto loop = std::make_shared<captured_work>();
  const auto round = [&] {
    replay();
    for (const generator& each : loop->generators_) {
      window counter = each.on_device;
      counter.where = {.offset = 1};
      write(counter, terms::term(counter) + index_t(each.stream->draws - each.start.draws));
    }
  };
  loop->record(round, false);
  loop->rounds_left_ = allocate_beside(done, dtype::int64, {});
  loop->use(done.owner, false);
  loop->use(loop->rounds_left_.owner, true);
  loop->graph_ = device_->make_loop(loop->launches(), done.data(), loop->rounds_left_.data());
  loop_flag_ = done;
  return loop_ = loop->graph_ ? loop : nullptr;
}

index_t captured_work::replay_until(const window& done, index_t limit) {
  refuse("until, whose count the host reads,", "capture a fixed number of steps instead");
  if (!done.owner) throw argument_error("until: the flag was moved from");
  const std::shared_ptr<captured_work> loop = limit > 1 ? loop_until(done) : nullptr;
  index_t count = 0;
  if (!loop) {
    for (bool is_done = false; !is_done && count < limit; ++count) {
      replay();
      copy_to_host(done, &is_done, 1);
    }
    return count;
  }
  holds_.check("captured step", "gx::capture");
  write(loop->rounds_left_, terms::term(limit));
  loop->replay();
  index_t left = 0;
  copy_to_host(loop->rounds_left_, &left, 1);
  count = limit - left;
  for (const generator& each : generators_)
    each.stream->draws += (count - 1) * each.draws_in_a_replay;
  counters.estimated_nanoseconds.add((count - 1) * estimated_nanoseconds_);
  return count;
}

capture_pause::capture_pause()
    : at_once_(std::make_unique<without_queue>()),
      paused_(std::exchange(recording_into, nullptr)) {}
capture_pause::~capture_pause() { recording_into = paused_; }

void without_addresses::refuse() {
  throw argument_error("capture: work through data() cannot be replayed");
}

void use_fault_cell(backend& device, const fault_cell_pointer& cell) {
  if (recording_into == nullptr) return device.faults().claim(*cell, context_identity(device));
  recording_into->keep(cell);
}

fault_cell_pointer fault_cell_for(backend& device) {
  const fault_cell_pointer kept =
      recording_into != nullptr ? recording_into->fault_cell_on(device) : nullptr;
  return kept ? kept : device.faults().acquire(context_identity(device));
}

void note_rebinding(const window& elements) noexcept {
  if (recording_into != nullptr) recording_into->note_rebinding(elements.owner.get());
}

captured_step capture(void* body, void (*call)(void*)) {
  auto work = std::make_shared<captured_work>();
  work->record(body, call, true);
  return captured_step(std::move(work));
}

}  // namespace detail

void captured_step::operator()() const { (*this)(1); }

void captured_step::operator()(index_t count) const { work(count).replay(count); }

index_t captured_step::repeat_until(const detail::window& done, index_t limit) const {
  return work(limit).replay_until(done, limit);
}

detail::captured_work& captured_step::work(index_t count) const {
  if (count < 0) throw argument_error(fmt::format("a captured step cannot run {} times", count));
  if (!work_) throw argument_error("a captured step was called after it was moved from");
  return *work_;
}

}  // namespace gx
