// The kernels around the products of bytes that make up a product of doubles (Ozaki, Uchino and
// Imamura's second scheme). Each line of an operand is scaled by a power of two and rounded to
// integers. Those are multiplied exactly, modulo each of some small numbers.
//
// A complex line counts as a real one of twice the depth. The right operand then has two lines for
// each of its own, which give the real and the imaginary parts.
//
// Config: count, moduli(), their_product() and weights(), and what each kernel says.
#pragma once

#include <gx/core/reducers.hpp>

#include "ops/device/fused.cuh"

namespace gx::detail::device {

struct line_scale {
  double scale, inverse;
  double to_sample;  // brings the line's mean magnitude to `sampled_mean`
};

inline constexpr double sampled_mean = 16;

// A thread for each line. Rounding changes an element of the scaled product by at most half the sum
// of its two lines' magnitudes. The bound allows depth * 2^-53 times its own sum of magnitudes, of
// which the product of the samples is a lower bound. So the bound holds, twice over, if that
// product is at least the sum of the two lines' demands.
template <class Config>
struct line_scaling {
  static constexpr int threads = 128, min_blocks = 1, shared_bytes = 0;

  struct arguments {
    const double *squares, *totals, *largest;
    line_scale* scales;
    float* demands;
    int64 lines, depth;
    int64 repeats;  // of each demand
  };

  static GX_INLINE void run(const arguments& all) {
    const int64 line = int64(block_index()) * threads + thread_index();
    let_next_kernel_start();
    wait_for_previous_kernel();
    if (line >= all.lines) return;
    const double largest = all.largest[line], total = all.totals[line], depth = double(all.depth);
    // Two norms multiply to less than half the moduli's product, and each element has 51 bits.
    const double most = math::minimum(0x1.6ap54 / math::sqrt(all.squares[line]), 0x1p51 / largest);
    const double scale = bit_cast<double>(bit_cast<uint64>(most) >> 52 << 52);
    const bool is_in_range = largest > 0x1p-400 && largest < 0x1p400;
    all.scales[line] = is_in_range ? line_scale{scale, 1 / scale, sampled_mean * depth / total}
                                   : line_scale{0, 0, 0};
    const float demand = is_in_range
                             ? float(0x1p53 * sampled_mean * sampled_mean * depth / (total * scale))
                         : total == 0 ? math::lowest<float>()
                                      : math::not_a_number<float>();
    for (int i = 0; i < all.repeats; ++i) all.demands[line * all.repeats + i] = demand;
  }
};

// Writes an operand's residues, or the sample of its magnitudes, with the depth contiguous. A
// thread has eight places along the depth.
//
// Config: is_sample, is_complex, is_conjugated, doubles_lines, and across, the threads of a block
// along the depth.
template <class Config>
struct byte_operand {
  static constexpr int threads = 256, min_blocks = 3, shared_bytes = 0;
  static constexpr int width = 8;

  struct arguments {
    operand_argument<2> source;  // in doubles, or in pairs of them
    const line_scale* scales;
    int8* bytes;
    int64 lines, depth;  // as written, up to which the source reaches
    int64 padded_depth, pitch;
  };

  static GX_INLINE double element(const arguments& all, int64 line, int64 place) {
    constexpr int parts = Config::is_complex ? 2 : 1;
    const bool gives_imaginary = Config::doubles_lines && line % 2 != 0;
    const int part = (place % parts) ^ int(gives_imaginary);
    const int64 offset = (Config::doubles_lines ? line / 2 : line) * all.source.strides[0] +
                         place / parts * all.source.strides[1];
    const double value = static_cast<const double*>(all.source.origin)[parts * offset + part];
    const bool negates =
        part == 1 && Config::is_conjugated != (Config::doubles_lines && !gives_imaginary);
    return negates ? -value : value;
  }

