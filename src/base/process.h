// Living in someone else's process: forks, unloading and threads.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <thread>

namespace keel {

extern std::atomic<uint32_t> forks_so_far;

// Rises in the child of each fork(), once `watch_forks` has been called.
inline uint32_t fork_generation() noexcept { return forks_so_far.load(std::memory_order_relaxed); }
uint32_t watch_forks() noexcept;

// One T for the process, made on first use. A forked child gets a fresh one, since the parent's may be locked and its
// threads are gone. Nothing destroys it at exit, when other threads may still be using it.
template <class T>
class PerProcess {
 public:
  T& get() {
    Slot* current = slot_.load(std::memory_order_acquire);
    if (current && current->generation == fork_generation()) return current->value;
    auto fresh = std::make_unique<Slot>();
    fresh->parents = current;
    if (!slot_.compare_exchange_strong(current, fresh.get(), std::memory_order_acq_rel)) return current->value;
    return fresh.release()->value;
  }

  T* peek() noexcept {
    Slot* current = slot_.load(std::memory_order_acquire);
    return current && current->generation == fork_generation() ? &current->value : nullptr;
  }

  // For unloading, when nothing can use it any more.
  void destroy() noexcept {
    if (peek()) delete slot_.exchange(nullptr);
  }

 private:
  struct Slot {
    uint32_t generation = watch_forks();
    Slot* parents = nullptr;  // Kept reachable, for leak checkers.
    T value;
  };
  std::atomic<Slot*> slot_{nullptr};
};

// Starts a thread that takes none of the process's asynchronous signals and has the default floating-point mode.
std::thread start_thread(const char* name, std::function<void()> body);
bool on_keel_thread() noexcept;

// Tells the core that this thread is spinning.
inline void relax() noexcept {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("isb");  // Most cores treat `yield` as no instruction at all, and callers count their turns.
#endif
}

}  // namespace keel
