#include "runtime/execution/execution.hpp"

#include <gx/core/error.hpp>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "core/process/counters.hpp"
#include "runtime/capture/capture.hpp"
#include "runtime/capture/statement_queue.hpp"
#include "runtime/execution/profile.hpp"

namespace gx::detail {

void describe(const window& elements, ir::array_facts& facts) {
  facts.type = elements.type;
  facts.where.extents = elements.where.extents;
  facts.where.strides = elements.where.strides;
  facts.phase = int(reinterpret_cast<std::uintptr_t>(elements.data()) % fusion::max_alignment);
}

ir::array_facts facts_of(const window& elements) {
  ir::array_facts facts;
  describe(elements, facts);
  return facts;
}

void check_writable(const layout& where) {
  if (is_one_to_one(where)) return;
  throw argument_error(fmt::format(
      "assignment: the destination of {} has the strides ({}), so its elements overlap; write to a "
      "view whose elements are distinct",
      to_string(where.extents),
      fmt::join(std::span(where.strides).first(where.extents.rank), ", ")));
}

void include_device(backend*& device, const window& elements) {
  if (!elements.owner) return;
  backend* const own = &elements.owner->device();
  if (device != nullptr && own != device) {
    throw argument_error(fmt::format(
        "an expression mixes tensors on {} and on {}; copy one across with .to(context)",
        device->name(), own->name()));
  }
  device = own;
}

void execute(backend& device, std::shared_ptr<const executable> program,
             const plan_arguments& arguments, const window* workspace) {
  statement_queue::flush();
  const placement where = placement_for(&device);
  const fusion::buffer_table& table = program->memory;
  captured_work* const capture = captured_work::in_progress();
  const auto use = [&](const std::shared_ptr<storage>& memory, bool writes) {
    if (!memory) return;
    if (writes && !arguments.has_waited) memory->note_write();
    if (capture != nullptr) return capture->use(memory, writes);
    writes ? memory->order_after_all_uses(where.queue) : memory->begin_read(where.queue);
  };

  std::shared_ptr<storage> arena_owner;
  std::byte* arena = nullptr;
  if (table.arena_bytes > 0 && workspace != nullptr) {
    arena_owner = workspace->owner;
    arena = static_cast<std::byte*>(workspace->data());
    arena += -reinterpret_cast<std::uintptr_t>(arena) % fusion::arena_alignment;
  } else if (table.arena_bytes > 0) {
    arena_owner = capture != nullptr && !program->keeps_tables
                      ? capture->arena_for(where, table.arena_bytes)
                      : std::make_shared<storage>(where, table.arena_bytes, capture == nullptr);
    arena = arena_owner->memory();
  }
  use(arena_owner, true);
  if (arguments.fault_cell) use_fault_cell(device, arguments.fault_cell);

  boost::container::small_vector<void*, 16> buffers;
  for (const recording::operand& operand : arguments.operands) {
    buffers.push_back(operand.elements.data());
    use(operand.elements.owner, false);
  }
  for (const window* target : arguments.targets) {
    buffers.push_back(target->data());
    use(target->owner, true);
  }
  while (buffers.size() < table.buffers.size())
    buffers.push_back(arena + table.buffers[buffers.size()].arena_offset);

  const std::span<void* const> addresses(buffers.data(), buffers.size());
  program->send_tables(addresses, arguments.scalars, *where.queue);
  if (capture == nullptr) {
    counters.estimated_nanoseconds.add(program->estimated_nanoseconds);
    if (kernel_profile* const profile = kernel_profile::in_progress())
      return profile->run(*program, addresses, arguments.scalars, *where.queue);
    return program->run(addresses, arguments.scalars, *where.queue);
  }
  capture->add(device, std::move(program), {addresses.begin(), addresses.end()},
               {arguments.scalars.begin(), arguments.scalars.end()});
}

}  // namespace gx::detail
