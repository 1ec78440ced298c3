// A context's memory budget, and the charges against it.
#pragma once

#include <mutex>

#include "base/object.h"
#include "profile/statistics.h"

namespace keel {

class Budget final : public Counted {
 public:
  static constexpr int64_t kUnlimited = 0;
  struct Usage {
    int64_t limit = kUnlimited;
    int64_t used = 0;       // Charged before allocating, so that two threads cannot pass the limit together.
    int64_t allocated = 0;  // Confirmed afterwards, so that an allocation that failed is never reported.
    int64_t peak = 0;       // Of `allocated`.
  };

  explicit Budget(MemoryMeter& of_device) noexcept : meter_(of_device) {}

  // A limit below what is in use takes nothing away, and refuses more.
  void set_limit(int64_t bytes) noexcept;
  [[nodiscard]] Usage usage() noexcept;

 private:
  friend class Charge;
  MemoryMeter& meter_;
  std::mutex mutex_;
  Usage usage_;
};

// Bytes that count against a budget for as long as this lasts. One thread changes it at a time.
class Charge {
 public:
  explicit Charge(Budget& budget) noexcept : budget_(budget) {}
  Charge(const Charge&) = delete;
  Charge& operator=(const Charge&) = delete;
  ~Charge() { reduce(bytes_); }

  [[nodiscard]] bool try_add(int64_t bytes) noexcept;
  // Fails with KEEL_OUT_OF_MEMORY.
  void add(int64_t bytes);
  // What has been added has been allocated, and so counts towards the peak.
  void confirm() noexcept;
  // What has not been confirmed goes first.
  void reduce(int64_t bytes) noexcept;

 private:
  Ref<Budget> budget_;
  int64_t bytes_ = 0;
  int64_t confirmed_ = 0;
};

}  // namespace keel
