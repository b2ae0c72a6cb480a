#include "host/step_runner.hpp"

#include <gx/core/error.hpp>

#include <omp.h>

#include <algorithm>

#include "core/process/team.hpp"
#include "fusion/parts/pieces.hpp"
#include "fusion/parts/solve_steps.hpp"
#include "fusion/plan/axes.hpp"
#include "fusion/plan/demand.hpp"
#include "host/algebra/chain.hpp"
#include "host/algebra/elimination.hpp"
#include "host/algebra/product.hpp"
#include "host/algebra/solve.hpp"
#include "host/algebra/sparse.hpp"
#include "host/steps/fourier.hpp"
#include "host/steps/lines.hpp"
#include "host/steps/scatter.hpp"

namespace gx::detail::host {

using fusion::instruction;
using fusion::instruction_kind;

// The states of one pass, and the work of adding a region's elements to them. That work is cut into
// tasks by shape alone, and their states are merged in order, so any number of threads gives the
// same bits.
class step_runner::fold_run {
 public:
  fold_run(const pass& current, const bindings& bound)
      : pass_(current), work_(current.program.step()), bound_(bound) {
    for (const fold& item : pass_.folds) {
      item.loops.reset(totals_.emplace_back(work_.kept_count() * item.loops.state_bytes).data(),
                       work_.kept_count());
    }
  }

  void add(const region& where, index_t batches, const strided_matrix& product) {
    const block_grid grid = pass_.program.grid_for(where, batches);
    const bool keeps_rows = !work_.is_reduced(work_.row_axis());
    const bool keeps_columns = !work_.is_reduced(work_.column_axis());
    // Bounds the length of each sum, and so its error.
    const index_t blocks_per_task =
        divide_up<index_t>(256, keeps_columns && !keeps_rows ? grid.rows : 1);
    index_t reduced_batches = 1;
    for (int axis = 0; axis < work_.row_axis(); ++axis)
      reduced_batches *= work_.is_reduced(axis) ? work_.extents[axis] : 1;
    const std::array<index_t, 3> reduced{reduced_batches, keeps_rows ? 1 : grid.down,
                                         keeps_columns ? 1 : grid.across};
    const std::array<index_t, 3> kept{batches / reduced[0], grid.down / reduced[1],
                                      grid.across / reduced[2]};
    const index_t blocks_per_result = reduced[0] * reduced[1] * reduced[2];
    const index_t tasks_per_result = divide_up(blocks_per_result, blocks_per_task);
    const auto block_at = [&](index_t result, index_t part) {
      return grid.block(
          result / (kept[1] * kept[2]) * reduced[0] + part / (reduced[1] * reduced[2]),
          result / kept[2] % kept[1] + part / reduced[2] % reduced[1],
          result % kept[2] + part % reduced[2]);
    };

    std::vector<thread_state> threads =
        make_threads(grid, (keeps_rows ? grid.rows : 1) * (keeps_columns ? grid.columns : 1));
    const auto run_task = [&](index_t task) {
      thread_state& own = threads[omp_get_thread_num()];
      const index_t first = task % tasks_per_result * blocks_per_task;
      const region start = block_at(task / tasks_per_result, first);
      own.rows = keeps_rows ? start.rows : 1;
      own.columns = keeps_columns ? start.columns : 1;
      own.first_result = offset_of(work_, work_.reducing()->kept, start);
      for (std::size_t i = 0; i < pass_.folds.size(); ++i)
        pass_.folds[i].loops.reset(own.states[i].data(), own.rows * own.columns);
      for (index_t part = first; part < std::min(first + blocks_per_task, blocks_per_result);
           ++part) {
        const region block = block_at(task / tasks_per_result, part);
        own.values.compute(block, product.from(block.row - where.row, block.column - where.column));
        for (std::size_t i = 0; i < pass_.folds.size(); ++i) {
          const fold& item = pass_.folds[i];
          if (item.of_products != nullptr) {
            item.of_products(own.states[i].data(), keeps_rows ? own.columns : 0,
                             index_t(keeps_columns), own.values.of(item.operands[0]),
                             own.values.factor(item.operands[1], block), block.rows, block.columns);
            continue;
          }
          item.loops.fold(own.states[i].data(), keeps_rows ? own.columns : 0,
                          index_t(keeps_columns), own.values.of(item.operands.front()),
                          own.values.of(item.operands.back()), block.rows, block.columns);
        }
        own.values.store(block);
      }
      return &own;
    };
    const index_t tasks = kept[0] * kept[1] * kept[2] * tasks_per_result;
    const int team = int(threads.size());
    if (tasks_per_result == 1) {
#pragma omp parallel for num_threads(team) if (team > 1)
      for (index_t task = 0; task < tasks; ++task) merge(*run_task(task));
    } else {
#pragma omp parallel for num_threads(team) if (team > 1) ordered schedule(static, 1)
      for (index_t task = 0; task < tasks; ++task) {
        const thread_state* const done = run_task(task);
#pragma omp ordered
        merge(*done);
      }
    }
  }

