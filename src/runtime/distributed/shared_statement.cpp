#include "runtime/distributed/shared_statement.hpp"

#include <gx/core/error.hpp>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <bit>
#include <cstring>

#include "runtime/capture/capture.hpp"
#include "runtime/capture/statement_queue.hpp"
#include "runtime/distributed/exchange.hpp"
#include "runtime/execution/statement.hpp"

namespace gx::detail {
namespace {

using namespace distribution;

// An address that is never read, for explain.
window stand_in(const placement& where, std::size_t number) {
  constexpr int bits_of_an_array = 44;
  return {std::make_shared<storage>(where),
          std::bit_cast<std::byte*>((number + 1) << bits_of_an_array)};
}

std::string describe(const exchange& messages, int rank, int ranks) {
  index_t bytes = 0;
  std::set<int> peers;
  for (const auto& [peer, elements] : messages.sends) {
    if (peer == rank) continue;
    bytes += elements.where.extents.size() * size_of(elements.type) *
             (peer == every_rank ? ranks - 1 : 1);
    peers.insert(peer);
  }
  const index_t count = peers.contains(every_rank) ? ranks - 1 : std::ssize(peers);
  return fmt::format("exchange: {}; rank {} sends {} bytes to {} rank{}",
                     fmt::join(messages.purposes, ", and "), rank, bytes, count,
                     count == 1 ? "" : "s");
}

std::string describe(const routing& work, int rank) {
  const index_t count = work.indices ? work.indices->where.extents.size() : 0;
  const index_t bytes = work.slice.size() * size_of(work.type) + size_of(dtype::int64);
  return fmt::format(
      "exchange: slices {} the ranks that their indices name; rank {} moves at most {} bytes",
      work.rule ? "scattered to" : "taken from", rank, count * bytes);
}

}  // namespace

rank_group* group_for(const ir::dag& source, const plan_arguments& arguments) {
  rank_group *split = nullptr, *common = nullptr;
  bool is_common = true;
  const auto include = [&](const window& elements) {
    if (!elements.owner) return;
    common = elements.owner->group;
    is_common = is_common && common != nullptr;
    if (!is_split(elements)) return;
    if (split != nullptr && split != common) {
      throw argument_error(
          "an expression mixes tensors that are split among the ranks of two communicators; copy "
          "one across with .to(context)");
    }
    split = common;
  };
  for (const recording::operand& operand : arguments.operands) include(operand.elements);
  for (const window* target : arguments.targets) include(*target);
  if (split != nullptr || !is_common || common == nullptr) return split;
  const bool shares = common->ranks() > 1 && !own_work::is_in_progress() &&
                      std::ranges::any_of(source.nodes, is_work_to_share);
  return shares ? common : nullptr;
}

// Finds the places of a plan in memory. A temporary is there from its first use to its last.
class shared_statement::binding {
 public:
  binding(const shared_statement& whole, bool has_memory)
      : whole_(whole),
        where_{&whole.device_, placement_for(&whole.device_).queue},
        has_memory_(has_memory) {}

  window operator()(const place& wanted) {
    layout where = wanted.where;
    const auto number = std::size_t(wanted.array);
    if (number < whole_.arrays_.size() && whole_.arrays_[number].owner) {
      const window& array = whole_.arrays_[number];
      if (const split_storage* const split = split_storage::of(array))
        return split->own(wanted.type, where);
      where.offset += array.where.offset;
      return {array.owner, array.base, wanted.type, where};
    }
    window& memory = temporaries_[number];
    if (!memory.owner) {
      memory = has_memory_ ? allocate_on(where_, temporary_at(number).type,
                                         packed_layout({1, {temporary_at(number).size}}))
                           : stand_in(where_, number);
    }
    return {memory.owner, memory.base, wanted.type, where};
  }
  window operator()(const std::optional<place>& wanted) {
    return wanted ? (*this)(*wanted) : window{};
  }
  std::vector<window_message> operator()(const std::vector<message>& messages) {
    std::vector<window_message> bound;
    for (const auto& [peer, elements] : messages) bound.push_back({peer, (*this)(elements)});
    return bound;
  }

  // Calls `use` with an ordinary statement and its destinations.
  auto with_statement(const local_statement& own, auto use) {
    statement ordinary([&](recording& out, std::vector<value_id>& values) {
      out.dag.remarks = own.formulas.remarks;
      for (const ir::node& item : own.formulas.nodes) {
        if (const auto* const leaf = item.does.get<ir::input>()) {
          const window elements = (*this)(own.inputs[leaf->array]);
          out.add_input(elements, version_of(elements));
        } else if (const auto* const number = item.does.get<ir::scalar>()) {
          out.add_scalar(whole_.scalars_[number->number]);
        } else {
          out.dag.add_from(own.formulas, item);
        }
      }
      for (const auto& [value, target] : own.stores) values.push_back(value);
    });
    std::vector<window> targets;
    std::vector<destination> destinations;
    for (const auto& [value, target] : own.stores) targets.push_back((*this)(target));
    for (window& target : targets) destinations.push_back({&target, false});
    return use(ordinary, destinations);
  }

