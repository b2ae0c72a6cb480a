// To and from DLPack, without a copy. This header is not part of <gx/gx.hpp>, and needs DLPack 0.6
// or later. From 1.0 on, it also takes DLManagedTensorVersioned.
#pragma once

#include <gx/core/error.hpp>
#include <gx/detail/foreign.hpp>
#include <gx/tensor.hpp>

#include <dlpack/dlpack.h>

namespace gx {
namespace detail {

// Later versions have more codes than the header may know.
inline DLDataType dlpack_type(dtype type) {
  constexpr int boolean = 6, e4m3_finite = 10, e5m2 = 12;
  const int code = type == dtype::boolean    ? boolean
                   : is_unsigned(type)       ? int(kDLUInt)
                   : type == dtype::bfloat16 ? int(kDLBfloat)
                   : type == dtype::fp8_e4m3 ? e4m3_finite
                   : type == dtype::fp8_e5m2 ? e5m2
                   : is_complex(type)        ? int(kDLComplex)
                   : is_floating(type)       ? int(kDLFloat)
                                             : int(kDLInt);
  return {std::uint8_t(code), std::uint8_t(8 * size_of(type)), 1};
}

inline std::string to_string(DLDataType type) {
  return "code " + std::to_string(type.code) + ", " + std::to_string(type.bits) + " bits and " +
         std::to_string(type.lanes) + " lanes";
}

inline context context_for(DLDevice device) {
  if (device.device_type == kDLCPU || device.device_type == kDLCUDAHost) return context::host();
  if (device.device_type != kDLCUDA && device.device_type != kDLCUDAManaged) {
    throw argument_error("from_dlpack: the tensor is on a device of type " +
                         std::to_string(device.device_type) +
                         ", which is neither the host nor CUDA's");
  }
  const context current = current_context();
  return current.ordinal() == device.device_id ? current : context::gpu(device.device_id);
}

inline layout layout_of(const DLTensor& source, dtype type, int rank) {
  if (source.ndim != rank) {
    throw shape_error("from_dlpack: the tensor's rank is " + std::to_string(source.ndim) +
                      ", and the view's is " + std::to_string(rank));
  }
  if (to_string(source.dtype) != to_string(dlpack_type(type))) {
    throw argument_error("from_dlpack: the elements have " + to_string(source.dtype) + ", and " +
                         std::string(name_of(type)) + " has " + to_string(dlpack_type(type)));
  }
  layout where = packed_layout(make_shape("from_dlpack", {source.shape, std::size_t(rank)}));
  for (int axis = 0; source.strides != nullptr && axis < rank; ++axis)
    where.strides[std::size_t(axis)] = source.strides[axis];
  return where;
}

template <class Managed>
concept versioned_dlpack = requires(Managed tensor) {
  tensor.version.major;
};

inline constexpr std::uint64_t dlpack_read_only = 1;

}  // namespace detail

/// The elements stay alive until the receiver calls the deleter. This waits for gx's work on them,
/// so the receiver may use any stream.
template <class Managed = DLManagedTensor, detail::in_memory E>
Managed* to_dlpack(E&& source) {
  struct holder {
    detail::window elements;
    Managed exported{};  // NOLINT(bugprone-invalid-enum-default-initialization): set below
  };
  auto held = std::make_unique<holder>(holder{detail::access::window_of(source)});
  detail::window& elements = held->elements;
  detail::wait_for(elements);
  const int ordinal = context_of(source).ordinal();
  Managed& exported = held->exported;
  exported.dl_tensor = {detail::checked_data(elements),
                        {ordinal < 0 ? kDLCPU : kDLCUDA, ordinal < 0 ? 0 : ordinal},
                        elements.where.extents.rank,
                        detail::dlpack_type(elements.type),
                        elements.where.extents.extents.data(),
                        elements.where.strides.data(),
                        0};
  if constexpr (detail::versioned_dlpack<Managed>) {
    exported.version = {1,
                        detail::is_small_float<detail::value_t<E>> && sizeof(*source.data()) == 1};
    if (std::is_const_v<std::remove_pointer_t<decltype(source.data())>>)
      exported.flags = detail::dlpack_read_only;
  }
  exported.deleter = [](Managed* self) { delete static_cast<holder*>(self->manager_ctx); };
  exported.manager_ctx = held.release();
  return &exported;
}

/// Takes over the tensor, unless it throws, and calls its deleter after the last view has gone. The
/// sender's work on it must be finished, or on the current context's stream.
template <class T, int Rank, class Managed>
view<T, Rank> from_dlpack(Managed* source) {
  if (source == nullptr) throw argument_error("from_dlpack: the pointer is null");
  if constexpr (detail::versioned_dlpack<Managed>) {
    if (source->version.major != 1) {
      throw argument_error("from_dlpack: the tensor is of DLPack " +
                           std::to_string(source->version.major) + ", and gx knows 1");
    }
    if (!std::is_const_v<T> && (source->flags & detail::dlpack_read_only) != 0)
      throw argument_error("from_dlpack: the tensor is read-only; take it as const T");
  }
  const DLTensor& given = source->dl_tensor;
  constexpr detail::dtype type = detail::dtype_of<std::remove_const_t<T>>;
  const context_scope scope(detail::context_for(given.device));
  const std::shared_ptr<Managed*> owner(new Managed*, [](Managed** taken) {
    if (*taken != nullptr && (*taken)->deleter != nullptr) (*taken)->deleter(*taken);
    delete taken;
  });
  *owner = nullptr;
  detail::window elements =
      detail::adopt_memory(static_cast<std::byte*>(given.data) + given.byte_offset, type,
                           detail::layout_of(given, type, Rank), owner);
  *owner = source;
  return detail::access::make<view<T, Rank>>(std::move(elements));
}

}  // namespace gx
