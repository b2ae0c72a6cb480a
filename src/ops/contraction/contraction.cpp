// The family for dense products. Most candidates are gemm_algorithms, with the steps around them.
#include <utility>

#include "ops/contraction/gemm_loops.hpp"
#include "ops/contraction/gemm_steps.hpp"
#include "ops/contraction/residues/by_residues.hpp"
#include "ops/families.hpp"
#include "ops/library/library_product.hpp"

namespace gx::detail::ops {
namespace {

command product_command(const gemm_job& job) {
  const main_loop loop = job.algorithm.loop;
  command result = uses_wgmma(loop)          ? wgmma_command(job)
                   : loop == main_loop::tiny ? tiny_command(job)
                                             : pipelined_command(job);
  result.summary = job.algorithm.name();
  return result;
}

class product_emitter {
 public:
  // Starts by writing out the structured operands, but for the side that is `kept`.
  product_emitter(emitter& out, fusion::step work, std::optional<side> kept = {})
      : out_(out), work_(std::move(work)) {
    for (const fusion::step& writing : write_out_structures(out.memory, work_, kept))
      out.lower(writing, "writes out an operand; ");
  }

  void multiply(const gemm_algorithm& algorithm) {
    for (const fusion::step& panel : cut_into_panels(work_, algorithm.panel))
      multiply_panel(
          panel, algorithm.tail && panel.extents != algorithm.panel ? *algorithm.tail : algorithm);
  }

  void multiply_triangle(side matrix) {
    const int sums = add_slice_buffer(out_.memory, work_, triangle_slices(work_));
    out_.add(triangle_vector_command(out_.memory, work_, matrix, sums));
    sum_slices(work_, triangle_slices(work_), sums);
  }

 private:
  struct made_copy {
    gemm_operand source;
    operand_copy form;
    int buffer;
  };

  void multiply_panel(const fusion::step& panel, const gemm_algorithm& algorithm) {
    fusion::step ready = panel;
    for (const side which : both_sides) {
      if (const std::optional<operand_copy>& form = algorithm.copies[int(which)])
        read_copy(ready, which, *form, copy_of(operand_of(panel, which), *form, which));
    }
    if (algorithm.slices == 1) return add_main_loop(ready, panel, algorithm);

    const int sums = add_slice_buffer(out_.memory, panel, algorithm.slices);
    add_main_loop(storing_slices(ready, algorithm.slices, sums),
                  storing_slices(panel, algorithm.slices, sums), algorithm);
    sum_slices(panel, algorithm.slices, sums);
  }

  void sum_slices(const fusion::step& work, index_t slices, int buffer) {
    std::string_view purpose = "adds up the slices of split-K; ";
    for (const fusion::step& rest : summing_steps(out_.memory, work, slices, buffer))
      out_.lower(rest, std::exchange(purpose, {}));
  }

  // Neighbouring panels share an operand, and so do the two sides of A * A.t().
  int copy_of(const gemm_operand& operand, const operand_copy& form, side which) {
    std::optional<made_copy>& own = latest_copies_[int(which)];
    for (const std::optional<made_copy>& made : latest_copies_) {
      if (made && out_.memory.are_same(made->source.elements, operand.elements) &&
          made->source.extents == operand.extents && made->form == form)
        return made->buffer;
    }
    const fusion::step copying = copying_step(out_.memory, operand, form);
    out_.lower(copying, form.pieces > 1 ? "splits an operand; " : "copies an operand; ");
    own = {operand, form, copying.stores[0].to.buffer};
    if (form.zeros(operand.extents) > 0)
      out_.lower(padding_step(operand.extents, form, own->buffer), "pads the copy; ");
    return own->buffer;
  }

  void add_main_loop(const fusion::step& work, const fusion::step& uncopied,
                     const gemm_algorithm& algorithm) {
    partial_states partials;
    if (work.reducing()) {
      partials = partial_states::allocate(
          out_.memory, work,
          uses_wgmma(algorithm.loop)
              ? wgmma_states_per_result(work, algorithm, out_.target)
              : pipelined_states_per_result(work, algorithm.tile, out_.target));
    }
    out_.add(
        product_command({{out_.memory, {&work, 1}, out_.target}, algorithm, uncopied, partials}));
    finish(out_, work, partials);
  }

