#include "drivers/common/plugin.h"

#include <map>
#include <mutex>

namespace keel {

namespace {

// Never destroyed: other threads may still be calling at exit.
struct LostFeatures {
  std::mutex mutex;
  std::map<std::string, std::string, std::less<>> reasons;
};

LostFeatures& lost_features() {
  static auto* const all = new LostFeatures;
  return *all;
}

}  // namespace

void lose_feature(std::string_view feature, std::string_view why) {
  LostFeatures& lost = lost_features();
  const std::lock_guard lock(lost.mutex);
  append_item(lost.reasons[std::string(feature)], why, "; ");
}

bool has_feature(std::string_view feature) {
  LostFeatures& lost = lost_features();
  const std::lock_guard lock(lost.mutex);
  return !lost.reasons.contains(feature);
}

void require_feature(std::string_view feature) {
  LostFeatures& lost = lost_features();
  const std::lock_guard lock(lost.mutex);
  if (const auto found = lost.reasons.find(feature); found != lost.reasons.end()) {
    fail(KEEL_UNSUPPORTED, "the feature '{}' is missing: {}", feature, found->second);
  }
}

void report_lost_features(keel_fact_fn add, void* sink) {
  LostFeatures& lost = lost_features();
  const std::lock_guard lock(lost.mutex);
  for (const auto& [feature, why] : lost.reasons) Reporter{add, sink}.text(feature.c_str(), why);
}

void forget_lost_features() {
  LostFeatures& lost = lost_features();
  const std::lock_guard lock(lost.mutex);
  lost.reasons.clear();
}

void check_keel(keel_status status) {
  if (status != KEEL_OK) throw Error(status, services->last_error());
}

}  // namespace keel
