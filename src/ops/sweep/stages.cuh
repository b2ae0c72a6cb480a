// Many rounds of stencil statements for one pass over memory. A block keeps a tile of every field
// in registers, and its threads show each other only the borders of their patches. Points at the
// tile's edge lack neighbours, so wrong values creep inward with each stage. Tiles overlap by that
// much, and each stores only its middle. This is what the two kernels of that kind share.
//
// Config: index, `team` and `shape` (triples of threads, and of the points of each), min_blocks,
// exchange_bytes, tabled_rounds, scalar_count, and the tuples `fields` (of types), `operands` and
// `stages`, each with its count.
//
// A stage has `reads`, `writes` and `borders`, each with its count, and first_scalar and apply. It
// sees the points of a `window`, in which the patch that it updates starts at `centre`. Unless it
// `is_rare`, a branch around it would cost more than it saves.
#pragma once

#include "ops/sweep/grid_patch.cuh"

namespace gx::detail::device {

// A stage reads an operand if `Shift` is void, and otherwise a field. `Border` numbers that one's
// among the stage's own, if any neighbour belongs to another thread.
template <int Number, class Shift = void, int Border = -1>
struct stage_read {
  static constexpr int number = Number, border = Border;
  using shift = Shift;
};

// `Points` has a bit for each point of a window that other threads read.
template <int Field, uint64 Points, int FirstByte>
struct field_border {
  static constexpr int field = Field, first_byte = FirstByte;
  static constexpr uint64 points = Points;
};

// One that is held is loaded once, and the others by each stage that reads them.
template <class T, class Moving, finds What, bool IsHeld>
struct sweep_operand {
  using type = T;
  using moving = Moving;
  static constexpr finds what = What;
  static constexpr bool is_held = IsHeld;
};

template <class Config>
struct sweep_stages {
  using team = typename Config::team;
  using shape = typename Config::shape;
  using share = grid_patch<shape, typename Config::index>;
  using part = typename share::part;
  static constexpr int threads = team::size;
  static constexpr int min_blocks = Config::min_blocks;
  // Stages take the two halves in turn, so that each needs only one barrier.
  static constexpr int shared_bytes = 2 * Config::exchange_bytes;

  struct arguments {
    int64 extents[grid_rank];
    struct {
      int64 count, margin, useful, first;
    } tiles[grid_rank];
    int64 first_round, rounds;
    struct {
      grid_array from;
      grid_box unread;
      grid_array to;
    } fields[Config::field_count];
    struct {
      grid_array where;
      int64 round_stride;
    } operands[larger<Config::operand_count, 1>];
    grid_box boxes[Config::stage_count];
    scalar_argument scalars[Config::tabled_rounds][larger<Config::scalar_count, 1>];
  };

  struct place {
    share where;
    part own;               // the points that this thread stores
    int useful[grid_rank];  // the extents of what the block stores
    array<part, Config::stage_count> inside;
    uint32 stages_in_tile;
  };

  // The stages' boxes are taken to be endless along the axes that are not `Bounded`.
  template <class Bounded>
  static GX_INLINE place find_place(const arguments& all) {
    place found{{{}, all.extents}};
    share& where = found.where;
    auto& useful = found.useful;
    int inward[grid_rank];
    uint32 tile = block_index();
    GX_UNROLL
    for (int axis = grid_rank - 1; axis >= 0; --axis) {
      const int extent = all.extents[axis];
      const auto& along = all.tiles[axis];
      const int number = tile % uint32(along.count);
      const int start = int(along.first) + number * int(along.useful);
      const int from = number == 0 ? 0 : start;
      tile /= uint32(along.count);
      inward[axis] = start - from - int(along.margin) +
                     team::coordinate(axis, thread_index()) * shape::along(axis);
      useful[axis] = (number + 1 == int(along.count) ? extent : start + int(along.useful)) - from;
      where.first[axis] = (from + inward[axis]) % extent;
      if (where.first[axis] < 0) where.first[axis] += extent;
    }
    found.own = part::where([&](int axis, int i) {
      return Bounded::along(axis) == 0 || uint32(inward[axis] + i) < uint32(useful[axis]);
    });
    GX_UNROLL
    for (int stage = 0; stage < Config::stage_count; ++stage) {
      found.inside[stage] = where.template within<Bounded>(all.boxes[stage]);
      found.stages_in_tile |= uint32(synchronize_block_and_ask(!found.inside[stage].is_empty()))
                              << stage;
    }
    return found;
  }

  template <int Axis = -1>
  static GX_INLINE auto load_fields(const arguments& all, const share& where) {
    return with_indices<Config::field_count>([&](auto... number) {
      return tuple_of(where.template load<type_at<number.value, typename Config::fields>,
                                          triple<1, 1, 1>, Axis>(
          all.fields[number.value].from, 0, where.within(all.fields[number.value].unread))...);
    });
  }

