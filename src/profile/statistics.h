// Counters that are always on. Adding to one takes no lock, and a reader may see it between two of its fields.
#pragma once

#include <array>
#include <atomic>
#include <string>
#include <string_view>

#include "base/facts.h"

namespace keel {

class Timing {
 public:
  // A time may stand for `weight` calls. With a weight of 0 only a failure counts.
  void add(int64_t ns, bool failed, int64_t weight = 1) noexcept;
  // For calls that are too brief to time each one: the first thousand are timed, and then one in 17.
  // Threads that give different `caller` numbers seldom write to the same cache line.
  [[nodiscard]] int64_t next_weight(size_t caller = 0) const noexcept {
    if (weighed_singly_.load(std::memory_order_relaxed) < kTimedSingly) return 1;
    return untimed_[caller % kShards].calls.load(std::memory_order_relaxed) >= kSampleWeight - 1 ? kSampleWeight : 0;
  }
  // Keeps the count exact.
  void note_weight(int64_t weight, size_t caller = 0) noexcept {
    (weight == 1 ? weighed_singly_ : untimed_[caller % kShards].calls)
        .fetch_add(weight == 1 ? 1 : 1 - weight, std::memory_order_relaxed);
  }
  void reset() noexcept;
  [[nodiscard]] bool empty() const noexcept { return longest_.load(std::memory_order_relaxed) < 0; }
  [[nodiscard]] int64_t count() const noexcept;
  [[nodiscard]] int64_t total_ns() const noexcept { return total_.load(std::memory_order_relaxed); }
  // Unless it is empty.
  void describe(const char* name, Facts& parent) const;

 private:
  // Each power of two is cut into eight, so the middle of a bucket is within a sixteenth of all that is in it.
  static constexpr int kFineBits = 3;
  static constexpr int kLongestBits = 48;
  static constexpr size_t kBuckets = (kLongestBits - kFineBits + 1) << kFineBits;
  static constexpr int64_t kTimedSingly = 1000;
  static constexpr int64_t kSampleWeight = 17;  // A prime, so as not to keep in step with a program's batches.
  static constexpr size_t kShards = 16;

  struct alignas(64) Shard {
    std::atomic<int64_t> calls{0};
  };

  std::atomic<int64_t> weighed_singly_{0};
  std::array<Shard, kShards> untimed_{};
  std::atomic<int64_t> total_{0};
  std::atomic<int64_t> failures_{0};
  std::atomic<int64_t> shortest_{INT64_MAX};
  std::atomic<int64_t> longest_{-1};
  std::array<std::atomic<int64_t>, kBuckets> buckets_{};
};

// Times a scope, which has failed if an exception ends it.
class Timed {
 public:
  explicit Timed(Timing& timing) noexcept;
  Timed(const Timed&) = delete;
  Timed& operator=(const Timed&) = delete;
  ~Timed();

 private:
  Timing& timing_;
  int64_t started_ns_;
  int exceptions_;
};

struct OperatorTimings {
  explicit OperatorTimings(std::string_view given) : name(given) {}

  const std::string name;
  Timing prepare;
  Timing plan;
  Timing execute;
};

class MemoryMeter {
 public:
  explicit MemoryMeter(std::string_view device) : device_(device) {}
  void add(int64_t bytes) noexcept;
  void reset() noexcept { peak_.store(used_.load()); }
  void describe(Facts& facts) const;

 private:
  std::string device_;
  std::atomic<int64_t> used_{0};
  std::atomic<int64_t> peak_{0};
};

enum class LinkCall : uint8_t { connect, accept, send, receive, probe, close };
const char* link_call_name(LinkCall call) noexcept;

// What these give lasts until the library is unloaded.
OperatorTimings& operator_timings(std::string_view name);
Timing& link_timing(LinkCall call);
Timing& vendor_timing(std::string_view library, std::string_view symbol);
MemoryMeter& memory_meter(std::string_view device);

void describe_statistics(Facts& facts);
void reset_statistics() noexcept;
void unload_statistics() noexcept;

}  // namespace keel
