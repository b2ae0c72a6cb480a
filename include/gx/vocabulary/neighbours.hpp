// Differences, borders and convolutions.
#pragma once

#include <gx/vocabulary/assembly.hpp>

namespace gx {

/// What lies beyond 1 2 3: zeros or another constant, 3 3, 2 1, 3 2, or 1 2.
enum class pad_mode : std::uint8_t { constant, edge, reflect, symmetric, wrap };

/// Where the kernel goes: wherever it overlaps the source, centred on each of the source's
/// elements, or only where it lies wholly inside.
enum class convolve_mode : std::uint8_t { full, same, valid };

namespace detail {
namespace isolated {

// One width, one pair of them, or a pair for each axis.
struct pad_widths {
  struct pair {
    index_t before, after;

    pair(any_extent first, any_extent second) : before(first.value), after(second.value) {}
  };

  pad_widths(std::integral auto width) : pad_widths(width, width) {}
  pad_widths(std::integral auto before, std::integral auto after) : pairs(1, pair(before, after)) {}
  pad_widths(std::initializer_list<pair> each) : pairs(each) {}

  std::vector<pair> pairs;
};

}  // namespace isolated

namespace vocabulary {

composed diff(operand source, index_t order, index_t along);
composed pad(operand source, const pad_widths& widths, pad_mode mode, operand fill);
composed convolve(operand source, operand kernel, convolve_mode mode);

}  // namespace vocabulary
}  // namespace detail

/// Each element less the one before it, `order` times over. For bool, whether they differ.
template <expression E>
expr<typename E::value_type, E::rank> diff(const E& source, index_t order, axis along = axis(-1)) {
  return detail::vocabulary::diff(detail::blas_argument(source), order, along.index)
      .template as<typename E::value_type, E::rank>();
}
template <expression E>
auto diff(const E& source, axis along = axis(-1)) {
  return diff(source, 1, along);
}

/// Adds a border: `pad(A, 1)`, `pad(A, {1, 2})` or `pad(A, {{0, 0}, {1, 2}})`.
template <expression E, detail::host_scalar Fill = bool>
expr<typename E::value_type, E::rank> pad(const E& source, const detail::pad_widths& widths,
                                          pad_mode mode = pad_mode::constant, Fill fill = {}) {
  using namespace detail;
  check_conversion<value_t<E>, Fill>();
  return vocabulary::pad(blas_argument(source), widths, mode,
                         blas_argument(scalar_node<value_t<E>>(fill)))
      .template as<value_t<E>, E::rank>();
}

/// As scipy.signal.convolve by its direct method, with zeros beyond the source.
template <expression E, expression Kernel>
expr<detail::promoted_t<E, Kernel>, E::rank> convolve(const E& source, const Kernel& kernel,
                                                      convolve_mode mode = convolve_mode::full) {
  using namespace detail;
  static_assert(E::rank == Kernel::rank, "convolve needs equal ranks: use expand_dims");
  return vocabulary::convolve(blas_argument(source), blas_argument(kernel), mode)
      .template as<promoted_t<E, Kernel>, E::rank>();
}

}  // namespace gx
