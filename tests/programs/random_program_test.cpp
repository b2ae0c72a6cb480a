// Seeded random programs in the corners: extents of 0 and 1, sparse operands, work that is kept for
// later among assignments of every kind, and several threads.
#include <cmath>
#include <map>
#include <thread>

#include "runtime/context.hpp"
#include "support/random_formulas.hpp"

namespace gx::testing {
namespace {

class random_program {
 public:
  explicit random_program(unsigned seed) : maker_(seed), log_("seed " + std::to_string(seed)) {
    for (int i = 0; i < 4; ++i) {
      const index_t rows = maker_.any_extent();
      const plain_matrix start = maker_.any_values(rows, maker_.any_extent());
      maker_.variables.push_back({matrix<double>(start.rows, start.cols, start.elements), start});
    }
  }

  void run(int statements) {
    for (int i = 0; i < statements && !::testing::Test::HasFailure(); ++i) {
      const index_t choice = maker_.below(12);
      if (choice < 2) {
        keep_work();
      } else if (choice < 5 && !kept_.empty()) {
        replay(kept_[maker_.below(kept_.size())]);
      } else if (choice == 5) {
        reallocate();
      } else if (choice < 8) {
        fuse_some();
      } else {
        assign().on_models();
      }
      compare();
    }
  }

 private:
  struct statement {
    std::function<void()> on_models;
    std::set<variable*> uses;
  };

  struct kept_work {
    std::function<void()> run;
    std::vector<statement> statements;
    std::map<variable*, int> reallocations;  // when it was kept
  };

  variable& any_variable() {
    const index_t number = maker_.below(maker_.variables.size());
    log_ += "\nv" + std::to_string(number);
    return maker_.variables[number];
  }

  random_formula any_formula(index_t rows, index_t cols) {
    random_formula made = maker_.make(rows, cols, int(maker_.below(4)));
    log_ += " <- " + made.text;
    return made;
  }

  static statement writing(variable& target, random_formula value) {
    value.uses.insert(&target);
    return {[&target, meaning = value.meaning] { target.model = meaning(); }, value.uses};
  }

  // Keeps the shape.
  statement assign() {
    variable& target = any_variable();
    const index_t rows = target.model.rows;
    const index_t cols = target.model.cols;
    const index_t kind = maker_.below(8);
    log_ += " by kind " + std::to_string(kind);
    if (kind == 0) return assign_to_rows(target);
    const random_formula value = any_formula(rows, cols);
    if (kind == 1) return add_to(target, value);
    if (kind == 2) return assign_two(target, value);
    if (kind == 6) return through_a_temporary(target, value);
    if (kind == 3) {
      target.tensor = eval(value.formula);
    } else if (kind == 4) {
      const matrix<double> named = value.formula;
      target.tensor = named;
    } else {
      target.tensor = value.formula;
    }
    return writing(target, value);
  }

  statement assign_to_rows(variable& target) {
    const index_t first = maker_.below(target.model.rows + 1);
    const random_formula value = any_formula(target.model.rows - first, target.model.cols);
    target.tensor(range(first, end), all) = value.formula;
    return {[&target, first, meaning = value.meaning] {
              const std::vector<double> rest = meaning().elements;
              std::copy(rest.begin(), rest.end(),
                        target.model.elements.begin() + first * target.model.cols);
            },
            writing(target, value).uses};
  }

  static statement add_to(variable& target, const random_formula& value) {
    target.tensor += value.formula;
    return {[&target, meaning = value.meaning] {
              const std::vector<double> terms = meaning().elements;
              for (std::size_t i = 0; i < terms.size(); ++i) target.model.elements[i] += terms[i];
            },
            writing(target, value).uses};
  }

  // Which is read through views.
  statement through_a_temporary(variable& target, const random_formula& value) {
    const matrix<double> turned = flip(value.formula.t(), axis(0));
    const index_t rows = maker_.below(target.model.rows + 1);
    for (const range part : {range(0, rows), range(rows, end)})
      target.tensor(part, all) = flip(turned, axis(0)).t()(part, all);
    return writing(target, value);
  }

  statement assign_two(variable& target, const random_formula& value) {
    variable& other = any_variable();
    if (&other == &target) return add_to(target, value);
    const random_formula second = any_formula(other.model.rows, other.model.cols);
    tie(target.tensor, other.tensor) = results(value.formula, second.formula);
    std::set<variable*> uses = writing(target, value).uses;
    uses.merge(writing(other, second).uses);
    return {[&target, &other, meaning = value.meaning, second_meaning = second.meaning] {
              std::tie(target.model, other.model) = std::pair(meaning(), second_meaning());
            },
            uses};
  }

