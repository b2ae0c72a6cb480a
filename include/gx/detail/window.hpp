// The untyped heart of tensors and views, and what the compiled library does with it.
#pragma once

#include <gx/core/dtype.hpp>
#include <gx/core/index_map.hpp>

#include <cstddef>
#include <iosfwd>
#include <memory>

namespace gx {

class context;

namespace detail {

class storage;

// Strided elements of a storage, which the window keeps alive. Only an empty one has no owner.
struct window {
  std::shared_ptr<storage> owner;
  std::byte* base = nullptr;
  dtype type = dtype::float32;
  layout where;

  void* data() const { return base == nullptr ? nullptr : base + where.offset * size_of(type); }
  std::size_t size_in_bytes() const { return std::size_t(where.extents.size()) * size_of(type); }
  window mapped(const index_map& map) const { return {owner, base, type, apply(map, where)}; }
};

// Whether each rank has only a part of the storage, whose addresses are then no memory.
inline bool is_split(const window& elements) {
  return reinterpret_cast<std::intptr_t>(elements.base) < 0;
}
[[noreturn]] void refuse_split_data(const window& elements);

// While it lasts, data() throws argument_error: a capture cannot replay what is done with
// addresses.
class without_addresses {
 public:
  static inline thread_local int count = 0;
  [[noreturn]] static void refuse();

  without_addresses() { ++count; }
  ~without_addresses() { --count; }
  without_addresses(const without_addresses&) = delete;
  without_addresses& operator=(const without_addresses&) = delete;
};

inline void* checked_data(const window& elements) {
  if (without_addresses::count > 0) without_addresses::refuse();
  if (is_split(elements)) refuse_split_data(elements);
  return elements.data();
}

enum class spread_kind : std::uint8_t { by_size, whole, split };

// How a new tensor is to lie among the ranks of a distributed context.
struct spread {
  spread_kind kind = spread_kind::by_size;
  index_t axis = 0;
};

// Uninitialised, on the current context's device.
window allocate(dtype type, const shape& extents, storage_order order, spread wanted = {});
// Uninitialised, row-major and whole, on the device of `model`.
window allocate_beside(const window& model, dtype type, const shape& extents);
// Row-major and on the host, at once even inside a capture.
window host_zeros(dtype type, const shape& extents);
window wrap_memory(const void* pointer, dtype type, const layout& where);
// If the address lies in a tensor, that tensor's memory from there on, as a vector.
std::optional<window> rest_of_tensor(const void* address, dtype type);
layout matrix_layout(const shape& extents, storage_order order, index_t leading_dimension);

// Deep copies that keep a column-major layout: on the same device, and on the given one.
window clone(const window& source);
window transfer(const window& source, const context& destination);

// `host` holds `count` elements of the window's type in row-major order.
void copy_from_host(const window& destination, const void* host, std::size_t count);
void copy_to_host(const window& source, void* host, std::size_t count);
void print(std::ostream& stream, const window& source);

context context_of(const window& elements);

// Errs only toward true.
bool may_overlap(const window& a, const window& b);

// A tensor is about to give up this storage, which a capture in progress could not replay.
void note_rebinding(const window& elements) noexcept;

// Whether a captured step, a prepared plan or a live formula will use the storage again.
bool is_held(const window& elements) noexcept;
// Keeps a held tensor's storage by copying into it. Returns whether that was needed and possible.
bool copy_if_held(const window& tensor, const window& source) noexcept;
// Whatever holds the old storage throws when it is next used.
void replace_storage(window& tensor, const window& replacement) noexcept;
// `tensor = std::move(source)`, by one of those two.
void move_assign(window& tensor, window& source) noexcept;

// Changes each time that gx writes anywhere in the window's storage.
std::uint64_t version_of(const window& source);

}  // namespace detail
}  // namespace gx
