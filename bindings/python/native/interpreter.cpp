#include "interpreter.h"

#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <utility>

namespace keel::python {
namespace {

std::atomic<Errand*> newest_errand{nullptr};
std::atomic<bool> exiting{false};
std::atomic<int> running_callbacks{0};

keel_status call_with_gil(PyObject* reference, keel_status status) {
  const nb::gil_scoped_acquire gil;
  const nb::object function = nb::steal(reference);
  try {
    return nb::cast<keel_status>(function(status));
  } catch (nb::python_error& error) {
    error.discard_as_unraisable(function);
    return KEEL_INVALID_STATE;
  } catch (const std::exception&) {
    return KEEL_INTERNAL;
  }
}

void finish_callbacks() {
  const WithoutGil unlocked;
  exiting = true;
  while (const int running = running_callbacks) running_callbacks.wait(running);
}

}  // namespace

void post(std::unique_ptr<Errand> errand) noexcept {
  Errand* posted = errand.release();
  posted->next_ = newest_errand;
  while (!newest_errand.compare_exchange_weak(posted->next_, posted)) {
  }
}

void run_errands() noexcept {
  if (newest_errand.load(std::memory_order_relaxed) == nullptr) return;
  Errand* oldest = nullptr;
  for (Errand* errand = newest_errand.exchange(nullptr); errand != nullptr;) {
    Errand* older = std::exchange(errand->next_, oldest);
    oldest = std::exchange(errand, older);
  }
  const nb::error_scope pending;  // A handle can be released while an exception is on its way up.
  while (oldest != nullptr) {
    const std::unique_ptr<Errand> errand(std::exchange(oldest, oldest->next_));
    try {
      errand->run();
    } catch (nb::python_error& error) {
      error.discard_as_unraisable("keel");
    }
  }
}

WithoutGil::~WithoutGil() {
  try {
    PyEval_RestoreThread(state_);
  } catch (...) {
    // Before 3.14, an exiting Python ends a daemon thread here with pthread_exit(), whose unwinding would abort the
    // process. Do what later versions do.
    while (true) pause();
  }
  run_errands();
}

keel_status run_callback(void* user, keel_status status) noexcept {
  ++running_callbacks;
  const keel_status result = exiting ? KEEL_CANCELLED : call_with_gil(static_cast<PyObject*>(user), status);
  --running_callbacks;
  running_callbacks.notify_all();
  return result;
}

void guard_interpreter_exit() {
  nb::module_::import_("atexit").attr("register")(nb::cpp_function(finish_callbacks));
  pthread_atfork(nullptr, nullptr, [] { running_callbacks = 0; });  // Their threads stayed in the parent.
}

}  // namespace keel::python
