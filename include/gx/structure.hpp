// Symmetric, Hermitian and triangular matrices as expressions, and the triangular solve. Whatever
// the other triangle holds has no effect.
#pragma once

#include <gx/rearrange.hpp>

namespace gx {
namespace detail {

void check_square(std::string_view operation, const shape& extents);
void check_solve(const shape& matrix, const shape& right_side);

namespace isolated {

template <class T>
struct structure_tag : typed<T, 2> {
  structure form;

  value_id record(recording& out, const shape& /*extents*/, value_ids operands) const {
    return record_structure(out, form, *operands.begin());
  }
};

template <class T, int Rank>
struct solve_tag : typed<T, Rank> {
  structure form;

  value_id record(recording& out, const shape& /*extents*/, value_ids operands) const {
    return record_solve(out, form, dtype_of<T>, operands.begin()[0], operands.begin()[1]);
  }
};

// Transposing one of these transposes its source instead, so that the structure is not lost.
template <structure_kind Kind, class Source>
class structured : public node<structure_tag<value_t<Source>>, Source> {
  using base = node<structure_tag<value_t<Source>>, Source>;

 public:
  structured(structure form, const Source& source)
      : base({{}, form}, source.extents(), source), form_(form), source_(source) {}

  structure form() const { return form_; }
  const Source& source() const { return source_; }

  auto t() const { return over(source_.t(), form_.transposed()); }
  auto conjugate_transpose() const { return over(adjoint(source_), form_.transposed()); }

  template <expression E>
  static auto over(const E& source, structure form) {
    static_assert(rank_of<E> == 2, "symmetric, hermitian and triangular take a matrix");
    return structured<Kind, std::remove_cvref_t<decltype(to_node(source))>>(form, to_node(source));
  }

 private:
  structure form_;
  Source source_;
};

}  // namespace isolated

template <structure_kind Kind, expression E>
auto with_structure(const E& source, triangle_part part,
                    diagonal_kind diagonal = non_unit_diagonal) {
  using node_type = std::remove_cvref_t<decltype(to_node(source))>;
  return structured<Kind, node_type>::over(source, {Kind, part, diagonal});
}

}  // namespace detail

/// The given triangle, and its mirror image.
template <expression E>
auto symmetric(const E& source, triangle_part part) {
  detail::check_square("symmetric", detail::access::shape_of(source));
  return detail::with_structure<detail::structure_kind::symmetric>(source, part);
}

/// The same with the mirror image conjugated, and the real part of the diagonal.
template <expression E>
auto hermitian(const E& source, triangle_part part) {
  detail::check_square("hermitian", detail::access::shape_of(source));
  return detail::with_structure<detail::structure_kind::hermitian>(source, part);
}

/// The given triangle, and zeros. The matrix need not be square.
template <expression E>
auto triangular(const E& source, triangle_part part, diagonal_kind diagonal = non_unit_diagonal) {
  return detail::with_structure<detail::structure_kind::triangular>(source, part, diagonal);
}

/// The X with `matrix * X == right_side`, by substitution. A zero on the diagonal gives infinities
/// or NaN, as in the BLAS.
template <class Source, expression B>
auto solve(const detail::structured<detail::structure_kind::triangular, Source>& matrix,
           const B& right_side) {
  static_assert(B::rank == 1 || B::rank == 2, "solve takes a vector or a matrix on the right");
  using T = detail::type_of<floating_type(
      promote(detail::element_dtype<Source>(), detail::element_dtype<B>()))>;
  const detail::shape extents = detail::access::shape_of(right_side);
  detail::check_solve(matrix.extents(), extents);
  return detail::make_node(detail::solve_tag<T, B::rank>{{}, matrix.form()}, extents,
                           matrix.source(), right_side);
}

}  // namespace gx
