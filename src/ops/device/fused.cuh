// The one interface between skeletons and generated code. A thread owns a patch of the step's
// indices: it loads the inputs there, evaluates the functor, and stores the results.
//
// The generated `Fused` has
//   index                        int, or int64 if any offset needs it
//   rank                         batch axes, then rows, then columns
//   inputs, outputs              tuples of operand<...>
//   input_count, output_count, scalar_count, reduction_count (see reducing.cuh)
//   has_mask                     whether a last operand, a counter, forbids stores where negative
//   skewed_by                    the operand whose address says where packs start, or -1
//   is_light                     whether its code is small enough to repeat for a whole tile
//   apply(scalars, inputs..., [product]), which returns a tuple with a value for each output
#pragma once

#include <gx/core/scalar_functions.hpp>

#include "ops/device/patch.cuh"

namespace gx::detail::device {

template <class Operand, reuse Reuse, class Fused, class Patch>
GX_INLINE auto load_as(const fused_arguments<Fused>& arguments, int number, const Patch& where) {
  using input = Operand;
  using T = typename input::type;
  constexpr int per_row = Patch::runs * Patch::width;
  const locator<input, Fused, Patch> at(arguments, number, where);
  array<T, Patch::size> values;
  GX_UNROLL
  for (int element = 0; element < Patch::size; ++element) {
    if constexpr (input::what != finds::element) {
      values[element] = input::what == finds::offset || at.in_step(element) ? at.count(element) : 0;
    } else if (input::along_rows == stride::zero && element >= per_row) {
      values[element] = values[element % per_row];
    } else if (input::along_columns == stride::zero && element % per_row > 0) {
      values[element] = values[element - element % per_row];
    } else if constexpr (input::along_columns == stride::packed && Patch::width > 1) {
      if (element % Patch::width > 0) continue;
      constexpr reuse own = input::along_rows == stride::zero ? reuse::likely : Reuse;
      const auto pack =
          load_pack<Patch::width, own>(at.address(element), at.is_before_the_end(element));
      GX_UNROLL
      for (int i = 0; i < Patch::width; ++i) values[element + i] = pack[i];
    } else if constexpr (input::along_rows == stride::packed && Patch::rows > 1) {
      if (element >= per_row) continue;
      const auto pack = load_pack<Patch::rows>(at.address(element), at.contains(element));
      GX_UNROLL
      for (int i = 0; i < Patch::rows; ++i) values[element + i * per_row] = pack[i];
    } else if constexpr ((Patch::rows > 1 && input::along_rows == stride::any) ||
                         (per_row > 1 && input::along_columns == stride::any)) {
      values[element] = load_if(at.address(element), at.contains(element));
    } else {
      values[element] = at.contains(element) ? *at.address(element) : T{};
    }
  }
  return values;
}

// Packs that may reach past their operand's ends. Near those, a thread loads single elements. The
// elements are picked only when they are used, so that no other load waits for these.
template <class Operand, class Patch>
class overreaching_packs {
  using T = typename Operand::type;
  using pack = array<T, Patch::width>;
  static constexpr bool is_shifted = Operand::along_columns == stride::shifted;
  static constexpr int rows = Operand::along_rows == stride::zero ? 1 : Patch::rows;
  static constexpr int count = rows * Patch::runs;
  // A shifted pack lies within three aligned halves.
  static constexpr int parts = is_shifted ? 3 : 1;
  using part = chunk<sizeof(pack) / (is_shifted ? 2 : 1)>;
  static constexpr int per_part = sizeof(part) / sizeof(T);

