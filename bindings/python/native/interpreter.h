// The rules between Keel's threads and Python's. Python never holds the GIL while Keel works or waits, and Keel waits
// for the GIL only to run Python's own code: a queue's callback, a kernel, or a signal handler.
#pragma once

#include <keel/base.h>
#include <nanobind/nanobind.h>

#include <functional>
#include <memory>

namespace keel::python {

namespace nb = nanobind;

// Work that needs the GIL, left by a thread that may not wait for it. It is run and destroyed with the GIL held.
class Errand {
 public:
  virtual ~Errand() = default;
  virtual void run() {}

 private:
  friend void post(std::unique_ptr<Errand> errand) noexcept;
  friend void run_errands() noexcept;
  Errand* next_ = nullptr;
};

// Safe from any thread, even after the interpreter has gone. It takes no lock, so fork() cannot strand one.
void post(std::unique_ptr<Errand> errand) noexcept;

// Runs what has been posted, oldest first.
void run_errands() noexcept;

// Lets go of the GIL for a scope, and runs the errands on taking it back.
class WithoutGil {
 public:
  WithoutGil() : state_(PyEval_SaveThread()) {}
  ~WithoutGil();
  WithoutGil(const WithoutGil&) = delete;
  WithoutGil& operator=(const WithoutGil&) = delete;

 private:
  PyThreadState* state_;
};

// For any thread. Once the interpreter is exiting, it gives KEEL_CANCELLED instead.
keel_status with_gil(const std::function<keel_status()>& body) noexcept;

// A keel_interrupt_fn: runs Python's signal handlers, and leaves what they raise as this thread's exception.
int32_t check_signals(void* unused) noexcept;

uint32_t forks_so_far() noexcept;

// A keel_callback_fn. `user` is a reference, which it takes over, to a Python function from a status to a status.
keel_status run_callback(void* user, keel_status status) noexcept;

// Arranges that callbacks end before the interpreter does, and that later ones are cancelled.
void guard_interpreter_exit();

}  // namespace keel::python
