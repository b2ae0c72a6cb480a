// The little of a standard library that kernels need.
#pragma once

#include "ops/device/intrinsics.cuh"

namespace gx::detail::device {

inline constexpr int warp_size = 32;

template <int A, int B>
inline constexpr int smaller = A < B ? A : B;
template <int A, int B>
inline constexpr int larger = A < B ? B : A;

template <class Integer>
GX_INLINE Integer divide_up(Integer value, Integer divisor) {
  return (value + divisor - 1) / divisor;
}

// A block's place among those of its kernel. A kernel that takes one can share a launch.
struct block_place {
  uint32 index = block_index();
  uint32 count = block_count();
};

template <int Value>
struct constant {
  static constexpr int value = Value;
};

// Calls `function` with constant<0>, ..., constant<Count - 1> as its arguments.
template <int Count, int... Later, class Function>
GX_INLINE auto with_indices(Function function) {
  if constexpr (Count == 0) {
    return function(constant<Later>{}...);
  } else {
    return with_indices<Count - 1, Count - 1, Later...>(function);
  }
}

template <int Count, class Function>
GX_INLINE void for_each_index(Function function) {
  with_indices<Count>([&](auto... index) { (function(index), ...); });
}

template <class... Types>
struct tuple {};

template <class First, class... Rest>
struct tuple<First, Rest...> {
  First first;
  tuple<Rest...> rest;
};

GX_INLINE tuple<> tuple_of() { return {}; }

template <class First, class... Rest>
GX_INLINE tuple<First, Rest...> tuple_of(const First& first, const Rest&... rest) {
  return {first, tuple_of(rest...)};
}

template <int Index, class Tuple>
GX_INLINE auto& get(Tuple& items) {
  if constexpr (Index == 0) {
    return items.first;
  } else {
    return get<Index - 1>(items.rest);
  }
}

template <int Index, class Tuple>
struct tuple_element : tuple_element<Index - 1, decltype(Tuple::rest)> {};
template <class Tuple>
struct tuple_element<0, Tuple> {
  using type = decltype(Tuple::first);
};
template <int Index, class Tuple>
using type_at = typename tuple_element<Index, Tuple>::type;

// Lives in registers as long as every subscript is known when compiling.
template <class T, int Size>
struct array {
  T items[Size];

  GX_INLINE T& operator[](int index) { return items[index]; }
  GX_INLINE const T& operator[](int index) const { return items[index]; }
};

// items[index] for an index known only at run time, which would otherwise move them to memory.
template <class T, int Size>
GX_INLINE T select(const array<T, Size>& items, int index) {
  T chosen = items[0];
  GX_UNROLL
  for (int i = 1; i < Size; ++i) {
    if (i == index) chosen = items[i];
  }
  return chosen;
}

// What one aligned load or store moves.
template <int Bytes>
struct alignas(smaller<Bytes, 16>) chunk {
  uint32 words[Bytes / 4];
};
template <>
struct chunk<2> {
  uint16 half;
};
template <>
struct chunk<1> {
  uint8 byte;
};

// Whether the caches should keep what an access touches.
enum class reuse { likely, none };

// `Count` neighbours from an address aligned to their size, or zeros if not `valid`.
template <int Count, reuse Reuse = reuse::likely, class T>
GX_INLINE array<T, Count> load_pack(const T* from, bool valid = true) {
  chunk<Count * sizeof(T)> bits{};
  const auto* const source = reinterpret_cast<const decltype(bits)*>(from);
  if (valid) bits = Reuse == reuse::none ? load_once(source) : *source;
  return bit_cast<array<T, Count>>(bits);
}

// A pack in one access, even if the caller picks single elements from several equal packs.
template <int Count, class T>
GX_INLINE array<T, Count> load_whole_pack(const T* from) {
  auto bits = *reinterpret_cast<const chunk<Count * sizeof(T)>*>(from);
  if constexpr (Count > 1 && sizeof(bits) >= 4) keep_together(bits.words);
  return bit_cast<array<T, Count>>(bits);
}

template <reuse Reuse = reuse::likely, class T, int Count>
GX_INLINE void store_pack(T* to, const array<T, Count>& pack) {
  auto* const target = reinterpret_cast<chunk<sizeof(pack)>*>(to);
  if constexpr (Reuse == reuse::none) {
    store_once(target, bit_cast<chunk<sizeof(pack)>>(pack));
  } else {
    *target = bit_cast<chunk<sizeof(pack)>>(pack);
  }
}

// Tensor cores hold sums in float16 two to a word. Other sums are what they seem.
template <class T, int Size>
GX_INLINE auto unpack_sums(const array<T, Size>& sums) {
  if constexpr (is_same<T, uint32>) {
    const auto halves = bit_cast<array<float16, 2 * Size>>(sums);
    array<float, 2 * Size> values;
    GX_UNROLL
    for (int i = 0; i < 2 * Size; ++i) values[i] = halves[i];
    return values;
  } else {
    return sums;
  }
}

// The value that another lane of the warp holds. All lanes take part.
template <class T>
GX_INLINE T shuffle(const T& value, int lane) {
  // A union would go through local memory.
  struct alignas(larger<alignof(T), 4>) padded {
    T value;
  };
  auto words = bit_cast<array<uint32, sizeof(padded) / 4>>(padded{value});
  GX_UNROLL
  for (int i = 0; i < int(sizeof(padded) / 4); ++i) words[i] = shuffle_word(words[i], lane);
  return bit_cast<padded>(words).value;
}

}  // namespace gx::detail::device
