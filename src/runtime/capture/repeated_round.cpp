#include "runtime/capture/repeated_round.hpp"

#include <gx/core/error.hpp>

#include <boost/container_hash/hash.hpp>

#include <algorithm>
#include <bit>

#include "core/process/environment.hpp"
#include "runtime/capture/memo.hpp"
#include "runtime/execution/programs.hpp"

namespace gx::detail {
namespace {

// Without what a sweep does not depend on, and with the shifts of rolls, on which it does.
ir::dag sweep_form(const saved_statement& source) {
  ir::dag dag = source.dag;
  for (ir::array_facts& input : dag.inputs) input = {input.type, input.where};
  for (ir::store& effect : dag.stores) effect.array.phase = 0;
  dag.overlaps.clear();
  for (const ir::node& item : source.dag.nodes) {
    if (!item.does.is<ir::roll>()) continue;
    auto& shift = dag.nodes[item.operands[1]].does;
    if (const auto* const number = shift.get<ir::scalar>())
      shift = ir::constant{
          std::bit_cast<std::array<index_t, 2>>(source.scalars[number->number].bytes)[0]};
  }
  return dag;
}

plan_cache::key key_of_form(const ir::dag& form) {
  plan_cache::key key;
  ir::make_key(form, key);
  return key;
}

bool look_alike(const saved_statement& a, const saved_statement& b) {
  return a.dag.nodes.size() == b.dag.nodes.size() && a.targets[0].where == b.targets[0].where;
}

}  // namespace

// Takes some statements as the first round, and compares later ones with them.
class repeated_round::matcher {
 public:
  matcher(std::span<const saved_statement> statements, const storage_lives& lives,
          std::size_t begin, std::size_t length)
      : statements_(statements), lives_(lives), begin_(begin), length_(length) {}

  bool take_first_round() {
    for (const saved_statement& each : round(0)) {
      if (!fusion::may_be_swept(each.dag)) return false;
      fusion::loop_statement& own =
          found_.loop_.statements.emplace_back(fusion::loop_statement{sweep_form(each)});
      own.first_scalar = int(found_.scalars_.size());
      for (const recording::operand& operand : each.operands)
        own.inputs.push_back(place_of(operand.elements, false));
      for (const window& target : each.targets) own.stores.push_back(place_of(target, true));
      keys_.push_back(key_of_form(own.dag));
      found_.alone_.push_back(each.dag);
      found_.scalars_.insert(found_.scalars_.end(), each.scalars.begin(), each.scalars.end());
    }
    return are_plain_;
  }

  bool take_next_round() {
    const index_t number = found_.rounds_;
    if (begin_ + (number + 1) * length_ > statements_.size()) return false;
    stand_ins_.assign(arrays_.size(), nullptr);
    for (std::size_t i = 0; i < length_; ++i) {
      if (!repeats(round(number)[i], i)) return false;
    }
    for (const saved_statement& each : round(number))
      found_.scalars_.insert(found_.scalars_.end(), each.scalars.begin(), each.scalars.end());
    ++found_.rounds_;
    return true;
  }

  repeated_round finish() && {
    for (const auto& [elements, is_written, is_local] : arrays_) {
      const bool is_read_later = lives_.of(elements).may_be_read_from(begin_ + found_.covered());
      const storage& memory = *elements.owner;
      found_.loop_.arrays.push_back(
          {(memory.memory() + memory.bytes() - elements.base) / size_of(elements.type),
           is_written && is_read_later, !is_local});
      found_.arrays_.push_back(
          {is_local ? window{} : window{elements.owner, elements.base, elements.type}});
    }
    std::vector<host_value>& scalars = found_.scalars_;
    const index_t each = std::ssize(scalars) / found_.rounds_;
    const auto are_same = [](const host_value& a, const host_value& b) {
      return a.bytes == b.bytes;
    };
    if (std::equal(scalars.begin() + each, scalars.end(), scalars.begin(), are_same)) {
      scalars.resize(each);
    } else {
      found_.loop_.scalars_per_round = int(each);
    }
    return std::move(found_);
  }

 private:
  struct array {
    window elements;  // any of them
    bool is_written = false;
    bool is_local = false;  // Each round makes a tensor of its own.
  };

  std::span<const saved_statement> round(index_t number) const {
    return statements_.subspan(begin_ + number * length_, length_);
  }
  bool is_local(const window& elements, index_t number) const {
    return lives_.of(elements).is_within(begin_ + number * length_,
                                         begin_ + (number + 1) * length_);
  }

  fusion::array_place place_of(const window& elements, bool writes) {
    auto own = std::find_if(arrays_.begin(), arrays_.end(), [&](const array& each) {
      return each.elements.owner == elements.owner;
    });
    if (own == arrays_.end()) own = arrays_.insert(own, {elements, false, is_local(elements, 0)});
    own->is_written |= writes;
    are_plain_ = are_plain_ && elements.owner && !is_split(elements) &&
                 elements.base == own->elements.base && elements.type == own->elements.type;
    return {int(own - arrays_.begin()), elements.where.offset};
  }