 public:
  template <reuse Reuse, class Fused>
  GX_INLINE void load(const fused_arguments<Fused>& arguments, int number, const Patch& where) {
    const locator<Operand, Fused, Patch> at(arguments, number, where);
    constexpr reuse own = Operand::along_rows == stride::zero ? reuse::likely : Reuse;
    if (at.is_within(arguments, number, is_shifted ? per_part : 0)) {
      GX_UNROLL
      for (int i = 0; i < count; ++i) {
        const T* const from = at.address(i * Patch::width);
        uint32& skipped = skipped_bytes_[i / Patch::runs];
        if (is_shifted && i % Patch::runs == 0)
          skipped = uint32(reinterpret_cast<uint64>(from)) % sizeof(part);
        const auto* const aligned =
            reinterpret_cast<const part*>(reinterpret_cast<const char*>(from) - skipped);
        GX_UNROLL
        for (int j = 0; j < parts; ++j)
          parts_[i][j] = load_pack<1, own>(aligned + j, at.is_before_the_end(i * Patch::width))[0];
      }
      return;
    }
    using by_element = operand<T, Operand::along_rows, stride::unit>;
    const auto loaded = bit_cast<array<part, Patch::size / per_part>>(
        load_as<by_element, Reuse>(arguments, number, where));
    GX_UNROLL
    for (int i = 0; i < count * Patch::width; i += per_part)
      parts_[i / Patch::width][i % Patch::width / per_part] = loaded[i / per_part];
  }

  GX_INLINE T operator[](int element) const {
    const int number = element / Patch::width % count;
    if constexpr (is_shifted) {
      const auto all = bit_cast<array<uint32, 6>>(parts_[number]);
      const uint32 skipped = skipped_bytes_[number / Patch::runs];
      const auto word = [&](int i) { return skipped >= 4 ? all[i + 1] : all[i]; };
      constexpr int per_word = 4 / sizeof(T);
      const int i = element % Patch::width / per_word;
      return bit_cast<array<T, per_word>>(
          word_between(word(i), word(i + 1), 8 * skipped))[element % per_word];
    } else {
      return bit_cast<pack>(parts_[number])[element % Patch::width];
    }
  }

