// Sums of products over any axes. They are formulas, made of matrix products and reductions.
#pragma once

#include <gx/detail/einsum_labels.hpp>
#include <gx/indexing.hpp>

namespace gx {
namespace detail {
namespace vocabulary {

composed einsum(std::string_view subscripts, std::span<const blas_argument> operands, int rank);
composed tensordot(operand a, operand b, std::span<const index_t> axes_of_a,
                   std::span<const index_t> axes_of_b);

}  // namespace vocabulary

// A string literal as a template's argument.
template <std::size_t Size>
struct subscript_literal {
  char text[Size]{};

  constexpr subscript_literal(const char (&given)[Size]) {
    for (std::size_t i = 0; i < Size; ++i) text[i] = given[i];
  }
};

template <class First, class... Rest>
constexpr dtype contracted_type() {
  dtype common = element_dtype<First>();
  ((common = promote(common, element_dtype<Rest>())), ...);
  return sizeof...(Rest) == 0 ? common : product_type(common);
}

}  // namespace detail

/// NumPy's einsum, with subscripts that are known only when it runs, and the rank of the result.
template <int Rank, expression First, expression... Rest>
auto einsum(std::string_view subscripts, const First& first, const Rest&... rest) {
  using namespace detail;
  static_assert(sizeof...(Rest) < max_einsum_operands, "einsum takes at most 32 operands");
  constexpr dtype type = contracted_type<First, Rest...>();
  const blas_argument operands[]{blas_argument(first), blas_argument(rest)...};
  return vocabulary::einsum(subscripts, operands, Rank).template as<type_of<type>, Rank>();
}

/// As in `einsum<"ik,kj->ij">(A, B)`.
template <detail::subscript_literal Subscripts, expression First, expression... Rest>
auto einsum(const First& first, const Rest&... rest) {
  constexpr int ranks[]{First::rank, Rest::rank...};
  constexpr detail::einsum_labels labels(Subscripts.text, ranks);
#define GX_CHECK(name, text) static_assert(labels.fault != detail::subscript_fault::name, text);
  GX_SUBSCRIPT_FAULTS(GX_CHECK)
#undef GX_CHECK
  return gx::einsum<labels.result.rank>(Subscripts.text, first, rest...);
}

/// Sums the products over pairs of axes. The result has the other axes of `a`, and then those of
/// `b`.
template <expression A, expression B, detail::names_axes Axes>
auto tensordot(const A& a, const B& b, const Axes& of_a, const Axes& of_b) {
  using namespace detail;
  constexpr int rank = A::rank + B::rank - 2 * axis_count<Axes>;
  static_assert(rank <= max_rank, "tensordot: the result may have at most 8 axes");
  return vocabulary::tensordot(blas_argument(a), blas_argument(b), indices_of(of_a),
                               indices_of(of_b))
      .template as<type_of<contracted_type<A, B>()>, rank>();
}

/// Over the last `Count` axes of `a` and the first of `b`.
template <int Count = 2, expression A, expression B>
auto tensordot(const A& a, const B& b) {
  return [&]<int... Axis>(std::integer_sequence<int, Axis...> /*each*/) {
    return gx::tensordot(a, b, axes<Count>((Axis - Count)...), axes<Count>(Axis...));
  }
  (std::make_integer_sequence<int, Count>());
}

}  // namespace gx
