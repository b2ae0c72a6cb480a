// Products of sparse and diagonal matrices, such as `S.t() * diag(v) * S`, kept as their factors.
#pragma once

#include <gx/sources.hpp>
#include <gx/sparse/products.hpp>

namespace gx {
namespace detail {

template <class T, class Operand>
inline constexpr bool is_diagonal<node<diagonal_tag<T>, Operand>> = true;
template <operation Code, dtype Operand, class T, class A>
inline constexpr bool is_diagonal<node<elementwise_tag<Code, Operand, T, 2>, A>> =
    Code == operation::negate&& is_diagonal<A>;
template <operation Code, dtype Operand, class T, class A, class B>
inline constexpr bool is_diagonal<node<elementwise_tag<Code, Operand, T, 2>, A, B>> =
    Code == operation::add || Code == operation::subtract ? is_diagonal<A>&& is_diagonal<B>
    : B::rank == 0 ? (Code == operation::mul || Code == operation::divide) && is_diagonal<A>
                   : Code == operation::mul&& A::rank == 0 && is_diagonal<B>;

template <class E>
concept diagonal_matrix = vector_or_matrix<E> && is_diagonal<std::remove_cvref_t<E>>;

template <class E>
concept chain_of_factors = vector_or_matrix<E> && sparse_scaling<E>;

template <class E>
concept diagonal_or_chain = diagonal_matrix<E> || chain_of_factors<E>;

// A sparse matrix, or if it has a diagonal, a diagonal one.
template <class T>
struct chain_factor {
  std::optional<expr<T, 1>> diagonal;
  sparse_matrix matrix;
};

namespace isolated {

// As any expression, this is the dense product. Where it can, it works on the factors instead.
template <class T>
class sparse_chain : public node<shared_tag<T, 2>>, public scaling_marker {
 public:
  template <class A, class B>
  sparse_chain(const expr<T, 2>& dense, const A& left, const B& right)
      : node<shared_tag<T, 2>>(to_node(dense)) {
    append(left);
    append(right);
  }

  matrix<T> to_dense() const { return *this; }
  index_t nnz() const { return evaluated().values.where.extents[0]; }

  sparse_chain t() const {
    sparse_chain result(node<shared_tag<T, 2>>::t(), {factors_.rbegin(), factors_.rend()});
    for (chain_factor<T>& factor : result.factors_) factor.matrix = factor.matrix.transposed();
    return result;
  }

  sparse_matrix evaluated() const {
    auto first = factors_.begin();
    while (first->diagonal) ++first;
    sparse_matrix whole = first->matrix;
    for (auto next = factors_.begin(); next != factors_.end(); ++next) {
      if (next->diagonal) {
        whole = whole.scaled(dtype_of<T>, blas_argument(*next->diagonal), int(next > first));
      } else if (next > first) {
        whole =
            sparse_matrix::product({"csr_matrix", dtype_of<T>, dtype::int64}, whole, next->matrix);
      }
    }
    return whole;
  }

  template <class E>
  auto times(const E& right) const {
    product_shape(this->extents(), access::shape_of(right));
    using result = type_of<promote(dtype_of<T>, element_dtype<E>())>;
    expr<result, E::rank> product = cast<result>(right);
    for (auto factor = factors_.rbegin(); factor != factors_.rend(); ++factor) {
      if (!factor->diagonal) {
        product = sparse_product<result>(factor->matrix, product);
      } else if constexpr (E::rank == 1) {
        product = mul(*factor->diagonal, product);
      } else {
        product = mul(as_col(*factor->diagonal), product);
      }
    }
    return product;
  }

 private:
  template <class>
  friend class sparse_chain;

  sparse_chain(const expr<T, 2>& dense, std::vector<chain_factor<T>> factors)
      : node<shared_tag<T, 2>>(to_node(dense)), factors_(std::move(factors)) {}

  template <class Operand>
  void append(const Operand& operand) {
    if constexpr (sparse_operand<Operand>) {
      factors_.push_back({{}, access::parts_of(operand)});
    } else if constexpr (sparse_scaling<Operand>) {
      for (const auto& factor : operand.factors_) {
        factors_.push_back({{}, factor.matrix});
        if (factor.diagonal) factors_.back().diagonal = cast<T>(*factor.diagonal);
      }
    } else {
      factors_.push_back({cast<T>(operand.diagonal()), {}});
    }
  }

  std::vector<chain_factor<T>> factors_;
};

}  // namespace isolated

template <class A, class B>
auto joined_chain(const A& a, const B& b) {
  const auto dense = matmul(a, b);
  return sparse_chain<value_t<decltype(dense)>>(dense, a, b);
}

// `function` multiplies or divides by a number.
template <class T>
auto scaled_chain(const sparse_chain<T>& source, auto function) {
  const auto dense = function(source);
  return sparse_chain<value_t<decltype(dense)>>(dense, diag(function(ones<T>(source.rows()))),
                                                source);
}

// The others are batches, or have a warning to give.
template <class A, class B>
concept chain_operands = (sparse_scaling<A> || sparse_scaling<B>)&&(highest_rank<A, B>() == 2) &&
                         !widens_by_scalar<A, B>;

}  // namespace detail

template <class T, detail::diagonal_or_chain E>
auto operator*(const E& left, const sparse_view<T>& right) {
  return detail::joined_chain(left, right);
}

template <class T, detail::diagonal_or_chain E>
auto operator*(const sparse_view<T>& left, const E& right) {
  return detail::joined_chain(left, right);
}

template <class A, class B>
requires detail::operands<A, B> && detail::chain_operands<A, B>
auto operator*(A&& a, B&& b) {
  if constexpr (detail::rank_of<A> == 0) {
    return detail::scaled_chain(b, [&](const auto& source) { return mul(a, source); });
  } else if constexpr (detail::rank_of<B> == 0) {
    return b * a;
  } else if constexpr (detail::diagonal_or_chain<A> && detail::diagonal_or_chain<B>) {
    return detail::joined_chain(a, b);
  } else if constexpr (detail::sparse_scaling<A>) {
    return a.times(b);
  } else if constexpr (detail::rank_of<A> == 1) {
    detail::product_shape(detail::access::shape_of(a), b.extents());
    return b.t().times(a);
  } else {
    detail::product_shape(detail::access::shape_of(a), b.extents());
    return transpose(b.t().times(transpose(a)));
  }
}

template <class A, class B>
requires detail::operands<A, B> && detail::chain_operands<A, B> && detail::number<B>
auto operator/(A&& a, B&& b) {
  return detail::scaled_chain(a, [&](const auto& source) {
    return detail::elementwise<detail::operation::divide>(source, b);
  });
}

template <expression A>
requires detail::sparse_scaling<A>
auto operator-(A&& a) { return -1 * a; }

}  // namespace gx
