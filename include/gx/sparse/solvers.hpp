// Krylov solvers, written in gx's public formulas. Each takes a sparse or a dense matrix, or a
// function from a vector to its product, and perhaps a preconditioner in the same forms.
#pragma once

#include <gx/sparse/iteration.hpp>

namespace gx::sparse {

/// Conjugate gradients, for a Hermitian and positive definite matrix and preconditioner.
template <class Matrix, expression B, detail::writable X, class Preconditioner = detail::unchanged>
solver_report cg(const Matrix& a, const B& b, X&& x, const solver_options& options = {},
                 const Preconditioner& precondition = {}) {
  using T = detail::value_t<X>;
  detail::refinement<T> outer("cg", a, b, x, options);
  vector<T> d(x.size()), r(x.size()), p(x.size());
  scalar<T> rho;
  detail::iteration iterate(x.size(), [&](auto& state) {
    const vector<T> q = detail::times(a, p);
    const scalar<T> alpha = rho / dot(p, q);
    state.require_usable(alpha);
    d = where(state.is_running, d + alpha * p, d);
    r -= alpha * q;
    const vector<T> z = detail::times(precondition, r);
    const scalar<T> next_rho = dot(r, z);
    state.count(norm(r));
    p = z + next_rho / rho * p;
    rho = next_rho;
  });
  while (outer.needs_correction(a, x, r)) {
    d = 0;
    p = detail::times(precondition, r);
    rho = dot(r, p);
    outer.correct(x, d, iterate(outer.goal()));
  }
  return outer.report();
}

/// The stabilised biconjugate gradient method, for any square matrix. An iteration has two
/// products.
template <class Matrix, expression B, detail::writable X, class Preconditioner = detail::unchanged>
solver_report bicgstab(const Matrix& a, const B& b, X&& x, const solver_options& options = {},
                       const Preconditioner& precondition = {}) {
  using T = detail::value_t<X>;
  detail::refinement<T> outer("bicgstab", a, b, x, options);
  vector<T> d(x.size()), r(x.size()), p(x.size()), shadow(x.size());
  scalar<T> rho;
  detail::iteration iterate(x.size(), [&](auto& state) {
    const vector<T> y = detail::times(precondition, p), v = detail::times(a, y);
    const scalar<T> alpha = rho / dot(shadow, v);
    state.require_usable(alpha);
    r -= alpha * v;
    const vector<T> z = detail::times(precondition, r), t = detail::times(a, z);
    const scalar<T> omega = where(dot(t, t) == 0, 0, dot(t, r) / dot(t, t));
    d = where(state.is_running, d + alpha * y + omega * z, d);
    r -= omega * t;
    const scalar<T> next_rho = dot(shadow, r);
    state.count(norm(r));
    p = r + (next_rho / rho) * (alpha / omega) * (p - omega * v);
    rho = next_rho;
  });
  while (outer.needs_correction(a, x, r)) {
    d = 0;
    p = r;
    shadow = r;
    rho = dot(r, r);
    outer.correct(x, d, iterate(outer.goal()));
  }
  return outer.report();
}

/// The generalised minimal residual method, for any square matrix. It keeps `options.restart`
/// vectors, and waits for the device once in each iteration.
template <class Matrix, expression B, detail::writable X, class Preconditioner = detail::unchanged>
solver_report gmres(const Matrix& a, const B& b, X&& x, const solver_options& options = {},
                    const Preconditioner& precondition = {}) {
  using T = detail::value_t<X>;
  detail::refinement<T> outer("gmres", a, b, x, options);
  const index_t most = options.restart < x.size() ? options.restart : x.size();
  matrix<T> basis(most, x.size());
  vector<T> v, z, w, h(most + 1);
  while (outer.needs_correction(a, x, v)) {
    const detail::iteration_goal goal = outer.goal();
    detail::hessenberg_least_squares<T> problem;
    bool can_go_on = true;
    for (index_t j = 0;
         can_go_on && j < most && j < goal.iterations && problem.residual() > goal.residual; ++j) {
      basis.row(j) = v;
      z = detail::times(precondition, v);
      w = detail::times(a, z);
      // Gram and Schmidt's classical method is two products, and is stable if it is done twice.
      const auto known = basis(range(0, j + 1), all);
      const vector<T> first = conj(known) * w;
      w -= first * known;
      const vector<T> second = conj(known) * w;
      w -= second * known;
      tie(h(range(0, j + 1)), h(j + 1)) = results(first + second, norm(w));
      v = w / h(j + 1);
      can_go_on = problem.add_column(h(range(0, j + 2)).to_host());
    }
    const vector<T> weights(problem.solution());
    w = weights * basis(range(0, weights.size()), all);
    z = detail::times(precondition, w);
    outer.correct(x, z, {weights.size(), !can_go_on});
  }
  return outer.report();
}

}  // namespace gx::sparse
