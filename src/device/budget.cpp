#include "device/budget.h"

#include <algorithm>

#include "base/error.h"

namespace keel {

void Budget::set_limit(int64_t bytes) noexcept {
  const std::lock_guard lock(mutex_);
  usage_.limit = bytes;
}

Budget::Usage Budget::usage() noexcept {
  const std::lock_guard lock(mutex_);
  return usage_;
}

bool Charge::try_add(int64_t bytes) noexcept {
  const std::lock_guard lock(budget_->mutex_);
  Budget::Usage& usage = budget_->usage_;
  if (bytes > 0 && bytes > (usage.limit != Budget::kUnlimited ? usage.limit : INT64_MAX) - usage.used) return false;
  bytes_ += bytes;
  usage.used += bytes;
  return true;
}

void Charge::confirm() noexcept {
  if (bytes_ == confirmed_) return;
  const std::lock_guard lock(budget_->mutex_);
  Budget::Usage& usage = budget_->usage_;
  const int64_t change = bytes_ - std::exchange(confirmed_, bytes_);
  usage.allocated += change;
  usage.peak = std::max(usage.peak, usage.allocated);
  budget_->meter_.add(change);
}

void Charge::add(int64_t bytes) {
  if (try_add(bytes)) return;
  const Budget::Usage usage = budget_->usage();
  fail(KEEL_OUT_OF_MEMORY, "{} more bytes would pass this context's memory_budget of {}, of which {} are in use", bytes,
       usage.limit, usage.used);
}

void Charge::reduce(int64_t bytes) noexcept {
  if (bytes == 0) return;
  {
    const std::lock_guard lock(budget_->mutex_);
    bytes_ -= bytes;
    budget_->usage_.used -= bytes;
  }
  if (confirmed_ > bytes_) confirm();
}

}  // namespace keel
