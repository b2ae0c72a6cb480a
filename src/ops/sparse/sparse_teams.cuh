// Sparse products in which a team of lanes sums each element of the result, straight from memory:
// for blocks, for several dense columns, and for the pieces of long rows. Neighbouring teams have
// neighbouring elements, so together they read whole blocks, or whole rows of the dense operand.
//
// Config, besides the common one:
//   across, width    lanes along a block's row, and the elements that each loads at once
//   down, unroll     lanes along a row's entries, and the entries that each has in flight
#pragma once

#include "ops/sparse/sparse_common.cuh"

namespace gx::detail::device {

template <class Config>
class sparse_team {
  using I = typename Config::index;
  using T = typename Config::sum;
  using V = typename Config::value;
  static constexpr int block = Config::block;
  static constexpr int width = Config::width;

 public:
  static constexpr int size = Config::across * Config::down;
  static constexpr int per_warp = warp_size / size;

  // The element that this lane works for, among `rows` rows.
  GX_INLINE sparse_team(const sparse_arguments<Config>& matrix, int64 task, int64 rows)
      : matrix_(matrix) {
    const int lane = uint32(thread_index()) % warp_size;
    const auto number = typename Config::counter(task * per_warp + lane / size);
    const auto columns = decltype(number)(Config::is_vector ? 1 : matrix.dense_columns);
    member = lane % size;
    row = number / columns;
    column = number % columns;
    is_active = lane < per_warp * size && int64(row) < rows;
  }

  GX_INLINE I line() const { return row / block; }
  // Among the sums of one piece.
  GX_INLINE int64 place() const {
    return row % block * (Config::is_vector ? 1 : matrix_.dense_columns) + column;
  }

  // Member 0 gets the sum of all members' `sum` and of the terms of the entries.
  GX_INLINE T sum_entries(I first, int count, T sum) const {
    int entry = member / Config::across;
    GX_NO_UNROLL
    do {
      GX_NO_UNROLL
      for (int start = 0; start < block; start += Config::across * width) {
        const int j = start + member % Config::across * width;
        const bool is_inside = block % (Config::across * width) == 0 || j < block;
        sum =
            add_terms(int64(first) + entry, is_inside ? count - entry : 0, is_inside ? j : 0, sum);
      }
      entry += Config::unroll * Config::down;
    } while (in_any_lane(entry < count));
    const int lane = uint32(thread_index()) % warp_size;
    GX_UNROLL
    for (int distance = warp_size / 2; distance > 0; distance /= 2) {
      if (distance >= size) continue;
      const T other = shuffle(sum, (lane + distance) % warp_size);
      if (member < distance && member + distance < size) sum = math::add(sum, other);
    }
    return sum;
  }

  typename Config::counter row, column;
  int member;
  bool is_active;

 private:
  template <class Element>
  static GX_INLINE array<Element, width> load_run(const Element* from) {
    if constexpr (width == 1) {
      return {*from};
    } else {
      return load_pack<width>(from);
    }
  }

  // In bytes, which takes one instruction.
  template <class Element, class Count>
  static GX_INLINE const Element* stepped(const Element* from, Count steps, int64 stride) {
    return reinterpret_cast<const Element*>(reinterpret_cast<const char*>(from) +
                                            steps * (stride * int64(sizeof(Element))));
  }

