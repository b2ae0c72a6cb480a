#include "runtime/statement.hpp"

#include <gx/core/error.hpp>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "core/environment.hpp"
#include "runtime/overlap.hpp"
#include "runtime/report.hpp"
#include "runtime/storage.hpp"

namespace gx::detail {

using labelled_items = std::vector<std::pair<std::uint64_t, int>>;

struct statement::workspace {
  recording recorded{recording::purpose::run};
  plan_cache::key key;
  labelled_items order;
  std::vector<int> first_input;
  std::vector<int> first_scalar;
  std::vector<void*> buffers;

  // The pointer has no destructor, so gx still works in destructors that run after the owner's.
  static workspace*& spare() {
    thread_local workspace* pointer = nullptr;
    thread_local const std::unique_ptr<workspace*, void (*)(workspace**)> owner(
        &pointer, [](workspace** owned) { delete std::exchange(*owned, nullptr); });
    return pointer;
  }
};

namespace {

// For each item, the first one that is the same. Only those with equal labels can be.
template <class Label, class Same>
void find_first_equals(std::size_t count, Label label, Same same, labelled_items& order,
                       std::vector<int>& first) {
  order.clear();
  for (std::size_t i = 0; i < count; ++i) order.emplace_back(label(i), int(i));
  std::sort(order.begin(), order.end());
  first.resize(count);
  for (auto item = order.begin(), run = item; item != order.end(); ++item) {
    if (item->first != run->first) run = item;
    const auto is_same = [&](const auto& earlier) { return same(earlier.second, item->second); };
    first[item->second] = std::find_if(run, item, is_same)->second;
  }
}

fusion::array_facts facts_of(const window& elements) {
  const auto address = reinterpret_cast<std::uintptr_t>(elements.data()) | fusion::max_alignment;
  return {elements.type, {elements.where.extents, elements.where.strides}, int(address & -address)};
}

void check_writable(const layout& where) {
  if (is_one_to_one(where)) return;
  throw argument_error(fmt::format(
      "assignment: the destination of {} has the strides ({}), so its elements overlap; write to a "
      "view whose elements are distinct",
      to_string(where.extents),
      fmt::join(std::span(where.strides).first(where.extents.rank), ", ")));
}

std::shared_ptr<const executable> plan_for(backend& device, const fusion::tape& source,
                                           plan_cache::key& key) {
  fusion::make_key(source, key);
  if (auto cached = device.plans().find(key)) return cached;
  fusion::plan planned = fusion::make_plan(source, device.options().planning);
  if (is_logged(log_topic::plan)) log_line(make_report(planned, device).text());
  std::shared_ptr<const executable> prepared = device.prepare(std::move(planned));
  device.plans().insert(key, prepared);
  return prepared;
}

}  // namespace

statement::statement(formula source) : space_(std::exchange(workspace::spare(), nullptr)) {
  if (!space_) space_ = std::make_unique<workspace>();
  value_ = source.record(source.expression, space_->recorded);
  for (const recording::operand& operand : space_->recorded.operands)
    include_device_of(operand.elements);
}

statement::~statement() {
  space_->recorded.clear();
  if (workspace*& spare = workspace::spare(); spare == nullptr) spare = space_.release();
}

const shape& statement::extents() const { return space_->recorded.extents_of(value_); }

void statement::include_device_of(const window& elements) {
  if (!elements.owner) return;
  backend* const device = &elements.owner->device();
  if (device_ != nullptr && device != device_) {
    throw argument_error(fmt::format(
        "an expression mixes tensors on {} and on {}; copy one across with .to(context)",
        device_->name(), device->name()));
  }
  device_ = device;
}

// Completes the tape with the facts about its inputs, and makes equal leaves share one payload.
void statement::describe_operands() {
  recording& recorded = space_->recorded;
  const auto input = [&](std::size_t number) -> const window& {
    return recorded.operands[number].elements;
  };
  find_first_equals(
      recorded.operands.size(),
      [&](std::size_t i) { return reinterpret_cast<std::uintptr_t>(input(i).data()); },
      [&](int a, int b) {
        return input(a).type == input(b).type && input(a).where.extents == input(b).where.extents &&
               input(a).where.strides == input(b).where.strides;
      },
      space_->order, space_->first_input);
  find_first_equals(
      recorded.scalars.size(), [&](std::size_t i) { return recorded.scalars[i].identity; },
      [](int /*a*/, int /*b*/) { return true; }, space_->order, space_->first_scalar);
  for (fusion::entry& item : recorded.tape.entries) {
    if (item.kind == fusion::entry_kind::input) {
      item.payload = space_->first_input[item.payload];
    } else if (item.kind == fusion::entry_kind::scalar) {
      item.payload = space_->first_scalar[item.payload];
    } else if (item.kind == fusion::entry_kind::product && item.payload == context_precision) {
      item.payload = int(current_precision());
    }
  }
  for (const recording::operand& operand : recorded.operands)
    recorded.tape.inputs.push_back(facts_of(operand.elements));
}

const fusion::tape& statement::tape_for_new_tensor(dtype type) {
  fusion::tape& tape = space_->recorded.tape;
  describe_operands();
  tape.outputs.push_back({{type, packed_layout(extents()), fusion::max_alignment}, value_});
  tape.overlaps.assign(tape.inputs.size(), fusion::overlap::none);
  return tape;
}

void statement::run(const window& destination) {
  recording& recorded = space_->recorded;
  const shape& target = destination.where.extents;
  if (extents() != target) value_ = recorded.add_view(broadcast_map(extents(), target), value_);
  include_device_of(destination);
  if (target.size() == 0) return;
  if (!destination.owner) throw argument_error("assignment: the destination was moved from");
  check_writable(destination.where);

  describe_operands();
  recorded.tape.outputs.push_back({facts_of(destination), value_});
  std::vector<void*>& buffers = space_->buffers;
  buffers.clear();
  for (const recording::operand& operand : recorded.operands) {
    recorded.tape.overlaps.push_back(overlap_of(operand.elements, destination));
    buffers.push_back(operand.elements.data());
  }
  buffers.push_back(destination.data());
  const std::shared_ptr<const executable> program = plan_for(*device_, recorded.tape, space_->key);

  const placement where = placement_for(device_);
  const fusion::plan& plan = program->plan();
  std::optional<storage> arena;
  if (plan.arena_bytes > 0) arena.emplace(where, plan.arena_bytes);
  for (std::size_t i = buffers.size(); i < plan.buffers.size(); ++i) {
    buffers.push_back(arena->memory() + plan.buffers[i].arena_offset);
  }
  for (const recording::operand& operand : recorded.operands) {
    if (operand.elements.owner) operand.elements.owner->begin_read(where.queue);
  }
  destination.owner->begin_write(where.queue);
  program->run(buffers, recorded.scalars, *where.queue);
}

window evaluate(formula source, dtype type) {
  statement work(source);
  window result = allocate_on(placement_for(work.device()), type, packed_layout(work.extents()));
  work.run(result);
  return result;
}

void assign(const window& destination, formula source) { statement(source).run(destination); }

void assign_or_reallocate(window& destination, formula source) {
  statement work(source);
  if (destination.owner && work.extents() == destination.where.extents)
    return work.run(destination);
  // A tensor stays on its device unless the operands say otherwise.
  backend* const own = destination.owner ? &destination.owner->device() : nullptr;
  window result = allocate_on(placement_for(work.device() != nullptr ? work.device() : own),
                              destination.type, packed_layout(work.extents()));
  work.run(result);
  destination = std::move(result);
}

}  // namespace gx::detail
