#include "distribution/builder.hpp"

namespace gx::detail::distribution {

place unordered_work::new_temporary(const problem& given, dtype type, const layout& where) {
  temporaries.push_back({type, where.extents.size()});
  return {int(given.arrays.size() + temporaries.size()) - 1, type, where};
}

piece builder::add(const ir::dag& source, ir::node item, std::span<const piece> operands) {
  piece result;
  bool is_present = true;
  moment computable;
  item.operands.clear();
  for (const piece& operand : operands) {
    result.round = std::max(result.round, operand.round);
    is_present = is_present && operand.is_present();
    if (!is_present) continue;
    item.operands.push_back(operand.value);
    computable = std::max(computable, computable_[operand.value]);
  }
  if (!is_present) return result;
  result.value = work_.formulas.add_from(source, item);
  computable_.push_back(computable);
  return result;
}

piece builder::add(const ir::node& item, std::initializer_list<piece> operands) {
  return add(work_.formulas, item, operands);
}

piece builder::mapped(piece source, const index_map& map) {
  if (!source.is_present()) return source;
  const ir::node& item = (*this)[source];
  if (map == map_of({item.extents}, {item.extents})) return source;
  const moment computable = computable_[source.value];
  if (const auto* const leaf = item.does.get<ir::input>()) {
    const place& whole = work_.inputs[leaf->array];
    source.value = read(place{whole.array, whole.type, detail::apply(map, whole.where)}).value;
    computable_.back() = computable;
  } else {
    source.value = work_.formulas.add_view(map, source.value);
    computable_.push_back(computable);
  }
  return source;
}

piece builder::slice(piece source, const region& has, const region& wants) {
  const std::optional<box>& own = wants[given_.rank];
  return own ? mapped(source, map_of(*own, *has[given_.rank])) : piece{.round = source.round};
}

piece builder::slice(piece source, int axis, interval indices) {
  if (!source.is_present()) return source;
  const box whole{(*this)[source].extents};
  return mapped(source, map_of(whole.with(axis, indices), whole));
}

piece builder::reshape(piece source, const shape& extents) {
  if (!source.is_present() || (*this)[source].extents == extents) return source;
  return add({ir::reshape{}, (*this)[source].type, extents}, {source});
}

piece builder::apply(operation code, dtype type, std::initializer_list<piece> operands) {
  shape extents;
  for (const piece& operand : operands) {
    if (operand.is_present())
      extents = broadcast_shapes("apply", extents, (*this)[operand].extents);
  }
  return add({ir::elementwise{code, type}, result_type(code, type), extents}, operands);
}

piece builder::cast(dtype type, piece source) {
  if (!source.is_present() || (*this)[source].type == type) return source;
  return apply(operation::cast, type, {source});
}

piece builder::reduce(reduction kind, dtype type, piece source, axis_set axes) {
  if (!source.is_present()) return source;
  shape extents = (*this)[source].extents;
  for (int axis = 0; axis < extents.rank; ++axis) {
    if (detail::contains(axes, axis)) extents[axis] = 1;
  }
  return add({ir::reduce{kind, axes, type}, properties_of(kind).finds_index ? dtype::int64 : type,
              extents},
             {source});
}

piece builder::concat(dtype type, piece first, piece second, int axis) {
  if (!first.is_present() || !second.is_present()) {
    return cast(type, {std::max(first.value, second.value), std::max(first.round, second.round)});
  }
  shape extents = (*this)[first].extents;
  extents[axis] += (*this)[second].extents[axis];
  return cast(type, add({ir::concat{axis}, compute_type(type), extents}, {first, second}));
}

piece builder::number(index_t value) {
  work_.constants.push_back(make_host_value(dtype::int64, &value));
  return add({ir::scalar{int(given_.scalars.size() + work_.constants.size()) - 1}, dtype::int64});
}

piece builder::filled(dtype type, const shape& extents, index_t value) {
  return mapped(cast(type, number(value)), {extents});
}

place builder::new_temporary(dtype type, const layout& where) {
  readable_.emplace_back();
  return work_.new_temporary(given_, type, where);
}

piece builder::read(const std::optional<place>& source, int round) {
  if (!source) return {.round = round};
  work_.inputs.push_back(*source);
  const piece leaf =
      add({ir::input{int(work_.inputs.size()) - 1}, source->type, source->where.extents});
  const index_t temporary = source->array - std::ssize(given_.arrays);
  computable_.back() = temporary >= 0 ? readable_[temporary] : moment{round};
  return {leaf.value, round};
}

void builder::store(piece source, const place& target) {
  if (!source.is_present()) return;
  const moment earliest = computable_[source.value];
  work_.stores.push_back({source.value, target, earliest});
  note_write(target, {earliest.round, earliest.statement + 1});
}

std::optional<place> builder::in_memory(piece source) {
  if (!source.is_present()) return std::nullopt;
  const ir::node& item = (*this)[source];
  // A margin is filled later than the array that it belongs to can be read.
  if (const auto* const leaf = item.does.get<ir::input>();
      leaf != nullptr && (computable_[source.value] == moment{} ||
                          work_.inputs[leaf->array].array >= std::ssize(given_.arrays)))
    return work_.inputs[leaf->array];
  const place target = new_temporary(item.type, packed_layout(item.extents));
  store(source, target);
  return target;
}

void builder::send(int round, int peer, const place& source) {
  round_at(round).messages.sends.push_back({peer, source});
}

void builder::receive(int round, int peer, const place& target) {
  round_at(round).messages.receives.push_back({peer, target});
  note_write(target, {round + 1});
}

void builder::note_exchange(int round, const std::string& purpose) {
  round_at(round).messages.purposes.insert(purpose);
}

void builder::route(int round, routing work) {
  if (const std::optional<place>& result = work.rule ? work.indexed : work.slices)
    note_write(*result, {round + 1});
  round_at(round).routings.push_back(std::move(work));
}

unordered_work::round& builder::round_at(int number) {
  if (number >= std::ssize(work_.rounds)) work_.rounds.resize(number + 1);
  return work_.rounds[number];
}

void builder::note_write(const place& target, moment readable) {
  const index_t temporary = target.array - std::ssize(given_.arrays);
  if (temporary >= 0) readable_[temporary] = std::max(readable_[temporary], readable);
}

}  // namespace gx::detail::distribution