  // Some tensors are brought back to a small size, so that errors do not build up.
  void assign_several(std::vector<statement>& statements) {
    for (index_t count = 1 + maker_.below(5); count > 0; --count) {
      statements.push_back(assign());
      for (variable& held : maker_.variables) {
        variable* const each = &held;
        if (maker_.below(2) == 0) continue;
        each->tensor = clamp(each->tensor, -2, 2);
        statements.push_back({[each] {
                                for (double& x : each->model.elements) x = std::clamp(x, -2.0, 2.0);
                              },
                              {each}});
      }
    }
  }

  void fuse_some() {
    std::vector<statement> statements;
    log_ += "\nfuses {";
    fuse([&] { assign_several(statements); });
    log_ += "\n}";
    for (const statement& each : statements) each.on_models();
  }

  void reallocate() {
    variable& target = any_variable();
    const index_t rows = maker_.any_extent();
    const index_t cols = maker_.any_extent();
    const random_formula value = any_formula(rows, cols);
    if (maker_.below(2) == 0) {
      target.tensor = value.formula;
    } else {
      target.tensor = eval(value.formula);
    }
    target.reallocations += int(rows != target.model.rows || cols != target.model.cols);
    target.model = value.meaning();
  }

  void keep_work() {
    kept_work work;
    const index_t kind = maker_.below(4);
    log_ += "\nkeeps, by kind " + std::to_string(kind) + " {";
    if (kind < 2) {
      work.run = capture([&] {
        kind == 0 ? work.statements.push_back(assign()) : assign_several(work.statements);
      });
    } else {
      variable& target = any_variable();
      const random_formula value = any_formula(target.model.rows, target.model.cols);
      work.statements = {writing(target, value)};
      if (kind == 2) {
        work.run = [plan = prepare(target.tensor, value.formula)] { plan.run(); };
      } else {
        // The sum holds the destination too.
        work.run = [&target, formula = live(value.formula + 0 * target.tensor)] {
          target.tensor = formula;
        };
      }
    }
    for (const statement& each : work.statements) {
      for (variable* used : each.uses) work.reallocations[used] = used->reallocations;
    }
    log_ += "\n}";
    kept_.push_back(std::move(work));
  }

  void replay(const kept_work& work) {
    log_ += "\nreplays " + std::to_string(&work - kept_.data());
    for (const auto& [used, count] : work.reallocations) {
      if (used->reallocations == count) continue;
      EXPECT_TRUE(throws<stale_expression>(work.run, {"reallocated"})) << log_;
      return;
    }
    work.run();
    for (const statement& each : work.statements) each.on_models();
  }

  // Then starts both sides again from the same small values, so that errors do not build up.
  void compare() {
    for (variable& each : maker_.variables) {
      ASSERT_EQ(each.tensor.rows(), each.model.rows) << log_;
      ASSERT_TRUE(near(values(each.tensor), each.model.elements, 1e-8, 1e-8)) << log_;
      for (double& element : each.model.elements) element = std::remainder(element, 2);
      each.tensor.copy_from(each.model.elements);
    }
  }

  formula_maker maker_;
  std::vector<kept_work> kept_;
  std::string log_;
};

// The host needs no compiler, so it can afford many more programs.
unsigned programs_for_each_seed() {
  return has_real_gpu() ? 2 : current_context().is_gpu() ? 1 : 150 / current_context().ranks();
}

class RandomPrograms : public ::testing::TestWithParam<unsigned> {};

TEST_P(RandomPrograms, MatchPlainLoops) {
  for (unsigned i = 0; i < programs_for_each_seed(); ++i)
    random_program(GetParam() * 1000 + i)
        .run(current_context().is_gpu() && !has_real_gpu() ? 8 : 20);
}

INSTANTIATE_TEST_SUITE_P(Seeds, RandomPrograms, ::testing::Range(0U, 16U));

TEST(RandomProgramsOnThreads, MatchPlainLoops) {
  const context shared = current_context();
  const unsigned count = programs_for_each_seed();
  std::vector<std::jthread> threads;
  for (unsigned thread = 0; thread < 4; ++thread) {
    // Two threads share each context, and two each seed, so that they meet in the caches.
    const context own =
        thread < 2 ? shared : detail::context_access::make(*detail::placement_for(nullptr).device);
    threads.emplace_back([=] {
      const context_scope scope(own);
      for (unsigned i = 0; i < count; ++i) random_program(100000 + 2 * i + thread % 2).run(20);
    });
  }
}

}  // namespace
}  // namespace gx::testing
