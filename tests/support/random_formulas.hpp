// Seeded random formulas over a few variables, each with its meaning as plain loops. The extents
// favour 0 and 1.
#pragma once

#include <deque>
#include <random>
#include <set>

#include "support/support.hpp"

namespace gx::testing {

struct plain_matrix {
  index_t rows = 0;
  index_t cols = 0;
  std::vector<double> elements;

  // Broadcasts.
  double operator()(index_t i, index_t j) const {
    return elements[(rows == 1 ? 0 : i) * cols + (cols == 1 ? 0 : j)];
  }
};

struct variable {
  matrix<double> tensor;
  plain_matrix model;
  int reallocations = 0;
};

struct random_formula {
  expr<double, 2> formula;
  // On the variables' models as they are when it is called.
  std::function<plain_matrix()> meaning;
  std::set<variable*> uses;
  std::string text;
};

class formula_maker {
 public:
  explicit formula_maker(unsigned seed) : engine_(seed) {}

  index_t below(std::size_t bound) { return index_t(engine_() % bound); }
  index_t any_extent();
  plain_matrix any_values(index_t rows, index_t cols);
  random_formula make(index_t rows, index_t cols, int depth);

  std::deque<variable> variables;

 private:
  random_formula leaf(index_t rows, index_t cols);
  random_formula elementwise(index_t rows, index_t cols, int depth);
  random_formula product(index_t rows, index_t cols, int depth);
  random_formula sparse_product(index_t rows, index_t cols, int depth);
  random_formula reduction(index_t rows, index_t cols, int depth);
  random_formula along_an_axis(index_t rows, index_t cols, int depth);
  random_formula rearranged(index_t rows, index_t cols, int depth);

  std::mt19937 engine_;
};

}  // namespace gx::testing
