// Moves the successive tiles of one operand of a product from global to shared memory.
#pragma once

#include "ops/contraction/depth_range.cuh"

namespace gx::detail::device {

// How an operand lies in global memory, and how it is fetched. Its axes are `outer`, the product's
// rows or columns, and `depth`, which is summed over. The `inner` one has the smaller stride.
//
// A generated format has
//   element          its type in global memory
//   formula          a functor over (line, along) that computes it instead, or void
//   depth_is_inner, has_unit_stride, is_conjugated
//   width            elements in one access. A line is whole accesses, or is padded to them.
//   asynchronous     whether it bypasses the registers

template <class Format, class T>
GX_INLINE T as_factor(T value) {
  if constexpr (Format::is_conjugated) value = math::conj(value);
  return value;
}

// Threads sit side by side along the inner axis: `along` counts that way, and `line` the other.
//
// Tile is the main loop's arrangement in shared memory. It has element, format, extent, depth,
// size, transposes, min_lanes, and at(tile, outer, depth, constant outer, constant depth).
template <class Tile, int Threads>
struct tile_share {
  using format = typename Tile::format;
  using element = typename Tile::element;
  static constexpr int width = format::width;
  static constexpr int lines = format::depth_is_inner ? Tile::extent : Tile::depth;
  static constexpr int length = format::depth_is_inner ? Tile::depth : Tile::extent;
  static constexpr int lanes = smaller<larger<Tile::min_lanes, Threads / lines>, length / width>;
  static constexpr int line_step = Threads / lanes;
  static constexpr int per_line = length / (lanes * width);
  static constexpr int count = lines / line_step * per_line;  // of a thread's accesses
  static_assert(count * Threads * width == lines * length, "the threads must cover the tile");

  // Of this thread's first access, within a tile.
  int line, along;

  // `thread` is below Threads. It is signed and not masked here, because the compiler would then
  // merge offsets into addresses with ORs, which cost an instruction for each access.
  GX_INLINE explicit tile_share(int thread) : line(thread / lanes), along(thread % lanes * width) {}

  static GX_INLINE int lines_to(int access) { return access / per_line * line_step; }
  static GX_INLINE int along_to(int access) { return access % per_line * lanes * width; }

  GX_INLINE element* target(element* tile, int access, int within = 0) const {
    const int ahead = along_to(access) + within;
    return format::depth_is_inner ? Tile::at(tile, line, along, lines_to(access), ahead)
                                  : Tile::at(tile, along, line, ahead, lines_to(access));
  }

  template <class T>
  GX_INLINE void store(element* tile, int access, const array<T, width>& values) const {
    const array<element, width> converted = narrow<element>(values);
    if constexpr (Tile::transposes) {
      GX_UNROLL
      for (int i = 0; i < width; ++i) *target(tile, access, i) = converted[i];
    } else {
      store_pack(target(tile, access), converted);
    }
  }
};

// Loads an operand from memory.
template <class Tile, class Index, int Threads>
class operand_loader {
  using share = tile_share<Tile, Threads>;
  using format = typename Tile::format;
  using T = typename format::element;
  using element = typename Tile::element;
  static constexpr int width = share::width;
  static constexpr int count = share::count;

 public:
  // `origin` is the tile's first outer index, and `extent` that of the axis. `thread` counts within
  // the Threads that share the tile.
  template <class Fused>
  GX_INLINE operand_loader(const operand_argument<Fused::rank>& source, const position<Fused>& tile,
                           Index origin, Index extent, const depth_range<Index>& depth,
                           int thread = thread_index())
      : operand_loader(static_cast<const T*>(source.origin) + tile.batch_offset(source) +
                           depth.first * source.strides[Fused::rank - 1],
                       source.strides[Fused::rank - 2], source.strides[Fused::rank - 1], origin,
                       extent, depth.length(), thread) {}