  emitter& out_;
  fusion::step work_;
  std::array<std::optional<made_copy>, 2> latest_copies_;  // for each side
};

void multiply_group(emitter& out, std::span<const fusion::step> members,
                    const gemm_algorithm& algorithm) {
  const int table = out.memory.add_temporary(dtype::uint8, {});
  command multiplying = product_command(
      {{out.memory, members, out.target, true}, algorithm, members.front(), {}, table});
  out.memory.buffers[table].bytes = multiplying.table->bytes();
  out.add(std::move(multiplying));
}

// For a small product of 16-bit floats, launching the copies that tensor cores need takes longer
// than all the work.
std::optional<candidate> without_copies(const request& wanted) {
  constexpr index_t max_terms = 1 << 22;
  const fusion::step& work = wanted.work();
  const fusion::product_term& term = *work.product();
  const gemm_problem problem{wanted.memory, {&work, 1}, wanted.target};
  if (wanted.is_group || term.reducing || work.mask || term.has_formula() || term.left.triangle ||
      term.right.triangle || size_of(term.type()) != 2 || !is_floating(term.type()) ||
      work.extents.rank == max_rank || work.extents.size() > max_terms / term.depth ||
      !(tensor_loop_copy(problem, side::left) || tensor_loop_copy(problem, side::right)))
    return std::nullopt;
  const fusion::step summing = as_reduction(work);
  return candidate{wanted.time_of(summing),
                   [summing](emitter& out) { out.lower(summing, "as a reduction; "); },
                   "reduction"};
}

}  // namespace

candidates offer(const fusion::product_term& kind, const request& wanted) {
  const fusion::step& work = wanted.work();
  const cost::machine& target = wanted.target;
  const std::optional<side> triangle =
      wanted.is_group ? std::nullopt : triangle_beside_vector(work);
  // The algorithms see the step as it is once its structured operands are written out.
  const bool has_structure = kind.left.triangle || kind.right.triangle;
  fusion::buffer_table larger = has_structure ? wanted.memory : fusion::buffer_table{};
  fusion::step plain = work;
  cost::estimate around;
  for (const fusion::step& writing : write_out_structures(larger, plain, triangle))
    around += time_of(writing, larger, target, nullptr);
  if (kind.reducing || triangle) around += time_for({}, target);

  if (triangle) {
    const double elements = double(kind.depth) * double(kind.depth) / 2;
    return {
        {around + time_for(cost::pass_over(elements * size_of(kind.type()), 4 * elements, target),
                           target),
         [&work, triangle](emitter& out) {
           product_emitter(out, work, triangle).multiply_triangle(*triangle);
         }}};
  }
  candidates found = twin_products(wanted);
  if (const std::optional<candidate> on_integers = by_residues(wanted))
    found.push_back(*on_integers);
  if (const std::optional<candidate> summing = without_copies(wanted)) found.push_back(*summing);
  for (const gemm_algorithm& algorithm : gemm_algorithms(
           {has_structure ? larger : wanted.memory,
            wanted.is_group ? wanted.steps : std::span(&plain, 1), target, wanted.is_group})) {
    const auto emit = [steps = wanted.steps, is_group = wanted.is_group, algorithm](emitter& out) {
      is_group ? multiply_group(out, steps, algorithm)
               : product_emitter(out, steps.front()).multiply(algorithm);
    };
    found.push_back({around + algorithm.time, emit, algorithm.name(), algorithm.workspace_bytes});
  }
  cost::estimate own{std::numeric_limits<double>::infinity()};
  for (const candidate& each : found) own = each.covers_next_step ? own : std::min(own, each.time);
  if (std::optional<candidate> theirs = library_product(wanted, own))
    found.push_back(std::move(*theirs));
  return found;
}

}  // namespace gx::detail::ops