  bool repeats(const saved_statement& later, std::size_t number) {
    fusion::loop_statement& first = found_.loop_.statements[number];
    if (key_of_form(sweep_form(later)) != keys_[number] ||
        later.operands.size() != first.inputs.size() ||
        later.scalars.size() != round(0)[number].scalars.size())
      return false;
    for (std::size_t i = 0; i < first.inputs.size(); ++i) {
      if (!stands_at(later.operands[i].elements, first.inputs[i])) return false;
    }
    for (std::size_t i = 0; i < first.stores.size(); ++i) {
      if (!stands_at(later.targets[i], first.stores[i])) return false;
    }
    return true;
  }

  bool stands_at(const window& elements, fusion::array_place& place) {
    const array& own = arrays_[place.array];
    if (found_.rounds_ == 1 && !own.is_written)
      place.round_stride = elements.where.offset - place.offset;
    if (elements.where.offset != place.offset + found_.rounds_ * place.round_stride) return false;
    if (!own.is_local)
      return elements.owner == own.elements.owner && elements.base == own.elements.base;
    const storage*& stand_in = stand_ins_[place.array];
    if (stand_in == nullptr && std::ranges::count(stand_ins_, elements.owner.get()) == 0)
      stand_in = elements.owner.get();
    return stand_in == elements.owner.get() && is_local(elements, found_.rounds_) &&
           elements.base - stand_in->memory() == own.elements.base - own.elements.owner->memory();
  }

  std::span<const saved_statement> statements_;
  const storage_lives& lives_;
  std::size_t begin_, length_;
  repeated_round found_;
  std::vector<plan_cache::key> keys_;
  std::vector<array> arrays_;
  bool are_plain_ = true;  // whether each storage is whole on this rank, and is seen as one type
  std::vector<const storage*> stand_ins_;  // for the local arrays, in the round at hand
};

std::optional<repeated_round> repeated_round::starting_at(
    std::span<const saved_statement> statements, const storage_lives& lives, std::size_t begin) {
  std::optional<repeated_round> best;
  const std::span rest = statements.subspan(begin);
  for (std::size_t length = 1;
       length <= std::min(fusion::statement_loop::max_statements, rest.size() / 2); ++length) {
    // A multiple of a long loop's round could find no more.
    if (best && best->covered() >= 2 * length && length % best->loop_.statements.size() == 0)
      continue;
    if (!std::ranges::equal(rest.first(length), rest.subspan(length, length), look_alike)) continue;
    matcher rounds(statements, lives, begin, length);
    if (!rounds.take_first_round()) break;
    if (!rounds.take_next_round()) continue;
    while (rounds.take_next_round()) continue;
    repeated_round found = std::move(rounds).finish();
    if (!best || found.covered() > best->covered()) best = std::move(found);
  }
  return best;
}

std::optional<repeated_round> repeated_round::of_all(std::span<const saved_statement> statements,
                                                     const storage_lives& lives) {
  matcher rounds(statements, lives, 0, statements.size());
  if (statements.size() > fusion::statement_loop::max_statements || !rounds.take_first_round())
    return std::nullopt;
  return std::move(rounds).finish();
}

plan_cache::key repeated_round::key_for(index_t count) const {
  constexpr std::int64_t sweep_mark = -2;
  plan_cache::key key{sweep_mark, count, loop_.scalars_per_round, std::ssize(loop_.arrays)};
  for (const auto& [size, is_result, has_memory] : loop_.arrays)
    key.insert(key.end(), {size, is_result, has_memory});
  for (const fusion::loop_statement& each : loop_.statements) {
    std::ranges::copy(key_of_form(each.dag), std::back_inserter(key));
    key.push_back(each.first_scalar);
    for (const auto* places : {&each.inputs, &each.stores}) {
      for (const auto& [array, offset, round_stride] : *places)
        key.insert(key.end(), {array, offset, round_stride});
    }
  }
  return key;
}

// A sweep takes longer to compile than its statements, and a few of those may become one kernel.
bool repeated_round::is_worth_sweeping(backend& device, index_t count) const {
  constexpr index_t min_statements = 8;
  constexpr double most_of_the_time = 0.85;
  if (count * std::ssize(alone_) < min_statements) return false;
  static auto& verdicts = immortal<memo<bool>>();
  std::size_t hash = boost::hash_value(key_for(count));
  boost::hash_combine(hash, &device);
  return verdicts.find_or(hash, [&] {
    const std::optional<fusion::plan> planned = plan_for(device, loop_, count);
    double one_by_one = 0;
    for (const ir::dag& each : alone_)
      one_by_one += double(count) * estimated_nanoseconds(device, each);
    return planned && estimated_nanoseconds(device, *planned) < most_of_the_time * one_by_one;
  });
}

bool repeated_round::sweep(backend& device, index_t count, bool has_waited) const {
  std::vector<const window*> targets;
  for (std::size_t array = 0; array < arrays_.size(); ++array) {
    if (loop_.arrays[array].is_result) targets.push_back(&arrays_[array].elements);
  }
  try {
    return run_planned(device, key_for(count), {arrays_, targets, scalars_, nullptr, has_waited},
                       [&] { return plan_for(device, loop_, count); });
  } catch (const out_of_memory&) {
    return false;
  }
}

}  // namespace gx::detail
