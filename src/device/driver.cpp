#include "device/driver.h"

#include <algorithm>

#include "base/callback.h"
#include "base/log.h"
#include "base/shortage.h"

namespace keel {

namespace host {
const keel_driver* driver_entry(const keel_services* services);
}

namespace {

std::string missing_slots(const keel_driver& table, bool is_host) {
  std::string missing;
#define KEEL_NEED(slot) \
  if (!table.slot) append_item(missing, #slot)
  KEEL_NEED(device_count);
  KEEL_NEED(device_open);
  KEEL_NEED(device_close);
  KEEL_NEED(allocate);
  KEEL_NEED(deallocate);
  KEEL_NEED(supports);
  KEEL_NEED(prepare);
  KEEL_NEED(program_destroy);
  KEEL_NEED(plan);
  KEEL_NEED(plan_destroy);
  KEEL_NEED(launch);
  if (table.context_open) {
    KEEL_NEED(context_close);
  }
  if (!is_host) {
    KEEL_NEED(stream_create);
    KEEL_NEED(stream_destroy);
    KEEL_NEED(upload);
    KEEL_NEED(download);
    KEEL_NEED(fence_record);
    KEEL_NEED(fence_wait);
    KEEL_NEED(fence_destroy);
  }
#undef KEEL_NEED
  return missing;
}

}  // namespace

void FactSink::add(void* sink, const keel_attr* fact) noexcept {
  auto& to = *static_cast<FactSink*>(sink);
  try {
    check_attr(*fact, "a fact from the driver");
    if (fact->kind != KEEL_ATTR_HANDLE) to.facts.add(*fact);
  } catch (...) {
    to.failure = std::current_exception();
  }
}

Driver::Driver(std::string name, std::string path)
    : name_(std::move(name)),
      plugin_(std::move(path),
              [this] {
                if (const auto wake = on_wake.load()) wake(*this);
              }),
      is_host_(plugin_.path().empty()) {
  try {
    const auto lacks = [&](const keel_driver& table) { return missing_slots(table, is_host()); };
    table_ = plugin_.load<keel_driver>("keel_driver_entry", lacks, host::driver_entry);
  } catch (const Error& error) {
    if (is_shortage(error)) throw;
    reason_ = error.what();
    log(KEEL_LOG_WARNING, "the driver '{}' is unavailable: {}", name_, reason_);
  }
}

void Driver::probe() {
  const std::lock_guard lock(probe_mutex_);
  if (device_count_) return;
  if (reason_.empty()) {
    try {
      int32_t count = 0;
      check(table_.device_count(&count));
      device_count_ = std::max(count, 0);
      return;
    } catch (const Error& error) {
      log(KEEL_LOG_WARNING, "the driver '{}' is unavailable: {}", name_, error.what());
      if (is_shortage(error)) throw;
      reason_ = error.what();
    }
  }
  throw Error(KEEL_UNAVAILABLE, reason_);
}

int32_t Driver::device_count() {
  explain([&] { return format("the driver '{}' is unavailable", name_); }, [&] { probe(); });
  return *device_count_;
}

void Driver::describe(Facts& facts) {
  std::optional<Error> failure;
  try {
    probe();
  } catch (const Error& error) {
    failure = error;
  }
  facts.add_int("available", failure ? 0 : 1);
  if (failure) facts.add_text("reason", failure->what());
  facts.add_text("path", plugin_.path());
  facts.add_text("description", table_.description ? table_.description : "");
  facts.add_int("run_on_hardware", (table_.flags & KEEL_DRIVER_RUN_ON_HARDWARE) ? 1 : 0);
  facts.add_int("devices", failure ? 0 : *device_count_);
  FactSink missing{facts.add_group("missing_features")};
  if (!failure && table_.missing_features) table_.missing_features(FactSink::add, &missing);
  missing.check();
  plugin_.describe_libraries(facts);
}

void Driver::throw_failure(keel_status status) const {
  // A timeout says that a wait ended, so no call or command may fail with it.
  const keel_status reported = status == KEEL_TIMEOUT ? KEEL_DEVICE_ERROR : status;
  if (take_explained()) throw Error(reported, last_error());
  fail(reported, "the driver '{}' gave {} and no reason", name_, status_name(status));
}

}  // namespace keel
