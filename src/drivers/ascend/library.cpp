#include "library.h"

#include <map>
#include <mutex>

#include "base/error.h"
#include "vendor/cann/hccl_types.h"

namespace keel::ascend {

const keel_services* services;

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

// ACL's and HCCL's statuses do not collide.
keel_status status_for(int status) {
  switch (status) {
    case ACL_ERROR_BAD_ALLOC:
    case ACL_ERROR_RT_MEMORY_ALLOCATION:
    case ACL_ERROR_RT_NO_STREAM_RESOURCE:
    case HCCL_E_MEMORY:
      return KEEL_OUT_OF_MEMORY;
    case ACL_ERROR_FEATURE_UNSUPPORTED:
    case ACL_ERROR_RT_FEATURE_NOT_SUPPORT:
    case HCCL_E_NOT_SUPPORT:
      return KEEL_UNSUPPORTED;
    default:
      return KEEL_DEVICE_ERROR;
  }
}

}  // namespace

const char* (*recent_message)() = nullptr;

bool counts_as_failure(int status) noexcept {
  return status != 0 && status != HCCL_E_AGAIN && status != ACL_ERROR_RT_STREAM_SYNC_TIMEOUT &&
         status != ACL_ERROR_RT_EVENT_SYNC_TIMEOUT && status != ACL_ERROR_REPEAT_INITIALIZE &&
         status != ACL_ERROR_RT_CONTEXT_NULL;
}

Symbol::Symbol(Library& library, const char* name, const char* need)
    : library_(library), index_(library.symbols_.size()), name_(name), need_(need) {
  library.symbols_.push_back(this);
}

void Symbol::require() const {
  if (address_) return;
  library_.require();
  fail(KEEL_UNSUPPORTED, "this CANN lacks {}", name_);
}

void Symbol::check(int status) const {
  if (status == 0) return;
  const char* const given = recent_message ? recent_message() : nullptr;
  std::string message;
  for (const std::string_view word : split(given ? given : "", " \t\r\n")) append_item(message, word, " ");
  fail(status_for(status), "CANN's {} gave {}{}{}", name_, status, message.empty() ? "" : ": ", message);
}

void Symbol::count(int64_t started_ns, bool failed) const noexcept {
  services->library_called(library_.handle_, index_, started_ns, failed ? 1 : 0);
}

void Library::load() {
  std::vector<keel_symbol> listed;
  for (const Symbol* symbol : symbols_) {
    const bool required = std::string_view(symbol->need_) == CANN_REQUIRED;
    listed.push_back({symbol->name_, nullptr, listed.size() * sizeof(void*),
                      required ? KEEL_SYMBOL_REQUIRED : KEEL_SYMBOL_OPTIONAL});
  }
  // The first two are what CANN's set_env.sh sets. Its devlib and stub folders hold only stubs for linking.
  const keel_library_spec spec{.size = sizeof spec,
                               .name = name_,
                               .files = files_,
                               .folders =
                                   "$ASCEND_HOME_PATH/lib64:$ASCEND_TOOLKIT_HOME/lib64:"
                                   "/usr/local/Ascend/cann/lib64:/usr/local/Ascend/ascend-toolkit/latest/lib64",
                               .setting = "KEEL_ASCEND_PATH",
                               .flags = flags_ | KEEL_LIBRARY_PINNED,
                               .symbols = listed.data(),
                               .symbol_count = listed.size()};
  std::vector<void*> addresses(symbols_.size());
  const bool found = services->library_open(services, &spec, static_cast<void*>(addresses.data()), &handle_) == KEEL_OK;
  for (Symbol* symbol : symbols_) symbol->address_ = addresses[symbol->index_];
  if (!found) {
    reason_ = services->last_error();
    if (!feature_) throw Error(KEEL_UNAVAILABLE, reason_);
    return lose_feature(feature_, reason_);
  }
  for (const Symbol* symbol : symbols_) {
    if (!*symbol && *symbol->need_ != '\0') lose_feature(symbol->need_, format("this CANN lacks {}", symbol->name_));
  }
}

void Library::require() const {
  if (!loaded()) throw Error(KEEL_UNSUPPORTED, reason_);
}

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

}  // namespace keel::ascend
