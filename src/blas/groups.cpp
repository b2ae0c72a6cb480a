// Products of lists of matrices.
#include <gx/blas/level3.hpp>
#include <gx/core/error.hpp>
#include <gx/detail/product_group.hpp>

#include <fmt/format.h>

#include "blas/routine.hpp"

namespace gx::blas {
namespace {

using namespace detail::blas;
using detail::layout, detail::shape, detail::window;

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

detail::group_coefficient for_a_group(const routine& call, const coefficient& given) {
  const scale factor = call.scale_of(given);
  if (factor.on_host) return {*factor.on_host, factor.is_zero};
  const bool is_ready = !given.on_device->formula && given.on_device->elements.type == call.type();
  return {{.type = call.type()},
          false,
          is_ready ? given.on_device->elements : evaluate(factor.value, call.type())};
}

// The kernel of a group can apply alpha only to a finished product, so here it just applies beta.
void multiply_in_turn(std::string_view name, const routine& call, const scale& alpha,
                      const std::vector<detail::grouped_product>& members,
                      const coefficient& beta) {
  std::vector<window> products;
  products.reserve(members.size());
  for (const auto& [a, b, c] : members)
    products.push_back(evaluate(alpha.times_result(times_from_left(a), b), call.type()));
  multiply_group(name, for_a_group(call, 0), members, for_a_group(call, beta));
  for (std::size_t i = 0; i < members.size(); ++i)
    call.assign(members[i].result, term(products[i]) + members[i].result);
}

enum class shapes { equal, any };

void multiply_each(std::string_view name, shapes allowed, const coefficient& alpha,
                   std::span<const window> as, std::span<const window> bs, const coefficient& beta,
                   std::span<const window> cs) {
  if (as.size() != cs.size() || bs.size() != cs.size()) {
    throw shape_error(fmt::format("{}: there are {} As, {} Bs and {} Cs; give as many of each",
                                  name, as.size(), bs.size(), cs.size()));
  }
  if (cs.empty()) return;
  if (as[0].type != bs[0].type) {
    throw argument_error(fmt::format("{}: the As are {} and the Bs {}; give them one type", name,
                                     name_of(as[0].type), name_of(bs[0].type)));
  }
  const routine call(name, {as[0].type, cs[0].type});
  call.check_fits(cs[0].type, call.type());
  std::vector<detail::grouped_product> members;
  for (std::size_t i = 0; i < cs.size(); ++i) {
    const shape& a = as[i].where.extents;
    const shape& b = bs[i].where.extents;
    const shape& c = cs[i].where.extents;
    const auto refuse = [&](std::string_view rule) {
      routine(fmt::format("{}, product {}", name, i), {call.type()})
          .require(false, {{"A", a}, {"B", b}, {"C", c}}, rule);
    };
    if (a[1] != b[0] || c != shape{2, {a[0], b[1]}}) refuse("they must be m x k, k x n and m x n");
    if (allowed == shapes::equal && (a != as[0].where.extents || b != bs[0].where.extents))
      refuse("that differs from product 0, so use grouped_gemm");
    if (c.size() > 0) members.push_back({as[i], bs[i], cs[i]});
  }
  if (members.empty()) return;
  const std::array stacks{stacked(as), stacked(bs), stacked(cs)};
  if (stacks[0] && stacks[1] && stacks[2] && is_one_to_one(stacks[2]->where)) {
    const auto operand = [](const window& stack) { return input<3>(detail::blas_argument(stack)); };
    return strided_gemm(alpha, operand(*stacks[0]), operand(*stacks[1]), beta,
                        output<3>(*stacks[2]));
  }
  if (const scale factor = call.scale_of(alpha); factor.is_extreme_for(bs[0].type))
    return multiply_in_turn(name, call, factor, members, beta);
  multiply_group(name, for_a_group(call, alpha), std::move(members), for_a_group(call, beta));
}

}  // namespace

void batched_gemm(const coefficient& alpha, const matrix_list<false>& as,
                  const matrix_list<false>& bs, const coefficient& beta,
                  const matrix_list<true>& cs) {
  multiply_each("batched_gemm", shapes::equal, alpha, as.values, bs.values, beta, cs.values);
}

void grouped_gemm(const coefficient& alpha, const matrix_list<false>& as,
                  const matrix_list<false>& bs, const coefficient& beta,
                  const matrix_list<true>& cs) {
  multiply_each("grouped_gemm", shapes::any, alpha, as.values, bs.values, beta, cs.values);
}

}  // namespace gx::blas
