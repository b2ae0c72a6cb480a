// Moves the successive tiles of one operand of a product from global to shared memory.
#pragma once

#include "ops/device/fused.cuh"

namespace gx::detail::device {

// How an operand lies in global memory, and how it is fetched. Its axes are `outer`, the product's
// rows or columns, and `depth`, which is summed over. The `inner` one has the smaller stride.
template <bool DepthIsInner, bool HasUnitStride, int Width, bool Asynchronous>
struct operand_format {
  static constexpr bool depth_is_inner = DepthIsInner;
  static constexpr bool has_unit_stride = HasUnitStride;
  static constexpr int width = Width;  // elements in one access
  static constexpr bool asynchronous = Asynchronous;
};

// Threads sit side by side along the inner axis: `along` counts that way, and `line` the other.
//
// Tile is the main loop's arrangement in shared memory. It has element, format, extent, depth,
// size, transposes, min_lanes, and at(tile, outer, depth, constant outer, constant depth).
template <class T, class Tile, class Index, int Threads>
class operand_loader {
  using format = typename Tile::format;
  using element = typename Tile::element;
  static constexpr int width = format::width;
  static constexpr int lines = format::depth_is_inner ? Tile::extent : Tile::depth;
  static constexpr int length = format::depth_is_inner ? Tile::depth : Tile::extent;
  static constexpr int lanes = smaller<larger<Tile::min_lanes, Threads / lines>, length / width>;
  static constexpr int line_step = Threads / lanes;
  static constexpr int per_line = length / (lanes * width);
  static constexpr int count = lines / line_step * per_line;
  static_assert(count * Threads * width == lines * length, "the threads must cover the tile");

 public:
  // `origin` is the tile's first outer index.
  GX_INLINE operand_loader(const T* matrix, Index outer_stride, Index depth_stride, Index origin,
                           Index extent, Index depth)
      : line_stride_(format::depth_is_inner ? outer_stride : depth_stride),
        along_stride_(format::has_unit_stride  ? 1
                      : format::depth_is_inner ? depth_stride
                                               : outer_stride),
        line_(thread_index() / lanes),
        along_(thread_index() % lanes * width) {
    const Index line = line_ + (format::depth_is_inner ? origin : 0);
    const Index along = along_ + (format::depth_is_inner ? 0 : origin);
    next_ = matrix + int64(line) * line_stride_ + int64(along) * along_stride_;
    lines_left_ = (format::depth_is_inner ? extent : depth) - line;
    along_left_ = (format::depth_is_inner ? depth : extent) - along;
  }

  // Starts share `part`, out of `parts`, of this thread's reads. What lies past an edge is zero.
  GX_INLINE void start(element* tile, int part, int parts) {
    GX_UNROLL
    for (int i = 0; i < count; ++i) {
      // Reads into registers all start at once, because finish() has to wait for them.
      if (part != (format::asynchronous ? i * parts / count : 0)) continue;
      const T* const from =
          next_ + int64(lines_to(i)) * line_stride_ + int64(along_to(i)) * along_stride_;
      const bool valid = lines_to(i) < lines_left_ && along_to(i) < along_left_;
      if constexpr (format::asynchronous) {
        start_copy<width * sizeof(T)>(target(tile, i, 0), from, valid);
      } else if constexpr (width > 1) {
        held_[i] = load_pack<width>(from, valid);
      } else {
        held_[i][0] = valid ? *from : T{};
      }
    }
  }

  // Stores what start() left in registers, and moves on to the next tile.
  GX_INLINE void finish(element* tile) {
    if constexpr (!format::asynchronous) {
      GX_UNROLL
      for (int i = 0; i < count; ++i) {
        const array<element, width> converted = narrow<element>(held_[i]);
        if constexpr (Tile::transposes) {
          GX_UNROLL
          for (int j = 0; j < width; ++j) *target(tile, i, j) = converted[j];
        } else {
          store_pack(target(tile, i, 0), converted);
        }
      }
    }
    next_ += int64(Tile::depth) * (format::depth_is_inner ? along_stride_ : line_stride_);
    (format::depth_is_inner ? along_left_ : lines_left_) -= Tile::depth;
  }

 private:
  static GX_INLINE int lines_to(int access) { return access / per_line * line_step; }
  static GX_INLINE int along_to(int access) { return access % per_line * lanes * width; }

  GX_INLINE element* target(element* tile, int access, int within) const {
    const int along = along_to(access) + within;
    return format::depth_is_inner ? Tile::at(tile, line_, along_, lines_to(access), along)
                                  : Tile::at(tile, along_, line_, along, lines_to(access));
  }

  Index line_stride_, along_stride_;
  int line_, along_;  // of this thread's first access, within a tile
  const T* next_;
  Index lines_left_, along_left_;
  array<array<T, width>, count> held_;
};

}  // namespace gx::detail::device
