// Fourier transforms of any length, with NumPy's meanings. They are formulas.
#pragma once

#include <gx/indexing.hpp>

namespace gx {
namespace fft {

/// The direction that divides by the number of points, or `ortho` for its square root in both.
enum class scaling : std::uint8_t { backward, ortho, forward };

}  // namespace fft

namespace detail {

enum class fourier_data : std::uint8_t { complex, real_source, real_result };

struct fourier_request {
  std::string_view name;
  fourier_data data{};
  bool is_inverse = false;
  int usual_rank = 0;  // how many of the last axes it takes unless told, or 0 for all
  std::vector<index_t> lengths;
  std::optional<std::vector<index_t>> axes;
  std::optional<index_t> last_length;
  fft::scaling scaled{};

  void take(std::integral auto length) { last_length = static_cast<index_t>(length); }
  template <std::size_t Count>
  void take(const std::array<index_t, Count>& all) {
    lengths.assign(all.begin(), all.end());
  }
  void take(const names_axes auto& named) {
    axes.emplace(indices_of(named).begin(), indices_of(named).end());
  }
  void take(fft::scaling chosen) { scaled = chosen; }
};

template <class Option>
concept fourier_option = requires(fourier_request request, Option option) {
  request.take(option);
};

namespace vocabulary {

composed fourier(operand source, const fourier_request& request);
composed frequencies(dtype type, index_t count, double spacing, bool is_half);

}  // namespace vocabulary

template <fourier_data Data, expression E>
auto fourier(const fourier_request& defaults, const E& source, const auto&... options) {
  static_assert(E::rank > 0,
                "a Fourier transform needs an axis: write expand_dims(e, gx::axis(0))");
  static_assert(Data != fourier_data::real_source || !is_std_complex<value_t<E>>,
                "this transform takes real numbers: use fft or fftn, or take real(e)");
  const fourier_request request = [&] {
    fourier_request changed = defaults;
    (changed.take(options), ...);
    return changed;
  }();
  using real = type_of<real_type(compute_type(floating_type(element_dtype<E>())))>;
  using result = std::conditional_t<Data == fourier_data::real_result, real, std::complex<real>>;
  return vocabulary::fourier(blas_argument(source), request).template as<result, E::rank>();
}

template <expression E>
expr<value_t<E>, E::rank> rolled_by_half(std::string_view name, const E& source, index_t sign,
                                         const auto&... named) {
  const axis_set axes = request_for(name, access::shape_of(source), named...).axes;
  expr<value_t<E>, E::rank> rolled = source;
  if constexpr (E::rank > 0) {
    for (int number = 0; number < E::rank; ++number) {
      if (contains(axes, number))
        rolled = roll(rolled, sign * (source.extent(number) / 2), axis(number));
    }
  }
  return rolled;
}

}  // namespace detail

namespace fft {

/// After the source may come a length for the last axis that is transformed, or a list in braces
/// for all of them, to which the source is cut or padded with zeros. Then may come `gx::axis(i)` or
/// `gx::axes(i, j)`, and a scaling.
#define GX_DEFINE(name, data, is_inverse, usual_rank)                                            \
  template <expression E>                                                                        \
  auto name(const E& source, const detail::fourier_option auto&... options) {                    \
    constexpr auto chosen = detail::fourier_data::data;                                          \
    return detail::fourier<chosen>({#name, chosen, is_inverse, usual_rank}, source, options...); \
  }                                                                                              \
  template <expression E, std::size_t Count>                                                     \
  auto name(const E& source, const detail::any_extent(&lengths)[Count],                          \
            const detail::fourier_option auto&... options) {                                     \
    return gx::fft::name(source, detail::values_of(lengths), options...);                        \
  }
GX_DEFINE(fft, complex, false, 1)
GX_DEFINE(ifft, complex, true, 1)
GX_DEFINE(fft2, complex, false, 2)
GX_DEFINE(ifft2, complex, true, 2)
GX_DEFINE(fftn, complex, false, 0)
GX_DEFINE(ifftn, complex, true, 0)
/// Of real numbers. Along the last axis that is named, only the first n / 2 + 1 frequencies.
GX_DEFINE(rfft, real_source, false, 1)
GX_DEFINE(rfft2, real_source, false, 2)
GX_DEFINE(rfftn, real_source, false, 0)
GX_DEFINE(ihfft, real_source, true, 1)
/// Their inverses. Unless a length is given, m frequencies give 2 (m - 1) points.
GX_DEFINE(irfft, real_result, true, 1)
GX_DEFINE(irfft2, real_result, true, 2)
GX_DEFINE(irfftn, real_result, true, 0)
GX_DEFINE(hfft, real_result, false, 1)
#undef GX_DEFINE

/// The frequency of each element of `fft`'s result, in cycles for each unit of `spacing`.
template <std::floating_point T = double>
expr<T, 1> fftfreq(index_t count, double spacing = 1) {
  return detail::vocabulary::frequencies(detail::dtype_of<T>, count, spacing, false)
      .template as<T, 1>();
}

/// The same for `rfft`.
template <std::floating_point T = double>
expr<T, 1> rfftfreq(index_t count, double spacing = 1) {
  return detail::vocabulary::frequencies(detail::dtype_of<T>, count, spacing, true)
      .template as<T, 1>();
}

/// Moves the frequency 0 to the middle, along some axes or all of them.
template <expression E>
auto fftshift(const E& source, const detail::names_axes auto&... named) {
  return detail::rolled_by_half("fftshift", source, 1, named...);
}

template <expression E>
auto ifftshift(const E& source, const detail::names_axes auto&... named) {
  return detail::rolled_by_half("ifftshift", source, -1, named...);
}

}  // namespace fft
}  // namespace gx
