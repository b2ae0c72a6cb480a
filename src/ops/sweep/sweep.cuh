// Many rounds of stencil statements for one pass over memory. A block keeps a tile of every field
// in registers, and its threads show each other only the borders of their patches. Points at the
// tile's edge lack neighbours, so wrong values creep inward with each stage. Tiles overlap by that
// much, and each stores only its middle.
//
// Config: index, `team` and `shape` (triples of threads, and of the points of each), min_blocks,
// exchange_bytes, tabled_rounds, scalar_count, and the tuples `fields` (of types), `operands` and
// `stages`, each with its count.
//
// A stage has `reads`, `writes` and `borders`, each with its count, and first_scalar and apply.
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

// `Points` has a bit for each point of a patch that other threads read.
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
struct sweep_kernel {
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
      int64 count, margin, useful;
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

  // Also gives the points that this thread stores.
  static GX_INLINE share find_share(const arguments& all, part& own) {
    share where{{}, all.extents};
    int inward[grid_rank], useful[grid_rank];
    uint32 tile = block_index();
    GX_UNROLL
    for (int axis = grid_rank - 1; axis >= 0; --axis) {
      const int extent = all.extents[axis];
      const int start = tile % uint32(all.tiles[axis].count) * int(all.tiles[axis].useful);
      tile /= uint32(all.tiles[axis].count);
      inward[axis] =
          team::coordinate(axis, thread_index()) * shape::along(axis) - int(all.tiles[axis].margin);
      useful[axis] = math::minimum(int(all.tiles[axis].useful), extent - start);
      where.first[axis] = (start + inward[axis]) % extent;
      if (where.first[axis] < 0) where.first[axis] += extent;
    }
    own = part::where(
        [&](int axis, int i) { return uint32(inward[axis] + i) < uint32(useful[axis]); });
    return where;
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

  template <class Stage, class Read, class Fields>
  static GX_INLINE auto neighbours(const Fields& fields, char* exchange) {
    const auto& field = get<Read::number>(fields);
    auto found = field;
    GX_UNROLL
    for (int point = 0; point < shape::size; ++point) {
      int threads_on = 0, theirs = 0;
      bool is_own = true;
      GX_UNROLL
      for (int axis = 0; axis < grid_rank; ++axis) {
        const int length = shape::along(axis);
        const int place = shape::coordinate(axis, point) + Read::shift::along(axis);
        const int within = (place % length + length) % length;
        is_own &= place == within;
        threads_on += (place - within) / length * team::pitch(axis);
        theirs += within * shape::pitch(axis);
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

  template <class Stage, class Fields>
  static GX_INLINE void show_borders(const Fields& fields, char* exchange) {
    for_each_index<Stage::border_count>([&](auto number) {
      using border = type_at<number.value, typename Stage::borders>;
      GX_UNROLL
      for (int point = 0; point < shape::size; ++point) {
        if ((border::points >> point & 1) != 0)
          exchanged<border>(exchange, point, thread_index()) = get<border::field>(fields)[point];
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

  static GX_INLINE void run(const arguments& all) {
    part own;
    const share where = find_share(all, own);
    array<part, Config::stage_count> inside;
    uint32 stages_in_tile = 0;
    GX_UNROLL
    for (int stage = 0; stage < Config::stage_count; ++stage) {
      inside[stage] = where.within(all.boxes[stage]);
      stages_in_tile |= uint32(synchronize_block_and_ask(!inside[stage].is_empty())) << stage;
    }
    let_next_kernel_start();
    wait_for_previous_kernel();
    auto fields = with_indices<Config::field_count>([&](auto... number) {
      return tuple_of(where.template load<type_at<number.value, typename Config::fields>>(
          all.fields[number.value].from, 0, where.within(all.fields[number.value].unread))...);
    });
    // The compiler drops those that are not held.
    const auto held = with_indices<Config::operand_count>(
        [&](auto... number) { return tuple_of(load_operand<number.value>(all, where, 0)...); });

    int half = 0;
    GX_NO_UNROLL
    for (int round = 0; round < int(all.rounds); ++round) {
      for_each_index<Config::stage_count>([&](auto number) {
        using stage = type_at<number.value, typename Config::stages>;
        if ((stages_in_tile >> number.value & 1) == 0) return;
        if constexpr (stage::border_count > 0) {
          half = Config::exchange_bytes - half;
          show_borders<stage>(fields, shared_memory() + half);
        }
        // Or the compiler would take the bits apart before the loop, into a register each.
        const part here{inside[number.value].bits | (round & opaque_zero())};
        if (here.is_empty()) return;
        const auto input = [&](auto which) {
          using read = type_at<which.value, typename stage::reads>;
          if constexpr (!is_same<typename read::shift, void>) {
            return neighbours<stage, read>(fields, shared_memory() + half);
          } else if constexpr (type_at<read::number, typename Config::operands>::is_held) {
            return get<read::number>(held);
          } else {
            return load_operand<read::number>(all, where, all.first_round + round);
          }
        };
        with_indices<stage::read_count>([&](auto... which) {
          update<stage>(fields, here, all.scalars[Config::tabled_rounds > 1 ? round : 0],
                        input(which)...);
        });
      });
    }
    // A block that has the whole grid writes what its other threads have loaded.
    synchronize_block();
    for_each_index<Config::field_count>([&](auto number) {
      where.store(all.fields[number.value].to, own, get<number.value>(fields));
    });
  }
};

}  // namespace gx::detail::device