  void finish() const {
    for (std::size_t i = 0; i < pass_.folds.size(); ++i) {
      pass_.folds[i].loops.finish(bound_.buffers[pass_.folds[i].result_buffer], totals_[i].data(),
                                  work_.kept_count());
    }
  }

 private:
  // The states of the task that a thread is working on.
  struct thread_state {
    interpreter::worker values;
    std::vector<std::vector<std::byte>> states;
    index_t first_result = 0;
    index_t rows = 0;
    index_t columns = 0;
  };

  std::vector<thread_state> make_threads(const block_grid& grid, index_t results) const {
    std::vector<thread_state> threads;
    for (int thread = pass_.program.threads_for(grid, bound_); thread > 0; --thread) {
      threads.push_back({interpreter::worker(pass_.program, bound_, grid)});
      for (const fold& item : pass_.folds)
        threads.back().states.emplace_back(results * item.loops.state_bytes);
    }
    return threads;
  }

  void merge(const thread_state& done) {
    const index_t row_stride = work_.reducing()->kept.strides[work_.row_axis()];
    for (std::size_t i = 0; i < pass_.folds.size(); ++i) {
      const fold_loops& loops = pass_.folds[i].loops;
      for (index_t row = 0; row < done.rows; ++row) {
        loops.merge(&totals_[i][(done.first_result + row * row_stride) * loops.state_bytes],
                    &done.states[i][row * done.columns * loops.state_bytes], done.columns);
      }
    }
  }

