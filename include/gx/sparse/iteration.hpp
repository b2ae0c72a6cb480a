// What the Krylov solvers share: their options, when they stop, and what they report.
#pragma once

#include <gx/capture.hpp>
#include <gx/compound_assignment.hpp>
#include <gx/reduce.hpp>
#include <gx/results.hpp>
#include <gx/sparse/products.hpp>

namespace gx {
namespace sparse {

struct solver_options {
  /// For `norm(b - A * x) / norm(b)`.
  double tolerance = 1e-6;
  index_t max_iterations = 10000;
  /// Of gmres.
  index_t restart = 30;
};

enum class stop_reason : std::uint8_t {
  converged,
  too_many_iterations,
  breakdown,   ///< The method would have divided by zero.
  stagnation,  ///< A fresh start left the residual no smaller.
  not_finite,  ///< The residual has a NaN or an infinity.
};

struct solver_report {
  bool converged = false;
  index_t iterations = 0;
  /// Computed afresh from the result, and relative to b.
  double residual = 0;
  stop_reason reason{};
};

}  // namespace sparse

namespace detail {

void check_solver_arguments(std::string_view name, index_t rows, index_t columns, index_t known,
                            index_t unknown, const sparse::solver_options& options);

struct unchanged {
  auto operator()(const auto& given) const { return expr(given); }
};

template <class Matrix, class T>
decltype(auto) times(const Matrix& a, const vector<T>& x) {
  if constexpr (dense_or_sparse<Matrix>) {
    return a * x;
  } else {
    return a(x);
  }
}

struct iteration_goal {
  double residual;
  index_t iterations;
};

struct iteration_outcome {
  index_t iterations;
  bool has_broken_down;
};

// Corrects x until its true residual is small enough, for a method's own may drift from that. Each
// correction is for a residual of length 1, so no product in the method overflows.
template <class T>
class refinement {
 public:
  template <class Matrix>
  refinement(std::string_view name, const Matrix& a, const auto& b, auto& x,
             const sparse::solver_options& options)
      : options_(options) {
    static_assert(rank_of<decltype(b)> == 1 && rank_of<decltype(x)> == 1,
                  "a solver takes vectors for b and x");
    if constexpr (dense_or_sparse<Matrix>) {
      check_solver_arguments(name, a.rows(), a.cols(), b.size(), x.size(), options);
    } else {
      check_solver_arguments(name, b.size(), b.size(), b.size(), x.size(), options);
    }
    b_ = b;
    length_of_b_ = norm(b_).item();
    if (length_of_b_ == 0) x.fill(0);
  }

  // If so, `r` is the residual's direction.
  bool needs_correction(const auto& a, auto& x, vector<T>& r) {
    using enum sparse::stop_reason;
    const double before = std::exchange(length_, 0);
    const vector<T> earlier_guess = std::exchange(guess_, vector<T>(x));
    if (length_of_b_ != 0) {
      r = b_ - times(a, guess_);
      length_ = norm(r).item();
      report_.residual = length_ / length_of_b_;
    }
    report_.converged = report_.residual <= options_.tolerance;
    if (report_.converged) return stop(converged);
    if (!std::isfinite(report_.residual)) return stop(not_finite);
    if (report_.iterations >= options_.max_iterations) return stop(too_many_iterations);
    if (length_ >= before) {
      x = earlier_guess;
      report_.residual = before / length_of_b_;
      return stop(has_broken_down_ ? breakdown : stagnation);
    }
    r /= length_;
    return true;
  }

  iteration_goal goal() const {
    return {options_.tolerance / report_.residual, options_.max_iterations - report_.iterations};
  }
  void correct(auto& x, const vector<T>& correction, iteration_outcome outcome) {
    report_.iterations += outcome.iterations;
    has_broken_down_ = outcome.has_broken_down;
    x += where(all_of(isfinite(correction)), length_ * correction, 0);
  }
  sparse::solver_report report() const { return report_; }

 private:
  bool stop(sparse::stop_reason reason) {
    report_.reason = reason;
    return false;
  }

