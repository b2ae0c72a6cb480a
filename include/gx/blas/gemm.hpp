// General products: one, a batch, or a group of any shapes. Each is C = alpha A B + beta C. Where
// beta is 0, what C held does not matter, and where alpha is 0, neither do A and B.
#pragma once

#include <gx/detail/blas_arguments.hpp>

namespace gx {
namespace detail::blas {

void gemm(std::string_view name, const coefficient& alpha, const input& a, const input& b,
          const coefficient& beta, const window& c);

enum class shapes : std::uint8_t { equal, any };

void gemm_each(shapes allowed, const coefficient& alpha, std::span<const window> as,
               std::span<const window> bs, const coefficient& beta, std::span<const window> cs);

// The type of alpha and beta.
template <class A, class B, class C>
struct gemm_types {
  static constexpr dtype product = product_type(promote(element_dtype<A>(), element_dtype<B>()));
  static_assert(is_assignable(element_dtype<C>(), product),
                "C cannot hold this product: give it a real or complex type");
  using type = type_of<compute_type(promote(product, element_dtype<C>()))>;
};

template <class A, class B, class C>
void typed_gemm(std::string_view name, const auto& alpha, const A& a, const B& b, const auto& beta,
                C& c) {
  using T = typename gemm_types<A, B, C>::type;
  gemm(name, coefficient_of<T>(alpha), refer_to(to_node(a)), refer_to(to_node(b)),
       coefficient_of<T>(beta), access::window_of(c));
}

template <class Range>
using member_t = std::remove_reference_t<decltype(*std::begin(std::declval<Range&>()))>;

template <class Range>
concept matrices = in_memory<member_t<Range>> && rank_of<member_t<Range>>
== 2;

template <class Range>
std::vector<window> windows_of(Range& range) {
  std::vector<window> windows;
  for (auto&& member : range) windows.push_back(access::window_of(member));
  return windows;
}

template <class As, class Bs, class Cs>
void typed_gemm_each(shapes allowed, const auto& alpha, As& as, Bs& bs, const auto& beta, Cs& cs) {
  static_assert(std::is_same_v<value_t<member_t<As>>, value_t<member_t<Bs>>>,
                "the As and the Bs must have one element type");
  static_assert(writable<member_t<Cs>, 2>, "cannot write to const elements");
  using T = typename gemm_types<member_t<As>, member_t<Bs>, member_t<Cs>>::type;
  gemm_each(allowed, coefficient_of<T>(alpha), windows_of(as), windows_of(bs),
            coefficient_of<T>(beta), windows_of(cs));
}

}  // namespace detail::blas

namespace blas {

/// Write `A.t()` or `adjoint(A)` for a transposed operand.
void gemm(const detail::blas::scalar_argument auto& alpha, const detail::blas::of_rank<2> auto& a,
          const detail::blas::of_rank<2> auto& b, const detail::blas::scalar_argument auto& beta,
          detail::blas::writable<2> auto&& c) {
  detail::blas::typed_gemm("gemm", alpha, a, b, beta, c);
}

/// The first axis counts the products. Where that of `a` or `b` has extent 1, all share it.
void strided_gemm(const detail::blas::scalar_argument auto& alpha,
                  const detail::blas::of_rank<3> auto& a, const detail::blas::of_rank<3> auto& b,
                  const detail::blas::scalar_argument auto& beta,
                  detail::blas::writable<3> auto&& c) {
  detail::blas::typed_gemm("strided_gemm", alpha, a, b, beta, c);
}

/// Takes equally long ranges of matrices or views, each of one shape. The results must not overlap.
void batched_gemm(const detail::blas::scalar_argument auto& alpha, detail::blas::matrices auto&& as,
                  detail::blas::matrices auto&& bs, const detail::blas::scalar_argument auto& beta,
                  detail::blas::matrices auto&& cs) {
  detail::blas::typed_gemm_each(detail::blas::shapes::equal, alpha, as, bs, beta, cs);
}

/// The same with a shape for each product.
void grouped_gemm(const detail::blas::scalar_argument auto& alpha, detail::blas::matrices auto&& as,
                  detail::blas::matrices auto&& bs, const detail::blas::scalar_argument auto& beta,
                  detail::blas::matrices auto&& cs) {
  detail::blas::typed_gemm_each(detail::blas::shapes::any, alpha, as, bs, beta, cs);
}

}  // namespace blas
}  // namespace gx
