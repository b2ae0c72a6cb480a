// Seeded random expression graphs: fused, unfused, and by plain loops.
#include <cmath>
#include <deque>

#include "support/placed.hpp"

namespace gx::testing {
namespace {

// A value by plain loops, and how far correct arithmetic in the tested type may stray from it.
struct estimate {
  long double value;
  double error;
};

template <class T>
struct term {
  expr<T, 2> formula;
  std::vector<estimate> reference;

  index_t rows() const { return formula.rows(); }
  index_t cols() const { return formula.cols(); }
  estimate at(index_t i, index_t j) const { return reference[i % rows() * cols() + j % cols()]; }
};

template <class T>
class graph_maker {
 public:
  explicit graph_maker(unsigned seed) : engine_(seed) {}

  // Grows a graph, assigns it, and compares.
  void run() {
    const index_t side = 2 + below(37);
    pool_.push_back(leaf(side, below(2) == 0 ? side : 1 + below(40)));
    for (index_t count = 3 + below(12); count > 0; --count) pool_.push_back(grow());
    const term<T>& last = pool_.back();
    const term<T>& other = pool_[below(pool_.size())];
    placed<T>& first = choose_destination(last, nullptr);
    if (below(2) == 0) {
      SCOPED_TRACE(text_of(explain(last.formula)));
      first.view() = last.formula;
      check(first, last);
      return;
    }
    SCOPED_TRACE(text_of(explain(results(last.formula, other.formula))));
    placed<T>& second = choose_destination(other, &first);
    tie(first.view(), second.view()) = results(last.formula, other.formula);
    check(first, last);
    check(second, other);
  }

 private:
  index_t below(std::size_t bound) { return index_t(engine_() % bound); }

  placed<T>& new_array(index_t rows, index_t cols) {
    return arrays_.emplace_back(rows, cols, all_placings[below(all_placings.size())], engine_);
  }

  static void check(const placed<T>& destination, const term<T>& assigned) {
    std::vector<double> expected;
    std::vector<double> bounds;
    for (const auto& [value, error] : assigned.reference) {
      expected.push_back(double(value));
      bounds.push_back(error + unit_roundoff<double>() * std::abs(double(value)));
    }
    EXPECT_TRUE(within(destination.current_values(), expected, bounds));
    EXPECT_TRUE(destination.guards_are_intact());
  }

  // An operand if one has the shape, so that aliasing is common.
  placed<T>& choose_destination(const term<T>& value, const placed<T>* taken) {
    for (placed<T>& array : arrays_) {
      const bool fits = array.view().rows() == value.rows() && array.view().cols() == value.cols();
      if (fits && &array != taken && below(3) > 0) return array;
    }
    return new_array(value.rows(), value.cols());
  }

  template <class Function>
  static term<T> make(const expr<T, 2>& formula, Function function) {
    term<T> made{formula};
    for (index_t i = 0; i < formula.rows(); ++i) {
      for (index_t j = 0; j < formula.cols(); ++j) made.reference.push_back(function(i, j));
    }
    return made;
  }

  static estimate rounded(long double value, double error, double roundings = 1) {
    return {value, error + roundings * unit_roundoff<T>() * (std::abs(double(value)) + error)};
  }

  static estimate times(estimate a, estimate b) {
    return {a.value * b.value, std::abs(double(a.value)) * b.error +
                                   std::abs(double(b.value)) * a.error + a.error * b.error};
  }

  term<T> leaf(index_t rows, index_t cols) {
    placed<T>& array = new_array(rows, cols);
    return make(array.view(), [&](index_t i, index_t j) { return estimate{array(i, j), 0}; });
  }

  // An earlier term where possible, so that subexpressions are shared.
  term<T> with_shape(index_t rows, index_t cols) {
    for (std::size_t tries = 0; tries < pool_.size(); ++tries) {
      const term<T>& candidate = pool_[below(pool_.size())];
      if (candidate.rows() == rows && candidate.cols() == cols) return candidate;
      if (candidate.rows() == cols && candidate.cols() == rows) return transposed(candidate);
    }
    return leaf(rows, cols);
  }

  static term<T> transposed(const term<T>& a) {
    return make(a.formula.t(), [&](index_t i, index_t j) { return a.at(j, i); });
  }

  term<T> grow() {
    const term<T> a = pool_.back();
    switch (below(5)) {
      case 0: return rearranged(a);
      case 2:
        return below(3) == 0 ? reduced(a) : binary(a, reduced(with_shape(a.rows(), a.cols())));
      case 1:
        return below(2) == 0
                   ? product(a, with_shape(a.cols(), below(2) == 0 ? a.cols() : 1 + below(40)))
                   : unary(a);
      default:
        return binary(a, with_shape(below(5) == 0 ? 1 : a.rows(), below(5) == 0 ? 1 : a.cols()));
    }
  }

