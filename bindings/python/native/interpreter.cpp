#include "interpreter.h"

#include <keel/queue.h>
#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <utility>

namespace keel::python {
namespace {

std::atomic<Errand*> newest_errand{nullptr};
std::atomic<bool> exiting{false};
std::atomic<int> running_callbacks{0};
std::atomic<uint32_t> fork_count{0};
unsigned long main_thread = 0;

keel_status call_once(PyObject* reference, keel_status status) {
  const nb::object function = nb::steal(reference);
  try {
    return nb::cast<keel_status>(function(status));
  } catch (nb::python_error& error) {
    const nb::object exception = nb::borrow(error.value());
    error.discard_as_unraisable(function);
    const nb::object text = nb::steal(PyObject_Repr(exception.ptr()));
    const char* message = text ? PyUnicode_AsUTF8AndSize(text.ptr(), nullptr) : nullptr;
    PyErr_Clear();  // Its __repr__ may have raised.
    return keel_set_last_error(KEEL_INVALID_STATE, message);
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

keel_status with_gil(const std::function<keel_status()>& body) noexcept {
  ++running_callbacks;
  keel_status result = KEEL_CANCELLED;
  if (!exiting) {
    const nb::gil_scoped_acquire gil;
    try {
      result = body();
    } catch (const std::exception&) {
      result = KEEL_INTERNAL;
    }
  }
  --running_callbacks;
  running_callbacks.notify_all();
  return result;
}

int32_t check_signals(void* /*unused*/) noexcept {
  if (PyThread_get_thread_ident() != main_thread || exiting) return 0;
  const nb::gil_scoped_acquire gil;
  return PyErr_Occurred() || PyErr_CheckSignals() != 0 ? 1 : 0;
}

uint32_t forks_so_far() noexcept { return fork_count.load(std::memory_order_relaxed); }

keel_status run_callback(void* user, keel_status status) noexcept {
  return with_gil([&] { return call_once(static_cast<PyObject*>(user), status); });
}

void guard_interpreter_exit() {
  nb::module_::import_("atexit").attr("register")(nb::cpp_function(finish_callbacks));
  main_thread = nb::cast<unsigned long>(nb::module_::import_("threading").attr("main_thread")().attr("ident"));
  pthread_atfork(nullptr, nullptr, [] {
    running_callbacks = 0;  // Their threads stayed in the parent.
    main_thread = PyThread_get_thread_ident();
    ++fork_count;
  });
}

}  // namespace keel::python
