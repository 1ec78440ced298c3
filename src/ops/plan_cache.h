// An operator's plans. Those that it keeps for good are found with no lock and no write; the rest come and go.
#pragma once

#include <forward_list>
#include <mutex>

#include "ops/plan.h"

namespace keel {

class PlanCache {
 public:
  static constexpr size_t kMostRecent = 64;

  enum class Keep : uint8_t {
    no,
    if_few,  // Unless it keeps several already.
    always,
  };

  // `held` is set unless the plan lasts as long as the cache.
  struct Found {
    const Plan& plan;
    Ref<const Plan> held;
  };

  [[nodiscard]] Found find(const Prepared& prepared, Ports ports, Keep keep);
  [[nodiscard]] size_t size();

 private:
  static constexpr int kBucketBits = 6;

  struct Entry {
    uint64_t hash;
    Ref<const Plan> plan;
    const Entry* next = nullptr;  // In its bucket.
  };

  std::atomic<const Entry*>& bucket_of(uint64_t hash) noexcept;
  [[nodiscard]] const Plan* find_kept(uint64_t hash, Ports ports) noexcept;

  std::array<std::atomic<const Entry*>, 1 << kBucketBits> buckets_{};
  std::mutex mutex_;
  std::forward_list<Entry> kept_;
  size_t kept_count_ = 0;
  std::vector<Entry> recent_;  // Most recently used first.
};

}  // namespace keel
