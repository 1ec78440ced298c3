// An open processor, and one user's context on it, as the driver knows them.
#pragma once

#include <keel/driver_interop.h>
#include <keel/driver_profiler.h>

#include <atomic>
#include <span>
#include <string>

#include "device/budget.h"
#include "device/drivers.h"
#include "device/interrupt.h"

namespace keel {

class Processor final : public Counted {
 public:
  explicit Processor(ProcessorId id);
  ~Processor() override;

  [[nodiscard]] Driver& driver() const noexcept { return *id_.driver; }
  [[nodiscard]] const keel_driver& table() const noexcept { return driver().table(); }
  [[nodiscard]] int32_t index() const noexcept { return id_.index; }
  [[nodiscard]] bool is_host() const noexcept { return driver().is_host(); }
  [[nodiscard]] void* native() const noexcept { return native_; }
  [[nodiscard]] const std::string& name() const noexcept { return name_; }
  [[nodiscard]] const keel_driver_profiler& profiler() const noexcept { return profiler_; }
  [[nodiscard]] const keel_driver_interop& interop() const noexcept { return interop_; }
  // Whether its memory handles are addresses in one space.
  [[nodiscard]] bool has_addresses() const noexcept {
    return is_host() || (table().flags & KEEL_DRIVER_ADDRESSES) != 0;
  }
  [[nodiscard]] bool can_access(const Processor& peer) const;
  void enable_access(const Processor& peer);
  // Whether its commands may take tensors of `other` now.
  [[nodiscard]] bool reaches(const Processor& other) const noexcept {
    return &other == this ||
           (is_sibling(other) && ((peers_.load(std::memory_order_acquire) >> other.index()) & 1) != 0);
  }
  [[nodiscard]] bool times_nodes() const noexcept {
    return is_host() || (profiler_.fence_times && (profiler_.flags & KEEL_PROFILER_NODE_TIMES) != 0);
  }
  // Adds those that a slot of the driver's gives for `subject`, unless the slot is null.
  void add_facts(keel_status (*ask)(void*, keel_fact_fn, void*), void* subject, Facts& facts) const;

 private:
  static constexpr int32_t kMostPeers = 64;
  [[nodiscard]] bool is_sibling(const Processor& other) const noexcept {
    return &other.driver() == &driver() && other.index() < kMostPeers;
  }

  ProcessorId id_;
  std::string name_;
  keel_driver_profiler profiler_;
  keel_driver_interop interop_;
  std::atomic<uint64_t> peers_{0};  // A bit for each index that it has access to.
  void* native_ = nullptr;
};

// The scheduler's Context completes this.
class Device : public Object {
 public:
  static constexpr Kind kKind = Kind::device;
  ~Device() override;

  [[nodiscard]] Processor& processor() const noexcept { return *processor_; }
  [[nodiscard]] void* native() const noexcept { return native_; }
  // How much of the processor one command takes, and how much of it there is.
  [[nodiscard]] int32_t width() const noexcept { return width_; }
  [[nodiscard]] int32_t capacity() const noexcept { return capacity_; }
  [[nodiscard]] Budget& budget() const noexcept { return *budget_; }
  [[nodiscard]] Interrupt& interrupt() const noexcept { return interrupt_; }
  [[nodiscard]] Ref<Facts> facts() const;

  // What a context's queues share. They may outlive it, so its address could not stand for it.
  struct Ledger final : Counted {
    std::optional<Error> unreported;  // The failure of a queue that nobody has a handle to. Under the engine's lock.
  };
  [[nodiscard]] Ledger& ledger() const noexcept { return *ledger_; }

  void mark_closed() noexcept { closed_.store(true, std::memory_order_relaxed); }
  [[nodiscard]] bool closed() const noexcept { return closed_.load(std::memory_order_relaxed); }
  void check_open() const {
    if (closed()) fail(KEEL_CLOSED, "the device '{}' is closed", processor_->name());
  }

 protected:
  Device(Processor& processor, std::span<const keel_attr> options);

 private:
  Ref<Processor> processor_;
  Ref<Ledger> ledger_ = make<Ledger>();
  Ref<Budget> budget_ = make<Budget>(memory_meter(processor_->name()));
  void* native_ = nullptr;
  int32_t width_ = 1;
  int32_t capacity_ = 1;
  std::atomic<bool> closed_{false};
  mutable Interrupt interrupt_;
};

}  // namespace keel