 private:
  array<array<part, parts>, count> parts_{};
  array<uint32, rows> skipped_bytes_{};
};

// Elements outside the step are zero, or in a skewed or shifted pack whatever lies beside the row.
template <int Input, reuse Reuse = reuse::likely, class Fused, class Patch>
GX_INLINE auto load(const fused_arguments<Fused>& arguments, const Patch& where) {
  using input = type_at<Input, typename Fused::inputs>;
  if constexpr (input::along_columns == stride::shifted
                    ? Patch::width * sizeof(typename input::type) == 16
                    : is_skewed<Fused> && input::along_columns == stride::packed &&
                          Patch::width > 1) {
    overreaching_packs<input, Patch> packs;
    packs.template load<Reuse>(arguments, Input, where);
    return packs;
  } else {
    return load_as<input, Reuse>(arguments, Input, where);
  }
}

// Asks the last-level cache for a patch of the inputs, except those that are broadcast.
template <class Fused, class Patch>
GX_INLINE void prefetch(const fused_arguments<Fused>& arguments, const Patch& where) {
  for_each_index<Fused::input_count>([&](auto number) {
    using input = type_at<number.value, typename Fused::inputs>;
    if constexpr (input::what == finds::element && input::along_rows != stride::zero &&
                  input::along_columns != stride::zero) {
      const locator<input, Fused, Patch> at(arguments, number.value, where);
      GX_UNROLL
      for (int element = 0; element < Patch::size; element += Patch::width)
        prefetch_sector(at.address(element), at.contains(element));
    }
  });
}

template <class Fused, class Patch>
GX_INLINE auto mask_of(const fused_arguments<Fused>& arguments, const Patch& where) {
  return locator<operand<int64, stride::any, stride::any>, Fused, Patch>(
      arguments, Fused::input_count + Fused::output_count, where);
}

// Whether nothing in a rectangle may be stored. The mask is linear, so its corners tell.
template <class Fused>
GX_INLINE bool is_masked_out(const fused_arguments<Fused>& arguments, const position<Fused>& first,
                             typename Fused::index rows, typename Fused::index columns) {
  if constexpr (Fused::has_mask) {
    const patch<Fused, 2, 2, 1> corners{first, rows - 1, columns - 1};
    const auto mask = mask_of(arguments, corners);
    return (mask.count(0) & mask.count(1) & mask.count(2) & mask.count(3)) < 0;
  } else {
    return false;
  }
}

template <int Output, reuse Reuse = reuse::likely, class Fused, class Patch, class T>
GX_INLINE void store(const fused_arguments<Fused>& arguments, const Patch& where,
                     const array<T, Patch::size>& values) {
  using output = type_at<Output, typename Fused::outputs>;
  constexpr int width = output::along_columns == stride::packed ? Patch::width : 1;
  const locator<output, Fused, Patch> at(arguments, Fused::input_count + Output, where);
  GX_UNROLL
  for (int element = 0; element < Patch::size; element += width) {
    if (is_skewed<Fused> && width > 1 &&
        !(at.in_step(element) && at.in_step(element + width - 1))) {
      GX_UNROLL
      for (int i = element; i < element + width; ++i) {
        if (at.in_step(i)) *at.address(i) = values[i];
      }
      continue;
    }
    if (!at.in_step(element)) continue;
    if constexpr (Fused::has_mask) {
      const auto mask = mask_of(arguments, where);
      if ((mask.count(element) | mask.count(element + width - 1)) < 0) {
        GX_UNROLL
        for (int i = element; width > 1 && i < element + width; ++i) {
          if (mask.count(i) >= 0) *at.address(i) = values[i];
        }
        continue;
      }
    }
    if constexpr (width > 1) {
      array<T, width> pack;
      GX_UNROLL
      for (int i = 0; i < width; ++i) pack[i] = values[element + i];
      store_pack<Reuse>(at.address(element), pack);
    } else {
      *at.address(element) = values[element];
    }
  }
}

// The functor leaves its last rounding to this, which can round two values at once.
template <class To, class From, int Size>
GX_INLINE array<To, Size> narrow(const array<From, Size>& values) {
  if constexpr (is_same<From, float> && is_small_float<To> && sizeof(To) == 2 && Size % 2 == 0) {
    array<uint32, Size / 2> pairs;
    GX_UNROLL
    for (int i = 0; i < Size / 2; ++i) pairs[i] = round_pair<To>(values[2 * i], values[2 * i + 1]);
    return bit_cast<array<To, Size>>(pairs);
  } else {
    array<To, Size> result;
    GX_UNROLL
    for (int i = 0; i < Size; ++i) result[i] = math::cast<To>(values[i]);
    return result;
  }
}

// Returns a tuple with an array for each value that the functor returns.
template <int Size, bool Narrows = true, class Fused, class... Arrays>
GX_INLINE auto evaluate(const fused_arguments<Fused>& arguments, const Arrays&... inputs) {
  using results = decltype(Fused::apply(arguments.scalars, inputs[0]...));
  array<results, Size> all;
  GX_UNROLL
  for (int i = 0; i < Size; ++i) all[i] = Fused::apply(arguments.scalars, inputs[i]...);
  const auto gather = [&](auto output) {
    constexpr int number = decltype(output)::value;
    array<type_at<number, results>, Size> values;
    GX_UNROLL
    for (int i = 0; i < Size; ++i) values[i] = get<number>(all[i]);
    if constexpr (Narrows && number < Fused::output_count) {
      return narrow<typename type_at<number, typename Fused::outputs>::type>(values);
    } else {
      return values;
    }
  };
  return with_indices<Fused::output_count + Fused::reduction_count>(
      [&](auto... output) { return tuple_of(gather(output)...); });
}

// Loads, evaluates and stores. All loads come first, so that they are in flight together.
template <reuse Reuse = reuse::likely, class Fused, class Patch, class... Product>
GX_INLINE void run_patch(const fused_arguments<Fused>& arguments, const Patch& where,
                         const Product&... product) {
  const auto results = with_indices<Fused::input_count>([&](auto... input) {
    return evaluate<Patch::size>(
        arguments, load<decltype(input)::value, Reuse>(arguments, where)..., product...);
  });
  for_each_index<Fused::output_count>([&](auto output) {
    store<decltype(output)::value, Reuse>(arguments, where, get<decltype(output)::value>(results));
  });
}

}  // namespace gx::detail::device
