// A run of statements is one DAG if each read sees either none of the earlier stores, or elements
// of just one, whose value then takes the read's place.
#include "runtime/capture/statement_list.hpp"

#include <gx/core/error.hpp>

#include <boost/container_hash/hash.hpp>

#include <algorithm>
#include <cmath>

#include "core/process/environment.hpp"
#include "core/process/side_by_side.hpp"
#include "fusion/combined/sequence.hpp"
#include "fusion/rules/product_fusion.hpp"
#include "runtime/capture/memo.hpp"
#include "runtime/capture/repeated_round.hpp"
#include "runtime/capture/small_statements.hpp"
#include "runtime/execution/programs.hpp"
#include "runtime/execution/statement.hpp"
#include "runtime/memory/overlap.hpp"

namespace gx::detail {
namespace {

// These keep the time to plan linear in the number of statements.
constexpr std::size_t max_run = 16, max_lookahead = 32, max_joined_nodes = 1024;

bool overlap(const window& a, const window& b) { return overlap_of(a, b) != ir::overlap::none; }

bool are_same(const window& a, const window& b) {
  return a.data() == b.data() && a.type == b.type && a.where.extents == b.where.extents &&
         a.where.strides == b.where.strides;
}

// Whether an operation finds this input by its address, so that no formula could stand for it.
bool must_be_in_memory(const ir::dag& source, ir::value input) {
  return std::any_of(source.nodes.begin(), source.nodes.end(), [&](const ir::node& user) {
    if (user.does.is<ir::scatter>()) return user.operands.size() > 3 && user.operands[3] == input;
    return user.does.is<ir::sparse_product>() &&
           std::count(user.operands.begin(), user.operands.end() - 1, input) > 0;
  });
}

// Several statements as one.
class joined_statements {
 public:
  struct store {
    window target;
    ir::value value;
    std::optional<triangle_part> part;
  };

  explicit joined_statements(recording& out) : out_(out) {}

  // False if it cannot follow the others, and then this is of no more use.
  bool append(const saved_statement& next) {
    const bool has_part = next.dag.stores[0].part || (!stores.empty() && stores[0].part);
    if (has_part && !stores.empty()) return false;
    out_.dag.remarks |= next.dag.remarks;
    std::vector<ir::value> renumbered;
    for (ir::node item : next.dag.nodes) {
      if (const auto* leaf = item.does.get<ir::input>()) {
        const std::optional<ir::value> value =
            read(next, ir::value(renumbered.size()), leaf->array);
        if (!value) return false;
        renumbered.push_back(*value);
      } else if (const auto* number = item.does.get<ir::scalar>()) {
        renumbered.push_back(out_.add_scalar(next.scalars[number->number]));
      } else {
        for (ir::value& operand : item.operands) operand = renumbered[operand];
        renumbered.push_back(out_.dag.add_from(next.dag, item));
      }
    }
    for (const window& target : next.targets) {
      std::erase_if(stores, [&](const store& earlier) { return are_same(earlier.target, target); });
      if (store_within(target) != nullptr) return false;
    }
    for (std::size_t i = 0; i < next.targets.size(); ++i)
      stores.push_back(
          {next.targets[i], renumbered[next.dag.stores[i].source], next.dag.stores[i].part});
    return true;
  }

  std::vector<store> stores;  // No two overlap.

 private:
  const store* store_within(const window& elements) const {
    const auto found = std::find_if(stores.begin(), stores.end(), [&](const store& each) {
      return overlap(each.target, elements);
    });
    return found == stores.end() ? nullptr : &*found;
  }

