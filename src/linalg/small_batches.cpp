#include "linalg/small_batches.hpp"

#include <gx/context.hpp>
#include <gx/core/error.hpp>

#include <fmt/format.h>

#include <cstring>

#include "linalg/routines.hpp"

namespace gx::detail::linalg::small_batch {
namespace {

using terms::term;

// LAPACK reads by columns, so a batch holds the transposes of its matrices.
class on_host {
 public:
  explicit on_host(const window& given)
      : home_(context_of(given)), count_(given.where.extents[0]) {}

  window brought(const term& transposes) const {
    return transfer(terms::evaluate(transposes), host_);
  }
  window made(dtype type, const shape& extents) const {
    const context_scope scope(host_);
    return allocate(type, extents, row_major);
  }
  window returned(const term& value) const { return transfer(terms::evaluate(value), home_); }

  // Calls routine(library, a member of each array).
  void for_each(std::string_view name, auto routine, const auto&... arrays) const {
    const std::unique_ptr<routines> library = lapack_routines();
    for (index_t number = 0; number < count_; ++number) {
      if (routine(*library, member(arrays, number)...) == 0) continue;
      throw numerical_error(fmt::format(
          "{}: the iteration did not converge for matrix {} of the batch", name, number));
    }
  }

 private:
  static window member(window array, index_t number) {
    const layout all = array.where;
    array.where = all.extents.rank == 2
                      ? packed_layout({1, {all.extents[1]}})
                      : packed_layout({2, {all.extents[2], all.extents[1]}}, col_major);
    array.where.offset = number * array.where.extents.size();
    return array;
  }

  context home_, host_ = context::host();
  index_t count_;
};

}  // namespace

bool suits(const window& matrices) {
  constexpr index_t min_count = 4, max_order = 64;
  const shape& extents = matrices.where.extents;
  if (extents.size() == 0 || extents[0] < min_count || std::max(extents[1], extents[2]) > max_order)
    return false;
  // LAPACK itself takes care of small numbers.
  const term is_safe = abs(term(matrices)) < scaling::largest_safe(matrices.type);
  return read_integer(reduce_over(reduction::min, is_safe, 0b111)) != 0;
}

windows qr(const window& matrices, factor_size size) {
  const shape& extents = matrices.where.extents;
  const index_t count = extents[0], m = extents[1], n = extents[2];
  const index_t reflectors = std::min(m, n), vectors = size == complete ? m : reflectors;
  const on_host batch(matrices);
  const window a = batch.brought(term(matrices).t());
  const window tau = batch.made(a.type, {2, {count, reflectors}});
  const window q = batch.made(a.type, {3, {count, vectors, m}});
  const auto routine = [&](routines& library, const window& a, const window& tau, const window& q) {
    library.geqrf(a, tau);
    std::fill_n(static_cast<std::byte*>(q.data()), q.size_in_bytes(), std::byte{});
    std::memcpy(q.data(), a.data(), m * reflectors * size_of(a.type));
    return library.orgqr(q, tau);
  };
  batch.for_each("qr", routine, a, tau, q);
  const term is_upper = terms::arange(vectors).as_col() <= terms::arange(n);
  const term r = where(is_upper, term(a).t().slice(1, 0, vectors), terms::number_of(false));
  return {batch.returned(term(q).t()), batch.returned(r)};
}

windows eigh(const window& matrices, triangle_part part, bool wants_vectors) {
  const on_host batch(matrices);
  const term given = matrices;
  const window a = batch.brought(part == lower ? given.t() : conj(given));
  const window values = batch.made(real_type(a.type), {2, {given.extent(0), given.extent(1)}});
  const auto routine = [&](routines& library, const auto&... arrays) {
    return library.syevd(arrays..., wants_vectors);
  };
  batch.for_each("eigh", routine, a, values);
  return {batch.returned(values), wants_vectors ? batch.returned(term(a).t()) : window()};
}

windows svd(const window& matrices, std::optional<factor_size> size) {
  const on_host batch(matrices);
  const term given = matrices;
  // The routine takes only tall matrices.
  const bool is_wide = given.extent(1) < given.extent(2);
  const window a = batch.brought(is_wide ? given : given.t());
  const index_t count = a.where.extents[0], n = a.where.extents[1], m = a.where.extents[2];
  const window s = batch.made(real_type(a.type), {2, {count, n}});
  const window u = batch.made(a.type, {3, {count, size == complete ? m : n, m}});
  const window vh = batch.made(a.type, {3, {count, n, n}});
  const auto routine = [&](routines& library, const auto&... arrays) {
    return library.gesvd(arrays..., size.has_value());
  };
  batch.for_each("svd", routine, a, s, u, vh);
  if (!size) return {window(), batch.returned(s)};
  return {batch.returned(is_wide ? term(vh) : term(u).t()), batch.returned(s),
          batch.returned(is_wide ? term(u) : term(vh).t())};
}

}  // namespace gx::detail::linalg::small_batch
