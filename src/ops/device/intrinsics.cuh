// Everything that the portable skeletons ask of the hardware. The tests have a twin of this file,
// which defines the same guard and runs threads on the CPU.
#pragma once

#include <gx/core/small_floats.hpp>

#ifndef GX_INTRINSICS_CUH
#define GX_INTRINSICS_CUH

#define GX_INLINE __device__ __forceinline__
#define GX_PRAGMA(text) _Pragma(#text)
#define GX_UNROLL_BY(factor) GX_PRAGMA(unroll factor)
#define GX_UNROLL GX_PRAGMA(unroll)
#define GX_NO_UNROLL GX_PRAGMA(unroll 1)
#define GX_KERNEL(name, Kernel)                                                     \
  extern "C" __global__ void __launch_bounds__(Kernel::threads, Kernel::min_blocks) \
      name(const __grid_constant__ Kernel::arguments arguments) {                   \
    Kernel::run(arguments);                                                         \
  }

namespace gx::detail::device {

GX_INLINE int thread_index() { return threadIdx.x; }
GX_INLINE uint32 block_index() { return blockIdx.x; }
GX_INLINE uint32 block_count() { return gridDim.x; }
// Blocks have one axis, which the compiler does not know.
GX_INLINE uint32 opaque_zero() { return threadIdx.y; }
GX_INLINE void synchronize_block() { __syncthreads(); }
// Whether the condition holds in any thread.
GX_INLINE bool synchronize_block_and_ask(bool condition) {
  return __syncthreads_or(condition) != 0;
}
// All threads of the cluster, which then see what the others wrote (sm_90 and later).
GX_INLINE void meet_in_cluster() {
#if GX_CUDA_ARCH >= 900
  asm volatile("barrier.cluster.arrive.release; barrier.cluster.wait.acquire;" ::: "memory");
#endif
}
// Into the last-level cache.
GX_INLINE void prefetch_sector(const void* address, bool is_wanted) {
  asm volatile(
      "{ .reg .pred wanted; setp.ne.u32 wanted, %1, 0; @wanted prefetch.global.L2 [%0]; }" ::"l"(
          address),
      "r"(int(is_wanted)));
}
GX_INLINE void synchronize_warp() { __syncwarp(); }

GX_INLINE uint32 shuffle_word(uint32 word, int lane) { return __shfl_sync(~0U, word, lane); }

// The nearest lower lane with the same word, or else the highest with it. All lanes take part.
GX_INLINE int previous_lane_with(uint64 word) {
  const uint32 peers = __match_any_sync(~0U, word);
  const uint32 lower = peers & ((1U << threadIdx.x % 32) - 1);
  return 31 - __clz(int(lower != 0 ? lower : peers));
}
GX_INLINE bool in_any_lane(bool condition) { return __any_sync(~0U, condition) != 0; }
// The same among whichever lanes happen to be here together.
GX_INLINE bool in_any_present_lane(bool condition) {
  return __any_sync(__activemask(), condition) != 0;
}

// These two give a bit for each lane, and all lanes take part.
GX_INLINE uint32 lanes_where(bool condition) { return __ballot_sync(~0U, condition); }
// A vote on each bit takes as long whatever the bytes, which the hardware's match does not.
GX_INLINE uint32 lanes_with_byte(uint32 byte) {
  uint32 peers = ~0U;
  GX_UNROLL
  for (int bit = 0; bit < 8; ++bit) {
    uint32 agreeing;
    asm volatile(
        "{ .reg .pred is_set; and.b32 %0, %1, %2; setp.ne.u32 is_set, %0, 0;"
        "  vote.sync.ballot.b32 %0, is_set, -1; @!is_set not.b32 %0, %0; }"
        : "=r"(agreeing)
        : "r"(byte), "r"(1 << bit));
    peers &= agreeing;
  }
  return peers;
}

GX_INLINE int count_bits(uint32 word) { return __popc(word); }
GX_INLINE int lowest_bit(uint32 word) { return __ffs(int(word)) - 1; }

template <class T>
GX_INLINE void atomic_add(T* target, T value) {
  using word = unsigned long long;
  if constexpr (is_same<T, int64> || is_same<T, uint64>) {
    atomicAdd(reinterpret_cast<word*>(target), word(value));
  } else {
    atomicAdd(target, value);
  }
}

// Of four aligned floats in global memory (sm_90 and later).
GX_INLINE void atomic_add_four(float* targets, const float* values) {
#if GX_CUDA_ARCH >= 900
  asm volatile("red.global.add.v4.f32 [%0], {%1, %2, %3, %4};" ::"l"(targets), "f"(values[0]),
               "f"(values[1]), "f"(values[2]), "f"(values[3])
               : "memory");
#endif
}

GX_INLINE void atomic_max(uint32* target, uint32 value) { atomicMax(target, value); }

// These three return the old value.
GX_INLINE uint32 fetch_and_add(uint32* target, uint32 value) { return atomicAdd(target, value); }
template <class Word>
GX_INLINE Word compare_and_swap(Word* target, Word expected, Word value) {
  return atomicCAS(target, expected, value);
}
GX_INLINE uint32 atomic_exchange(uint32* target, uint32 value) { return atomicExch(target, value); }

// Between two looks at what another block will write.
GX_INLINE void back_off() { __nanosleep(300); }

// For counters in global memory by which blocks signal each other. This returns the old value.
GX_INLINE uint32 increment(uint32* counter) { return atomicAdd(counter, 1U); }

GX_INLINE uint32 increment_releasing_and_acquiring(uint32* counter) {
  uint32 value;
  asm volatile("atom.acq_rel.gpu.add.u32 %0, [%1], 1;" : "=r"(value) : "l"(counter) : "memory");
  return value;
}

GX_INLINE uint32 load_acquiring(const uint32* counter) {
  uint32 value;
  asm volatile("ld.acquire.gpu.u32 %0, [%1];" : "=r"(value) : "l"(counter) : "memory");
  return value;
}

GX_INLINE void store_releasing(uint32* counter, uint32 value) {
  asm volatile("st.release.gpu.u32 [%0], %1;" ::"l"(counter), "r"(value) : "memory");
}

// For what is read only once, and so should not push anything else out of the caches.
template <class T>
GX_INLINE T load_once(const T* from) {
  if constexpr (sizeof(T) == 4) {
    uint32 word;
    asm volatile("ld.global.cs.b32 %0, [%1];" : "=r"(word) : "l"(from));
    return bit_cast<T>(word);
  } else if constexpr (sizeof(T) == 8 && alignof(T) == 8) {
    uint64 word;
    asm volatile("ld.global.cs.b64 %0, [%1];" : "=l"(word) : "l"(from));
    return bit_cast<T>(word);
  } else if constexpr (sizeof(T) == 16 && alignof(T) == 16) {
    ulonglong2 halves;
    asm volatile("ld.global.cs.v2.b64 {%0, %1}, [%2];"
                 : "=l"(halves.x), "=l"(halves.y)
                 : "l"(from));
    return bit_cast<T>(halves);
  } else {
    return *from;
  }
}

// The same for what is not read again soon.
template <class T>
GX_INLINE void store_once(T* to, const T& value) {
  if constexpr (sizeof(T) == 16 && alignof(T) == 16) {
    const auto halves = bit_cast<ulonglong2>(value);
    asm volatile("st.global.cs.v2.b64 [%0], {%1, %2};" ::"l"(to), "l"(halves.x), "l"(halves.y)
                 : "memory");
  } else {
    *to = value;
  }
}

// An element of global memory, or zero. Around a plain load the compiler makes a branch, works out
// the address anew within it, and often waits for one load before it starts the next.
template <class T>
GX_INLINE T load_if(const T* from, bool is_wanted) {
  if constexpr (sizeof(T) == 2) {
    uint16 bits = 0;
    asm volatile("{ .reg .pred p; setp.ne.u32 p, %2, 0; @p ld.global.b16 %0, [%1]; }"
                 : "+h"(bits)
                 : "l"(from), "r"(int(is_wanted)));
    return bit_cast<T>(bits);
  } else if constexpr (sizeof(T) == 4) {
    uint32 bits = 0;
    asm volatile("{ .reg .pred p; setp.ne.u32 p, %2, 0; @p ld.global.b32 %0, [%1]; }"
                 : "+r"(bits)
                 : "l"(from), "r"(int(is_wanted)));
    return bit_cast<T>(bits);
  } else if constexpr (sizeof(T) == 8 && alignof(T) == 8) {
    uint64 bits = 0;
    asm volatile("{ .reg .pred p; setp.ne.u32 p, %2, 0; @p ld.global.b64 %0, [%1]; }"
                 : "+l"(bits)
                 : "l"(from), "r"(int(is_wanted)));
    return bit_cast<T>(bits);
  } else {
    return is_wanted ? *from : T{};
  }
}

// An exit that is never taken. It ends a basic block, and so keeps the assembler from putting work
// on the first loads, which would wait for them, before the later ones.
GX_INLINE void after_all_loads() {
  asm volatile("{ .reg .pred p; setp.ne.u32 p, %0, 0; @p exit; }" ::"r"(opaque_zero()));
}

// Hides where the words came from. The compiler would otherwise split their load into one for each
// part that is used.
template <int Count>
GX_INLINE void keep_together(uint32 (&words)[Count]) {
  if constexpr (Count == 4) {
    asm("" : "+r"(words[0]), "+r"(words[1]), "+r"(words[2]), "+r"(words[3]));
  } else if constexpr (Count == 2) {
    asm("" : "+r"(words[0]), "+r"(words[1]));
  } else {
    asm("" : "+r"(words[0]));
  }
}

// The word that starts so many bits, modulo 32, into `low`.
GX_INLINE uint32 word_between(uint32 low, uint32 high, uint32 bits) {
  return __funnelshift_r(low, high, bits);
}

// Aligned for the widest swizzle pattern.
GX_INLINE char* shared_memory() {
  extern __shared__ __align__(1024) char bytes[];
  return bytes;
}

// From sm_90 on, a kernel may start while the one before it still runs, which hides the latency of
// the launch. It must not touch global memory until it has waited.
GX_INLINE void let_next_kernel_start() {
#if GX_CUDA_ARCH >= 900
  asm volatile("griddepcontrol.launch_dependents;");
#endif
}

GX_INLINE void wait_for_previous_kernel() {
#if GX_CUDA_ARCH >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

// With one zero and one NaN, which is positive: a GPU's sums of floats give no other.
GX_INLINE float canonical(float value) {
  asm("add.rn.f32 %0, %0, 0f00000000;" : "+f"(value));
  return value;
}

// Rounds two floats to a 16-bit type, with one instruction where there is one.
template <class T>
GX_INLINE uint32 round_pair(float low, float high) {
#if GX_CUDA_ARCH >= 800
  uint32 pair;
  if constexpr (is_same<T, float16>) {
    asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
  } else {
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
  }
  return pair;
#else
  return T(low).bits | uint32(T(high).bits) << 16;
#endif
}

// Starts a copy to shared memory (sm_80 and later). If not `valid`, it reads nothing and writes 0.
template <int Bytes>
GX_INLINE void start_copy(void* to, const void* from, bool valid) {
  const auto address = uint32(__cvta_generic_to_shared(to));
  if constexpr (Bytes == 16) {  // Only this size can bypass L1.
    asm volatile(
        "{ .reg .pred skip; setp.eq.u32 skip, %2, 0;"
        "  cp.async.cg.shared.global [%0], [%1], 16, skip; }" ::"r"(address),
        "l"(from), "r"(uint32(valid)));
  } else {
    asm volatile(
        "{ .reg .pred skip; setp.eq.u32 skip, %2, 0;"
        "  cp.async.ca.shared.global [%0], [%1], %3, skip; }" ::"r"(address),
        "l"(from), "r"(uint32(valid)), "n"(Bytes));
  }
}

GX_INLINE void commit_copies() {
#if GX_CUDA_ARCH >= 800
  asm volatile("cp.async.commit_group;" ::: "memory");
#endif
}

// Waits until at most `Pending` of this thread's committed groups of copies are in flight.
template <int Pending>
GX_INLINE void wait_for_copies() {
#if GX_CUDA_ARCH >= 800
  asm volatile("cp.async.wait_group %0;" ::"n"(Pending) : "memory");
#endif
}

}  // namespace gx::detail::device

#endif
