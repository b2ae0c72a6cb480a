// What the wgmma kernel is given, and how its blocks walk through the tiles of that.
#pragma once

#include "ops/device/depth_range.cuh"
#include "ops/device/gemm_group.cuh"
#include "ops/device/hopper/intrinsics.cuh"
#include "ops/device/reducing.cuh"
#include "ops/device/tile_schedule.cuh"

namespace gx::detail::device::hopper {

// The maps of the epilogue's input boxes follow.
enum : int { left_map, right_map, output_map, first_input_map };

template <class Config, class Fused>
struct product_arguments {
  static constexpr int map_count = first_input_map + Config::input_boxes;

  tensor_map maps[map_count];
  // How many planes of a map lie between neighbours along each batch axis.
  int64 plane_steps[map_count][larger<Fused::rank - 2, 1>];
  fused_arguments<Fused> fused;
  depth_argument depth;
  int64 band;  // its height in clusters
  partial_states<Fused> partials;
  // The floats that the maps' pieces come from, with the strides: batch axes, outer, depth.
  operand_argument<Fused::rank> unsplit[2];

  GX_INLINE int plane(int map, const position<Fused>& tile) const {
    int number = 0;
    GX_UNROLL
    for (int axis = 0; axis < Fused::rank - 2; ++axis)
      number += int(tile.batch[axis]) * int(plane_steps[map][axis]);
    return number;
  }
};

// Tiles are dealt to whole clusters. A block whose own tile lies outside the result still runs it,
// because its peers need its share of the loads.
template <class Config, class Fused>
class cluster_walk {
 public:
  static constexpr int cluster_size = Config::cluster_rows * Config::cluster_columns;

  static GX_INLINE uint32 rank_down() { return block_index() % Config::cluster_rows; }
  static GX_INLINE uint32 rank_across() {
    return block_index() % cluster_size / Config::cluster_rows;
  }

 protected:
  using schedule = tile_schedule<Fused, Config::tile_rows * Config::cluster_rows,
                                 Config::tile_columns * Config::cluster_columns>;

  static GX_INLINE position<Fused> own_part(position<Fused> first) {
    first.row += rank_down() * Config::tile_rows;
    first.column += rank_across() * Config::tile_columns;
    return first;
  }
  GX_INLINE void step() { tile_ += block_count() / cluster_size; }

  uint32 tile_ = block_index() / cluster_size;
};

template <class Config, class Fused, bool IsGroup = Config::is_group>
class tile_walk : public cluster_walk<Config, Fused> {
 public:
  using arguments = product_arguments<Config, Fused>;

  GX_INLINE explicit tile_walk(const arguments& all) : all_(all), order_(all.fused, all.band) {
    skip_masked();
  }

  GX_INLINE bool has_tile() const {
    return this->tile_ < order_.tiles_per_batch() * uint32(all_.fused.batches());
  }
  GX_INLINE void advance() {
    this->step();
    skip_masked();
  }
  GX_INLINE const arguments& product() const { return all_; }
  GX_INLINE position<Fused> origin() const { return this->own_part(order_.origin(this->tile_)); }

 private:
  GX_INLINE void skip_masked() {
    while (Fused::has_mask && has_tile() &&
           is_masked_out(all_.fused, order_.origin(this->tile_),
                         Config::tile_rows * Config::cluster_rows,
                         Config::tile_columns * Config::cluster_columns))
      this->step();
  }

  const arguments& all_;
  typename cluster_walk<Config, Fused>::schedule order_;
};

template <class Config, class Fused>
class tile_walk<Config, Fused, true> : public cluster_walk<Config, Fused> {
 public:
  using arguments = group_arguments<product_arguments<Config, Fused>>;

  GX_INLINE explicit tile_walk(const arguments& group)
      : group_(group), member_(group.member_of(this->tile_)) {}

  GX_INLINE bool has_tile() const { return this->tile_ < group_.first_tile(group_.count); }
  GX_INLINE void advance() {
    this->step();
    member_ = group_.member_of(this->tile_, member_);
  }
  GX_INLINE const auto& product() const { return group_.members[member_]; }
  GX_INLINE position<Fused> origin() const {
    const typename cluster_walk<Config, Fused>::schedule order(product().fused, product().band);
    return this->own_part(order.origin(this->tile_ - group_.first_tile(member_)));
  }

 private:
  const arguments& group_;
  uint32 member_;
};

}  // namespace gx::detail::device::hopper
