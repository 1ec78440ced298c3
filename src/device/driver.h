// A driver's table, loaded and checked, with the services that it calls back.
#pragma once

#include <keel/driver.h>

#include <atomic>
#include <list>
#include <mutex>
#include <optional>
#include <string>

#include "base/error.h"
#include "base/facts.h"
#include "base/object.h"
#include "loader/vendor_library.h"

namespace keel {

class Driver final : public Counted {
 public:
  // The host driver, if `path` is empty. One that does not load is still made, and knows why.
  Driver(std::string name, std::string path);

  [[nodiscard]] const std::string& name() const noexcept { return name_; }
  [[nodiscard]] const keel_driver& table() const noexcept { return table_; }
  // Only the host has memory that Keel can address, and launches that end with their work done.
  [[nodiscard]] bool is_host() const noexcept { return path_.empty(); }
  [[nodiscard]] bool loaded() const noexcept { return table_.size != 0; }

  // Asks the driver the first time. Fails with KEEL_UNAVAILABLE if it cannot be used.
  int32_t device_count();
  void describe(Facts& facts);

  // Throws what a table call reported.
  void check(keel_status status) const {
    if (status != KEEL_OK) throw_failure(status);
  }

  // The scheduler sets this; keel_services::wake calls it.
  std::atomic<void (*)(const Driver&)> on_wake{nullptr};

 private:
  struct Services : keel_services {
    Driver* owner;
  };

  static Services make_services(Driver& owner);
  void load();
  void probe();
  VendorLibrary& open_library(const keel_library_spec& spec);
  [[noreturn]] void throw_failure(keel_status status) const;

  std::string name_;
  std::string path_;
  Services services_;
  keel_driver table_{};

  std::mutex libraries_mutex_;
  std::list<VendorLibrary> libraries_;
  std::optional<SharedLibrary> plugin_;  // After the libraries, so that it is unloaded before them.

  std::mutex probe_mutex_;
  std::optional<int32_t> device_count_;
  std::string reason_;  // Why it is unavailable.
};

}  // namespace keel
