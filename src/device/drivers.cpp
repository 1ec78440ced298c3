#include "device/drivers.h"

#include <map>

#include "base/parsing.h"
#include "device/foreign.h"
#include "loader/plugins.h"

namespace keel {
namespace {

struct LoadedDrivers {
  std::mutex mutex;
  std::map<std::string, Ref<Driver>> by_path;
};

constinit PerProcess<LoadedDrivers> loaded_drivers;

// A file that did not load is not remembered, so mending it needs no restart.
Ref<Driver> load_driver(const std::string& name, const std::string& path) {
  LoadedDrivers& all = loaded_drivers.get();
  const std::lock_guard lock(all.mutex);
  if (const auto known = all.by_path.find(path); known != all.by_path.end()) return known->second;
  Ref<Driver> driver = make<Driver>(name, path);
  if (driver->loaded()) all.by_path.emplace(path, driver);
  return driver;
}

Ref<Driver> host_driver() { return load_driver("host", ""); }

Ref<Driver> foreign_driver(const std::string& name) {
  if (!is_foreign_name(name)) {
    refuse("name: after '{}' expected the name of a driver other than the host's, got '{}'", kForeignPrefix, name);
  }
  LoadedDrivers& all = loaded_drivers.get();
  const std::lock_guard lock(all.mutex);
  Ref<Driver>& driver = all.by_path[std::string(kForeignPrefix) + name];
  if (!driver) driver = make<Driver>(name, foreign_table());
  return driver;
}

std::map<std::string, std::filesystem::path> driver_plugins(const Folders& folders) {
  auto plugins = find_plugins("driver", folders);
  plugins.erase("host");
  plugins.erase("auto");
  return plugins;
}

Ref<Driver> best_driver() {
  for (const auto& [name, path] : driver_plugins(plugin_folders())) {
    Ref<Driver> driver = load_driver(name, path);
    if (!(driver->table().flags & KEEL_DRIVER_RUN_ON_HARDWARE)) continue;
    try {
      if (driver->device_count() > 0) return driver;
    } catch (const Error&) {
      continue;  // The driver has logged why, and keel_driver_list() tells.
    }
  }
  return host_driver();
}

Ref<Driver> named_driver(const std::string& name) {
  if (name == "host") return host_driver();
  const Folders folders = plugin_folders();
  const auto plugins = driver_plugins(folders);
  if (const auto found = plugins.find(name); found != plugins.end()) return load_driver(name, found->second);
  std::string known = "auto, host";
  for (const auto& plugin : plugins) append_item(known, plugin.first);
  fail(KEEL_NOT_FOUND, "name: expected one of {}, got '{}': there is no keel-driver-{}.so in {}", known, name, name,
       join(folders));
}

}  // namespace

ProcessorId find_processor(std::string_view name) {
  if (name == "auto") return {best_driver(), 0};
  const bool foreign = name.starts_with(kForeignPrefix);
  if (foreign) name.remove_prefix(kForeignPrefix.size());
  const size_t colon = name.find(':');
  const std::optional<int64_t> index = colon == std::string_view::npos ? 0 : parse_integer(name.substr(colon + 1));
  if (!index || *index < 0) refuse("name: expected DRIVER or DRIVER:INDEX, got '{}'", name);
  Ref<Driver> driver = (foreign ? foreign_driver : named_driver)(std::string(name.substr(0, colon)));
  if (const int32_t count = driver->device_count(); *index >= count) {
    fail(KEEL_NOT_FOUND, "name: the driver '{}' has {} device(s), so there is no '{}'", driver->name(), count, name);
  }
  return {std::move(driver), static_cast<int32_t>(*index)};
}

Ref<Facts> describe_drivers() {
  const Folders folders = plugin_folders();
  Ref<Facts> facts = make<Facts>();
  facts->add_text("search_path", join(folders));
  Facts& drivers = facts->add_group("drivers");
  host_driver()->describe(drivers.add_group("host"));
  for (const auto& [name, path] : driver_plugins(folders)) {
    load_driver(name, path)->describe(drivers.add_group(name.c_str()));
  }
  return facts;
}

void unload_drivers() noexcept { loaded_drivers.destroy(); }

}  // namespace keel