  void release_after(std::size_t action) {
    std::erase_if(temporaries_,
                  [&](const auto& each) { return temporary_at(each.first).last_action <= action; });
  }

 private:
  const temporary& temporary_at(std::size_t array) const {
    return whole_.plan_->steps.temporaries[array - whole_.arrays_.size()];
  }

  const shared_statement& whole_;
  placement where_;
  bool has_memory_;
  std::map<std::size_t, window> temporaries_;
};

shared_statement::shared_statement(const placement& where, const ir::dag& source,
                                   plan_cache::key key, const plan_arguments& arguments)
    : executable({}),
      device_(*where.device),
      group_(*where.group),
      arrays_(arrays_of(arguments)),
      scalars_(arguments.scalars.begin(), arguments.scalars.end()),
      fault_cell_(arguments.fault_cell) {
  plan_ = shared_plan_for(group_, source, std::move(key), arguments);
  scalars_.insert(scalars_.end(), plan_->steps.constants.begin(), plan_->steps.constants.end());
}

void shared_statement::run(std::span<void* const> /*buffers*/,
                           std::span<const host_value> /*scalars*/, stream& queue) const {
  const without_queue at_once;
  const own_work alone;
  group_.link.note_work(plan_->fingerprint);
  try {
    run_actions();
  } catch (const std::exception& failure) {
    group_.link.end_job(failure.what());  // The others may be waiting for this rank already.
  }
  if (!fault_cell_) return;
  group_.on_every_rank<argument_error>([&] {
    device_.synchronize(queue);
    report_index_faults(device_);
  });
}

void shared_statement::run_actions() const {
  binding bind(*this, true);
  std::optional<window_exchange> under_way;
  std::size_t number = 0;
  for (const action& next : plan_->steps.actions) {
    next.visit(
        [&](const local_statement& own) {
          bind.with_statement(own, [](statement& ordinary, const auto& destinations) {
            ordinary.run(destinations);
          });
        },
        [&](const exchange& messages) {
          under_way.emplace(group_, device_, bind(messages.sends), bind(messages.receives));
        },
        [&](distribution::wait /*for_it*/) {
          under_way->finish();
          under_way.reset();
        },
        [&](const routing& work) {
          std::int64_t address = 0;
          std::memcpy(&address, scalars_[work.fault_scalar].bytes.data(), sizeof address);
          route(group_, device_, work, bind(work.indexed), bind(work.indices), bind(work.slices),
                std::bit_cast<math::index_fault*>(address));
        });
    bind.release_after(number++);
  }
}

std::vector<report_state> shared_statement::explain(
    const std::function<report_state(const ir::dag&)>& report_for) const {
  binding bind(*this, false);
  std::vector<report_state> reports{
      {.note = fmt::format("rank {} of {}:", group_.rank(), group_.ranks())}};
  bool is_overlapped = false;
  for (const action& next : plan_->steps.actions) {
    next.visit(
        [&](const local_statement& own) {
          reports.push_back(
              bind.with_statement(own, [&](statement& ordinary, const auto& destinations) {
                return report_for(ordinary.dag_for(destinations));
              }));
          if (is_overlapped) reports.back().device += ", during that exchange";
        },
        [&](const exchange& messages) {
          reports.push_back({.note = describe(messages, group_.rank(), group_.ranks())});
          is_overlapped = true;
        },
        [&](distribution::wait /*for_it*/) { is_overlapped = false; },
        [&](const routing& work) { reports.push_back({.note = describe(work, group_.rank())}); });
  }
  return reports;
}

void run_shared(backend& device, rank_group& group, const ir::dag& source,
                const plan_cache::key& key, const plan_arguments& arguments) {
  statement_queue::flush();
  const placement where{&device, placement_for(&device).queue, &group};
  auto work = std::make_shared<shared_statement>(where, source, key, arguments);
  captured_work* const capture = captured_work::in_progress();
  for (const window* target : arguments.targets) {
    if (target->owner && !arguments.has_waited) target->owner->note_write();
    if (const split_storage* const split = split_storage::of(*target))
      split->own_storage().note_write();
    if (target->owner && capture != nullptr) capture->use(target->owner, true);
  }
  if (arguments.fault_cell) use_fault_cell(device, arguments.fault_cell);
  if (capture == nullptr) return work->run({}, {}, *where.queue);
  for (const recording::operand& operand : arguments.operands) {
    if (operand.elements.owner) capture->use(operand.elements.owner, false);
  }
  capture->add(device, std::move(work), {}, {});
}

}  // namespace gx::detail