  template <class Fields>
  static GX_INLINE void store_fields(const arguments& all, const share& where, part own,
                                     const Fields& fields) {
    for_each_index<Config::field_count>([&](auto number) {
      where.store(all.fields[number.value].to, own, get<number.value>(fields));
    });
  }

  template <int Number>
  static GX_INLINE auto load_operand(const arguments& all, const share& where, int64 round) {
    using own = type_at<Number, typename Config::operands>;
    const auto& [source, round_stride] = all.operands[Number];
    if constexpr (own::what == finds::element) {
      return where.template load<typename own::type, typename own::moving>(source,
                                                                           round * round_stride);
    } else {
      array<int64, shape::size> counts;
      GX_UNROLL
      for (int point = 0; point < shape::size; ++point) {
        counts[point] = reinterpret_cast<int64>(source.elements.origin) +
                        where.template offset<typename own::moving>(source, point);
      }
      return counts;
    }
  }

  // Each point of a border has a row of shared memory, with an element for each thread.
  template <class Border>
  static GX_INLINE auto& exchanged(char* exchange, int point, int thread) {
    using T = type_at<Border::field, typename Config::fields>;
    const uint64 earlier = Border::points & ((uint64(1) << point) - 1);
    const int row = count_bits(uint32(earlier)) + count_bits(uint32(earlier >> 32));
    return (reinterpret_cast<T*>(exchange + Border::first_byte) +
            uint32(thread) % threads)[row * threads];
  }

  template <class Stage, class Read, class Windows>
  static GX_INLINE auto neighbours(const Windows& windows, char* exchange) {
    using window = typename Stage::window;
    const auto& field = get<Read::number>(windows);
    array<type_at<Read::number, typename Config::fields>, shape::size> found;
    GX_UNROLL
    for (int point = 0; point < shape::size; ++point) {
      int threads_on = 0, theirs = 0;
      bool is_own = true;
      GX_UNROLL
      for (int axis = 0; axis < grid_rank; ++axis) {
        const int length = window::along(axis);
        const int shifted =
            Stage::centre::along(axis) + shape::coordinate(axis, point) + Read::shift::along(axis);
        const int within = (shifted % length + length) % length;
        is_own &= shifted == within;
        threads_on += (shifted - within) / length * team::pitch(axis);
        theirs += within * window::pitch(axis);
      }
      found[point] = field[theirs];
      if constexpr (Read::border >= 0) {
        using border = type_at<Read::border, typename Stage::borders>;
        if (!is_own)
          found[point] = exchanged<border>(exchange, theirs, thread_index() + threads_on);
      }
    }
    return found;
  }

  template <class Stage, class Windows>
  static GX_INLINE void show_borders(const Windows& windows, char* exchange) {
    for_each_index<Stage::border_count>([&](auto number) {
      using border = type_at<number.value, typename Stage::borders>;
      GX_UNROLL
      for (int point = 0; point < Stage::window::size; ++point) {
        if ((border::points >> point & 1) != 0)
          exchanged<border>(exchange, point, thread_index()) = get<border::field>(windows)[point];
      }
    });
    synchronize_block();
  }

  // The inputs are copies, so no point sees another's new value.
  template <class Stage, class Fields, class... Inputs>
  static GX_INLINE void update(Fields& fields, part inside, const scalar_argument* scalars,
                               const Inputs&... inputs) {
    GX_UNROLL
    for (int point = 0; point < shape::size; ++point) {
      const auto results = Stage::apply(scalars + Stage::first_scalar, inputs[point]...);
      for_each_index<Stage::write_count>([&](auto output) {
        constexpr int field = type_at<output.value, typename Stage::writes>::value;
        const auto result =
            math::cast<type_at<field, typename Config::fields>>(get<output.value>(results));
        if (inside.has(point)) get<field>(fields)[point] = result;
      });
    }
  }

  // All threads of the block call this, or none does.
  template <int Number, class Fields, class Windows, class Held>
  static GX_INLINE void run_stage(const arguments& all, const share& where, part inside, int round,
                                  Fields& fields, const Windows& windows, const Held& held,
                                  int& half) {
    using stage = type_at<Number, typename Config::stages>;
    if constexpr (stage::border_count > 0) {
      half = Config::exchange_bytes - half;
      show_borders<stage>(windows, shared_memory() + half);
    }
    if (stage::is_rare && inside.is_empty()) return;
    const auto input = [&](auto which) {
      using read = type_at<which.value, typename stage::reads>;
      if constexpr (!is_same<typename read::shift, void>) {
        return neighbours<stage, read>(windows, shared_memory() + half);
      } else if constexpr (type_at<read::number, typename Config::operands>::is_held) {
        return get<read::number>(held);
      } else {
        return load_operand<read::number>(all, where, all.first_round + round);
      }
    };
    with_indices<stage::read_count>([&](auto... which) {
      update<stage>(fields, inside, all.scalars[Config::tabled_rounds > 1 ? round : 0],
                    input(which)...);
    });
  }
};

}  // namespace gx::detail::device
