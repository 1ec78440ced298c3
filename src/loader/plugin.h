// A driver's or transport's code, with the services that it calls and the vendor libraries that it has asked for.
#pragma once

#include <keel/driver_services.h>

#include <functional>
#include <list>
#include <mutex>
#include <optional>
#include <string>

#include "base/descriptor.h"
#include "base/error.h"
#include "base/facts.h"
#include "loader/plugin_image.h"
#include "loader/vendor_library.h"

namespace keel {

class Plugin {
 public:
  template <class Table>
  using Entry = const Table* (*)(const keel_services*);

  // Built in, if `path` is empty. `wake` answers keel_services::wake.
  explicit Plugin(std::string path, std::function<void()> wake = [] {});

  [[nodiscard]] const std::string& path() const noexcept { return path_; }

  // Calls the entry point, which `built_in` stands in for, and gives its table as this version of Keel knows it.
  // `missing_slots` lists what a table lacks. Fails with KEEL_UNAVAILABLE, and the file is then not left loaded.
  template <class Table, class MissingSlots>
  Table load(const char* entry_name, MissingSlots missing_slots, Entry<Table> built_in = nullptr) {
    try {
      const Table* given = (path_.empty() ? built_in : reinterpret_cast<Entry<Table>>(open(entry_name)))(&services_);
      if (!given) fail(KEEL_UNAVAILABLE, "{} of {} gave no table", entry_name, path_);
      const Table table = known_part(given);
      check_version(table.needs_version);
      if (const std::string missing = missing_slots(table); !missing.empty()) {
        fail(KEEL_UNAVAILABLE, "the table of {}, whose size is {} bytes, lacks {}", path_, given->size, missing);
      }
      return table;
    } catch (...) {
      file_.reset();
      throw;
    }
  }

  void describe_libraries(Facts& facts);

 private:
  struct Services : keel_services {
    Plugin* owner;
  };

  static Services make_services(Plugin& owner);
  void* open(const char* entry_name) { return file_.emplace(path_, entry_name).entry(); }
  void check_version(uint64_t needed) const;
  VendorLibrary& open_library(const keel_library_spec& spec, bool only_locate);

  std::string path_;
  std::function<void()> wake_;
  Services services_;

  std::mutex libraries_mutex_;
  std::list<VendorLibrary> libraries_;
  std::optional<PluginImage> file_;  // After the libraries, so that it is unloaded before them.
};

}  // namespace keel