  GX_INLINE T add_terms(int64 first, int left, int j, T sum) const {
    const int i = row % block;
    const int within = Config::is_transposed ? j * block + i : i * block + j;
    const T* const first_dense = matrix_.dense_at(j, column);
    const int64 dense_step = block * (Config::is_vector ? 1 : matrix_.dense.strides[0]);
    // Past the end, an entry is loaded again. Loads with conditions would wait for each other.
    if (left <= 0) first = 0;
    const uint32 last = math::maximum(left - 1, 0);
    const I* const first_column = matrix_.columns + first;
    const V* const first_block = matrix_.blocks + first * (block * block) + within;
    array<I, Config::unroll> columns;
    array<array<V, width>, Config::unroll> values;
    array<array<T, width>, Config::unroll> dense;
    GX_UNROLL
    for (int u = 0; u < Config::unroll; ++u) {
      const uint32 entry = math::minimum<uint32>(u * Config::down, last);
      const V* const run = Config::is_transposed ? matrix_.block_at(first + entry) + within
                                                 : stepped(first_block, entry, block * block);
      // Other lanes read the same sectors later, unless the team runs along single entries.
      constexpr bool is_read_once = block == 1 && Config::is_vector && !Config::is_transposed;
      columns[u] = is_read_once ? load_once(first_column + entry) : first_column[entry];
      values[u] = is_read_once ? array<V, width>{load_once(run)} : load_run(run);
    }
    synchronize_warp();  // or the compiler would hold some loads back until others have arrived
    GX_UNROLL
    for (int u = 0; u < Config::unroll; ++u)
      dense[u] = load_run(stepped(first_dense, columns[u], dense_step));
    synchronize_warp();
    GX_UNROLL
    for (int k = 0; k < Config::unroll * width; ++k) {
      const T more =
          math::fma(matrix_.factor(values[k / width][k % width]), dense[k / width][k % width], sum);
      sum = k / width * Config::down < left ? more : sum;
    }
    return sum;
  }

  const sparse_arguments<Config>& matrix_;
};

template <class Config, class Fused>
struct sparse_team_kernel {
  using I = typename Config::index;
  using epilogue = sparse_epilogue<Config, Fused>;
  using team = sparse_team<Config>;
  static constexpr int threads = Config::threads;
  static constexpr int min_blocks = 1;
  static constexpr int shared_bytes = epilogue::shared_bytes;

  struct arguments {
    sparse_arguments<Config> matrix;
    typename epilogue::arguments rest;
  };

  // Where the team's row starts and ends.
  static GX_INLINE array<I, 2> entries_at(const arguments& all, int round) {
    if (round >= all.matrix.rounds) return {};
    const team own(all.matrix, all.matrix.task_of(round), all.rest.fused.rows());
    if (!own.is_active) return {};
    return {all.matrix.offsets[own.line()], all.matrix.offsets[own.line() + 1]};
  }

  static GX_INLINE void run(const arguments& all) {
    epilogue results(all.rest);
    let_next_kernel_start();
    array<I, 2> next = entries_at(all, 0);  // No kernel writes a pattern.
    wait_for_previous_kernel();
    GX_NO_UNROLL
    for (int round = 0; round < all.matrix.rounds; ++round) {
      const team own(all.matrix, all.matrix.task_of(round), all.rest.fused.rows());
      const I first = next[0];
      const I end = next[1];
      next = entries_at(all, round + 1);
      results.apply(own.row, own.column, own.is_active && own.member == 0, [&] {
        const int count = Config::has_pieces ? (end - first) % Config::piece_entries : end - first;
        return own.sum_entries(
            end - count, count,
            all.matrix.sum_of_pieces(first, end - count, own.place(), own.member, team::size));
      });
    }
    results.finish();
  }
};

// Runs first, and takes the pieces for rows.
template <class Config>
struct sparse_piece_kernel {
  static constexpr int threads = Config::threads;
  static constexpr int min_blocks = 1;
  static constexpr int shared_bytes = 0;

  struct arguments {
    sparse_arguments<Config> matrix;
    int64 pieces;
  };

  static GX_INLINE void run(const arguments& all) {
    const sparse_arguments<Config>& matrix = all.matrix;
    const sparse_team<Config> own(matrix, matrix.task_of(0), all.pieces * Config::block);
    let_next_kernel_start();
    const auto first = own.is_active ? matrix.schedule[own.line()] : 0;
    wait_for_previous_kernel();
    const auto sum = own.sum_entries(first, own.is_active ? Config::piece_entries : 0, {});
    if (!own.is_active || own.member != 0) return;
    matrix.piece_sums[first / Config::piece_entries * (Config::block * matrix.dense_columns) +
                      own.place()] = sum;
  }
};

}  // namespace gx::detail::device
