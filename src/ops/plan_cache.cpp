#include "ops/plan_cache.h"

#include <algorithm>

namespace keel {
namespace {

constexpr size_t kFewKept = 16;
constexpr size_t kMostKept = 4096;

}  // namespace

std::atomic<const PlanCache::Entry*>& PlanCache::bucket_of(uint64_t hash) noexcept {
  return buckets_[(hash * 0x9E37'79B9'7F4A'7C15) >> (64 - kBucketBits)];
}

const Plan* PlanCache::find_kept(uint64_t hash, Ports ports) noexcept {
  for (const Entry* entry = bucket_of(hash).load(std::memory_order_acquire); entry; entry = entry->next) {
    if (entry->hash == hash && entry->plan->fits(ports)) return entry->plan.get();
  }
  return nullptr;
}

PlanCache::Found PlanCache::find(const Prepared& prepared, Ports ports, Keep keep) {
  const uint64_t hash = Plan::hash_of(ports);
  if (const Plan* kept = find_kept(hash, ports)) return {*kept, {}};

  const auto fits = [&](const Entry& entry) { return entry.hash == hash && entry.plan->fits(ports); };
  std::unique_lock lock(mutex_);
  auto cached = std::ranges::find_if(recent_, fits);
  const auto make_unlocked = [&]() -> Ref<const Plan> {
    lock.unlock();
    Ref<const Plan> made = make<Plan>(prepared, ports);
    lock.lock();
    cached = std::ranges::find_if(recent_, fits);
    return cached == recent_.end() ? made : cached->plan;
  };
  const Ref<const Plan> plan = cached == recent_.end() ? make_unlocked() : cached->plan;
  if (const Plan* kept = find_kept(hash, ports)) return {*kept, {}};  // Another thread was quicker.

  if (keep == Keep::always || (keep == Keep::if_few && kept_count_ < kFewKept)) {
    if (kept_count_ == kMostKept) fail(KEEL_LIMIT_EXCEEDED, "it already keeps the plans of {} layouts", kMostKept);
    bucket_of(hash).store(&kept_.emplace_front(Entry{hash, plan, bucket_of(hash).load()}), std::memory_order_release);
    ++kept_count_;
    if (cached != recent_.end()) recent_.erase(cached);
  } else if (cached != recent_.end()) {
    std::rotate(recent_.begin(), cached, cached + 1);
  } else {
    if (recent_.size() == kMostRecent) recent_.pop_back();
    recent_.insert(recent_.begin(), {hash, plan});
  }
  return {*plan, plan};
}

size_t PlanCache::size() {
  const std::lock_guard lock(mutex_);
  return kept_count_ + recent_.size();
}

}  // namespace keel
