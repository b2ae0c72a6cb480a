// The words for matrices of which only a triangle is stored.
#pragma once

#include <cstdint>

namespace gx {

/// Which triangle of a matrix, as it is passed, holds the data. It includes the diagonal.
enum class triangle_part : std::uint8_t { lower, upper };
inline constexpr triangle_part lower = triangle_part::lower;
inline constexpr triangle_part upper = triangle_part::upper;

/// A unit diagonal is all ones, whatever is stored there.
enum class diagonal_kind : std::uint8_t { non_unit, unit };
inline constexpr diagonal_kind non_unit_diagonal = diagonal_kind::non_unit;
inline constexpr diagonal_kind unit_diagonal = diagonal_kind::unit;

namespace detail {

constexpr triangle_part opposite(triangle_part part) { return part == lower ? upper : lower; }

enum class structure_kind : std::uint8_t { triangular, symmetric, hermitian };

struct structure {
  structure_kind kind{};
  triangle_part part{};
  diagonal_kind diagonal{};

  // That of the transposed source.
  constexpr structure transposed() const { return {kind, opposite(part), diagonal}; }
  bool operator==(const structure&) const = default;
};

}  // namespace detail
}  // namespace gx
