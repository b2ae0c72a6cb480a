// The twin of src/ops/device/intrinsics.cuh and the files like it. With it, g++ compiles a
// generated kernel into a function that runs one block after another, with a fiber for each thread.
#pragma once

#define GX_INTRINSICS_CUH
#define GX_TENSOR_INTRINSICS_CUH
#define GX_CLUSTER_INTRINSICS_CUH

#include <ucontext.h>

#include <algorithm>
#include <cmath>  // for the kernels, so that it is precompiled
#include <csetjmp>
#include <cstdint>
#include <cstring>
#include <deque>
#include <memory>
#include <type_traits>
#include <utility>
#include <vector>

#define GX_INLINE inline
#define GX_UNROLL_BY(factor) static_cast<void>(factor);
#define GX_UNROLL
#define GX_NO_UNROLL
#define GX_KERNEL(name, Kernel)                                  \
  extern "C" void name(const void* arguments, unsigned blocks) { \
    gx::detail::device::emulate<Kernel>(arguments, blocks);      \
  }

namespace gx::detail::device {

struct pending_copy {
  void* to;
  const void* from;  // or null, for zeros
  std::size_t bytes;
};

struct barrier {
  int arrived = 0;
  int generation = 0;
};

// It starts from a context, and from then on switches by jumps, which need no system call.
struct fiber {
  static constexpr std::size_t stack_bytes = std::size_t{1} << 18;

