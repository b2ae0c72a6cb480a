// Arrays made of other arrays, or of copies of one.
#pragma once

#include <gx/indexing.hpp>

#include <tuple>

namespace gx {

/// Which axis of a grid the first vector runs along: the second for `xy`, and the first for `ij`.
enum class indexing : std::uint8_t { xy, ij };

namespace detail {
namespace vocabulary {

composed join(dtype type, const std::vector<blas_argument>& parts, index_t along,
              bool adds_an_axis);
composed tile(operand source, std::span<const index_t> counts);
composed repeat(operand source, index_t count, index_t along);
composed repeat(operand source, operand counts, index_t along);
composed kron(operand a, operand b);
composed cross(operand a, operand b, index_t along);

}  // namespace vocabulary

template <class Range>
concept expression_range = host_range<const Range> && expression<member_t<const Range>>;

// Expressions, and then perhaps an axis.
template <class... Arguments>
concept join_arguments = ((expression<Arguments> || std::same_as<Arguments, axis>)&&...);

template <bool AddsAnAxis, expression First, class... Rest>
auto join(const First& first, const Rest&... rest) {
  static_assert(((!expression<Rest> || rank_of<Rest> == First::rank) && ...),
                "the parts need equal ranks: use as_row, as_col or expand_dims");
  constexpr dtype type = [] {
    dtype common = element_dtype<First>();
    ((common = expression<Rest> ? promote(common, element_dtype<Rest>()) : common), ...);
    return common;
  }();
  std::vector<blas_argument> parts{blas_argument(first)};
  index_t along = 0;
  [[maybe_unused]] const auto add = [&]<class Argument>(const Argument& argument) {
    if constexpr (expression<Argument>) {
      parts.emplace_back(argument);
    } else {
      along = argument.index;
    }
  };
  (add(rest), ...);
  return vocabulary::join(type, parts, along, AddsAnAxis)
      .template as<type_of<type>, First::rank + int(AddsAnAxis)>();
}

template <bool AddsAnAxis, expression_range Range>
auto join(const Range& members, axis along = axis(0)) {
  using member = member_t<const Range>;
  std::vector<blas_argument> parts;
  for (const auto& each : members) parts.emplace_back(each);
  return vocabulary::join(element_dtype<member>(), parts, along.index, AddsAnAxis)
      .template as<value_t<member>, rank_of<member> + int(AddsAnAxis)>();
}

template <class A, class B>
using promoted_t = type_of<promote(element_dtype<A>(), element_dtype<B>())>;

// The distance of each element of the last two axes above the main diagonal.
template <expression E>
auto height(const E& source) {
  static_assert(E::rank >= 2, "tril and triu take a matrix, or a batch of them");
  return as_row(indices("tril", source.cols())) - as_col(indices("tril", source.rows()));
}

}  // namespace detail

/// Joins any number of expressions, or a host range of them, along an axis, which comes last.
template <expression A, expression B, expression C, detail::join_arguments... Rest>
auto concat(const A& a, const B& b, const C& c, const Rest&... rest) {
  return detail::join<false>(a, b, c, rest...);
}
template <detail::expression_range Range>
auto concat(const Range& parts, axis along = axis(0)) {
  return detail::join<false>(parts, along);
}

/// The same along a new axis.
template <class Parts, detail::join_arguments... Rest>
requires expression<Parts> || detail::expression_range<Parts>
auto stacked(const Parts& first, const Rest&... rest) { return detail::join<true>(first, rest...); }

// A `gx::stack` would make `stack<int>` ambiguous wherever std and gx are both used as namespaces.
// So this name for `stacked` is found only through its arguments.
namespace detail::isolated {
template <class Parts, join_arguments... Rest>
requires expression<Parts> || expression_range<Parts>
auto stack(const Parts& first, const Rest&... rest) { return stacked(first, rest...); }
}  // namespace detail::isolated

/// Every slice along an axis. Those of a tensor are views.
template <expression E>
auto unstack(E&& source, axis along = axis(0)) {
  const auto moved = moveaxis(source, along.index, 0);
  std::vector<decltype(moved(0))> slices;
  slices.reserve(std::size_t(moved.extent(0)));
  for (index_t i = 0; i < moved.extent(0); ++i) slices.push_back(moved(i));
  return slices;
}

/// So many copies of the whole along each of the last axes.
template <expression E, std::size_t Count>
auto tile(const E& source, const detail::any_extent (&counts)[Count]) {
  return detail::vocabulary::tile(detail::blas_argument(source), detail::values_of(counts))
      .template as<typename E::value_type, (E::rank > int(Count) ? E::rank : int(Count))>();
}
template <expression E>
auto tile(const E& source, index_t count) {
  const detail::any_extent counts[]{count};
  return tile(source, counts);
}

/// So many copies of each slice, side by side. A vector gives a count for each slice: it is summed
/// at once, which waits for the device. Without an axis, the elements are flattened first.
template <expression E, class Count>
requires std::integral<Count> || detail::of_integers<Count> expr<typename E::value_type, E::rank>
repeat(const E& source, const Count& count, axis along) {
  using namespace detail;
  static_assert(rank_of<Count> == int(expression<Count>), "repeat takes a number or a vector");
  using erased = std::conditional_t<expression<Count>, blas_argument, index_t>;
  return vocabulary::repeat(blas_argument(source), erased(count), along.index)
      .template as<value_t<E>, E::rank>();
}
template <expression E, class Count>
requires std::integral<Count> || detail::of_integers<Count>
auto repeat(const E& source, const Count& count) {
  return repeat(reshape(source, {source.size()}), count, axis(0));
}

/// The coordinates of a grid's points, as a tuple of broadcasts: `auto [X, Y] = meshgrid(x, y)`.
template <expression... Vectors>
auto meshgrid(indexing order, const Vectors&... vectors) {
  using namespace detail;
  static_assert(((Vectors::rank == 1) && ...), "meshgrid takes vectors");
  constexpr int rank = sizeof...(Vectors);
  const bool swaps = order == indexing::xy && rank > 1;
  std::array lengths{vectors.size()...};
  if (swaps) std::swap(lengths[0], lengths[rank > 1]);
  int next = 0;
  const auto spread = [&](const auto& vector) {
    const int along = swaps && next < 2 ? 1 - next : next;
    ++next;
    return broadcast_to(mapped<rank>(vector, along_axis_map(vector.size(), rank, along)), lengths);
  };
  return std::tuple<decltype(spread(vectors))...>{spread(vectors)...};
}
template <expression... Vectors>
auto meshgrid(const Vectors&... vectors) {
  return meshgrid(indexing::xy, vectors...);
}

/// The shape to which some shapes broadcast.
template <std::size_t... Ranks>
auto broadcast_shapes(const std::array<index_t, Ranks>&... shapes) {
  return (... || zeros<bool>(shapes)).shape();
}

/// A tuple of the operands, each broadcast to the shape of them all.
template <expression... Es>
auto broadcast_arrays(const Es&... sources) {
  const auto common = broadcast_shapes(sources.shape()...);
  return std::make_tuple(broadcast_to(sources, common)...);
}

/// The elements on and below, or on and above, a diagonal of the last two axes, and zeros.
template <expression E>
auto tril(const E& source, index_t offset = 0) {
  return where(detail::height(source) <= offset, source, false);
}
template <expression E>
auto triu(const E& source, index_t offset = 0) {
  return where(detail::height(source) >= offset, source, false);
}

/// The Kronecker product.
template <expression A, expression B>
auto kron(const A& a, const B& b) {
  using namespace detail;
  static_assert(A::rank + B::rank <= max_rank, "kron's two ranks may add up to 8");
  return vocabulary::kron(blas_argument(a), blas_argument(b))
      .template as<promoted_t<A, B>, highest_rank<A, B>()>();
}

/// Of vectors of length 3 along an axis, counted back from the last. The other axes broadcast.
template <expression A, expression B>
auto cross(const A& a, const B& b, axis along = axis(-1)) {
  using namespace detail;
  static_assert(!std::is_same_v<promoted_t<A, B>, bool>, "cross takes numbers: gx::cast them");
  return vocabulary::cross(blas_argument(a), blas_argument(b), along.index)
      .template as<promoted_t<A, B>, highest_rank<A, B>()>();
}

}  // namespace gx
