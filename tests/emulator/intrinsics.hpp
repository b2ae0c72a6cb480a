// The twin of src/ops/device/intrinsics.cuh. With it, g++ compiles a generated kernel into a
// function that runs one block after another, with a fiber for each thread.
#pragma once

#define GX_INTRINSICS_CUH

#include <ucontext.h>

#include <cstdint>
#include <cstring>
#include <deque>
#include <memory>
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
  const void* from;  // null writes zeros
  std::size_t bytes;
};

struct fiber {
  static constexpr std::size_t stack_bytes = std::size_t{1} << 18;

  ucontext_t context{};
  std::unique_ptr<char[]> stack = std::make_unique_for_overwrite<char[]>(stack_bytes);
  bool finished = false;
  // Copies land only when they are waited for, so that a missing wait gives a wrong result.
  std::vector<pending_copy> open_group;
  std::deque<std::vector<pending_copy>> groups;
  const void* offered = nullptr;  // to the other lanes
};

struct barrier {
  int arrived = 0;
  int generation = 0;
};

struct block_state {
  std::vector<fiber> fibers;
  ucontext_t scheduler{};
  int thread = 0;
  unsigned block = 0;
  unsigned blocks = 0;
  const void* arguments = nullptr;
  char* shared = nullptr;
  barrier whole;
  barrier warps[32];
};

static block_state* state = nullptr;

static inline int thread_index() { return state->thread; }
static inline unsigned block_index() { return state->block; }
static inline unsigned block_count() { return state->blocks; }
static inline char* shared_memory() { return state->shared; }
static inline void let_next_kernel_start() {}
static inline void wait_for_previous_kernel() {}
static inline fiber& this_fiber() { return state->fibers[state->thread]; }

static inline void meet(barrier& place, int threads) {
  const int generation = place.generation;
  if (++place.arrived == threads) place = {0, generation + 1};
  while (place.generation == generation) swapcontext(&this_fiber().context, &state->scheduler);
}

static inline void synchronize_block() { meet(state->whole, int(state->fibers.size())); }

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
    for (const auto& [to, from, bytes] : groups.front()) {
      from != nullptr ? std::memcpy(to, from, bytes) : std::memset(to, 0, bytes);
    }
  }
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
  };
  for (; current.block < blocks; ++current.block) {
    std::memset(current.shared, 0xff, Kernel::shared_bytes);  // NaN in every floating-point type
    for (fiber& thread : current.fibers) {
      getcontext(&thread.context);
      thread.context.uc_stack = {thread.stack.get(), 0, fiber::stack_bytes};
      thread.context.uc_link = &current.scheduler;
      makecontext(&thread.context, body, 0);
      thread.finished = false;
    }
    for (bool running = true; running;) {
      running = false;
      for (current.thread = 0; current.thread < Kernel::threads; ++current.thread) {
        if (this_fiber().finished) continue;
        swapcontext(&current.scheduler, &this_fiber().context);
        running = true;
      }
    }
  }
}

}  // namespace gx::detail::device
