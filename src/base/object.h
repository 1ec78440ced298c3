// Reference counting, for handles and for the objects behind them.
#pragma once

#include <atomic>
#include <cstdint>
#include <utility>

#include "base/process.h"

namespace keel {

class Counted {
 public:
  Counted() = default;
  Counted(const Counted&) = delete;
  Counted& operator=(const Counted&) = delete;
  virtual ~Counted() = default;

  void retain() const noexcept { references_.fetch_add(1, std::memory_order_relaxed); }
  void release() const noexcept {
    if (references_.fetch_sub(1, std::memory_order_acq_rel) == 1) delete this;
  }
  // A hint: others may let go of theirs at any moment.
  [[nodiscard]] bool has_one_reference() const noexcept { return references_.load(std::memory_order_acquire) == 1; }

 private:
  mutable std::atomic<int64_t> references_{1};
};

// Unlikely numbers, so that a stray pointer is seldom taken for a handle.
enum class Kind : uint32_t {
  device = 0x6B65'6C01,
  event,
  facts,
  graph,
  group,
  link,
  listener,
  message,
  op,
  queue,
  region,
  registration,
  share,
  subscription,
  tensor,
  trace,
  watch
};

// What a C handle points to.
class Object : public Counted {
 public:
  [[nodiscard]] Kind kind() const noexcept { return kind_; }
  [[nodiscard]] bool inherited() const noexcept { return generation_ != fork_generation(); }

 protected:
  explicit Object(Kind kind) noexcept : kind_(kind) {}

 private:
  Kind kind_;
  uint32_t generation_ = watch_forks();
};

template <class T>
class Ref {
 public:
  Ref() = default;
  explicit Ref(T& object) noexcept : object_(&object) { object_->retain(); }
  Ref(const Ref& other) noexcept : object_(other.object_) {
    if (object_) object_->retain();
  }
  Ref(Ref&& other) noexcept : object_(other.leak()) {}
  template <class Derived>
  Ref(Ref<Derived> other) noexcept : object_(other.leak()) {}  // NOLINT(google-explicit-constructor)
  Ref& operator=(Ref other) noexcept {
    std::swap(object_, other.object_);
    return *this;
  }
  ~Ref() {
    if (object_) object_->release();
  }

  // Takes over a reference that the caller already has.
  static Ref adopt(T* object) noexcept {
    Ref ref;
    ref.object_ = object;
    return ref;
  }
  [[nodiscard]] T* leak() noexcept { return std::exchange(object_, nullptr); }

  [[nodiscard]] T* get() const noexcept { return object_; }
  T& operator*() const noexcept { return *object_; }
  T* operator->() const noexcept { return object_; }
  explicit operator bool() const noexcept { return object_ != nullptr; }

 private:
  T* object_ = nullptr;
};

template <class T, class... Args>
Ref<T> make(Args&&... args) {
  return Ref<T>::adopt(new T(std::forward<Args>(args)...));
}

}  // namespace keel