  static GX_INLINE void run(const arguments& all) {
    constexpr double rounder = 0x1.8p52;  // leaves the nearest integer in the low bits
    const uint32 tiles = divide_up<uint32>(all.padded_depth, Config::across * width);
    const int64 line =
        int64(block_index() / tiles) * (threads / Config::across) + thread_index() / Config::across;
    const int first =
        (block_index() % tiles * Config::across + thread_index() % Config::across) * width;
    let_next_kernel_start();
    wait_for_previous_kernel();
    if (line >= all.lines || first >= all.padded_depth) return;
    const line_scale own = all.scales[Config::doubles_lines ? line / 2 : line];
    array<double, width> values;
    GX_UNROLL
    for (int i = 0; i < width; ++i)
      values[i] = uint32(first + i) < uint32(all.depth) ? element(all, line, uint32(first + i)) : 0;
    int8* const target = all.bytes + line * all.pitch + first;
    array<int8, width> bytes;
    if constexpr (Config::is_sample) {
      GX_UNROLL
      for (int i = 0; i < width; ++i)
        bytes[i] = math::cast<int8>(math::abs(values[i]) * own.to_sample);
      store_pack(target, bytes);
    } else {
      GX_UNROLL
      for (double& value : values.items) value = math::fma(value, own.scale, rounder) - rounder;
      for_each_index<Config::count>([&](auto number) {
        constexpr double modulus = Config::moduli().items[number.value];
        GX_UNROLL
        for (int i = 0; i < width; ++i) {
          const double quotient = math::fma(values[i], 1 / modulus, rounder) - rounder;
          bytes[i] = int8(bit_cast<uint64>(math::fma(quotient, -modulus, values[i] + rounder)));
        }
        store_pack(target + number.value * all.lines * all.pitch, bytes);
      });
    }
  }
};

// Finds each element of the product from its residues, and runs the epilogue.
//
// Config: is_complex.
template <class Config, class Fused>
struct recombination {
  static constexpr int threads = 256, min_blocks = 1, shared_bytes = 0;
  static constexpr int reals = 4, width = Config::is_complex ? 2 : 4;

  struct arguments {
    fused_arguments<Fused> fused;
    const int8* residues;
    const line_scale *of_rows, *of_columns;
    int64 pitch;
  };

  // Each piece's sum is exact, so only the end rounds, and an integer that fits a double is right.
  static GX_INLINE double integer_of(const array<array<int8, reals>, Config::count>& residues,
                                     int place) {
    constexpr auto all = Config::their_product();
    array<double, 3> sums{};
    for_each_index<Config::count>([&](auto number) {
      constexpr auto weight = Config::weights().items[number.value];
      const auto residue = double(residues[number.value][place]);
      GX_UNROLL
      for (int i = 0; i < 3; ++i) sums[i] = math::fma(residue, weight.items[i], sums[i]);
    });
    const double turns = math::round((sums[0] + sums[1]) * (1 / (all.items[0] + all.items[1])));
    GX_UNROLL
    for (int i = 0; i < 3; ++i) sums[i] = math::fma(turns, -all.items[i], sums[i]);
    const double most = sums[0] + sums[1];
    return most + (sums[0] - most + sums[1] + sums[2]);
  }

  static GX_INLINE void run(const arguments& all) {
    using index = typename Fused::index;
    const index tiles = divide_up<index>(all.fused.columns(), threads * width);
    const index row = block_index() / tiles;
    const index column = (block_index() % tiles * threads + thread_index()) * width;
    let_next_kernel_start();
    wait_for_previous_kernel();
    if (column >= all.fused.columns()) return;
    const int8* const first = all.residues + row * all.pitch + column * (reals / width);
    array<array<int8, reals>, Config::count> residues;
    GX_UNROLL
    for (int number = 0; number < Config::count; ++number)
      residues[number] = load_pack<reals>(first + number * all.pitch * all.fused.rows());
    array<double, reals> values;
    GX_UNROLL
    for (int i = 0; i < reals; ++i) {
      const index own = math::minimum<index>(column + i * width / reals, all.fused.columns() - 1);
      values[i] =
          integer_of(residues, i) * (all.of_rows[row].inverse * all.of_columns[own].inverse);
    }
    run_patch(all.fused, patch<Fused, 1, 1, width>{{{}, row, column}},
              bit_cast<array<typename Config::product, width>>(values));
  }
};

}  // namespace gx::detail::device