  sparse::solver_options options_;
  sparse::solver_report report_;
  vector<T> b_, guess_;
  double length_of_b_ = 0, length_ = std::numeric_limits<double>::infinity();
  bool has_broken_down_ = false;
};

// Repeats a method's step, which stops itself on the device, so the host need not look.
template <class Step>
class iteration {
  // Depends on Step so that programs without a solver do not compile the formulas below.
  template <class T>
  using scalar = std::conditional_t<true, gx::scalar<T>, Step>;

 public:
  iteration(index_t unknowns, Step step)
      : steps_in_a_round_(unknowns <= max_unknowns_to_unroll ? 4 : 1), step_(std::move(step)) {
    try {
      const without_addresses own_formulas_only;
      captured_ = gx::capture([&] {
        for (index_t i = 0; i < steps_in_a_round_; ++i) step_(*this);
      });
    } catch (const argument_error&) {
      captured_.reset();  // The user's functions need the values now, or will throw again.
    }
  }

  // These are for the step, which leaves its solution alone unless this is true.
  scalar<bool> is_running;
  void require_usable(const auto& ratio) {
    const auto fails = is_running && !(isfinite(ratio) && ratio != 0);
    tie(has_broken_down_, is_running) = results(has_broken_down_ || fails, is_running && !fails);
  }
  void count(const auto& residual) {
    const auto goes_on = is_running && residual > goal_ && count_ + 1 < limit_;
    tie(count_, is_running, is_done_) = results(count_ + is_running, goes_on, !goes_on);
  }

  iteration_outcome operator()(iteration_goal goal) {
    goal_ = goal.residual;
    limit_ = goal.iterations;
    count_ = 0;
    is_running = true;
    has_broken_down_ = false;
    if (captured_) captured_->until(is_done_, goal.iterations);
    for (index_t done = 0; !captured_ && done < goal.iterations && is_running.item(); ++done)
      step_(*this);
    return {count_.item(), has_broken_down_.item()};
  }

 private:
  // A small step takes no longer than the device needs to decide on another round.
  static constexpr index_t max_unknowns_to_unroll = 1 << 15;

  index_t steps_in_a_round_;
  scalar<double> goal_;
  scalar<index_t> count_, limit_;
  scalar<bool> has_broken_down_, is_done_;
  Step step_;
  std::optional<captured_step> captured_;
};

// The small problem of GMRES, on the host: the least |e1 - H y|, by a Givens rotation for each
// column.
template <class T>
class hessenberg_least_squares {
 public:
  double residual() const { return std::abs(right_side_.back()); }

  // False, and the column is left out, if that would make the triangle singular.
  bool add_column(const std::vector<T>& given) {
    std::vector<wide> column(given.begin(), given.end());
    const std::size_t last = columns_.size();
    for (std::size_t i = 0; i < last; ++i) rotate(rotations_[i], column[i], column[i + 1]);
    const double length = std::hypot(std::abs(column[last]), std::abs(column[last + 1]));
    if (length == 0 || !std::isfinite(length)) return false;
    rotations_.push_back({column[last] / length, column[last + 1] / length});
    column[last] = length;
    columns_.push_back(std::move(column));
    right_side_.emplace_back(0);
    rotate(rotations_[last], right_side_[last], right_side_[last + 1]);
    return true;
  }

  std::vector<T> solution() const {
    std::vector<wide> y(right_side_.begin(), right_side_.end() - 1);
    for (std::size_t j = y.size(); j-- > 0;) {
      y[j] /= columns_[j][j];
      for (std::size_t i = 0; i < j; ++i) y[i] -= columns_[j][i] * y[j];
    }
    return {y.begin(), y.end()};
  }

 private:
  using wide = std::conditional_t<is_std_complex<T>, std::complex<double>, double>;

  static void rotate(std::array<wide, 2> by, wide& a, wide& b) {
    const wide lower = by[0] * b - by[1] * a;
    if constexpr (is_std_complex<T>) by = {std::conj(by[0]), std::conj(by[1])};
    a = by[0] * a + by[1] * b;
    b = lower;
  }

  std::vector<std::vector<wide>> columns_;
  std::vector<std::array<wide, 2>> rotations_;
  std::vector<wide> right_side_{1};
};

}  // namespace detail
}  // namespace gx