  GX_INLINE operand_loader(const T* matrix, Index outer_stride, Index depth_stride, Index origin,
                           Index extent, Index depth, int thread = thread_index())
      : line_stride_(format::depth_is_inner ? outer_stride : depth_stride),
        along_stride_(format::has_unit_stride  ? 1
                      : format::depth_is_inner ? depth_stride
                                               : outer_stride),
        own_(thread) {
    const Index line = own_.line + (format::depth_is_inner ? origin : 0);
    const Index along = own_.along + (format::depth_is_inner ? 0 : origin);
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
      const T* const from = next_ + int64(share::lines_to(i)) * line_stride_ +
                            int64(share::along_to(i)) * along_stride_;
      const bool valid = share::lines_to(i) < lines_left_ && share::along_to(i) < along_left_;
      if constexpr (format::asynchronous) {
        start_copy<width * sizeof(T)>(own_.target(tile, i), from, valid);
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
      for (int i = 0; i < count; ++i) own_.store(tile, i, held_[i]);
    }
    next_ += int64(Tile::depth) * (format::depth_is_inner ? along_stride_ : line_stride_);
    (format::depth_is_inner ? along_left_ : lines_left_) -= Tile::depth;
  }

 private:
  Index line_stride_, along_stride_;
  share own_;
  const T* next_;
  Index lines_left_, along_left_;
  array<array<T, width>, count> held_;
};

// Computes an operand instead: its inputs wait in registers, and its values go to shared memory.
template <class Tile, int Threads>
class formula_loader {
  using share = tile_share<Tile, Threads>;
  using formula = typename Tile::format::formula;
  using element = typename Tile::element;
  using own_patch = patch<formula, share::count / share::per_line, share::per_line, share::width>;
  using pack = chunk<share::width * sizeof(element)>;
  static constexpr bool depth_is_inner = Tile::format::depth_is_inner;

  // Registers hold only one tile, and a thin product is done with it long before the next arrives.
  // So the cache is asked for a later one.
  static constexpr int prefetched_depth = 2 * Tile::depth;

  static GX_INLINE auto fetch(const fused_arguments<formula>& arguments, const own_patch& where) {
    return with_indices<formula::input_count>(
        [&](auto... input) { return tuple_of(load<input.value>(arguments, where)...); });
  }

 public:
  GX_INLINE formula_loader(const fused_arguments<formula>& arguments,
                           typename formula::index origin, typename formula::index first_k)
      : arguments_(arguments),
        own_(thread_index()),
        where_{{}, share::line_step, share::lanes * share::width} {
    where_.first.row = own_.line + (depth_is_inner ? origin : first_k);
    where_.first.column = own_.along + (depth_is_inner ? first_k : origin);
  }

  GX_INLINE void start(element* /*tile*/, int part, int /*parts*/) {
    if (part > 0) return;
    held_ = fetch(arguments_, where_);
    own_patch later = where_;
    (depth_is_inner ? later.first.column : later.first.row) += prefetched_depth;
    prefetch(arguments_, later);
  }

  GX_INLINE void finish(element* tile) {
    const auto evaluated = with_indices<formula::input_count>([&](auto... input) {
      return evaluate<own_patch::size>(arguments_, get<input.value>(held_)...);
    });
    GX_UNROLL
    for (int access = 0; access < share::count; ++access) {
      // A formula of zeros need not be zero, and what lies past an edge must be.
      const bool is_inside = where_.first.row + share::lines_to(access) < arguments_.rows() &&
                             where_.first.column + share::along_to(access) < arguments_.columns();
      const auto values = bit_cast<array<pack, share::count>>(get<0>(evaluated))[access];
      own_.store(tile, access, bit_cast<array<element, share::width>>(is_inside ? values : pack{}));
    }
    (depth_is_inner ? where_.first.column : where_.first.row) += Tile::depth;
  }

 private:
  const fused_arguments<formula>& arguments_;
  share own_;
  own_patch where_;
  decltype(fetch(arguments_, where_)) held_;
};

// What a kernel is given for an operand. In memory, its strides are: batch axes, outer, depth.
template <class Formula, int Rank>
struct operand_source : fused_arguments<Formula> {};
template <int Rank>
struct operand_source<void, Rank> : operand_argument<Rank> {};

}  // namespace gx::detail::device
