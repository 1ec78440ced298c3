#include "device/driver.h"

#include <dlfcn.h>

#include <algorithm>
#include <cstring>

#include "base/callback.h"
#include "base/log.h"
#include "base/time.h"

namespace keel {

namespace host {
const keel_driver* driver_entry(const keel_services* services);
}

namespace {

std::string version_text(uint64_t version) {
  return format("{}.{}.{}", version / 1'000'000, version / 1000 % 1000, version % 1000);
}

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

Driver::Services Driver::make_services(Driver& owner) {
  Services services{};
  services.owner = &owner;
  services.size = sizeof(keel_services);
  services.version = KEEL_VERSION;
  services.fail = fail_callback;
  services.log = [](int32_t level, const char* message) noexcept { keel::log(level, "{}", message ? message : ""); };
  services.now_ns = keel::now_ns;
  services.library_open = [](const keel_services* self, const keel_library_spec* spec, void* functions,
                             keel_library** out_library) noexcept {
    const keel_status status = guard([&] {
      if (!self || !spec || !functions || !out_library) refuse("library_open: an argument is NULL");
      *out_library = nullptr;
      keel_library_spec known{};  // An older plugin's is shorter.
      std::memcpy(&known, spec, std::min(spec->size, sizeof known));
      if (!known.name || !known.files || (known.symbol_count > 0 && !known.symbols) ||
          spec->size < offsetof(keel_library_spec, symbol_count) + sizeof(size_t)) {
        refuse("library_open: spec is incomplete");
      }
      VendorLibrary& library = static_cast<const Services*>(self)->owner->open_library(known);
      library.bind(functions);
      *out_library = reinterpret_cast<keel_library*>(&library);
    });
    return status == KEEL_OK ? status : fail_callback(status, last_error());
  };
  services.library_called = [](keel_library* library, size_t symbol, int64_t started_ns) noexcept {
    reinterpret_cast<VendorLibrary*>(library)->count_call(symbol, keel::now_ns() - started_ns);
  };
  services.wake = [](const keel_services* self) noexcept {
    const Driver& driver = *static_cast<const Services*>(self)->owner;
    if (const auto wake = driver.on_wake.load()) wake(driver);
  };
  return services;
}

Driver::Driver(std::string name, std::string path)
    : name_(std::move(name)), path_(std::move(path)), services_(make_services(*this)) {
  try {
    load();
  } catch (const Error& error) {
    plugin_.reset();
    reason_ = error.what();
    log(KEEL_LOG_WARNING, "the driver '{}' is unavailable: {}", name_, reason_);
  }
}

void Driver::load() {
  keel_driver_entry_fn entry = host::driver_entry;
  if (!is_host()) {
    plugin_.emplace(path_, RTLD_NOW | RTLD_LOCAL);
    entry = reinterpret_cast<keel_driver_entry_fn>(plugin_->find("keel_driver_entry"));
    if (!entry) fail(KEEL_UNAVAILABLE, "{} does not export keel_driver_entry", path_);
  }
  const keel_driver* given = entry(&services_);
  if (!given) fail(KEEL_UNAVAILABLE, "keel_driver_entry of {} gave no table", path_);

  keel_driver table{};
  std::memcpy(&table, given, std::min(given->size, sizeof table));
  if (table.needs_version > KEEL_VERSION) {
    fail(KEEL_UNAVAILABLE, "{} is too new: it needs Keel {}, and this is {}", path_, version_text(table.needs_version),
         version_text(KEEL_VERSION));
  }
  if (const std::string missing = missing_slots(table, is_host()); !missing.empty()) {
    fail(KEEL_UNAVAILABLE, "the table of {}, whose size is {} bytes, lacks {}", path_, given->size, missing);
  }
  table_ = table;
}

VendorLibrary& Driver::open_library(const keel_library_spec& spec) {
  const std::lock_guard lock(libraries_mutex_);
  const auto known = std::ranges::find(libraries_, spec.name, &VendorLibrary::name);
  return known != libraries_.end() ? *known : libraries_.emplace_back(spec);
}

void Driver::probe() {
  const std::lock_guard lock(probe_mutex_);
  if (device_count_ || !reason_.empty()) return;
  try {
    int32_t count = 0;
    check(table_.device_count(&count));
    device_count_ = std::max(count, 0);
  } catch (const Error& error) {
    reason_ = error.what();
    log(KEEL_LOG_WARNING, "the driver '{}' is unavailable: {}", name_, reason_);
  }
}

int32_t Driver::device_count() {
  probe();
  if (!device_count_) fail(KEEL_UNAVAILABLE, "the driver '{}' is unavailable: {}", name_, reason_);
  return *device_count_;
}

void Driver::describe(Facts& facts) {
  probe();
  facts.add_int("available", device_count_ ? 1 : 0);
  if (!device_count_) facts.add_text("reason", reason_);
  facts.add_text("path", path_);
  facts.add_text("description", table_.description ? table_.description : "");
  facts.add_int("run_on_hardware", (table_.flags & KEEL_DRIVER_RUN_ON_HARDWARE) ? 1 : 0);
  facts.add_int("devices", device_count_.value_or(0));
  Facts& libraries = facts.add_group("libraries");
  const std::lock_guard lock(libraries_mutex_);
  for (const VendorLibrary& library : libraries_) library.describe(libraries.add_group(library.name().c_str()));
}

void Driver::throw_failure(keel_status status) const {
  // A timeout says that a wait ended, so no call or command may fail with it.
  const keel_status reported = status == KEEL_TIMEOUT ? KEEL_DEVICE_ERROR : status;
  if (take_explained()) throw Error(reported, last_error());
  fail(reported, "the driver '{}' gave {} and no reason", name_, status_name(status));
}

}  // namespace keel
