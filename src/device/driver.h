// A driver's table, loaded and checked.
#pragma once

#include <keel/driver.h>

#include <atomic>
#include <exception>
#include <mutex>
#include <optional>
#include <string>

#include "base/descriptor.h"
#include "base/error.h"
#include "base/facts.h"
#include "base/object.h"
#include "loader/plugin.h"

namespace keel {

// Takes the facts that a driver gives.
struct FactSink {
  static void add(void* sink, const keel_attr* fact) noexcept;
  void check() const {
    if (failure) std::rethrow_exception(failure);
  }

  Facts& facts;
  std::exception_ptr failure;
};

class Driver final : public Counted {
 public:
  // The host driver, if `path` is empty. One that does not load is still made, and knows why.
  Driver(std::string name, std::string path);
  // One that is built in, and is not the host's.
  Driver(std::string name, const keel_driver& table) : name_(std::move(name)), plugin_(""), table_(table) {}

  [[nodiscard]] const std::string& name() const noexcept { return name_; }
  [[nodiscard]] const keel_driver& table() const noexcept { return table_; }
  // Only the host has memory that Keel can address, and launches that end with their work done.
  [[nodiscard]] bool is_host() const noexcept { return is_host_; }
  [[nodiscard]] bool loaded() const noexcept { return table_.size != 0; }

  // One of its further tables, with null for each slot that it lacks.
  template <class Table>
  [[nodiscard]] Table find_table(const char* table_name) const noexcept {
    return known_part(static_cast<const Table*>(table_.find_table ? table_.find_table(table_name) : nullptr));
  }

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
  void probe();
  [[noreturn]] void throw_failure(keel_status status) const;

  std::string name_;
  Plugin plugin_;
  bool is_host_ = false;
  keel_driver table_{};

  std::mutex probe_mutex_;
  std::optional<int32_t> device_count_;
  std::string reason_;  // Why it is unavailable.
};

}  // namespace keel
