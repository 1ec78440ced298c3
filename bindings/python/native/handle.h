// Owning a Keel handle, and calling Keel.
#pragma once

#include <keel/keel.h>

#include <optional>
#include <stdexcept>
#include <string>
#include <utility>

#include "interpreter.h"

namespace keel::python {

// Reaches Python as keel.Error.
struct Failure : std::runtime_error {
  Failure(keel_status code, const std::string& message) : std::runtime_error(message), status(code) {}
  keel_status status;
};

void raise_failure(const Failure& failure) noexcept;

// For calls that only look something up, which are not worth handing the GIL over for.
inline void check(keel_status status) {
  if (status != KEEL_OK) throw Failure(status, keel_last_error());
}

// For every call that may work, wait, log or let go of memory.
template <typename Function, typename... Args>
void call(Function function, Args... args) {
  const WithoutGil unlocked;
  check(function(args...));
}

// One reference, or none.
template <typename Object, keel_status (*Release)(Object*) noexcept>
class Handle {
 public:
  Handle() = default;
  Handle(Handle&& other) noexcept : object_(std::exchange(other.object_, nullptr)) {}
  ~Handle() {
    if (object_ == nullptr) return;
    const WithoutGil unlocked;  // The last reference to a device joins its threads.
    Release(object_);
  }

  // Calls a function whose last parameter is the handle that it makes.
  template <typename Function, typename... Args>
  static Handle from(Function function, Args... args) {
    Handle made;
    call(function, args..., made.out());
    return made;
  }

  [[nodiscard]] Object* get() const { return object_; }
  Object** out() { return &object_; }

 private:
  Object* object_ = nullptr;
};

using Device = Handle<keel_device, keel_device_release>;
using Event = Handle<keel_event, keel_event_release>;
using Facts = Handle<keel_facts, keel_facts_release>;
using Graph = Handle<keel_graph, keel_graph_release>;
using Group = Handle<keel_group, keel_group_release>;
using Op = Handle<keel_op, keel_op_release>;
using Queue = Handle<keel_queue, keel_queue_release>;
using Registration = Handle<keel_registration, keel_registration_release>;
using Subscription = Handle<keel_subscription, keel_subscription_release>;

// One in host memory outlasts fork(): a child has the memory, so it wraps that again when it first needs a handle.
class Tensor : public Handle<keel_tensor, keel_tensor_release> {
 public:
  Tensor() = default;
  Tensor(Tensor&&) noexcept = default;
  ~Tensor() {
    if (device_.is_valid()) keel_tensor_release(std::exchange(*out(), nullptr));
  }

  template <typename Function, typename... Args>
  static Tensor from(Function function, Args... args) {
    Tensor made;
    call(function, args..., made.out());
    return made;
  }

  // NOLINTNEXTLINE(bugprone-derived-method-shadowing-base-method): a Tensor is never used as its base.
  [[nodiscard]] keel_tensor* get() const;
  void note_host_memory();
  // For a small allocation. While its device is held, releasing it is too brief to hand the GIL over for.
  void hold_device(nb::handle device) { device_ = nb::borrow(device); }
  // Null unless that has been noted.
  [[nodiscard]] const keel_tensor_desc* host_memory() const { return host_memory_.size > 0 ? &host_memory_ : nullptr; }

 private:
  keel_tensor_desc host_memory_{};
  mutable nb::object device_;
  mutable uint32_t forks_ = 0;
};

using OptionalQueue = std::optional<const Queue*>;

// Calls a function that ends in `queue, out_event`. Without a queue it runs at once and there is no event.
template <typename Function, typename... Args>
std::optional<Event> submit(OptionalQueue queue, Function function, Args... args) {
  if (queue) return Event::from(function, args..., (*queue)->get());
  call(function, args..., nullptr, nullptr);
  return std::nullopt;
}

}  // namespace keel::python