  const pass& pass_;
  const fusion::step& work_;
  const bindings& bound_;
  std::vector<std::vector<std::byte>> totals_;
};

namespace {

// Whether it is the same along the rows or along the columns, as far as a look at it tells.
bool is_broadcast(const fusion::step& work, int value) {
  const instruction& item = work.program[value];
  if (item.kind != instruction_kind::load) return item.kind == instruction_kind::scalar;
  const per_axis& strides = work.loads[item.source].strides;
  return strides[work.row_axis()] == 0 || strides[work.column_axis()] == 0;
}

// Each row of a block costs a call or a loop of its own, so the long axis should be the columns.
int axis_for_columns(const fusion::step& work) {
  constexpr index_t min_rows = 256, max_columns = 12, max_window = 1024, min_line = 32;
  // Windows of several axes leave both of the last two short, and reduced.
  if (work.reducing() && work.is_reduced(work.row_axis()) && work.is_reduced(work.column_axis()) &&
      work.rows() * work.columns() <= max_window) {
    int kept = work.row_axis();
    while (kept >= 0 && work.is_reduced(kept)) --kept;
    if (kept >= 0 && work.extents[kept] >= std::max(min_line, 2 * work.columns())) return kept;
  }
  return work.columns() <= max_columns && work.rows() >= min_rows ? work.row_axis()
                                                                  : work.column_axis();
}

fusion::step with_long_columns(fusion::step work) {
  if (!work.kind.is<fusion::map_term, fusion::reduce_term>() || work.mask) return work;
  const int longer = axis_for_columns(work);
  if (longer == work.column_axis()) return work;
  for (int axis = longer; axis < work.column_axis(); ++axis) swap_axes(work, axis, axis + 1);
  if (work.reducing()) renumber_results(work);
  return work;
}

}  // namespace

step_runner::step_runner(const fusion::step& given, int buffer_count) {
  const fusion::step work = with_long_columns(given);
  for (const fusion::step& piece : fusion::pieces_of(given))
    pieces_.emplace_back(piece, buffer_count);
  if (!pieces_.empty()) return;
  boxes_ = result_boxes::of(given);
  if (boxes_) return;
  if (work.solve()) {
    for (fusion::step& part : fusion::blocked_solve(work, solve_order))
      passes_.push_back({interpreter(std::move(part))});
    return;
  }
  if (!work.reducing()) {
    passes_.push_back({interpreter(work)});
    return;
  }
  std::vector<std::vector<int>> rounds;
  const std::vector<int> phases = fusion::phases_of(work);
  for (std::size_t i = 0; i < work.program.size(); ++i) {
    if (work.program[i].kind != instruction_kind::reduce) continue;
    rounds.resize(std::max<std::size_t>(rounds.size(), phases[i] + 1));
    rounds[phases[i]].push_back(int(i));
    result_bytes_.push_back(work.kept_count() * size_of(work.program[i].type));
  }
  std::vector<fusion::store> full;
  std::vector<fusion::store> reduced;
  for (const fusion::store& result : work.stores)
    (result.is_reduced ? reduced : full).push_back(result);

  // Stores that need no result go with the first round, so that a product is computed once.
  if (work.reducing()->is_resident) {
    for (const std::vector<int>& round : rounds) add_pass(work, round, {}, buffer_count);
    if (!full.empty()) add_pass(work, {}, full, buffer_count);
  } else {
    add_pass(work, rounds.front(), full, buffer_count);
  }
  if (reduced.empty()) return;
  fusion::step results_only = work;
  results_only.drop_product();
  for (int axis = 0; axis < work.extents.rank; ++axis) {
    if (work.is_reduced(axis)) results_only.extents[axis] = 1;
  }
  add_pass(results_only, {}, reduced, buffer_count);
}

// Keeps only the instructions that the reductions and the stores need.
void step_runner::add_pass(const fusion::step& work, const std::vector<int>& reductions,
                           const std::vector<fusion::store>& stores, int buffer_count) {
  const auto result_buffer = [&](int index) {
    const auto is_reduce = [](const instruction& item) {
      return item.kind == instruction_kind::reduce;
    };
    return buffer_count +
           int(std::count_if(work.program.begin(), work.program.begin() + index, is_reduce));
  };
  fusion::step part{.extents = work.extents, .kind = work.kind};
  std::vector<int> position(work.program.size(), -1);
  const auto copy = [&](const auto& self, int index) -> int {
    if (position[index] >= 0) return position[index];
    instruction item = work.program[index];
    if (item.kind == instruction_kind::load || item.kind == instruction_kind::reduce) {
      part.loads.push_back(
          item.kind == instruction_kind::load
              ? work.loads[item.source]
              : fusion::access{result_buffer(index), item.type, 0, work.reducing()->kept.strides});
      item = {instruction_kind::load, item.type, {}, int(part.loads.size()) - 1};
    }
    for (int& operand : item.operands) operand = self(self, operand);
    part.program.push_back(std::move(item));
    return position[index] = int(part.program.size()) - 1;
  };

  std::vector<fold> folds;
  std::vector<int> wanted;
  std::vector<int> factors;
  for (const int index : reductions) {
    const instruction& item = work.program[index];
    folds.push_back(
        {folds_for(reduction(item.source), work.program[item.operands[0]].type, item.type),
         item.operands, result_buffer(index)});
    fold& added = folds.back();
    const instruction& term = work.program[item.operands[0]];
    if (reduction(item.source) == reduction::sum && term.kind == instruction_kind::apply &&
        term.code == operation::mul)
      added.of_products = product_fold_for(term.type);
    if (added.of_products != nullptr) {
      added.operands = term.operands;
      if (is_broadcast(work, term.operands[0])) std::swap(added.operands[0], added.operands[1]);
    }
    for (int& operand : added.operands) {
      const bool is_factor = added.of_products != nullptr && &operand == &added.operands[1];
      (is_factor ? factors : wanted).push_back(operand = copy(copy, operand));
    }
  }
  for (const fusion::store& result : stores)
    part.stores.push_back({result.to, copy(copy, result.value)});
  passes_.push_back({interpreter(std::move(part), wanted, factors), std::move(folds)});
}

void step_runner::run(const bindings& bound) const {
  for (const step_runner& piece : pieces_) piece.run(bound);
  if (boxes_) {
    run_in_team(omp_get_max_threads(), boxes_->count(), [&](std::size_t number) {
      step_runner(boxes_->box(index_t(number)), int(bound.buffers.size())).run(bound);
    });
  }
  std::vector<void*> buffers;
  std::vector<std::vector<std::byte>> results;
  if (!result_bytes_.empty()) buffers.assign(bound.buffers.begin(), bound.buffers.end());
  for (const std::size_t bytes : result_bytes_)
    buffers.push_back(results.emplace_back(bytes).data());
  const bindings all =
      buffers.empty() ? bound
                      : bindings{buffers, bound.scalars, bound.rounds_alike, bound.multiply_adds};

  for (const pass& current : passes_) {
    const fusion::step& work = current.program.step();
    std::optional<fold_run> folding;
    if (!current.folds.empty()) folding.emplace(current, all);
    const auto visit = [&](const region& where, index_t batches, const strided_matrix& product) {
      folding ? folding->add(where, batches, product)
              : current.program.run(all, where, batches, product);
    };
    const auto epilogue = [&](const region& where, const strided_matrix& sums) {
      visit(where, 1, sums);
    };
    const auto visit_all = [&] {
      visit({.rows = work.rows(), .columns = work.columns()}, work.batches(), {});
    };
    work.kind.visit(
        [&](const one_of<fusion::map_term, fusion::reduce_term> auto& /*term*/) { visit_all(); },
        [&](const fusion::product_term& /*term*/) { run_product(work, all, epilogue); },
        [&](const fusion::chained_term& /*term*/) { run_chain(work, all); },
        [&](const fusion::best_term& /*term*/) { run_best(work, all); },
        [&](const fusion::sparse_term& /*term*/) { run_sparse_product(work, all, epilogue); },
        [&](const fusion::solve_term& /*term*/) { solve_in_place(work, all); },
        [&](const fusion::scatter_term& term) { run_scatter(term, current.program, all); },
        [&](const fusion::elimination_term& term) { eliminate(term, current.program, all); },
        [&](const fusion::fourier_term& term) {
          run_fourier(term.sizes, all.buffers[term.source.buffer],
                      all.buffers[work.stores[0].to.buffer]);
        },
        [](const one_of<fusion::factor_term, fusion::sweep_term> auto& /*term*/) {
          throw error("a step for a GPU was planned for the host");
        },
        [&](const ir::line_operation auto& along) {
          visit_all();
          transform_lines(along, work, all);
        });
    if (folding) folding->finish();
  }
}

cost::estimate time_of(const fusion::step& work, const fusion::buffer_table& memory,
                       const cost::machine& target, const fusion::step* previous) {
  const cost::estimate program = time_for(demand_of(work, memory, target, previous), target);
  const auto with_product = [&](index_t depth, dtype type, double efficiency = 1) {
    cost::demand asked =
        cost::product_of(double(work.batches() * work.rows()), double(work.columns()),
                         double(depth), ir::accumulator_type(type), target);
    asked.multiply_add_rate *= efficiency;
    return program + time_for(asked, target);
  };
  if (const auto* term = work.sparse())
    return with_product(divide_up(term->blocks.count * term->block * term->block, work.rows()),
                        term->type(), 0.1);
  if (const auto* term = work.kind.get<fusion::chained_term>())
    return time_of(*term->weights, memory, target, nullptr) +
           with_product(term->weights->columns(), term->right.type);
  if (work.scores() != nullptr) return program + time_of(*work.scores(), memory, target, nullptr);
  if (work.solve()) return with_product(work.rows() / 2, work.solve()->matrix.type);
  if (const auto* term = work.kind.get<fusion::fourier_term>())
    return time_for(cost::pass_over(2 * term->source_bytes(), 10 * term->operations(), target),
                    target);
  const fusion::product_term* const term = work.product();
  if (term == nullptr) return program;
  // A formula goes through panels, so the BLAS gets smaller products, and each computes it again.
  // Of the panels, a mask spares those beyond the diagonal.
  const double share =
      work.mask ? std::min(1.0, 0.6 + 0.5 * panel_extent / double(work.rows())) : 1;
  cost::estimate time =
      with_product(term->depth, term->type(), (term->has_formula() ? 0.7 : 1) / share);
  for (const auto& [operand, other_side] :
       {std::pair(&term->left, work.columns()), std::pair(&term->right, work.rows())}) {
    if (operand->formula)
      time += double(divide_up(other_side, panel_extent)) *
              time_of(*operand->formula, memory, target, nullptr);
  }
  return time;
}

}  // namespace gx::detail::host