  std::optional<ir::value> read(const saved_statement& reader, ir::value input, int array) {
    const window& elements = reader.operands[array].elements;
    const store* const earlier = store_within(elements);
    if (earlier == nullptr) return out_.add_input(elements, version_of(elements));
    const window& whole = earlier->target;
    if (elements.type != whole.type || must_be_in_memory(reader.dag, input)) return std::nullopt;
    // Even to its own type, the cast keeps the statement's rounding, for no FMA forms across it.
    const ir::value stored = record_elementwise(out_, operation::cast, whole.type,
                                                whole.where.extents, {earlier->value});
    if (are_same(elements, whole)) return stored;
    const index_t bytes =
        static_cast<std::byte*>(elements.data()) - static_cast<std::byte*>(whole.data());
    const layout within{elements.where.extents, elements.where.strides,
                        bytes / size_of(whole.type)};
    const index_t size = whole.where.extents.size();
    if (!is_packed(whole.where) || bytes % size_of(whole.type) != 0 || bytes < 0 ||
        within.offset >= size)
      return std::nullopt;
    if (const auto map = fusion::as_slice_of_product(within, packed_layout(whole.where.extents)))
      return out_.dag.add_view(*map, stored);
    if (bytes != 0 || !is_packed(elements.where) || within.extents.size() != size)
      return std::nullopt;
    return record_reshape(out_, within.extents, stored);
  }

  recording& out_;
};

class list_planner {
 public:
  list_planner(backend& device, std::span<const saved_statement> statements,
               const storage_lives& lives)
      : device_(device), statements_(statements), lives_(lives) {}

  void run() {
    std::size_t done = 0;
    for (std::size_t next = 0; device_.machine().is_gpu() && next < statements_.size();) {
      const auto loop = repeated_round::starting_at(statements_, lives_, next);
      const std::size_t end = next + (loop ? loop->covered() : 1);
      if (loop && loop->is_worth_sweeping(device_, loop->rounds())) {
        run_joined(done, next);
        done = loop->sweep(device_, loop->rounds(), true) ? end : next;
      }
      next = end;
    }
    run_joined(done, statements_.size());
  }

 private:
  // Statements that become one.
  struct joined_run {
    std::size_t begin = 0, end = 0;
    bool is_small = false;
  };

  void run_joined(std::size_t first, std::size_t last) {
    static auto& known = immortal<memo<std::vector<joined_run>>>();
    if (first == last) return;
    if (!signature_) signature_ = signature();
    std::size_t key = *signature_;
    boost::hash_combine(key, std::pair(first, last));
    small_statements waiting(device_);
    for (const joined_run& next :
         known.find_or(key, [&] { return compiled(runs_of(first, last)); })) {
      const auto run = [&](statement& whole, const auto& destinations) {
        if (next.is_small && small_statements::can_take(whole, destinations))
          return waiting.add(whole.saved(destinations));
        waiting.flush();
        whole.run(destinations);
      };
      if (join(next.begin, next.end, run)) continue;
      for (std::size_t alone = next.begin; alone < next.end; ++alone) join(alone, alone + 1, run);
    }
    waiting.flush();
  }

  std::size_t hash_of(const ir::dag& source) {
    ir::make_key(source, key_);
    std::size_t seed = boost::hash_range(key_.begin(), key_.end());
    boost::hash_combine(seed, &device_);
    return seed;
  }

  std::size_t signature() {
    std::size_t seed = statements_.size();
    const auto add = [&](const window& elements) {
      const storage_life& life = lives_.of(elements);
      boost::hash_combine(seed, 2 * life.number + std::size_t(life.outlives));
      boost::hash_combine(seed, elements.where.offset);
    };
    for (const saved_statement& each : statements_) {
      boost::hash_combine(seed, hash_of(each.dag));
      for (const recording::operand& operand : each.operands) add(operand.elements);
      for (const window& target : each.targets) add(target);
    }
    return seed;
  }

  // By anything from that statement on.
  bool may_be_read(const window& written, std::size_t first) const {
    if (!lives_.of(written).may_be_read_from(first)) return false;
    for (const saved_statement& later :
         statements_.subspan(first, std::min(max_lookahead, statements_.size() - first))) {
      for (const recording::operand& operand : later.operands) {
        if (overlap(operand.elements, written)) return true;
      }
      for (const window& target : later.targets) {
        if (are_same(target, written) && !later.dag.stores[0].part) return false;
      }
    }
    return true;
  }

