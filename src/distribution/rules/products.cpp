// Products. A small result is summed over the ranks. For a large one, each rank computes its own
// part, and an operand that it cannot afford comes round a ring, panel by panel.
#include <numeric>

#include "distribution/distributor.hpp"

namespace gx::detail::distribution {

piece distributor::product(ir::value id, const region& wanted) {
  const ir::node& item = source_[id];
  if (source_.homes[id].how == method::combined) {
    const piece partial =
        product_over(item, everywhere(item.extents, given_.ranks), source_.homes[id].shares);
    return combined(id, partial, item.type, reduction::sum, wanted);
  }
  const pull *across = nullptr, *deep = nullptr;
  for (int axis = 0; across == nullptr && axis < item.extents.rank; ++axis)
    across = pull_to_ring(id, wanted, 1U << axis);
  for (std::size_t operand = 0; deep == nullptr && operand < 2; ++operand) {
    deep = pull_to_ring(item.operands[operand], operand_region(item, operand, wanted),
                        1U << depth_axis(source_.dag, item, operand));
  }
  if (across == nullptr && deep == nullptr) return linked(id, wanted);

  std::optional<place> result;
  if (own(wanted)) result = local_.new_temporary(item.type, packed_layout(own_extents(wanted)));
  piece latest;
  ring(across != nullptr ? across->parts : deep->parts, [&](const cuts& panels) {
    if (across != nullptr) {
      const region panel = narrowed(wanted, across->axis, panels);
      const piece next = is_nowhere(panel) ? piece{} : computed(id, panel);
      if (own(panel))
        local_.store(next, {result->array, item.type,
                            apply(map_of(*own(panel), *own(wanted)), result->where)});
      return latest.round = std::max(latest.round, next.round);
    }
    const piece next = product_over(item, wanted, panels);
    latest.round = std::max(latest.round, next.round);
    if (!next.is_present()) return latest.round;
    // The last sum is not stored, so that it takes the epilogue.
    if (latest.is_present()) local_.store(latest, *result);
    latest.value = latest.is_present()
                       ? local_.apply(operation::add, item.type, {next, local_.read(result)}).value
                       : next.value;
    return latest.round;
  });
  return across != nullptr ? piece{local_.read(result).value, latest.round} : latest;
}

// With each rank's own range of the depth.
piece distributor::product_over(const ir::node& item, const region& wanted, const cuts& depths) {
  const auto operand = [&](std::size_t side) {
    return part(item.operands[side], narrowed(operand_region(item, side, wanted),
                                              depth_axis(source_.dag, item, side), depths));
  };
  return local_.add({item.does, item.type, own_extents(wanted)}, {operand(0), operand(1)});
}

piece distributor::sparse_product(const ir::node& item, const region& wanted) {
  const given_array& matrix =
      given_.arrays[source_.inputs[source_[item.operands[0]].does.get<ir::input>()->array].array];
  const auto own_array = [&](int number) {
    const int array = matrix.first_sparse_array + number;
    return local_.read(place{array, given_.arrays[array].type, given_.arrays[array].where});
  };
  std::vector<piece> operands;
  for (int number = 0; number <= sparse_split::order; ++number)
    operands.push_back(own_array(number));
  const piece values =
      with_ghosts(item.operands[5], matrix.sparse->values, own_array(sparse_split::sent_values));
  const piece dense =
      with_ghosts(item.operands[6], matrix.sparse->columns, own_array(sparse_split::sent_columns));
  const int round = std::max(values.round, dense.round);
  if (!own(wanted)) return {.round = round};
  if (local_[operands[sparse_split::indices]].extents.size() == 0)
    return {local_.filled(item.type, own_extents(wanted)).value, round};
  operands.push_back(local_.read(local_.in_memory(values)));
  operands.push_back(dense);
  return {local_.add(source_.dag, {item.does, item.type, own_extents(wanted)}, operands).value,
          round};
}

// This rank's slices along the first axis, and then those that it reads of the other ranks.
piece distributor::with_ghosts(ir::value id, const ghost_counts& ghosts, piece sent) {
  const ir::node& item = source_[id];
  const piece slices = part(id, narrowed(everywhere(item.extents, given_.ranks), 0, ghosts.owned));
  if (ghosts.sent.empty()) return slices;
  const auto of_length = [&](index_t length) { return box{item.extents}.with(0, {0, length}); };
  const int round = std::max(slices.round, earliest_round_);
  local_.note_exchange(round, "ghosts of a sparse matrix");
  std::optional<place> outgoing, incoming;
  if (const index_t count = local_[sent].extents.size(); count > 0) {
    outgoing = local_.in_memory(local_.add({ir::take{0}, item.type, of_length(count).extents},
                                           {slices, sent, local_.number(0)}));
  }
  if (const index_t count = std::reduce(ghosts.received.begin(), ghosts.received.end()); count > 0)
    incoming = local_.new_temporary(item.type, packed_layout(of_length(count).extents));
  interval sending, receiving;
  for (int peer = 0; peer < given_.ranks; ++peer) {
    sending = {sending.end, sending.end + ghosts.sent[peer]};
    receiving = {receiving.end, receiving.end + ghosts.received[peer]};
    if (!sending.is_empty()) local_.send(round, peer, (*outgoing)[of_length(0).with(0, sending)]);
    if (!receiving.is_empty())
      local_.receive(round, peer, (*incoming)[of_length(0).with(0, receiving)]);
  }
  return {local_.concat(item.type, slices, local_.read(incoming), 0).value, round + 1};
}

}  // namespace gx::detail::distribution