  ucontext_t context{};
  std::unique_ptr<char[]> stack = std::make_unique_for_overwrite<char[]>(stack_bytes);
  std::jmp_buf resumption{};
  const barrier* awaited = nullptr;  // null until it has started
  int generation = 0;                // of that barrier, when it arrived
  bool finished = false;
  // Copies land only when they are waited for, so that a missing wait gives a wrong result.
  std::vector<pending_copy> open_group;
  std::deque<std::vector<pending_copy>> groups;
  const void* offered = nullptr;  // to the other lanes
};

struct block_state {
  std::vector<fiber> fibers;
  std::jmp_buf scheduler{};
  int thread = 0;
  unsigned block = 0;
  unsigned blocks = 0;
  const void* arguments = nullptr;
  char* shared = nullptr;
  barrier whole;
  int last_affirmed[2] = {-1, -1};  // among its even and its odd generations
  barrier warps[32];
};

static block_state* state = nullptr;

static inline int thread_index() { return state->thread; }
static inline unsigned block_index() { return state->block; }
static inline unsigned block_count() { return state->blocks; }
static inline unsigned opaque_zero() { return 0; }
static inline void prefetch_sector(const void* /*address*/, bool /*is_wanted*/) {}
template <class T>
static T load_once(const T* from) {
  return *from;
}

template <class T>
static T load_if(const T* from, bool is_wanted) {
  return is_wanted ? *from : T{};
}
static inline void after_all_loads() {}
static inline bool in_any_present_lane(bool condition) { return condition; }
template <class Words>
static void keep_together(Words& /*words*/) {}
static inline unsigned word_between(unsigned low, unsigned high, unsigned bits) {
  return unsigned((static_cast<unsigned long>(high) << 32 | low) >> bits % 32);
}

static inline char* shared_memory() { return state->shared; }
static inline void let_next_kernel_start() {}
static inline void wait_for_previous_kernel() {}
static inline fiber& this_fiber() { return state->fibers[state->thread]; }

static inline void meet(barrier& place, int threads) {
  this_fiber().awaited = &place;
  this_fiber().generation = place.generation;
  if (++place.arrived == threads) {
    place = {0, place.generation + 1};
  } else if (_setjmp(this_fiber().resumption) == 0) {
    _longjmp(state->scheduler, 1);
  }
}

static inline void synchronize_block() { meet(state->whole, int(state->fibers.size())); }

// Blocks run one after another, so a cluster can have only one.
static inline void meet_in_cluster() {
  block_count() == 1 ? synchronize_block() : __builtin_trap();
}

struct mailbox {
  static void open() {}
  static void expect(unsigned /*bytes*/) {}
  static void send(unsigned long /*word*/, void* /*place*/, unsigned /*block*/) {}
  static void wait(unsigned /*round*/) { __builtin_trap(); }
};

static inline void synchronize_warp() { meet(state->warps[thread_index() / 32], 32); }

// Every lane offers a value, and `read` may look at any lane's.
template <class T, class Read>
static void exchange(const T& own, Read read) {
  const int warp = thread_index() / 32;
  this_fiber().offered = &own;
  meet(state->warps[warp], 32);
  read([warp](int lane) -> const T& {
    return *static_cast<const T*>(state->fibers[32 * warp + lane].offered);
  });
  meet(state->warps[warp], 32);
}

static inline unsigned shuffle_word(unsigned word, int lane) {
  unsigned result = 0;
  exchange(word, [&](auto of_lane) { result = of_lane(lane % 32); });
  return result;
}

static inline unsigned largest_in_warp(unsigned word) {
  unsigned largest = 0;
  exchange(word, [&](auto of_lane) {
    for (int lane = 0; lane < 32; ++lane) largest = std::max(largest, of_lane(lane));
  });
  return largest;
}

static inline int previous_lane_with(unsigned long word) {
  int lane = thread_index() % 32;
  exchange(word, [&](auto of_lane) {
    for (lane = (lane + 31) % 32; of_lane(lane) != word;) lane = (lane + 31) % 32;
  });
  return lane;
}

static inline unsigned lanes_holding(unsigned own, unsigned wanted) {
  unsigned lanes = 0;
  exchange(own, [&](auto of_lane) {
    for (int lane = 0; lane < 32; ++lane) lanes |= unsigned(of_lane(lane) == wanted) << lane;
  });
  return lanes;
}
static inline unsigned lanes_where(bool condition) { return lanes_holding(unsigned(condition), 1); }
static inline unsigned lanes_with_byte(unsigned byte) { return lanes_holding(byte, byte); }
static inline bool in_any_lane(bool condition) { return lanes_where(condition) != 0; }
static inline int count_bits(unsigned word) { return __builtin_popcount(word); }
static inline int lowest_bit(unsigned word) { return __builtin_ctz(word); }

static inline bool synchronize_block_and_ask(bool condition) {
  const int generation = state->whole.generation;
  if (condition) state->last_affirmed[generation % 2] = generation;
  synchronize_block();
  return state->last_affirmed[generation % 2] == generation;
}

template <class T>
static void store_once(T* to, const T& value) {
  *to = value;
}

template <class T>
static inline void atomic_add(T* target, T value) {
  *target += value;
}
static inline void atomic_add(long* target, long value) {
  __builtin_add_overflow(*target, value, target);
}
static inline void atomic_add_four(float* targets, const float* values) {
  if (std::uintptr_t(targets) % 16 != 0) __builtin_trap();
  for (int i = 0; i < 4; ++i) targets[i] += values[i];
}
static inline void atomic_max(unsigned* target, unsigned value) {
  if (value > *target) *target = value;
}
static inline unsigned fetch_and_add(unsigned* target, unsigned value) {
  return std::exchange(*target, *target + value);
}
template <class Word>
static inline Word compare_and_swap(Word* target, Word expected, Word value) {
  return *target == expected ? std::exchange(*target, value) : *target;
}
static inline unsigned atomic_exchange(unsigned* target, unsigned value) {
  return std::exchange(*target, value);
}
static inline void back_off() { __builtin_trap(); }  // Earlier blocks have finished.
static inline unsigned increment(unsigned* counter) { return (*counter)++; }
static inline unsigned increment_releasing_and_acquiring(unsigned* counter) { return (*counter)++; }
static inline unsigned load_acquiring(const unsigned* counter) { return *counter; }
static inline void store_releasing(unsigned* counter, unsigned value) { *counter = value; }

static inline float canonical(float value) {
  return std::isnan(value) ? __builtin_bit_cast(float, 0x7fffffff) : value + 0.0F;
}

template <class T>
static unsigned round_pair(float low, float high) {
  return T(low).bits | unsigned(T(high).bits) << 16;
}

template <int Bytes>
static void start_copy(void* to, const void* from, bool valid) {
  if (std::uintptr_t(to) % Bytes != 0 || (valid && std::uintptr_t(from) % Bytes != 0))
    __builtin_trap();
  this_fiber().open_group.push_back({to, valid ? from : nullptr, Bytes});
}

static inline void commit_copies() {
  this_fiber().groups.emplace_back().swap(this_fiber().open_group);
}

template <int Pending>
static void wait_for_copies() {
  for (auto& groups = this_fiber().groups; groups.size() > Pending; groups.pop_front()) {
    for (const auto& [to, from, bytes] : groups.front())
      from != nullptr ? std::memcpy(to, from, bytes) : std::memset(to, 0, bytes);
  }
}

template <bool Transposed>
static void load_squares(unsigned* words, const void* line) {
  if (std::uintptr_t(line) % 16 != 0) __builtin_trap();
  const int lane = thread_index() % 32;
  exchange(static_cast<const std::uint16_t*>(line), [&](auto of_lane) {
    for (int square = 0; square < 4; ++square) {
      const auto half = [&](int which) -> unsigned {
        const int along = lane % 4 * 2 + which;
        return Transposed ? of_lane(8 * square + along)[lane / 4]
                          : of_lane(8 * square + lane / 4)[along];
      };
      words[square] = half(0) | half(1) << 16;
    }
  });
}

static inline unsigned round_to_tf32(unsigned word) {
  return (word & 0x7f800000U) == 0x7f800000U ? word : (word + 0x1000) & ~0x1fffU;
}

template <class Left, class Right, class Sum>
static void multiply_words(Sum* c, const unsigned* a, const unsigned* b) {
  // Unsigned words hold pairs of float16.
  using stored = std::conditional_t<std::is_unsigned_v<Sum>, Left, Sum>;
  using wide = std::conditional_t<std::is_same_v<Sum, int>, unsigned, double>;
  const int lane = thread_index() % 32;
  exchange(std::pair(a, b), [&](auto of_lane) {
    for (int i = 0; i < 4; ++i) {
      stored& result = reinterpret_cast<stored*>(c)[i];
      auto sum = wide(result);
      for (int word = 0; word < 8; ++word) {
        const unsigned* const row = &of_lane(lane / 4 * 4 + word % 4).first[word / 4 * 2 + i / 2];
        const unsigned* const column =
            &of_lane((lane % 4 * 2 + i % 2) * 4 + word % 4).second[word / 4];
        for (std::size_t k = 0; k < 4 / sizeof(Left); ++k)
          sum += wide(reinterpret_cast<const Left*>(row)[k]) *
                 wide(reinterpret_cast<const Right*>(column)[k]);
      }
      result = stored(sum);
    }
  });
}

template <int Quads>
static void multiply_doubles(double* upper, double* lower, const double* a, const double* b) {
  const int lane = thread_index() % 32;
  exchange(std::pair(a, b), [&](auto of_lane) {
    for (int k = 0; k < 4 * Quads; ++k) {
      for (int j = 0; j < 2; ++j) {
        const double* const row = of_lane(lane / 4 * 4 + k % 4).first + std::ptrdiff_t{k / 4} * 2;
        const double factor = of_lane((lane % 4 * 2 + j) * 4 + k % 4).second[k / 4];
        upper[j] += row[0] * factor;
        lower[j] += row[1] * factor;
      }
    }
  });
}

// Until the thread has to wait, or ends.
static void run_fiber() {
  const fiber& thread = this_fiber();
  if (thread.awaited != nullptr && thread.awaited->generation == thread.generation) return;
  if (_setjmp(state->scheduler) != 0) return;
  if (this_fiber().awaited == nullptr) setcontext(&this_fiber().context);
  _longjmp(this_fiber().resumption, 1);
}

template <class Kernel>
static void emulate(const void* arguments, unsigned blocks) {
  block_state current{
      .fibers = std::vector<fiber>(Kernel::threads), .blocks = blocks, .arguments = arguments};
  std::vector<long double> shared(Kernel::shared_bytes / sizeof(long double) + 1);
  current.shared = reinterpret_cast<char*>(shared.data());
  state = &current;
  void (*const body)() = [] {
    Kernel::run(*static_cast<const typename Kernel::arguments*>(state->arguments));
    this_fiber().finished = true;
    _longjmp(state->scheduler, 1);
  };
  for (; current.block < blocks; ++current.block) {
    std::memset(current.shared, 0xff, Kernel::shared_bytes);  // NaN in every floating-point type
    for (fiber& thread : current.fibers) {
      getcontext(&thread.context);
      thread.context.uc_stack = {thread.stack.get(), 0, fiber::stack_bytes};
      makecontext(&thread.context, body, 0);
      thread.awaited = nullptr;
      thread.finished = false;
    }
    for (bool running = true; running;) {
      running = false;
      for (current.thread = 0; current.thread < Kernel::threads; ++current.thread) {
        if (this_fiber().finished) continue;
        run_fiber();
        running = true;
      }
    }
  }
}

}  // namespace gx::detail::device
