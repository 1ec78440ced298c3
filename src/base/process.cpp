#include "base/process.h"

#include <pthread.h>

#include <csignal>

#include "base/error.h"
#include "base/float_mode.h"

namespace keel {
namespace {

thread_local bool started_by_keel = false;

// A new thread inherits its creator's mask, which is the only way to have it blocked from its first instruction.
class SignalsBlocked {
 public:
  SignalsBlocked() {
    sigset_t blocked;
    sigfillset(&blocked);
    for (const int fault : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGPROF}) sigdelset(&blocked, fault);
    pthread_sigmask(SIG_BLOCK, &blocked, &before_);
  }
  SignalsBlocked(const SignalsBlocked&) = delete;
  SignalsBlocked& operator=(const SignalsBlocked&) = delete;
  ~SignalsBlocked() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

 private:
  sigset_t before_{};
};

}  // namespace

std::atomic<uint32_t> forks_so_far{0};

uint32_t watch_forks() noexcept {
  // The C library forgets the handler when this library is unloaded.
  [[maybe_unused]] static const int registered = pthread_atfork(nullptr, nullptr, [] {
    ++forks_so_far;
    started_by_keel = false;
  });
  return fork_generation();
}

std::thread start_thread(const char* name, std::function<void()> body) {
  const SignalsBlocked blocked;
  try {
    return std::thread([name, run = std::move(body)] {
      started_by_keel = true;
      pthread_setname_np(pthread_self(), name);
      const DefaultFloatMode mode;
      run();
    });
  } catch (const std::system_error& error) {
    fail(KEEL_OUT_OF_MEMORY, "could not start a thread: {}", error.what());
  }
}

bool on_keel_thread() noexcept { return started_by_keel; }

}  // namespace keel
