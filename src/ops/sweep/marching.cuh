// A sweep whose tile is one layer thick, and marches along the grid's outermost axis. Each layer
// passes through a pipeline of all the stages of several rounds, and each of those keeps a window
// of the few layers that it reads. So there is almost no margin along that axis, and the next layer
// loads while this one is used.
//
// Config: axis, and depth, the rounds in the pipeline. A launch may have fewer.
#pragma once

#include "ops/sweep/stages.cuh"

namespace gx::detail::device {

template <class Config>
struct marching_sweep : sweep_stages<Config> {
  using base = sweep_stages<Config>;
  static constexpr int axis = Config::axis, layer = Config::shape::size;
  static constexpr int stations = Config::depth * Config::stage_count;

  template <int Station>
  using stage_at = type_at<Station % Config::stage_count, typename Config::stages>;

  // By so many layers, what leaves a stage is behind what enters it.
  template <class Stage>
  static constexpr int delay = Stage::window::along(axis) - 1 - Stage::centre::along(axis);

  template <class Stage>
  static GX_INLINE auto empty_windows() {
    return with_indices<Config::field_count>([](auto... field) {
      return tuple_of(
          array<type_at<field.value, typename Config::fields>, Stage::window::size>{}...);
    });
  }

  // Takes a layer in, and gives the one that the stage updates in its place. The compiler drops the
  // layers that nothing reads.
  template <class Stage, class Windows, class Fields>
  static GX_INLINE void advance(Windows& windows, Fields& fields) {
    constexpr int size = Stage::window::size;
    for_each_index<Config::field_count>([&](auto number) {
      auto& window = get<number.value>(windows);
      auto& field = get<number.value>(fields);
      GX_UNROLL
      for (int point = 0; point < size; ++point)
        window[point] = point + layer < size ? window[point + layer] : field[point % layer];
      GX_UNROLL
      for (int point = 0; point < layer; ++point)
        field[point] = window[Stage::centre::along(axis) * layer + point];
    });
  }

  static GX_INLINE void run(const typename base::arguments& all) {
    auto tile = base::template find_place<triple<axis != 0, axis != 1, 1>>(all);
    const int extent = all.extents[axis];
    const int lag = with_indices<stations>(
        [](auto... station) { return (delay<stage_at<station.value>> + ...); });
    auto windows = with_indices<stations>(
        [](auto... station) { return tuple_of(empty_windows<stage_at<station.value>>()...); });
    let_next_kernel_start();
    wait_for_previous_kernel();
    auto next = base::load_fields(all, tile.where);

    int half = 0;
    GX_NO_UNROLL
    for (int step = -int(all.tiles[axis].margin) - lag; step < tile.useful[axis]; ++step) {
      auto fields = next;
      tile.where.unknown_zero = step & opaque_zero();
      auto where = tile.where;
      int& place = where.first[axis];
      tile.where.first[axis] = place + 1 == extent ? 0 : place + 1;
      // A step is shorter than the way to memory, and there are no registers for more layers.
      next = base::template load_fields<axis>(all, tile.where);
      for_each_index<stations>([&](auto station) {
        using stage = stage_at<station.value>;
        constexpr int number = station.value % Config::stage_count;
        constexpr int round = station.value / Config::stage_count;
        advance<stage>(get<station.value>(windows), fields);
        place -= delay<stage>;
        if (place < 0) place += extent;
        const grid_box& box = all.boxes[number];
        const bool is_on = round < int(all.rounds) &&
                           uint32(place - int(box.first[axis])) < uint32(box.extents[axis]);
        if (stage::is_rare && (!is_on || (tile.stages_in_tile >> number & 1) == 0)) return;
        base::template run_stage<number>(all, where, {is_on ? tile.inside[number].bits : 0}, round,
                                         fields, get<station.value>(windows), tuple<>{}, half);
      });
      if (step >= 0) base::store_fields(all, where, tile.own, fields);
    }
  }
};

}  // namespace gx::detail::device
