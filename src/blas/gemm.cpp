#include <gx/blas/gemm.hpp>
#include <gx/core/error.hpp>
#include <gx/detail/product_group.hpp>

#include <fmt/format.h>

#include "blas/term.hpp"

namespace gx::detail::blas {
namespace {

bool shapes_agree(const shape& a, const shape& b, const shape& c) {
  const int rows = c.rank - 2;
  const int columns = c.rank - 1;
  const auto has_batches = [&](const shape& operand) {
    return c.rank == 2 || operand[0] == 1 || operand[0] == c[0];
  };
  return a[rows] == c[rows] && a[columns] == b[rows] && b[columns] == c[columns] &&
         has_batches(a) && has_batches(b);
}

[[noreturn]] void throw_shapes(std::string_view name, const shape& a, const shape& b,
                               const shape& c) {
  throw shape_error(fmt::format(
      "{}: A is {}, B is {} and C is {}; they must be m x k, k x n and m x n{}", name, to_string(a),
      to_string(b), to_string(c), c.rank > 2 ? ", with as many of each, or one A or B" : ""));
}

// The matrices as one array of rank 3, if they are evenly spaced in one storage.
std::optional<window> stacked(std::span<const window> all) {
  const layout& first = all[0].where;
  const index_t step = all.size() > 1 ? all[1].where.offset - first.offset : 0;
  for (index_t i = 0; i < std::ssize(all); ++i) {
    if (all[i].owner != all[0].owner ||
        all[i].where != layout{first.extents, first.strides, first.offset + i * step})
      return std::nullopt;
  }
  window stack = all[0];
  stack.where = {{3, {std::ssize(all), first.extents[0], first.extents[1]}},
                 {step, first.strides[0], first.strides[1]},
                 first.offset};
  return stack;
}

}  // namespace

void gemm(std::string_view name, const coefficient& alpha, const input& a, const input& b,
          const coefficient& beta, const window& c) {
  if (!shapes_agree(a.extents, b.extents, c.where.extents))
    throw_shapes(name, a.extents, b.extents, c.where.extents);
  if (a.extents[a.extents.rank - 1] == 0) return scale(c, beta);
  update(c, alpha, matmul(a, b), beta);
}

void gemm_each(shapes allowed, const coefficient& alpha, std::span<const window> as,
               std::span<const window> bs, const coefficient& beta, std::span<const window> cs) {
  const std::string_view name = allowed == shapes::equal ? "batched_gemm" : "grouped_gemm";
  if (as.size() != cs.size() || bs.size() != cs.size()) {
    throw shape_error(fmt::format("{}: there are {} As, {} Bs and {} Cs; give as many of each",
                                  name, as.size(), bs.size(), cs.size()));
  }
  std::vector<grouped_product> members;
  for (std::size_t i = 0; i < cs.size(); ++i) {
    const shape& a = as[i].where.extents;
    const shape& b = bs[i].where.extents;
    if (!shapes_agree(a, b, cs[i].where.extents))
      throw_shapes(fmt::format("{}, product {}", name, i), a, b, cs[i].where.extents);
    if (allowed == shapes::equal && (a != as[0].where.extents || b != bs[0].where.extents)) {
      throw shape_error(fmt::format(
          "{}: product {} is {} times {}, and product 0 is {} times {}; use grouped_gemm", name, i,
          to_string(a), to_string(b), to_string(as[0].where.extents),
          to_string(bs[0].where.extents)));
    }
    if (cs[i].where.extents.size() > 0) members.push_back({as[i], bs[i], cs[i]});
  }
  if (members.empty()) return;
  const std::array stacks{stacked(as), stacked(bs), stacked(cs)};
  if (stacks[0] && stacks[1] && stacks[2] && is_one_to_one(stacks[2]->where) &&
      stacks[0]->where.extents.size() > 0)
    return update(*stacks[2], alpha, matmul(*stacks[0], *stacks[1]), beta);
  multiply_group(name, alpha, std::move(members), beta);
}

}  // namespace gx::detail::blas
