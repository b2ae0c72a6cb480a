// A batch of Fourier transforms of packed arrays, as every layer describes it.
#pragma once

#include <gx/core/shape.hpp>

#include <compare>

namespace gx::detail {

// None of them scales. The real ones keep the first n / 2 + 1 frequencies along the last axis.
// `to_real` is backward, overwrites its source, and needs that to be the spectrum of a real array.
enum class fourier_kind : std::uint8_t { forward, backward, from_real, to_real };

inline constexpr int max_fourier_rank = 3;  // cuFFT's

struct fourier_shape {
  fourier_kind kind{};
  bool is_double = false;
  int rank = 0;
  std::array<index_t, max_fourier_rank> lengths{};
  index_t batches = 0;
  // Whether the batches are the innermost axis of both arrays. Only on a GPU, and along one axis of
  // complex numbers.
  bool is_interleaved = false;

  bool is_real() const { return kind >= fourier_kind::from_real; }
  index_t last_length() const { return lengths[rank - 1]; }
  index_t last_frequencies() const { return is_real() ? last_length() / 2 + 1 : last_length(); }
  // Along the last axis.
  index_t lines() const {
    index_t count = batches;
    for (int axis = 0; axis + 1 < rank; ++axis) count *= lengths[axis];
    return count;
  }
  index_t source_length() const {
    return kind == fourier_kind::to_real ? last_frequencies() : last_length();
  }

  auto operator<=>(const fourier_shape&) const = default;
};

}  // namespace gx::detail
