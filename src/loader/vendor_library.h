// A vendor's library as a driver asked for it: found, bound to a table of symbols, and counted.
#pragma once

#include <keel/driver_services.h>

#include <optional>
#include <string>
#include <vector>

#include "base/facts.h"
#include "loader/shared_library.h"
#include "profile/statistics.h"

namespace keel {

// It is loaded with every required symbol, or not at all; either way it can say what happened.
class VendorLibrary {
 public:
  // With `only_locate`, it finds the file and leaves it unloaded.
  VendorLibrary(const keel_library_spec& spec, bool only_locate);

  [[nodiscard]] const std::string& name() const noexcept { return name_; }
  [[nodiscard]] bool only_located() const noexcept { return only_located_; }
  // Fills in the driver's function pointers, if given, or fails with the reason why the library is not there.
  void bind(void* functions) const;
  void count_call(size_t symbol, int64_t nanoseconds, bool failed) noexcept;
  void describe(Facts& facts) const;

 private:
  struct Symbol {
    std::string name;
    std::string found_as;
    void* address = nullptr;
    size_t offset = 0;
    Timing* timing = nullptr;
  };

  void load(const std::filesystem::path& path, const keel_library_spec& spec);

  std::string name_;
  bool only_located_;
  std::string path_;
  std::string searched_;
  std::string reason_;
  std::optional<SharedLibrary> library_;
  std::vector<Symbol> symbols_;
};

}  // namespace keel