  term<T> rearranged(const term<T>& a) {
    const index_t first = below(a.rows());
    const index_t step = 1 + below(2);
    switch (below(4)) {
      case 0: return transposed(a);
      case 1:
        return make(a.formula(range(first / 4, end, step), all),
                    [&](index_t i, index_t j) { return a.at(first / 4 + step * i, j); });
      case 2:
        return make(flip(a.formula, axis(1)),
                    [&](index_t i, index_t j) { return a.at(i, a.cols() - 1 - j); });
      default:
        return make(reshape(a.formula, {a.cols(), a.rows()}),
                    [&](index_t i, index_t j) { return a.reference[i * a.rows() + j]; });
    }
  }

  // Along the rows, the columns or both.
  term<T> reduced(const term<T>& a) {
    const index_t along = below(3);
    const bool is_sum = below(2) == 0;
    const auto formula = [&](auto... options) -> expr<T, 2> {
      if (is_sum) return sum(a.formula, keepdims, options...);
      return max(a.formula, keepdims, options...);
    };
    const index_t rows = along == 1 ? 1 : a.rows();
    const index_t cols = along == 0 ? 1 : a.cols();
    return make(along == 2 ? formula() : formula(axis(along)), [&](index_t i, index_t j) {
      estimate total{is_sum ? 0 : -infinity, 0};
      for (index_t k = 0; k < rows * cols; ++k) {
        const estimate x = a.at(i + k / cols, j + k % cols);
        total = is_sum
                    ? estimate{total.value + x.value,
                               total.error + rounded(x.value, x.error, double(rows * cols)).error}
                    : estimate{std::max(total.value, x.value), std::max(total.error, x.error)};
      }
      return total;
    });
  }

  term<T> unary(const term<T>& a) {
    const auto mapped = [&](const expr<T, 2>& formula, auto function, double slope,
                            double roundings) {
      return make(formula, [&](index_t i, index_t j) {
        return rounded(function(a.at(i, j).value), slope * a.at(i, j).error, roundings);
      });
    };
    switch (below(4)) {
      case 0:
        return mapped(
            tanh(a.formula), [](long double x) { return std::tanh(x); }, 1, 6);
      case 1:
        return mapped(
            relu(a.formula), [](long double x) { return std::max(x, 0.0L); }, 1, 0);
      case 2:
        return mapped(
            -a.formula, [](long double x) { return -x; }, 1, 0);
      default:
        return mapped(
            0.375 * a.formula, [](long double x) { return 0.375L * x; }, 0.375, 1);
    }
  }

  term<T> binary(const term<T>& a, const term<T>& b) {
    const auto zipped = [&](const expr<T, 2>& formula, auto function) {
      return make(formula, [&](index_t i, index_t j) { return function(a.at(i, j), b.at(i, j)); });
    };
    switch (below(4)) {
      case 0:
        return zipped(a.formula + b.formula, [](estimate x, estimate y) {
          return rounded(x.value + y.value, x.error + y.error);
        });
      case 1:
        return zipped(b.formula - a.formula, [](estimate x, estimate y) {
          return rounded(y.value - x.value, x.error + y.error);
        });
      case 2:
        return zipped(mul(a.formula, b.formula), [](estimate x, estimate y) {
          return rounded(times(x, y).value, times(x, y).error);
        });
      default:
        return zipped(maximum(a.formula, b.formula), [](estimate x, estimate y) {
          return estimate{std::max(x.value, y.value), std::max(x.error, y.error)};
        });
    }
  }

  static term<T> product(const term<T>& a, const term<T>& b) {
    return make(a.formula * b.formula, [&](index_t i, index_t j) {
      estimate sum{0, 0};
      for (index_t k = 0; k < a.cols(); ++k) {
        const estimate part = times(a.at(i, k), b.at(k, j));
        sum.value += part.value;
        sum.error += rounded(part.value, part.error, double(a.cols() + 1)).error;
      }
      return sum;
    });
  }

  std::mt19937 engine_;
  std::deque<placed<T>> arrays_;
  std::vector<term<T>> pool_;
};

// The host needs no compiler, so it can afford many more graphs.
class RandomGraphs : public ::testing::TestWithParam<unsigned> {};

TEST_P(RandomGraphs, FusedAndUnfusedMatchPlainLoops) {
  const unsigned count = has_real_gpu() ? 8 : current_context().is_gpu() ? 2 : 100;
  for (const context& device : {current_context(), unfused_context()}) {
    const context_scope scope(device);
    for (unsigned seed = GetParam() * 100; seed < GetParam() * 100 + count; ++seed) {
      SCOPED_TRACE("seed " + std::to_string(seed));
      if (seed % 2 == 0) {
        graph_maker<float>(seed).run();
      } else {
        graph_maker<double>(seed).run();
      }
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Seeds, RandomGraphs, ::testing::Range(0U, 16U));

}  // namespace
}  // namespace gx::testing