  // Calls `use` with the statements as one, unless they store nothing that matters. False if they
  // cannot be one.
  bool join(std::size_t begin, std::size_t end, const auto& use) const {
    bool is_possible = true;
    std::vector<joined_statements::store> stores;
    statement whole([&](recording& out, std::vector<value_id>& values) {
      joined_statements joined(out);
      std::size_t nodes = 0;
      for (std::size_t i = begin; is_possible && i < end; ++i) {
        nodes += statements_[i].dag.nodes.size();
        is_possible = (i == begin || nodes <= max_joined_nodes) && joined.append(statements_[i]);
      }
      stores = std::move(joined.stores);
      std::erase_if(stores, [&](const auto& each) { return !may_be_read(each.target, end); });
      for (const joined_statements::store& each : stores) values.push_back(each.value);
    });
    std::vector<destination> destinations;
    for (joined_statements::store& each : stores)
      destinations.push_back({&each.target, false, each.part});
    if (is_possible && !stores.empty()) use(whole, destinations);
    return is_possible;
  }

  struct trial {
    double nanoseconds = 0;
    bool is_small = true;
  };

  trial try_as_one(std::size_t begin, std::size_t end) {
    static auto& known = immortal<memo<trial>>();
    trial found;
    const bool is_possible = join(begin, end, [&](statement& whole, const auto& destinations) {
      const ir::dag& source = whole.dag_for(destinations);
      found = known.find_or(hash_of(source), [&] {
        const fusion::plan planned = trial_plan_for(device_, source);
        return trial{estimated_nanoseconds(device_, planned),
                     device_.machine().is_gpu() && is_small(planned)};
      });
    });
    return is_possible ? found : trial{HUGE_VAL};
  }

  std::vector<joined_run> runs_of(std::size_t first, std::size_t last) {
    constexpr double rounding = 1e-9;
    if (last - first == 1) return {{first, last}};
    std::vector<joined_run> runs;
    trial so_far;
    std::optional<double> of_each;  // of the run's statements alone, if those all take as long
    for (std::size_t next = first; next < last; ++next) {
      const trial alone = try_as_one(next, next + 1);
      const bool has_room = !runs.empty() && next - runs.back().begin < max_run;
      const trial together = has_room ? try_as_one(runs.back().begin, next + 1) : trial{HUGE_VAL};
      // In a loop, the statement could instead start a run that is as good as this one.
      const std::size_t length = runs.empty() ? 0 : next - runs.back().begin;
      const bool is_alike = of_each == alone.nanoseconds;
      const double apart = is_alike && last - next >= length ? so_far.nanoseconds / double(length)
                                                             : alone.nanoseconds;
      const bool joins = together.nanoseconds <= (so_far.nanoseconds + apart) * (1 + rounding);
      so_far = joins ? together : alone;
      of_each = !joins || is_alike ? std::optional(alone.nanoseconds) : std::nullopt;
      if (!joins) runs.push_back({next});
      runs.back() = {runs.back().begin, next + 1, so_far.is_small};
    }
    return runs;
  }

  // Side by side, where the runs would compile one after the other. Small ones may share a kernel.
  std::vector<joined_run> compiled(std::vector<joined_run> runs) {
    if (!device_.machine().is_gpu() || runs.size() == 1) return runs;
    std::map<plan_cache::key, ir::dag> distinct;
    for (const joined_run& each : runs) {
      if (each.is_small) continue;
      join(each.begin, each.end, [&](statement& whole, const auto& destinations) {
        const ir::dag& source = whole.dag_for(destinations);
        ir::make_key(source, key_);
        const auto is_own = [](const window& elements) { return !is_split(elements); };
        if (std::ranges::all_of(whole.operands(), is_own, &recording::operand::elements) &&
            std::ranges::all_of(
                destinations, [&](const destination& target) { return is_own(*target.elements); }))
          distinct.try_emplace(key_, source);
      });
    }
    const std::vector<std::pair<plan_cache::key, ir::dag>> plans(distinct.begin(), distinct.end());
    run_side_by_side(plans.size(), [&](std::size_t number) {
      try {
        program_for(device_, plans[number].second, plans[number].first);
      } catch (const error&) {
        return;  // It is thrown again in its turn, after the statements before it have run.
      }
    });
    return runs;
  }

  backend& device_;
  std::span<const saved_statement> statements_;
  const storage_lives& lives_;
  std::optional<std::size_t> signature_;
  plan_cache::key key_;
};

}  // namespace

void run_together(backend& device, std::span<const saved_statement> statements,
                  const storage_lives& lives) {
  list_planner(device, statements, lives).run();
}

}  // namespace gx::detail
