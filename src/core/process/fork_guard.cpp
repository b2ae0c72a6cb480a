#include "core/process/fork_guard.hpp"

#include <pthread.h>

#include <atomic>
#include <chrono>
#include <thread>

namespace gx::detail {
namespace {

using namespace std::chrono_literals;

// Each thread has a flag of its own, which costs a fraction of what a shared lock would. A thread
// raises it and then looks at the gate, and a fork closes the gate and then looks at the flags.
struct alignas(64) presence {
  std::atomic<bool> is_inside = false;
  std::atomic<bool> is_taken = true;
  int depth = 0;  // of the thread's guards
  presence* next = nullptr;
};

std::atomic<bool> is_closed = false;
std::atomic<presence*> everyone = nullptr;  // which are reused, and never freed

thread_local presence* own_presence = nullptr;
pthread_key_t thread_end;

void give_back(void* taken) {
  own_presence = nullptr;
  static_cast<presence*>(taken)->is_taken = false;
}

[[gnu::noinline]] presence& take_presence() {
  presence* found = everyone;
  while (found != nullptr && found->is_taken.exchange(true)) found = found->next;
  if (found == nullptr) {
    found = new presence{.next = everyone};
    while (!everyone.compare_exchange_weak(found->next, found)) {
    }
  }
  pthread_setspecific(thread_end, found);
  return *(own_presence = found);
}

presence& of_this_thread() { return own_presence != nullptr ? *own_presence : take_presence(); }

void doze() { std::this_thread::sleep_for(100us); }

void enter() {
  presence& own = of_this_thread();
  if (own.depth++ > 0) return;
  for (own.is_inside = true; is_closed; own.is_inside = true) {
    own.is_inside = false;
    while (is_closed) doze();
  }
}

void leave() {
  presence& own = *own_presence;
  if (--own.depth == 0) own.is_inside.store(false, std::memory_order_release);
}

bool others_leave_within(std::chrono::seconds patience) {
  const auto deadline = std::chrono::steady_clock::now() + patience;
  for (const presence* other = everyone; other != nullptr; other = other->next) {
    for (; other != own_presence && other->is_inside; doze()) {
      if (std::chrono::steady_clock::now() > deadline) return false;
    }
  }
  return true;
}

void before_fork() {
  for (std::chrono::seconds patience = 1s;; patience *= 2) {
    while (is_closed.exchange(true)) doze();
    if (others_leave_within(patience)) break;
    // A thread inside may be waiting for one that is held at the gate, so it opens now and then.
    is_closed = false;
    std::this_thread::sleep_for(10ms);
  }
  ++of_this_thread().depth;  // Other handlers may call gx.
}

void in_parent() {
  --own_presence->depth;
  is_closed = false;
}

void in_child() {
  for (presence* other = everyone; other != nullptr; other = other->next) {
    if (other == own_presence) continue;
    other->is_taken = other->is_inside = false;
    other->depth = 0;
  }
  in_parent();
}

// Before a fork, handlers run in the reverse of this order. So this one comes after gx's others,
// which may wait for threads to end, and before OpenBLAS's, which stops the threads of a product.
[[gnu::constructor(101)]] void watch_forks() {
  pthread_key_create(&thread_end, give_back);
  pthread_atfork(before_fork, in_parent, in_child);
}

}  // namespace

fork_guard::fork_guard() { enter(); }
fork_guard::~fork_guard() { leave(); }

// With --wrap=NAME, the linker sends the library's calls of NAME here.
// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming)
extern "C" {
int __real_pthread_mutex_lock(pthread_mutex_t* mutex);
int __real_pthread_mutex_trylock(pthread_mutex_t* mutex);
int __real_pthread_mutex_unlock(pthread_mutex_t* mutex);
int __real___cxa_guard_acquire(void* guard);
void __real___cxa_guard_release(void* guard);
void __real___cxa_guard_abort(void* guard);
}

#pragma GCC visibility push(hidden)
extern "C" {

int __wrap_pthread_mutex_lock(pthread_mutex_t* mutex) {
  enter();
  const int status = __real_pthread_mutex_lock(mutex);
  if (status != 0) leave();
  return status;
}

int __wrap_pthread_mutex_trylock(pthread_mutex_t* mutex) {
  enter();
  const int status = __real_pthread_mutex_trylock(mutex);
  if (status != 0) leave();
  return status;
}

int __wrap_pthread_mutex_unlock(pthread_mutex_t* mutex) {
  const int status = __real_pthread_mutex_unlock(mutex);
  if (status == 0) leave();
  return status;
}

int __wrap___cxa_guard_acquire(void* guard) {
  enter();
  const int must_initialise = __real___cxa_guard_acquire(guard);
  if (must_initialise == 0) leave();
  return must_initialise;
}

void __wrap___cxa_guard_release(void* guard) {
  __real___cxa_guard_release(guard);
  leave();
}

void __wrap___cxa_guard_abort(void* guard) {
  __real___cxa_guard_abort(guard);
  leave();
}
}
#pragma GCC visibility pop
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)

}  // namespace gx::detail
