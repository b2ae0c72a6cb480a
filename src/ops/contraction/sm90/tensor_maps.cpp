#include "ops/contraction/sm90/tensor_maps.hpp"

#include <algorithm>
#include <numeric>

#include "ops/codegen/functor.hpp"

namespace gx::detail::ops {

matrix_stack::matrix_stack(const fusion::access& elements, const shape& extents, int inner_axis,
                           int pieces, index_t piece_stride)
    : elements_(elements),
      extents_(extents),
      inner_axis_(inner_axis),
      plane_stride_(pieces > 1 ? piece_stride : 0),
      planes_(pieces) {
  for (int axis = 0; axis < extents.rank - 2; ++axis)
    plane_stride_ = std::gcd(plane_stride_, elements.strides[axis]);
  for (int axis = 0; axis < extents.rank - 2 && plane_stride_ != 0; ++axis)
    planes_ += (extents[axis] - 1) * (elements.strides[axis] / plane_stride_);
}

bool matrix_stack::is_addressable(const fusion::buffer_table& memory) const {
  constexpr index_t max_stride = index_t{1} << 36;
  constexpr index_t max_planes = index_t{1} << 30;
  const auto is_valid = [](index_t stride) { return stride >= 0 && stride < max_stride; };
  const bool lines_are_apart =
      extents_[line_axis()] == 1 || elements_.strides[line_axis()] >= extents_[inner_axis_];
  return is_packable(memory, elements_, inner_axis_, 16) && lines_are_apart &&
         std::all_of(elements_.strides.begin(), elements_.strides.end(), is_valid) &&
         planes_ <= max_planes;
}

void matrix_stack::add_map(argument_block& arguments, jit::tensor_box box, use how,
                           bool rounds_to_tf32) const {
  const int size = size_of(elements_.type);
  // A single line or plane has no stride of its own, but the driver wants a valid one.
  const index_t pitch = extents_[line_axis()] > 1 ? elements_.strides[line_axis()] * size
                                                  : round_up(extents_[inner_axis_] * size, 16);
  arguments.add_tensor_map(elements_,
                           {size,
                            {extents_[inner_axis_], extents_[line_axis()], planes_},
                            {pitch, planes_ > 1 ? plane_stride_ * size : pitch},
                            box,
                            rounds_to_tf32},
                           how);
}

void matrix_stack::add_plane_steps(argument_block& arguments) const {
  if (extents_.rank == 2) arguments.add(0);
  for (int axis = 0; axis < extents_.rank - 2; ++axis)
    arguments.add(plane_stride_ == 0 ? 0 : elements_.strides[axis] / plane_stride_);
}

}  // namespace gx::detail::ops
