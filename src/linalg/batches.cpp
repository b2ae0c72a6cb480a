// The factorisations as users call them, with leading axes as batches.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "linalg/factorisations.hpp"
#include "linalg/small_batches.hpp"

namespace gx::detail::linalg {
namespace {

using namespace terms;

shape batch_of(const term& matrices) {
  shape batch;
  for (int axis = 0; axis < matrices.rank() - 2; ++axis) batch.append(matrices.extent(axis));
  return batch;
}

shape followed_by(shape batch, const shape& inner) {
  for (int axis = 0; axis < inner.rank; ++axis) batch.append(inner[axis]);
  return batch;
}

shape matrix_of(const term& matrices) {
  return {2, {matrices.extent(matrices.rank() - 2), matrices.extent(matrices.rank() - 1)}};
}

term with_one_batch_axis(const term& matrices) {
  return reshape(matrices, followed_by({1, {batch_of(matrices).size()}}, matrix_of(matrices)));
}

// Calls `work`, and says in its errors which matrix of a batch it was about.
auto for_member(const shape& batch, index_t number, auto work) {
  try {
    return work();
  } catch (const numerical_error& cause) {
    std::vector<index_t> place(batch.rank);
    for (int axis = batch.rank - 1; axis >= 0; number /= batch[axis--])
      place[axis] = number % batch[axis];
    throw numerical_error(
        fmt::format("matrix ({}) of the batch: {}", fmt::join(place, ", "), cause.what()),
        cause.pivot());
  }
}

// Calls routine(matrix) for one matrix after another. Of its results, those with a rank count.
windows one_by_one(const term& given, dtype type, auto routine) {
  if (given.rank() == 2) return routine(given);
  const shape batch = batch_of(given);
  const window stored = evaluate(with_one_batch_axis(given), type);
  const context_scope scope(context_of(stored));
  windows gathered;
  // An empty batch learns its shapes from a matrix that every routine takes.
  for (index_t number = 0; number < std::max<index_t>(batch.size(), 1); ++number) {
    const windows parts = for_member(batch, number, [&] {
      return routine(batch.size() > 0 ? term(stored).at(0, number)
                                      : identity(stored.where.extents[1], stored.where.extents[2]));
    });
    for (std::size_t i = 0; i < parts.size(); ++i) {
      const shape& inner = parts[i].where.extents;
      if (inner.rank == 0) continue;
      if (number == 0) gathered[i] = allocate(parts[i].type, followed_by(batch, inner), row_major);
      if (batch.size() == 0) continue;
      window place = gathered[i];
      place.where = packed_layout(inner);
      place.where.offset = number * inner.size();
      write(place, parts[i]);
    }
  }
  return gathered;
}

// As one_by_one, unless together(matrices) suits.
windows decomposed(const term& given, dtype type, auto together, auto routine) {
  if (given.rank() == 2) return routine(given);
  const window stored = evaluate(with_one_batch_axis(given), type);
  if (!small_batch::suits(stored))
    return one_by_one(reshape(stored, given.extents()), type, routine);
  windows parts = together(stored);
  for (window& part : parts) {
    const shape own = part.where.extents;
    if (own.rank == 0) continue;
    const shape inner = own.rank == 2 ? shape{1, {own[1]}} : matrix_of(part);
    part = evaluate(reshape(part, followed_by(batch_of(given), inner)));
  }
  return parts;
}

// One warp works on each matrix, so a few large ones are faster in the library.
bool suits_elimination(const term& matrices) {
  constexpr index_t always_quicker = 32;
  const index_t order = matrix_of(matrices)[0], count = batch_of(matrices).size();
  return order > 0 && order <= ir::max_elimination_order && count > 0 &&
         (order <= always_quicker || 16 * count >= order);
}

// Throws by refuse(pivot) for the first matrix that has failed.
window checked(const eliminated_terms& done, const shape& batch, auto refuse) {
  const auto [result, failures] = evaluate_both(
      reshape(done.result, followed_by(batch, matrix_of(done.result))), done.failures);
  if (read_integer(reduce(reduction::max, failures, 0)) < 0) return result;
  const index_t first = read_integer(reduce(reduction::argmax, term(failures) >= 0, 0));
  const auto pivot = int(read_integer(term(failures).at(0, first)));
  for_member(batch, first, [&] { refuse(pivot); });
  return result;
}

eliminated_terms solutions(dtype type, const term& a, const term& b) {
  return eliminate(ir::elimination_goal::solutions, type,
                   {with_one_batch_axis(a), with_one_batch_axis(b)});
}

// Both are batches of matrices, with equal batch axes.
window solved(std::string_view name, dtype type, const term& a, const term& b) {
  if (suits_elimination(a) && b.size() > 0)
    return checked(solutions(type, a, b), batch_of(a), [&](int k) { throw_singular(name, k); });
  const index_t order = matrix_of(a)[0];
  return one_by_one(concat(a, b, a.rank() - 1), type, [&](const term& both) {
    return windows{lu_factors(name, type, both.slice(1, 0, order))
                       .solve(both.slice(1, order, both.extent(1)))};
  })[0];
}

// A small system takes one plan and one wait, unless it is singular or may need scaling.
window solved_alone(std::string_view name, dtype type, const term& a, const term& b) {
  if (suits_elimination(a) && b.size() > 0 && b.size() <= 4 * a.size()) {
    const auto [x, failures] = solutions(type, a, b.rank() == 1 ? b.as_col() : b);
    const auto [result, is_unsafe] = evaluate_both(
        reshape(x, b.extents()), failures.at(0, 0) >= 0 || scaling::may_change(cast(type, a)) ||
                                     scaling::may_change(cast(type, b)));
    if (download<uint8>(is_unsafe)[0] == 0) return result;
  }
  return lu_factors(name, type, a).solve(b);
}

term signed_pivots(dtype type, const term& a) {
  const shape extents = followed_by(batch_of(a), {1, {matrix_of(a)[0]}});
  if (a.rank() > 2 && suits_elimination(a)) {
    return reshape(eliminate(ir::elimination_goal::pivots, type, {with_one_batch_axis(a)}).result,
                   extents);
  }
  return one_by_one(
      a, type, [&](const term& matrix) { return windows{single::signed_pivots(type, matrix)}; })[0];
}

struct determinant_parts {
  term pivots, logarithms, sign;
};

// In double, so that a sum of logarithms keeps a float's digits.
determinant_parts parts_of_determinant(std::string_view name, dtype type, const term& a) {
  check_square(name, a.extents());
  const term pivots = cast(promote(type, dtype::float64), signed_pivots(type, a));
  return {pivots, of(operation::log, abs(pivots)),
          reduce(reduction::prod, of(operation::sign, pivots), pivots.rank() - 1)};
}

}  // namespace

window solve(dtype type, argument given_a, argument given_b) {
  const term a = given_a, b = given_b;
  if (a.rank() == 2) {
    check_solve(a.extents(), b.rank() > 2 ? matrix_of(b) : b.extents());
    if (b.rank() <= 2) return solved_alone("solve", type, a, b);
    const lu_factors factors("solve", type, a);
    // One matrix serves the whole batch, whose columns go side by side.
    const term rows_first = b.mapped(move_map(b.extents(), -2, 0));
    const index_t width = batch_of(b).size() * matrix_of(b)[1];
    const term x = reshape(factors.solve(reshape(rows_first, {2, {a.extent(0), width}})),
                           rows_first.extents());
    return evaluate(x.mapped(move_map(x.extents(), 0, -2)));
  }
  check_square("solve", a.extents());
  const term columns = b.rank() == 1 ? b.as_col() : b;
  if (matrix_of(columns)[0] != matrix_of(a)[0]) {
    throw shape_error(
        fmt::format("solve: the matrices are {}, and the right side is {}; they must have as many "
                    "rows, so make a batch of vectors into columns with "
                    "expand_dims(b, gx::axis(-1))",
                    to_string(a.extents()), to_string(b.extents())));
  }
  const shape batch = broadcast_shapes("solve", batch_of(a), batch_of(columns));
  window x = solved("solve", type, a.broadcast(followed_by(batch, matrix_of(a))),
                    columns.broadcast(followed_by(batch, matrix_of(columns))));
  return b.rank() == 1 ? x.mapped(squeeze_map(x.where.extents, 1U << (a.rank() - 1))) : x;
}

window inv(dtype type, argument given_a) {
  const term a = given_a;
  check_square("inv", a.extents());
  const term unit = identity(matrix_of(a)[0], matrix_of(a)[0]);
  if (a.rank() == 2) return solved_alone("inv", type, a, unit);
  return solved("inv", type, a, unit.broadcast(a.extents()));
}

std::shared_ptr<const lu_factors> factorise(dtype type, argument given) {
  check_square("lu_factor", given.elements.where.extents);
  return std::make_shared<const lu_factors>("lu_factor", type, given);
}

window solve_with(const lu_factors& factors, argument b) { return factors.solve(b); }

composed det(dtype type, argument given) {
  const auto [pivots, logarithms, sign] = parts_of_determinant("det", type, given);
  const int last = pivots.rank() - 1;
  // The plain product is the more accurate, wherever no part of it can overflow or underflow.
  constexpr index_t safe_logarithm = 700;
  const term value =
      cast(type, where(reduce(reduction::sum, abs(logarithms), last) < safe_logarithm,
                       reduce(reduction::prod, pivots, last),
                       mul(sign, of(operation::exp, reduce(reduction::sum, logarithms, last)))));
  return {value.shared(), value.extents()};
}

windows slogdet(dtype type, argument given) {
  const auto [pivots, logarithms, sign] = parts_of_determinant("slogdet", type, given);
  const auto [signs, sizes] =
      evaluate_both(cast(type, sign),
                    cast(real_type(type), reduce(reduction::sum, logarithms, pivots.rank() - 1)));
  return {signs, sizes};
}

window cholesky(dtype type, argument given) {
  const term a = given;
  check_square("cholesky", a.extents());
  if (a.rank() > 2 && suits_elimination(a)) {
    return checked(eliminate(ir::elimination_goal::cholesky_factor, type, {with_one_batch_axis(a)}),
                   batch_of(a), throw_indefinite);
  }
  return one_by_one(a, type,
                    [&](const term& one) { return windows{single::cholesky(type, one)}; })[0];
}

windows lu(dtype type, argument given) {
  return one_by_one(given, type, [&](const term& a) { return single::lu(type, a); });
}

windows qr(dtype type, argument given, factor_size size) {
  return decomposed(
      given, type, [&](const window& all) { return small_batch::qr(all, size); },
      [&](const term& a) { return single::qr(type, a, size); });
}

windows eigh(dtype type, argument given, triangle_part part, bool wants_vectors) {
  check_square("eigh", given.elements.where.extents);
  return decomposed(
      given, type, [&](const window& all) { return small_batch::eigh(all, part, wants_vectors); },
      [&](const term& a) { return single::eigh(type, a, part, wants_vectors); });
}

windows eig(dtype type, argument given, bool wants_vectors) {
  check_square("eig", given.elements.where.extents);
  const window stored = evaluate(given, type);
  const context home = context_of(stored);
  windows parts = one_by_one(home.is_gpu() ? transfer(stored, context::host()) : stored, type,
                             [&](const term& a) { return single::eig(type, a, wants_vectors); });
  for (window& part : parts) {
    if (home.is_gpu() && part.where.extents.rank > 0) part = transfer(part, home);
  }
  return parts;
}

windows svd(dtype type, argument given, std::optional<factor_size> size) {
  return decomposed(
      given, type, [&](const window& all) { return small_batch::svd(all, size); },
      [&](const term& a) { return single::svd(type, a, size); });
}

}  // namespace gx::detail::linalg
