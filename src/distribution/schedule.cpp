// Puts a rank's work in order. Each store runs as soon as it can, in one statement with the others
// that can, and what no message of a round needs runs while those messages travel.
#include <map>

#include "distribution/builder.hpp"
#include "distribution/homes.hpp"

namespace gx::detail::distribution {
namespace {

void for_each_place(const routing& routed, auto use) {
  for (const std::optional<place>& each : {routed.indexed, routed.indices, routed.slices}) {
    if (each) use(*each);
  }
}

class scheduler {
 public:
  scheduler(const problem& given, unordered_work work)
      : given_(given), work_(std::move(work)), stored_(work_.formulas.nodes.size()) {}

  plan run() && {
    while (delay_destinations()) {
    }
    store_shared_work();
    std::map<moment, std::vector<const unordered_work::store*>> statements;
    for (const auto& each : work_.stores) statements[each.earliest].push_back(&each);
    auto next = statements.begin();
    for (int round = 0; round < std::ssize(work_.rounds) || next != statements.end(); ++round) {
      std::vector<local_statement> own;
      for (; next != statements.end() && next->first.round == round; ++next)
        own.push_back(statement_of(next->first, next->second));
      add_round(round < std::ssize(work_.rounds) ? work_.rounds[round] : unordered_work::round{},
                own);
    }
    return {std::move(actions_), std::move(work_.temporaries), std::move(work_.constants)};
  }

 private:
  struct stored_value {
    place where;
    moment when;
  };

  bool is_given(const place& elements) const { return elements.array < std::ssize(given_.arrays); }
  int storage_of(const place& elements) const {
    return is_given(elements) ? given_.arrays[elements.array].storage : elements.array;
  }

  // Every store happens after every read. Returns whether any had to move.
  bool delay_destinations() {
    std::map<int, moment> last_read;
    const auto note_read = [&](const place& source, moment when) {
      moment& latest = last_read[storage_of(source)];
      latest = std::max(latest, when);
    };
    for (int round = 0; round < std::ssize(work_.rounds); ++round) {
      const auto note = [&](const place& source) { note_read(source, {round + 1}); };
      for (const message& sent : work_.rounds[round].messages.sends) note(sent.elements);
      for (const routing& routed : work_.rounds[round].routings) for_each_place(routed, note);
    }
    std::vector<moment> last_use(work_.formulas.nodes.size());
    for (const auto& each : work_.stores)
      last_use[each.value] = std::max(last_use[each.value], each.earliest);
    for (ir::value id = ir::value(last_use.size()) - 1; id >= 0; --id) {
      for (const ir::value operand : work_.formulas[id].operands)
        last_use[operand] = std::max(last_use[operand], last_use[id]);
      if (const auto* const leaf = work_.formulas[id].does.get<ir::input>())
        note_read(work_.inputs[leaf->array], last_use[id]);
    }
    bool has_moved = false;
    for (auto& each : work_.stores) {
      if (!is_given(each.target) || each.earliest >= last_read[storage_of(each.target)]) continue;
      each.earliest = last_read[storage_of(each.target)];
      has_moved = true;
    }
    return has_moved;
  }

  // A costly value that several statements use is left in memory by the first.
  void store_shared_work() {
    std::vector<std::optional<std::pair<moment, moment>>> uses(stored_.size());
    const auto note_use = [&](ir::value id, moment first, moment last) {
      uses[id] = {std::min(first, uses[id] ? uses[id]->first : first),
                  std::max(last, uses[id] ? uses[id]->second : last)};
    };
    std::map<std::pair<ir::value, moment>, place> stored_anyway;
    for (const auto& each : work_.stores) {
      note_use(each.value, each.earliest, each.earliest);
      if (is_given(each.target) && each.target.type == work_.formulas[each.value].type)
        stored_anyway.try_emplace({each.value, each.earliest}, each.target);
    }
    for (ir::value id = ir::value(uses.size()) - 1; id >= 0; --id) {
      if (!uses[id]) continue;
      auto [first, last] = *uses[id];
      const ir::node& item = work_.formulas[id];
      if (const auto found = stored_anyway.find({id, first});
          first < last && found != stored_anyway.end()) {
        stored_[id] = {found->second, last = first};
      } else if (first < last && is_costly(item)) {
        stored_[id] = {work_.new_temporary(given_, item.type, packed_layout(item.extents)),
                       last = first};
        work_.stores.push_back({id, stored_[id]->where, first});
      }
      for (const ir::value operand : item.operands) note_use(operand, first, last);
    }
  }

  local_statement statement_of(moment when, std::span<const unordered_work::store* const> stores) {
    // For each node that is needed, whether it is read from where an earlier statement left it.
    std::map<ir::value, bool> is_read;
    const auto need = [&](ir::value id, bool may_be_read) {
      const bool can_be = may_be_read && stored_[id] && stored_[id]->when < when;
      is_read.try_emplace(id, true).first->second &= can_be;
    };
    for (const auto* each : stores) need(each->value, true);
    for (auto next = is_read.end(); next != is_read.begin();) {
      const ir::node& item = work_.formulas[(--next)->first];
      if (next->second) continue;
      for (const ir::value operand : item.operands) need(operand, !item.does.is<ir::result>());
    }

    local_statement made;
    made.formulas.remarks = given_.source.remarks;
    std::map<ir::value, ir::value> renumbered;
    for (const auto& [id, is_stored] : is_read) {
      ir::node item = work_.formulas[id];
      if (const auto* const leaf = item.does.get<ir::input>(); leaf != nullptr || is_stored) {
        made.inputs.push_back(is_stored ? stored_[id]->where : work_.inputs[leaf->array]);
        item = {ir::input{int(made.inputs.size()) - 1}, item.type, item.extents};
      }
      for (ir::value& operand : item.operands) operand = renumbered.at(operand);
      renumbered[id] = made.formulas.add_from(work_.formulas, item);
    }
    for (const auto* each : stores)
      made.stores.emplace_back(renumbered.at(each->value), each->target);
    return made;
  }

  void note_use(const place& used) {
    if (!is_given(used))
      work_.temporaries[used.array - given_.arrays.size()].last_action = actions_.size();
  }

  void add_statements(std::span<local_statement> statements) {
    for (local_statement& each : statements) {
      for (const place& input : each.inputs) note_use(input);
      for (const auto& [value, target] : each.stores) note_use(target);
      actions_.emplace_back(std::move(each));
    }
  }

  void add_round(const unordered_work::round& round, std::span<local_statement> statements) {
    std::set<int> sent;
    for (const message& each : round.messages.sends) sent.insert(each.elements.array);
    std::size_t needed = statements.size();
    while (needed > 0 && std::ranges::none_of(statements[needed - 1].stores, [&](const auto& each) {
             return sent.contains(each.second.array);
           }))
      --needed;
    add_statements(statements.first(needed));
    if (!round.messages.purposes.empty()) actions_.emplace_back(round.messages);
    add_statements(statements.subspan(needed));
    for (const message& each : round.messages.sends) note_use(each.elements);
    for (const message& each : round.messages.receives) note_use(each.elements);
    if (!round.messages.purposes.empty()) actions_.emplace_back(wait{});
    for (const routing& routed : round.routings) {
      for_each_place(routed, [&](const place& used) { note_use(used); });
      actions_.emplace_back(routed);
    }
  }

  const problem& given_;
  unordered_work work_;
  std::vector<std::optional<stored_value>> stored_;
  std::vector<action> actions_;
};

}  // namespace

plan schedule(const problem& given, unordered_work work) {
  return scheduler(given, std::move(work)).run();
}

}  // namespace gx::detail::distribution
